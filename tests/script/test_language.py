"""What each construct of a script means."""

import warnings

import numpy as np
import pytest

from tensorir import interpret, ir, tir
from tensorir._core.ir.traverse import find
from tensorir.script import from_source
from tests.support.scripts import assert_round_trips, function

INPUT = [3, -1, 4, 1, -5, 9, 2, 6]


def run(body, m=3):
    """B, zero at first, after a function of A, B and m."""
    func = function('A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32"), m: T.int32', body)
    assert_round_trips(func)
    out = np.zeros(8, "int32")
    interpret(func, np.array(INPUT, "int32"), out, m)
    return out.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(8): B[i] = A[7 - i] * 2 - i // 3 + i % 3",
        "for i in range(2, m + 3): B[i] += A[i]",
        "for i in range(1, 8, 3): B[i] = i",
        "for i in range(7, 0, -2): B[i] = B[(i + 2) % 8] + A[i]",
        "for i in range(1, 8, m): B[i] = i",
        "for i in range(5, m): B[i] = 1",
        "for i in range(8): B[i] = 1 if 0 < A[i] <= 4 else -A[i]",
        "for i in range(8): B[i] = min(A[i], 2, i) + max(i, m) + abs(A[i])",
        "for i in range(8): B[i] = (A[i] << 2 | i) ^ ~m & 12",
        "for i in range(8):\n if A[i] < 0 or not i: B[i] = 1\n"
        " elif A[i] % 2: B[i] = 2\n else: B[i] = 3",
        "x = A[0]\nx = x * 2\nx += m\nB[0] = x",
        "total = 0\nfor i in range(8):\n total += A[i]\n B[i] = total",
        "best = A[0]\nfor i in range(8):\n if A[i] > best: best = A[i]\nB[0] = best",
        "a, b = 0, 1\nfor i in range(8):\n a, b = b, a + b\n B[i] = a",
        "k = m\nwhile k > 0:\n k -= 1\n B[k] = A[k]",
        "B[0] = 1\nB[1] = 2\nB[0], B[1] = B[1], B[0]",
        "B[0] = B[1] = B[0] + 1",
        "k = 1\nfor i in range(k, 8, k + 1):\n k += 1\n B[i] = k",
        "k = 2\nfor i in range(k, k + 3):\n k += 1\n B[i] = k",
        "B[0] = 5\nold = B[0]\nB[0] = 7\nB[1] = old",
        "for i in range(2):\n x = i + 1\n B[i] = x\nfor i in range(2):\n x = A[i]\n B[i + 2] = x",
    ],
)
def test_plain_python_means_what_it_does_in_python(body):
    names = {"A": list(INPUT), "B": [0] * 8, "m": 3}
    exec(body, names)
    assert run(body) == names["B"]


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("for i, j in T.grid(2, 4): B[i * 4 + j] = i - j", [0, -1, -2, -3, 1, 0, -1, -2]),
        ("for ij in T.grid(*[2, 2]): B[ij[0] * 2 + ij[1]] = 1", [1, 1, 1, 1, 0, 0, 0, 0]),
        ("B[0:4] = A[4:] + A[0:8:2]", [-2, 13, -3, 8, 0, 0, 0, 0]),
        ("B[m:m + 2] = T.Broadcast(m, 2)", [0, 0, 0, 3, 3, 0, 0, 0]),
        ("B[0:2] = T.Shuffle([A[0:4]], [3, 0])", [1, 3, 0, 0, 0, 0, 0, 0]),
        (
            "B.vstore([0], A[0:4], predicate=T.Ramp(0, 1, 4) < m)",
            [3, -1, 4, 0, 0, 0, 0, 0],
        ),
        ("x = T.int32()\nB[0] = T.Let(x * x, where={x: m})", [9, 0, 0, 0, 0, 0, 0, 0]),
        ("t = T.meta_var(B[0])\nB[0] = 4\nB[1] = t", [4, 4, 0, 0, 0, 0, 0, 0]),
        ("B[0] = 1\nif m > 0: return\nB[1] = 1", [1, 0, 0, 0, 0, 0, 0, 0]),
        ('V = T.decl_buffer((2, 4), "int32", data=A.data)\nB[0] = V[1, 1]', [9] + [0] * 7),
        ("V = A.view(4, 2)\nB[0] = V[3, 0]", [2] + [0] * 7),
        (
            'C = T.decl_buffer((2, 2), "int32", strides=(8, 2))\nC[1, 1] = 5\nB[0] = C[1, 1]',
            [5] + [0] * 7,
        ),
        (
            'p = T.allocate([2], "int32")\nC = T.decl_buffer((2,), "int32", data=p)\n'
            "C[1] = m\nB[0] = C[1]",
            [3] + [0] * 7,
        ),
        ('n = 2\nC = T.alloc_buffer((n,), "int32")\nC[1] = 6\nB[0] = C[1]', [6] + [0] * 7),
        ('n = A[0]\nC = T.alloc_buffer((n,), "int32")\nC[2] = 6\nB[0] = C[2]', [6] + [0] * 7),
        (
            'tx = T.env_thread("threadIdx.x")\nT.launch_thread(tx, 3)\nB[tx] = tx',
            [0, 1, 2, 0, 0, 0, 0, 0],
        ),
        (
            """
            for i, k in T.grid(3, 4):
                with T.block("sum"):
                    vi, vk = T.axis.remap("SR", [i, k])
                    T.where(i < 2)
                    with T.init():
                        B[vi] = 100
                    B[vi] += A[vi * 4 + vk]
            """,
            [107, 112, 0, 0, 0, 0, 0, 0],
        ),
        (
            """
            for i in range(2):
                with T.block():
                    vi = T.axis.S(2, i)
                    start = vi * 4 + 1
                    S = T.match_buffer(A[start:start + 2], (2,), "int32", offset_factor=1)
                    B[vi] = S[0] * S[1]
            """,
            [-4, 18, 0, 0, 0, 0, 0, 0],
        ),
    ],
)
def test_constructs(body, wanted):
    assert run(body) == wanted


def test_an_assert_guards_what_follows():
    assert run('assert m > 0, "too small"\nB[0] = 1')[0] == 1
    with pytest.raises(AssertionError, match="too small"):
        run('assert m > 0, "too small"\nB[0] = 1', m=0)


def test_loop_kinds_and_types():
    func = function(
        "n: T.int64",
        """
        for a in T.parallel(n):
            for b in T.vectorized(1, 5):
                for c in T.unroll(T.int8(2), annotations={"x": [1]}):
                    for d in T.thread_binding(0, n, "blockIdx.x"):
                        for e in T.serial(b, n):
                            T.evaluate(0)
        """,
    )
    loops = find(func, tir.For)[::-1]
    assert [loop.kind for loop in loops] == [1, 2, 3, 4, 0]
    assert [loop.loop_var.dtype for loop in loops] == ["int64", "int32", "int8", "int64", "int64"]
    assert (loops[1].min.value, loops[1].extent.value) == (1, 4)
    assert loops[2].annotations == {"x": (1,)}
    assert loops[3].thread_binding.thread_tag == "blockIdx.x"


def test_an_empty_range_of_unsigned_data_does_not_wrap():
    func = function('A: T.Buffer((3,), "uint8")', "for i in range(A[0], A[1]): A[2] += 1")
    array = np.array([5, 3, 0], "uint8")
    interpret(func, array)
    assert array[2] == 0


def test_a_root_block_is_added_only_where_one_is_needed():
    def body(text):
        return function("A: T.Buffer((4,))", text).body

    assert isinstance(body("A[0] = 1"), tir.BufferStore)
    assert body('with T.block("mine"): A[0] = 1').block.name_hint == "mine"
    assert body("for i in range(4):\n with T.block(): A[i] = 1").block.name_hint == "root"
    assert [b.name for b in body("C = T.alloc_buffer((4,))").block.alloc_buffers] == ["C"]


def test_regions_that_are_left_out_are_inferred():
    text = """
    for i in range(4):
        with T.block("b"):
            v = T.axis.spatial(4, i)
            {}
            for j in range(2):
                B[v] = A[v + j]
    """
    parameters = "A: T.Buffer((5,)), B: T.Buffer((4,))"
    inferred = function(parameters, text.format(""))
    declared = function(parameters, text.format("T.reads(A[v:v + 2]); T.writes(B[v])"))
    ir.assert_structural_equal(inferred, declared)
    assert inferred.script() == declared.script()


def test_symbolic_shapes_strides_and_offsets():
    func = function(
        "a: T.handle, B: T.Buffer((2, k)), k: T.int32",
        """
        n, s = T.int64(), T.int64()
        A = T.match_buffer(a, (n, k), "int8", strides=(s, 1), offset_factor=2, align=16)
        for n in range(2):
            B[n, 0] = A[n, 0]
        """,
    )
    a, b = func.param_buffers[:2]
    assert a.shape[1] is b.shape[1] is func.params[2]
    assert a.shape[0] is not func.body.loop_var
    assert isinstance(a.elem_offset, tir.Var)
    assert (a.strides[0].dtype, a.offset_factor, a.data_alignment) == ("int64", 2, 16)
    assert_round_trips(func)


def test_functions_of_a_module_call_each_other():
    module = from_source("""
        @I.ir_module
        class Kernels:
            I.module_attrs({"version": 2})

            @T.prim_func
            def main(A: T.Buffer((2,), "int64")):
                Kernels.fill(A, 7)
                A[1] = Kernels.twice(A[0])

            @T.prim_func(private=True)
            def fill(A: T.Buffer((2,), "int64"), value: T.int64):
                A[0] = value

            @T.prim_func(private=True)
            def twice(x: T.int64) -> T.int64:
                return x * 2
    """)
    array = np.zeros(2, "int64")
    interpret(module, array)
    assert array.tolist() == [7, 14]
    assert module.attrs == {"version": 2}
    assert [dict(module[name].attrs) for name in module] == [{"global_symbol": "main"}, {}, {}]
    assert "Module.twice(A[0])" in assert_round_trips(module)


def test_macros_and_constants_in_text():
    func = from_source("""
        N = 3

        @T.macro
        def square(x):
            return x * x

        @T.macro
        def fill(A, count, *, value=1):
            if count > 0:
                A[count - 1] = square(value + count)
                fill(A, count - 1, value=value)

        @T.prim_func
        def f(A: T.Buffer([n + 1 for n in (N,)], "int32")):
            fill(A, N, value=2)
    """)
    array = np.zeros(4, "int32")
    interpret(func, array)
    assert array.tolist() == [9, 16, 25, 0]


# ---- Stores

SCALARS = ["bool", "int8", "uint32", "int64", "float16", "bfloat16", "float64", "handle"]


@pytest.mark.parametrize("target", SCALARS)
@pytest.mark.parametrize("source", SCALARS)
def test_a_store_casts_and_warns_where_that_is_likely_a_mistake(source, target):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        func = function(
            f'A: T.Buffer((1,), "{target}"), x: T.{source}', "\n\npass\nA[0] = x", filename="k.py"
        )
    x = func.params[1]
    assert func.body.value is (x if source == target else tir.Cast(target, x))
    is_lossy = "float" in source and "int" in target
    warns = is_lossy or (source == "handle") != (target == "handle")
    assert [(warning.filename, warning.lineno) for warning in caught] == [("k.py", 4)] * warns


def test_a_literal_is_stored_in_the_type_of_the_buffer():
    func = function('A: T.Buffer((1,), "float64"), B: T.Buffer((1,), "uint64")',
                    "A[0] = 0.1\nB[0] = 2**64 - 1")  # fmt: skip
    assert [store.value.value for store in func.body.seq] == [0.1, 2**64 - 1]


@pytest.mark.parametrize(
    "store", ["A[0:4] = 0.0", "A[0] = A[0:4]", "A[0:4] = A[0:2]", "V[0] = A[0]", "V[0:2] = V[0]"]
)
def test_a_store_never_changes_lanes(store):
    with pytest.raises(TypeError, match="lanes differ"):
        function('A: T.Buffer((8,)), V: T.Buffer((2,), "float32x4")', store)


# ---- Other spellings

CLASSIC = """
@T.prim_func
def main(a: T.handle, B: T.Buffer((8,), "float32"), p: T.handle("float32")):
    T.func_attr({"tir.noalias": True})
    n = T.int32()
    A = T.match_buffer(a, (n, 8))
    C = T.alloc_buffer((8,), scope="local")
    for i, j in T.grid(n, 8):
        with T.block("C"):
            vi, vj = T.axis.remap("RS", [i, j])
            T.block_attr({"axis": 1})
            x: T.float32 = T.exp(A[vi, vj])
            assert vi < n, "never"
            C[vj] = T.if_then_else(x > 1, x, T.call_extern("float32", "cbrtf", x))
    B[0:4] = C[0:4] * T.Broadcast(T.reinterpret("float32", n), 4)
"""
OF_2023 = """
from tvm.script import tir as T

@T.prim_func
def main(a: T.handle, B: T.Buffer[(8,), "float32"], p: T.Ptr[T.float32]) -> None:
    T.func_attr({"global_symbol": "main", "tir.noalias": True})
    n = T.var("int32")
    x = T.var("float32")
    A = T.match_buffer(a, [n, 8], dtype="float32")
    C = T.alloc_buffer([8], dtype="float32", scope="local")
    for i in T.serial(0, n):
        for j in T.serial(8):
            with T.block("C"):
                vi = T.axis.R(n, i)
                vj = T.axis.S(8, j)
                T.block_attr({"axis": 1})
                with T.let(x, T.exp(A[vi, vj], dtype="float32")):
                    with T.Assert(vi < n, "never"):
                        C[vj] = T.if_then_else(
                            x > T.float32(1), x, T.call_extern("cbrtf", x, dtype="float32"),
                            dtype="float32")
    B[T.ramp(0, 1, 4)] = C[T.ramp(0, 1, 4)] * T.broadcast(T.reinterpret(n, dtype="float32"), 4)
"""
OF_TVM_0_27 = """
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@T.prim_func(s_tir=True)
def main(A: T.Buffer(("n", 8), "float32"), B: T.Buffer((8,), "float32"), p: T.handle("float32", "global")):
    n = T.int32()
    T.func_attr({"tirx.noalias": True})
    # with T.sblock("root"):
    C = T.sblock_alloc_buffer((8,), scope="local")
    for i, j in T.grid(n, 8):
        with T.sblock("C"):
            vi, vj = T.axis.remap("RS", [i, j])
            T.sblock_attr({"axis": 1})
            x: T.let[T.float32] = T.exp(A[vi, vj])
            assert vi < n, ("RuntimeError", ["never"])
            C[vj] = T.if_then_else(x > T.float32(1.0), x, T.call_extern("float32", "cbrtf", x))
    B[0:4] = C[0:4] * T.Broadcast(T.reinterpret("float32", n), 4)
"""  # noqa: E501


@pytest.mark.parametrize("text", [OF_2023, OF_TVM_0_27])
def test_other_spellings_give_the_same_function(text):
    ir.assert_structural_equal(from_source(text), from_source(CLASSIC))


def test_sizes_that_only_a_signature_declares():
    func = from_source("""
        n = TypeVar("n")
        @T.prim_func
        def f(A: T.Buffer(("n * T.int64(2)", n), strides=("s", 1)), B: T.Buffer((n,))):
            pass
    """)
    a, b = func.param_buffers
    assert a.shape[0] is b.shape[0] * 2
    assert (a.shape[1] is b.shape[0], a.strides[0].name) == (True, "s")


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("    ", "\t"),
        lambda text: "# margin" + text.replace("\n", "\n\t"),
        lambda text: text.replace("\n", "\n      ").replace(
            "    for i, j", "\n# c\n\n" + " " * 10 + "for i, j"
        ),
    ],
)
def test_line_ends_marks_and_margins(respell):
    func = from_source(respell(CLASSIC))
    ir.assert_structural_equal(func, from_source(CLASSIC))
    assert func.body.span.line == 3
