from tensorir._core.ir.nodes cimport Buffer, Expr, Node, Stmt, Var


cdef class Visitor:
    cdef set seen

    cdef int visit(self, Node node) except -1
    cdef int enter(self, Node node) except -1
    cdef int visit_children(self, Node node) except -1


cdef class Mutator:
    cdef dict memo

    cdef Node visit(self, Node node)
    cdef bint skips(self, Node node) noexcept
    cdef Expr expr(self, Expr node)
    cdef Stmt stmt(self, Stmt node)
    cdef Buffer buffer(self, Buffer node)
    cdef Var binder(self, Var node)
    cdef Node children(self, Node node)
    cdef tuple visit_all(self, tuple nodes)


cpdef list children_of(Node node)
cpdef list post_order(Node root)
cpdef list find(Node root, type cls)
cpdef list variables(Node root)
cpdef bint uses(Node root, Var var) except -1
cpdef bint uses_any(Node root, object variables) except -1
cpdef Node substitute(Node root, dict replacements)
cpdef Node renew_definitions(Node root)
