"""The Schedule class. It converts arguments and keeps the trace; _core/schedule does the work."""

from __future__ import annotations

import copy
from typing import Any

from tensorir._core.analysis.signature import shape_variables
from tensorir._core.analysis.verify import verify
from tensorir._core.errors import IRTypeError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc, Var
from tensorir._core.schedule import dataflow
from tensorir._core.schedule.nest import refuse
from tensorir._core.schedule.state import State
from tensorir.tir.schedule.base import explained, primitive, text
from tensorir.tir.schedule.blocks import BlockPrimitives
from tensorir.tir.schedule.buffers import BufferPrimitives
from tensorir.tir.schedule.handles import BlockLike, BlockRV, ExprRV, LoopRV
from tensorir.tir.schedule.loops import LoopPrimitives
from tensorir.tir.schedule.sampling import SamplingPrimitives
from tensorir.tir.schedule.trace import Trace


class Schedule(LoopPrimitives, BlockPrimitives, BufferPrimitives, SamplingPrimitives):
    """Transforms a function step by step.

    Each primitive keeps the function's result, or raises ScheduleError and changes nothing.
    """

    def __init__(
        self,
        mod: PrimFunc | IRModule,
        *,
        seed: int | None = None,
        debug_mask: Any = "none",
        error_render_level: str = "detail",
        enable_check: bool = True,
    ) -> None:
        if not isinstance(mod, PrimFunc | IRModule):
            raise IRTypeError(f"Schedule takes a PrimFunc or an IRModule, not {type(mod).__name__}")
        self._module = IRModule({"main": mod}) if isinstance(mod, PrimFunc) else mod
        if enable_check:
            verify(mod)
        self._states = {name: State(func) for name, func in self._module.named_functions()}
        self._function = "main" if "main" in self._states else next(iter(self._states), "")
        self.trace = Trace()
        self.seed(seed)

    @property
    def mod(self) -> IRModule:
        functions = {name: state.func for name, state in self._states.items()}
        return IRModule(functions, self._module.attrs)

    @property
    def state(self) -> State:
        """That of the function being worked on, for reading its nests."""
        return self._states[self._function]

    def show(self) -> None:
        self.mod.show()
        self.trace.show()

    def copy(self) -> Schedule:
        """An independent schedule, in which this one's handles work too."""
        other = copy.copy(self)
        other._states = {name: state.copy() for name, state in self._states.items()}
        other.trace = Trace(list(self.trace.insts))
        other._random = copy.copy(self._random)
        return other

    @explained
    def get(self, handle: BlockLike | LoopRV | ExprRV) -> Any:
        """The Block, the For or the number that the handle stands for now."""
        if isinstance(handle, ExprRV):
            return int(handle)
        state, key = self._place(handle)
        if isinstance(handle, LoopRV):
            return state.site(key).node
        return (state.root if key == state.root_name else state.site(key).node).block

    @explained
    def get_var(self, name: str) -> Var:
        """A size or a scalar parameter of the function, for use in a factor or an index map."""
        func = self._state_of(self._function).frame
        known = [*shape_variables(func), *(p for p in func.params if not p.dtype.is_handle)]
        found = [var for var in known if var.name == name]
        if len(found) != 1:
            refuse(f"{name!r} does not pick one of {[var.name for var in known]}")
        return found[0]

    @primitive
    def work_on(self, func_name: str) -> None:
        """Makes this the function in which blocks are found by name."""
        self._state_of(text(func_name, "the function's name"))
        self._function = func_name

    @primitive
    def get_block(self, name: str, func_name: str | None = None) -> BlockRV:
        return self._named(text(name, "the block's name"), func_name or self._function)

    @primitive
    def get_loops(self, block: BlockLike) -> list[LoopRV]:
        """The loops around the block, outermost first, up to the block that it is in."""
        state, name = self._block(block)
        around = [] if name == state.root_name else state.site(name).loops()
        function = self._function_of(block)
        return [LoopRV(loop.loop_var, function) for loop in around]

    @primitive
    def get_child_loops(self, block_or_loop: BlockLike | LoopRV) -> list[LoopRV]:
        """The outermost loops inside a block or a loop. This reaches loops without a block."""
        state, key = self._place(block_or_loop)
        return [LoopRV(var, self._function_of(block_or_loop)) for var in state.children(key, Var)]

    @primitive
    def get_child_blocks(self, block_or_loop: BlockLike | LoopRV) -> list[BlockRV]:
        """The outermost blocks inside a block or a loop."""
        state, key = self._place(block_or_loop)
        return self._beside(block_or_loop, state.children(key, str))

    @primitive
    def get_producers(self, block: BlockLike) -> list[BlockRV]:
        """The blocks that write what this one reads."""
        return self._beside(block, dataflow.neighbours(*self._block(block), True))

    @primitive
    def get_consumers(self, block: BlockLike) -> list[BlockRV]:
        """The blocks that read what this one writes."""
        return self._beside(block, dataflow.neighbours(*self._block(block), False))

    @primitive
    def get_output_blocks(self, scope_block: BlockLike) -> list[BlockRV]:
        """The blocks directly inside this one that write memory which it does not allocate."""
        return self._beside(scope_block, dataflow.output_blocks(*self._block(scope_block)))

    def _beside(self, handle: BlockLike | LoopRV, names: list[str]) -> list[BlockRV]:
        return [BlockRV(name, self._function_of(handle)) for name in names]
