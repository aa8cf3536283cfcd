"""What a schedule's user holds in place of a loop or a block, which are rebuilt at every step."""

from dataclasses import dataclass

from tensorir._core.ir.nodes import Var


@dataclass(frozen=True, slots=True)
class BlockRV:
    """A block. It stays valid until a primitive removes that block."""

    name: str
    function: str


@dataclass(frozen=True, slots=True, eq=False)
class LoopRV:
    """A loop. It stays valid until a primitive replaces or removes that loop."""

    var: Var
    function: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoopRV) and self.var is other.var

    def __hash__(self) -> int:
        return hash(self.var)


class ExprRV(int):
    """A sampled number. A trace follows it by identity, so a replay may sample another."""


BlockLike = BlockRV | str
