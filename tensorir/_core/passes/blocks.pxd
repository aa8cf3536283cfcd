from tensorir._core.ir.nodes cimport BlockRealize, Buffer, Expr, Stmt


cpdef Stmt without_blocks(Stmt stmt)
cpdef Stmt allocation(Buffer buffer, Stmt body)
cpdef Stmt initial_nest(BlockRealize realize, list loops, object wrap)
cpdef set step_variables(BlockRealize realize)
cpdef Expr apart_from(Expr condition, set steps)
