"""Lets closures nest as deeply as IR does, without touching the process's recursion limit.

Each thread counts its own recursion, so every so many levels the work moves to a new one.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from tensorir._core.ir.nodes import Node

_T = TypeVar("_T")
_LEVELS_PER_STACK = 64


def needs_fresh_stack(parent: Node | None, child: Node) -> bool:
    """True at least once in any 128 steps down from a node, and never in shallow IR."""
    return (
        parent is not None
        and 0 < child.depth // _LEVELS_PER_STACK < parent.depth // _LEVELS_PER_STACK
    )


def on_fresh_stack(function: Callable[..., _T]) -> Callable[..., _T]:
    def call(*args: Any) -> _T:
        results: list[_T] = []
        errors: list[BaseException] = []

        def work() -> None:
            try:
                results.append(function(*args))
            except BaseException as error:
                errors.append(error.with_traceback(None))

        thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        thread.start()
        thread.join()
        if errors:
            raise errors.pop()
        return results[0]

    return call
