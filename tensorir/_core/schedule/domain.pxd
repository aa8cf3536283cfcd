from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Block, BlockRealize, Stmt


cpdef bint runs_once_everywhere(Prover prover, tuple path) except -1
cpdef bint reaches_whole_domain(Prover prover, tuple path) except -1
cpdef bint is_definition(Block block) except -1
cpdef dict ranges_reaching(Prover prover, Block block, tuple indices, list box)
cpdef Stmt nest_over(Prover prover, Block block, dict ranges, bint keep_unit_loops)
