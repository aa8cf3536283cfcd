import pytest

from tensorir._core.runtime.execute import IS_RELEASE_BUILD


def pytest_addoption(parser):
    parser.addoption("--peer", default="tensorir", help="whose implementations this process times")


def pytest_configure(config):
    if not IS_RELEASE_BUILD:
        raise pytest.UsageError("benchmarks need a release build: rebuild without TENSORIR_BUILD")


def pytest_generate_tests(metafunc):
    """A test runs once for each of its module's ROWS that the peer takes part in."""
    peer = metafunc.config.getoption("peer")
    rows = [
        pytest.param(row, id=row.name, marks=pytest.mark.benchmark(group=metafunc.module.TITLE))
        for row in metafunc.module.ROWS
        if peer in row.peers
    ]
    metafunc.parametrize("row", rows)


def pytest_itemcollected(item):
    item.extra_keyword_matches.add(item.config.getoption("peer"))  # so that -k can name peers


@pytest.fixture
def peer(request):
    return request.config.getoption("peer")


@pytest.fixture(autouse=True)
def _record_goal(benchmark, row, peer):
    benchmark.extra_info["goal"] = row.goals.get(peer)
