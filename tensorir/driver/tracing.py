"""Runs a Python function on placeholders, to make a program of it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorir import te, topi
from tensorir._core.errors import IRTypeError, TensorIRError
from tensorir._core.ir.equality import structural_equal, structural_hash
from tensorir._core.ir.nodes import Expr, PrimFunc
from tensorir._core.runtime import tensors
from tensorir._core.runtime.dispatch import is_sequence, is_tensor


def map_leaves(function: Callable[[str, Any], Any], name: str, value: Any) -> Any:
    """Rebuilds nested sequences and dicts, in the order in which a call gathers its tensors."""
    if type(value) is dict:
        return {key: map_leaves(function, f"{name}_{key}", item) for key, item in value.items()}
    if not is_sequence(value):
        return function(name, value)
    items = [map_leaves(function, f"{name}_{i}", item) for i, item in enumerate(value)]
    return getattr(type(value), "_make", type(value))(items)


class Call:
    """A call of `function`, with a placeholder for each tensor."""

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.function = function
        self.title = getattr(function, "__name__", "the function")
        self.inputs: list[te.Tensor] = []
        self.constants: list[tuple[str, Any]] = []
        names = self._names(arguments, keywords)
        self._arguments = [
            map_leaves(self._stand_in, *pair) for pair in zip(names, arguments, strict=True)
        ]
        self._keywords = {
            name: map_leaves(self._stand_in, name, value) for name, value in keywords.items()
        }

    def _names(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[str]:
        signature = inspect.signature(self.function, follow_wrapped=False)
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise IRTypeError(f"{self.title}{signature}: {error}") from None
        names: list[str] = []
        for name, parameter in signature.parameters.items():
            is_rest = parameter.kind is parameter.VAR_POSITIONAL
            names += [f"{name}_{i}" for i in range(len(arguments))] if is_rest else [name]
        return names[: len(arguments)]

    def _stand_in(self, name: str, value: Any) -> Any:
        if not is_tensor(value):
            self.constants.append((name, value))
            return value
        try:
            is_numpy = isinstance(value, np.ndarray | np.generic)
            array = value if is_numpy else tensors.as_array(value, False)
        except TensorIRError as error:
            raise type(error)(f"argument {name} of {self.title} {error}") from error.__cause__
        try:
            self.inputs.append(te.placeholder(array.shape, array.dtype.name, name))
        except TensorIRError:
            raise IRTypeError(
                f"argument {name} of {self.title} has dtype {array.dtype}, which kernels lack"
            ) from None
        return self.inputs[-1]

    def trace(self) -> tuple[Trace, Callable[[Any], Any] | None]:
        """The program, and what turns its kernel's results into the function's, if they differ."""
        parameters = dict.fromkeys(self.inputs)

        def add_output(name: str, value: Any) -> None:
            if isinstance(value, Expr):
                element = value
                value = te.compute((), lambda: element, name)
            elif not isinstance(value, te.Tensor):
                raise IRTypeError(
                    f"{self.title} must return te tensors, or tuples, lists or dicts of them, "
                    f"not {type(value).__name__}"
                )
            # Each result is an array of its own, so that writing to it changes nothing else.
            parameters[topi.identity(value) if value in parameters else value] = None

        returned = self.function(*self._arguments, **self._keywords)
        layout = map_leaves(add_output, "result", returned)
        count = len(parameters) - len(self.inputs)
        if count == 0:
            raise IRTypeError(f"{self.title} must return at least one tensor, not {returned!r}")

        def arrange(results: Any) -> Any:
            remaining = iter([results] if count == 1 else results)
            return map_leaves(lambda _name, _: next(remaining), "", layout)

        flat = None if count == 1 else (None,) * count  # as a kernel returns them
        is_flat = type(layout) is type(flat) and layout == flat
        func = te.create_prim_func(list(parameters)).with_attr("global_symbol", self.title)
        return Trace(func), None if is_flat else arrange


class Trace:
    """A function as a key: equal to another that computes the same."""

    def __init__(self, func: PrimFunc) -> None:
        self.func = func

    def __hash__(self) -> int:
        return structural_hash(self.func)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and structural_equal(self.func, other.func)
