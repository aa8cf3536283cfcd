from tensorir._core.ir.nodes cimport TypeRule


cdef TypeRule rule_for(int tag) noexcept
