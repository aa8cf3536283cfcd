from tensorir._core.ir.nodes cimport Stmt


cdef Stmt without_matches(Stmt stmt, bint adds_checks)
