from tensorir._core.ir.nodes cimport Stmt
from tensorir._core.schedule.nest cimport Site
from tensorir._core.schedule.state cimport State


cpdef list loops_from(Site site, Site outer)
cpdef int require_hoistable(State state, Site site, list loops, Stmt first) except -1
cpdef Stmt init_nest(Site site, list loops, str name)
