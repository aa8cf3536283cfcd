"""Finds the operations that have no instruction, and puts a formula in the place of each."""

from tensorir._core.ir.build cimport call, new_var
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport AS_DATA, Op
from tensorir._core.ir.traverse cimport Mutator, children_of

cdef enum:
    # A formula is dozens of nodes deep, so a long chain of them would pass the depth limit.
    DEEP = 64


cdef inline bint is_half(Expr expr) noexcept:
    return expr.dtype.is_float and expr.dtype.bits == 16


cpdef bint needs_formula(Expr node):
    """Whether the node's own operation is one to replace."""
    cdef Op op
    if node.tag == CAST:
        return is_half(node) or is_half((<Cast>node).value)
    if is_arithmetic(node) or is_comparison(node):
        return is_half((<Binary>node).a) or (node.dtype.is_float and MOD <= node.tag <= FLOOR_MOD)
    if node.tag != CALL or type((<Call>node).op) is not Op:
        return False
    op = <Op>(<Call>node).op
    return op.flags & HAS_MATH or (op.signature.startswith("F") and is_half((<Call>node).args[0]))


cdef Expr rounded(Expr value):
    """Keeps a product from fusing with a sum on the other side of a formula's edge."""
    if value.tag == MUL and value.dtype.is_float:
        return call(value.dtype, AS_DATA, (value,))
    return value


cdef class Expander(Mutator):
    cdef object formula

    cdef bint skips(self, Node node) noexcept:
        return not node.flags & HAS_MATH

    cdef Expr expr(self, Expr node):
        if not needs_formula(node):
            return <Expr>self.children(node)
        cdef Expr operand
        cdef list operands = [], bindings = []
        for child in children_of(node):
            operand = rounded(<Expr>self.visit(child))
            # A formula uses its operands many times, and an effect must happen once.
            if operand.flags & HAS_EFFECT or operand.depth > DEEP:
                var = new_var("operand", operand.dtype)
                bindings.append((var, operand))
                operand = var
            operands.append(operand)
        result = rounded(self.formula(node, operands))
        for var, value in reversed(bindings):
            result = Let(var, value, result)
        return result


def expand(Node root not None, formula):
    """Replaces each maths function, float remainder and operation on 16-bit floats.

    `formula(node, operands)` gives what `node` computes, from operands that are expanded already.
    """
    cdef Expander expander = Expander.__new__(Expander)
    expander.formula = formula
    return expander.visit(root)
