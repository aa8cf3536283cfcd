"""The built-in passes under TVM's names, and the way to write one's own.

Each works alone on any well-formed function: it first runs whatever lowering it depends on.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tensorir._core.arith.scoped import resolve_lets
from tensorir._core.arith.simplify import simplify_function
from tensorir._core.errors import IRValueError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import ForKind, IntImm, IterVar, PrimFunc
from tensorir._core.ir.traverse import find
from tensorir._core.passes import summary
from tensorir._core.passes.blocks import lower_blocks
from tensorir._core.passes.checks import insert_checks
from tensorir._core.passes.definitions import widen_definitions
from tensorir._core.passes.flatten import flatten_buffers
from tensorir._core.passes.independence import check_independence
from tensorir._core.passes.index_types import normalize_index_types
from tensorir._core.passes.masks import mask_lanes
from tensorir._core.passes.narrow import narrow_indices
from tensorir._core.passes.noops import remove_no_ops
from tensorir._core.passes.partition import partition_loops
from tensorir._core.passes.placement import place_temporaries
from tensorir._core.passes.rename import separate_definitions
from tensorir._core.passes.storage import rewrite_storage
from tensorir._core.passes.subexpressions import name_common_subexpressions
from tensorir._core.passes.threads import inject_virtual_threads
from tensorir._core.passes.unroll import unroll_loops
from tensorir._core.passes.unswitch import unswitch_loops
from tensorir._core.passes.vectorize import vectorize_loops
from tensorir._core.passes.views import lower_views
from tensorir.transform import Pass, PassContext, PassInfo, make_decorator

_Rewrite = Callable[[PrimFunc], PrimFunc]


class PrimFuncPass(Pass):
    """Rewrites each function of a module on its own."""

    def __init__(
        self, info: PassInfo, rewrite: Callable[[PrimFunc, IRModule, PassContext], PrimFunc]
    ) -> None:
        super().__init__(info)
        self._rewrite = rewrite

    def transform_module(self, mod: IRModule, ctx: PassContext) -> IRModule:
        def rewrite(func: PrimFunc) -> PrimFunc:
            return self._rewrite(func, mod, ctx)

        done = {name: ctx.run(self.info.name, rewrite, mod[name]) for name in mod}
        return IRModule(done, mod.attrs)


def prim_func_pass(pass_func: Any = None, opt_level: int = 0, name: str | None = None) -> Any:
    """Makes a pass of `f(func, mod, ctx) -> func`, or of a class with a `transform_function`."""
    decorate = make_decorator(PrimFuncPass, "transform_function", opt_level, name)
    return decorate if pass_func is None else decorate(pass_func)


def _built_in(name: str, *steps: _Rewrite, needs: Callable[[PrimFunc], bool] | None = None) -> Pass:
    def rewrite(func: PrimFunc, mod: IRModule, ctx: PassContext) -> PrimFunc:
        return summary.run_steps(steps, func) if needs is None or needs(func) else func

    return PrimFuncPass(PassInfo(name), rewrite)


_DISTINCT = (separate_definitions, lower_views)
_SUBSTITUTABLE = (*_DISTINCT, resolve_lets, widen_definitions)
_BLOCK_FREE = (*_SUBSTITUTABLE, lower_blocks)


def _without_empty_reductions(func: PrimFunc) -> PrimFunc:
    """The init of an empty reduction runs, so what its loops imply does not hold there."""
    extents = [
        axis.dom.extent
        for axis in find(func, IterVar)
        if axis.iter_type == IterVar.CommReduce and axis.dom is not None
    ]
    is_safe = all(isinstance(extent, IntImm) and extent.value > 0 for extent in extents)
    return func if is_safe else lower_blocks(func)


def Apply(ftransform: _Rewrite) -> Pass:
    """Any function from PrimFunc to PrimFunc, as a pass."""
    return PrimFuncPass(PassInfo("Apply"), lambda func, mod, ctx: ftransform(func))


def LowerMatchBuffer() -> Pass:
    """Turns each access to a match_buffer, or through a derived pointer, into one to its source."""
    return _built_in("LowerMatchBuffer", *_DISTINCT)


def InstrumentBoundCheckers() -> Pass:
    """Adds a run-time check to each access and division that is not proved safe."""
    return _built_in("InstrumentBoundCheckers", *_DISTINCT, mask_lanes, insert_checks)


def LowerOpaqueBlock() -> Pass:
    """Removes blocks: bindings are substituted, and each init goes before its reduction."""
    return _built_in("LowerOpaqueBlock", *_BLOCK_FREE)


def CompactBufferAllocation() -> Pass:
    """Moves each temporary into the innermost loop that can hold it, and shrinks it to fit."""
    return _built_in("CompactBufferAllocation", *_BLOCK_FREE, place_temporaries)


# TVM takes several steps for each of these two. Here the first does it all.
LowerInitBlock = ConvertBlocksToOpaque = LowerOpaqueBlock
PlanAndUpdateBufferAllocationLocation = CompactBufferAllocation


def FlattenBuffer() -> Pass:
    """Makes each access one int64 offset. Parameters keep their shapes, and get flat views."""
    return _built_in("FlattenBuffer", *_BLOCK_FREE, flatten_buffers)


def Simplify() -> Pass:
    """Simplifies expressions and statements with what the loops and branches around them imply."""
    return _built_in("Simplify", *_SUBSTITUTABLE, _without_empty_reductions, simplify_function)


def IndexDataTypeNormalizer(dtype: str = "int64") -> Pass:
    """Gives every shape, loop, block variable and index one type, and refuses one too narrow."""
    return _built_in("IndexDataTypeNormalizer", partial(normalize_index_types, dtype=dtype))


def NarrowDataType(target_bits: int = 32) -> Pass:
    """Narrows the loop variables and indices that are proved to fit, in every part."""
    if target_bits not in (8, 16, 32, 64):
        raise IRValueError(f"target_bits must be 8, 16, 32 or 64, not {target_bits!r}")
    return _built_in("NarrowDataType", *_BLOCK_FREE, partial(narrow_indices, bits=target_bits))


def LoopPartition() -> Pass:
    """Gives the unrolled or vectorised tiles that lie inside their guards a copy without them."""
    return _built_in("LoopPartition", *_BLOCK_FREE, partition_loops, needs=summary.has_tiles)


def VectorizeLoop() -> Pass:
    """Turns vectorised loops into vector operations, or where it cannot, into serial loops."""
    steps = (
        *_BLOCK_FREE,
        partial(check_independence, kinds=(ForKind.VECTORIZED,)),
        vectorize_loops,
    )
    return _built_in("VectorizeLoop", *steps, needs=summary.has_vectorized_loops)


def UnrollLoop() -> Pass:
    """Writes out the iterations of each unrolled loop."""
    return _built_in("UnrollLoop", *_BLOCK_FREE, unroll_loops, needs=summary.has_unrolled_loops)


def InjectVirtualThread() -> Pass:
    """Interleaves the iterations of each loop that is bound to a `vthread`."""
    steps = (*_BLOCK_FREE, inject_virtual_threads)
    return _built_in("InjectVirtualThread", *steps, needs=summary.has_threads)


def StorageRewrite() -> Pass:
    """Lets temporaries that are never alive together share their memory."""
    return _built_in("StorageRewrite", *_BLOCK_FREE, rewrite_storage)


def HoistIfThenElse() -> Pass:
    """Moves each branch out of the loops that it does not depend on."""
    return _built_in("HoistIfThenElse", separate_definitions, unswitch_loops)


def RemoveNoOp() -> Pass:
    """Removes the statements that change nothing, and the definitions that nothing uses."""
    return _built_in("RemoveNoOp", *_SUBSTITUTABLE, _without_empty_reductions, remove_no_ops)


def CommonSubexprElim() -> Pass:
    """Names with a let each value that is computed more than once and reads no memory."""
    return _built_in("CommonSubexprElim", *_BLOCK_FREE, name_common_subexpressions)


CommonSubexprElimTIR = CommonSubexprElim
