"""Memory as bytes, pointers into it, and the checked views that buffers are."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tensorir._core.errors import (
    AllocationError,
    IRValueError,
    OutOfBoundsError,
    UnsupportedError,
)
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Buffer


class UninitializedReadError(IRValueError):
    """A read of memory that nothing has written."""


class Codec(NamedTuple):
    """How one lane lies in memory."""

    size: int
    unpack: Callable[[Any, int], tuple[Any, ...]]
    pack: Callable[[Any], bytes]


@cache
def codec(dtype: DataType) -> Codec:
    if dtype.element == "bfloat16":  # the upper half of a float32
        return Codec(
            2,
            lambda data, start: struct.unpack("<f", b"\0\0" + bytes(data[start : start + 2])),
            lambda value: struct.pack("<f", value)[2:],
        )
    layout = struct.Struct(dtype.numpy.char)
    return Codec(layout.size, layout.unpack_from, layout.pack)


class Memory:
    """One allocation. `written` has a flag for each byte, or is None if all have a value."""

    def __init__(self, data: np.ndarray, written: np.ndarray | None = None) -> None:
        self.data = data.data
        self.written = None if written is None else written.data
        self.is_changed = False

    @staticmethod
    def allocate(name: str, size: int) -> Memory:
        try:
            return Memory(np.zeros(size, np.uint8), np.zeros(size, np.uint8))
        except (MemoryError, ValueError):
            raise AllocationError(f"cannot allocate {size} bytes for {name}") from None


@dataclass(frozen=True)
class Pointer:
    memory: Memory
    byte: int = 0

    def advanced(self, count: int) -> Pointer:
        return Pointer(self.memory, self.byte + count)


def as_pointer(value: Any, name: str) -> Pointer:
    if not isinstance(value, Pointer):
        raise UnsupportedError(f"{name} points to no memory that the interpreter knows")
    return value


def compact_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def span(shape: Sequence[int], strides: Sequence[int], offset: int) -> int:
    """How many elements the memory under a view must have."""
    if any(extent <= 0 for extent in shape):
        return 0
    return offset + 1 + sum((n - 1) * max(step, 0) for n, step in zip(shape, strides, strict=True))


class View:
    """A buffer at run time. `valid` is the range of each axis that may be touched."""

    def __init__(
        self,
        buffer: Buffer,
        base: Pointer,
        valid: Sequence[range],
        strides: Sequence[int],
        offset: int,
    ) -> None:
        self.name, self.base, self.valid = buffer.name, base, valid
        self.strides, self.offset = strides, offset
        self.memory = base.memory
        self.element_size = buffer.dtype.itemsize
        self.lane_size, self.unpack, self.pack = codec(buffer.dtype)

    def element(self, indices: Sequence[int]) -> int:
        """The place of an element, counted from `base`. It need not exist."""
        return self.offset + sum(i * step for i, step in zip(indices, self.strides, strict=True))

    def locate(self, indices: Sequence[int], lane: int) -> int:
        """The first byte of a lane of an element."""
        element = self.offset
        for axis, index in enumerate(indices):
            if index not in self.valid[axis]:
                raise OutOfBoundsError(
                    f"{self.name}{list(indices)} is out of bounds: axis {axis} has the range "
                    f"{self.valid[axis].start}:{self.valid[axis].stop}"
                )
            element += index * self.strides[axis]
        start = self.base.byte + element * self.element_size + lane * self.lane_size
        if not 0 <= start <= len(self.memory.data) - self.lane_size:
            raise OutOfBoundsError(
                f"{self.name}{list(indices)} is out of bounds: it is at byte {start} of an "
                f"allocation of {len(self.memory.data)}"
            )
        return start

    def load(self, indices: Sequence[int], lane: int) -> Any:
        start = self.locate(indices, lane)
        written = self.memory.written
        if written is not None and 0 in written[start : start + self.lane_size]:
            raise UninitializedReadError(f"{self.name}{list(indices)} is read before it is written")
        return self.unpack(self.memory.data, start)[0]

    def store(self, indices: Sequence[int], lane: int, value: Any) -> None:
        start, memory = self.locate(indices, lane), self.memory
        if memory.data.readonly:
            raise IRValueError(f"{self.name} is written, but its array is read-only")
        if isinstance(value, Pointer | str):
            raise UnsupportedError(f"the interpreter cannot store a pointer into {self.name}")
        memory.data[start : start + self.lane_size] = self.pack(value)
        memory.is_changed = True
        if memory.written is not None:
            memory.written[start : start + self.lane_size] = b"\1" * self.lane_size
