"""Between the caller's arrays and numbers, and the interpreter's memory and scalars."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.nodes import Buffer, Expr, SizeVar, Var
from tensorir.interpreter.memory import Memory, Pointer, compact_strides, span


def scalar_for(var: Var, value: Any) -> Any:
    """A number as a value of the variable's type. A vector is a sequence of lanes."""
    if var.dtype.lanes > 1:
        if np.shape(value) != (var.dtype.lanes,):
            raise IRTypeError(f"{var.name} must have {var.dtype.lanes} lanes, not {value!r}")
        return tuple(scalar_for(Var(var.name, var.dtype.element), lane) for lane in value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float) or (type(value) is float and not var.dtype.is_float):
        raise IRTypeError(f"{var.name} must be {var.dtype}, not {type(value).__name__}")
    return var.dtype.round(float(value)) if var.dtype.is_float else int(value)


def fitting(var: Var, value: Any) -> Any:
    if type(value) is int and not var.dtype.is_handle:
        if not var.dtype.fits(value):
            raise IRValueError(f"{var.name} is {var.dtype}, which cannot hold {value}")
        if isinstance(var, SizeVar) and value < 0:
            raise IRValueError(f"{var.name} is a size, so it cannot be {value}")
    return value


def array_for(name: str, value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    if not hasattr(value, "__dlpack__"):
        raise IRTypeError(f"{name} must be an array, not {type(value).__name__}")
    return np.from_dlpack(value)


def _lane_axis(buffer: Buffer) -> list[int]:
    return [buffer.dtype.lanes] if buffer.dtype.lanes > 1 else []


def bind_shape(buffer: Buffer, array: np.ndarray, values: dict[Var, Any]) -> None:
    """Gives values to the variables that stand bare in the buffer's declaration and have none."""
    if array.dtype.newbyteorder("=") != buffer.dtype.numpy:
        raise IRTypeError(f"{buffer.name} must be {buffer.dtype.element}, not {array.dtype}")
    rank = len(buffer.shape) + len(_lane_axis(buffer))
    if array.ndim != rank:
        raise IRValueError(f"{buffer.name} must have {rank} axes, not {array.ndim}")
    shape = array.shape[: len(buffer.shape)]
    steps = [divmod(step, buffer.dtype.itemsize) for step in array.strides[: len(shape)]]
    usable = all(step > 0 and not rest for step, rest in steps)
    strides = [step for step, _ in steps] if usable else compact_strides(shape)
    pairs: list[tuple[Expr, int]] = [
        *zip(buffer.shape, shape, strict=True),
        *zip(buffer.strides, strides, strict=False),
        (buffer.elem_offset, 0),
    ]
    for var, value in pairs:
        if isinstance(var, Var) and var not in values:
            values[var] = fitting(var, value)


class Argument:
    """The memory of one buffer parameter: the array's own where it can be, or else a copy."""

    def __init__(
        self,
        buffer: Buffer,
        layout: tuple[list[int], list[int], int],
        array: np.ndarray | None,
        is_shared: bool,
    ) -> None:
        shape, strides, offset = layout
        size, lanes = buffer.dtype.itemsize, _lane_axis(buffer)
        if array is not None and list(array.shape) != shape + lanes:
            raise IRValueError(
                f"{buffer.name} must have the shape {tuple(shape + lanes)}, not {array.shape}"
            )
        if min([offset, *shape, *strides]) < 0:
            raise IRValueError(f"{buffer.name} has a negative extent, stride or offset")
        self.name, self.array = buffer.name, array
        self.in_place = (
            array is not None
            and array.flags.c_contiguous
            and array.dtype.isnative
            and not is_shared
            and (strides, offset) == (compact_strides(shape), 0)
        )
        if array is not None and self.in_place:
            self.pointer = Pointer(Memory(np.asarray(array).reshape(-1).view(np.uint8)))
            return
        memory = Memory.allocate(buffer.name, span(shape, strides, offset) * size)
        self.pointer = Pointer(memory)
        self.elements: np.ndarray = np.ndarray(
            shape + lanes,
            buffer.dtype.numpy,
            memory.data,
            offset * size if len(memory.data) else 0,
            [step * size for step in strides] + [buffer.dtype.element.itemsize] * len(lanes),
        )
        if array is not None:
            self.elements[...] = array
            memory.written = None


def write_back(arguments: list[Argument]) -> None:
    copied = [
        (argument, argument.array)
        for argument in arguments
        if argument.array is not None
        and not argument.in_place
        and argument.pointer.memory.is_changed
    ]
    for place, (argument, array) in enumerate(copied):
        if not array.flags.writeable:
            raise IRValueError(f"{argument.name} is written, but its array is read-only")
        for other, other_array in copied[:place]:
            if np.shares_memory(array, other_array):
                raise IRValueError(f"the outputs {other.name} and {argument.name} overlap")
    for argument, array in copied:
        array[...] = argument.elements
