"""Node constructors for Cython callers."""

from cpython.object cimport PyObject

from tensorir._core.ir.dtype cimport BOOL, INT32
from tensorir._core.ir.nodes cimport *

from types import MappingProxyType

import tensorir._core.ir.kinds  # no-cython-lint: nothing can be sealed before the table is filled


cdef IntImm int_imm(DataType dtype, long long number):
    cdef IntImm node = <IntImm>blank(INT_IMM)
    node.dtype = dtype
    node.number = number
    return <IntImm>seal(node)


cdef Expr float_imm(DataType dtype, double value):
    cdef FloatImm node = <FloatImm>blank(FLOAT_IMM)
    node.dtype = dtype
    node.value = value
    return <Expr>seal(node)


cdef Expr string_imm(str value):
    cdef StringImm node = <StringImm>blank(STRING_IMM)
    node.value = value
    return <Expr>seal(node)


cdef Var new_var(str name, DataType dtype):
    cdef Var node = <Var>blank(VAR)
    node.name = name
    node.dtype = dtype
    return <Var>seal(node)


cdef Expr binary(int tag, Expr a, Expr b):
    cdef Binary node = <Binary>blank(tag)
    node.a = a
    node.b = b
    return <Expr>seal(node)


cdef Expr cast_node(DataType dtype, Expr value):
    """`value` itself if it has that type."""
    if value.dtype is dtype:
        return value
    cdef Cast node = <Cast>blank(CAST)
    node.dtype = dtype
    node.value = value
    return <Expr>seal(node)


cdef Expr not_node(Expr a):
    cdef Not node = <Not>blank(NOT)
    node.a = a
    return <Expr>seal(node)


cdef Expr select(Expr condition, Expr true_value, Expr false_value):
    cdef Select node = <Select>blank(SELECT)
    node.condition = condition
    node.true_value = true_value
    node.false_value = false_value
    return <Expr>seal(node)


cdef Expr ramp(Expr base, Expr stride, int lanes):
    cdef Ramp node = <Ramp>blank(RAMP)
    node.base = base
    node.stride = stride
    node.lanes = lanes
    return <Expr>seal(node)


cdef Expr broadcast(Expr value, int lanes):
    """`value` itself if it has that many lanes."""
    if value.dtype.lanes == lanes:
        return value
    cdef Broadcast node = <Broadcast>blank(BROADCAST)
    node.value = value
    node.lanes = lanes
    return <Expr>seal(node)


cdef Expr call(DataType dtype, object op, tuple args):
    cdef Call node = <Call>blank(CALL)
    node.dtype = dtype
    node.op = op
    node.args = args
    return <Expr>seal(node)


cdef Expr load(Buffer buffer, tuple indices, Expr predicate=None):
    cdef BufferLoad node = <BufferLoad>blank(BUFFER_LOAD)
    node.buffer = buffer
    node.indices = indices
    node.predicate = predicate
    return <Expr>seal(node)


cdef Range span_of(Expr start, Expr extent):
    cdef Range node = <Range>blank(RANGE)
    node.min = start
    node.extent = extent
    return <Range>seal(node)


cdef Stmt store(Buffer buffer, Expr value, tuple indices, Expr predicate=None):
    cdef BufferStore node = <BufferStore>blank(BUFFER_STORE)
    node.buffer = buffer
    node.value = value
    node.indices = indices
    node.predicate = predicate
    return <Stmt>seal(node)


cdef For loop(Var var, Expr start, Expr extent, object kind, Stmt body):
    cdef For node = <For>blank(FOR)
    node.loop_var = var
    node.min = start
    node.extent = extent
    node.kind = kind
    node.body = body
    node.annotations = NO_ATTRIBUTES
    return <For>seal(node)


cdef Stmt branch(Expr condition, Stmt then_case, Stmt else_case=None):
    """An IfThenElse, or the one case that a constant condition leaves."""
    if condition is TRUE:
        return then_case
    if condition is FALSE:
        return NOTHING if else_case is None else else_case
    cdef IfThenElse node = <IfThenElse>blank(IF_THEN_ELSE)
    node.condition = condition
    node.then_case = then_case
    node.else_case = else_case
    return <Stmt>seal(node)


cdef Stmt let_stmt(Var var, Expr value, Stmt body):
    cdef LetStmt node = <LetStmt>blank(LET_STMT)
    node.var = var
    node.value = value
    node.body = body
    return <Stmt>seal(node)


cpdef bint is_nothing(Stmt stmt):
    return stmt.tag == EVALUATE and (<Evaluate>stmt).value.tag == INT_IMM


cpdef tuple statements(Stmt stmt):
    """The statements of a sequence, or the one statement."""
    return (<SeqStmt>stmt).seq if stmt.tag == SEQ_STMT else (stmt,)


cpdef Stmt sequence(object stmts):
    """The statements in order, without those that do nothing."""
    cdef list kept = [stmt for stmt in stmts if not is_nothing(<Stmt?>stmt)]
    if len(kept) < 2:
        return kept[0] if kept else NOTHING
    cdef SeqStmt node = <SeqStmt>blank(SEQ_STMT)
    node.seq = tuple(kept)
    return <Stmt>seal(node)


cdef Stmt with_body(Stmt stmt, Stmt body):
    """`stmt` with `body` in its first field that holds a statement."""
    cdef int index = 1
    while layouts[stmt.tag].classes[index] != <void*>Stmt:
        index += 1
    if slots(stmt)[index] == <PyObject*>body:
        return stmt
    cdef Node copy = draft(stmt)
    set_slot(copy, index, body)
    return <Stmt>seal(copy)


NO_ATTRIBUTES = MappingProxyType({})
TRUE = int_imm(BOOL, 1)
FALSE = int_imm(BOOL, 0)
NOTHING = Evaluate(int_imm(INT32, 0))
