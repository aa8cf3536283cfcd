from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport Buffer, Expr, For, Node, Stmt, Var


cdef class Frame:
    cdef readonly Frame parent
    cdef readonly int depth
    cdef readonly For loop
    cdef readonly Var var  # of the loop, or of a let
    cdef readonly Expr condition  # None if unknown, as for a while loop
    cdef readonly bint truth


cdef class Access:
    cdef readonly Var data
    cdef readonly Buffer buffer  # None, like `indices`, where only a pointer is passed on
    cdef readonly tuple indices
    cdef readonly bint is_write
    cdef readonly bint is_partial  # masked, or inside a branch of an expression
    cdef readonly Frame frame
    cdef readonly Frame declared_in  # where the memory is allocated: None for the caller's
    cdef readonly Stmt stmt
    cdef readonly str block  # the name in the innermost `labelled` around it, if any


cpdef Stmt labelled(str block, Stmt body)
cpdef dict accesses(Node root)
cpdef list frames_between(Frame outer, Frame inner)
cpdef Frame common_frame(Frame a, Frame b)
cpdef Frame frame_of(list found, Var loop_var)
cpdef set variables_of(list frames)
cpdef int enter(Prover prover, list frames) except -1
cpdef list conjuncts(Expr condition)
cpdef Expr conjunction(object conditions)
