from tensorir._core.schedule.nest cimport Site
from tensorir._core.schedule.state cimport State


cpdef int require_independent(State state, Site site) except -1
cpdef int require_permutable(State state, Site site, list old, list new) except -1
cpdef int commit(
    State state, dict changes, object added=*, object removed=*, dict regular=*
) except -1
