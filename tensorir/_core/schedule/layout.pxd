from tensorir._core.ir.nodes cimport Buffer, Stmt


cpdef Stmt relaid(Stmt stmt, Buffer old, Buffer new, tuple axes, tuple mapped)
