"""The record of a schedule's primitives, which prints as Python and replays."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from tensorir._core.ir.nodes import IntImm
from tensorir.tir.schedule.handles import BlockRV, LoopRV

Handle = BlockRV | LoopRV


@dataclass(frozen=True)
class Instruction:
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


def _handles(result: Any) -> list[Handle]:
    if isinstance(result, list | tuple):
        return list(result)
    return [] if result is None else [result]


def _with_handles(value: Any, meanings: dict[Handle, Any]) -> Any:
    if isinstance(value, Handle):
        return meanings[value]
    if isinstance(value, list | tuple):
        return type(value)(_with_handles(item, meanings) for item in value)
    return value.value if isinstance(value, IntImm) else value


class _Name(str):
    __repr__ = str.__str__


@dataclass
class Trace:
    insts: list[Instruction] = field(default_factory=list)

    def apply_to_schedule(self, sch: Any, remove_postproc: bool = False) -> None:
        """Runs the same primitives on another schedule."""
        handles: dict[Handle, Any] = {}
        for step in list(self.insts):
            kwargs = {key: _with_handles(value, handles) for key, value in step.kwargs.items()}
            result = getattr(sch, step.name)(*_with_handles(step.args, handles), **kwargs)
            handles.update(zip(_handles(step.result), _handles(result), strict=True))

    def as_python(self) -> list[str]:
        """One line for each primitive, on a schedule named `sch`."""
        names: dict[Handle, Any] = {}
        lines = []
        for step in self.insts:
            arguments = [repr(value) for value in _with_handles(step.args, names)]
            arguments += [f"{key}={_with_handles(v, names)!r}" for key, v in step.kwargs.items()]
            for handle in _handles(step.result):
                letter = "b" if isinstance(handle, BlockRV) else "l"
                names.setdefault(handle, _Name(f"{letter}{len(names)}"))
            line = f"sch.{step.name}({', '.join(arguments)})"
            if targets := _with_handles(step.result, names):
                line = f"{targets!r} = {line}"
            lines.append(line)
        return lines

    def __str__(self) -> str:
        body = "".join(f"    {line}\n" for line in self.as_python() or ["pass"])
        return f"def apply_trace(sch):\n{body}"

    def show(self) -> None:
        print(self)
