"""rolling_buffer: a sliding window of a temporary, in which the overlap is not computed again."""

from tensorir._core.analysis.access cimport Access, Frame, common_frame, enter, frames_between
from tensorir._core.analysis.dependence cimport any_element, written_where
from tensorir._core.analysis.regions cimport touched_box
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, fold
from tensorir._core.ir.traverse cimport find, substitute, uses, uses_any
from tensorir._core.schedule.compute cimport require_temporaries
from tensorir._core.schedule.dataflow cimport other_readers, require_definition, sees_final
from tensorir._core.schedule.layout cimport relaid
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport Site, refuse
from tensorir._core.schedule.state cimport State

from tensorir._core.ir.buffers import decl_buffer


cdef tuple sliding(Prover prover, list loops, list box):
    """The outermost loop whose windows overlap along one axis, that axis, and the overlap."""
    cdef Simplifier simplifier = Simplifier(prover)
    for depth, outer in enumerate(loops):
        var, inner = outer.loop_var, [node.loop_var for node in loops[depth + 1:]]
        moved = [axis for axis, part in enumerate(box) if part is not None and uses(part, var)]
        if len(moved) != 1 or uses_any(box[moved[0]], inner):
            continue
        part = box[moved[0]]
        stride = simplifier.simplify(substitute(part.min, {var: var + 1}) - part.min)
        if isinstance(stride, IntImm) and isinstance(part.extent, IntImm):
            if 0 < stride.value < part.extent.value:
                return outer, moved[0], part.extent.value - stride.value
    return None


cdef bint was_written(Prover prover, Access write, Frame tile, For outer, Expr is_old) except -1:
    """Whether the last iteration of `outer` wrote what this one would, wherever `is_old`."""
    element = any_element(write.buffer)
    condition = written_where(prover, write, tile, element)
    condition = substitute(condition, {outer.loop_var: outer.loop_var - 1})
    enter(prover, frames_between(None, write.frame))
    prover.assume(is_old)
    wanted = {var: cast(INT64, index) for var, index in zip(element, write.indices)}
    return prover.proves(substitute(condition, wanted))


def rolling_buffer(State state, str name, Buffer buffer):
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef BlockRealize realize = <BlockRealize>site.node
    require_definition(state, site)
    require_temporaries(state, site)
    cdef list found = site.nest.accesses().get(buffer.data, [])
    readers = other_readers(site.nest, buffer.data, {name})
    stores = find(realize.block, BufferStore)
    if {write.buffer for write in stores} != {buffer} or len(state.users_of(buffer.data)) > 1 or (
        not readers or not sees_final(state, site.nest, buffer.data, readers, True)
    ):
        refuse(f"{buffer.name} must be made and used tile by tile: compute_at {name} first", site)
    cdef Frame tile = (<Access>found[0]).frame
    for access in found:
        tile = common_frame(tile, (<Access>access).frame)
    cdef list loops = [frame.loop for frame in frames_between(None, tile) if frame.loop is not None]
    cdef Prover prover = state.prover_at(loops)
    cdef list writes = [access for access in found if access.is_write]
    cdef list box = touched_box(prover, writes, tile)
    slide = sliding(prover, loops, box)
    if slide is None or contains(realize.block, IF_THEN_ELSE):
        refuse(f"no loop moves overlapping tiles of constant size along {buffer.name}", site)
    outer, axis, overlap = slide
    point = {a.var: value for a, value in zip(realize.block.iter_vars, realize.iter_values)}
    offset = Simplifier(prover).simplify(substitute(stores[0].indices[axis], point) - box[axis].min)
    is_old = (outer.loop_var > outer.min) & (offset < overlap)
    inner = loops[loops.index(outer) + 1:]
    if any([uses(node.min, outer.loop_var) or uses(node.extent, outer.loop_var) for node in inner]):
        refuse(f"the ranges of the tile loops depend on {outer.loop_var.name}", site)
    if not was_written(state.prover_at(()), writes[-1], tile, outer, is_old):
        refuse(f"a tile is not known to leave its overlap of {buffer.name} to the next", site)
    shape = list(buffer.shape)
    shape[axis] = box[axis].extent
    cdef Buffer window = decl_buffer(shape, buffer.dtype, buffer.name, scope=buffer.scope())
    names = tuple([new_var("index", extent.dtype) for extent in buffer.shape])
    mapped = tuple([var % shape[axis] if n == axis else var for n, var in enumerate(names)])
    is_new = (outer.loop_var <= outer.min) | (offset >= overlap)
    nest = site.replaced(realize.replace(predicate=fold(AND, realize.predicate, is_new)))
    nest = relaid(nest, buffer, window, names, mapped)
    commit(state, {site.nest: nest}, [window], [buffer], {name: False})
