from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Binary, Expr


cdef Linear shortest_form(Prover prover, Linear form)
cdef Expr shortest_comparison(Prover prover, Binary node)
