"""What names mean while closures are made, and the values that they have while those run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from tensorir._core.errors import IRValueError
from tensorir._core.ir.nodes import Buffer, Var


class Mode(IntEnum):
    """Integer arithmetic is exact in an index, and wraps in data."""

    INDEX = 0
    DATA = 1


class Frame(dict[Any, Any]):
    """One call of a function: the value of each Binding. Each thread of a GPU would have one."""

    __slots__ = ("cache",)

    def __init__(self) -> None:
        self.cache: dict[Any, Any] = {}  # results within the expression being evaluated


@dataclass(eq=False)
class Binding:
    """One definition of a variable or a buffer, and its key in a Frame."""

    is_data: bool = False
    # A let that stands for its expression has a value for each mode in which it is used.
    keys_by_mode: dict[Mode, object] | None = None
    let_bit: int = 0  # nonzero for the variable of a Let expression


@dataclass
class Scope:
    bindings: dict[Var | Buffer, Binding] = field(default_factory=dict)
    shadowed: list[tuple[Var | Buffer, Binding | None]] = field(default_factory=list)

    def __contains__(self, name: Var | Buffer) -> bool:
        return name in self.bindings

    def __getitem__(self, name: Var | Buffer) -> Binding:
        if name not in self.bindings:
            raise IRValueError(f"{name.name} is used where it is not defined")
        return self.bindings[name]

    def define(self, name: Var | Buffer, binding: Binding | None = None) -> Binding:
        """Binds `name` until the innermost `nested` ends."""
        self.shadowed.append((name, self.bindings.get(name)))
        self.bindings[name] = binding or Binding()
        return self.bindings[name]

    @contextmanager
    def nested(self) -> Iterator[None]:
        mark = len(self.shadowed)
        yield
        while len(self.shadowed) > mark:
            name, outer = self.shadowed.pop()
            if outer is None:
                del self.bindings[name]
            else:
                self.bindings[name] = outer
