from tensorir._core.ir.nodes cimport BlockRealize
from tensorir._core.schedule.nest cimport Site
from tensorir._core.schedule.state cimport State


cpdef BlockRealize as_block(State state, Site site)
