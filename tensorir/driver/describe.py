"""Makes the signature table of a function."""

from tensorir._core.analysis.signature import shape_variables
from tensorir._core.analysis.usage import parameter_usage
from tensorir._core.errors import IRValueError, LimitError, UnsupportedError
from tensorir._core.ir import nodes
from tensorir._core.ir.nodes import Buffer, Call, Expr, IntImm, PrimFunc, Stmt, Var
from tensorir._core.ir.traverse import children_of, find, post_order
from tensorir._core.runtime.signature import NOTATION, Array, Scalar, Signature, Step

MAX_AXES = 64  # NumPy's limit
MAX_VALUES = 20_000  # a call keeps them on its stack
_MAX_WORK_STEPS = 64  # more would cost a call more than releasing the GIL does

_OPERATIONS: dict[type, str] = {
    nodes.Add: "add",
    nodes.Sub: "sub",
    nodes.Mul: "mul",
    nodes.FloorDiv: "floordiv",
    nodes.FloorMod: "floormod",
    nodes.Div: "truncdiv",
    nodes.Mod: "truncmod",
    nodes.Min: "min",
    nodes.Max: "max",
    nodes.And: "bitwise_and",
    nodes.Or: "bitwise_or",
    nodes.Select: "select",
}
# Each comparison as (operation, whether the operands swap, whether the answer is negated).
_COMPARISONS: dict[type, tuple[str, bool, bool]] = {
    nodes.LT: ("less", False, False),
    nodes.GT: ("less", True, False),
    nodes.GE: ("less", False, True),
    nodes.LE: ("less", True, True),
    nodes.EQ: ("equal", False, False),
    nodes.NE: ("equal", False, True),
}


def describe(name: str, func: PrimFunc) -> Signature:
    variables = shape_variables(func)
    steps = _Steps([*func.params, *variables])
    parameters: list[Array | Scalar] = [
        _scalar(param) if buffer is None else _array(buffer, usage, steps)
        for param, buffer, usage in zip(
            func.params, func.param_buffers, parameter_usage(func), strict=True
        )
    ]
    if len(steps) > MAX_VALUES:
        raise LimitError(f"{name} has over {MAX_VALUES} parameters and terms in their shapes")
    calls = find(func.body, Call)
    result = _result_type(func, calls)
    plain = Signature(name, parameters, list(map(_scalar, variables)), result, steps.rows(), None)
    work = None if any(map(_may_take_long, calls)) else _work(func.body, steps)
    if work is None or len(steps.rows()) > len(plain.steps) + _MAX_WORK_STEPS:
        return plain
    return plain._replace(steps=steps.rows(), work=work)


class _NoFormulaError(Exception):
    """An expression that a call cannot compute from its arguments."""


class _Steps:
    """Turns expressions of the slots' variables into steps, each of them once."""

    def __init__(self, slots: list[Var]) -> None:
        self._places: dict[nodes.Node, int] = {var: place for place, var in enumerate(slots)}
        self._first_place = len(slots) + 1
        self._steps: dict[Step, int] = {}

    def __len__(self) -> int:
        return self._first_place + len(self._steps)

    def rows(self) -> list[Step]:
        return list(self._steps)

    def add(self, operation: str, *operands: int) -> int:
        return self._steps.setdefault(Step(operation, operands), len(self))

    def constant(self, number: int) -> int:
        return self.add("constant", number)

    def place(self, expr: Expr) -> int:
        if expr.is_data:
            raise _NoFormulaError(expr)
        for node in post_order(expr):
            if isinstance(node, Expr) and node not in self._places:
                self._places[node] = self._translate(node)
        return self._places[expr]

    def _translate(self, expr: Expr) -> int:
        if not (expr.dtype.is_integer or expr.dtype.is_bool) or expr.dtype.lanes > 1:
            raise _NoFormulaError(expr)
        if isinstance(expr, IntImm) and expr.value < 1 << 63:
            return self.constant(expr.value)
        operands = [self._places[child] for child in children_of(expr) if isinstance(child, Expr)]
        if type(expr) in _OPERATIONS:
            return self.add(_OPERATIONS[type(expr)], *operands)
        if type(expr) in _COMPARISONS:
            operation, swaps, negates = _COMPARISONS[type(expr)]
            answer = self.add(operation, *(reversed(operands) if swaps else operands))
            return self._negate(answer) if negates else answer
        if isinstance(expr, nodes.Not):
            return self._negate(operands[0])
        if isinstance(expr, nodes.Cast):  # one that can lose bits is data, unless it is to bool
            return self._negate(self._negate(operands[0])) if expr.dtype.is_bool else operands[0]
        if isinstance(expr, Call) and not isinstance(expr.op, nodes.GlobalVar):
            operation = expr.op.short_name.replace("if_then_else", "select")
            if operation in NOTATION:
                return self.add(operation, *operands)
        raise _NoFormulaError(expr)

    def _negate(self, place: int) -> int:
        return self.add("equal", place, self.constant(0))


def _scalar(var: Var) -> Scalar:
    if var.dtype.lanes != 1:
        raise UnsupportedError(f"parameter {var.name} is a {var.dtype}: pass a vector in a buffer")
    return Scalar(var.name, str(var.dtype), isinstance(var, nodes.SizeVar))


def _array(buffer: Buffer, usage: tuple[bool, bool, bool] | None, steps: _Steps) -> Array:
    assert usage is not None
    has_offset = not isinstance(buffer.elem_offset, IntImm) or buffer.elem_offset.value != 0
    try:
        shape = [steps.place(extent) for extent in buffer.shape]
        strides = [steps.place(stride) for stride in buffer.strides]
        offset = steps.place(buffer.elem_offset) if has_offset else None
    except _NoFormulaError as error:
        raise IRValueError(
            f"the layout of parameter {buffer.name} depends on {error.args[0]!r}, which a call "
            "cannot compute: use integer arithmetic on scalar parameters, and on variables that "
            "stand alone in some parameter's shape"
        ) from None
    if buffer.dtype.lanes > 1:
        lanes = steps.constant(buffer.dtype.lanes)
        shape.append(lanes)
        if strides:
            strides = [*(steps.add("mul", stride, lanes) for stride in strides), steps.constant(1)]
        offset = None if offset is None else steps.add("mul", offset, lanes)
    if len(shape) > MAX_AXES:
        raise LimitError(f"parameter {buffer.name} has {len(shape)} axes: the most is {MAX_AXES}")
    return Array(buffer.name, str(buffer.dtype.element), shape, strides, offset, *usage)


def _result_type(func: PrimFunc, calls: list[Call]) -> str | None:
    types = [call.args[0].dtype for call in calls if getattr(call.op, "short_name", "") == "ret"]
    if not types:
        return None
    is_declared = isinstance(func.ret_type, nodes.PrimType) and func.ret_type.dtype != "void"
    dtype = func.ret_type.dtype if is_declared else types[0]  # type: ignore[union-attr]
    if dtype.lanes != 1:
        raise UnsupportedError(f"a kernel cannot return a {dtype}: store a vector in a buffer")
    return str(dtype)


def _may_take_long(call: Call) -> bool:
    return isinstance(call.op, nodes.GlobalVar) or "extern" in call.op.short_name


def _work(body: Stmt, steps: _Steps) -> int | None:
    """The place of the number of loop iterations in all, if the arguments settle that."""
    terms: dict[tuple[Expr, ...], int] = {(): 0}  # products of extents, and their coefficients
    pending: list[tuple[Stmt, tuple[Expr, ...], int]] = [(body, (), 1)]
    while pending:
        stmt, extents, coefficient = pending.pop()
        if isinstance(stmt, nodes.While):
            return None
        if isinstance(stmt, nodes.For):
            if isinstance(stmt.extent, IntImm):
                coefficient *= max(stmt.extent.value, 0)
            else:
                extents += (stmt.extent,)
            if len(extents) > _MAX_WORK_STEPS:
                return None
            terms[extents] = terms.get(extents, 0) + coefficient
        pending += [(s, extents, coefficient) for s in children_of(stmt) if isinstance(s, Stmt)]

    total = steps.constant(min(terms.pop(()), 1 << 62))
    for extents, coefficient in terms.items():
        term = steps.constant(min(coefficient, 1 << 62))
        for extent in extents:
            try:
                trips = steps.add("max", steps.place(extent), steps.constant(0))
            except _NoFormulaError:
                return None
            term = steps.add("mul", term, trips)
        total = steps.add("add", total, term)
    return total
