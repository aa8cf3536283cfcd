from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Block, Expr, Stmt, Var


cpdef int bind_loop(Prover prover, Var var, Expr start, Expr extent) except -1
cpdef list axes_of(Block block, object kind)
cpdef bint has_plain_loops(tuple path) except -1
cpdef bint runs_once_everywhere(Prover prover, tuple path) except -1
cpdef bint reaches_whole_domain(Prover prover, tuple path) except -1
cpdef bint folds_in_order(tuple path) except -1
cpdef bint is_definition(Block block) except -1
cpdef dict point_at(list axes, tuple indices, tuple element)
cpdef Expr is_image(list axes, tuple indices, tuple element, dict point)
cpdef dict ranges_reaching(Prover prover, Block block, list axes, tuple indices, list box)
cpdef Stmt nest_over(Prover prover, Block block, dict ranges, bint keep_unit_loops)
cpdef list axes_over(object shape)
