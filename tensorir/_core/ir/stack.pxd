from tensorir._core.ir.nodes cimport Node


cdef bint on_deep_stack() noexcept
cpdef object run_on_deep_stack(object function, tuple args)


cdef inline bint needs_deep_stack(Node node) noexcept:
    """Every recursive function starts with this test, and reruns itself on a deep stack."""
    return node.depth > 100 and not on_deep_stack()
