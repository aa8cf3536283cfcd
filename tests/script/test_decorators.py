"""Scripts that are Python code: in files, inside functions and in notebooks."""

import inspect
import linecache
import math

import numpy as np
import pytest

from tensorir import IRModule, TensorIRError, interpret, ir, tir
from tensorir.script import from_source
from tensorir.script import ir as I
from tensorir.script import tir as T

SCALE = 3


def result(program, size=4):
    array = np.zeros(size, "float32")
    interpret(program, array)
    return array.tolist()


@T.prim_func
def ramp(A: T.Buffer((4,), "float32")):
    """A docstring.

and a line of it at the margin.
    """  # fmt: skip
    for i in range(4):
        A[i] = i * SCALE


def test_a_function_at_the_top_of_a_file():
    assert result(ramp) == [0, 3, 6, 9]
    assert ramp.attrs["global_symbol"] == "ramp"
    span = ramp.body.body.span
    assert linecache.getline(span.filename, span.line)[span.column - 1 :] == "A[i] = i * SCALE\n"


@pytest.mark.parametrize("is_negated", [False, True])
def test_captured_python_values(is_negated):
    shape, dtype, weights = (2, 2), "float32", np.array([0.5, 2.0], "float32")

    def activation(x):
        return tir.max(x, 1)

    @T.prim_func(private=True)
    def func(A: T.Buffer((math.prod(shape),), dtype)):
        for i, j in T.grid(*shape):
            with T.block(f"stage_{len(shape):02}"):
                vi, vj = T.axis.remap("SS", [i, j])
                value = activation(vi * weights[1] + vj * weights[0])
                if is_negated:
                    A[vi * 2 + vj] = -value
                else:
                    A[vi * 2 + vj] = value

    assert result(func) == [x * (-1) ** is_negated for x in (1, 1, 2, 2.5)]
    assert "stage_02" in func.script()
    assert "if" not in func.script()


def test_annotations_that_python_leaves_unevaluated(tmp_path):
    path = tmp_path / "kernels.py"
    path.write_bytes(
        "\ufefffrom __future__ import annotations\r\n"
        "def make(T, größe):\r\n"
        "\t@T.prim_func\r\n"
        "\tdef f(A: T.Buffer((größe, n)), n: T.int32):\r\n"
        "\t\tA[0, 0] = 1\r\n"
        "\treturn f\r\n".encode()
    )
    names = {}
    exec(compile(path.read_bytes(), path, "exec"), names)
    func = names["make"](T, 5)
    assert func.param_buffers[0].shape[0].value == 5
    assert func.param_buffers[0].shape[1] is func.params[1]


def test_macros_see_their_own_names_unless_they_ask_otherwise():
    offset = 1

    @T.macro
    def own(A, index):
        value = offset * 10
        A[index] = value

    @T.macro(hygienic=False)
    def callers(A):
        A[1] = offset

    @T.macro
    def countdown(A, n):
        if n > 1:
            A[n] = n
            countdown(A, n - 1)

    @T.prim_func
    def func(A: T.Buffer((4,))):
        offset = 7
        value = 100
        own(A, 0)
        callers(A)
        countdown(A, 3)
        A[0] += value + offset

    assert result(func) == [117, 7, 2, 3]


def test_a_module_inside_a_function():
    size = 4

    @I.ir_module
    class Module:
        I.module_attrs({"note": "kept"})
        first = ramp

        @T.prim_func
        def main(A: T.Buffer((size,))):
            Module.first(A.data)
            A[0] = Module.later(A[3])

        @T.prim_func(private=True)
        def later(x: T.float32) -> T.float32:
            return x + 1

    assert isinstance(Module, IRModule)
    assert (list(Module), Module.attrs) == (["first", "main", "later"], {"note": "kept"})
    assert result(Module) == [10, 3, 6, 9]
    ir.assert_structural_equal(from_source(Module.script()), Module)


def test_a_function_in_an_ordinary_class_is_parsed_at_once():
    class Cases:
        size = 2

        @T.prim_func
        def func(A: T.Buffer((size,))):
            A[1] = 1

    assert result(Cases.func, 2) == [0, 1]


def test_a_notebook_cell():
    cell = "@I.ir_module\nclass M:\n  @T.prim_func\n  def main(A: T.Buffer((4,))):\n    A[2] = k\n"
    name, names = "<ipython-input-1>", {"T": T, "I": I, "k": 5}
    linecache.cache[name] = (len(cell), None, cell.splitlines(keepends=True), name)
    exec(compile(cell, name, "exec"), names)
    del linecache.cache[name]
    assert result(names["M"]) == [0, 0, 5, 0]


def test_code_without_a_source_says_what_to_do():
    with pytest.raises(TensorIRError, match="from_source"):
        exec("@T.prim_func\ndef f(): pass", {"T": T})


def test_an_error_points_into_this_file():
    with pytest.raises(TypeError) as caught:

        @T.prim_func
        def func(A: T.Buffer((4,))):
            A[0] = A[0.5]

    line = inspect.currentframe().f_lineno - 2
    assert str(caught.value).startswith(f"{__file__}:{line}:20: an index into A must be an integer")


def test_the_check_can_be_turned_off():
    def func(A: T.Buffer((4,))):
        i = T.int32()
        A[i] = 0

    with pytest.raises(
        ValueError, match=r"variable i is used where it is not defined\n.*A\[i\] = 0"
    ):
        T.prim_func(func)
    assert T.prim_func(check_well_formed=False)(func).body.indices[0].name == "i"
