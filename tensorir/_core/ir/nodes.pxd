# The data model. A node is a header followed by its fields, all object pointers, so that one
# piece of code can walk, copy, hash and free every kind. kinds.pyx gives each field its role.

from cpython.object cimport PyObject, PyTypeObject

from tensorir._core.ir.dtype cimport DataType


cdef enum Tag:
    VAR, INT_IMM, FLOAT_IMM, STRING_IMM, CAST
    ADD, SUB, MUL, DIV, MOD, FLOOR_DIV, FLOOR_MOD, MIN, MAX
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, AND, OR
    NOT, SELECT, BUFFER_LOAD, PRODUCER_LOAD, RAMP, BROADCAST, SHUFFLE, LET, CALL, REDUCE
    LET_STMT, ATTR_STMT, ASSERT_STMT, BUFFER_STORE, ALLOCATE, DECL_BUFFER, SEQ_STMT
    IF_THEN_ELSE, EVALUATE, FOR, WHILE, BLOCK, BLOCK_REALIZE
    RANGE, ITER_VAR, COMM_REDUCER, BUFFER, BUFFER_REGION, MATCH_BUFFER_REGION
    PRIM_TYPE, POINTER_TYPE, GLOBAL_VAR, PRIM_FUNC
    TAG_COUNT


# Facts about a subtree. A node has every flag of its children.
cdef enum Flag:
    IS_DATA = 1  # computed from a load or the like, so its arithmetic wraps even in an index
    HAS_EFFECT = 2  # an impure call
    MAY_FAIL = 4  # a run-time check, or an integer division by what could be zero
    HAS_PARALLEL = 8
    HAS_VECTORIZED = 16
    HAS_UNROLLED = 32
    HAS_THREAD_BINDING = 64
    HAS_MATH = 128  # a call of a maths function


cdef enum Role:
    CHILD  # a node, None, or a tuple of those
    BINDER  # the same, and the variables and buffers in it are defined here
    ATTRIBUTE  # plain data that is part of the meaning
    LABEL  # a name or a position, which structural equality ignores


cdef enum:
    MAX_FIELDS = 12


cdef class Node:
    cdef unsigned char tag
    cdef unsigned char flags
    cdef readonly unsigned short depth
    cdef unsigned int digest
    cdef unsigned long long kinds  # a bit for each tag in the subtree
    cdef unsigned long long var_bits  # a Bloom filter of the variables in the subtree


cdef class Operand(Node):
    pass


cdef class Expr(Operand):
    cdef readonly DataType dtype


cdef class Stmt(Node):
    cdef readonly object span


cdef class Type(Node):
    pass


cdef class PrimType(Type):
    cdef readonly DataType dtype


cdef class PointerType(Type):
    cdef readonly Type element_type
    cdef readonly str storage_scope


cdef class Var(Expr):
    cdef readonly str name
    cdef readonly Type type_annotation
    cdef readonly unsigned long long serial  # order of creation


cdef class SizeVar(Var):
    pass


cdef class GlobalVar(Node):
    cdef readonly str name_hint


cdef class Range(Node):
    cdef readonly Expr min, extent


cdef class IterVar(Operand):
    cdef readonly Range dom
    cdef readonly Var var
    cdef readonly object iter_type
    cdef readonly str thread_tag


cdef class CommReducer(Node):
    cdef readonly tuple lhs, rhs, result, identity_element


cdef class Buffer(Node):
    cdef readonly Var data
    cdef readonly DataType dtype
    cdef readonly tuple shape, strides
    cdef readonly Expr elem_offset
    cdef readonly str name
    cdef readonly object data_alignment, offset_factor


cdef class BufferRegion(Node):
    cdef readonly Buffer buffer
    cdef readonly tuple region


cdef class MatchBufferRegion(Node):
    cdef readonly Buffer buffer
    cdef readonly BufferRegion source


cdef class IntImm(Expr):
    cdef long long number  # a uint64 past int64 is kept by its bits


cdef class FloatImm(Expr):
    cdef readonly double value


cdef class StringImm(Expr):
    cdef readonly str value


cdef class Cast(Expr):
    cdef readonly Expr value


cdef class Binary(Expr):
    cdef readonly Expr a, b


cdef class Not(Expr):
    cdef readonly Expr a


cdef class Select(Expr):
    cdef readonly Expr condition, true_value, false_value


cdef class BufferLoad(Expr):
    cdef readonly Buffer buffer
    cdef readonly tuple indices
    cdef readonly Expr predicate  # lanes that it switches off touch no memory and give zero


cdef class ProducerLoad(Expr):
    cdef readonly object producer
    cdef readonly tuple indices


cdef class Ramp(Expr):
    cdef readonly Expr base, stride
    cdef readonly object lanes


cdef class Broadcast(Expr):
    cdef readonly Expr value
    cdef readonly object lanes


cdef class Shuffle(Expr):
    cdef readonly tuple vectors, indices


cdef class Let(Expr):
    cdef readonly Var var
    cdef readonly Expr value, body


cdef class Call(Expr):
    cdef readonly object op  # an Op or a GlobalVar
    cdef readonly tuple args


cdef class Reduce(Expr):
    cdef readonly CommReducer combiner
    cdef readonly tuple source, axis
    cdef readonly Expr condition
    cdef readonly object value_index
    cdef readonly tuple init


cdef class LetStmt(Stmt):
    cdef readonly Var var
    cdef readonly Expr value
    cdef readonly Stmt body


cdef class AttrStmt(Stmt):
    cdef readonly object node
    cdef readonly str attr_key
    cdef readonly Expr value
    cdef readonly Stmt body


cdef class AssertStmt(Stmt):
    cdef readonly Expr condition, message
    cdef readonly Stmt body


cdef class BufferStore(Stmt):
    cdef readonly Buffer buffer
    cdef readonly Expr value
    cdef readonly tuple indices
    cdef readonly Expr predicate


cdef class Allocate(Stmt):
    cdef readonly Var buffer_var
    cdef readonly DataType dtype
    cdef readonly tuple extents
    cdef readonly Expr condition
    cdef readonly Stmt body
    cdef readonly object annotations


cdef class DeclBuffer(Stmt):
    cdef readonly Buffer buffer
    cdef readonly Stmt body


cdef class SeqStmt(Stmt):
    cdef readonly tuple seq


cdef class IfThenElse(Stmt):
    cdef readonly Expr condition
    cdef readonly Stmt then_case, else_case


cdef class Evaluate(Stmt):
    cdef readonly Expr value


cdef class For(Stmt):
    cdef readonly Var loop_var
    cdef readonly Expr min, extent
    cdef readonly object kind
    cdef readonly Stmt body
    cdef readonly IterVar thread_binding
    cdef readonly object annotations


cdef class While(Stmt):
    cdef readonly Expr condition
    cdef readonly Stmt body


cdef class Block(Stmt):
    cdef readonly tuple iter_vars
    cdef readonly tuple declared_reads, declared_writes  # None: inferred from the body
    cdef readonly str name_hint
    cdef readonly Stmt body, init
    cdef readonly tuple alloc_buffers, match_buffers
    cdef readonly object annotations


cdef class BlockRealize(Stmt):
    cdef readonly tuple iter_values
    cdef readonly Expr predicate
    cdef readonly Block block


cdef class PrimFunc(Node):
    cdef readonly tuple params
    cdef readonly Stmt body
    cdef readonly Type ret_type
    cdef readonly tuple param_buffers  # for each parameter, its Buffer or None
    cdef readonly object attrs


ctypedef int (*TypeRule)(Node) except -1
ctypedef object (*BinaryOperator)(int, object, object)


cdef struct Layout:
    PyTypeObject* cls
    TypeRule rule
    int count
    Role[MAX_FIELDS] roles
    (PyTypeObject*)[MAX_FIELDS] classes  # what a child or binder must be an instance of
    bint[MAX_FIELDS] optional


cdef Layout[<int>TAG_COUNT] layouts
cdef object SERIAL, PARALLEL, VECTORIZED, UNROLLED, THREAD_BINDING

cdef register(type cls, Tag tag, TypeRule rule, tuple fields, object constructor)
cdef set_binary_operator(BinaryOperator function)
cdef tuple fields_of(Node node)

# To make a node: take a blank, or a draft of an old one, set its fields, and seal it.
cdef Node blank(int tag)
cdef Node blank_of(type cls, int tag)
cdef Node draft(Node node)
cdef void set_slot(Node node, int index, object value) noexcept
cdef Node seal(Node node)


cdef inline PyObject** slots(Node node) noexcept:
    return <PyObject**>(&node.var_bits + 1)


cdef inline bint is_expr(Node node) noexcept:
    return node.tag <= REDUCE


cdef inline bint is_stmt(Node node) noexcept:
    return LET_STMT <= node.tag <= BLOCK_REALIZE


cdef inline bint is_arithmetic(Node node) noexcept:
    return ADD <= node.tag <= MAX


cdef inline bint is_comparison(Node node) noexcept:
    return EQUAL <= node.tag <= GREATER_EQUAL


cdef inline bint contains(Node node, Tag tag) noexcept:
    return (node.kinds >> tag) & 1


cdef inline bint is_int(Expr expr, long long number) noexcept:
    return expr.tag == INT_IMM and (<IntImm>expr).number == number


cdef inline bint is_call(Node node, object op) noexcept:
    return node.tag == CALL and (<Call>node).op is op
