"""`T.int32`, `T.handle` and the like: annotations, which also declare variables and cast."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tensorir._core.errors import IRTypeError
from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir._core.ir.nodes import Expr, PointerType, PrimType, SizeVar, Type, Var
from tensorir.script.builder import ACTIVE
from tensorir.script.values import converted


def _declare(kind: str | Type, is_size: bool = False) -> Var:
    var = (SizeVar if is_size else Var)("", kind)
    if builder := ACTIVE.get():
        builder.made.add(var)
    return var


@dataclass(frozen=True)
class ValueType:
    """`T.float32()` declares a variable, and `T.float32(x)` is a constant or a cast."""

    dtype: DataType

    def __call__(self, value: Any = None, *, is_size_var: bool = False) -> Any:
        if value is None:
            return _declare(self.dtype, is_size_var)
        if isinstance(value, str) and self.dtype.is_float:
            value = float(value)  # "inf" or "nan"
        return converted(value, self.dtype)


class HandleType:
    """`T.handle` is opaque, and `T.handle("float32", "shared")` points to elements."""

    dtype = as_dtype("handle")

    def __call__(self, dtype: Any = None, storage_scope: str = "global") -> Var:
        if dtype is None:
            return _declare(self.dtype)
        element = annotated_type(dtype)
        pointee = PrimType(element) if isinstance(element, str) else element
        return _declare(PointerType(pointee, storage_scope))


@dataclass(frozen=True)
class Subscriptable:
    """A function that also takes its arguments in square brackets, as it did in 2023."""

    function: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __getitem__(self, args: Any) -> Any:
        return self.function(*args) if isinstance(args, tuple) else self.function(args)

    def __iter__(self) -> Any:
        raise IRTypeError("a type cannot be iterated")


handle = HandleType()
Ptr = Subscriptable(handle)


def var(dtype: Any, name: str = "") -> Var:
    """Declares a variable: the 2023 spelling of `T.int32()`."""
    return _declare(dtype_of(dtype))


def type_of(value: Expr) -> str | Type:
    return (isinstance(value, Var) and value.type_annotation) or value.dtype


def dtype_of(value: Any) -> DataType:
    """The dtype that a name or a `T.float32` stands for."""
    return value.dtype if isinstance(value, (ValueType, HandleType)) else as_dtype(value)


def annotated_type(annotation: Any) -> str | Type:
    if isinstance(annotation, Var):  # from calling T.handle or T.int32
        return type_of(annotation)
    if isinstance(annotation, Type):
        return annotation.dtype if isinstance(annotation, PrimType) else annotation
    if isinstance(annotation, (ValueType, HandleType, str)):
        return dtype_of(annotation)
    raise IRTypeError("expected a type such as T.int32, T.float32 or T.handle")
