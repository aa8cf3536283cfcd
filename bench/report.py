"""Tables of timings and ratios."""

from statistics import geometric_mean

from rich.table import Table

US = "tensorir"
BEST = "the best peer"
MEAN_GOAL, MEAN_GOAL_AGAINST_BEST = 2, 1.5
_MOST_PEERS_WITH_TIMES = 2  # more would not fit a terminal

Rows = dict[str, dict[str, dict]]  # timings by row and peer


def speed_ups(rows: Rows) -> dict[str, dict[str, float]]:
    """By peer and row."""
    ratios: dict[str, dict[str, float]] = {}
    for name, row in rows.items():
        for peer, timing in row.items() if US in row else ():
            if peer != US:
                ratios.setdefault(peer, {})[name] = timing["seconds"] / row[US]["seconds"]
    return ratios


def roofline_share(row: dict[str, dict]) -> float | None:
    ours = row.get(US, {})
    return ours["roofline"] / ours["seconds"] if "roofline" in ours else None


def _milliseconds(timing: dict | None) -> str:
    return f"{timing['seconds'] * 1e3:.4g}" if timing else ""


def judged(speed_up: float | None, goal: float | None) -> str:
    if speed_up is None:
        return ""
    if goal is None:
        return f"{speed_up:.2f}x"
    return f"[green]{speed_up:.2f}x" if speed_up >= goal else f"[red]{speed_up:.2f}x < {goal:g}x"


def table(title: str, rows: Rows) -> Table:
    peers = list(dict.fromkeys(peer for row in rows.values() for peer in row if peer != US))
    ratios = speed_ups(rows)
    columns = {title: list(rows), f"{US} ms": [_milliseconds(row.get(US)) for row in rows.values()]}
    if any(shares := [roofline_share(row) for row in rows.values()]):
        columns["of roofline"] = [f"{share:.0%}" if share else "" for share in shares]
    for peer in peers:
        if len(peers) <= _MOST_PEERS_WITH_TIMES or peer not in ratios:
            columns[f"{peer} ms"] = [_milliseconds(row.get(peer)) for row in rows.values()]
        if peer in ratios:
            columns[f"against {peer}"] = [
                judged(ratios[peer].get(name), row.get(peer, {}).get("goal"))
                for name, row in rows.items()
            ]
    made = Table(*columns, box=None)
    for cells in zip(*columns.values(), strict=True):
        made.add_row(*cells)
    return made


def means(rows: Rows) -> Table:
    ratios = speed_ups(rows)
    by_row = {name: [each[name] for each in ratios.values() if name in each] for name in rows}
    if ratios:
        ratios[BEST] = {name: min(found) for name, found in by_row.items() if found}
    made = Table("Against", "rows", "geometric mean", "worst", "on", box=None)
    for peer, each in ratios.items():
        goal = MEAN_GOAL_AGAINST_BEST if peer == BEST else MEAN_GOAL
        worst = min(each, key=each.__getitem__)
        mean = judged(geometric_mean(each.values()), goal)
        made.add_row(peer, str(len(each)), mean, f"{each[worst]:.2f}x", worst)
    return made
