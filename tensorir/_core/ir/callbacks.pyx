"""Traversals that call Python functions on each statement and expression."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, Visitor

from tensorir._core.errors import IRTypeError


cdef class CallbackVisitor(Visitor):
    """`before` says whether to look inside a node. Either function may be None."""

    cdef object before, after

    def __init__(self, before, after):
        self.before, self.after = before, after

    cdef int enter(self, Node node) except -1:
        if node.tag == ITER_VAR:
            return self.visit((<IterVar>node).dom) if (<IterVar>node).dom is not None else 0
        if not (is_expr(node) or is_stmt(node)):
            return self.visit_uses(node)
        if node.depth == 1:  # the base class remembers only larger nodes
            self.seen.add(node)
        if self.before is None or self.before(node):
            self.visit_uses(node)
            if self.after is not None:
                self.after(node)
        return 0

    cdef int visit(self, Node node) except -1:
        return 0 if node.depth == 1 and node in self.seen else Visitor.visit(self, node)

    cdef int visit_uses(self, Node node) except -1:
        """The children, less the variables that the node only defines."""
        if node.tag == FOR:
            parts = (node.min, node.extent, node.body)
        elif node.tag == LET or node.tag == LET_STMT:
            parts = (node.value, node.body)
        elif node.tag == ALLOCATE:
            parts = (*node.extents, node.condition, node.body)
        elif node.tag == PRIM_FUNC:
            parts = (node.body,)
        else:
            return self.visit_children(node)
        for part in parts:
            self.visit(<Node>part)
        return 0


cdef class CallbackMutator(Mutator):
    """A function's result replaces the node, and None keeps it. Only `classes` are offered."""

    cdef object before, after, classes

    def __init__(self, before, after, classes):
        self.before, self.after, self.classes = before, after, classes

    cdef Node offer(self, function, Node node):
        if function is None or not isinstance(node, self.classes):
            return None
        result = function(node)
        wanted = Expr if is_expr(node) else Stmt
        if result is not None and not isinstance(result, wanted):
            raise IRTypeError(
                f"only {wanted.__name__} can replace {type(node).__name__}, "
                f"not {type(result).__name__}"
            )
        return <Node>result

    cdef Node rewrite(self, Node node):
        cdef Node result = self.offer(self.before, node)
        if result is not None:
            return result
        if node.tag > STRING_IMM:
            node = self.children(node)
        result = self.offer(self.after, node)
        return node if result is None else result

    cdef Expr expr(self, Expr node):
        return <Expr>self.rewrite(node)

    cdef Stmt stmt(self, Stmt node):
        return <Stmt>self.rewrite(node)
