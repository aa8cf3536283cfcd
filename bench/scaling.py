"""How lowering scales: nodes per second, growth of time and memory, and bytes per node.

Each compiler lives in a server process, which forks for every measurement. So no measurement
meets the caches or the freed memory of another, and the two compilers take turns.
"""

import ctypes
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console

from bench import programs, scaling_report
from bench.compilers import COMPILERS
from bench.passes import FIRST, LATER, make_pass
from bench.report import US
from bench.scaling_report import WHOLE, Curves

SECONDS_TO_REPEAT, MOST_ROUNDS = 0.15, 7
FRESH_NODES = 100_000
NOTE = (
    "A program's size is its distinct nodes in tensorir, with unrolled loops written out.\n"
    "TVM stops at 10,000 nodes where its time grows faster than the program."
)

Seconds = dict[str, float]  # by step


class Family(NamedTuple):
    define: Callable
    sizes: list[int]  # arguments of `define`: the least, then for about 100 to 100,000 nodes
    largest_for_tvm: int


FAMILIES = {
    "real operators": Family(programs.network, [1, 3, 20, 200, 2000], 200),
    "deep nest": Family(programs.deep_nest, [1, 7, 70, 700, 7000], 700),
    "long chain": Family(programs.stencil_chain, [1, 6, 60, 600, 6000], 600),
    "unrolled tile": Family(programs.unrolled_tile, [1, 8, 128, 1280, 12800], 12800),
}

# Each makes one node from children that exist already.
NODES = {
    "Var": lambda tir, var, buffer: tir.Var("i", "int32"),
    "Add": lambda tir, var, buffer: tir.Add(var, var),
    "BufferLoad": lambda tir, var, buffer: tir.BufferLoad(buffer, [var, var]),
    "BufferStore": lambda tir, var, buffer: tir.BufferStore(buffer, var, [var, var]),
}


def resident_bytes(field: str) -> int:
    """A line of Linux's status: RssAnon now, VmRSS with mapped files, or VmHWM at its peak."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def release_free_memory() -> None:
    """Or glibc would serve new nodes from pages that are resident already."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def timed(work: Callable, argument: Any) -> tuple[Any, float]:
    start = time.process_time()
    result = work(argument)
    return result, time.process_time() - start


def count_nodes(func: Any) -> dict[str, int]:
    """For each pass the larger of its input and output, and for the whole the unrolled program."""
    from tensorir._core.ir.traverse import post_order

    counts = {WHOLE: len(post_order(make_pass(US, "UnrollLoop")(func)))}
    for name in FIRST + LATER:
        before, func = func, make_pass(US, name)(func)
        counts[name] = max(len(post_order(before)), len(post_order(func)))
    return counts


def least_seconds(one_round: Callable[[], Seconds], least_rounds: int) -> Seconds:
    rounds, deadline = [], time.process_time() + SECONDS_TO_REPEAT
    while len(rounds) < MOST_ROUNDS and (
        len(rounds) < least_rounds or time.process_time() < deadline
    ):
        rounds.append(one_round())
    return {name: min(each[name] for each in rounds) for name in rounds[0]}


def measure_lowering(peer: str, define: Callable, size: int) -> dict[str, Any]:
    """The least seconds of each pass and of the whole, and the peak memory of the whole."""
    compiler = COMPILERS[peer]()
    passes = {name: make_pass(peer, name) for name in FIRST + LATER}
    peaks = []

    def whole() -> Seconds:
        seconds = timed(compiler.lower, define(compiler, size))[1]
        peaks.append(resident_bytes("VmHWM"))
        return {WHOLE: seconds}

    def pass_by_pass() -> Seconds:
        module, seconds = sys.modules[peer].IRModule({"main": define(compiler, size)}), {}
        for name, each in passes.items():
            module, seconds[name] = timed(each, module)
        return seconds

    compiler.lower(define(compiler, 3))  # maps the code in, which a fork does not inherit
    before = resident_bytes("VmRSS")
    return {
        # The first round pays for fresh pages, and no size may be judged by that one alone.
        "seconds": least_seconds(whole, 2) | least_seconds(pass_by_pass, 1),
        "bytes": peaks[0] - before,
        "nodes": count_nodes(define(compiler, size)) if peer == US else None,
    }


def measure_node(peer: str, kind: str) -> float:
    """Resident bytes for one node, with its share of tensorir's intern table."""
    compiler, make = COMPILERS[peer](), NODES[kind]
    tir, buffer = compiler.tir, compiler.tir.decl_buffer((8, 8), "int32")
    variables = [compiler.Var("i", "int32") for _ in range(FRESH_NODES)]
    kept = compiler.container(variables)
    release_free_memory()
    before = resident_bytes("RssAnon")
    for index, var in enumerate(variables):
        kept[index] = make(tir, var, buffer)
    return (resident_bytes("RssAnon") - before) / FRESH_NODES


def load(peer: str) -> None:
    compiler = COMPILERS[peer]()
    compiler.lower(programs.softmax(compiler))


def in_a_fork(measure: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(measure, *arguments).result()


def measure_all(peers: list[str]) -> tuple[Curves, dict[str, dict[str, float]]]:
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        servers = {
            peer: stack.enter_context(ProcessPoolExecutor(1, spawn, load, (peer,)))
            for peer in peers
        }

        def ask(peer: str, measure: Callable, *arguments: Any) -> Any:
            return servers[peer].submit(in_a_fork, measure, peer, *arguments).result()

        curves = {
            name: [
                {
                    peer: ask(peer, measure_lowering, family.define, size)
                    for peer in peers
                    if peer == US or size <= family.largest_for_tvm
                }
                for size in family.sizes
            ]
            for name, family in FAMILIES.items()
        }
        return curves, {kind: {p: ask(p, measure_node, kind) for p in peers} for kind in NODES}


def run(console: Console, chart_path: Path | None) -> dict[str, Any]:
    """Prints the tables, and returns every measurement."""
    from bench.peers import PEERS

    curves, node_bytes = measure_all([US, "tvm"] if PEERS["tvm"].is_installed else [US])
    for table in scaling_report.tables(curves, node_bytes):
        console.print(table, "")
    console.print(NOTE)
    if chart_path:
        from bench import chart

        chart.draw_scaling(curves, chart_path)
    return {"curves": curves, "bytes per node": node_bytes}
