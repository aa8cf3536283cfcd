"""Turns an expression into a closure that gives one lane of its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tensorir._core.errors import RUNTIME_ERRORS, TensorIRError, UnsupportedError
from tensorir._core.ir import nodes
from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Buffer, Expr, GlobalVar, Node, Var
from tensorir.interpreter import externals, scalars
from tensorir.interpreter.memory import View, as_pointer, codec, compact_strides
from tensorir.interpreter.nesting import needs_fresh_stack, on_fresh_stack
from tensorir.interpreter.scope import Binding, Frame, Mode, Scope

Lane = Callable[[Frame, int], Any]
Whole = Callable[[Frame], Any]  # a scalar, or a tuple of lanes
Caller = Callable[[str, list[Any]], Any]

# A closure that does more work than this remembers its result, which keeps a DAG linear.
_UNCACHED_WORK = 24


class Return(Exception):
    """Carries the value of `T.ret` out of the function."""


@dataclass(slots=True)
class Summary:
    """What is known of a node, gathered from its operands as they are compiled."""

    node: Expr | None
    is_data: bool = False  # unlike the node's own flag, this sees through lets
    has_effect: bool = False
    let_bits: int = 0  # the enclosing Let expressions whose variables it uses
    work: int = 1


class Expressions:
    def __init__(self, scope: Scope, call: Caller) -> None:
        self.scope = scope
        self.call_function = call
        self.current = Summary(None)
        self.compiled: dict[tuple[Expr, Mode], tuple[Lane, Summary]] = {}
        self.users_of_lets: list[list[tuple[Expr, Mode]]] = []

    # ---- For statements

    def root(self, expr: Expr, mode: Mode) -> Whole:
        """An expression that a statement holds. Nothing is remembered from before it."""
        self.compiled, self.current = {}, Summary(None)
        value = self.whole(expr, mode)

        def run(frame: Frame) -> Any:
            frame.cache.clear()
            return value(frame)

        return run

    def indices(self, exprs: Sequence[Expr]) -> Callable[[Frame], list[Any]]:
        values = [self.root(expr, Mode.INDEX) for expr in exprs]
        return lambda frame: [value(frame) for value in values]

    def layout(self, buffer: Buffer) -> Callable[[Frame], tuple[list[int], list[int], int]]:
        """The shape, strides and offset of a buffer."""
        apart = Expressions(self.scope, self.call_function)
        shape, strides = apart.indices(buffer.shape), apart.indices(buffer.strides)
        offset = apart.root(buffer.elem_offset, Mode.INDEX)

        def run(frame: Frame) -> tuple[list[int], list[int], int]:
            extents = shape(frame)
            return extents, strides(frame) or compact_strides(extents), offset(frame)

        return run

    def new_view(self, buffer: Buffer) -> Callable[[Frame], View]:
        data, layout = self.scope[buffer.data], self.layout(buffer)

        def run(frame: Frame) -> View:
            shape, strides, offset = layout(frame)
            base = as_pointer(frame[data], buffer.name)
            return View(buffer, base, [range(extent) for extent in shape], strides, offset)

        return run

    def view(self, buffer: Buffer) -> Callable[[Frame], View]:
        if buffer not in self.scope:
            return self.new_view(buffer)
        binding = self.scope[buffer]
        return lambda frame: frame[binding]

    def let(
        self,
        var: Var,
        value: Expr,
        compile_value: Callable[[Expr, Mode], Whole],
        compile_body: Callable[[], Any],
        let_bit: int = 0,
    ) -> tuple[Callable[[Frame], None], Any]:
        """A closure that binds the variable, and the compiled body."""
        as_stored = compile_value(value, Mode.DATA)
        binding = Binding(is_data=self.compiled[value, Mode.DATA][1].is_data, let_bit=let_bit)
        if not binding.is_data and (var.dtype.is_integer or var.dtype.is_bool):
            binding.keys_by_mode = {}
        with self.scope.nested():
            self.scope.define(var, binding)
            body = compile_body()
        if binding.keys_by_mode is None:
            return lambda frame: frame.__setitem__(binding, as_stored(frame)), body
        values = [
            (key, as_stored if mode is Mode.DATA else compile_value(value, mode))
            for mode, key in binding.keys_by_mode.items()
        ]

        def bind(frame: Frame) -> None:
            for key, compute in values:
                try:
                    frame[key] = compute(frame)
                except TensorIRError as error:
                    frame[key] = error  # the let stands for its value, so only a use fails

        return bind, body

    # ---- Any node

    def lane(self, expr: Expr, mode: Mode) -> Lane:
        parent = self.current
        deep = needs_fresh_stack(parent.node, expr)
        if (expr, mode) not in self.compiled:
            (on_fresh_stack(self._compile) if deep else self._compile)(expr, mode)
            self.current = parent
        run, summary = self.compiled[expr, mode]
        parent.is_data |= summary.is_data
        parent.has_effect |= summary.has_effect
        parent.let_bits |= summary.let_bits
        parent.work += summary.work
        return on_fresh_stack(run) if deep else run

    def _compile(self, expr: Expr, mode: Mode) -> None:
        summary = self.current = Summary(expr, expr.is_data)
        run = _COMPILERS[type(expr)](self, expr, mode)
        if summary.work > _UNCACHED_WORK and not summary.has_effect:
            run, summary.work = _cached(run), 1
        self.compiled[expr, mode] = run, summary
        if summary.let_bits:
            self.users_of_lets[summary.let_bits.bit_length() - 1].append((expr, mode))

    def whole(self, expr: Expr, mode: Mode) -> Whole:
        run, lanes = self.lane(expr, mode), range(expr.dtype.lanes)
        if len(lanes) == 1:
            return lambda frame: run(frame, 0)
        return lambda frame: tuple([run(frame, lane) for lane in lanes])

    def once(self, expr: Expr, mode: Mode) -> Whole:
        """A whole operand, evaluated once however many lanes ask for it."""
        return _once(self.whole(expr, mode))

    def spread(self, expr: Expr, mode: Mode, lanes: int) -> Lane:
        """An operand that is a vector of `lanes`, or a scalar that serves for all of them."""
        if expr.dtype.lanes == lanes:
            return self.lane(expr, mode)
        scalar = self.once(expr, mode)
        return lambda frame, lane: scalar(frame)

    def wraps(self, mode: Mode) -> bool:
        """For the current node, once its operands are compiled."""
        return mode is Mode.DATA or self.current.is_data

    def apply(self, expr: Expr, mode: Mode, function: scalars.Operation, *operands: Lane) -> Lane:
        """`function` of the operands, rounded or wrapped as the node's type and place demand."""
        fit: Callable[[Any], Any] = _unchanged
        if expr.dtype.is_float:
            fit = expr.dtype.round
        elif expr.dtype.is_integer and self.wraps(mode):
            fit = scalars.wrapper(expr.dtype)
        if len(operands) == 2:  # most nodes, and twice as quick
            a, b = operands
            return lambda frame, lane: fit(function(a(frame, lane), b(frame, lane)))
        return lambda frame, lane: fit(function(*[operand(frame, lane) for operand in operands]))

    def fitted(self, expr: Expr, mode: Mode, run: Lane) -> Lane:
        """For a node that only passes a value on."""
        if not (expr.dtype.is_integer and self.wraps(mode)):
            return run
        wrap = scalars.wrapper(expr.dtype)
        return lambda frame, lane: wrap(run(frame, lane))

    def strict(self, expr: Expr, mode: Mode, name: type | str, args: Sequence[Expr]) -> Lane:
        operands = [self.lane(arg, mode) for arg in args]
        function = scalars.operation(name, args[0].dtype, self.wraps(mode))
        return self.apply(expr, mode, function, *operands)

    # ---- Each kind

    def _constant(self, expr: nodes.IntImm | nodes.FloatImm | nodes.StringImm, mode: Mode) -> Lane:
        value = expr.value
        return lambda frame, lane: value

    def _var(self, expr: Var, mode: Mode) -> Lane:
        binding = self.scope[expr]
        self.current.is_data, self.current.let_bits = binding.is_data, binding.let_bit
        if binding.keys_by_mode is None and expr.dtype.lanes == 1:
            return self.fitted(expr, mode, lambda frame, lane: frame[binding])
        keys = binding.keys_by_mode
        key = binding if keys is None else keys.setdefault(mode, object())

        def run(frame: Frame, lane: int) -> Any:
            value = frame[key]
            if isinstance(value, TensorIRError):
                raise value
            return _as_lanes(value)[lane]

        return run

    def _cast(self, expr: nodes.Cast, mode: Mode) -> Lane:
        convert = scalars.conversion(expr.value.dtype, expr.dtype)
        return self.apply(expr, mode, convert, self.lane(expr.value, mode))

    def _binary(self, expr: nodes.Binary, mode: Mode) -> Lane:
        return self.strict(expr, mode, type(expr), (expr.a, expr.b))

    def _logical(self, expr: nodes.And | nodes.Or, mode: Mode) -> Lane:
        a, b = self.lane(expr.a, mode), self.lane(expr.b, mode)
        if isinstance(expr, nodes.And):
            return lambda frame, lane: a(frame, lane) and b(frame, lane)
        return lambda frame, lane: a(frame, lane) or b(frame, lane)

    def _not(self, expr: nodes.Not, mode: Mode) -> Lane:
        return self.strict(expr, mode, nodes.Not, (expr.a,))

    def _select(self, expr: nodes.Select, mode: Mode) -> Lane:
        test = self.spread(expr.condition, Mode.INDEX, expr.dtype.lanes)
        a, b = self.lane(expr.true_value, mode), self.lane(expr.false_value, mode)
        return self.apply(expr, mode, lambda holds, x, y: x if holds else y, test, a, b)

    def _load(self, expr: nodes.BufferLoad, mode: Mode) -> Lane:
        view, width = self.view(expr.buffer), expr.buffer.dtype.lanes
        indices = [
            self.spread(index, Mode.INDEX, expr.dtype.lanes // width) for index in expr.indices
        ]

        def load(frame: Frame, lane: int) -> Any:
            element, part = divmod(lane, width)
            return view(frame).load([index(frame, element) for index in indices], part)

        if expr.predicate is None:
            return load
        active, zero = self.lane(expr.predicate, Mode.INDEX), _zero(expr.dtype)
        return lambda frame, lane: load(frame, lane) if active(frame, lane) else zero

    def _ramp(self, expr: nodes.Ramp, mode: Mode) -> Lane:
        base, stride = self.once(expr.base, mode), self.once(expr.stride, mode)
        return self.fitted(expr, mode, lambda frame, lane: base(frame) + stride(frame) * lane)

    def _broadcast(self, expr: nodes.Broadcast, mode: Mode) -> Lane:
        return self.spread(expr.value, mode, expr.lanes)

    def _shuffle(self, expr: nodes.Shuffle, mode: Mode) -> Lane:
        parts = [self.whole(part, mode) for part in expr.vectors]
        joined = _once(lambda frame: [x for part in parts for x in _as_lanes(part(frame))])
        picks = [index.value for index in expr.indices if isinstance(index, nodes.IntImm)]
        return self.fitted(expr, mode, lambda frame, lane: joined(frame)[picks[lane]])

    def _let(self, expr: nodes.Let, mode: Mode) -> Lane:
        bit, hides_another = 1 << len(self.users_of_lets), expr.var in self.scope

        def compile_body() -> Lane:
            outer = self.compiled
            self.compiled = {} if hides_another else outer
            self.users_of_lets.append([])
            body = self.lane(expr.body, mode)
            for key in self.users_of_lets.pop():  # beside this Let, they mean something else
                self.compiled.pop(key, None)
            self.compiled = outer
            self.current.let_bits &= ~bit
            return body

        bind, body = self.let(expr.var, expr.value, self.once, compile_body, bit)

        def run(frame: Frame, lane: int) -> Any:
            bind(frame)
            return body(frame, lane)

        return self.fitted(expr, mode, run)

    def _tensor_expression(self, expr: Expr, mode: Mode) -> Lane:
        raise UnsupportedError(
            f"{type(expr).__name__} belongs to te: make a function with create_prim_func first"
        )

    def _call(self, expr: nodes.Call, mode: Mode) -> Lane:
        if isinstance(expr.op, GlobalVar):
            return self._function_call(expr, expr.op.name_hint)
        special = _SPECIAL_OPS.get(expr.op.short_name)
        if special is None:
            return self.strict(expr, mode, expr.op.short_name, expr.args)
        self.current.has_effect |= not expr.op.is_pure
        return special(self, expr, mode)

    def _function_call(self, expr: nodes.Call, name: str) -> Lane:
        args = [self.whole(arg, Mode.DATA) for arg in expr.args]
        self.current.has_effect = True

        def call(frame: Frame) -> Any:
            return self.call_function(name, [arg(frame) for arg in args])

        result = call if expr.dtype.lanes == 1 else _once(call)
        return lambda frame, lane: _as_lanes(result(frame))[lane]

    # ---- Ops that are more than a function of their operands' lanes

    def _if_then_else(self, expr: nodes.Call, mode: Mode) -> Lane:
        test = self.spread(expr.args[0], Mode.INDEX, expr.dtype.lanes)
        a, b = self.lane(expr.args[1], mode), self.lane(expr.args[2], mode)
        return self.fitted(
            expr, mode, lambda frame, lane: (a if test(frame, lane) else b)(frame, lane)
        )

    def _as_data(self, expr: nodes.Call, mode: Mode) -> Lane:
        return self.lane(expr.args[0], Mode.DATA)

    def _checked(self, expr: nodes.Call, mode: Mode) -> Lane:
        value = self.lane(expr.args[0], mode)
        holds = self.spread(expr.args[1], Mode.INDEX, expr.dtype.lanes)
        error, message = map(_text, expr.args[2:])

        def run(frame: Frame, lane: int) -> Any:
            if not holds(frame, lane):
                raise RUNTIME_ERRORS[error](message)
            return value(frame, lane)

        return self.fitted(expr, mode, run)

    def _reinterpret(self, expr: nodes.Call, mode: Mode) -> Lane:
        source, target = expr.args[0].dtype, expr.dtype
        if source.is_handle and target.is_handle:
            return self.lane(expr.args[0], mode)
        if source.is_bool or target.is_bool:
            raise UnsupportedError(f"the interpreter cannot reinterpret {source} as {target}")
        value = self.apply(
            expr.args[0],
            Mode.DATA,
            scalars.conversion(source, source),
            self.lane(expr.args[0], mode),
        )
        pack, (size, unpack, _) = codec(source).pack, codec(target)
        if source.lanes == target.lanes:
            return lambda frame, lane: unpack(pack(value(frame, lane)), 0)[0]
        data = _once(lambda frame: b"".join(pack(value(frame, i)) for i in range(source.lanes)))
        return lambda frame, lane: unpack(data(frame), lane * size)[0]

    def _nothing(self, expr: nodes.Call, mode: Mode) -> Lane:
        zero = _zero(expr.dtype)
        return lambda frame, lane: zero

    def _ret(self, expr: nodes.Call, mode: Mode) -> Lane:
        value = self.whole(expr.args[0], Mode.DATA)

        def run(frame: Frame, lane: int) -> Any:
            raise Return(value(frame))

        return run

    def _address_of(self, expr: nodes.Call, mode: Mode) -> Lane:
        element = expr.args[0]
        assert isinstance(element, nodes.BufferLoad)
        view = self.view(element.buffer)
        indices = [self.lane(index, Mode.INDEX) for index in element.indices]

        def run(frame: Frame, lane: int) -> Any:
            seen = view(frame)
            place = seen.element([index(frame, 0) for index in indices])
            return seen.base.advanced(place * seen.element_size)

        return run

    def _access_ptr(self, expr: nodes.Call, mode: Mode) -> Lane:
        size = expr.args[0].dtype.itemsize
        data, offset = self.lane(expr.args[1], mode), self.lane(expr.args[2], Mode.INDEX)
        return lambda frame, lane: as_pointer(data(frame, 0), "access_ptr").advanced(
            offset(frame, 0) * size
        )

    def _external(self, expr: nodes.Call, mode: Mode) -> Lane:
        """Only the maths of libm and LLVM: other foreign code has no meaning here."""
        symbol, args = _text(expr.args[0]), expr.args[1:]
        if symbol.startswith("llvm.vector.reduce.or.") and expr.dtype.is_bool:
            lanes = self.whole(args[0], Mode.DATA)
            return lambda frame, lane: any(lanes(frame))
        is_on_floats = args and args[0].dtype.is_float
        function, count = externals.float_function(symbol, len(args) if is_on_floats else 0)
        operands = [self.lane(arg, Mode.DATA) for arg in args[:count]]
        return self.apply(expr, Mode.DATA, function, *operands)


def _unchanged(value: Any) -> Any:
    return value


def _zero(dtype: DataType) -> float:
    return 0.0 if dtype.is_float else 0


def _text(expr: Expr) -> str:
    assert isinstance(expr, nodes.StringImm)
    return expr.value


def _as_lanes(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _cached(compute: Lane) -> Lane:
    def run(frame: Frame, lane: int) -> Any:
        key = compute, lane
        if key not in frame.cache:
            frame.cache[key] = compute(frame, lane)
        return frame.cache[key]

    return run


def _once(compute: Whole) -> Whole:
    def run(frame: Frame) -> Any:
        if compute not in frame.cache:
            frame.cache[compute] = compute(frame)
        return frame.cache[compute]

    return run


_COMPILERS: dict[type[Node], Callable[[Expressions, Any, Mode], Lane]] = {
    **dict.fromkeys(nodes.Binary.__subclasses__(), Expressions._binary),
    **dict.fromkeys((nodes.IntImm, nodes.FloatImm, nodes.StringImm), Expressions._constant),
    **dict.fromkeys((nodes.Var, nodes.SizeVar), Expressions._var),
    **dict.fromkeys((nodes.And, nodes.Or), Expressions._logical),
    **dict.fromkeys((nodes.Reduce, nodes.ProducerLoad), Expressions._tensor_expression),
    nodes.Cast: Expressions._cast,
    nodes.Not: Expressions._not,
    nodes.Select: Expressions._select,
    nodes.BufferLoad: Expressions._load,
    nodes.Ramp: Expressions._ramp,
    nodes.Broadcast: Expressions._broadcast,
    nodes.Shuffle: Expressions._shuffle,
    nodes.Let: Expressions._let,
    nodes.Call: Expressions._call,
}

_SPECIAL_OPS: dict[str, Callable[[Expressions, nodes.Call, Mode], Lane]] = {
    "if_then_else": Expressions._if_then_else,
    "as_data": Expressions._as_data,
    "checked": Expressions._checked,
    "reinterpret": Expressions._reinterpret,
    "ret": Expressions._ret,
    "address_of": Expressions._address_of,
    "tvm_access_ptr": Expressions._access_ptr,
    **dict.fromkeys(
        ("undef", "assume", "type_annotation", "tvm_storage_sync"), Expressions._nothing
    ),
    **dict.fromkeys(
        ("call_extern", "call_pure_extern", "call_llvm_intrin", "call_llvm_pure_intrin"),
        Expressions._external,
    ),
}
