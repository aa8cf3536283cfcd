"""Runs each peer's benchmarks in a process of its own, and prints one table of ratios.

`-k "matmul and (tensorir or xla)"` selects rows and peers, and `-k scaling` only the study
of how lowering scales. Unknown arguments go to pytest.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console

from bench import report, scaling, test_kernels
from bench.peers import PEERS
from tensorir._core.runtime.execute import thread_count
from tensorir.target import Target

NO_TESTS_SELECTED = 5
SCALING = "scaling"

Results = dict[str, report.Rows]  # by table


def environment() -> dict[str, str]:
    """Equal threads for all, and no setting that would hold a peer back."""
    handicaps = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in handicaps}
    for library in ("TENSORIR", "OMP", "OPENBLAS", "MKL", "TVM", "NUMBA", "HL"):
        variables[f"{library}_NUM_THREADS"] = str(thread_count())
    return variables


def run_peer(peer: str, pytest_arguments: list[str], results: Results) -> bool:
    """Adds the peer's timings to `results`. Says whether all its rows ran and were right."""
    print(f"Timing {peer}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "report.json"
        command = [sys.executable, "-m", "pytest", str(Path(__file__).parent), f"--peer={peer}"]
        command += ["-q", "--tb=short", "--benchmark-quiet", f"--benchmark-json={output}"]
        command += ["--benchmark-warmup=on", "--benchmark-max-time=0.5", *pytest_arguments]
        status = subprocess.run(command, env=environment()).returncode
        text = output.read_text() if output.exists() else ""
    for entry in json.loads(text)["benchmarks"] if text else []:
        timing = {"seconds": entry["stats"]["median"], **entry["extra_info"]}
        results.setdefault(entry["group"], {}).setdefault(entry["param"], {})[peer] = timing
    return status in (0, NO_TESTS_SELECTED)


def chosen_peers(named: list[str] | None, keywords: str) -> list[str]:
    if named:
        return list(PEERS) if "all" in named else named
    return [name for name, peer in PEERS.items() if peer.is_default or name in keywords]


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--peers", nargs="+", choices=[*PEERS, "all"])
    parser.add_argument("-k", default="", help="pytest's expression, on rows' and peers' names")
    parser.add_argument("--chart", type=Path, help="draws the kernels, as .svg or .png")
    parser.add_argument("--scaling-chart", type=Path, help="draws how lowering scales")
    parser.add_argument("--json", type=Path, help="writes every timing")
    options, pytest_arguments = parser.parse_known_args()
    pytest_arguments += ["-k", options.k]

    peers = [] if options.k == SCALING else chosen_peers(options.peers, options.k)
    absent = [peer for peer in peers if not PEERS[peer].is_installed]
    results: Results = {}
    failed = [p for p in peers if p not in absent and not run_peer(p, pytest_arguments, results)]

    console = Console(width=180, highlight=False)
    caption = f"Medians on {Target.of('llvm').cpu}, {thread_count()} threads"
    if results:
        console.print(f"\n{caption}.\n")
    for title, rows in results.items():
        notes = {timing.get("note") for row in rows.values() for timing in row.values()}
        console.print(report.table(title, rows), *sorted(filter(None, notes)), "", sep="\n")
    if kernels := results.get(test_kernels.TITLE):
        console.print(report.means(kernels))
    study = {}
    if options.k in ("", SCALING):
        study[SCALING] = scaling.run(console, options.scaling_chart)
    if absent:
        console.print(f"Skipped, since they are not installed: {', '.join(absent)}.")
    if failed:
        console.print(f"[red]Some rows failed for {', '.join(failed)}: see above.")
    if options.json:
        options.json.write_text(json.dumps(results | study, indent=1))
    if options.chart and kernels:
        from bench import chart

        chart.draw(kernels, caption, options.chart)
    return 1 if failed or not (results or study) else 0


if __name__ == "__main__":
    sys.exit(main())
