from typing import Any, TypeAlias

import numpy as np

MAX_LANES: int

class DataType(str):
    bits: int
    lanes: int
    element: DataType
    is_integer: bool
    is_signed: bool
    is_bool: bool
    is_float: bool
    is_handle: bool
    @property
    def itemsize(self) -> int: ...
    @property
    def numpy(self) -> np.dtype[Any]: ...
    def with_lanes(self, lanes: int) -> DataType: ...
    def holds(self, other: DataType) -> bool: ...
    def fits(self, value: int) -> bool: ...
    def round(self, value: float) -> float: ...

DTypeLike: TypeAlias = str | np.dtype[Any] | type[np.generic]

def as_dtype(name: DTypeLike) -> DataType: ...
