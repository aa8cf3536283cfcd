"""TVMScript: the IR, written in Python's syntax."""

from tensorir.script import ir, tir
from tensorir.script.decorators import ir_module
from tensorir.script.text import from_source

tirx = tir  # its name in TVM 0.27

__all__ = ["from_source", "ir", "ir_module", "tir", "tirx"]
