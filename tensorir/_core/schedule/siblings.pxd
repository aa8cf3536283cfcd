from tensorir._core.schedule.nest cimport Site
from tensorir._core.schedule.state cimport State


cdef class Row:
    cdef State state
    cdef Site first
    cdef Py_ssize_t depth  # of the statements, in the paths of the sites
    cdef list stmts
    cdef list places  # for each site, that of its statement

    cdef dict changes(self, dict new)
