from tensorir._core.ir.nodes cimport Stmt


cpdef Stmt with_distinct_definitions(Stmt root)
