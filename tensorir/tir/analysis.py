"""Questions about a program."""

from __future__ import annotations

from tensorir._core.analysis.verify import verify
from tensorir._core.errors import TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc

__all__ = ["verify", "verify_well_formed"]


def verify_well_formed(obj: PrimFunc | IRModule, assert_mode: bool = True) -> bool:
    """Whether the program is legal source. With `assert_mode`, an illegal one raises instead."""
    try:
        verify(obj)
    except TensorIRError:
        if assert_mode or not isinstance(obj, PrimFunc | IRModule):
            raise
        return False
    return True
