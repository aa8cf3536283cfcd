"""PassContext, Sequential, and passes written in Python."""

import pytest

import tensorir
from tensorir import IRModule, tir
from tensorir._core.ir.traverse import find
from tensorir.tir import transform
from tensorir.transform import PassContext, Sequential, module_pass
from tests.support.passes import ints, run_compiled
from tests.support.scripts import function

FUNC = function('A: T.Buffer((4,), "int32")', "for i in T.unroll(3):\n    A[i] = A[i] + i * 2 // 2")


@tir.functor.mutator
class Subtract(tir.PyStmtExprMutator):
    def visit_add_(self, op):
        op = super().visit_add_(op)
        return op.a - op.b if op.is_data else op


@transform.prim_func_pass(opt_level=3)
def subtract(func, mod, ctx):
    return func.with_body(Subtract().visit_stmt(func.body))


@transform.prim_func_pass
class Shift:
    def __init__(self, distance):
        self.distance = distance

    def transform_function(self, func, mod, ctx):
        def shift(write):
            return write.replace(indices=[write.indices[0] + self.distance])

        return tir.stmt_functor.ir_transform(func, None, shift, ["tir.BufferStore"])


def result_of(func) -> list[int]:
    array = ints(10, 10, 10, 10)
    run_compiled(func, array)
    return array.tolist()


def test_a_sequence_runs_what_the_context_enables_and_leaves_its_input():
    module = IRModule({"main": FUNC})
    passes = Sequential([subtract, Sequential([transform.UnrollLoop()])])
    assert result_of(passes(module)) == [10, 11, 12, 10]
    for context in (PassContext(opt_level=3), PassContext(required_pass=["subtract"])):
        with context:
            assert result_of(passes(module)) == [10, 9, 8, 10]
    with PassContext(disabled_pass=["tir.UnrollLoop"]):
        assert passes(module)["main"] is FUNC
    assert module["main"] is FUNC


def test_a_module_pass_works_on_a_copy():
    @module_pass
    def duplicate(mod, ctx):
        mod["copy"] = mod["main"]
        return mod

    module = IRModule({"main": FUNC})
    assert (list(duplicate(module)), list(module)) == (["main", "copy"], ["main"])


def test_timings_name_every_pass_and_diffs_those_that_changed_something():
    with PassContext(record=True) as context:
        Sequential([transform.Simplify(), transform.HoistIfThenElse()])(FUNC)
    assert set(context.timings()) == {"Simplify", "HoistIfThenElse"}
    assert [run.changed for run in context.runs] == [True, False]
    assert [line.split() for line in context.diffs().splitlines() if line[0] in "+-"] == [
        ["---", "before", "Simplify"],
        ["+++", "after", "Simplify"],
        ["-", *"A[i] = A[i] + i * 2 // 2".split()],  # noqa: SIM905
        ["+", *"A[i] = A[i] + i".split()],  # noqa: SIM905
    ]


def test_the_context_sees_the_pipeline():
    with PassContext(record=True, disabled_pass=["Simplify"]) as context:
        assert result_of(FUNC) == [10, 11, 12, 10]
    assert "UnrollLoop" in context.timings() and "Simplify" not in context.timings()
    with PassContext(disabled_pass=["InsertChecks"]), pytest.raises(ValueError, match="cannot be"):
        tensorir.lower(FUNC)


@pytest.mark.parametrize("place", [0, 1, 2, 3, "LowerBlocks", "ExpandMaths"])
def test_a_pass_in_the_pipeline_runs_once_and_its_result_is_checked(place):
    with PassContext(config={"tir.add_lower_pass": [(place, Shift(1))]}):
        assert result_of(FUNC) == [10, 10, 11, 13]
    with PassContext(config={"tir.add_lower_pass": [(place, Shift(2))]}), pytest.raises(IndexError):
        result_of(FUNC)


@pytest.mark.parametrize(
    ("added", "error", "message"),
    [
        ((7, subtract), ValueError, "phase from 0 to 3"),
        ((0, transform.Simplify), TypeError, "expected a pass"),
        ((0, transform.Apply(lambda func: None)), TypeError, "must return PrimFunc"),
        (
            (0, transform.Apply(lambda func: function("", "T.evaluate(0)"))),
            ValueError,
            "parameters",
        ),
    ],
)
def test_a_wrong_pass_gets_a_clear_error(added, error, message):
    with PassContext(config={"tir.add_lower_pass": [added]}), pytest.raises(error, match=message):
        tensorir.lower(FUNC)


def test_the_verifier_names_the_pass_that_broke_the_program():
    @transform.prim_func_pass
    def drop_loop(func, mod, ctx):
        return func.with_body(func.body.body)

    assert PassContext.current().verify
    with pytest.raises(tensorir.InternalError, match="drop_loop left ill-formed IR"):
        drop_loop(FUNC)


def test_a_visitor_sees_its_kinds_and_chooses_where_to_go():
    class Depths(tir.PyStmtExprVisitor):
        def __init__(self):
            self.loops, self.loads = 0, []

        def visit_for_(self, op):
            self.loops += 1
            super().visit_for_(op)
            self.loops -= 1

        def visit_if_then_else_(self, op):
            self.visit_stmt(op.then_case)

        def visit_buffer_load_(self, op):
            self.loads.append(self.loops)

    source = "A[1] = A[0]\nfor i in range(4):\n    if A[i] > 0:\n        A[i] = A[0] * A[0]"
    visitor = Depths()
    visitor.visit_stmt(function('A: T.Buffer((4,), "int32")', source).body)
    assert visitor.loads == [0, 1]


def test_a_mutator_takes_deep_and_shared_expressions():
    value = find(FUNC, tir.BufferLoad)[0]
    for _ in range(5000):
        value = value + value
    result = Subtract().visit_expr(value)
    assert (len(find(result, tir.Sub)), len(find(result, tir.Add))) == (5000, 0)


def test_mistakes_in_a_functor_are_explained():
    with pytest.raises(TypeError, match="visit_loop_ names no kind"):
        type("Wrong", (tir.PyStmtExprVisitor,), {"visit_loop_": None})

    class Forgetful(tir.PyStmtExprMutator):
        def visit_for_(self, op):
            pass

    with pytest.raises(TypeError, match="visit_for_ must return Stmt"):
        Forgetful().visit_stmt(FUNC.body)


def test_a_pass_in_the_pipeline_cannot_write_an_input():
    func = function('A: T.Buffer((4,), "int32")', "T.evaluate(0)")
    added = (0, transform.Apply(lambda _: FUNC))
    with (
        PassContext(config={"tir.add_lower_pass": [added]}),
        pytest.raises(ValueError, match="A an"),
    ):
        tensorir.lower(func)
