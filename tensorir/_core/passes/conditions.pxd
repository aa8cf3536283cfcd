from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.nodes cimport (
    BUFFER_LOAD, HAS_EFFECT, MAY_FAIL, Binary, Call, Expr, contains,
)


cdef class ModeMutator(ScopedMutator):
    pass


cdef inline bint is_harmless(Expr node) noexcept:
    """Whether it may be evaluated where the program would not."""
    return not contains(node, BUFFER_LOAD) and not node.flags & (MAY_FAIL | HAS_EFFECT)


cdef Expr choice(Expr condition, Expr a, Expr b)
cdef Call as_choice(Binary node, bint exact)
cdef Expr risky_operand(Expr node)
cdef Expr safe_where_off(Expr node, Expr mask)
cdef list needed_either_way(Call node)
