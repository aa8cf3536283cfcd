"""The chart of the kernels: speed-up over each peer, and share of the roofline."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bench.report import Rows, roofline_share, speed_ups

_MARKERS = "osD^vP*X"


def draw(rows: Rows, caption: str, path: Path) -> None:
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
