"""How the text looks. test_round_trip.py checks what it means."""

import re
import textwrap

import pytest

from tensorir import ir, te, tir
from tensorir._core.ir.traverse import find
from tensorir.script import from_source

MATMUL = """\
# from tensorir.script import ir as I, tir as T

@T.prim_func
def matmul(A_handle: T.handle, B: T.Buffer((8, 4), "float16"), x: T.float32):
    n = T.int32()
    T.func_attr({"tir.noalias": True})
    A = T.match_buffer(A_handle, (n, 8))
    # with T.block("root"):
    C = T.alloc_buffer((n, 4), scope="local")
    for i, j, k in T.grid(n, 4, 8):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            T.reads(A[vi, vk], B[vk, vj])
            T.writes(C[vi, vj])
            with T.init():
                C[vi, vj] = T.float32(0.1)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * T.Cast("float32", B[vk, vj])
    for i in T.parallel(1, n):
        y: T.float32 = x - (x - T.exp(x))
        if i == 1:
            A[i, 0:4] = C[i, 0:4]
        elif not (i < 3 or y > x):
            T.call_extern("int32", "abort")
        else:
            D = T.decl_buffer((2,), "int64")
            D[0] = T.int64(1)"""


def test_the_classic_spelling_prints_as_it_was_written():
    assert from_source(MATMUL).script() == MATMUL


def test_underlining():
    func = from_source(MATMUL)
    loop = next(loop for loop in find(func, tir.For) if loop.loop_var.name == "j")
    text = func.script(underline=[loop, find(func, tir.Block)[0], find(func, tir.LetStmt)[0]])
    found = re.findall(r"(?m)^( *)(.*)\n\1(\^+)$", text)
    assert [line for _, line, _ in found] == [
        "for j in range(4):",
        'with T.block("C"):',
        "y: T.float32 = x - (x - T.exp(x))",
    ]
    assert all(len(line) == len(carets) for _, line, carets in found)


def test_parts_of_a_function_print_without_declarations():
    i, other = tir.Var("i"), tir.Var("i")
    A = tir.decl_buffer((8,), name="my buffer")
    assert repr((i + 1) * other < 3) == "(i + 1) * i_1 < 3"
    assert repr(tir.Add(i, 0)) == "T.Add(i, 0)"
    assert repr(tir.BufferRegion(A, [ir.Range(2, 6)])) == "my_buffer[2:6]"
    assert repr(te.placeholder((8,), name="X")[i] * 2) == "X[i] * T.float32(2.0)"
    assert repr(tir.For(i, 0, other, 0, tir.BufferStore(A, A[other], [i]))) == textwrap.dedent("""\
        for i_1 in range(i):
            my_buffer[i_1] = my_buffer[i]""")


@pytest.mark.parametrize("color", [None, True])
def test_show_only_adds_color(color, capsys):
    from_source(MATMUL).show(color=color)
    shown = capsys.readouterr().out
    assert ("\x1b[1;35mdef\x1b[0m" in shown) == bool(color)
    assert re.sub(r"\x1b\[[\d;]*m", "", shown) == MATMUL + "\n"
