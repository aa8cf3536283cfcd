from tensorir._core.ir.nodes cimport BlockRealize, Buffer, Stmt


cpdef Stmt without_blocks(Stmt stmt)
cpdef Stmt allocation(Buffer buffer, Stmt body)
cpdef Stmt initial_nest(BlockRealize realize, list loops, object wrap)
