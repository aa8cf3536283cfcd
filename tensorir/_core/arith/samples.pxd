from tensorir._core.arith.canonical cimport Canonicalizer
from tensorir._core.arith.linear cimport Linear


# Each gives a bit for every sample point.
cdef int points_where(Canonicalizer table, list facts) except -1
cdef int counterexamples(Canonicalizer table, Linear goal) except -1
