"""Rough measures of work, for the automatic scheduler."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport AS_DATA, IF_THEN_ELSE_OP, Op
from tensorir._core.ir.traverse cimport children_of, find, post_order


def operation_count(Node root):
    """The vector instructions that the data arithmetic takes. Index arithmetic is free."""
    cdef Node node
    cdef int count = 0
    for node in post_order(root):
        if not is_expr(node) or node.depth == 1 or node.tag == BUFFER_LOAD:
            continue
        if is_call(node, AS_DATA) or not (node.flags & IS_DATA or (<Expr>node).dtype.is_float):
            continue
        if node.tag == CALL and type(node.op) is Op and (<Op>node.op).flags & HAS_MATH:
            count += 14
        elif DIV <= node.tag <= FLOOR_MOD or is_call(node, IF_THEN_ELSE_OP):
            count += 4
        else:
            count += 1
    return count


def step_count(Stmt stmt, long long unknown_extent):
    """How many statements run."""
    cdef dict steps = {}
    cdef Node node
    for node in find(stmt, Stmt):
        inside = sum([steps[part] for part in children_of(node) if is_stmt(part)]) or 1
        if node.tag == FOR:
            inside *= node.extent.value if (<For>node).extent.tag == INT_IMM else unknown_extent
        steps[node] = inside
    return steps[stmt]


def is_scheduled(Stmt stmt):
    return stmt.flags & (HAS_PARALLEL | HAS_VECTORIZED | HAS_UNROLLED | HAS_THREAD_BINDING) != 0
