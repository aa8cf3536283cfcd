"""tensorize: replaces a tile that matches an intrinsic's description by its implementation."""

from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport (
    Mutator, children_of, find, renew_definitions, substitute, uses_any,
)
from tensorir._core.passes.blocks cimport without_blocks
from tensorir._core.schedule.blockize cimport as_block
from tensorir._core.schedule.nest cimport Site, refuse
from tensorir._core.schedule.state cimport State

from tensorir._core.ir.buffers import strides_of


cdef class UnitLoopRemover(Mutator):
    cdef bint skips(self, Node node) noexcept:
        return not contains(node, FOR)

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        if node.tag == FOR and is_int(node.extent, 1) and not node.min.is_data:
            return <Stmt>substitute(node.body, {node.loop_var: node.min})
        return node


cdef Stmt bare(Stmt stmt):
    """What it does, without blocks, lets of indices and loops of one trip."""
    return UnitLoopRemover()(without_blocks(<Stmt>resolve_lets(stmt)))


cdef class Matcher:
    """Walks a tile and a description side by side, and learns where the latter's buffers lie."""

    cdef Site site
    cdef Prover prover
    cdef dict meanings  # the description's variables, in terms of the tile's
    cdef dict origins  # for each buffer of the description, the tile's buffer and a start in it
    cdef set inner

    cdef int differ(self, str what, mine, theirs) except -1:
        refuse(
            f"the block does not match the intrinsic: {what}\n"
            f"block:     {str(mine).strip()}\nintrinsic: {str(theirs).strip()}", self.site,
        )

    cdef Expr difference(self, Expr mine, Expr theirs):
        theirs = <Expr>substitute(theirs, self.meanings)
        return Simplifier(self.prover).simplify(cast(INT64, mine) - cast(INT64, theirs))

    cdef int access(self, mine, theirs) except -1:
        cdef Py_ssize_t extra = len(mine.indices) - len(theirs.indices)
        if extra < 0 or mine.buffer.dtype is not theirs.buffer.dtype or any([
            index.dtype.lanes > 1 or index.is_data for index in (*mine.indices, *theirs.indices)
        ]) or mine.predicate is not None or theirs.predicate is not None:
            self.differ("the buffers differ in type or rank", mine, theirs)
        padded = (int_imm(INT64, 0),) * extra + theirs.indices
        start = [self.difference(a, b) for a, b in zip(mine.indices, padded)]
        buffer, known = self.origins.setdefault(theirs.buffer, (mine.buffer, start))
        if buffer is not mine.buffer or any([
            uses_any(a, self.inner) or not self.prover.proves(a == b) for a, b in zip(start, known)
        ]):
            self.differ("the indices differ", mine, theirs)
        return 0

    cdef int match(self, Node mine, Node theirs) except -1:
        if mine.tag != theirs.tag or mine.depth > 256 or is_expr(mine) and (
            (<Expr>mine).dtype is not (<Expr>theirs).dtype
        ):
            return self.differ("they are different operations", mine, theirs)
        if mine.tag == BUFFER_LOAD or mine.tag == BUFFER_STORE:
            self.access(mine, theirs)
            return self.match(mine.value, theirs.value) if mine.tag == BUFFER_STORE else 0
        if mine.tag == FOR:
            if not is_int(self.difference(mine.extent, theirs.extent), 0):
                self.differ("the loops' extents differ", mine.extent, theirs.extent)
            self.inner.add(mine.loop_var)
            self.prover.bind(mine.loop_var, mine.min, mine.extent)
            count = cast(theirs.loop_var.dtype, mine.loop_var - mine.min)
            self.meanings[theirs.loop_var] = theirs.min + count
            return self.match(mine.body, theirs.body)
        if mine.tag == LET_STMT or mine.tag == LET:
            self.inner.add(mine.var)
            self.meanings[theirs.var] = mine.var
        parts, others = children_of(mine), children_of(theirs)
        if mine.tag <= STRING_IMM:
            parts = others = ()
            if mine is not self.meanings.get(theirs, theirs):
                self.differ("the values differ", mine, theirs)
        elif len(parts) != len(others) or mine.tag == CALL and mine.op is not theirs.op or (
            mine.tag in (RAMP, BROADCAST, ALLOCATE, DECL_BUFFER, ATTR_STMT)
        ):
            self.differ("they are different operations", mine, theirs)
        for part, other in zip(parts, others):
            self.match(part, other)
        return 0


cdef MatchBufferRegion view_of(Matcher matcher, Buffer described, Buffer view):
    if described not in matcher.origins:
        refuse(f"the intrinsic's description does not use its parameter {described.name}")
    buffer, start = matcher.origins[described]
    cdef Py_ssize_t extra = len(start) - len(view.shape)
    for mine, wanted in zip(strides_of(buffer)[extra:], view.strides):
        if not isinstance(wanted, Var) and not matcher.prover.proves(mine == wanted):
            matcher.differ(f"the strides of {buffer.name} differ", mine, wanted)
    cdef Prover prover = matcher.prover
    return MatchBufferRegion(view, BufferRegion(buffer, [
        span_of(prover.to_expr(prover.linear(first), whole.dtype), cast(whole.dtype, size))
        for first, size, whole in zip(start, (1,) * extra + described.shape, buffer.shape)
    ]))


cdef tuple instance(PrimFunc impl):
    """Its buffers and its body, without blocks, and with variables that no other use shares."""
    cdef dict swap = {
        var: Var(var.name, var.type_annotation or var.dtype) for buffer in impl.param_buffers
        for var in (buffer.data, buffer.elem_offset, *buffer.strides) if isinstance(var, Var)
    }
    views = [substitute(buffer, swap) for buffer in impl.param_buffers]
    swap.update(zip(impl.param_buffers, views))
    return views, renew_definitions(substitute(without_blocks(impl.body), swap))


def tensorize(State state, key, PrimFunc desc, PrimFunc impl):
    scope = state.scope_of(key)
    cdef Site site = state.site(key)
    cdef BlockRealize realize = site.node if type(key) is str else as_block(scope, scope.site(key))
    cdef Block block = realize.block
    if block.match_buffers or block.alloc_buffers:
        refuse(f"the block {block.name_hint} has buffers of its own", site)
    cdef Matcher matcher = Matcher.__new__(Matcher)
    matcher.site, matcher.prover = site, state.prover_at(())
    matcher.meanings, matcher.origins, matcher.inner = {}, {}, set()
    matcher.match(bare(block.body), bare(desc.body))
    sources = [buffer.data for buffer, _ in matcher.origins.values()]
    if any([sources.count(write.buffer.data) > 1 for write in find(block.body, BufferStore)]):
        refuse("two of the intrinsic's buffers would overlap", site)
    views, body = instance(impl)
    matches = {d: view_of(matcher, d, view) for d, view in zip(desc.param_buffers, views)}
    reads, writes = [
        [matches[buffer].source for buffer in {node.buffer: None for node in find(desc.body, kind)}]
        for kind in (BufferLoad, BufferStore)
    ]
    block = block.replace(
        body=body, match_buffers=list(matches.values()), declared_reads=reads,
        declared_writes=writes,
    )
    # The tile touches what it did, so the loops around it are as independent as they were.
    state.commit({site.nest: site.replaced(realize.replace(block=block))})
    state.note_regular({block.name_hint: None})
