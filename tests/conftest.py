"""What holds for every test."""

import pytest

from tensorir.transform import PassContext


@pytest.fixture(autouse=True, scope="session")
def _verify_after_every_pass():
    with PassContext(verify=True):
        yield
