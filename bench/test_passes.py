"""Each pass alone, on the six and on a long chain of stages.

A pass after the first two gets the block-free, flat IR that its own compiler made.
"""

import sys
from dataclasses import dataclass

from bench import programs
from bench.compilers import COMPILERS

TITLE = "Passes"

# Where TVM has several passes for one of ours, or another name
TVM_NAMES = {
    "CompactBufferAllocation": [
        "LowerInitBlock",
        "PlanAndUpdateBufferAllocationLocation",
        "ConvertBlocksToOpaque",
        "CompactBufferAllocation",
        "LowerMatchBuffer",
        "LowerOpaqueBlock",
    ],
    "Simplify": ["StmtSimplify"],
}
FIRST = ["CompactBufferAllocation", "FlattenBuffer"]
LATER = [
    "Simplify",
    "NarrowDataType",
    "LoopPartition",
    "VectorizeLoop",
    "UnrollLoop",
    "InjectVirtualThread",
    "StorageRewrite",
    "HoistIfThenElse",
    "RemoveNoOp",
    "CommonSubexprElim",
]
NEEDS = {"StorageRewrite": ["VectorizeLoop"]}  # or TVM refuses


@dataclass(frozen=True)
class Row:
    name: str
    peers = COMPILERS
    goals = {"tvm": 2}  # noqa: RUF012


ROWS = [Row(name) for name in FIRST + LATER]


def make_pass(peer: str, name: str):
    package = sys.modules[peer]
    if peer == "tensorir":
        return getattr(package.tir.transform, name)()
    known = {**vars(package.s_tir.transform), **vars(package.tirx.transform)}
    arguments = [32] if name == "NarrowDataType" else []
    steps = [known[step](*arguments) for step in TVM_NAMES.get(name, [name])]
    return package.transform.Sequential(steps)


def stencil_chain(c, stages=100):
    def stage(y):
        return c.te.compute(y.shape, lambda i, j: y[i, j] + y[511 - i, j])

    y = x = c.te.placeholder((512, 8))
    for _ in range(stages):
        y = stage(y)
    return c.te.create_prim_func([x, y])


def test_pass(benchmark, row, peer):
    compiler = COMPILERS[peer]()
    timed = make_pass(peer, row.name)

    def fresh_modules():
        funcs = [*programs.six(compiler), stencil_chain(compiler)]
        modules = [sys.modules[peer].IRModule({"main": func}) for func in funcs]
        for name in FIRST[: [*FIRST, row.name].index(row.name)] + NEEDS.get(row.name, []):
            modules = list(map(make_pass(peer, name), modules))
        return [modules], {}

    benchmark.pedantic(
        lambda modules: list(map(timed, modules)), setup=fresh_modules, rounds=7, warmup_rounds=1
    )
