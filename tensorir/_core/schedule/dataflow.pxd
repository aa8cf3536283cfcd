from tensorir._core.ir.nodes cimport Stmt, Var
from tensorir._core.schedule.nest cimport Nest, Site
from tensorir._core.schedule.state cimport State


cpdef str name_at(Site site)
cpdef dict buffers_of(Stmt stmt, bint written)
cpdef int require_loops_only(Site site) except -1
cpdef int require_definition(State state, Site site) except -1
cpdef bint sees_final(State state, Nest nest, Var data, set readers, bint must_cover=*) except -1
cpdef set other_readers(Nest nest, Var data, set writers)
cpdef int require_same_inputs(
    State state, Site site, Nest target, Nest rewritten, set readers, Var skipped=*
) except -1
cpdef int require_same_outputs(
    State state, Site site, Nest target, Nest rewritten, bint is_whole
) except -1
