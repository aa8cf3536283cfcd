from tensorir._core.ir.nodes cimport Block, Var
from tensorir._core.schedule.state cimport Nest, Site, State


cpdef int require_independent(State state, Site site, bint is_vector, bint may_reduce) except -1
cpdef int require_permutable(State state, Site site, list old, list new) except -1
cpdef int require_definition(State state, Site site) except -1
cpdef int require_same_inputs(State state, Site site, Nest target, Nest rewritten, list readers) except -1
cpdef list block_sites(State state, Var data, bint writing)
cpdef dict buffers_of(Block block, bint written)
