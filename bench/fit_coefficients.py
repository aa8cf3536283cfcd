"""Derives the polynomials of tensorir/codegen/maths/coefficients.py, and writes that file.

    python bench/fit_coefficients.py

Each is a weighted minimax fit. Its coefficients are rounded one at a time, lowest first, and the
rest are fitted again, so that they make up for the rounding. Needs mpmath.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

OUTPUT = Path(__file__).parents[1] / "tensorir/codegen/maths/coefficients.py"
HEADER = '''"""Polynomials by the width of their float, constant term first.

Written by bench/fit_coefficients.py: do not edit. An error is that of exact arithmetic, relative
to the result that the polynomial serves.
"""
'''
POINTS = 400

mp.mp.dps = 50
Function = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    name: str
    meaning: str
    function: Function
    interval: tuple[float, float]
    degrees: dict[int, int]  # by the width of the float
    starts_at_one: bool = True
    weight: Function | None = None  # of an error in the polynomial; by default 1 / function


def odd(function: Function) -> Function:
    """function(x) / x, in terms of x squared."""
    return lambda z: function(mp.sqrt(z)) / mp.sqrt(z)


# The intervals are a little wide, since the multiple that a reduction takes off is itself rounded.
HALF_LN2 = 0.3467
QUARTER_PI = 0.795
ERF_SPLIT, ERF_END = 1.0, 4.0

FITS = [
    Fit("EXP", "exp(r)", mp.exp, (-HALF_LN2, HALF_LN2), {32: 5, 64: 11}),
    Fit("EXP2", "2^r", lambda r: 2**r, (-0.5, 0.5), {32: 5, 64: 11}),
    Fit("EXPM1", "expm1(r) / r", lambda r: mp.expm1(r) / r, (-HALF_LN2, HALF_LN2), {32: 5, 64: 10}),
    Fit("TANH", "tanh(r) / r, in r^2", odd(mp.tanh), (0, (HALF_LN2 / 2) ** 2), {32: 2, 64: 6}),
    Fit("LOG1P", "log(1 + f) / f", lambda f: mp.log1p(f) / f, (-0.25, 0.5), {32: 8}),
    Fit("ATANH", "atanh(s) / s, in s^2", odd(mp.atanh), (0, 0.04), {64: 7}),
    Fit("SIN", "sin(r) / r, in r^2", odd(mp.sin), (0, QUARTER_PI**2), {32: 3}),
    Fit("COS", "cos(r), in r^2", lambda z: mp.cos(mp.sqrt(z)), (0, QUARTER_PI**2), {32: 3}),
    Fit(
        "ERF_NEAR",
        "erf(x) / x - 1, in x^2",
        lambda z: odd(mp.erf)(z) - 1,
        (0, ERF_SPLIT**2),
        {32: 5},
        starts_at_one=False,
        weight=lambda z: 1 / odd(mp.erf)(z),
    ),
    Fit(
        "ERF_FAR",
        "erfc(x)^(1/8)",
        lambda x: mp.root(mp.erfc(x), 8),
        (ERF_SPLIT, ERF_END),
        {32: 6},
        starts_at_one=False,
        weight=lambda x: 8 * mp.root(mp.erfc(x), 8) ** 7 / mp.erf(x),
    ),
    Fit("SHORT_EXP2", "2^r", lambda r: 2**r, (-0.5, 0.5), {64: 6}),
    Fit("SHORT_ATANH", "atanh(s) / s, in s^2", odd(mp.atanh), (0, 0.04), {64: 4}),
    Fit("SHORT_TAN", "tan(r) / r, in r^2", odd(mp.tan), (0, QUARTER_PI**2), {64: 6}),
    Fit("SHORT_ATAN", "atan(q) / q, in q^2", odd(mp.atan), (0, 1), {64: 9}),
]


def minimax(basis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The c that minimises max |basis @ c - wanted|, by Lawson's reweighted least squares."""
    scale = np.abs(basis).max(axis=0)
    emphasis = np.ones(len(wanted))
    for _ in range(300):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis / scale * root[:, None], wanted * root)[0] / scale
        emphasis *= np.abs(basis @ solution - wanted)
        emphasis = emphasis / emphasis.max() + 1e-12
    return solution


def solve(fit: Fit, bits: int) -> tuple[list[np.floating], float]:
    """The coefficients, and the largest weighted error that they leave."""
    start, end = fit.interval
    chebyshev = np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)
    points = (start + end) / 2 + (end - start) / 2 * chebyshev
    values = [fit.function(mp.mpf(point)) for point in points]
    weights = np.array(
        [fit.weight(mp.mpf(point)) for point in points] if fit.weight else [1 / v for v in values],
        float,
    )
    count = fit.degrees[bits] + 1
    basis = np.vander(points, count, increasing=True) * weights[:, None]
    terms = [mp.mpf(fit.starts_at_one)] + [mp.mpf(0)] * (count - 1)

    def residual() -> np.ndarray:
        """Exact, so that corrections found in float64 converge past float64's precision."""
        misses = [v - mp.polyval(terms[::-1], p) for p, v in zip(points, values, strict=True)]
        return np.array(misses, float) * weights

    def refit(first: int) -> None:
        for index, correction in enumerate(minimax(basis[:, first:], residual()), first):
            terms[index] += correction

    rounded = np.dtype(f"float{bits}").type
    refit(int(fit.starts_at_one))
    for index in range(fit.starts_at_one, count):
        refit(index)
        terms[index] = mp.mpf(float(rounded(terms[index])))
    return [rounded(term) for term in terms], np.abs(residual()).max()


def table(fit: Fit) -> str:
    start, end = fit.interval
    lines = [f"# {fit.meaning}, on [{start:.4g}, {end:.4g}]", f"{fit.name} = {{"]
    for bits in fit.degrees:
        terms, error = solve(fit, bits)
        lines.append(f"    {bits}: (  # error {error:.1e}")
        lines += [f"        {term!s}," for term in terms]
        lines.append("    ),")
    return "\n".join([*lines, "}\n"])


if __name__ == "__main__":
    limits = f"ERF_SPLIT, ERF_END = {ERF_SPLIT}, {ERF_END}\n"
    OUTPUT.write_text("\n".join([HEADER, limits, *map(table, FITS)]))
