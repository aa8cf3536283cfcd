"""Every answer of the analyzer, on random expressions, against the interpreter."""

import pytest

from tensorir import arith, tir
from tests.support.integers import Scene, seeds, value_at

EXPRESSIONS_PER_SCENE = 4


def lanes(value):
    return value if isinstance(value, tuple) else (value,)


def check_simplify(scene, expr):
    for as_index in (True, False):
        simpler = scene.analyzer.simplify(expr, as_index=as_index)
        assert simpler.dtype == expr.dtype
        for point, value in scene.values(expr, as_index):
            assert value_at(simpler, point, as_index) == value, (as_index, simpler, point)
        assert scene.analyzer.simplify(simpler, as_index=as_index) is simpler, (as_index, simpler)


def check_bounds(scene, expr):
    bound = scene.analyzer.const_int_bound(expr)
    for point, value in scene.values(expr):
        assert bound.min_value == bound.NEG_INF or bound.min_value <= min(lanes(value)), point
        assert bound.max_value == bound.POS_INF or max(lanes(value)) <= bound.max_value, point


def check_congruence(scene, expr):
    if expr.dtype == scene.dtype:
        found = scene.analyzer.modular_set(expr)
        for point, value in scene.values(expr):
            assert (value % found.coeff if found.coeff else value) == found.base, (found, point)


def check_extremes(scene, expr):
    if expr.dtype != scene.dtype:
        return
    found = scene.analyzer.int_set(expr)
    for end, sign in ((found.min_value, 1), (found.max_value, -1)):
        if end is not arith.neg_inf() and end is not arith.pos_inf():
            for point, value in scene.values(expr):
                outside = {k: v for k, v in point.items() if k not in set(scene.loop_variables)}
                assert (value - value_at(end, outside)) * sign >= 0, (found, point)


def check_proofs(scene, expr):
    """The claims are true at one point at least, and just false at another if they can be."""
    found = scene.values(expr)
    claims = [expr, tir.Not(expr)] if expr.dtype == "bool" else []
    if expr.dtype == scene.dtype:
        other = scene.integer(scene.dtype, 1)
        gaps = [value for _, value in scene.values(tir.Sub(expr, other))]
        for gap in filter(expr.dtype.fits, {min(gaps), max(gaps)} if gaps else ()):
            edge = tir.Add(other, tir.const(gap, expr.dtype))
            claims += [kind(expr, edge) for kind in (tir.LT, tir.GT, tir.NE, tir.EQ)]
    for claim in claims if found else ():
        if scene.analyzer.can_prove(claim):
            assert all(holds for _, holds in scene.values(claim)), claim


CHECKS = [check_simplify, check_bounds, check_congruence, check_extremes, check_proofs]


def run(check, seed, wild):
    scene = Scene(seed, wild)
    for _ in range(EXPRESSIONS_PER_SCENE):
        expr = scene.expression()
        try:
            check(scene, expr)
        except Exception as error:
            error.add_note(f"in Scene({seed}, {wild}), where {scene}, on {expr}")
            raise


@pytest.mark.parametrize("wild", [False, True], ids=["indices", "data"])
@pytest.mark.parametrize("check", CHECKS)
def test_against_the_interpreter(check, wild):
    for seed in seeds(150):
        run(check, seed, wild)
