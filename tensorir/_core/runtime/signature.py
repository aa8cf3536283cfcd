"""The table that says how to call a compiled function. It is plain data, so files can hold it.

A call works on one array of 64-bit *values*: a slot for each parameter, one for each shape
variable and one for the result, which the machine code reads, and then one for each *step*, a
constant or an operation on earlier values. Extents, strides and offsets are places in that array.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

# How each operation is written. Division and remainder come in Python's kind and in C's.
NOTATION = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "floordiv": "({} // {})",
    "floormod": "({} % {})",
    "truncdiv": "truncdiv({}, {})",
    "truncmod": "truncmod({}, {})",
    "min": "min({}, {})",
    "max": "max({}, {})",
    "shift_left": "({} << {})",
    "shift_right": "({} >> {})",
    "bitwise_and": "({} & {})",
    "bitwise_or": "({} | {})",
    "bitwise_xor": "({} ^ {})",
    "less": "({} < {})",
    "equal": "({} == {})",
    "select": "select({}, {}, {})",
}


class Step(NamedTuple):
    operation: str  # a key of NOTATION, or "constant"
    operands: Sequence[int]  # places of values, or the constant itself


class Scalar(NamedTuple):
    """A scalar parameter or a shape variable."""

    name: str
    dtype: str
    is_size: bool  # never negative


class Array(NamedTuple):
    """A buffer parameter. Vector elements count as one more axis."""

    name: str
    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]  # in elements; empty for row-major order
    offset: int | None
    is_written: bool
    needs_input: bool
    is_fully_written: bool


class Signature(NamedTuple):
    name: str
    parameters: Sequence[Array | Scalar]
    variables: Sequence[Scalar]
    result: str | None  # its dtype
    steps: Sequence[Step]
    work: int | None  # the place of a bound on the loop iterations, if one is known

    @property
    def slot_count(self) -> int:
        return len(self.parameters) + len(self.variables) + 1

    def slot(self, place: int) -> Array | Scalar:
        return (*self.parameters, *self.variables)[place]

    def formula(self, place: int) -> str:
        """The value at `place` in terms of the variables, such as "n + 1"."""
        text = self._formula(place, depth=6)
        return text[1:-1] if place >= self.slot_count and text[0] == "(" else text

    def _formula(self, place: int, depth: int) -> str:
        if place < self.slot_count:
            return self.slot(place).name
        operation, operands = self.steps[place - self.slot_count]
        if operation == "constant":
            return str(operands[0])
        if depth == 0:
            return "..."
        return NOTATION[operation].format(*(self._formula(item, depth - 1) for item in operands))

    def type_of(self, parameter: Array | Scalar) -> str:
        if isinstance(parameter, Scalar):
            return parameter.dtype
        return f"{parameter.dtype}[{', '.join(map(self.formula, parameter.shape))}]"

    def __str__(self) -> str:
        parameters = ", ".join(f"{item.name}: {self.type_of(item)}" for item in self.parameters)
        return f"{self.name}({parameters})" + (f" -> {self.result}" if self.result else "")

    @staticmethod
    def from_json(fields: Sequence[Any]) -> Signature:
        """The signature that `json` wrote as nested lists."""
        name, parameters, variables, result, steps, work = fields
        return Signature(
            name,
            [(Scalar if len(row) == len(Scalar._fields) else Array)(*row) for row in parameters],
            [Scalar(*row) for row in variables],
            result,
            [Step(*row) for row in steps],
            work,
        )
