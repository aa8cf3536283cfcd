from tensorir._core.ir.nodes cimport Expr


cpdef enum Meaning:  # of the integer arithmetic in an expression
    EXACT  # an index
    WRAPPING  # data
    EITHER  # an index computed from data, which has the value that it would have as data
    MIXED  # an index in which some operations wrap and others do not


cpdef Expr apply_rules(Expr node, Meaning meaning)
