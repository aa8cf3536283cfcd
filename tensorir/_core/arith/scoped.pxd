from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Expr, For, Node, Stmt, Var
from tensorir._core.ir.traverse cimport Mutator


cdef class ScopedMutator(Mutator):
    cdef readonly Prover prover
    cdef bint exact  # whether the expression at hand is an index, and not data
    cdef dict other_memo  # that of the other mode
    cdef int branches_left
    cdef int aliases  # the lets and match_buffers around this place that rename memory

    cdef void begin_statement(self) noexcept
    cdef Expr in_mode(self, Expr expr, bint exact)
    cdef Expr index(self, Expr expr)
    cdef tuple indices(self, tuple exprs)
    cdef tuple open_scope(self)
    cdef int close_scope(self, tuple scope) except -1
    cdef Node assuming(self, Expr condition, bint truth, Node node)
    cdef Stmt loop_body(self, For loop, Expr start, Expr extent)
    cdef Stmt let_body(self, Var var, Expr value, Stmt body)
    cdef Stmt block(self, Stmt realize)


cpdef bint holds_throughout(Expr expr, Node scope) except -1
cpdef Node resolve_lets(Node root)
