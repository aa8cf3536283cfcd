"""Walks IR in C, and calls into Python only for the kinds that a user's class handles."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, post_order

from tensorir._core.errors import IRTypeError

cdef enum:
    MAX_RECURSION = 100  # each level costs a few of Python's thousand frames


cdef class Dispatcher(Mutator):
    """`handlers` has a function for some node classes. Unless it `rewrites`, results are unused."""

    cdef dict handlers
    cdef bint rewrites, is_in_deep_expr

    def __init__(self, dict handlers not None, bint rewrites):
        self.handlers, self.rewrites = handlers, rewrites

    def visit_children(self, Node node not None):
        return node if node.tag <= STRING_IMM else self.children(node)

    def forget(self):
        self.memo = {}

    cdef Node handle(self, Node node):
        handler = self.handlers.get(type(node))
        if handler is None:
            return self.visit_children(node)
        result = handler(node)
        if not self.rewrites:
            return node
        wanted = Expr if is_expr(node) else Stmt
        if not isinstance(result, wanted):
            raise IRTypeError(
                f"{handler.__name__} must return {wanted.__name__}, not {type(result).__name__}"
            )
        return <Node>result

    cdef Expr expr(self, Expr node):
        if node.depth > MAX_RECURSION and not self.is_in_deep_expr:
            self.is_in_deep_expr = True
            try:
                for part in post_order(node)[:-1]:
                    if is_expr(part) and (<Node>part).tag > STRING_IMM:
                        self.visit(part)
                return <Expr>self.handle(node)
            finally:
                self.is_in_deep_expr = False
        return <Expr>self.handle(node)

    cdef Stmt stmt(self, Stmt node):
        self.memo = {}  # a handler's answer may depend on the statements around it
        return <Stmt>self.handle(node)
