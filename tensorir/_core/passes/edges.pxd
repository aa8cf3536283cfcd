from tensorir._core.analysis.access cimport Access
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Expr, Stmt


cdef class Edges:
    cdef dict relaxed  # each guard that is opened -> what is still tested in its place
    cdef dict masks  # each guard on lanes -> the tile's variables in it
    cdef dict clamps  # a row's variable -> the nearest row that exists
    cdef Expr entry  # holds if the tile has any element at all

    cdef Expr read(self, Expr value)
    cdef Stmt guarded(self, Expr condition, Stmt body)


cdef Edges edges_of(Prover prover, Access write, list frames, tuple axes, set sizes)
