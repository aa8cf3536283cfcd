"""The primitives that add buffers or change their layout."""

from tensorir._core.analysis.access cimport Access, accesses
from tensorir._core.analysis.regions cimport touched_box
from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport Mutator, find, substitute, uses
from tensorir._core.passes.blocks cimport without_blocks
from tensorir._core.schedule.domain cimport is_definition, nest_over
from tensorir._core.schedule.state cimport Site, State, refuse, replace_along

from tensorir._core.ir.buffers import decl_buffer
from tensorir._core.ir.operators import maximum


def buffer_at(State state, str name, role, key):
    """A block's buffer, given as itself, by its name, or by its place in T.reads or T.writes."""
    cdef Site site = state.site(name)
    if role not in ("read", "write", "any"):
        refuse(f"a buffer is one that is 'read' or one to 'write', not {role!r}", site)
    if isinstance(key, Buffer) and key in find(site.node, Buffer):
        return key
    block = site.node.block
    regions = (block.reads if role != "write" else ()) + (block.writes if role != "read" else ())
    buffers = [region.buffer for region in regions]
    if type(key) is int and 0 <= key < len(buffers):
        return buffers[key]
    named = {buffer for buffer in buffers if buffer.name == key}
    if len(named) != 1:
        names = [buffer.name for buffer in buffers]
        refuse(f"{key!r} does not pick one of the {role} buffers of {name}: {names}", site)
    return named.pop()


cdef Block copy_block(str name, Buffer source, Buffer target):
    axes = [
        IterVar(Range(extent), new_var(f"v{number}", extent.dtype), IterVar.DataPar)
        for number, extent in enumerate(source.shape)
    ]
    indices = tuple([axis.var for axis in axes])
    return Block(axes, None, None, name, store(target, load(source, indices), indices))


def cache_read(State state, str name, Buffer source, str scope):
    """The copy goes before the outermost statement around the block that does not write `source`."""
    cdef Site site = state.site(name)
    cdef Py_ssize_t depth = 0
    while depth < len(site.path) and any([
        write.buffer.data is source.data for write in find(site.path[depth], BufferStore)
    ]):
        depth += 1
    if depth == len(site.path) or site.nest.stmt.flags & HAS_EFFECT:
        refuse(f"the block {name} may write {source.name} while it reads it", site)
    if not all([isinstance(node, (For, SeqStmt)) for node in site.path[:-1]]):
        refuse(f"the block {name} must have nothing but loops around it", site)
    cdef Buffer cache = decl_buffer(source.shape, source.dtype, f"{source.name}_{scope}", scope=scope)
    cdef Stmt own = site.node
    for outer in reversed(site.path[depth:-1]):
        own = with_body(outer, own) if isinstance(outer, For) else own
    cdef list found = accesses(without_blocks(<Stmt>resolve_lets(own))).get(source.data, [])
    if not found or any([(<Access>access).buffer is not source for access in found]):
        refuse(f"the block {name} uses {source.name} other than by plain loads", site)
    cdef Prover prover = state.prover_at([node for node in site.path[:depth] if isinstance(node, For)])
    cdef Block copy = copy_block(state.new_name(cache.name), source, cache)
    ranges = {
        axis.var: part for axis, part in zip(copy.iter_vars, touched_box(prover, found, None))
        if part is not None
    }
    reader = replace_along(site.path[depth:], substitute(site.node, {source: cache}))
    both = sequence((nest_over(prover, copy, ranges, True), reader))
    state.commit({site.nest: replace_along(site.path[:depth + 1], both)}, [cache])
    return copy.name_hint


cdef class Relayout(Mutator):
    cdef Buffer old, new
    cdef tuple axes, mapped

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.old.data.var_bits

    cdef Node moved(self, Node node):
        node = self.children(node)
        if node.buffer is not self.old:
            return node
        if any([index.dtype.lanes > 1 for index in node.indices]):
            refuse(f"{self.old.name} has a vector access")
        point = {var: cast(var.dtype, index) for var, index in zip(self.axes, node.indices)}
        return node.replace(buffer=self.new, indices=[substitute(i, point) for i in self.mapped])

    cdef Expr expr(self, Expr node):
        return <Expr>self.moved(node) if node.tag == BUFFER_LOAD else Mutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BLOCK:
            node = node.replace(declared_reads=None, declared_writes=None)
        return <Stmt>(self.moved(node) if node.tag == BUFFER_STORE else self.children(node))


def transform_layout(State state, Buffer buffer, tuple axes, tuple mapped):
    """Element `axes` of a temporary moves to `mapped`. What nothing maps to is left unwritten."""
    if state.temporaries.get(buffer.data) is not buffer or buffer.strides:
        refuse(f"{buffer.name} must be a dense temporary of the root block")
    cdef Prover prover = state.prover_at(())
    cdef Linear end
    cdef list shape = []
    for var, extent in zip(axes, buffer.shape):
        prover.bind(var, int_imm(var.dtype, 0), extent)
    for index in mapped:
        end = extreme(prover, prover.linear(index), set(axes), True)
        if end is None or index.is_data or not prover.proves(index >= 0):
            refuse(f"the new index {index!r} must lie between 0 and a known bound")
        shape.append(prover.to_expr(end.shifted(1), index.dtype))
    if not all([isinstance(index, Var) for index in mapped]):
        shape = [maximum(extent, 0) if not isinstance(extent, IntImm) else extent for extent in shape]
    else:
        sizes = dict(zip(axes, buffer.shape))
        shape = [sizes.get(index, extent) for index, extent in zip(mapped, shape)]
    cdef Relayout relayout = Relayout.__new__(Relayout)
    relayout.old, relayout.axes, relayout.mapped = buffer, axes, mapped
    relayout.new = decl_buffer(shape, buffer.dtype, buffer.name, scope=buffer.scope())
    points = [IterVar(Range(extent), var, IterVar.DataPar) for var, extent in zip(axes, buffer.shape)]
    if not is_definition(Block(points, None, None, "", store(relayout.new, load(buffer, axes), mapped))):
        refuse(f"the index map might send two elements of {buffer.name} to one place")
    cdef dict changes = {nest: relayout.visit(nest.stmt) for nest in state.users_of(buffer.data)}
    if any([uses(stmt, buffer.data) for stmt in changes.values()]):
        refuse(f"{buffer.name} is used other than by plain loads and stores")
    state.commit(changes, [relayout.new], [buffer])
