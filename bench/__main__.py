"""Runs each peer's benchmarks in a process of its own, and prints one table of ratios.

Arguments that it does not know go to pytest: `-k "matmul or lower"` selects rows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from bench.compilers import COMPILERS
from bench.test_kernels import PEERS
from tensorir._core.runtime.execute import thread_count
from tensorir.target import Target

US = "tensorir"
NO_TESTS_SELECTED = 5

Results = dict[str, dict[str, dict[str, dict]]]  # by table, row and peer


def environment() -> dict[str, str]:
    """Equal threads for all, and no setting that would hold a peer back."""
    handicaps = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in handicaps}
    for library in ("TENSORIR", "OMP", "OPENBLAS", "MKL", "TVM"):
        variables[f"{library}_NUM_THREADS"] = str(thread_count())
    return variables


def run_peer(peer: str, pytest_arguments: list[str], results: Results) -> bool:
    """Adds the peer's timings to `results`. Says whether all its rows ran and were right."""
    print(f"Timing {peer}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [sys.executable, "-m", "pytest", str(Path(__file__).parent), f"--peer={peer}"]
        command += ["-q", "--tb=short", "--benchmark-quiet", f"--benchmark-json={report}"]
        command += ["--benchmark-warmup=on", "--benchmark-max-time=0.5", *pytest_arguments]
        status = subprocess.run(command, env=environment()).returncode
        text = report.read_text() if report.exists() else ""
    for entry in json.loads(text)["benchmarks"] if text else []:
        timing = {"seconds": entry["stats"]["median"], **entry["extra_info"]}
        results.setdefault(entry["group"], {}).setdefault(entry["param"], {})[peer] = timing
    return status in (0, NO_TESTS_SELECTED)


def milliseconds(timing: dict | None) -> str:
    return f"{timing['seconds'] * 1e3:.4g}" if timing else ""


def ratio(ours: dict | None, theirs: dict | None) -> str:
    if not ours or not theirs:
        return ""
    speed_up, goal = theirs["seconds"] / ours["seconds"], theirs["goal"]
    if goal is None:
        return f"{speed_up:.2f}x"
    verdict = "[green]meets" if speed_up >= goal else "[red]MISSES"
    return f"{speed_up:.2f}x {verdict} {goal:g}x"


def table(title: str, rows: dict[str, dict[str, dict]]) -> Table:
    peers = list(dict.fromkeys(peer for row in rows.values() for peer in row if peer != US))
    made = Table(title, f"{US} ms", box=None, padding=(0, 2))
    for peer in peers:
        made.add_column(f"{peer} ms")
        made.add_column(f"against {peer}")
    for name, row in rows.items():
        cells = [name, milliseconds(row.get(US))]
        for peer in peers:
            cells += [milliseconds(row.get(peer)), ratio(row.get(US), row.get(peer))]
        made.add_row(*cells)
    return made


def main() -> int:
    everyone = list({**PEERS, **COMPILERS})
    parser = argparse.ArgumentParser("python -m bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--peers", nargs="+", choices=everyone, default=everyone)
    options, pytest_arguments = parser.parse_known_args()

    results: Results = {}
    failed = [peer for peer in options.peers if not run_peer(peer, pytest_arguments, results)]

    console = Console(width=140, highlight=False)
    console.print(f"\nMedians on {Target.of('llvm').cpu}, {thread_count()} threads.\n")
    for title, rows in results.items():
        notes = {timing.get("note") for row in rows.values() for timing in row.values()}
        console.print(table(title, rows), *sorted(filter(None, notes)), "", sep="\n")
    if failed:
        console.print(f"[red]Some rows failed for {', '.join(failed)}: see above.")
    return 1 if failed or not results else 0


if __name__ == "__main__":
    sys.exit(main())
