from tensorir._core.analysis.access cimport Access, Frame
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Buffer, Expr


cpdef bint is_plain(list found) except -1
cpdef set owning_loops(Prover prover, list found, list band)
cpdef Expr written_where(Prover prover, Access write, Frame start, tuple element)
cpdef bint is_covered(Prover prover, Access write, Access read) except -1
cpdef Frame private_frame(Prover prover, list found)
cpdef bint surely_conflicts(Prover prover, list found, Frame frame) except -1
cpdef list inside(list found, Frame frame)
cpdef tuple any_element(Buffer buffer)
cpdef int assume_in_bounds(Prover prover, Buffer buffer, tuple indices) except -1
