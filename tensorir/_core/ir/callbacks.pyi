from collections.abc import Callable
from typing import Any, TypeVar

from tensorir._core.ir.nodes import Node

_N = TypeVar("_N", bound=Node)
_Callback = Callable[[Any], Any] | None

class CallbackVisitor:
    def __init__(self, before: _Callback, after: _Callback) -> None: ...
    def __call__(self, node: Node) -> None: ...

class CallbackMutator:
    def __init__(self, before: _Callback, after: _Callback, classes: tuple[type, ...]) -> None: ...
    def __call__(self, node: _N) -> _N: ...
