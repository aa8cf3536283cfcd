"""Block lowering: bindings are substituted, predicates become branches, and init is hoisted."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, fold
from tensorir._core.ir.ops cimport AS_DATA
from tensorir._core.ir.traverse cimport (
    Mutator, find, renew_definitions, substitute, uses, uses_any,
)

from tensorir._core.errors import IRValueError
from tensorir._core.ir.buffers import strides_of

cdef object REDUCTION_AXIS = IterVar.CommReduce


cpdef Stmt allocation(Buffer buffer, Stmt body):
    extents = buffer.shape
    if buffer.strides or not is_int(buffer.elem_offset, 0):
        size = cast(INT64, buffer.elem_offset) + 1
        for extent, stride in zip(buffer.shape, strides_of(buffer, INT64)):
            size = size + fold(MAX, cast(INT64, extent) - 1, int_imm(INT64, 0)) * stride
        extents = (size,)
    return Allocate(buffer.data, buffer.dtype, extents, TRUE, DeclBuffer(buffer, body))


cdef list reduction_bindings(BlockRealize realize, bint reducing=True):
    return [
        (axis, value) for axis, value in zip(realize.block.iter_vars, realize.iter_values)
        if (axis.iter_type == REDUCTION_AXIS) == reducing
    ]


cpdef Stmt initial_nest(BlockRealize realize, list loops, object wrap):
    """A nest that runs the block's init before `loops`, which lead down to it. None if it cannot.

    `wrap(predicate)` makes the innermost statement.
    """
    cdef list reducing = reduction_bindings(realize), spatial = reduction_bindings(realize, False)
    cdef dict at_start = {}
    cdef list kept = []
    cdef For outer
    for outer in loops:
        in_spatial = any([uses(value, outer.loop_var) for _, value in spatial])
        if any([uses(value, outer.loop_var) for _, value in reducing]) or (
            not in_spatial and is_int(outer.extent, 1)
        ):
            at_start[outer.loop_var] = substitute(outer.min, at_start)
        elif in_spatial:
            kept.append(outer)
        else:
            return None  # it repeats the whole reduction
    for part in [value for _, value in spatial] + [l.min for l in kept] + [l.extent for l in kept]:
        if uses_any(part, at_start):
            return None
    cdef Prover prover = Prover()
    for axis, _ in reducing:
        prover.assume(axis.dom.extent > 0)
    cdef list guards = [], needed = [substitute(v, at_start) == a.dom.min for a, v in reducing]
    for condition in conjuncts(realize.predicate):
        if uses_any(condition, at_start):
            needed.append(substitute(condition, at_start))
        else:
            guards.append(condition)
    if not prover.proves(conjunction(needed)):
        return None
    cdef Stmt nest = wrap(conjunction(guards))
    for outer in reversed(kept):
        nest = with_body(outer, nest)
    return <Stmt>renew_definitions(nest)


cdef class ViewRemover(Mutator):
    """Turns the accesses to a match_buffer into accesses to its source."""

    cdef MatchBufferRegion match

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.match.buffer.data.var_bits

    cdef list translated(self, tuple indices):
        cdef tuple region = self.match.source.region
        cdef Py_ssize_t dropped = len(region) - len(indices)
        return [
            axis.min if position < dropped else axis.min + indices[position - dropped]
            for position, axis in enumerate(region)
        ]

    cdef Node moved(self, Node node):
        node = self.children(node)
        if node.buffer is not self.match.buffer:
            return node
        return node.replace(buffer=self.match.source.buffer, indices=self.translated(node.indices))

    cdef Expr expr(self, Expr node):
        return <Expr>self.moved(node) if node.tag == BUFFER_LOAD else Mutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        return <Stmt>(self.moved(node) if node.tag == BUFFER_STORE else self.children(node))


cdef Stmt without_view(MatchBufferRegion match, Stmt body):
    cdef Buffer view = match.buffer, source = match.source.buffer
    cdef Py_ssize_t dropped = len(source.shape) - len(view.shape)
    cdef tuple strides = strides_of(source, INT64)
    offset = cast(INT64, source.elem_offset)
    for axis, stride in zip(match.source.region, strides):
        offset = offset + cast(INT64, axis.min) * stride
    pairs = [(view.elem_offset, offset), *zip(view.strides, strides[dropped:])]
    pairs += [(extent, axis.extent) for extent, axis in zip(view.shape, match.source.region[dropped:])]
    cdef dict meanings = {view.data: source.data}
    for mine, theirs in pairs:
        if isinstance(mine, Var) and not uses(match.source, mine):
            meanings.setdefault(mine, cast(mine.dtype, theirs))
    cdef ViewRemover remover = ViewRemover.__new__(ViewRemover)
    remover.match = match
    body = <Stmt>remover.visit(body)
    if uses(body, view.data) and not isinstance(view.elem_offset, Var) and not is_int(offset, 0):
        raise IRValueError(
            f"a pointer into {view.name} needs its offset: give match_buffer an offset_factor"
        )
    return <Stmt>substitute(body, meanings)


cdef class BlockRemover(Mutator):
    cdef list loops  # those with nothing but loops and sequences between them and here
    cdef dict inits  # by the variable of the loop that they go before

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BLOCK)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == SEQ_STMT:
            return <Stmt>self.children(node)
        if node.tag == FOR:
            self.loops.append(node)
            node = with_body(node, <Stmt>self.visit((<For>node).body))
            self.loops.pop()
            return sequence([*self.inits.pop((<For>node).loop_var, ()), node])
        cdef list loops = self.loops
        self.loops = []
        if node.tag == BLOCK_REALIZE:
            node = self.realize(<BlockRealize>node, loops)
        elif node.tag == BLOCK:
            node = self.contents(<Block>node, node.body)
        else:
            node = <Stmt>self.children(node)
        self.loops = loops
        return node

    cdef Stmt contents(self, Block block, Stmt body):
        body = <Stmt>self.visit(body)
        for match in reversed(block.match_buffers):
            body = without_view(match, body)
        for buffer in reversed(block.alloc_buffers):
            body = allocation(buffer, body)
        return body

    cdef Stmt bound(self, BlockRealize realize, Stmt body):
        cdef dict values = {}
        cdef list loaded = []
        for axis, value in zip(realize.block.iter_vars, realize.iter_values):
            if contains(value, BUFFER_LOAD):  # read once, before the block can change it
                loaded.append((axis.var, value))
                value = call(value.dtype, AS_DATA, (axis.var,))
            values[axis.var] = value
        body = <Stmt>substitute(self.contents(realize.block, body), values)
        for var, value in reversed(loaded):
            body = let_stmt(var, value, body)
        return body

    cdef Stmt realize(self, BlockRealize realize, list loops):
        cdef Block block = realize.block
        cdef Stmt body = block.body
        if block.init is not None and not self.hoists_init(realize, loops):
            is_first = [axis.var == axis.dom.min for axis, _ in reduction_bindings(realize)]
            body = sequence((branch(conjunction(is_first), block.init), body))
        return branch(realize.predicate, self.bound(realize, body))

    cdef bint hoists_init(self, BlockRealize realize, list loops) except -1:
        """Puts init before the first reduction loop, so that it runs even if that loop is empty."""
        cdef list reducing = reduction_bindings(realize)
        cdef Py_ssize_t first = 0
        while first < len(loops) and not any([uses(v, loops[first].loop_var) for _, v in reducing]):
            first += 1
        if first == len(loops) or realize.block.alloc_buffers:
            return False
        cdef Stmt init = self.bound(realize, realize.block.init)
        if any([uses(realize.block.init, axis.var) for axis, _ in reducing]):
            return False
        cdef Stmt others = loops[first]
        if len(find(others, Block)) > 1 or contains(others, SEQ_STMT):
            if is_disturbed(init, others, realize):
                return False
        nest = initial_nest(realize, loops[first:], Guard(init))
        if nest is not None:
            self.inits.setdefault(loops[first].loop_var, []).append(nest)
        return nest is not None


cdef class Guard:
    cdef Stmt body

    def __init__(self, Stmt body):
        self.body = body

    def __call__(self, Expr condition):
        return branch(condition, self.body)


cdef bint is_disturbed(Stmt init, Stmt nest, BlockRealize realize) except -1:
    """Whether the rest of the nest writes what init reads, or touches what it writes."""
    written = {node.buffer.data for node in find(init, BufferStore)}
    read = {node.buffer.data for node in find(init, BufferLoad)}
    own = set(find(realize, BufferStore))
    return any([
        node.buffer.data in read or uses_any(node, written)
        for node in find(nest, BufferStore) if node not in own
    ])


cpdef Stmt without_blocks(Stmt stmt):
    cdef BlockRemover remover = BlockRemover.__new__(BlockRemover)
    remover.loops, remover.inits = [], {}
    return <Stmt>remover.visit(stmt)


def lower_blocks(PrimFunc func not None):
    return func.with_body(without_blocks(func.body)) if contains(func, BLOCK) else func
