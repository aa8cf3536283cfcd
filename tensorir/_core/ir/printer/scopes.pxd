from tensorir._core.ir.nodes cimport Var


cdef class Name:
    cdef str text
    cdef Py_ssize_t level  # of the scope that holds it
    cdef str stem  # None for a path such as "A.data"
    cdef Py_ssize_t suffix


cdef class Scope:
    cdef list lines  # strings, and a list for each indented body
    cdef list named


cdef class Scopes:
    cdef list stack, declarations
    cdef dict names, next_suffix, next_unused_suffix
    cdef set live, ever_used, closed
    cdef dict hoisted
    cdef bint needs_retry
    cdef Py_ssize_t level  # of the innermost name that the text in hand uses

    cdef reset(self)
    cdef open(self)
    cdef list close(self)
    cdef emit(self, line)
    cdef str use(self, Name name)
    cdef str name(self, key, str hint)
    cdef str name_outside(self, key, str hint, Py_ssize_t level, str value)
    cdef str variable(self, Var var)
    cdef str define(self, Var var, bint may_repeat)
    cdef bint is_new(self, Var var, bint may_repeat) except -1
    cdef alias(self, Var var, str path)
    cdef hoist(self, Var var)


cpdef str identifier(str hint)
cpdef str quoted(str text)
cdef str type_text(annotation)
