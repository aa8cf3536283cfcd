"""The instructions for each operation on values. None of them can trap or give poison."""

from libc.math cimport isnan, ldexp

from tensorir._core.emit.writer cimport float_literal, literal, llvm_type, vector_type
from tensorir._core.ir.nodes cimport *

from tensorir._core.errors import InternalError, UnsupportedError

# For floats, signed integers, unsigned integers and bools
cdef dict OPCODES = {
    <int>ADD: ("fadd", "add", "add", "or"),
    <int>SUB: ("fsub", "sub", "sub", None),
    <int>MUL: ("fmul", "mul", "mul", "and"),
    <int>DIV: ("fdiv", "sdiv", "udiv", None),
    <int>MOD: (None, "srem", "urem", None),
    <int>MIN: ("fcmp olt", "smin", "umin", "and"),
    <int>MAX: ("fcmp ogt", "smax", "umax", "or"),
    <int>EQUAL: ("fcmp oeq", "icmp eq", "icmp eq", "icmp eq"),
    <int>NOT_EQUAL: ("fcmp une", "icmp ne", "icmp ne", "icmp ne"),
    <int>LESS: ("fcmp olt", "icmp slt", "icmp ult", "icmp ult"),
    <int>LESS_EQUAL: ("fcmp ole", "icmp sle", "icmp ule", "icmp ule"),
    <int>GREATER: ("fcmp ogt", "icmp sgt", "icmp ugt", "icmp ugt"),
    <int>GREATER_EQUAL: ("fcmp oge", "icmp sge", "icmp uge", "icmp uge"),
    <int>AND: (None, None, None, "and"),
    <int>OR: (None, None, None, "or"),
}
cdef dict BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
cdef dict INTRINSICS = {
    "sqrt": "sqrt", "fabs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "trunc",
    "round": "nearbyint", "nearbyint": "nearbyint", "copysign": "copysign", "fma": "fmuladd",
    "popcount": "ctpop",
}


cdef Expr scalar_of(Expr expr):
    return (<Broadcast>expr).value if expr.tag == BROADCAST else expr


cdef str opcode_for(int tag, DataType dtype):
    cdef int column = 0 if dtype.is_float else 1 if dtype.is_signed else 3 if dtype.is_bool else 2
    return OPCODES[tag][column]


cdef Value emit_binary(Writer writer, Binary node, Value a, Value b):
    cdef DataType dtype = node.a.dtype
    if dtype.is_float and (dtype.bits == 16 or MOD <= node.tag <= FLOOR_MOD):
        raise InternalError(f"{type(node).__name__} on {dtype} was not expanded")
    if is_comparison(node):
        return writer.compare(opcode_for(node.tag, dtype), a, b)
    if DIV <= node.tag <= FLOOR_MOD and dtype.is_integer:
        a = divide(writer, node, a, b)
        # This hides an index from LLVM's analysis of loops, which is slow on chains of divisions.
        return writer.pure(a.type, f"freeze {a.typed()}", (a,)) if a.type == "i64" else a
    if (node.tag == MIN or node.tag == MAX) and dtype.is_integer:
        return writer.intrinsic(opcode_for(node.tag, dtype), a.type, (a, b))
    if (node.tag == MIN or node.tag == MAX) and dtype.is_float:
        return float_extremum(writer, node, a, b)
    return writer.operation(opcode_for(node.tag, dtype), a, b)


cdef bint is_number(Expr expr) noexcept:
    return scalar_of(expr).tag == FLOAT_IMM and not isnan((<FloatImm>scalar_of(expr)).value)


cdef Value float_extremum(Writer writer, Binary node, Value a, Value b):
    """The select is one min or max instruction, which keeps a NaN in `a`; one in `b` is tested."""
    if is_number(node.a):
        a, b = b, a
    cdef Value result = writer.choose(writer.compare(opcode_for(node.tag, node.dtype), b, a), b, a)
    if is_number(node.a) or is_number(node.b):
        return result
    return writer.choose(writer.compare("fcmp uno", b, b), b, result)


cdef Value divide(Writer writer, Binary node, Value a, Value b):
    cdef DataType dtype = node.dtype
    cdef bint wants_quotient = node.tag == DIV or node.tag == FLOOR_DIV
    cdef bint floors = node.tag >= FLOOR_DIV
    divisor = scalar_of(node.b).value if scalar_of(node.b).tag == INT_IMM else 0
    if divisor > 0 and divisor & (divisor - 1) == 0 and (floors or not dtype.is_signed):
        if not wants_quotient:
            return writer.operation("and", a, literal(a.type, divisor - 1))
        shift = literal(a.type, divisor.bit_length() - 1)
        return writer.operation("ashr" if dtype.is_signed else "lshr", a, shift)
    cdef Value one = literal(a.type, 1), zero = literal(a.type, 0), safe = b
    if divisor in (0, -1):
        # Zero has been checked wherever it counts, and -1 would trap on the lowest integer.
        if dtype.is_signed:
            negates = writer.compare("icmp eq", b, literal(a.type, -1))
            a = writer.choose(negates, writer.operation("sub", zero, a), a)
            would_trap = writer.compare("icmp ule", writer.operation("add", b, one), one)
            safe = writer.choose(would_trap, one, b)
        else:
            safe = writer.intrinsic("umax", a.type, (b, one))
    cdef Value result = writer.operation(opcode_for(DIV if wants_quotient else MOD, dtype), a, safe)
    if not floors or not dtype.is_signed:
        return result
    cdef Value rest = writer.operation("srem", a, safe)
    cdef Value is_off = writer.compare("icmp slt", rest, zero)
    if divisor <= 0:
        is_off = writer.operation(
            "and", writer.compare("icmp slt", writer.operation("xor", rest, safe), zero),
            writer.compare("icmp ne", rest, zero),
        )
    if wants_quotient:
        return writer.operation("add", result, writer.convert("sext", is_off, a.type))
    return writer.choose(is_off, writer.operation("add", rest, safe), rest)


cdef Value emit_cast(Writer writer, Value value, DataType source, DataType target):
    cdef str type = llvm_type(target), half = vector_type("half", target.lanes)
    if source.is_handle or target.is_handle:
        if source.is_float or target.is_float or source.is_bool or target.is_bool:
            raise UnsupportedError(f"cannot cast {source} to {target}")
        return writer.convert("ptrtoint" if source.is_handle else "inttoptr", value, type)
    if source.is_float and source.bits == 16:
        return writer.convert("fpext", writer.convert("bitcast", value, half), type)
    if target.is_float and target.bits == 16:
        # Or LLVM could merge two roundings into one from float64, which needs a library.
        value = writer.intrinsic("arithmetic.fence", value.type, (value,))
        return writer.convert("bitcast", writer.convert("fptrunc", value, half), type)
    if target.is_bool:
        zero = literal(value.type, "zeroinitializer")
        return writer.compare(opcode_for(NOT_EQUAL, source), value, zero)
    if source.is_float and target.is_float:
        return writer.convert("fpext" if target.bits > source.bits else "fptrunc", value, type)
    if target.is_float:
        return writer.convert("sitofp" if source.is_signed else "uitofp", value, type)
    if source.is_float:
        return saturate(writer, value, target)
    if target.bits < source.bits:
        return writer.convert("trunc", value, type)
    return writer.convert("sext" if source.is_signed else "zext", value, type)


cdef Value saturate(Writer writer, Value value, DataType target):
    """By hand, since x86 runs llvm.fptosi.sat one lane at a time."""
    cdef str type = llvm_type(target)
    cdef Value result, lowest = float_literal(value.type, target.lowest)
    cdef Value clamped = writer.choose(writer.compare("fcmp ogt", value, lowest), value, lowest)
    if target.bits < 32:
        highest = float_literal(value.type, target.highest)
        clamped = writer.choose(writer.compare("fcmp olt", clamped, highest), clamped, highest)
        result = writer.convert("fptosi", clamped, vector_type("i32", target.lanes))
        result = writer.convert("trunc", result, type)
    else:
        limit = float_literal(value.type, ldexp(1, target.bits - target.is_signed))
        result = writer.choose(
            writer.compare("fcmp oge", value, limit),
            literal(type, target.highest if target.is_signed else -1),
            writer.convert("fptosi" if target.is_signed else "fptoui", clamped, type),
        )
    if not target.is_signed:
        return result
    return writer.choose(writer.compare("fcmp uno", value, value), literal(type, 0), result)


cdef Value emit_builtin(Writer writer, Call node, tuple args):
    cdef str name = node.op.short_name
    cdef DataType dtype = node.dtype
    cdef Value a = args[0]
    cdef str type = llvm_type(dtype)
    if name in INTRINSICS:
        return writer.intrinsic(INTRINSICS[name], type, args)
    if name in BITWISE:
        return writer.operation(BITWISE[name], a, args[1])
    if name == "bitwise_not":
        return writer.operation("xor", a, literal(type, -1))
    if name == "isnan":
        return writer.compare("fcmp uno", a, a)
    if name == "clz":
        return writer.intrinsic("ctlz", type, (a, literal("i1", 0)))
    if name == "reinterpret":
        opcode = "ptrtoint" if a.type == "ptr" else "inttoptr" if type == "ptr" else "bitcast"
        return writer.convert(opcode, a, type)
    if name != "shift_left" and name != "shift_right":
        raise UnsupportedError(f"this target has no {name}")
    # A count that is negative or past the width shifts every bit out.
    cdef Value count = args[1], last = literal(type, dtype.bits - 1)
    opcode = "shl" if name == "shift_left" else "ashr" if dtype.is_signed else "lshr"
    cdef Expr amount = scalar_of(node.args[1])
    if amount.tag == INT_IMM and 0 <= amount.value < dtype.bits:
        return writer.operation(opcode, a, count)
    if opcode == "ashr":
        return writer.operation(opcode, a, writer.intrinsic("umin", type, (count, last)))
    shifted = writer.operation(opcode, a, count)
    return writer.choose(writer.compare("icmp ule", count, last), shifted, literal(type, 0))
