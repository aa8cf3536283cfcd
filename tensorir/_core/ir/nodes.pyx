"""The node classes and their storage: allocation, interning and release.

Expressions are interned, so equal ones are one object. Variables, buffers and statements
have an identity of their own.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport Py_TYPE, Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc.string cimport memcpy

from tensorir._core.ir.dtype cimport INT32, UINT64

from enum import IntEnum
from importlib import import_module

from tensorir._core.errors import IRTypeError, IRValueError, LimitError

cdef extern from *:
    """
    static void take_over_type(PyTypeObject *cls, newfunc create, destructor release) {
        cls->tp_new = create;
        cls->tp_vectorcall = NULL;
        cls->tp_dealloc = release;
        cls->tp_flags &= ~Py_TPFLAGS_BASETYPE;
    }
    static PyObject *allocate(PyTypeObject *cls) { return cls->tp_alloc(cls, 0); }
    static void deallocate(PyObject *node) { Py_TYPE(node)->tp_free(node); }
    """
    ctypedef object (*newfunc)(PyTypeObject*, PyObject*, PyObject*)
    void take_over_type(PyTypeObject* cls, newfunc create, void (*release)(PyObject*) noexcept)
    object allocate(PyTypeObject* cls)
    void deallocate(PyObject* node)
    bint PyType_IsSubtype(PyTypeObject* a, PyTypeObject* b)

cdef enum:
    DEPTH_LIMIT = 20000

MAX_DEPTH = DEPTH_LIMIT


class ForKind(IntEnum):
    SERIAL = 0
    PARALLEL = 1
    VECTORIZED = 2
    UNROLLED = 3
    THREAD_BINDING = 4


SERIAL, PARALLEL, VECTORIZED, UNROLLED, THREAD_BINDING = ForKind

cdef dict constructors = {}, modules_above = {}
cdef list field_tables = [None] * <int>TAG_COUNT
cdef BinaryOperator binary_operator


cdef object above(str module):
    """A module that is built on this one, for the methods that users expect on nodes."""
    if module not in modules_above:
        modules_above[module] = import_module("tensorir._core." + module)
    return modules_above[module]


# ---- Storage


cdef PyObject** table = NULL  # open addressing; it holds no references
cdef size_t table_mask = 0
cdef size_t table_count = 0
cdef unsigned long long next_serial = 0
cdef PyObject* dying = NULL  # nodes that wait to be freed, linked through `kinds`
cdef bint releasing = False


cdef inline bint is_interned(int tag) noexcept:
    return VAR < tag <= REDUCE or tag == RANGE or PRIM_TYPE <= tag <= GLOBAL_VAR


cdef inline unsigned long long mix(unsigned long long seed, unsigned long long value) noexcept:
    seed = (seed ^ value) * 0x9E3779B97F4A7C15ULL
    return seed ^ (seed >> 32)


cdef int resize_table(size_t size) except -1:
    global table, table_mask
    cdef PyObject** grown = <PyObject**>PyMem_Calloc(size, sizeof(PyObject*))
    if grown == NULL:
        raise MemoryError()
    cdef size_t old, new
    if table != NULL:
        for old in range(table_mask + 1):
            if table[old] != NULL:
                new = (<Node>table[old]).digest & (size - 1)
                while grown[new] != NULL:
                    new = (new + 1) & (size - 1)
                grown[new] = table[old]
    PyMem_Free(table)
    table = grown
    table_mask = size - 1
    return 0


resize_table(4096)


cdef bint same_field(PyObject* a, PyObject* b) noexcept:
    cdef Py_ssize_t index
    if type(<object>a) is tuple and type(<object>b) is tuple:
        if len(<tuple>a) != len(<tuple>b):
            return False
        for index in range(len(<tuple>a)):
            if (<tuple>a)[index] is not (<tuple>b)[index]:
                return False
        return True
    return is_plain(<object>a) and is_plain(<object>b) and <object>a == <object>b


cdef inline bint is_plain(object value) noexcept:
    return type(value) is int or type(value) is str


cdef inline bint same_node(Node a, Node b) noexcept:
    if a.digest != b.digest or a.tag != b.tag:
        return False
    cdef int index
    for index in range(layouts[a.tag].count):
        if slots(a)[index] != slots(b)[index] and not same_field(slots(a)[index], slots(b)[index]):
            return False
    # A float's bits lie where an integer's do.
    return a.tag > FLOAT_IMM or (<IntImm>a).number == (<IntImm>b).number


cdef inline Node intern(Node node):
    global table_count
    if table_count * 2 > table_mask:
        resize_table((table_mask + 1) * 2)
    cdef size_t place = node.digest & table_mask
    while table[place] != NULL:
        if same_node(<Node>table[place], node):
            node.depth = 0
            return <Node>table[place]
        place = (place + 1) & table_mask
    table[place] = <PyObject*>node
    table_count += 1
    return node


cdef inline void forget(PyObject* node) noexcept:
    global table_count
    cdef size_t hole = (<Node>node).digest & table_mask
    while table[hole] != node:
        if table[hole] == NULL:
            return
        hole = (hole + 1) & table_mask
    cdef size_t place = (hole + 1) & table_mask
    while table[place] != NULL:
        if (place - (<Node>table[place]).digest) & table_mask >= (place - hole) & table_mask:
            table[hole] = table[place]
            hole = place
        place = (place + 1) & table_mask
    table[hole] = NULL
    table_count -= 1


cdef void release(PyObject* node) noexcept:
    """Frees through a work list, since a long chain would overflow the C stack."""
    global dying, releasing
    if (<Node>node).depth and is_interned((<Node>node).tag):
        forget(node)
    (<Node>node).kinds = <size_t>dying
    dying = node
    if releasing:
        return
    releasing = True
    cdef int index
    while dying != NULL:
        node = dying
        dying = <PyObject*><size_t>(<Node>node).kinds
        for index in range(layouts[(<Node>node).tag].count):
            Py_XDECREF((<PyObject**>(&(<Node>node).var_bits + 1))[index])
        deallocate(node)
    releasing = False


cdef object create(PyTypeObject* cls, PyObject* args, PyObject* kwargs):
    constructor = constructors[<object>cls]
    if kwargs == NULL:
        return constructor(*<tuple>args)
    return constructor(*<tuple>args, **<dict>kwargs)


cdef register(type cls, Tag tag, TypeRule rule, tuple fields, object constructor):
    constructors[cls] = constructor
    take_over_type(<PyTypeObject*>cls, create, release)
    if field_tables[<int>tag] is not None:
        return  # a subclass
    field_tables[<int>tag] = fields
    cdef Layout* layout = &layouts[<int>tag]
    layout.cls = <PyTypeObject*>cls
    layout.rule = rule
    layout.count = len(fields)
    for index, field in enumerate(fields):
        layout.roles[index] = field.role
        layout.classes[index] = <PyTypeObject*>field.cls
        layout.optional[index] = field.optional


cdef set_binary_operator(BinaryOperator function):
    global binary_operator
    binary_operator = function


cdef tuple fields_of(Node node):
    return <tuple>field_tables[node.tag]


cdef Node blank_of(type cls, int tag):
    cdef Node node = <Node>allocate(<PyTypeObject*>cls)
    cdef int index
    node.tag = tag
    for index in range(layouts[tag].count):
        Py_INCREF(None)
        slots(node)[index] = <PyObject*>None
    return node


cdef Node blank(int tag):
    return blank_of(<type>layouts[tag].cls, tag)


cdef Node draft(Node node):
    cdef Node copy = <Node>allocate(Py_TYPE(node))
    cdef int index
    copy.tag = node.tag
    memcpy(slots(copy), slots(node), Py_TYPE(node).tp_basicsize - sizeof(Node))
    for index in range(layouts[node.tag].count):
        Py_XINCREF(slots(copy)[index])
    return copy


cdef void set_slot(Node node, int index, object value) noexcept:
    cdef PyObject* old = slots(node)[index]
    Py_INCREF(value)
    slots(node)[index] = <PyObject*>value
    Py_XDECREF(old)


cdef inline bint holds_expr(PyObject* item) noexcept:
    """Quicker than `isinstance`, which walks the bases: only nodes are freed by `release`."""
    return <void*>item.ob_type.tp_dealloc == <void*>release and is_expr(<Node>item)


cdef inline int absorb(Node node, int index, PyObject* item, unsigned long long* digest) except -1:
    """Checks the class of one child, and adds it to the node's summary."""
    cdef Layout* layout = &layouts[node.tag]
    if item == <PyObject*>None and layout.optional[index]:
        return 0
    if not (layout.classes[index] == <PyTypeObject*>Expr and holds_expr(item)) and (
        not PyType_IsSubtype(item.ob_type, layout.classes[index])
    ):
        raise IRTypeError(
            f"{type(node).__name__}.{fields_of(node)[index].name} must be "
            f"{(<type>layout.classes[index]).__name__}, not {type(<object>item).__name__}"
        )
    node.flags |= (<Node>item).flags
    node.kinds |= (<Node>item).kinds
    node.var_bits |= (<Node>item).var_bits
    digest[0] = mix(digest[0], (<Node>item).digest)
    # A sequence inside a sequence is spliced in.
    return (<Node>item).depth - (node.tag == SEQ_STMT and (<Node>item).tag == SEQ_STMT)


cdef inline unsigned long long bloom_bit(Var var) noexcept:
    """Pointers have bits of their own, so that a search for many of them still skips indices."""
    return 1ULL << (48 + var.serial % 16 if var.dtype.is_handle else var.serial % 48)


cdef Node seal(Node node):
    """Checks a filled-in node. Returns it, or the equal node that exists already."""
    global next_serial
    cdef Layout* layout = &layouts[node.tag]
    cdef unsigned long long digest = node.tag
    cdef int index, depth = 0
    cdef PyObject* field
    node.kinds = 1ULL << node.tag
    for index in range(layout.count):
        field = slots(node)[index]
        if layout.roles[index] > BINDER:
            if (index > 0 or node.tag == GLOBAL_VAR) and is_interned(node.tag):
                digest = mix(digest, hash(<object>field) if is_plain(<object>field) else 0)
        elif type(<object>field) is tuple:
            for item in <tuple>field:
                depth = max(depth, absorb(node, index, <PyObject*>item, &digest))
        else:
            depth = max(depth, absorb(node, index, field, &digest))
    if depth >= DEPTH_LIMIT:
        raise LimitError(
            f"IR may be nested {DEPTH_LIMIT} deep at most: write a long chain as a loop or a "
            "reduction, or split it into stages"
        )
    if layout.rule != NULL:
        layout.rule(node)
    if node.tag == VAR:
        digest = (<Var>node).serial = next_serial
        node.var_bits = bloom_bit(<Var>node)
        next_serial += 1
    elif node.tag <= FLOAT_IMM:
        digest = mix(digest, (<IntImm>node).number)
    elif node.tag == RAMP:  # this rule and the next may have promoted a constant
        digest = mix(mix(RAMP, (<Ramp>node).base.digest), (<Ramp>node).stride.digest)
    elif node.tag == RANGE:
        digest = mix(mix(RANGE, (<Range>node).min.digest), (<Range>node).extent.digest)
    elif node.tag == PRODUCER_LOAD:
        digest = mix(digest, <size_t>slots(node)[1])
    node.digest = <unsigned int>mix(digest, (<Expr>node).dtype.bits if is_expr(node) else 0)
    node.depth = depth + 1
    return intern(node) if is_interned(node.tag) else node


# ---- Classes


@cython.no_gc
cdef class Node:
    """An immutable piece of IR."""

    def __cinit__(self):
        raise IRTypeError(f"{type(self).__name__} is abstract: construct one of its kinds")

    def same_as(self, other):
        return self is other

    def replace(self, **changes):
        """A copy with other values in the named fields, checked like any new node."""
        cdef Node copy = draft(self)
        for index, field in enumerate(fields_of(self)):
            if field.name in changes:
                set_slot(copy, index, field.convert(changes.pop(field.name), copy))
        if changes:
            raise IRTypeError(f"{type(self).__name__} has no field {next(iter(changes))!r}")
        return seal(copy)

    def script(self, **options):
        """This node as TVMScript."""
        return above("ir.printer").script(self, **options)

    def show(self, **options):
        """Prints this node as highlighted TVMScript."""
        above("ir.printer").show(self, **options)

    def __repr__(self):
        return self.script()

    def __reduce__(self):
        return above("ir.serialize").reduce_node(self)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self


@cython.no_gc
cdef class Operand(Node):
    """What Python's operators build expressions from. They insert casts and fold constants."""

    __array_ufunc__ = None  # so that NumPy's scalars leave `numpy.float32(2) * x` to us

    def __hash__(self):
        return <size_t><void*>self >> 4

    def __richcmp__(self, other, int comparison):
        if comparison == Py_EQ:
            return binary_operator(EQUAL, self, other)
        if comparison == Py_NE:
            return binary_operator(NOT_EQUAL, self, other)
        if comparison == Py_LT:
            return binary_operator(LESS, self, other)
        if comparison == Py_LE:
            return binary_operator(LESS_EQUAL, self, other)
        if comparison == Py_GT:
            return binary_operator(GREATER, self, other)
        if comparison == Py_GE:
            return binary_operator(GREATER_EQUAL, self, other)

    def __bool__(self):
        if self.tag == INT_IMM:
            return (<IntImm>self).number != 0
        if self.tag == EQUAL or self.tag == NOT_EQUAL:  # lets expressions sit in containers
            return ((<Binary>self).a is (<Binary>self).b) == (self.tag == EQUAL)
        raise IRValueError(
            "an expression has no truth value before it runs: use tir.all, tir.any or "
            "tir.if_then_else in place of Python's and, or, if and chained comparisons"
        )

    def __add__(self, other):
        return binary_operator(ADD, self, other)

    def __radd__(self, other):
        return binary_operator(ADD, other, self)

    def __sub__(self, other):
        return binary_operator(SUB, self, other)

    def __rsub__(self, other):
        return binary_operator(SUB, other, self)

    def __mul__(self, other):
        return binary_operator(MUL, self, other)

    def __rmul__(self, other):
        return binary_operator(MUL, other, self)

    def __truediv__(self, other):
        return binary_operator(DIV, self, other)

    def __rtruediv__(self, other):
        return binary_operator(DIV, other, self)

    def __floordiv__(self, other):
        return binary_operator(FLOOR_DIV, self, other)

    def __rfloordiv__(self, other):
        return binary_operator(FLOOR_DIV, other, self)

    def __mod__(self, other):
        return binary_operator(FLOOR_MOD, self, other)

    def __rmod__(self, other):
        return binary_operator(FLOOR_MOD, other, self)

    def __and__(self, other):
        return call_operator("bitwise_and", self, other)

    def __rand__(self, other):
        return call_operator("bitwise_and", other, self)

    def __or__(self, other):
        return call_operator("bitwise_or", self, other)

    def __ror__(self, other):
        return call_operator("bitwise_or", other, self)

    def __xor__(self, other):
        return call_operator("bitwise_xor", self, other)

    def __rxor__(self, other):
        return call_operator("bitwise_xor", other, self)

    def __lshift__(self, other):
        return call_operator("shift_left", self, other)

    def __rlshift__(self, other):
        return call_operator("shift_left", other, self)

    def __rshift__(self, other):
        return call_operator("shift_right", self, other)

    def __rrshift__(self, other):
        return call_operator("shift_right", other, self)

    def __pow__(self, other, modulus):
        return call_operator("power", self, other)

    def __rpow__(self, other, modulus):
        return call_operator("power", other, self)

    def __neg__(self):
        return call_operator("negative", self)

    def __invert__(self):
        return call_operator("bitwise_not", self)

    def __abs__(self):
        return call_operator("absolute", self)

    def __pos__(self):
        return self

    def equal(self, other):
        return self == other

    def astype(self, dtype):
        return above("ir.operators").cast(dtype, self)


cdef object operators = None


def call_operator(str name, *operands):
    global operators
    if operators is None:
        operators = above("ir.operators")
    for operand in operands:
        if not operators.is_operand(operand):
            return NotImplemented
    return getattr(operators, name)(*operands)


@cython.no_gc
cdef class Expr(Operand):
    """An expression, with a dtype."""

    @property
    def is_data(self):
        """Whether it is computed from memory, so that its arithmetic wraps even in an index."""
        return self.flags & IS_DATA != 0


@cython.no_gc
cdef class IntImm(Expr):
    @property
    def value(self):
        if self.dtype is UINT64:
            return <unsigned long long>self.number
        return self.number

    def __index__(self):
        return self.value

    def __int__(self):
        return self.value

    def __float__(self):
        return float(self.value)


@cython.no_gc
cdef class FloatImm(Expr):
    def __float__(self):
        return self.value


@cython.no_gc
cdef class IterVar(Operand):
    """A variable with its range and the way that it is iterated."""

    DataPar = 0
    ThreadIndex = 1
    CommReduce = 2
    Ordered = 3
    Opaque = 4

    @property
    def dtype(self):
        return self.var.dtype


@cython.no_gc
cdef class Range(Node):
    """`Range(begin, end)` or `Range(end)`: the integers from `min`, `extent` of them."""

    @staticmethod
    def from_min_extent(min_value, extent):
        return above("ir.kinds").range_from_min_extent(min_value, extent)


cdef tuple plain_indices(tuple indices):
    """As expressions, if each is one already or is a Python int that fits int32. Else None."""
    cdef list converted = None
    cdef IntImm literal
    cdef Py_ssize_t axis
    for axis in range(len(indices)):
        index = indices[axis]
        if holds_expr(<PyObject*>index):
            continue
        if type(index) is not int or not 0 <= index <= 0x7FFFFFFF:
            return None
        literal = <IntImm>blank(INT_IMM)
        literal.dtype, literal.number = INT32, index
        if converted is None:
            converted = list(indices)
        converted[axis] = seal(literal)
    return indices if converted is None else tuple(converted)


@cython.no_gc
cdef class Buffer(Node):
    """A typed, shaped view of the memory that `data` points to. Empty strides mean row-major."""

    def scope(self):
        return (<PointerType>self.data.type_annotation).storage_scope

    def __getitem__(self, indices):
        cdef tuple exprs = plain_indices(indices if type(indices) is tuple else (indices,))
        if exprs is None:
            return above("ir.buffers").subscript(self, indices)
        cdef BufferLoad element = <BufferLoad>blank(BUFFER_LOAD)
        element.buffer, element.indices = self, exprs
        return seal(element)

    def __iter__(self):
        raise IRTypeError("a buffer cannot be iterated: index it in a loop")

    def vload(self, begin, dtype=None, predicate=None):
        return above("ir.buffers").vload(self, begin, dtype, predicate)

    def vstore(self, begin, value, predicate=None):
        return above("ir.buffers").vstore(self, begin, value, predicate)

    def access_ptr(self, access_mask, ptr_type="handle", content_lanes=1, offset=0, extent=None):
        return above("ir.buffers").access_ptr(self, access_mask, content_lanes, offset, extent)


@cython.no_gc
cdef class SeqStmt(Stmt):
    def __len__(self):
        return len(self.seq)

    def __getitem__(self, index):
        return self.seq[index]


@cython.no_gc
cdef class Block(Stmt):
    """A unit of computation over `iter_vars`. `init` runs before the first step of a reduction."""

    @property
    def reads(self):
        if self.declared_reads is not None:
            return self.declared_reads
        return above("analysis.regions").block_regions(self)[0]

    @property
    def writes(self):
        if self.declared_writes is not None:
            return self.declared_writes
        return above("analysis.regions").block_regions(self)[1]


@cython.no_gc
cdef class PrimFunc(Node):
    @property
    def buffer_map(self):
        pairs = zip(self.params, self.param_buffers)
        return {param: buffer for param, buffer in pairs if buffer is not None}

    def with_body(self, new_body):
        return self.replace(body=new_body)

    def with_attr(self, key, value=None):
        return self.replace(attrs={**self.attrs, **({key: value} if isinstance(key, str) else key)})

    def without_attr(self, key):
        return self.replace(attrs={name: self.attrs[name] for name in self.attrs if name != key})

    def specialize(self, param_map):
        """This function with some parameters fixed: a constant or a Buffer for each."""
        return above("passes.specialize").specialize(self, param_map)


@cython.no_gc
cdef class Stmt(Node):
    """A statement. `span` is its place in the user's source, or None."""


@cython.no_gc
cdef class Type(Node):
    """The type of a variable or of a function's result."""


@cython.no_gc
cdef class PrimType(Type):
    """A scalar or vector value."""


@cython.no_gc
cdef class PointerType(Type):
    """A pointer into a storage scope."""


@cython.no_gc
cdef class Var(Expr):
    """A variable. Two with one name are still two."""


@cython.no_gc
cdef class SizeVar(Var):
    """A variable that is never negative."""


@cython.no_gc
cdef class GlobalVar(Node):
    """The name of a function in a module."""


@cython.no_gc
cdef class CommReducer(Node):
    """`result` combines `lhs` and `rhs`, starting from `identity_element`."""


@cython.no_gc
cdef class BufferRegion(Node):
    """A box of a buffer, with a Range for each axis."""


@cython.no_gc
cdef class MatchBufferRegion(Node):
    """Makes `buffer` a view of `source`."""


@cython.no_gc
cdef class StringImm(Expr):
    """Text, for messages, names and attributes."""


@cython.no_gc
cdef class Cast(Expr):
    """Float to integer truncates and saturates; to bool is `!= 0`."""


@cython.no_gc
cdef class Binary(Expr):
    """An operation on `a` and `b`, which have one type."""


@cython.no_gc
cdef class Add(Binary):
    """a + b"""


@cython.no_gc
cdef class Sub(Binary):
    """a - b"""


@cython.no_gc
cdef class Mul(Binary):
    """a * b"""


@cython.no_gc
cdef class Div(Binary):
    """a / b, truncated for integers."""


@cython.no_gc
cdef class Mod(Binary):
    """The remainder of Div, with the sign of a."""


@cython.no_gc
cdef class FloorDiv(Binary):
    """a // b"""


@cython.no_gc
cdef class FloorMod(Binary):
    """a % b, with the sign of b."""


@cython.no_gc
cdef class Min(Binary):
    """The lesser, or NaN if either is."""


@cython.no_gc
cdef class Max(Binary):
    """The greater, or NaN if either is."""


@cython.no_gc
cdef class EQ(Binary):
    """a == b"""


@cython.no_gc
cdef class NE(Binary):
    """a != b"""


@cython.no_gc
cdef class LT(Binary):
    """a < b"""


@cython.no_gc
cdef class LE(Binary):
    """a <= b"""


@cython.no_gc
cdef class GT(Binary):
    """a > b"""


@cython.no_gc
cdef class GE(Binary):
    """a >= b"""


@cython.no_gc
cdef class And(Binary):
    """a and b. Where a is false, b cannot fail."""


@cython.no_gc
cdef class Or(Binary):
    """a or b. Where a is true, b cannot fail."""


@cython.no_gc
cdef class Not(Expr):
    """not a"""


@cython.no_gc
cdef class Select(Expr):
    """Evaluates both values and picks one; `if_then_else` evaluates only one."""


@cython.no_gc
cdef class BufferLoad(Expr):
    """Reads a buffer. Only the last index may be a vector."""


@cython.no_gc
cdef class ProducerLoad(Expr):
    """Reads a te.Tensor, until `create_prim_func` gives it a buffer."""


@cython.no_gc
cdef class Ramp(Expr):
    """The vector base, base + stride, ..."""


@cython.no_gc
cdef class Broadcast(Expr):
    """A vector with `value` in every lane."""


@cython.no_gc
cdef class Shuffle(Expr):
    """Picks lanes, by constant indices, from `vectors` joined end to end."""


@cython.no_gc
cdef class Let(Expr):
    """`body`, with `var` standing for `value`."""


@cython.no_gc
cdef class Call(Expr):
    """Calls an Op, or a function of the same module."""


@cython.no_gc
cdef class Reduce(Expr):
    """Combines `source` over `axis`, as the body of a te.compute."""


@cython.no_gc
cdef class LetStmt(Stmt):
    """Runs `body` with `var` standing for `value`."""


@cython.no_gc
cdef class AttrStmt(Stmt):
    """Attaches an attribute to `body`."""


@cython.no_gc
cdef class AssertStmt(Stmt):
    """Fails with `message` unless `condition` holds, then runs `body`."""


@cython.no_gc
cdef class BufferStore(Stmt):
    """Writes a value of exactly the buffer's type."""


@cython.no_gc
cdef class Allocate(Stmt):
    """Uninitialised memory that lives while `body` runs."""


@cython.no_gc
cdef class DeclBuffer(Stmt):
    """Declares a view of memory that exists already."""


@cython.no_gc
cdef class IfThenElse(Stmt):
    """A branch. `else_case` may be None."""


@cython.no_gc
cdef class Evaluate(Stmt):
    """Evaluates `value` for its effect. `Evaluate(0)` does nothing."""


@cython.no_gc
cdef class For(Stmt):
    """A loop. Its variable, min and extent have one integer type."""


@cython.no_gc
cdef class While(Stmt):
    """Runs `body` for as long as `condition` holds."""


@cython.no_gc
cdef class BlockRealize(Stmt):
    """Runs `block`, where `predicate` holds, with its variables bound to `iter_values`."""
