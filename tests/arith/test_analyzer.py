"""The Analyzer's interface, and the answers that users count on."""

import numpy as np
import pytest

from tensorir import arith, ir, te, tir
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir.interpreter import evaluate

n, m, h = (te.size_var(name) for name in "nmh")
i, j, k, x, y = (tir.Var(name, "int32") for name in "ijkxy")
A, BYTES = tir.decl_buffer((8,), "int32", "A"), tir.decl_buffer((8,), "uint8", "BYTES")


def knowing(**extents):
    analyzer = arith.Analyzer()
    for name, extent in extents.items():
        analyzer.bind(globals()[name], ir.Range(0, extent))
    return analyzer


def table(names, *rows):
    return pytest.mark.parametrize(names, rows, ids=str)


@table(
    "extents, expr, expected",
    ({"j": 4}, (i * 4 + j) // 4, i),
    ({"j": 4}, (i * 4 + j) % 8, i % 2 * 4 + j),
    ({}, x // 32 * 32 + x % 32 // 4 * 4 + x % 4, x),
    ({}, x - x // 4 * 4, x % 4),
    ({"j": n}, (i * n + j) // n, i),
    ({"j": n}, (i * n + j) % n, j),
    ({"j": n, "k": m}, ((i * n + j) * m + k) // (n * m), i),
    ({"j": n, "k": m}, ((i * n + j) * m + k) // m % n, j),
    ({"k": m}, (j * m + k) // (n * m), j // n),
    ({}, (x // m // n * n + x // m % n) * m + x % m, x),
    ({}, x // (n * m) * (n * m) + x % (n * m) // m * m + x % (n * m) % m, x),
    ({}, x // m % n * m + x % m, x % (m * n)),
    ({}, i * n * m + j * m + k, (i * n + j) * m + k),
    ({}, tir.min(i * 16 + 16, n) - i * 16, tir.min(n - i * 16, 16)),
    ({"i": 4}, tir.min(64 - i * 16, 16), tir.const(16)),
    ({}, tir.min(tir.min(x, 9), y + 1 - y), tir.min(x, 1)),
    ({"j": 4}, i * 4 + j < 12, i < 3),
    ({}, tir.all(x < 10, x < 5), x < 5),
    ({}, tir.Select(x < 0, tir.max(x, 0), y), tir.Select(x < 0, 0, y)),
    ({}, A[i + j - j] + 3 + 4, A[i] + 7),
    ({}, (BYTES[0].astype("int32") * 4 + 2) // 4, BYTES[0].astype("int32")),
)
def test_simplify(extents, expr, expected):
    analyzer = knowing(**extents)
    for simplify in (analyzer.simplify, analyzer.rewrite_simplify, analyzer.canonical_simplify):
        assert simplify(expr) is expected


@table("expr", A[0] * 4 // 4, A[0] + 1 > A[0], (A[0] * 3) % 3, tir.Var("f", "float32") * 0.0)
def test_what_may_wrap_or_be_nan_is_left_alone(expr):
    assert arith.Analyzer().simplify(expr) is expr


def test_data_is_simplified_only_where_it_cannot_wrap():
    assert arith.Analyzer().simplify(i * 4 // 4, as_index=False) is i * 4 // 4
    assert knowing(i=1000).simplify(i * 4 // 4, as_index=False) is i


def test_a_variable_that_holds_data_still_wraps():
    t = tir.Var("t", "uint8")
    expr = tir.Let(t, BYTES[0], (255 - t) // 4)
    point = {BYTES: np.full(8, 200, "uint8")}
    assert evaluate(arith.Analyzer().simplify(expr), point) == 13


def test_a_run_time_check_outlives_its_known_value():
    checked = tir.Call("int32", "checked", [0, n > 0, "IndexError", "empty"])
    assert arith.Analyzer().simplify(A[checked]).indices[0].op is checked.op
    divisor = tir.Call("int32", "checked", [x, x != 0, "ZeroDivisionError", "zero"])
    with pytest.raises(ZeroDivisionError):
        evaluate(arith.Analyzer().simplify(i * divisor // divisor), {i: 1, x: 0})


@table(
    "extents, claim",
    ({"i": (n + 15) // 16}, i * 16 < n),
    ({"i": n // 16, "j": 16}, i * 16 + j < n),
    ({"i": (n + 15) // 16, "j": tir.min(16, n - i * 16)}, i * 16 + j < n),
    ({"i": n, "j": m}, i * m + j < n * m),
    ({"i": n * m}, tir.all(n != 0, m != 0, i % n < n, i // n < m)),
    ({"i": n * m * h}, tir.all(i // h // m < n, i // h % m < m, i % h < h, h * m > 0)),
    ({"i": (n + 15) // 16 * m}, i // m * 16 < n),
    ({"i": (n + 1) * (m - 2)}, tir.all(m > 2, i // (m - 2) <= n)),
    ({}, tir.any(x < y, x >= y)),
    ({}, x * 2 != y * 4 + 1),
    ({}, x * x >= 0),
    ({}, tir.min(x * 2, 5) != y * 4 + 3),
    ({"i": 3}, (i * 19 + 2) % 5 <= 2),
)
def test_can_prove(extents, claim):
    assert knowing(**extents).can_prove(claim)
    assert not knowing(**extents).can_prove(tir.Not(claim))


def test_can_prove_equal():
    assert arith.Analyzer().can_prove_equal((x + y) * (x - y), x * x - y * y)
    assert not arith.Analyzer().can_prove_equal(x // 2 * 2, x)


def test_a_constraint_holds_only_in_its_scope():
    analyzer = arith.Analyzer()
    with pytest.raises(KeyError), analyzer.constraint_scope(tir.all(x < y, n % 8 == 0)):
        analyzer.bind(i, ir.Range(0, (n + 7) // 8))
        assert analyzer.can_prove(tir.all(x + 1 <= y, i * 8 + 7 < n))
        assert analyzer.simplify((n + 7) // 8 * 8 + n % 4) is n
        assert analyzer.modular_set(n * 2 + 1) == arith.ModularSet(16, 1)
        raise KeyError
    assert not analyzer.can_prove(x < y)
    assert not analyzer.can_prove(i * 8 + 7 < n)
    assert analyzer.can_prove(i * 8 < n)


def test_bind_to_a_value():
    analyzer, f = arith.Analyzer(), tir.Var("f", "float32")
    analyzer.bind(x, y + 1)
    analyzer.bind(y, 3)
    analyzer.bind(f, 0.5)
    assert analyzer.simplify(x * 2).value == 8
    assert analyzer.simplify(f * 4).value == 2


def test_binding_again_needs_leave_and_forgets_the_old_range():
    analyzer = knowing(i=4, j=i + 1)
    with pytest.raises(IRValueError, match="allow_override"):
        analyzer.bind(i, ir.Range(0, 100))
    analyzer.bind(i, ir.Range(0, 100), allow_override=True)
    assert analyzer.const_int_bound(j) == arith.ConstIntBound(0, 99)


def test_update():
    analyzer = arith.Analyzer()
    analyzer.update(x, arith.ConstIntBound(2, 9))
    analyzer.update(x, arith.ModularSet(4, 1))
    analyzer.update(y, arith.IntervalSet(n, n + 3))
    assert analyzer.const_int_bound(x * -2) == arith.ConstIntBound(-18, -4)
    assert analyzer.simplify(x % 2).value == 1
    assert analyzer.can_prove(y - n < 4)
    analyzer.update(x, arith.ConstIntBound(20, arith.ConstIntBound.POS_INF), override=True)
    assert analyzer.const_int_bound(x) == arith.ConstIntBound(21, 2**31 - 3)  # still 1 mod 4


def test_bounds_past_int64_are_infinite():
    big = arith.Analyzer().const_int_bound(tir.Var("big", "int64") * 2)
    assert (big.min_value, big.max_value) == (big.NEG_INF, big.POS_INF)


def test_int_set():
    analyzer = knowing(i=n, j=4)
    whole = analyzer.int_set(i * 4 + j)
    assert whole.min_value.value == 0 and whole.max_value is n * 4 - 1
    tile = analyzer.int_set(i * 4 - j, {j: arith.IntervalSet(0, 9)})
    assert tile.min_value is i * 4 - 9 and tile.max_value is i * 4
    lanes = analyzer.int_set(tir.Ramp(i, 2, 4), {})
    assert lanes.min_value is i and lanes.max_value is i + 6
    assert analyzer.int_set(x + 1, {x: arith.IntSet.everything()}).is_everything()
    assert analyzer.int_set(x + 1, {x: arith.IntSet.nothing()}).is_nothing()


@pytest.mark.parametrize(
    "error, use",
    [
        (IRTypeError, lambda a: a.simplify(None)),
        (IRTypeError, lambda a: a.can_prove(x + 1)),
        (IRTypeError, lambda a: a.bind(x + 1, 3)),
        (IRTypeError, lambda a: a.bind(tir.Var("f", "float32"), ir.Range(0, 3))),
        (IRValueError, lambda a: a.bind(x, x + 1)),
        (IRTypeError, lambda a: a.update(x, (0, 3))),
        (IRValueError, lambda a: a.update(x, arith.ConstIntBound(3, 2))),
        (IRTypeError, lambda a: a.const_int_bound(1.5)),
        (IRTypeError, lambda a: a.modular_set(tir.Ramp(x, 1, 4))),
        (IRTypeError, lambda a: a.int_set(x, {x: 3})),
    ],
)
def test_bad_input(error, use):
    with pytest.raises(error):
        use(arith.Analyzer())
