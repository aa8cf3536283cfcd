from tensorir._core.analysis.access cimport Frame
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Block


cpdef list touched_box(Prover prover, list found, Frame start, bint use_conditions=*)
cpdef tuple block_regions(Block block)
