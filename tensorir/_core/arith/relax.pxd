from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.prover cimport Prover


cdef Linear extreme(Prover prover, Linear form, object variables, bint upper)
