"""What the simplifier may assume around statements."""

import numpy as np
import pytest

from tensorir import interpret, tir
from tensorir._core.arith.simplify import simplify_function
from tests.support.builders import buffer, call, loop, seq, store
from tests.support.integers import seeds
from tests.support.programs import generate

A, B = buffer("A", (4,)), buffer("B", (4,))
i, n = tir.Var("i", "int32"), tir.Var("n", "int32")
BYTES, byte = buffer("BYTES", (4,), "uint8"), tir.Var("byte", "uint8")
ALIAS = buffer("ALIAS", (1,))


def with_alias(body):
    return tir.LetStmt(ALIAS.data, call("address_of", A[0], dtype="handle"), body)


def if_first_is_one(*body):
    return tir.IfThenElse(A[0] == 1, seq(*body), None)


BODIES = {
    "a store ends a fact": if_first_is_one(store(A, 0, 7), store(B, 0, A[0])),
    "so does one through an alias": with_alias(
        tir.DeclBuffer(ALIAS, if_first_is_one(store(ALIAS, 0, 7), store(B, 0, A[0])))
    ),
    "and one through an alias made inside": if_first_is_one(
        with_alias(tir.DeclBuffer(ALIAS, store(ALIAS, 0, 7))), store(B, 0, A[0])
    ),
    "an element of known value keeps its address": if_first_is_one(
        with_alias(tir.DeclBuffer(ALIAS, store(B, 0, ALIAS[0])))
    ),
    "a start is exact in a loop of one trip": tir.For(
        i, n * 3 // 4, 1, tir.ForKind.SERIAL, store(B, 0, i)
    ),
    "a start that is data does not make its variable wrap": tir.For(
        i, A[1], 1, tir.ForKind.SERIAL, store(B, i * n * 8 // n % 3, 1)
    ),
    "a let of data wraps": tir.LetStmt(byte, BYTES[0], loop(i, 2, store(B, (255 - byte) // 64, i))),
}


@pytest.mark.parametrize("name", BODIES)
def test_meaning_is_kept_and_a_second_run_changes_nothing(name):
    def run(func):
        a, b = np.array([1, 2, 3, 4], "int32"), np.zeros(4, "int32")
        interpret(func, a, b, np.full(4, 100, "uint8"), 2**30 + 1)
        return a.tolist(), b.tolist()

    func = tir.PrimFunc([A, B, BYTES, n], BODIES[name])
    simpler = simplify_function(func)
    assert run(simpler) == run(func)
    assert simplify_function(simpler) is simpler


def test_random_programs():
    for seed in seeds(25):
        program = generate(seed)
        program.check_rewrite(simplify_function(program.func))
