from typing import Any

from tensorir._core.ir.nodes import Node, Range

class Field:
    name: str
    role: int
    cls: type
    optional: bool
    is_list: bool

KINDS: dict[type[Node], tuple[Field, ...]]

def as_node(value: Any) -> Any: ...
def range_from_min_extent(start: Any, extent: Any) -> Range: ...
