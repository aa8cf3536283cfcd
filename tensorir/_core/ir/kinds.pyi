from typing import Any

from tensorir._core.ir.nodes import Node

class Field:
    name: str
    role: int
    cls: type
    optional: bool
    is_list: bool

KINDS: dict[type[Node], tuple[Field, ...]]

def as_node(value: Any) -> Any: ...
