from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport Expr


cpdef Expr as_expr(object value)
cpdef Expr const(object value, object dtype=*)
cpdef Expr cast(object dtype, object value)
cpdef DataType common_type(DataType a, DataType b)
cdef Expr fold(int tag, Expr a, Expr b)
cdef Expr operate(int tag, object a, object b)
cpdef Expr logical_not(object a)
