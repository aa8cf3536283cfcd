"""The tables of bench/scaling.py."""

from collections.abc import Iterator
from itertools import pairwise

from rich.table import Table

from bench.report import US, judged

PEER = "tvm"
WHOLE = "whole lowering"
WHOLE_GOAL, PASS_GOAL, GROWTH_LIMIT = 5, 2, 12
_LEAST_BYTES = 1 << 20  # resident memory moves in steps too large to compare anything smaller

Point = dict[str, dict]  # one program's measurements, by peer
Curves = dict[str, list[Point]]  # by family, in order of size


def nodes(point: Point, step: str = WHOLE) -> int:
    return point[US]["nodes"][step]


def rate(point: Point, peer: str, step: str = WHOLE) -> float:
    """Nodes per second."""
    return nodes(point, step) / point[peer]["seconds"][step]


def largest_shared(curve: list[Point]) -> Point:
    return max(curve, key=lambda point: (len(point), nodes(point)))


def _rates(point: Point, step: str) -> list[str]:
    """Millions of nodes per second for each, and the ratio."""
    ours = rate(point, US, step)
    if PEER not in point:
        return [f"{ours / 1e6:.3g}", "", ""]
    theirs, goal = rate(point, PEER, step), WHOLE_GOAL if step == WHOLE else PASS_GOAL
    return [f"{ours / 1e6:.3g}", f"{theirs / 1e6:.3g}", judged(ours / theirs, goal)]


def _growth(small: Point | None, large: Point, peer: str) -> list[str]:
    """The factors of time and of memory, for exactly ten times the nodes."""
    if small is None or peer not in large:
        return ["", ""]
    old, new = small[peer], large[peer]
    ratios = [new["seconds"][WHOLE] / old["seconds"][WHOLE]]
    ratios += [new["bytes"] / old["bytes"]] if old["bytes"] >= _LEAST_BYTES else []
    factors = [ratio * 10 * nodes(small) / nodes(large) for ratio in ratios]
    cells = [
        f"[red]{factor:.1f}x > {GROWTH_LIMIT}x"
        if peer == US and factor > GROWTH_LIMIT
        else f"{factor:.1f}x"
        for factor in factors
    ]
    return [*cells, ""][:2]


def _whole(curves: Curves) -> Table:
    columns = ["Whole lowering", "nodes", f"{US} Mnodes/s", f"{PEER} Mnodes/s", f"against {PEER}"]
    for peer in (US, PEER):
        columns += [f"{peer} MB", "time at 10x", "memory at 10x"]
    table = Table(*columns, box=None)
    for name, curve in curves.items():
        for smaller, point in pairwise([None, *curve]):
            cells = [name, f"{nodes(point):,}", *_rates(point, WHOLE)]
            for peer in (US, PEER):
                cells.append(f"{point[peer]['bytes'] / 1e6:.1f}" if peer in point else "")
                cells += _growth(smaller, point, peer)
            table.add_row(*cells)
    return table


def _passes(curves: Curves) -> Table:
    points = {name: largest_shared(curve) for name, curve in curves.items()}
    table = Table("Mnodes/s by pass", box=None)
    for name, point in points.items():
        for heading in (f"{name}\n{nodes(point):,} nodes", PEER, f"against {PEER}"):
            table.add_column(heading)
    for step in next(iter(points.values()))[US]["seconds"]:
        table.add_row(step, *(cell for point in points.values() for cell in _rates(point, step)))
    return table


def _node_sizes(node_bytes: dict[str, dict[str, float]]) -> Table:
    table = Table("Bytes per node", US, PEER, f"against {PEER}", box=None)
    for kind, sizes in node_bytes.items():
        ratio = sizes[PEER] / sizes[US] if PEER in sizes else None
        theirs = f"{sizes[PEER]:.0f}" if PEER in sizes else ""
        table.add_row(kind, f"{sizes[US]:.0f}", theirs, judged(ratio, 1))
    return table


def tables(curves: Curves, node_bytes: dict[str, dict[str, float]]) -> Iterator[Table]:
    yield _whole(curves)
    yield _passes(curves)
    yield _node_sizes(node_bytes)
