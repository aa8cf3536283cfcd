"""Each pass alone, on the six and on a long chain of stages.

A pass after the first two gets the block-free, flat IR that its own compiler made.
"""

import sys
from dataclasses import dataclass

from bench import programs
from bench.compilers import COMPILERS
from bench.passes import FIRST, LATER, make_pass

TITLE = "Passes"

NEEDS = {"StorageRewrite": ["VectorizeLoop"]}  # or TVM refuses


@dataclass(frozen=True)
class Row:
    name: str
    peers = COMPILERS
    goals = {"tvm": 2}  # noqa: RUF012


ROWS = [Row(name) for name in FIRST + LATER]


def test_pass(benchmark, row, peer):
    compiler = COMPILERS[peer]()
    timed = make_pass(peer, row.name)

    def fresh_modules():
        funcs = [*programs.six(compiler), programs.stencil_chain(compiler)]
        modules = [sys.modules[peer].IRModule({"main": func}) for func in funcs]
        for name in FIRST[: [*FIRST, row.name].index(row.name)] + NEEDS.get(row.name, []):
            modules = list(map(make_pass(peer, name), modules))
        return [modules], {}

    benchmark.pedantic(
        lambda modules: list(map(timed, modules)), setup=fresh_modules, rounds=7, warmup_rounds=1
    )
