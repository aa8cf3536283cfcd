"""The Schedule class. It converts arguments and keeps the trace; _core/schedule does the work."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tensorir._core.analysis.verify import verify
from tensorir._core.errors import IRTypeError, ScheduleError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Buffer, ForKind, PrimFunc, Var
from tensorir._core.schedule import compute, legality, loops, reductions, storage
from tensorir._core.schedule.state import Refusal, State, refuse
from tensorir.tir.schedule.handles import BlockRV, LoopRV
from tensorir.tir.schedule.index_map import IndexMap
from tensorir.tir.schedule.trace import Instruction, Trace

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import ExprLike

BlockLike = BlockRV | str
_P = ParamSpec("_P")
_R = TypeVar("_R")


def _explained(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Turns a refusal into an error that names the primitive and underlines the place."""

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except Refusal as refusal:
            reason, site = refusal.args
            place = "" if site is None else "\n" + site.nest.stmt.script(underline=[site.node])
            raise ScheduleError(f"{method.__name__}: {reason}{place}") from None

    return run


def _primitive(method: Callable[_P, _R]) -> Callable[_P, _R]:
    explained = _explained(method)

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        result = explained(*args, **kwargs)
        schedule: Any = args[0]
        schedule.trace.insts.append(
            Instruction(method.__name__, _frozen(args[1:]), kwargs, _frozen(result))
        )
        return result

    return run


def _frozen(value: Any) -> Any:
    """The caller may change its lists afterwards."""
    return type(value)(map(_frozen, value)) if type(value) in (list, tuple) else value


class Schedule:
    """Transforms a function step by step.

    Each primitive keeps the function's result, or raises ScheduleError and changes nothing.
    """

    def __init__(
        self, mod: PrimFunc | IRModule, *, debug_mask: Any = 0, enable_check: bool = True
    ) -> None:
        if not isinstance(mod, PrimFunc | IRModule):
            raise IRTypeError(f"Schedule takes a PrimFunc or an IRModule, not {type(mod).__name__}")
        self._module = IRModule({"main": mod}) if isinstance(mod, PrimFunc) else mod
        if enable_check:
            verify(mod)
        self._states = {name: State(func) for name, func in self._module.named_functions()}
        self._function = "main" if "main" in self._states else next(iter(self._states), "")
        self.trace = Trace()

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
        return other

    # ---- Handles

    def _block(self, block: BlockLike) -> tuple[State, str]:
        if isinstance(block, str):
            block = self._named(block, self._function)
        if not isinstance(block, BlockRV) or block.function not in self._states:
            refuse(f"expected a block of this schedule, or its name, not {block!r}")
        return self._states[block.function], block.name

    def _loop(self, loop: LoopRV) -> tuple[State, Var]:
        if not isinstance(loop, LoopRV) or loop.function not in self._states:
            refuse(f"expected a loop of this schedule, not {loop!r}")
        return self._states[loop.function], loop.var

    def _function_of(self, handle: BlockLike | LoopRV) -> str:
        return self._function if isinstance(handle, str) else handle.function

    def _named(self, name: str, function: str) -> BlockRV:
        if function not in self._states:
            refuse(f"the module has no function {function!r}, only {list(self._states)}")
        state = self._states[function]
        if name in state.ambiguous:
            refuse(f"several blocks are named {name!r}: find them with get_child_blocks")
        if not state.has(name) and name != state.root_name:
            known = sorted(other for other in state.names if state.has(other))
            refuse(f"there is no block named {name!r}; there are {known[:20]}")
        return BlockRV(name, function)

    @_explained
    def get(self, handle: BlockLike | LoopRV) -> Any:
        """The Block or the For that the handle stands for now."""
        if isinstance(handle, LoopRV):
            state, var = self._loop(handle)
            return state.site(var).node
        state, name = self._block(handle)
        realize: Any = state.root if name == state.root_name else state.site(name).node
        return realize.block

    @_primitive
    def work_on(self, func_name: str) -> None:
        """Makes this the function in which blocks are found by name."""
        if func_name not in self._states:
            refuse(f"the module has no function {func_name!r}, only {list(self._states)}")
        self._function = func_name

    @_primitive
    def get_block(self, name: str, func_name: str | None = None) -> BlockRV:
        return self._named(name, func_name or self._function)

    @_primitive
    def get_loops(self, block: BlockLike) -> list[LoopRV]:
        """The loops around the block, outermost first."""
        state, name = self._block(block)
        around = [] if name == state.root_name else state.site(name).loops()
        return [LoopRV(loop.loop_var, self._function_of(block)) for loop in around]

    @_primitive
    def get_child_loops(self, parent: BlockLike | LoopRV) -> list[LoopRV]:
        """The outermost loops inside a block or a loop. This reaches loops without a block."""
        function = self._function_of(parent)
        return [LoopRV(key, function) for key in self._children(parent, Var)]

    @_primitive
    def get_child_blocks(self, parent: BlockLike | LoopRV) -> list[BlockRV]:
        """The outermost blocks inside a block or a loop."""
        function = self._function_of(parent)
        return [BlockRV(key, function) for key in self._children(parent, str)]

    def _children(self, parent: BlockLike | LoopRV, kind: type) -> list[Any]:
        state, key = self._loop(parent) if isinstance(parent, LoopRV) else self._block(parent)
        return state.children(key, kind)

    @_primitive
    def get_producers(self, block: BlockLike) -> list[BlockRV]:
        """The blocks that write what this one reads."""
        return self._neighbours(block, producers=True)

    @_primitive
    def get_consumers(self, block: BlockLike) -> list[BlockRV]:
        """The blocks that read what this one writes."""
        return self._neighbours(block, producers=False)

    def _neighbours(self, block: BlockLike, producers: bool) -> list[BlockRV]:
        state, name = self._block(block)
        names = legality.neighbours(state, name, producers)
        return [BlockRV(other, self._function_of(block)) for other in names]

    # ---- Loops

    @_primitive
    def split(
        self, loop: LoopRV, factors: Sequence[ExprLike | None], preserve_unit_iters: bool = True
    ) -> list[LoopRV]:
        """One loop for each factor, of which one may be None. A predicate guards any excess."""
        return [LoopRV(var, loop.function) for var in loops.split(*self._loop(loop), list(factors))]

    @_primitive
    def fuse(self, *nested: LoopRV, preserve_unit_iters: bool = True) -> LoopRV:
        """One loop in place of directly nested ones. It counts in int64 if int32 might not do."""
        return LoopRV(loops.fuse(*self._loops(nested)), nested[0].function)

    @_primitive
    def reorder(self, *ordered: LoopRV) -> None:
        """Puts these loops of one perfect nest in this order. Loops between them stay."""
        if ordered:
            loops.reorder(*self._loops(ordered))

    def _loops(self, handles: Sequence[LoopRV]) -> tuple[State, list[Var]]:
        if not handles:
            refuse("it takes at least one loop")
        return self._loop(handles[0])[0], [self._loop(loop)[1] for loop in handles]

    @_primitive
    def parallel(self, loop: LoopRV) -> None:
        """Shares the iterations among the CPU's threads."""
        loops.set_kind(*self._loop(loop), ForKind.PARALLEL)

    @_primitive
    def vectorize(self, loop: LoopRV) -> None:
        """Runs the iterations in SIMD lanes. The extent may be anything: tails are masked."""
        loops.set_kind(*self._loop(loop), ForKind.VECTORIZED)

    @_primitive
    def vectorize_reduction(self, loop: LoopRV) -> None:
        """Like `vectorize`, for a loop that folds into one element with an associative reducer.

        Each lane gets an accumulator, and they are combined after the loop.
        """
        loops.set_kind(*self._loop(loop), ForKind.VECTORIZED, True)

    @_primitive
    def unroll(self, loop: LoopRV) -> None:
        loops.set_kind(*self._loop(loop), ForKind.UNROLLED)

    # ---- Where blocks are computed

    @_primitive
    def compute_at(
        self, block: BlockLike, loop: LoopRV, preserve_unit_loops: bool = False, index: int = -1
    ) -> None:
        """Computes, in each iteration of the loop, just the part that its consumers there read."""
        compute.compute_at(*self._block(block), self._loop(loop)[1], preserve_unit_loops)

    @_primitive
    def compute_inline(self, block: BlockLike) -> None:
        """Replaces each load of what the block stores by its expression."""
        compute.compute_inline(*self._block(block))

    # ---- Buffers

    @_primitive
    def cache_read(self, block: BlockLike, read_buffer_index: Any, storage_scope: str) -> BlockRV:
        """Makes the block read a copy of one of its inputs, and returns the block that copies."""
        state, name = self._block(block)
        buffer = self._buffer(block, "read", read_buffer_index)
        copier = storage.cache_read(state, name, buffer, storage_scope)
        return BlockRV(copier, self._function_of(block))

    @_primitive
    def transform_layout(
        self, block: BlockLike, buffer: tuple[str, int] | str, index_map: Callable[..., Any]
    ) -> None:
        """Moves each element of a temporary, which is ("read", n), ("write", n) or a name."""
        role, key = buffer if isinstance(buffer, tuple) else ("any", buffer)
        target = self._buffer(block, role, key)
        dtype = target.shape[0].dtype if target.shape else "int32"
        mapping = IndexMap.from_func(index_map, len(target.shape), dtype)
        state = self._block(block)[0]
        storage.transform_layout(state, target, mapping.initial_indices, mapping.final_indices)

    def _buffer(self, block: BlockLike, role: str, key: Any) -> Buffer:
        return storage.buffer_at(*self._block(block), role, key)

    # ---- Reductions

    @_primitive
    def rfactor(self, loop: LoopRV, factor_axis: int) -> BlockRV:
        """Gives each iteration of a reduction loop its own partial result, on a new axis.

        It returns the block that makes the partial results. The old block now combines them.
        """
        return BlockRV(reductions.rfactor(*self._loop(loop), factor_axis), loop.function)
