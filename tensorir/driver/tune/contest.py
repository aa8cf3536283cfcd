"""Compares two kernels on a noisy machine.

They run in turns, so that a slow spell hits both, and each round counts as one vote, so that no
single disturbance decides.
"""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

_K = TypeVar("_K")

MARGIN = 1.01  # a round is won only by this much
_SCREENING_ROUNDS = 5

# A walk that goes up 1 for a round won and down 2 for one lost, until it meets one of these. A
# challenger that wins half its rounds gets through 1 time in 140; one that wins 9 in 10, 49 in 50.
_CONFIRMED, _REFUTED = 10, -4


def _rounds(sample: Callable[[_K], float], challenger: _K, holder: _K) -> Iterator[float]:
    """The challenger's speed-up in each round. They take turns to go first."""
    sample(challenger)  # for cold code, new pages and sleeping workers
    for order in itertools.cycle((1, -1)):
        ours, theirs = [sample(kernel) for kernel in (challenger, holder)[::order]][::order]
        yield theirs / ours


def screen(sample: Callable[[_K], float], challenger: _K, holder: _K) -> float:
    """A quick estimate of the challenger's speed-up. The slower it is, the less time it gets."""
    ratios: list[float] = []
    for ratio in itertools.islice(_rounds(sample, challenger, holder), _SCREENING_ROUNDS):
        ratios.append(ratio)
        if max(ratios) < 1 - 0.6 / len(ratios) ** 2:
            break
    return statistics.median(ratios)


def confirm(
    sample: Callable[[_K], float], challenger: _K, holder: _K, deadline: float
) -> float | None:
    """The challenger's speed-up, if it wins often enough before the deadline."""
    ratios, score = [], 0
    for ratio in _rounds(sample, challenger, holder):
        ratios.append(ratio)
        score += 1 if ratio > MARGIN else -2
        if score >= _CONFIRMED or score <= _REFUTED or time.monotonic() > deadline:
            break
    return statistics.median(ratios) if score >= _CONFIRMED else None
