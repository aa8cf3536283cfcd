from tensorir._core.arith.prover cimport Prover


cpdef dict invert(Prover prover, tuple indices, tuple targets, set unknowns)
