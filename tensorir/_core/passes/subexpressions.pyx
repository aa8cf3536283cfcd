"""Names each scalar that is computed more than once from variables and constants alone.

The let goes at the top of the scope of the value's innermost variable. Loads are left alone, since
equal loads are not equal values across a store.
"""

from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport let_stmt, new_var, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, Visitor, children_of

from tensorir._core.analysis.signature import shape_variables

cdef enum:
    MAX_LETS = 4096  # lets nest, and IR has a greatest depth
    UNNAMEABLE = IS_DATA | MAY_FAIL | HAS_EFFECT


cdef class Census(Visitor):
    cdef dict counts  # of the references to each expression
    cdef dict homes  # children first: (depth, variable) of the scope in which each can be computed
    cdef int depth

    cdef int visit(self, Node node) except -1:
        if is_expr(node) and node.tag > STRING_IMM and not node.flags & UNNAMEABLE:
            self.counts[node] = self.counts.get(node, 0) + 1
        return Visitor.visit(self, node)

    cdef int enter(self, Node node) except -1:
        if node.tag == FOR or node.tag == LET_STMT:
            self.depth += 1
            self.homes[<object>slots(node)[1]] = (self.depth, <object>slots(node)[1])
        self.visit_children(node)
        if not is_expr(node) or node.tag == VAR or node.flags & UNNAMEABLE:
            return 0
        home = (0, None)
        for part in children_of(node):
            theirs = self.homes.get(part)
            if theirs is None:
                return 0
            home = theirs if theirs[0] > home[0] else home
        self.homes[node] = home
        return 0


cdef bint is_worth_naming(Expr node) noexcept:
    if node.depth == 1 or node.tag == VAR or node.dtype.lanes > 1 or node.dtype.is_handle:
        return False
    if node.tag == CAST:
        return (<Cast>node).value.depth > 1
    return not (node.tag == MUL and node.dtype.is_float)  # a name would keep it from fusing


cdef class Namer(Mutator):
    cdef dict lets  # by the variable whose scope they open

    cdef Stmt with_lets(self, Var scope, Stmt body):
        for var, value in reversed(self.lets.get(scope, ())):
            body = let_stmt(var, value, body)
        return body

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        if node.tag == FOR or node.tag == LET_STMT:
            return with_body(node, self.with_lets(<Var>slots(node)[1], node.body))
        return node


def name_common_subexpressions(PrimFunc func not None):
    """Expects block-free IR with distinct definitions."""
    cdef Stmt body = <Stmt>resolve_lets(func.body)
    cdef Census census = Census.__new__(Census)
    census.counts = {}
    census.homes = {var: (0, None) for var in (*func.params, *shape_variables(func))}
    census.visit(body)
    cdef Namer namer = Namer.__new__(Namer)
    namer.lets = {}
    cdef list shared = [
        node for node in census.homes if is_worth_naming(node) and census.counts[node] > 1
    ]
    if not shared:
        return func
    cdef Expr node
    for number, node in enumerate(shared[:MAX_LETS], 1):
        var = new_var(f"cse_var_{number}", node.dtype)
        namer.lets.setdefault(census.homes[node][1], []).append((var, namer.visit(node)))
        namer.memo[node] = var
    return func.with_body(namer.with_lets(None, <Stmt>namer.visit(body)))
