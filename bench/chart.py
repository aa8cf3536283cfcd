"""The charts of the kernels, and of how lowering scales."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bench.report import US, Rows, roofline_share, speed_ups
from bench.scaling_report import Curves, largest_shared, nodes, rate

_MARKERS = "osD^vP*X"


def draw(rows: Rows, caption: str, path: Path) -> None:
    """Speed-up over each peer, and share of the roofline."""
    names = sorted(rows)
    figure = Figure((10, 2 + 0.15 * len(names)), layout="constrained")
    ratios, shares = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))

    for (peer, each), marker in zip(speed_ups(rows).items(), _MARKERS, strict=False):
        label = f"{peer}: {geometric_mean(each.values()):.1f}x"
        ratios.scatter(each.values(), list(map(names.index, each)), 16, marker=marker, label=label)
    ratios.axvline(1, color="black", linewidth=0.8)
    ratios.set(xscale="log", xlabel="tensorir's speed-up", ylim=(len(names), -1))
    ratios.xaxis.set_major_formatter("{x:g}x")
    ratios.set_yticks(range(len(names)), names, fontsize=7)
    ratios.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=4, title="geometric means", frameon=False)

    shares.barh(range(len(names)), [roofline_share(rows[n]) or 0 for n in names], color="gray")
    shares.axvline(1, color="black", linewidth=0.8)
    shares.set_xlabel("share of the roofline")
    shares.xaxis.set_major_formatter(PercentFormatter(1))
    figure.suptitle(caption)
    figure.savefig(path)


def draw_scaling(curves: Curves, path: Path) -> None:
    """A column for each family: the whole by size, and each pass at the largest shared size."""
    figure = Figure((12, 6.5), layout="constrained")
    by_size, by_pass = figure.subplots(2, len(curves), sharey="row", height_ratios=(4, 5))
    for (name, curve), whole, passes in zip(curves.items(), by_size, by_pass, strict=True):
        shared = largest_shared(curve)
        steps = list(shared[US]["seconds"])
        for peer, marker in zip(shared, _MARKERS, strict=False):
            points = [point for point in curve if peer in point]
            rates = [rate(point, peer) for point in points]
            whole.loglog(list(map(nodes, points)), rates, marker=marker, label=peer)
            passes.scatter([rate(shared, peer, step) for step in steps], steps, 20, marker=marker)
        whole.set(title=name, xlabel="nodes")
        passes.set(xscale="log", xlabel=f"nodes per second, at {nodes(shared):,} nodes")
        for axes in (whole, passes):
            axes.grid(alpha=0.25)
    by_size[0].set_ylabel("nodes lowered per second")
    by_size[0].legend(frameon=False)
    by_pass[0].invert_yaxis()
    figure.savefig(path)
