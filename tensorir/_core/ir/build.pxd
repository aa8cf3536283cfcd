# Node constructors for Cython callers. They check types, and neither cast nor fold.

from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport Buffer, Expr, For, IntImm, Range, Stmt, Var


cdef Expr TRUE, FALSE
cdef Stmt NOTHING
cdef object NO_ATTRIBUTES

cdef IntImm int_imm(DataType dtype, long long number)
cdef Expr float_imm(DataType dtype, double value)
cdef Expr string_imm(str value)
cdef Var new_var(str name, DataType dtype)
cdef Expr binary(int tag, Expr a, Expr b)
cdef Expr cast_node(DataType dtype, Expr value)
cdef Expr not_node(Expr a)
cdef Expr select(Expr condition, Expr true_value, Expr false_value)
cdef Expr ramp(Expr base, Expr stride, int lanes)
cdef Expr broadcast(Expr value, int lanes)
cdef Expr call(DataType dtype, object op, tuple args)
cdef Expr load(Buffer buffer, tuple indices, Expr predicate=*)
cdef Range span_of(Expr start, Expr extent)
cdef Stmt store(Buffer buffer, Expr value, tuple indices, Expr predicate=*)
cdef For loop(Var var, Expr start, Expr extent, object kind, Stmt body)
cdef Stmt branch(Expr condition, Stmt then_case, Stmt else_case=*)
cdef Stmt let_stmt(Var var, Expr value, Stmt body)

cpdef Stmt sequence(object stmts)
cpdef tuple statements(Stmt stmt)
cpdef bint is_nothing(Stmt stmt)
cdef Stmt with_body(Stmt stmt, Stmt body)
