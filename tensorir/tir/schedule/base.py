"""What every family of primitives needs: the states, the handles into them, and the trace."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tensorir._core.errors import ScheduleError
from tensorir._core.schedule import caches
from tensorir._core.schedule.nest import Refusal, refuse
from tensorir.tir.schedule.handles import BlockLike, BlockRV, LoopRV
from tensorir.tir.schedule.trace import Trace

if TYPE_CHECKING:
    from tensorir._core.ir.nodes import Buffer, Var
    from tensorir._core.schedule.state import State

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _error(primitive: str, refusal: Refusal) -> ScheduleError:
    reason, site = refusal.args
    place = "" if site is None else "\n" + site.nest.stmt.script(underline=[site.node])
    return ScheduleError(f"{primitive}: {reason}{place}")


def explained(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Turns a refusal into an error that names the primitive and underlines the place."""

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except Refusal as refusal:
            raise _error(method.__name__, refusal) from None

    return run


def primitive(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """The same, and records the call in the trace as it came."""

    @functools.wraps(method)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            result = method(*args, **kwargs)
        except Refusal as refusal:
            raise _error(method.__name__, refusal) from None
        schedule: Any = args[0]
        schedule.trace.record(method.__name__, args[1:], kwargs, result)
        return result

    return run


def integer(value: Any, what: str) -> int:
    if not hasattr(value, "__index__") or not -(2**63) <= operator.index(value) < 2**63:
        refuse(f"{what} must be an integer, not {value!r}")
    return operator.index(value)


def text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        refuse(f"{what} must be a string, not {value!r}")
    return str(value)


def items(value: Any, what: str) -> list[Any]:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        refuse(f"{what} must be a list, not {value!r}")
    return list(value)


class ScheduleBase:
    trace: Trace
    _states: dict[str, State]
    _function: str
    _seed: int | None
    _random: Random | None

    def _named(self, name: str, function: str) -> BlockRV:
        state = self._state_of(function)
        if name in state.ambiguous:
            refuse(f"several blocks are named {name!r}: find them with get_child_blocks")
        if not state.has(name) and name != state.root_name:
            known = sorted(other for other in state.names if state.has(other))
            refuse(f"there is no block named {name!r}; there are {known[:20]}")
        return BlockRV(name, function)

    def _state_of(self, function: str) -> State:
        if function not in self._states:
            refuse(f"the module has no function {function!r}, only {list(self._states)}")
        return self._states[function]

    def _block(self, block: BlockLike) -> tuple[State, str]:
        if isinstance(block, str):
            block = self._named(block, self._function)
        if not isinstance(block, BlockRV) or block.function not in self._states:
            refuse(f"expected a block of this schedule, or its name, not {block!r}")
        state, name = self._states[block.function], block.name
        while name in state.renamed:
            name = state.renamed[name]
        return state, name

    def _loop(self, loop: LoopRV) -> tuple[State, Var]:
        if not isinstance(loop, LoopRV) or loop.function not in self._states:
            refuse(f"expected a loop of this schedule, not {loop!r}")
        return self._states[loop.function], loop.var

    def _place(self, handle: BlockLike | LoopRV) -> tuple[State, Any]:
        return self._loop(handle) if isinstance(handle, LoopRV) else self._block(handle)

    def _places(self, handles: Sequence[Any], convert: Callable[..., Any]) -> tuple[State, Any]:
        """Loops or blocks, all of one function."""
        places = [convert(handle) for handle in handles]
        if not places or any(state is not places[0][0] for state, _ in places):
            refuse("it takes at least one loop or block, and all from one function")
        return places[0][0], [key for _, key in places]

    def _block_and_loop(self, block: BlockLike, loop: LoopRV) -> tuple[State, str, Var]:
        (state, name), (other, var) = self._block(block), self._loop(loop)
        if state is not other:
            refuse("the block and the loop must be in one function")
        return state, name, var

    def _function_of(self, handle: BlockLike | LoopRV) -> str:
        return self._function if isinstance(handle, str) else handle.function

    def _buffer(self, block: BlockLike, role: str, key: Any) -> Buffer:
        return caches.buffer_at(*self._block(block), role, key)

    def _any_buffer(self, block: BlockLike, buffer: Any) -> Buffer:
        """From ("read", n), ("write", n), a name or the buffer itself."""
        is_pair = isinstance(buffer, tuple | list) and len(buffer) == 2
        role, key = buffer if is_pair else ("any", buffer)
        return self._buffer(block, role, key)
