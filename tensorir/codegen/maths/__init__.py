"""Maths functions and 16-bit floats, written once as IR for every target and lane count."""

from tensorir.codegen.maths.expansion import expand_maths

__all__ = ["expand_maths"]
