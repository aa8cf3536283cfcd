from tensorir._core.ir.nodes cimport Var
from tensorir._core.schedule.nest cimport Site
from tensorir._core.schedule.state cimport State


cpdef int require_temporaries(State state, Site site) except -1
cpdef list require_readers_after(State state, Site site, Var data)
