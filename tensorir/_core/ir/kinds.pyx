"""The table of node kinds: the fields of each, in storage order, with their roles.

Walking, rebuilding, equality, hashing, pickling and the Python constructors all follow from it.
"""

from tensorir._core.ir.dtype cimport BOOL, FLOAT32, INT32, INT64, DataType, as_dtype
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport get_op
from tensorir._core.ir.type_rules cimport rule_for

import numbers
import operator
from types import MappingProxyType

import numpy

from tensorir._core.errors import IRTypeError, IRValueError, LimitError
from tensorir._core.ir import nodes

KINDS = {}  # class -> its fields

cdef object REQUIRED = object()
cdef object DERIVED = object()  # no constructor takes it: the type rule sets it


cdef class Field:
    """`convert(value, node)` makes what a user passes into what the node stores."""

    cdef readonly str name
    cdef readonly int role
    cdef readonly type cls
    cdef readonly bint optional, is_list
    cdef object conversion, default

    def convert(self, value, Node node):
        if value is None and self.default is not REQUIRED and self.default is not DERIVED:
            value = self.default
        if self.role > BINDER:
            return self.conversion(value)
        if value is None:
            return None  # `seal` says whether that may be
        if not self.is_list:
            value = self.item(value, node)
            if type(value) is tuple:
                raise IRTypeError(f"{type(node).__name__}.{self.name} takes one value, not a tuple")
            return value
        if not isinstance(value, (list, tuple)):
            raise IRTypeError(
                f"{type(node).__name__}.{self.name} must be a list, not {type(value).__name__}"
            )
        return tuple([self.item(item, node) for item in value])

    cdef object item(self, value, Node node):
        if self.cls is not Expr or isinstance(value, Expr):
            return value
        # A Python int is a bound in the type of the loop that it bounds.
        if node.tag == FOR and type(value) is int and isinstance((<For>node).loop_var, Var):
            if (<For>node).loop_var.dtype.is_integer:
                return IntImm((<For>node).loop_var.dtype, value)
        return as_node(value)


cpdef object as_node(value):
    """The expression for a Python or NumPy scalar, a string or an IterVar. Others pass through."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, IterVar):
        return (<IterVar>value).var
    if isinstance(value, numpy.generic) and not isinstance(value, str):
        dtype = as_dtype(value.dtype)
        return FloatImm(dtype, value) if dtype.is_float else IntImm(dtype, value)
    if isinstance(value, bool):
        return IntImm(BOOL, value)
    if isinstance(value, int):
        return IntImm(INT32 if INT32.fits(value) else INT64, value)
    if isinstance(value, float):
        return FloatImm(FLOAT32, value)
    if isinstance(value, str):
        return StringImm(value)
    return value.asobject() if hasattr(value, "asobject") else value


cdef Field field(str name, Role role, type cls, conversion, default):
    cdef Field made = Field.__new__(Field)
    made.name = name.rstrip("?")
    made.optional = name.endswith("?") or default is None
    made.role = role
    made.cls = cls
    made.conversion = conversion
    made.default = default
    return made


cdef Field child(str name, cls, default=REQUIRED, Role role=CHILD):
    """`[cls]` declares a list. A name that ends in "?" allows None."""
    cdef Field made = field(name, role, cls[0] if type(cls) is list else cls, None, default)
    made.is_list = type(cls) is list
    return made


cdef Field binder(str name, cls, default=REQUIRED):
    return child(name, cls, default, BINDER)


cdef Field attribute(str name, conversion, default=REQUIRED):
    return field(name, ATTRIBUTE, object, conversion, default)


cdef Field label(str name, conversion, default=REQUIRED):
    return field(name, LABEL, object, conversion, default)


def anything(value):
    return value


def data_type(value):
    return as_dtype(value)


def text(value):
    if not isinstance(value, str):
        raise IRTypeError(f"expected a string, not {type(value).__name__}")
    return str(value)


def integer(value):
    if not hasattr(value, "__index__"):
        raise IRTypeError(f"expected a constant integer, not {type(value).__name__}")
    return int(operator.index(value))


def for_kind(value):
    if not 0 <= integer(value) < len(nodes.ForKind):
        raise IRValueError(f"{value} is not a ForKind")
    return nodes.ForKind(integer(value))


def callee(value):
    return value if isinstance(value, GlobalVar) else get_op(value)


def frozen(value, int depth=0):
    """An attribute's value, immutable: lists become tuples, and plain constants Python's own."""
    if depth > 64:
        raise LimitError("the lists and dicts of an attribute may be nested 64 deep at most")
    if isinstance(value, (list, tuple)):
        return tuple([frozen(item, depth + 1) for item in value])
    if isinstance(value, (dict, MappingProxyType)):
        return MappingProxyType({text(key): frozen(value[key], depth + 1) for key in value})
    if isinstance(value, IntImm) and value.dtype is BOOL:
        return bool(value)
    if isinstance(value, StringImm) or (isinstance(value, IntImm) and value.dtype is INT32):
        return value.value
    return value.item() if isinstance(value, numpy.generic) else value


def mapping(value):
    if not isinstance(value, (dict, MappingProxyType)):
        raise IRTypeError(f"attributes must be a dict, not {type(value).__name__}")
    return frozen(value)


cdef class Constructor:
    """Takes the fields by position or by name, with `span` last."""

    cdef type cls
    cdef int tag
    cdef list parameters  # (slot, field)

    def __call__(self, *args, **kwargs):
        cdef Node node = blank_of(self.cls, self.tag)
        cdef Field parameter
        cdef Py_ssize_t position = 0
        for slot, parameter in self.parameters:
            if position < len(args):
                value = args[position]
            else:
                value = kwargs.pop(parameter.name, parameter.default)
            if value is REQUIRED:
                raise IRTypeError(f"{self.cls.__name__} needs the argument {parameter.name!r}")
            set_slot(node, slot, parameter.convert(value, node))
            position += 1
        kwargs.pop("span", None)  # only statements keep theirs
        if kwargs or len(args) > position + (not is_stmt(node)):
            names = ", ".join([parameter.name for _, parameter in self.parameters])
            raise IRTypeError(f"{self.cls.__name__} takes ({names})")
        return seal(node)


cdef declare(type cls, Tag tag, list fields, constructor=None):
    cdef Constructor generic = Constructor.__new__(Constructor)
    if issubclass(cls, Stmt):
        fields.insert(0, label("span", anything, None))
    elif issubclass(cls, Expr) and (not fields or fields[0].name != "dtype"):
        fields.insert(0, attribute("dtype", data_type, DERIVED))
    generic.cls = cls
    generic.tag = tag
    generic.parameters = [
        pair for pair in enumerate(fields) if (<Field>pair[1]).default is not DERIVED
    ]
    if issubclass(cls, Stmt):
        generic.parameters.append(generic.parameters.pop(0))
    KINDS[cls] = tuple(fields)
    plain[cls] = generic
    register(cls, tag, rule_for(tag), KINDS[cls], constructor or generic)


# ---- Constructors whose arguments are not simply the fields

cdef dict plain = {}


cdef object variable(type cls, name, dtype):
    if isinstance(dtype, Type):
        return plain[cls]("handle", name, dtype)
    return plain[cls](dtype, name)


def new_var(name, dtype="int32", span=None):
    return variable(Var, name, dtype)


def new_size_var(name, dtype="int32", span=None):
    return variable(SizeVar, name, dtype)


def new_int_imm(dtype, value, span=None):
    cdef IntImm node = <IntImm>blank(INT_IMM)
    node.dtype = as_dtype(dtype)
    number = int(value) if isinstance(value, numpy.bool_) else integer(value)
    if node.dtype.is_integer or node.dtype.is_bool:
        if not node.dtype.fits(number):
            raise IRValueError(f"{number} does not fit in {node.dtype}")
        node.number = <long long><unsigned long long>(number & 0xFFFFFFFFFFFFFFFF)
    return seal(node)


cdef object rounded_to_odd(number):
    """`number` in the 53 bits of a float64, such that rounding it further gives the nearest."""
    dropped = max(number.bit_length() - 53, 0)
    kept = number >> dropped
    return (kept | (kept << dropped != number)) << dropped


def new_float_imm(dtype, value, span=None):
    cdef FloatImm node = <FloatImm>blank(FLOAT_IMM)
    node.dtype = as_dtype(dtype)
    if not isinstance(value, (numbers.Real, numpy.generic, IntImm, FloatImm)):
        raise IRTypeError(f"FloatImm needs a number, not {type(value).__name__}")
    if node.dtype.bits < 64 and isinstance(value, (int, numpy.integer)):
        value = rounded_to_odd(int(value))
    try:
        node.value = float(value)
    except OverflowError:
        node.value = float("inf") if value > 0 else float("-inf")
    return seal(node)


def range_from_min_extent(start, extent):
    cdef DataType dtype
    if type(start) is int and isinstance(extent, Expr) and extent.dtype.is_integer:
        dtype = extent.dtype
        start = IntImm(dtype, start) if dtype.fits(start) else start
    elif type(extent) is int and isinstance(start, Expr) and start.dtype.is_integer:
        dtype = start.dtype
        extent = IntImm(dtype, extent) if dtype.fits(extent) else extent
    return plain[Range](start, extent)


def new_range(begin, end=None, span=None):
    if end is None:
        return range_from_min_extent(0, begin)
    extent = as_node(end - begin)
    if isinstance(begin, Expr) and isinstance(extent, Expr):
        begin = begin.astype(extent.dtype)
    return range_from_min_extent(begin, extent)


def new_iter_var(dom, var, iter_type, thread_tag="", span=None):
    if isinstance(dom, (list, tuple)):
        dom = new_range(*dom)
    if var is None or isinstance(var, str):
        var = new_var(var or "iter", dom.extent.dtype if isinstance(dom, Range) else INT32)
    return plain[IterVar](dom, var, iter_type, thread_tag)


def new_block(iter_vars, reads, writes, *args, **kwargs):
    """None for `reads` or `writes` has them inferred from the body."""
    return plain[Block](iter_vars, reads, writes, *args, **kwargs)


def new_prim_func(params, body, ret_type=None, buffer_map=None, attrs=None, span=None):
    """A parameter is a Var, or a Buffer, which gets a handle of its own."""
    buffers = dict(buffer_map or {})
    handles = []
    for param in params:
        if isinstance(param, Buffer):
            handles.append(new_var(param.name + "_handle", "handle"))
            buffers[handles[-1]] = param
        else:
            handles.append(param)
    param_buffers = [buffers.pop(handle, None) for handle in handles]
    if buffers:
        raise IRValueError(f"buffer_map names {next(iter(buffers))!r}, which is not a parameter")
    return plain[PrimFunc](handles, body, ret_type, param_buffers, attrs)


# ---- The table

cdef Field DTYPE = attribute("dtype", data_type)
cdef Field BODY = child("body", Stmt)
cdef Field CONDITION = child("condition", Expr)
cdef Field VALUE = child("value", Expr)
cdef Field INDICES = child("indices", [Expr])
cdef Field PREDICATE = child("predicate", Expr, None)
cdef Field LANES = attribute("lanes", integer)
cdef Field ANNOTATIONS = attribute("annotations", mapping, {})

declare(PrimType, PRIM_TYPE, [DTYPE])
declare(PointerType, POINTER_TYPE, [
    child("element_type", Type),
    attribute("storage_scope", lambda scope: text(scope) or "global", "global"),
])
for cls, constructor in ((Var, new_var), (SizeVar, new_size_var)):
    declare(cls, VAR, [DTYPE, label("name", text), child("type_annotation", Type, None)],
            constructor)
declare(GlobalVar, GLOBAL_VAR, [attribute("name_hint", text)])

declare(IntImm, INT_IMM, [DTYPE], new_int_imm)
declare(FloatImm, FLOAT_IMM, [DTYPE], new_float_imm)
declare(StringImm, STRING_IMM, [attribute("value", text)])
declare(Cast, CAST, [DTYPE, VALUE])
for offset, name in enumerate(
    "Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE GT GE And Or".split()
):
    declare(getattr(nodes, name), <Tag>(ADD + <int>offset), [child("a", Expr), child("b", Expr)])
declare(Not, NOT, [child("a", Expr)])
declare(Select, SELECT, [CONDITION, child("true_value", Expr), child("false_value", Expr)])
declare(BufferLoad, BUFFER_LOAD, [child("buffer", Buffer), INDICES, PREDICATE])
declare(ProducerLoad, PRODUCER_LOAD, [attribute("producer", anything), INDICES])
declare(Ramp, RAMP, [child("base", Expr), child("stride", Expr), LANES])
declare(Broadcast, BROADCAST, [VALUE, LANES])
declare(Shuffle, SHUFFLE, [child("vectors", [Expr]), INDICES])
declare(Let, LET, [binder("var", Var), VALUE, child("body", Expr)])
declare(Call, CALL, [DTYPE, attribute("op", callee), child("args", [Expr])])
declare(Reduce, REDUCE, [
    child("combiner", CommReducer), child("source", [Expr]), binder("axis", [IterVar]),
    child("condition", Expr, True), attribute("value_index", integer, 0), child("init", [Expr], ()),
])

declare(LetStmt, LET_STMT, [binder("var", Var), VALUE, BODY])
declare(AttrStmt, ATTR_STMT, [attribute("node", frozen), attribute("attr_key", text), VALUE, BODY])
declare(AssertStmt, ASSERT_STMT, [CONDITION, child("message", Expr), BODY])
declare(BufferStore, BUFFER_STORE, [child("buffer", Buffer), VALUE, INDICES, PREDICATE])
declare(Allocate, ALLOCATE, [
    binder("buffer_var", Var), DTYPE, child("extents", [Expr]), CONDITION, BODY, ANNOTATIONS,
])
declare(DeclBuffer, DECL_BUFFER, [binder("buffer", Buffer), BODY])
declare(SeqStmt, SEQ_STMT, [child("seq", [Stmt])])
declare(IfThenElse, IF_THEN_ELSE, [
    CONDITION, child("then_case", Stmt), child("else_case", Stmt, None),
])
declare(Evaluate, EVALUATE, [VALUE])
declare(For, FOR, [
    binder("loop_var", Var), child("min", Expr), child("extent", Expr),
    attribute("kind", for_kind), BODY, binder("thread_binding", IterVar, None), ANNOTATIONS,
])
declare(While, WHILE, [CONDITION, BODY])
declare(Block, BLOCK, [
    binder("iter_vars", [IterVar]),
    child("declared_reads?", [BufferRegion]), child("declared_writes?", [BufferRegion]),
    label("name_hint", text), BODY, child("init", Stmt, None),
    binder("alloc_buffers", [Buffer], ()), binder("match_buffers", [MatchBufferRegion], ()),
    ANNOTATIONS,
], new_block)
declare(BlockRealize, BLOCK_REALIZE, [
    child("iter_values", [Expr]), child("predicate", Expr), child("block", Block),
])

declare(Range, RANGE, [child("min", Expr), child("extent", Expr)], new_range)
declare(IterVar, ITER_VAR, [
    child("dom?", Range), binder("var", Var), attribute("iter_type", integer),
    attribute("thread_tag", text, ""),
], new_iter_var)
declare(CommReducer, COMM_REDUCER, [
    binder("lhs", [Var]), binder("rhs", [Var]), child("result", [Expr]),
    child("identity_element", [Expr]),
])
declare(Buffer, BUFFER, [
    child("data", Var), DTYPE, child("shape", [Expr]), child("strides", [Expr], ()),
    child("elem_offset", Expr, 0), label("name", text, "buffer"),
    attribute("data_alignment", integer, 64), attribute("offset_factor", integer, 1),
])
declare(BufferRegion, BUFFER_REGION, [child("buffer", Buffer), child("region", [Range])])
declare(MatchBufferRegion, MATCH_BUFFER_REGION, [
    binder("buffer", Buffer), child("source", BufferRegion),
])
declare(PrimFunc, PRIM_FUNC, [
    binder("params", [Var]), BODY, child("ret_type", Type, None),
    binder("param_buffers?", [Buffer]), attribute("attrs", mapping, {}),
], new_prim_func)
