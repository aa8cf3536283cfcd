from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Expr
from tensorir._core.schedule.nest cimport Site
from tensorir._core.schedule.state cimport State


cpdef int require_plain(Site site) except -1
cpdef Expr as_factor(State state, Prover prover, Site site, factor)
