"""Writes the instructions of one LLVM function.

LLVM's optimiser does not run, so the writer does the two things that matter: an instruction is
written once, and it is written before the outermost loop that it does not depend on.
"""

from libc.string cimport memcpy


cdef class Scope:
    """A loop body or a branch. Its text joins its parent's when it closes.

    Until then the parent can still grow, and that is how instructions are hoisted.
    """


cdef class Value:
    cdef str typed(self):
        return f"{self.type} {self.text}"


cdef dict type_names = {}


cdef str llvm_type(DataType dtype):
    """16-bit floats are only bits here: their arithmetic has been expanded."""
    if dtype not in type_names:
        element = "ptr" if dtype.is_handle else f"i{dtype.bits}" if dtype.bits else "void"
        if dtype.is_float and dtype.bits > 16:
            element = "float" if dtype.bits == 32 else "double"
        type_names[dtype] = vector_type(element, dtype.lanes)
    return type_names[dtype]


cdef str vector_type(str element, int lanes):
    return element if lanes == 1 else f"<{lanes} x {element}>"


cdef int lanes_in(str type) except -1:
    return int(type[1:type.index(" ")]) if type[0] == "<" else 1


cdef str element_of(str type):
    return type[type.rindex(" ") + 1:-1] if type[0] == "<" else type


cdef dict FLOAT_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64", "ptr": "p0"}


cdef str suffix(str type):
    """How the name of an overloaded intrinsic spells a type."""
    element = FLOAT_SUFFIXES.get(element_of(type), element_of(type))
    return f"v{lanes_in(type)}{element}" if type[0] == "<" else element


cdef Value value_of(str type, str text, Scope scope):
    cdef Value value = Value.__new__(Value)
    value.type, value.text, value.scope = type, text, scope
    return value


cdef Value literal(str type, object text):
    """A constant, in every lane."""
    if type[0] == "<" and text not in ("poison", "zeroinitializer"):
        return value_of(type, f"splat ({element_of(type)} {text})", None)
    return value_of(type, str(text), None)


cdef Value float_literal(str type, double number):
    cdef unsigned long long bits
    memcpy(&bits, &number, 8)
    return literal(type, f"0x{bits:016X}")


cdef Value sequence_literal(str element, object numbers):
    text = ", ".join([f"{element} {number}" for number in numbers])
    return value_of(f"<{len(numbers)} x {element}>", f"<{text}>", None)


cdef class Writer:
    def __init__(self, module):
        self.module = module
        self.scopes, self.allocas, self.known = [], [], {}

    # ---- Blocks and scopes

    cdef str fresh(self, str prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    cdef int line(self, str text) except -1:
        self.scope.lines.append(text)
        return 0

    cdef int start_block(self, str label) except -1:
        self.scope.label = label
        return self.line(f"{label}:")

    cdef Scope open(self, str label, object stmt, bint is_loop):
        self.scope = Scope.__new__(Scope)
        self.scope.lines, self.scope.label, self.scope.depth = [], label, len(self.scopes)
        self.scope.is_open, self.scope.is_loop, self.scope.stmt = True, is_loop, stmt
        self.scopes.append(self.scope)
        return self.scope

    cdef str close(self):
        """The scope's text, without its first label."""
        cdef Scope closed = self.scopes.pop()
        closed.is_open = False
        self.scope = self.scopes[-1] if self.scopes else None
        return "\n".join(closed.lines)

    # ---- Instructions

    cdef Value here(self, str type, str text):
        """An instruction that must run at this very place."""
        cdef Value value = value_of(type, self.fresh("%v"), self.scope)
        self.line(text if type == "void" else f"{value.text} = {text}")
        return value

    cdef Value pure(self, str type, str text, tuple operands, int depth=0, object era=None):
        """An instruction that may run as early as its operands and `depth` allow.

        It stands for an earlier one with the same text and `era`.
        """
        key = text if era is None else (text, era)
        cdef Value operand, value = self.known.get(key)
        if value is not None and value.scope.is_open:
            return value
        for operand in operands:
            if operand.scope is not None:
                depth = max(depth, operand.scope.depth)
        while depth < self.scope.depth and not (<Scope>self.scopes[depth + 1]).is_loop:
            depth += 1  # leaving a branch gains nothing, unless that leaves a loop too
        cdef Scope home = self.scopes[depth]
        value = self.known[key] = value_of(type, self.fresh("%v"), home)
        home.lines.append(f"{value.text} = {text}")
        return value

    cdef Value variable(self, str type):
        """A pointer to room on the stack."""
        cdef Value value = value_of("ptr", self.fresh("%s"), None)
        self.allocas.append(f"{value.text} = alloca {type}")
        return value

    cdef Value operation(self, str opcode, Value a, Value b):
        return self.pure(a.type, f"{opcode} {a.type} {a.text}, {b.text}", (a, b))

    cdef Value compare(self, str opcode, Value a, Value b):
        type = vector_type("i1", lanes_in(a.type))
        return self.pure(type, f"{opcode} {a.type} {a.text}, {b.text}", (a, b))

    cdef Value choose(self, Value condition, Value a, Value b):
        text = f"select {condition.typed()}, {a.typed()}, {b.typed()}"
        return self.pure(a.type, text, (condition, a, b))

    cdef Value convert(self, str opcode, Value value, str type):
        if value.type == type:
            return value
        return self.pure(type, f"{opcode} {value.typed()} to {type}", (value,))

    cdef str call_text(self, str name, str type, tuple args):
        symbol = self.module.declare(name, type, tuple([(<Value>arg).type for arg in args]))
        return f"call {type} {symbol}({', '.join([(<Value>arg).typed() for arg in args])})"

    cdef Value intrinsic(self, str name, str type, tuple args):
        return self.pure(type, self.call_text(f"llvm.{name}.{suffix(type)}", type, args), args)

    # ---- Lanes

    cdef Value splat(self, Value scalar, int lanes):
        if lanes_in(scalar.type) == lanes:
            return scalar
        cdef str type = vector_type(scalar.type, lanes)
        if scalar.text[0] not in "%@":
            return literal(type, scalar.text)
        first = self.pure(type, f"insertelement {type} poison, {scalar.typed()}, i32 0", (scalar,))
        mask = f"<{lanes} x i32> zeroinitializer"
        return self.pure(type, f"shufflevector {first.typed()}, {type} poison, {mask}", (first,))

    cdef Value shuffle(self, Value a, Value b, object lanes):
        """Picks from `a` followed by `b`, which has the same type or is None."""
        if b is None:
            b = literal(a.type, "poison")
        text = f"shufflevector {a.typed()}, {b.typed()}, {sequence_literal('i32', lanes).typed()}"
        return self.pure(f"<{len(lanes)} x {element_of(a.type)}>", text, (a, b))

    cdef Value lane(self, Value vector, int index):
        if vector.type[0] != "<":
            return vector
        text = f"extractelement {vector.typed()}, i32 {index}"
        return self.pure(element_of(vector.type), text, (vector,))

    cdef Value join(self, list scalars):
        if len(scalars) == 1:
            return scalars[0]
        cdef Value scalar = scalars[0]
        cdef Value vector = literal(vector_type(scalar.type, len(scalars)), "poison")
        for index, scalar in enumerate(scalars):
            text = f"insertelement {vector.typed()}, {scalar.typed()}, i32 {index}"
            vector = self.pure(vector.type, text, (vector, scalar))
        return vector

    cdef Value any_lane(self, Value mask):
        if mask.type == "i1":
            return mask
        cdef Value bits = self.convert("bitcast", mask, f"i{lanes_in(mask.type)}")
        return self.compare("icmp ne", bits, literal(bits.type, 0))
