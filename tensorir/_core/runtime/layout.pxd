cimport numpy as cnp

from tensorir._core.runtime.parameters cimport Parameter
from tensorir._core.runtime.sizes cimport Sizes, Values


cdef cnp.ndarray laid_out(
    Parameter parameter, cnp.ndarray array, bint must_copy, Sizes sizes, Values values
)
