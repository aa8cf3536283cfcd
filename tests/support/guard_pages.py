"""Arrays that touch memory which cannot be accessed, so that one byte too far is a crash."""

import ctypes
import mmap
from collections.abc import Callable
from typing import Any

import numpy as np

_PROT_NONE = 0
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guarded(values: np.ndarray, at_end: bool = True) -> np.ndarray:
    """A copy that ends right before a guard page, or else starts right after one."""
    page = mmap.PAGESIZE
    room = -(-values.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, page + room + page), np.uint8)
    for guard in (0, page + room):
        assert _mprotect(memory.ctypes.data + guard, page, _PROT_NONE) == 0
    start = page + (room - values.nbytes if at_end else 0)
    array = np.ndarray(values.shape, values.dtype, memory, start)
    array[...] = values
    return array


def guarded_arguments(arguments: list[Any], at_end: bool = True) -> list[Any]:
    """A kernel's arguments, with each array replaced by a guarded copy."""
    return [guarded(item, at_end) if isinstance(item, np.ndarray) else item for item in arguments]


def between_guards(kernel: Callable[..., Any], at_end: bool = True) -> Callable[..., None]:
    """Calls `kernel` on guarded copies of its arrays, and copies the results back."""

    def call(*arguments: Any) -> None:
        copies = guarded_arguments(list(arguments), at_end)
        kernel(*copies)
        for argument, copy in zip(arguments, copies, strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = copy

    return call
