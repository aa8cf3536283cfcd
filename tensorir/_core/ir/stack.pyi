from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")

def run_on_deep_stack(function: Callable[..., _T], args: tuple[Any, ...]) -> _T: ...
