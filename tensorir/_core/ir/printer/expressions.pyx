"""Prints expressions, buffers and attribute values.

The parser's operators fold constants, so a node that they would fold is spelled as its
constructor: `T.Add(x, 0)`.
"""

from libc.math cimport isfinite, isnan, signbit

from tensorir._core.ir.build cimport int_imm
from tensorir._core.ir.dtype cimport BOOL, INT32, INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.printer.scopes cimport Name, quoted

from collections.abc import Mapping

cdef enum:
    MAX_HEIGHT = 32  # well inside the 200 parentheses that Python's parser takes
    MAX_REPEATED_LENGTH = 200

cdef enum:  # Python's precedences
    LOWEST, EITHER, BOTH, NEGATION, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT
    UNARY, ATOM

# From ADD to OR. An operator without a precedence is a function.
cdef list OPERATORS = [
    ("+", SUM), ("-", SUM), ("*", PRODUCT), ("truncdiv", 0), ("truncmod", 0), ("//", PRODUCT),
    ("%", PRODUCT), ("min", 0), ("max", 0),
    *[(symbol, COMPARISON) for symbol in ("==", "!=", "<", "<=", ">", ">=")],
    ("and", BOTH), ("or", EITHER),
]
cdef dict BITWISE = {
    BITWISE_OR: ("|", BIT_OR), BITWISE_XOR: ("^", BIT_XOR), BITWISE_AND: ("&", BIT_AND),
    SHIFT_LEFT: ("<<", SHIFT), SHIFT_RIGHT: (">>", SHIFT),
}
cdef Op POW = get_op("pow"), STORAGE_SYNC = get_op("tvm_storage_sync")

ITER_TYPES = ("DataPar", "ThreadIndex", "CommReduce", "Ordered", "Opaque")


cdef inline bint is_constant(Expr node) noexcept:
    return INT_IMM <= node.tag <= STRING_IMM


cdef inline bint is_python_int(Expr node) noexcept:
    return node.tag == INT_IMM and node.dtype is INT32


cdef inline bint is_index(Expr node) noexcept:
    return node.dtype is INT32 or node.dtype is INT64


cdef str float_text(double value, DataType dtype):
    """The shortest decimal that `dtype` rounds to `value`; a string for infinity and NaN."""
    if not isfinite(value):
        return f'"{"-" if signbit(value) else ""}{"nan" if isnan(value) else "inf"}"'
    cdef int digits
    if dtype is not None and dtype.bits < 64 and not (abs(value) < 1e6 and value == <int>value):
        for digits in range(1, 10):
            shorter = float(format(value, f".{digits}g"))
            if dtype.round(shorter) == value:
                return repr(shorter)
    return repr(value)


cdef str constant(Expr node):
    if node.tag == STRING_IMM:
        return quoted((<StringImm>node).value)
    if node.tag == FLOAT_IMM:
        return f"T.{node.dtype}({float_text((<FloatImm>node).value, node.dtype)})"
    if node.dtype is INT32:
        return f"{(<IntImm>node).number}"
    return f"T.{node.dtype}({bool(node) if node.dtype is BOOL else node.value})"


cdef bint survives_operator(Binary node) except -1:
    """Whether Python's operator on the printed operands gives this very node."""
    cdef Expr a = node.a, b = node.b
    if a.dtype.is_bool and is_arithmetic(node):
        return False
    if not is_constant(a) and not is_constant(b):
        return True
    if a.dtype.is_handle or (is_python_int(a) and is_python_int(b)):
        return False
    return not (DIV <= node.tag <= FLOOR_MOD and is_int(b, 0)) and fold(node.tag, a, b) is node


cdef bint survives_function(Call node) except -1:
    """The same for `T.<name>(...)`."""
    cdef Op op = node.op
    if op is IF_THEN_ELSE_OP:
        return not is_constant(node.args[0]) and not node.dtype.is_handle
    if op is POW:
        return not is_constant(node.args[1]) or not (
            node.args[1].value in (1, 2, 3) or (node.dtype.is_integer and node.args[1].value < 0)
        )
    if op is REINTERPRET or op is RET:
        return (node.args[0].dtype is node.dtype) == (op is RET)
    if op is ASSUME or op is STORAGE_SYNC:
        return node.dtype is (BOOL if op is ASSUME else INT32)
    return not (op.signature[0] == "B" and node.dtype.is_bool)


cdef bint has_own_pointer(Buffer buffer) except -1:
    """Whether its data has the type that a new buffer's would."""
    cdef Type element = (<PointerType>buffer.data.type_annotation).element_type
    return element.tag == PRIM_TYPE and (<PrimType>element).dtype is buffer.dtype


cdef DataType index_type(Buffer buffer):
    return (<Expr>buffer.shape[0]).dtype if buffer.shape else INT32


cdef bint has_no_offset(Buffer buffer) except -1:
    return is_int(buffer.elem_offset, 0) and buffer.elem_offset.dtype is index_type(buffer)


cdef class ExprPrinter(Scopes):
    def __cinit__(self):
        self.callees, self.shared = {}, set()

    cdef reset(self):
        Scopes.reset(self)
        self.printed_long = set()

    cdef str expr(self, Expr node, int context=LOWEST):
        """The text of `node`, in parentheses if it binds less tightly than `context`."""
        if node.tag == VAR:
            return self.variable(<Var>node)
        if node.tag <= STRING_IMM:
            return constant(node)
        known = self.names.get(node)
        if known is not None:
            return self.use(<Name>known)
        cdef Py_ssize_t outer_level = self.level
        cdef int outer_height = self.height
        self.level = self.height = 0
        self.precedence = ATOM
        cdef str text = self.compound(node)
        self.height += 1
        if len(text) > MAX_REPEATED_LENGTH and node not in self.shared:
            if node in self.printed_long:
                self.needs_retry |= not self.shared  # to name it at its first use too
                self.shared.add(node)
            self.printed_long.add(node)
        if self.height >= MAX_HEIGHT or (self.shared and node in self.shared):
            text = self.name_outside(node, "t", self.level, f"T.meta_var({text})")
            self.height = 0
        elif self.precedence < context:
            text = f"({text})"
        self.level = max(self.level, outer_level)
        self.height = max(self.height, outer_height)
        self.precedence = ATOM
        return text

    cdef str exprs(self, tuple nodes):
        return ", ".join([self.expr(<Expr>node) for node in nodes])

    cdef str compound(self, Expr node):
        """Sets `precedence` unless the text is an atom."""
        cdef int tag = node.tag
        cdef BufferLoad load
        if ADD <= tag <= OR:
            return self.binary(<Binary>node)
        if tag == BUFFER_LOAD:
            load = <BufferLoad>node
            if load.predicate is None:
                return self.element(load.buffer, load.indices)
            return (f"{self.buffer(load.buffer)}.vload([{self.exprs(load.indices)}], "
                    f"predicate={self.expr(load.predicate)})")
        if tag == CALL:
            return self.call(<Call>node)
        if tag == CAST:
            return f'T.Cast("{node.dtype}", {self.expr((<Cast>node).value)})'
        if tag == NOT:
            if (<Not>node).a.tag == NOT or is_constant((<Not>node).a):
                return f"T.Not({self.expr((<Not>node).a)})"
            text = "not " + self.expr((<Not>node).a, NEGATION)
            self.precedence = NEGATION
            return text
        if tag == SELECT:
            return f"T.Select({self.exprs((node.condition, node.true_value, node.false_value))})"
        if tag == RAMP:
            return f"T.Ramp({self.exprs((node.base, node.stride))}, {node.lanes})"
        if tag == BROADCAST:
            return f"T.Broadcast({self.expr(node.value)}, {node.lanes})"
        if tag == SHUFFLE:
            return f"T.Shuffle([{self.exprs(node.vectors)}], [{self.exprs(node.indices)}])"
        if tag == LET:
            binding = f"{self.variable(node.var)}: {self.expr(node.value)}"
            return f"T.Let({self.expr(node.body)}, where={{{binding}}})"
        if tag == PRODUCER_LOAD:
            return f"{node.producer.name}[{self.exprs(node.indices) or '()'}]"
        return (
            f"T.reduce({self.reducer(node.combiner)}, source=[{self.exprs(node.source)}], "
            f"init=[{self.exprs(node.init)}], axis={self.value(node.axis)}, "
            f"condition={self.expr(node.condition)}, value_index={node.value_index})"
        )

    cdef str infix(self, Expr a, str symbol, Expr b, int precedence):
        left = self.expr(a, precedence + (precedence == COMPARISON))
        text = f"{left} {symbol} {self.expr(b, precedence + 1)}"
        self.precedence = precedence
        return text

    cdef str binary(self, Binary node):
        symbol, precedence = <tuple>OPERATORS[node.tag - ADD]
        if not survives_operator(node):
            symbol, precedence = type(node).__name__, 0
        elif node.tag == DIV and node.dtype.is_float:
            symbol, precedence = "/", PRODUCT
        if precedence:
            return self.infix(node.a, symbol, node.b, precedence)
        return f"T.{symbol}({self.expr(node.a)}, {self.expr(node.b)})"

    cdef str call(self, Call node):
        if isinstance(node.op, GlobalVar):
            spelling, dtype = self.callees.get(node.op, (None, None))
            if dtype is node.dtype:
                return f"{spelling}({self.exprs(node.args)})"
            return f'T.Call("{node.dtype}", {self.value(node.op)}, [{self.exprs(node.args)}])'
        cdef Op op = node.op
        if not survives_function(node):
            return f'T.call_intrin("{node.dtype}", "{op.name}", {self.exprs(node.args)})'
        if op in BITWISE and not (is_python_int(node.args[0]) and is_python_int(node.args[1])):
            symbol, precedence = BITWISE[op]
            return self.infix(node.args[0], symbol, node.args[1], precedence)
        arguments = self.exprs(node.args)
        if op.signature[-1] == "_" and op is not RET and op is not ASSUME and (
            op is not STORAGE_SYNC
        ):
            arguments = f'"{node.dtype}", {arguments}' if arguments else f'"{node.dtype}"'
        return f"T.{op.short_name}({arguments})"

    # ---- Buffers

    cdef str element(self, Buffer buffer, tuple indices):
        name = self.buffer(buffer)
        if not indices:
            return f"{name}[()]"
        cdef Expr last = indices[-1]
        cdef Ramp ramp = <Ramp>last if last.tag == RAMP else None
        # A slice repeats its base, so slices in there would double the text at each level.
        if ramp is None or not is_int(ramp.stride, 1) or contains(ramp.base, RAMP) or (
            not is_index(ramp.base)
        ):
            return f"{name}[{self.exprs(indices)}]"
        parts = [self.expr(index) for index in indices[:-1]]
        parts.append(self.bounds(ramp.base, int_imm(ramp.base.dtype, ramp.lanes), ":"))
        return f"{name}[{', '.join(parts)}]"

    cdef str bounds(self, Expr start, Expr extent, str separator):
        """A start and a stop, from which the parser's `extent_between` gets `extent` back."""
        cdef Expr stop = fold(ADD, start, extent)
        if extent.tag == SUB and start.tag == INT_IMM and is_index(start) and not is_int(start, 0):
            if (<Binary>extent).a.tag == VAR and (<Binary>extent).b is start:
                stop = (<Binary>extent).a
        return f"{self.expr(start)}{separator}{self.expr(stop)}"

    cdef str region(self, BufferRegion node):
        cdef Range axis
        name = self.buffer(node.buffer)
        parts = [
            self.expr(axis.min) if is_int(axis.extent, 1)
            else self.bounds(axis.min, axis.extent, ":")
            for axis in node.region
        ]
        return f"{name}[{', '.join(parts) or '()'}]"

    cdef str buffer(self, Buffer node):
        known = self.names.get(node)
        if known is not None:
            return self.use(<Name>known)
        if self.is_fragment:
            name = self.name_outside(node, node.name, 0, None)
            if node.data not in self.names:
                self.alias(node.data, f"{name}.data")
            return name
        cdef Py_ssize_t outer_level = self.level
        self.level = 0
        declaration = f"T.Buffer({self.buffer_arguments(node, REFERS)})"
        name = self.name_outside(node, node.name, self.level, declaration)
        self.level = max(self.level, outer_level)
        return name

    cdef str buffer_arguments(self, Buffer node, BufferUse use, bint with_dtype=False):
        """What declares the buffer. `define_buffer` then names the variables left unsaid here."""
        parts = [f"({self.exprs(node.shape)}{',' if len(node.shape) == 1 else ''})"]
        if with_dtype or node.dtype != "float32":
            parts.append(f'"{node.dtype}"')
        defines_data = use != REFERS and has_own_pointer(node)
        if not (defines_data and self.is_new(node.data, use == ALLOCATES)):
            parts.append(f"data={self.variable(node.data)}")
        elif node.scope() != "global":
            parts.append(f"scope={quoted(node.scope())}")
        if node.strides:
            parts.append(f"strides=({self.exprs(node.strides)}{',' * (len(node.strides) == 1)})")
        cdef Expr offset = node.elem_offset
        cdef bint defines_offset = (
            use == MATCHES and offset.tag == VAR and offset.dtype is index_type(node)
            and self.is_new(<Var>offset, False)
        )
        if not defines_offset and (node.offset_factor != 1 or not has_no_offset(node)):
            is_ambiguous = is_python_int(offset) and index_type(node) is not INT32
            text = self.expr(offset)
            parts.append(f"elem_offset=T.int32({text})" if is_ambiguous else f"elem_offset={text}")
        if node.data_alignment != 64:
            parts.append(f"align={node.data_alignment}")
        if defines_offset or node.offset_factor != 1:
            parts.append(f"offset_factor={node.offset_factor}")
        return ", ".join(parts)

    cdef str define_buffer(self, Buffer node):
        name = self.name(node, node.name)
        if node.data not in self.names:
            self.alias(node.data, f"{name}.data")
        if node.elem_offset.tag == VAR and node.elem_offset not in self.names:
            self.alias(<Var>node.elem_offset, f"{name}.elem_offset")
        return name

    # ---- The rest

    cdef str span(self, Range node):
        return f"T.Range({self.bounds(node.min, node.extent, ', ')})"

    cdef str iter_var(self, IterVar node):
        kind = ITER_TYPES[node.iter_type] if 0 <= node.iter_type < 5 else node.iter_type
        return (f"T.iter_var({self.variable(node.var)}, {self.value(node.dom)}, "
                f"{self.value(kind)}, {quoted(node.thread_tag)})")

    cdef str reducer(self, CommReducer node):
        cdef tuple operands = node.lhs + node.rhs
        cdef Py_ssize_t outer_level = self.level
        identity = f"[{self.exprs(node.identity_element)}]"
        if any([var in self.hoisted for var in operands]):
            return (f"T.CommReducer([{self.exprs(node.lhs)}], [{self.exprs(node.rhs)}], "
                    f"[{self.exprs(node.result)}], {identity})")
        self.open()
        names = ", ".join([self.define(var, self.is_fragment) for var in operands])
        result = self.exprs(node.result)
        if self.close():  # lines, which a lambda cannot hold
            for var in operands:
                self.hoist(var)
        self.level = max(outer_level, min(self.level, len(self.stack) - 1))
        if len(node.result) != 1:
            result = f"({result})"
        return f"T.comm_reducer(lambda {names}: {result}, {identity})"

    cdef str value(self, item):
        """Anything that an attribute can hold, statements apart."""
        if isinstance(item, Expr):
            return self.expr(item)
        if isinstance(item, str):
            return quoted(str(item))
        if isinstance(item, float):
            text = float_text(item, None)
            return text if isfinite(item) else f"float({text})"
        if isinstance(item, (list, tuple)):
            return f"[{', '.join([self.value(part) for part in item])}]"
        if not isinstance(item, Node):
            if isinstance(item, Mapping):
                pairs = [f"{self.value(key)}: {self.value(item[key])}" for key in item]
                return f"{{{', '.join(pairs)}}}"
            if type(item).__name__ == "Target":  # which lies above this layer
                return f"T.target({quoted(str(item))})"
            return str(item) if isinstance(item, int) else repr(item)
        cdef int tag = (<Node>item).tag
        if tag == BUFFER:
            return self.buffer(item)
        if tag == BUFFER_REGION:
            return f"T.BufferRegion({self.buffer(item.buffer)}, {self.value(item.region)})"
        if tag == RANGE:
            return self.span(item)
        if tag == ITER_VAR:
            return self.iter_var(item)
        if tag == COMM_REDUCER:
            return self.reducer(item)
        if tag == GLOBAL_VAR:
            return f"I.GlobalVar({quoted(item.name_hint)})"
        if tag == PRIM_TYPE:
            return f'I.PrimType("{item.dtype}")'
        if tag == POINTER_TYPE:
            return f"I.PointerType({self.value(item.element_type)}, {quoted(item.storage_scope)})"
        return f"<{type(item).__name__}>"
