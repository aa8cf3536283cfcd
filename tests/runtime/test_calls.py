"""What a call accepts, allocates and refuses."""

import itertools
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest

import tensorir
from tensorir import TensorIRError, ir, te, tir
from tensorir.script import from_source
from tests.support.guard_pages import guarded


@cache
def compiled(parameters: str, *lines: str, returns: str = "") -> tensorir.Kernel:
    """A function of these lines, which may use the int32 variables n, m, s and t."""
    declarations = [f"{name} = T.int32()" for name in "nmst" if f"{name}:" not in parameters]
    body = "".join(f"\n    {line}" for line in [*declarations, *lines])
    arrow = f" -> T.{returns}" if returns else ""
    return tensorir.build(from_source(f"@T.prim_func\ndef main({parameters}){arrow}:{body}"))


def mirror() -> tensorir.Kernel:
    """Reads each row backwards, so that overlap would show."""
    return compiled(
        "a: T.handle, b: T.handle",
        "A = T.match_buffer(a, (n, m))",
        "B = T.match_buffer(b, (n, m))",
        "for i, j in T.grid(n, m): B[i, j] = A[i, m - 1 - j] * 2",
    )


def two_outputs() -> tensorir.Kernel:
    return compiled(
        "A: T.Buffer((4,)), B: T.Buffer((4,)), C: T.Buffer((4,))",
        "for i in range(4): B[i] = A[i] + 1",
        "for i in range(2): C[i] = A[i] - 1",
    )


def counting(*shape: int) -> np.ndarray:
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def unaligned(values: np.ndarray) -> np.ndarray:
    array = np.ndarray(values.shape, values.dtype, np.zeros(values.nbytes + 1, np.uint8), 1)
    array[...] = values
    return array


def in_records(values: np.ndarray) -> np.ndarray:
    field = np.zeros(values.shape, [("pad", "u1"), ("value", values.dtype)])["value"]
    field[...] = values
    return field


LAYOUTS = {
    "plain": np.copy,
    "unaligned": unaligned,
    "fortran": np.asfortranarray,
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda values: values.repeat(2, axis=1)[:, ::2],
    "odd bytes": in_records,
    "big-endian": lambda values: values.astype(">f4"),
    "guarded": guarded,
    "subclass": lambda values: values.copy().view(np.recarray),
}


def strided(strides: str) -> tensorir.Kernel:
    return compiled(
        "a: T.handle, b: T.handle",
        "u = T.int32()",
        "v = T.int32()",
        f"A = T.match_buffer(a, (n, m), strides=[{strides}])",
        f"B = T.match_buffer(b, (n, m), strides=[{strides.translate({115: 'u', 116: 'v'})}])",
        "for i, j in T.grid(n, m): B[i, j] = A[i, m - 1 - j] * 2",
    )


@pytest.mark.parametrize("strides", [None, "s, t", "s, 1", "1, s", "s, 2", "1, n", "m * 3, 3"])
def test_any_layout_of_array_fits_any_layout_of_buffer(strides):
    kernel = strided(strides) if strides else mirror()
    for shape in [(3, 21), (1, 5), (4, 1), (0, 3), (2, 0)]:
        values = counting(*shape)
        np.testing.assert_array_equal(kernel(values), values[:, ::-1] * 2)
        for first, second in itertools.product(LAYOUTS.values(), repeat=2):
            out = second(np.zeros_like(values))
            assert kernel(first(values), out) is None
            np.testing.assert_array_equal(out, values[:, ::-1] * 2)


@pytest.mark.parametrize(("strides", "layout"), [(None, "unaligned"), ("s, t", "every other")])
def test_an_array_that_fits_is_not_copied(strides, layout):
    kernel = strided(strides) if strides else mirror()
    a, b = (LAYOUTS[layout](counting(300, 300)) for _ in range(2))
    tracemalloc.start()
    kernel(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 10


@pytest.mark.parametrize("strides", [None, "s, t"])
def test_inputs_may_be_read_only_broadcast_or_overwritten(strides):
    kernel = strided(strides) if strides else mirror()
    rows = np.broadcast_to(counting(5), (3, 5))
    np.testing.assert_array_equal(kernel(rows), rows[:, ::-1] * 2)
    for out_of in (lambda a: a[:4], lambda a: a[1:], lambda a: a[1:, ::-1]):
        memory = counting(5, 40)
        kernel(memory[:4], out_of(memory))
        np.testing.assert_array_equal(out_of(memory), counting(4, 40)[:, ::-1] * 2)


def test_outputs_left_out_are_aligned_and_zero_where_not_written():
    for _ in range(20):
        b, c = two_outputs()(counting(4))
        assert (b.tolist(), c.tolist()) == ([2, 3, 4, 5], [0, 1, 0, 0])
        assert b.ctypes.data % 64 == c.ctypes.data % 64 == 0
        b[:] = c[:] = 99
    assert two_outputs()(counting(4), b).tolist() == [0, 1, 0, 0]


def test_interleaved_outputs_keep_what_is_not_written():
    memory = np.full(8, 9, np.float32)
    two_outputs()(counting(4), memory[::2], memory[1::2])
    assert memory.tolist() == [2, 0, 3, 1, 4, 9, 5, 9]


def test_an_output_that_is_read_first_must_be_given():
    kernel = compiled("A: T.Buffer((4,))", "for i in range(4): A[i] = A[i] * 2")
    a = counting(8)
    kernel(a[::2])
    assert a.tolist() == [2, 2, 6, 4, 10, 6, 14, 8]
    with pytest.raises(TypeError, match="A is read before it is written"):
        kernel()


def refusals():
    good, memory = counting(4), np.zeros(6, np.float32)
    repeated = np.lib.stride_tricks.as_strided(memory, (4,), (0,))
    yield (), TypeError, r"takes 1 to 3 arguments, not 0"
    yield (good,) * 4, TypeError, r"main\(A: float32\[4\], .* not 4"
    yield (good.astype("f8"),), TypeError, r"1 \(A\) .* dtype float32, not float64"
    yield (good, memory[:4], good.view("i4")), TypeError, r"3 \(C\) .* not int32"
    yield ([1.0] * 4,), TypeError, r"\(A\) .* not list"
    yield (good, None), TypeError, r"\(B\) .* not NoneType"
    yield (good[None],), ValueError, r"\(A\) .* shape \(4,\), not \(1, 4\)"
    yield (good, memory[:4], counting(5)), ValueError, r"\(C\) .* shape \(4,\), not \(5,\)"
    yield (good, np.broadcast_to(good, 4)), ValueError, r"\(B\) .* read-only"
    yield (good, repeated), ValueError, r"\(B\) .* must not share memory"
    yield (good, memory[:4], memory[2:]), ValueError, r"\(C\) .* overlaps B"


@pytest.mark.parametrize(("arguments", "kind", "message"), list(refusals()))
def test_a_bad_call_says_why_and_writes_nothing(arguments, kind, message):
    before = repr(arguments)
    with pytest.raises(kind, match=message) as caught:
        two_outputs()(*arguments)
    assert isinstance(caught.value, TensorIRError)
    assert repr(arguments) == before


def test_a_variable_has_one_value_that_fits_its_type():
    with pytest.raises(ValueError, match=r"\(B\) .* \(n, m\) = \(2, 3\), not \(2, 4\)"):
        mirror()(counting(2, 3), counting(2, 4))
    with pytest.raises(ValueError, match="2147483648, too large for m, which is int32"):
        mirror()(np.zeros((0, 2**31), np.float32))


@pytest.mark.parametrize(
    "formula",
    [
        lambda n: n + 1,
        lambda n: 20 - n * 2,
        lambda n: (n - 9) // 4 + 5,
        lambda n: (n - 9) % 4,
        lambda n: tir.truncdiv(n - 9, 4) + tir.truncmod(n - 9, 4) + 9,
        lambda n: tir.min(n, 3) * tir.max(n, 5),
        lambda n: ((1 << n) >> 1 | 8) & 29 ^ 2,
        lambda n: tir.if_then_else(tir.all(n >= 1, n != 4), 12 // n, 7),
        lambda n: (n > 2).astype("int64") + (n <= 5).astype("int64"),
    ],
)
def test_derived_extents_agree_with_the_interpreter(formula):
    n = te.var("n")
    a = te.placeholder((n,), name="A")
    func = te.create_prim_func([a, te.compute((formula(n),), lambda i: i)])
    kernel = tensorir.build(func)
    for size in (1, 4, 7):
        assert kernel(counting(size)).tolist() == tensorir.interpret(func, counting(size)).tolist()


def test_a_variable_is_solved_from_a_derived_extent():
    kernel = compiled(
        "a: T.handle, b: T.handle",
        "A = T.match_buffer(a, (2 * n + 1,))",
        "B = T.match_buffer(b, (n,))",
        "for i in range(n): B[i] = A[2 * i + 2]",
    )
    assert kernel(counting(7)).tolist() == [3, 5, 7]
    with pytest.raises(ValueError, match=r"\(A\) .* no values that fit"):
        kernel(counting(6))
    with pytest.raises(ValueError, match=r"\(A\) .* = \(5,\), not \(7,\)"):
        kernel(counting(7), counting(2))


def test_an_output_needs_a_size_that_can_be_allocated():
    def filler(extent):
        fill = f"for i in range({extent}): B[i] = 1"
        return compiled("k: T.int64, b: T.handle", f"B = T.match_buffer(b, ({extent},))", fill)

    assert filler("12 // k")(5).tolist() == [1, 1]
    for extent, k, error, message in [
        ("12 // k", 0, ValueError, r"no value for its extent 12 // k"),
        ("12 // k", -3, ValueError, "give -4 for"),
        ("n", 1, ValueError, "no value for its extent n"),
        ("k * k", 2**32, ValueError, "no value"),
        ("k * k", 2**31, MemoryError, "cannot allocate"),
        ("k * k", 2**28, MemoryError, "cannot allocate"),
    ]:
        with pytest.raises(error, match=message):
            filler(extent)(k)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("bool", [True, False, np.True_]),
        ("int8", [-128, 127, np.int64(-1)]),
        ("uint16", [65535]),
        ("int64", [-(2**63), -1]),
        ("uint64", [2**64 - 1]),
        ("float16", [1.5, -2, np.inf]),
        ("bfloat16", [-0.375, 2.0**100]),
        ("float32", [np.float32(0.1), 3]),
        ("float64", [0.1]),
    ],
)
def test_scalars_go_in_and_come_back(dtype, values):
    parameters = f'x: T.{dtype}, B: T.Buffer((), "{dtype}")'
    kernel = compiled(parameters, "B[()] = x", "T.ret(x)", returns=dtype)
    for value in values:
        stored, returned = kernel(value)
        assert (stored.shape, stored.dtype) == ((), ir.as_dtype(dtype).numpy)
        assert stored.item() == returned == kernel(value, stored) == value


@pytest.mark.parametrize(
    ("value", "kind"), [(128, ValueError), (1.0, TypeError), ("1", TypeError), (None, TypeError)]
)
def test_a_bad_scalar_is_refused(value, kind):
    with pytest.raises(kind, match=r"argument 1 \(x\) .*int8"):
        compiled("x: T.int8", "T.ret(x)", returns="int8")(value)


def test_vector_elements_are_a_last_axis():
    kernel = compiled(
        'A: T.Buffer((3,), "float32x4"), B: T.Buffer((3,), "float32x4")',
        "for i in range(3): B[i] = A[2 - i]",
    )
    np.testing.assert_array_equal(kernel(counting(3, 4)), counting(3, 4)[::-1])


@pytest.mark.parametrize("offset", ["5", "s", "n + 1"])
def test_an_array_holds_the_elements_of_a_buffer_with_an_offset(offset):
    kernel = compiled(
        "a: T.handle, B: T.Buffer(())",
        f"A = T.match_buffer(a, (n,), elem_offset={offset})",
        "B[()] = A[0] + A[n - 1]",
    )
    assert kernel(guarded(counting(3))) == 4


def test_a_numpy_scalar_is_an_input_of_no_axes():
    kernel = compiled("A: T.Buffer(()), B: T.Buffer(())", "B[()] = A[()] + 1")
    assert kernel(np.float32(2)) == 3
    with pytest.raises(ValueError, match="read-only"):
        kernel(np.float32(2), np.float32(0))


def test_calls_keep_no_references():
    kernel, a, b = mirror(), counting(2, 6), counting(2, 3)
    watched = [kernel, a, b, a.dtype]
    before = [sys.getrefcount(item) for item in watched]
    for _ in range(50):
        kernel(b, b), kernel(a), kernel(a[:, ::2], b), kernel(b, a[:, ::2])
        with pytest.raises(ValueError):
            kernel(a, b)
    assert [sys.getrefcount(item) for item in watched] == before
