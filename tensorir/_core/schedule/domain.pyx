"""A block's domain, and the loops that run it over that domain or over a part."""

from tensorir._core.analysis.access cimport (
    Access, accesses, conjunction, enter, frames_between, variables_of,
)
from tensorir._core.analysis.dependence cimport (
    any_element, assume_in_bounds, owning_loops, written_where,
)
from tensorir._core.analysis.inverse cimport invert
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.relax cimport extreme
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport find, substitute, uses_any

from tensorir._core.ir.buffers import decl_buffer


cdef bint has_plain_loops(tuple path) except -1:
    """Whether it has a loop for each variable, with that variable's range, and nothing else."""
    cdef BlockRealize realize = path[-1]
    if realize.predicate is not TRUE or len(path) != len(realize.iter_values) + 1:
        return False
    cdef dict domains = dict(zip(realize.iter_values, [axis.dom for axis in realize.block.iter_vars]))
    for outer in path[:-1]:
        if not isinstance(outer, For) or outer.loop_var not in domains:
            return False
        if span_of(outer.min, outer.extent) is not domains[outer.loop_var]:
            return False
    return True


def plain_definition(Stmt nest):
    """The block, if the nest is one definition under plain serial loops. Else None."""
    cdef list path = [nest]
    while isinstance(path[-1], For) and path[-1].kind is SERIAL and not path[-1].annotations:
        path.append(path[-1].body)
    if not isinstance(path[-1], BlockRealize) or not has_plain_loops(tuple(path)):
        return None
    cdef Block block = path[-1].block
    if any([not is_int(axis.dom.min, 0) or axis.dom.extent.is_data for axis in block.iter_vars]):
        return None
    outer = [node.loop_var for node in path[:-1]]
    if any([uses_any(axis.dom.extent, outer) for axis in block.iter_vars]) or contains(block, RAMP):
        return None
    return block if is_definition(block) else None


cdef Access as_write(tuple path):
    """The block's runs, as writes to an imagined buffer with its domain for a shape. Or None."""
    cdef BlockRealize realize = path[-1]
    axes = realize.block.iter_vars
    cdef Buffer points = decl_buffer([axis.dom.extent for axis in axes], "bool")
    indices = tuple([value - axis.dom.min for value, axis in zip(realize.iter_values, axes)])
    cdef Stmt nest = branch(realize.predicate, store(points, TRUE, indices))
    for outer in reversed(path[:-1]):
        if isinstance(outer, For):
            nest = with_body(outer, nest)
        elif not isinstance(outer, SeqStmt):
            return None
    return accesses(nest).get(points.data, [None])[0]


cpdef bint reaches_whole_domain(Prover prover, tuple path) except -1:
    cdef Access write = as_write(path)
    if write is None:
        return False
    cdef tuple point = any_element(write.buffer)
    condition = written_where(prover, write, None, point)
    mark = prover.mark()
    assume_in_bounds(prover, write.buffer, point)
    reached = prover.proves(condition)
    prover.restore(mark)
    return reached


cpdef bint runs_once_everywhere(Prover prover, tuple path) except -1:
    """Whether the block at the end of `path` runs once at each point of its domain, and no more."""
    if has_plain_loops(path):
        return True
    if not reaches_whole_domain(prover, path):
        return False
    cdef Access write = as_write(path)
    cdef list frames = frames_between(None, write.frame)
    cdef list loops = [frame for frame in frames if frame.loop is not None]
    if loops and owning_loops(prover, [write], loops) != variables_of(loops):
        return False
    enter(prover, frames)
    return prover.proves(conjunction([
        (index >= 0) & (index < extent) for index, extent in zip(write.indices, write.buffer.shape)
    ]))


cpdef bint is_definition(Block block) except -1:
    """Whether each point of the block's spatial domain gives one element of each output its value.

    It reads an output only as a reduction does: that same element, after its init.
    """
    if block.flags & HAS_EFFECT or block.match_buffers or contains(block.body, BLOCK_REALIZE):
        return False
    cdef list writes = find(block, BufferStore)
    kinds = {axis.iter_type for axis in block.iter_vars}
    if not writes or not kinds <= {IterVar.DataPar, IterVar.CommReduce}:
        return False
    if (IterVar.CommReduce in kinds) != (block.init is not None) or contains(block, FOR):
        return False
    cdef dict places = {}
    cdef Expr place
    for write in writes:
        place = load(write.buffer, write.indices)
        if places.setdefault(write.buffer.data, place) is not place:
            return False
    for read in find(block, BufferLoad):
        place = places.get(read.buffer.data)
        if place is not None and (place is not read or block.init is None):
            return False
    if block.init is not None:
        if any([read.buffer.data in places for read in find(block.init, BufferLoad)]):
            return False
        if contains(block.init, IF_THEN_ELSE) or len(find(block.init, BufferStore)) != len(places):
            return False
    return all([is_one_to_one(block, place.indices) for place in places.values()])


cdef bint is_one_to_one(Block block, tuple indices) except -1:
    """Whether the indices tell the spatial variables, and name no other."""
    cdef set spatial = {axis.var for axis in block.iter_vars if axis.iter_type == IterVar.DataPar}
    cdef list others = [axis.var for axis in block.iter_vars if axis.var not in spatial]
    if any([index.is_data or uses_any(index, others) for index in indices]):
        return False
    if spatial <= set(indices):
        return True
    cdef Prover prover = Prover()
    for axis in block.iter_vars:
        prover.bind(axis.var, axis.dom.min, axis.dom.extent)
    cdef tuple element = tuple([new_var("element", INT64) for _ in indices])
    cdef dict point = invert(prover, indices, element, spatial)
    same = {wanted: cast(INT64, index) for wanted, index in zip(element, indices)}
    return all([
        prover.linear(var).size == 0
        or (var in point and prover.proves(substitute(point[var], same) == var))
        for var in spatial
    ])


cpdef dict ranges_reaching(Prover prover, Block block, tuple indices, list box):
    """Ranges of the block's variables that hold each point whose `indices` fall in the box.

    A variable that is left out needs its whole domain.
    """
    cdef set unknowns = {axis.var for axis in block.iter_vars if axis.iter_type == IterVar.DataPar}
    if unknowns <= set(indices):
        return {
            index: part for index, part in zip(indices, box) if index in unknowns and part is not None
        }
    cdef tuple element = tuple([new_var("element", INT64) for _ in indices])
    cdef Py_ssize_t mark = prover.mark()
    for axis in block.iter_vars:
        prover.bind(axis.var, axis.dom.min, axis.dom.extent)
    cdef dict ranges = {}, point = invert(prover, indices, element, unknowns)
    for wanted, part, index in zip(element, box, indices):
        if part is None:
            prover.bind_like(wanted, index)
        else:
            prover.bind(wanted, part.min, part.extent)
    cdef Linear low, high
    moving = {*element, *[axis.var for axis in block.iter_vars]}
    for var, value in point.items():
        low = extreme(prover, prover.linear(value), moving, False)
        high = extreme(prover, prover.linear(value), moving, True)
        try:
            if low is not None and high is not None:
                ranges[var] = span_of(
                    prover.to_expr(low, var.dtype),
                    prover.to_expr(high.minus(low).shifted(1), var.dtype),
                )
        except Overflow:
            pass
    prover.restore(mark)
    return ranges


cpdef Stmt nest_over(Prover prover, Block block, dict ranges, bint keep_unit_loops):
    """New loops that run the block over the ranges, cut to its domain by a predicate."""
    cdef list loops = [], values = [], guards = []
    cdef IterVar axis
    cdef Range part
    cdef Py_ssize_t mark = prover.mark()
    for axis in block.iter_vars:
        part = ranges.get(axis.var, axis.dom)
        start, extent = cast(axis.var.dtype, part.min), cast(axis.var.dtype, part.extent)
        if prover.proves(extent >= axis.dom.extent):
            start, extent = axis.dom.min, axis.dom.extent
        if is_int(extent, 1) and not keep_unit_loops:
            values.append(start)
        else:
            var = new_var(f"ax{len(loops)}", axis.var.dtype)
            loops.append((var, extent))
            values.append(start + var)
            prover.bind(var, int_imm(var.dtype, 0), extent)
        for limit in (axis.dom.min <= values[-1], values[-1] < axis.dom.min + axis.dom.extent):
            if not prover.proves(limit):
                guards.append(limit)
    prover.restore(mark)
    cdef Stmt nest = BlockRealize(values, conjunction(guards), block)
    for var, extent in reversed(loops):
        nest = loop(var, int_imm(var.dtype, 0), extent, SERIAL, nest)
    return nest
