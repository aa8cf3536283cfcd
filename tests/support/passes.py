"""Checks shape and meaning together, for the tests of passes and of machine code."""

import mmap
from functools import partial
from typing import Any

import numpy as np

import tensorir
from tensorir import tir
from tensorir._core.ir.traverse import find
from tensorir.transform import Pass
from tests.support.guard_pages import between_guards
from tests.support.programs import Program
from tests.support.scripts import assert_round_trips


def ints(*values: int, dtype: str = "int32") -> np.ndarray:
    return np.array(values, dtype)


def run(program: Any, *arguments: Any, target: str = "llvm") -> list[Any]:
    """The arguments after a call of the machine code, which must agree with the interpreter."""
    sample = Program(program, list(arguments), set(), "the program")
    for schedule in ("none", "auto"):
        sample.check(between_guards(tensorir.build(program, target, schedule)))
    return sample.expected


def run_compiled(program: Any, *arguments: Any) -> None:
    between_guards(tensorir.build(program))(*arguments)


def rewritten(rewrite: Pass, func: tir.PrimFunc, *arguments: Any) -> tir.PrimFunc:
    """The pass's result, which must print, parse and do what `func` does."""
    result = rewrite(func)
    assert_round_trips(result)
    if arguments:
        sample = Program(func, list(arguments), set(), rewrite.info.name)
        sample.check(partial(tensorir.interpret, result))
        sample.check(between_guards(tensorir.build(result)))
    return result


def checks_in(program: Any) -> list[tir.Call]:
    calls = find(tensorir.lower(program), tir.Call)
    return [call for call in calls if getattr(call.op, "name", "") == "tir.checked"]


def untouched(count: int, dtype: str) -> np.ndarray:
    """Zeros that take memory only where they are written."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | getattr(mmap, "MAP_NORESERVE", 0)
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(dtype).itemsize, flags), dtype)
