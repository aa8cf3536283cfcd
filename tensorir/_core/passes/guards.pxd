from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Expr, Var


cpdef Expr stop_of(Prover prover, Expr condition, Var var)
cpdef bint cannot_fail(Prover prover, Expr expr) except -1
