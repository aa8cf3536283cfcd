"""Replaces the gathers of a whole square of memory by loads of its rows and a shuffle network."""

from tensorir._core.ir.build cimport int_imm, load, ramp
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport Mutator, find


cdef tuple split_constant(Expr index):
    if index.tag == INT_IMM:
        return None, index.value
    if (index.tag == ADD or index.tag == SUB) and (<Binary>index).b.tag == INT_IMM:
        return index.a, index.b.value if index.tag == ADD else -index.b.value
    return index, 0


cdef list columns_of(BufferLoad first):
    """The loads that follow `first` in memory, with `first` itself, as shuffles of whole rows."""
    cdef Ramp down = first.indices[0]
    cdef int lanes = down.lanes, half = lanes // 2
    one = int_imm(down.base.dtype, 1)
    cdef list rows = [
        load(first.buffer, (ramp(down.base + down.stride * row, one, lanes),))
        for row in range(lanes)
    ]
    low = [lane // 2 + lanes * (lane % 2) for lane in range(lanes)]
    high = [lane + half for lane in low]
    for _ in range((<object>half).bit_length()):  # each perfect shuffle rotates the address bits
        pairs = [(rows[row], rows[row + half]) for row in range(half)]
        rows = [Shuffle(pair, picks) for pair in pairs for picks in (low, high)]
    return rows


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
            if isinstance(index, Ramp) and read.predicate is None and read.buffer.dtype.lanes == 1:
                if not is_int(index.stride, 1) and not index.is_data and not contains(index, CALL):
                    rest, offset = split_constant(index.base)
                    key = (read.buffer, id(rest), id(index.stride), index.lanes)
                    families.setdefault(key, {})[offset] = read
        if not families or node.flags & HAS_EFFECT or any([
            is_call(part, IF_THEN_ELSE_OP) for part in find(node, Call)
        ]):
            return node
        written = {write.buffer.data for write in (<SeqStmt>node).seq}
        cdef Mutator swap = Mutator()
        for (buffer, _, _, lanes), reads in families.items():
            for start in sorted(reads) if lanes & (lanes - 1) == 0 else ():
                square = range(start, start + lanes)
                if buffer.data not in written and all([offset in reads for offset in square]):
                    columns = columns_of(reads[start])
                    swap.memo.update(zip([reads.pop(offset) for offset in square], columns))
        return <Stmt>swap.visit(node) if swap.memo else node


def transpose_loads(PrimFunc func not None):
    """Expects flat, unrolled and vectorised IR."""
    return Transposer()(func)
