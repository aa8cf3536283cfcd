"""Timings here come from a model, or decide nothing: the benchmarks judge speed."""

import itertools
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import tensorir
from tensorir import te, tir, topi
from tensorir.autoscheduler import Choices
from tensorir.driver.records import Records
from tensorir.driver.tune import contest, search
from tensorir.driver.tune.workload import Workload
from tensorir.script import tir as T
from tensorir.target import Target

pytestmark = pytest.mark.filterwarnings("error:tuning left out")

RANDOM = np.random.default_rng(0)
A, B = RANDOM.standard_normal((40, 24), np.float32), RANDOM.standard_normal((24, 40), np.float32)


def program(function, *inputs):
    tensors = [te.placeholder(*each) for each in inputs]
    return te.create_prim_func([*tensors, function(*tensors)])


def matmul(rows=40):
    return program(topi.matmul, [(rows, 24)], [(24, 40)])


def tune(func, seconds=0.3, **options):
    return tensorir.tune(func, seconds, progress=False, **options)


def source(program, **options):
    return tensorir.build(program, **options).get_source()


def assert_multiplies(kernel):
    np.testing.assert_allclose(kernel(A, B), A @ B, atol=1e-4)


def one_change(func):
    """The choices, and the code, of a schedule that is one step from the automatic one."""
    choices = Choices()
    default = source(tensorir.autoschedule(func, "llvm", choices))
    changes = [{name: option} for name, all_ in choices.offered.items() for option in all_[1:]]
    codes = ((c, source(tensorir.autoschedule(func, "llvm", Choices(c)))) for c in changes)
    return next((change, code) for change, code in codes if code != default)


@pytest.fixture
def model(monkeypatch):
    """Replaces the clock with a function of a kernel's code. Ctrl-C comes at the first winner."""

    def use(seconds_of):
        sample = lambda kernel: seconds_of(kernel.get_source())  # noqa: E731
        monkeypatch.setattr(Workload, "stopwatch", lambda self: sample)

    challenge = search.Search._challenge

    def challenge_then_interrupt(self, *arguments):
        challenge(self, *arguments)
        if self.best.speed_up > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(search.Search, "_challenge", challenge_then_interrupt)
    return use


def test_the_winner_survives_ctrl_c_and_is_recorded_for_build(model, tmp_path):
    func, path = matmul(), tmp_path / "records.db"
    _, fast = one_change(func)
    model(lambda code: 1 if code == fast else 2)
    schedule = tune(func, 600, records=path)
    assert isinstance(schedule, tir.Schedule) and source(schedule) == fast
    assert source(matmul(), records=path) == fast
    assert source(matmul(41), records=path) == source(matmul(41))
    assert source(func, schedule="none", records=path) == source(func, schedule="none")


def test_a_record_is_tried_first_and_dropped_once_it_loses(model, tmp_path):
    func, path = matmul(), tmp_path / "records.db"
    (choices, recorded), default = one_change(func), source(func)
    Records(path).store(tensorir.IRModule.from_expr(func), Target.of("llvm"), choices, 9.0)
    timed = []
    model(lambda code: timed.append(code) or (1 if code == recorded else 2))
    assert source(tune(func, 600, records=path)) == recorded
    assert set(timed) == {recorded, default}

    def interrupt_at_a_third(code):
        if code not in (recorded, default):
            raise KeyboardInterrupt
        return 1 if code == default else 2

    model(interrupt_at_a_third)
    tune(func, 600, records=path)
    assert source(func, records=path) == default


def test_without_a_faster_one_the_automatic_schedule_is_returned(model):
    func, noise = matmul(), random.Random(0)
    default = source(func)
    model(lambda code: (1 if code == default else 1.2) * noise.choice([1, 1, 1, 3]))
    for seconds in (0, 0.5):
        assert tune(func, seconds).mod.script() == tensorir.autoschedule(func).mod.script()


def test_a_fast_candidate_with_a_wrong_result_is_left_out(model, monkeypatch):
    wrong = tensorir.build(program(lambda a, b: a @ b * 1.01, [A.shape], [B.shape]))
    monkeypatch.setattr(search, "build", lambda *arguments: wrong)
    model(lambda code: 1 if code == wrong.get_source() else 2)
    monkeypatch.setattr("tensorir.driver.tune.space._REPEATS_WHEN_EXHAUSTED", 0)
    with pytest.warns(RuntimeWarning, match="results differ"):
        assert_multiplies(tensorir.build(tune(matmul(), 600)))


@pytest.mark.parametrize(("speed_up", "least", "most"), [(1, 0, 10), (0.9, 0, 1), (1.2, 450, 500)])
def test_a_contest_sees_through_noise_and_drift(speed_up, least, most):
    noise, ticks = random.Random(0), itertools.count()

    def sample(speed):
        slow_spell = 2 if next(ticks) // 50 % 2 else 1
        return (
            slow_spell * noise.lognormvariate(0, 0.04) * (5 if noise.random() < 0.05 else 1) / speed
        )

    wins = sum(
        bool(contest.confirm(sample, speed_up, 1, time.monotonic() + 600)) for _ in range(500)
    )
    assert least <= wins <= most


def test_symbolic_shapes_need_arguments_and_stay_symbolic(capsys):
    func = matmul(te.var("n"))
    with pytest.raises(ValueError, match="`arguments` of a typical call"):
        tune(func)
    with pytest.raises(ValueError, match="must have shape"):
        tune(func, arguments=[A, A])
    assert_multiplies(tensorir.build(tensorir.tune(func, 0.5, arguments=[A[:9], B])))
    assert "Tuning" in capsys.readouterr().err


def test_made_up_indices_stay_in_range():
    func = program(lambda x, i: topi.take(x, i, 0) * 2, [(1, 64)], [(900,), "int32"])
    kernel = tensorir.build(tune(func))
    x = np.float32([range(64)])
    np.testing.assert_array_equal(kernel(x, np.zeros(900, np.int32)), np.tile(2 * x, (900, 1)))


@T.prim_func
def count_and_advance(slots: T.Buffer((8,), "int32"), counts: T.Buffer((4,), "int32")):
    for i in range(8):
        counts[slots[i] - 200] += 1
        slots[i] += 1


def test_arguments_that_are_updated_in_place_are_copied_and_restored():
    with pytest.raises(ValueError, match="fails on made-up data"):
        tune(count_and_advance)
    slots, counts = np.full(8, 203, np.int32), np.zeros(4, np.int32)
    kernel = tensorir.build(tune(count_and_advance, arguments=[slots, counts]))
    assert Workload(kernel, [slots, counts]).stopwatch()(kernel) > 0  # two calls would overrun
    assert (slots == 203).all() and not counts.any()


def assert_works_through(executor, monkeypatch):
    rated, rate = [], search.Space.rate

    def rate_two(*arguments):
        rated.append(rate(*arguments))
        if len(rated) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(search.Space, "rate", rate_two)
    monkeypatch.setattr(search, "build", None)  # only the other process can build candidates
    assert_multiplies(tensorir.build(tune(matmul(), 600, executor=executor)))
    assert len(rated) == 2


def test_a_process_pool_takes_the_work(monkeypatch):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_works_through(pool, monkeypatch)


def test_an_executor_that_breaks_ends_the_search_with_a_warning():
    broken = ThreadPoolExecutor(initializer=lambda: 1 / 0)
    with broken, pytest.warns(RuntimeWarning, match="executor failed"):
        assert_multiplies(tensorir.build(tune(matmul(), 600, executor=broken)))


def test_a_dask_cluster_takes_the_work(monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, **local) as cluster, cluster.get_client() as client:
        assert_works_through(client.get_executor(), monkeypatch)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"func": topi.matmul}, "takes a PrimFunc"),
        ({"seconds": float("nan")}, "finite number"),
        ({"executor": 4}, "must be a concurrent.futures.Executor"),
        ({"jobs": 0}, "positive integer"),
        ({"arguments": A}, "list or tuple"),
        ({"arguments": [A, B, A, B]}, "2 to 3 arguments"),
        ({"target": "llvm -mtriple=aarch64-apple-darwin"}, "cannot run here"),
    ],
)
def test_mistakes_get_clear_errors(options, message):
    with pytest.raises(tensorir.TensorIRError, match=message):
        tune(**{"func": matmul(), **options})
