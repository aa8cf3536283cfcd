from tensorir._core.arith.canonical cimport Canonicalizer
from tensorir._core.arith.interval cimport Interval
from tensorir._core.arith.linear cimport Atom, Linear
from tensorir._core.ir.nodes cimport Expr, Node, Var


cdef class Prover(Canonicalizer):
    cdef list facts  # forms known not to be negative
    cdef dict truths  # other conditions whose value is known
    cdef list undo
    cdef int levels, steps, searches
    cdef int sample_points  # a bit for each that agrees with the facts
    cdef long long sampled_epoch

    cpdef Py_ssize_t mark(self)
    cpdef int restore(self, Py_ssize_t mark) except -1
    cpdef int bind(self, Var var, Expr start, Expr extent) except -1
    cpdef int bind_like(self, Var var, Expr value) except -1
    cpdef int bind_data(self, Var var, Expr value) except -1
    cpdef int unbind(self, Var var) except -1
    cpdef int bind_shapes(self, object buffers) except -1
    cpdef int assume(self, Expr condition, bint truth=*) except -1
    cpdef bint proves(self, Expr condition, bint truth=*) except -1
    cdef int define(self, Var var, Interval limit, Linear first, Linear last) except -1
    cdef int set_limit(self, Atom atom, Interval limit) except -1
    cdef int forget_results(self) except -1
    cdef int add_fact(self, Linear fact) except -1
    cdef Linear margin(self, int tag, Linear a, Linear b)
    cdef bint search(self, Linear goal, unsigned long long used_facts) except -1
    cdef bint eliminates(self, Linear goal, Atom atom, unsigned long long used_facts) except -1
    cdef int level_of(self, Atom atom) noexcept


cdef bint compares_integers(Node condition) noexcept
cdef int negated(int comparison) noexcept
