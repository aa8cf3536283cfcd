"""Replaces the gathers of a square of memory by loads of its rows and a shuffle network."""

from tensorir._core.ir.build cimport int_imm, load, ramp
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const
from tensorir._core.ir.ops cimport IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport Mutator, find

from itertools import takewhile

from tensorir._core.ir.nodes import LT

cdef enum:
    MIN_COLUMNS = 5  # fewer are as quickly gathered


cdef tuple split_constant(Expr index):
    if index.tag == INT_IMM:
        return None, index.value
    if (index.tag == ADD or index.tag == SUB) and (<Binary>index).b.tag == INT_IMM:
        return index.a, index.b.value if index.tag == ADD else -index.b.value
    return index, 0


cdef int rows_of(BufferLoad read) except -1:
    """How many lanes, from the first, its mask leaves on. 0 if that is not a constant."""
    mask = read.predicate
    if mask is None:
        return read.dtype.lanes
    if isinstance(mask, LT) and isinstance(mask.a, Ramp) and isinstance(mask.b, Broadcast):
        count = mask.b.value - mask.a.base
        if is_int(mask.a.stride, 1) and isinstance(count, IntImm):
            return min(max(count.value, 0), read.dtype.lanes)
    return 0


cdef list columns_of(BufferLoad first, int count):
    """`count` loads that follow each other in memory from `first`, as shuffles of whole rows."""
    cdef Ramp down = first.indices[0]
    cdef int lanes = down.lanes, half = lanes // 2
    zero, one = int_imm(down.base.dtype, 0), int_imm(down.base.dtype, 1)
    mask = None if count == lanes else ramp(zero, one, lanes) < count
    cdef list rows = [
        load(first.buffer, (ramp(down.base + down.stride * row, one, lanes),), mask)
        for row in range(rows_of(first))
    ]
    rows += [const(0, first.dtype)] * (lanes - len(rows))
    low = [lane // 2 + lanes * (lane % 2) for lane in range(lanes)]
    high = [lane + half for lane in low]
    for _ in range((<object>half).bit_length()):  # each perfect shuffle rotates the address bits
        pairs = [(rows[row], rows[row + half]) for row in range(half)]
        rows = [Shuffle(pair, picks) for pair in pairs for picks in (low, high)]
    return rows[:count]


cdef class Transposer(Mutator):
    cdef bint skips(self, Node node) noexcept:
        return is_expr(node) or not contains(node, RAMP)

    cdef Stmt stmt(self, Stmt node):
        if node.tag != SEQ_STMT or not all([
            isinstance(part, BufferStore) for part in (<SeqStmt>node).seq
        ]):
            return <Stmt>self.children(node)
        cdef BufferLoad read
        cdef dict families = {}
        for read in find(node, BufferLoad):
            index = read.indices[0]
            if isinstance(index, Ramp) and rows_of(read) and read.buffer.dtype.lanes == 1:
                if not is_int(index.stride, 1) and not index.is_data and not contains(index, CALL):
                    rest, offset = split_constant(index.base)
                    key = (read.buffer, id(rest), id(index.stride), rows_of(read), index.lanes)
                    families.setdefault(key, {})[offset] = read
        if not families or node.flags & HAS_EFFECT or any([
            is_call(part, IF_THEN_ELSE_OP) for part in find(node, Call)
        ]):
            return node
        written = {write.buffer.data for write in (<SeqStmt>node).seq}
        cdef Mutator swap = Mutator()
        for (buffer, _, _, _, lanes), reads in families.items():
            if buffer.data in written or lanes & (lanes - 1):
                continue
            for start in sorted(reads):
                run = list(takewhile(reads.__contains__, range(start, start + lanes)))
                if len(run) >= min(lanes, MIN_COLUMNS):
                    columns = columns_of(reads[start], len(run))
                    swap.memo.update(zip([reads.pop(offset) for offset in run], columns))
        return <Stmt>swap.visit(node) if swap.memo else node


def transpose_loads(PrimFunc func not None):
    """Expects flat, unrolled and vectorised IR."""
    return Transposer()(func)
