"""Recognises the stores `X[i] = X[i] op value` whose order does not matter."""

from libc.math cimport INFINITY

from tensorir._core.analysis.access cimport Access, frames_between, variables_of
from tensorir._core.ir.build cimport binary, call, load
from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const
from tensorir._core.ir.ops cimport BITWISE_AND, BITWISE_OR, BITWISE_XOR
from tensorir._core.ir.traverse cimport uses, uses_any

from tensorir._core.ir.operators import max_value, min_value


cdef class Update:
    """A store that folds `operand` into its own element with an associative, commutative op."""

    cpdef Expr combine(self, Expr total, Expr operand):
        cdef Expr value = self.store.value
        if value.tag == CALL:
            return call(total.dtype, (<Call>value).op, (total, operand))
        return binary(value.tag, total, operand)

    cpdef Expr identity(self):
        cdef Expr value = self.store.value
        cdef DataType dtype = value.dtype
        if value.tag == MIN or is_call(value, BITWISE_AND):
            if value.tag == CALL and dtype.is_signed:
                return const(-1, dtype)
            return const(INFINITY, dtype) if dtype.is_float else max_value(dtype)
        if value.tag == MAX:
            return const(-INFINITY, dtype) if dtype.is_float else min_value(dtype)
        if value.tag == ADD and dtype.is_float:
            return const(-0.0, dtype)  # 0.0 would turn a total of -0.0 into 0.0
        return const(int(value.tag == MUL or value.tag == AND), dtype)


cpdef Update as_update(BufferStore store):
    """None if the store is no such update."""
    cdef Expr value = store.value, a, b
    if store.predicate is not None or store.flags & HAS_EFFECT:
        return None
    if value.tag in (ADD, MUL, MIN, MAX) or (
        value.tag in (AND, OR) and not value.flags & MAY_FAIL
    ):
        a, b = (<Binary>value).a, (<Binary>value).b
    elif is_call(value, BITWISE_AND) or is_call(value, BITWISE_OR) or is_call(value, BITWISE_XOR):
        a, b = (<Call>value).args
    else:
        return None
    cdef Expr total = load(store.buffer, store.indices)
    if b is total:
        a, b = b, a
    if a is not total or any([uses(part, store.buffer.data) for part in (b, *store.indices)]):
        return None
    cdef Update update = Update.__new__(Update)
    update.store, update.operand = store, b
    return update


cpdef bint all_commute(list found) except -1:
    """Whether these accesses are all one update, which may then run in any order."""
    cdef Stmt stmt = (<Access>found[0]).stmt
    return stmt.tag == BUFFER_STORE and all([access.stmt is stmt for access in found]) and (
        found[0].buffer is stmt.buffer and as_update(<BufferStore>stmt) is not None
    )


cpdef bint is_reduction(list found, Frame frame) except -1:
    """Whether the vectorised loop only folds values into one element."""
    if frame.loop.kind is not VECTORIZED or not all_commute(found):
        return False
    cdef Access access = found[0]
    moving = variables_of(frames_between(frame.parent, access.frame))
    return access.stmt.value.dtype.lanes == 1 and not any([
        index.is_data or uses_any(index, moving) for index in access.indices
    ])
