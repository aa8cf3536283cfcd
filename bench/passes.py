"""The passes that both compilers have, in an order in which both can run them."""

import sys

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
    "UnrollLoop",
    "Simplify",
    "NarrowDataType",
    "LoopPartition",
    "VectorizeLoop",
    "InjectVirtualThread",
    "StorageRewrite",
    "HoistIfThenElse",
    "RemoveNoOp",
    "CommonSubexprElim",
]


def make_pass(peer: str, name: str):
    package = sys.modules[peer]
    if peer == "tensorir":
        return getattr(package.tir.transform, name)()
    known = {**vars(package.s_tir.transform), **vars(package.tirx.transform)}
    arguments = [32] if name == "NarrowDataType" else []
    steps = [known[step](*arguments) for step in TVM_NAMES.get(name, [name])]
    return package.transform.Sequential(steps)
