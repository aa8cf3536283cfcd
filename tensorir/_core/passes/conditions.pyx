"""What the passes and the emitter share about expressions that are evaluated only sometimes."""

from tensorir._core.ir.build cimport FALSE, TRUE, binary, broadcast, call, not_node, select
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const
from tensorir._core.ir.ops cimport AS_DATA, CHECKED, IF_THEN_ELSE_OP, REINTERPRET, Op, get_op
from tensorir._core.ir.traverse cimport children_of

cdef enum:
    MAX_SEARCHED = 128

cdef Op POWER = get_op("pow")


cdef class ModeMutator(ScopedMutator):
    """Knows the mode of each expression, and spends no time on what branches and loops imply."""

    cdef Node assuming(self, Expr condition, bint truth, Node node):
        return None if node is None else self.visit(node)

    cdef Stmt loop_body(self, For loop, Expr start, Expr extent):
        return <Stmt>self.visit(loop.body)

    cdef Stmt let_body(self, Var var, Expr value, Stmt body):
        return <Stmt>self.visit(body)


cdef Expr choice(Expr condition, Expr a, Expr b):
    return call(a.dtype, IF_THEN_ELSE_OP, (condition, a, b))


cdef Call as_choice(Binary node, bint exact):
    """An `and` or an `or` as the if_then_else that it means."""
    cdef Expr test = node.a  # a condition is an index, so data must say what it is
    if not exact and test.tag != BUFFER_LOAD:
        test = call(node.dtype, AS_DATA, (test,))
    if node.tag == AND:
        return <Call>choice(test, node.b, broadcast(FALSE, node.dtype.lanes))
    return <Call>choice(test, broadcast(TRUE, node.dtype.lanes), node.b)


cdef Expr risky_operand(Expr node):
    """The operand whose value can make the node's own operation fail, or None."""
    if not node.flags & MAY_FAIL:
        return None
    if is_call(node, CHECKED):
        return (<Call>node).args[1]
    cdef Expr operand
    if is_call(node, POWER) and node.dtype.is_signed:
        operand = (<Call>node).args[1]
    elif DIV <= node.tag <= FLOOR_MOD and node.dtype.is_integer:
        operand = (<Binary>node).b
    else:
        return None
    cdef Expr scalar = (<Broadcast>operand).value if operand.tag == BROADCAST else operand
    return None if scalar.tag == INT_IMM and scalar.value > 0 else operand


cdef Expr safe_where_off(Expr node, Expr mask):
    """A vector operation that has a risky operand, changed so that only the mask's lanes fail."""
    cdef Expr risky = broadcast(risky_operand(node), mask.dtype.lanes)
    if risky.dtype.is_bool:
        risky = binary(OR, not_node(mask), risky)
    else:
        risky = select(mask, risky, const(1, risky.dtype))
    if node.tag == CALL:
        return call(node.dtype, node.op, (node.args[0], risky, *node.args[2:]))
    return binary(node.tag, (<Binary>node).a, risky)


cdef list operands_always_needed(Expr node):
    """Those that every lane evaluates, lane for lane."""
    if node.tag == AND or node.tag == OR:
        return [(<Binary>node).a]
    if CAST <= node.tag <= SELECT:
        return children_of(node)
    if node.tag != CALL or type((<Call>node).op) is not Op:
        return []
    cdef Op op = (<Call>node).op
    if op is IF_THEN_ELSE_OP or op is REINTERPRET or not op.is_elementwise:
        return []
    return list((<Call>node).args)


cdef dict surely_evaluated(Expr root):
    cdef dict found = {}
    cdef list pending = [root]
    cdef Expr node
    for node in pending:  # breadth first, so that the limit cuts off only what is far
        if not is_harmless(node) and node not in found and len(found) < MAX_SEARCHED:
            found[node] = None
            pending += operands_always_needed(node)
    return found


cdef list needed_either_way(Call node):
    """The parts of an if_then_else's sides that are evaluated whichever side is taken.

    Handling these once, before the sides, keeps a chain like x = if_then_else(c, x * 2, x + 1)
    from doubling with each link.
    """
    if node.flags & HAS_EFFECT:
        return []
    test, a, b = [surely_evaluated(part) for part in node.args]
    return [part for part in a if part in b or part in test] + [part for part in b if part in test]
