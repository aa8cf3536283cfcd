"""Keeps in registers the elements that a loop updates again and again.

They are copied to a small local tile before the loop and back after it. Once the tile's loops are
unrolled and vectorised, its indices are constants, and the emitter makes registers of it.
"""

from tensorir._core.analysis.access cimport Access, Frame, accesses, frames_between, variables_of
from tensorir._core.analysis.dependence cimport inside, owning_loops
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport holds_throughout
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, find, renew_definitions, uses_any
from tensorir._core.passes.blocks cimport allocation
from tensorir._core.passes.edges cimport Edges, edges_of

from tensorir._core.analysis.signature import call_variables
from tensorir._core.ir.buffers import decl_buffer
from tensorir._core.ir.equality import structural_equal

cdef enum:
    MAX_TILE_BYTES = 4096  # twice the largest register file

cdef Edges NO_EDGES = Edges()


cdef inline bint is_tile_loop(Frame frame) noexcept:
    return frame.loop is not None and frame.loop.extent.tag == INT_IMM and (
        (frame.loop.kind is UNROLLED or frame.loop.kind is VECTORIZED) and is_int(frame.loop.min, 0)
    )


cdef class Tile:
    cdef Access write
    cdef list frames  # from the loop that repeats the update, down to the update
    cdef Buffer buffer
    cdef tuple indices
    cdef Edges edges
    cdef Expr initial  # what every element starts as, or None to load them

    cdef Stmt copy(self, Stmt body, Edges edges=NO_EDGES):
        """Runs `body` once for each element of the tile that the update reaches."""
        cdef Frame frame
        for frame in reversed(self.frames):
            if frame.loop is None:
                body = edges.guarded(frame.condition, body)
            elif frame.var in set(self.indices):
                body = with_body(frame.loop, body)
            else:
                body = branch(frame.loop.extent > 0, body)
        return <Stmt>renew_definitions(body)

    cdef bint absorbs(self, Stmt before) except -1:
        """Takes over the statement before the loop, if it sets just this tile to a constant."""
        cdef list writes = find(before, BufferStore)
        if len(writes) != 1 or writes[0].value.dtype is not self.buffer.dtype:
            return False
        if (<Expr>writes[0].value).depth > 1 or (<Expr>writes[0].value).tag == VAR:
            return False
        same = self.copy(store(self.write.buffer, writes[0].value, self.write.indices))
        if writes[0].buffer is self.write.buffer and structural_equal(before, same):
            self.initial = writes[0].value
        return self.initial is not None

    cdef Stmt update(self, Expr value):
        total = load(self.write.buffer, self.write.indices)
        swap = LoadSwap({total: load(self.buffer, self.indices)})
        return store(self.buffer, swap(value), self.indices)

    cdef Stmt around(self, Stmt loop):
        cdef Access write = self.write
        cdef Expr first = self.initial
        if first is None:
            first = self.edges.read(load(write.buffer, write.indices))
        if self.edges.relaxed:
            loop = self.past_the_edges()
        fill = self.copy(store(self.buffer, first, self.indices), self.edges)
        drain = self.copy(store(write.buffer, load(self.buffer, self.indices), write.indices))
        return branch(self.edges.entry, allocation(self.buffer, sequence((fill, loop, drain))))

    cdef Stmt past_the_edges(self):
        cdef Expr value = self.update(self.write.stmt.value).value
        reads = [read for read in find(value, BufferLoad) if read.buffer is not self.buffer]
        swap = LoadSwap({read: self.edges.read(read) for read in reads})
        cdef Stmt body = store(self.buffer, swap(value), self.indices)
        for frame in reversed(self.frames):
            body = with_body(frame.loop, body) if frame.loop is not None else (
                self.edges.guarded(frame.condition, body)
            )
        return body


cdef Tile tile_for(Prover prover, Access write, list found):
    """The tile for the outermost loop that repeats this write, or None."""
    if write.is_partial or any([i.is_data or i.dtype.lanes > 1 for i in write.indices]):
        return None
    cdef list frames = frames_between(write.declared_in, write.frame), axes = []
    cdef Py_ssize_t position, first = -1
    cdef Frame frame
    for position in range(len(frames) - 1, -1, -1):
        frame = frames[position]
        if frame.var is None:
            if frame.condition is None or not frame.truth or frame.condition.flags & IS_DATA:
                break
            continue
        if frame.loop is None:
            break
        if any([uses_any(index, (frame.var,)) for index in write.indices]):
            if not is_tile_loop(frame):
                break
            continue
        if frame.loop.kind not in (SERIAL, UNROLLED) or frame.loop.flags & HAS_EFFECT:
            break
        if is_steered(frames[position + 1:], frame.var) or (
            not holds_throughout(frame.loop.extent, frame.loop)
        ):
            break
        if not repeats_only(inside(found, frame), write):
            break
        first = position
        if frame.loop.extent.flags & IS_DATA:
            break
    if first < 0:
        return None
    cdef Tile tile = Tile.__new__(Tile)
    tile.write, tile.frames = write, frames[first:]
    axes = [
        frame for frame in tile.frames
        if frame.var is not None and any([uses_any(i, (frame.var,)) for i in write.indices])
    ]
    size = write.buffer.dtype.itemsize
    for frame in axes:
        size *= frame.loop.extent.value
    if not 0 < size <= MAX_TILE_BYTES:
        return None
    if axes and not variables_of(axes) <= owning_loops(prover, [write], tile.frames):
        return None
    tile.indices = tuple([frame.var for frame in axes])
    tile.buffer = decl_buffer(
        [frame.loop.extent for frame in axes], write.buffer.dtype, f"{write.buffer.name}_tile"
    )
    return tile


cdef bint is_steered(list frames, Var var) except -1:
    """Whether `var` decides which elements the update reaches."""
    cdef Frame frame
    for frame in frames:
        if uses_any(frame.condition if frame.loop is None else frame.loop.extent, (var,)):
            return True
    return False


cdef bint repeats_only(list found, Access write) except -1:
    return len(found) == 2 and found[0].stmt is write.stmt and found[0].buffer is write.buffer and (
        all([mine is theirs for mine, theirs in zip(found[0].indices, write.indices)])
    )


cdef bint is_small_local(Access access) except -1:
    size = access.buffer.dtype.itemsize
    for extent in access.buffer.shape:
        size *= extent.value if isinstance(extent, IntImm) else MAX_TILE_BYTES + 1
    return access.declared_in is not None and size <= MAX_TILE_BYTES and not any([
        frame.loop is not None and not is_tile_loop(frame)
        and any([uses_any(index, (frame.var,)) for index in access.indices])
        for frame in frames_between(None, access.frame)
    ])


cdef class Promoter(Mutator):
    cdef dict by_loop, by_store

    cdef bint skips(self, Node node) noexcept:
        return is_expr(node)

    cdef Stmt stmt(self, Stmt node):
        cdef Tile tile = self.by_store.get(node)
        if tile is not None:
            return tile.update(node.value)
        if node.tag == SEQ_STMT:
            return sequence([self.visit(part) for part in self.without_inits((<SeqStmt>node).seq)])
        cdef Stmt result = <Stmt>self.children(node)
        if node.tag == FOR:
            for tile in self.by_loop.get((<For>node).loop_var, ()):
                result = tile.around(result)
        return result

    cdef list without_inits(self, tuple parts):
        cdef list kept = []
        for part in parts:
            tiles = self.by_loop.get(part.loop_var, ()) if isinstance(part, For) else ()
            if kept and len(tiles) == 1 and (<Tile>tiles[0]).absorbs(kept[-1]):
                kept.pop()
            kept.append(part)
        return kept


cdef class LoadSwap(Mutator):
    def __init__(self, dict replacements):
        self.memo = replacements


def promote_accumulators(PrimFunc func not None):
    cdef Prover prover = Prover()
    prover.bind_shapes(func.param_buffers)
    cdef Promoter promoter = Promoter.__new__(Promoter)
    promoter.by_loop, promoter.by_store = {}, {}
    cdef Access write
    cdef Tile tile
    cdef set sizes = call_variables(func)
    for found in accesses(func.body).values():
        if len(found) < 2 or len(found) > 64 or any([access.buffer is None for access in found]):
            continue
        if all([is_small_local(access) for access in found]):
            continue
        for write in found:
            if write.is_write and [access.stmt for access in found].count(write.stmt) == 2:
                tile = tile_for(prover, write, found)
                if tile is not None:
                    tile.edges = edges_of(prover, write, tile.frames, tile.indices, sizes)
                    promoter.by_store[write.stmt] = tile
                    promoter.by_loop.setdefault(tile.frames[0].var, []).append(tile)
    return promoter.visit(func) if promoter.by_store else func
