"""What a function's cached summary says of it, so that a pass with nothing to do costs nothing."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack

import gc


def has_vectorized_loops(PrimFunc func not None):
    return func.flags & HAS_VECTORIZED != 0


def has_unrolled_loops(PrimFunc func not None):
    return func.flags & HAS_UNROLLED != 0


def has_tiles(PrimFunc func not None):
    return func.flags & (HAS_VECTORIZED | HAS_UNROLLED) != 0


def has_threads(PrimFunc func not None):
    return func.flags & HAS_THREAD_BINDING != 0 or contains(func, ATTR_STMT)


def run_steps(tuple steps not None, PrimFunc func not None):
    """Deep IR moves to a large stack once for all the steps, and not once in each.

    The cyclic collector waits meanwhile. A pass's tables live until it ends, so a collection
    would free nothing, and would go through all of them again each time that they grew.
    """
    if needs_deep_stack(func):
        return run_on_deep_stack(run_steps, (steps, func))
    cdef bint was_collecting = gc.isenabled()
    gc.disable()
    try:
        for step in steps:
            func = step(func)
        return func
    finally:
        if was_collecting:
            gc.enable()
