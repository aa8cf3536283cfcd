import collections
import dataclasses
import functools
import gc
import importlib
import math
import pickle
import random
import threading
import types
import weakref

import ml_dtypes
import numpy as np
import pytest

import tensorir
from tensorir import te, topi

jit_module = importlib.import_module("tensorir.driver.jit")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Pair = collections.namedtuple("Pair", "first second")
SCALE = 2.0


@pytest.fixture
def builds(monkeypatch):
    """A weak reference to each kernel that is built."""
    made = []

    def build(*arguments, **options):
        kernel = tensorir.build(*arguments, **options)
        made.append(weakref.ref(kernel))
        return kernel

    monkeypatch.setattr(jit_module, "build", build)
    return made


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], jit_module.Call.trace
    monkeypatch.setattr(jit_module.Call, "trace", lambda call: made.append(call) or trace(call))
    return made


@tensorir.jit
def layer(x, w, b):
    """A dense layer."""
    return topi.nn.relu(x @ w + b)


def test_a_layer_matches_numpy_with_positions_and_keywords():
    w, b = np.float32([[1, -2], [3, -4], [5, 6]]), np.float32([1, -9])
    expected = np.maximum(X @ w + b, 0)
    for result in (layer(X, w, b), layer(X, b=b, w=w), layer(w=w, x=X, b=b)):
        np.testing.assert_array_equal(result, expected, strict=True)
    assert (layer.__name__, layer.__doc__) == ("layer", "A dense layer.")
    assert [buffer.name for buffer in layer.trace(X, w, b).param_buffers[:3]] == ["x", "w", "b"]


def test_each_dtype_and_shape_is_traced_and_built_once(builds, traces):
    double = tensorir.jit(lambda x: x + x)
    arrays = [X, X.T, X.astype(np.int8), X.astype(ml_dtypes.bfloat16), X[:0], np.array(3.0)]
    for x in arrays * 2:
        np.testing.assert_array_equal(double(x), x + x, strict=True)
    assert len(builds) == len(traces) == len(arrays)
    np.testing.assert_array_equal(double(X.astype(">f4")), X + X)
    assert len(builds) == len(arrays)


def test_the_last_of_many_arguments_counts_too():
    last = tensorir.jit(lambda *parts: parts[-2] * parts[-1])
    for x, s in [(X, 2.0), (X, 3.0), (X[:1], 3.0), (X[:1].astype(np.float64), 3.0)]:
        np.testing.assert_array_equal(last(*[X] * 20, x, s), x * s, strict=True)


def test_torch_in_gives_torch_out(traces):
    torch = pytest.importorskip("torch")
    scaled = tensorir.jit(lambda x, y: (x * y, x))
    for x in [torch.ones(3), torch.ones(3), torch.ones(4), torch.ones(4, dtype=torch.bfloat16)]:
        product, copy = scaled(x, x + 1)
        assert torch.equal(product, 2 * x) and torch.equal(copy, x) and copy.dtype == x.dtype
    assert len(traces) == 3
    with pytest.raises(ValueError, match=r"\(x\).*requires a gradient"):
        scaled(torch.ones(3, requires_grad=True), torch.ones(3))


def test_other_dlpack_tensors_are_told_apart_by_shape():
    class Exported:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

    total = tensorir.jit(topi.sum)
    assert [total(Exported(x)) for x in (X, X[1], X[1].astype(np.int32))] == [15, 12, 12]


def test_numbers_that_are_equal_but_trace_differently_do_not_share_a_kernel(builds):
    times, ones = tensorir.jit(lambda x, s: x * s), np.ones(2, np.int32)
    assert [times(ones, s).dtype for s in (1, 1.0)] == [np.int32, np.float32]
    assert [np.signbit(times(X[1], s)[0]) for s in (0.0, -0.0)] == [False, True]
    assert all(np.isnan(times(X[1], float("nan"))).all() for _ in range(2))
    assert len(builds) == 5


def test_numpy_scalars_are_passed_at_run_time(builds):
    times = tensorir.jit(lambda x, s: x * s)
    for s in np.float32([1, 2.5, -3]):
        np.testing.assert_array_equal(times(X, s), X * s, strict=True)
    assert len(builds) == 1


def test_a_number_that_keeps_changing_warns_and_keeps_few_kernels(builds, monkeypatch):
    monkeypatch.setattr(jit_module, "MAX_KERNELS", 3)
    times = tensorir.jit(lambda x, s: x * s)
    with pytest.warns(RuntimeWarning, match="NumPy scalar") as caught:
        for s in range(20):
            np.testing.assert_array_equal(times(X, s), X * s)
    gc.collect()
    assert [warning.filename for warning in caught] == [__file__]
    assert sum(kernel() is not None for kernel in builds) == 3


def test_containers_of_arguments_and_results_keep_their_form():
    @tensorir.jit
    def mix(parts, *rest, weights, axes=(0,)):
        joined = topi.concatenate([*parts, *rest]) * weights["a"] - weights["b"]
        return {"all": [joined], "pair": Pair(topi.sum(joined, axes), (joined[0, 1],))}

    for weights in ({"a": X[0], "b": X[1]}, {"b": X[0], "a": X[1]}):
        result = mix(Pair(X, X + 1), X, weights=weights, axes=[1])
        joined = np.concatenate([X, X + 1, X]) * weights["a"] - weights["b"]
        expected = {"all": [joined], "pair": Pair(joined.sum(1), (joined[0, 1],))}
        np.testing.assert_equal(result, expected)
        assert type(result["all"]) is list and type(result["pair"].second) is tuple


def test_every_result_is_an_array_of_its_own():
    results = tensorir.jit(lambda x, unused: (x, x, y := x + 1, y))(X, X)
    np.testing.assert_equal(results, (X, X, X + 1, X + 1))
    assert not any(np.shares_memory(a, b) for a in (X, *results) for b in results if a is not b)
    assert type(tensorir.jit(lambda x: (x,))(X)) is tuple


def test_results_that_read_themselves_need_no_array():
    ordered, sums = tensorir.jit(lambda x: (topi.sort(-x), topi.cumsum(x, 1)))(X)
    np.testing.assert_equal((ordered, sums), (np.sort(-X), X.cumsum(1)))


@dataclasses.dataclass
class Settings:
    scale: float

    def apply(self, x):
        return x * self.scale

    @tensorir.jit
    def compiled(self, x):
        return x * self.scale


def scaled_by_global(x):
    return te.compute(x.shape, lambda i, j: x[i, j] * SCALE)


def captures():
    """Functions that multiply by 2, and for each a change that makes it 3."""
    cell, items, table, settings = 2.0, [[2.0]], {"s": 2.0}, Settings(2.0)
    bound, method, module = Settings(2.0), Settings(2.0), types.ModuleType("settings")
    module.inner = types.SimpleNamespace(s=2.0)
    inner = tensorir.jit(lambda x: x * cell)

    class Base:
        s = 2.0

    class Derived(Base):
        pass

    def default(x, s=2.0):
        return x * s

    def rebind():
        nonlocal cell
        cell = 3.0

    setter = functools.partial(functools.partial, setattr)
    return {
        "cell": (lambda x: x * cell, rebind),
        "nested jit": (lambda x: inner(x), rebind),
        "helper's global": (lambda x: scaled_by_global(x), lambda: globals().update(SCALE=3.0)),
        "list": (lambda x: x * items[0][-1], lambda: items[0].append(3.0)),
        "dict": (lambda x: x * table["s"], lambda: table.update(s=3.0)),
        "attribute": (lambda x: x * settings.scale, setter(settings, "scale", 3.0)),
        "method": (lambda x: bound.apply(x), setter(bound, "scale", 3.0)),
        "self": (lambda x: method.compiled(x), setter(method, "scale", 3.0)),
        "module": (lambda x: x * module.inner.s, setter(module.inner, "s", 3.0)),
        "base class": (lambda x: x * Derived.s, setter(Base, "s", 3.0)),
        "default": (default, setter(default, "__defaults__", (3.0,))),
        "partial": (functools.partial(Settings.apply, bound), setter(bound, "scale", 3.0)),
    }


@pytest.mark.parametrize("kind", captures())
def test_a_captured_value_that_changes_is_seen(kind, traces, monkeypatch):
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    function, change = captures()[kind]
    compiled = tensorir.jit(function)
    for factor in (2, 3):
        for _ in range(2):
            np.testing.assert_array_equal(compiled(X), X * factor)
        change()
    assert len(traces) == 2


def test_objects_and_functions_as_arguments_are_watched_too(builds):
    settings = Settings(2.0)
    np.testing.assert_array_equal(settings.compiled(X), 2 * X)
    settings.scale = 3.0
    np.testing.assert_array_equal(settings.compiled(X), 3 * X)
    apply = tensorir.jit(lambda f, x: f(x))
    for s in (4, 5, 4):
        np.testing.assert_array_equal(apply(lambda x, s=s: x * s, X), s * X)
    assert len(builds) == 4


def test_what_cannot_be_watched_is_traced_at_every_call_and_built_once(builds):
    taps = np.float32([2])
    scaled = tensorir.jit(lambda x: x * float(taps[0]))
    with pytest.warns(RuntimeWarning, match="every call, since it uses taps"):
        scaled(X)
    for taps[0] in (3, 2):
        np.testing.assert_array_equal(scaled(X), X * taps[0])
    assert len(builds) == 2


@pytest.mark.parametrize("draw", [lambda: random.random(), lambda: float(np.random.rand())])
def test_a_random_number_is_not_frozen(draw):
    shifted = tensorir.jit(lambda x: x + draw())
    with pytest.warns(RuntimeWarning, match="every call"):
        assert shifted(np.float64(0)) != shifted(np.float64(0))


def test_a_function_that_changes_what_it_captures_runs_each_time():
    calls = []
    counted = tensorir.jit(lambda x: x + len(calls.append(0) or calls))
    assert [counted(np.int32(0)) for _ in range(3)] == [1, 2, 3]


def test_libraries_and_reducers_can_be_watched(traces):
    product = te.comm_reducer(lambda a, b: a * b, lambda dtype: te.const(1, dtype))
    exp, float64 = topi.exp, np.float64

    @tensorir.jit
    def f(x):
        k = te.reduce_axis((0, int(x.shape[1])))
        y = exp(x.astype(float64) / math.sqrt(len(range(4))))
        return te.compute(x.shape[:1], lambda i: product(y[i, k], k))

    for _ in range(5):
        np.testing.assert_allclose(f(X), np.exp(X.sum(1, float64) / 2))
    assert len(traces) <= 2  # the reducer's first use fills its cache


def test_threads_build_each_signature_once(builds):
    add, barrier, results = tensorir.jit(lambda x, s: x + s), threading.Barrier(6), {}

    def work(index):
        barrier.wait()
        results[index] = add(X, index % 2)

    threads = [threading.Thread(target=work, args=(index,)) for index in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_equal(results, {index: X + index % 2 for index in range(6)})
    assert len(builds) == 2


def test_it_pickles():
    assert pickle.loads(pickle.dumps(layer)) is layer
    copy = pickle.loads(pickle.dumps(tensorir.jit(target="llvm")(scaled_by_global)))
    np.testing.assert_array_equal(copy(X), X * SCALE)


def endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (lambda x, y: x, [X], "missing a required argument: 'y'"),
        (lambda x: x, [X.astype(complex)], "argument x of <lambda> has dtype complex128"),
        (lambda x: None, [X], "must return te tensors.*not NoneType"),
        (lambda x: [], [X], "at least one tensor"),
        (lambda x: x if x > 0 else -x, [X], "no truth value"),
        (lambda x: x + te.placeholder((3,), name="lost"), [X], "placeholder lost"),
        (lambda x: x, [endless()], "contains itself"),
        (lambda x: x, [{0.5: X}], "strings or ints as keys"),
        (3, [], "jit takes a Python function"),
    ],
)
def test_mistakes_get_clear_errors(function, arguments, message):
    with pytest.raises(tensorir.TensorIRError, match=message):
        tensorir.jit(function)(*arguments)


def test_a_captured_array_must_be_passed():
    with pytest.warns(RuntimeWarning, match="uses X.*as an argument"), pytest.raises(TypeError):
        tensorir.jit(lambda x: x + X)(X)
