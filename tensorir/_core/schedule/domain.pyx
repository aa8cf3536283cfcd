"""A block's domain, and the loops that run it over that domain or over a part."""

from tensorir._core.analysis.access cimport (
    Access, accesses, conjunction, enter, frames_between, variables_of,
)
from tensorir._core.analysis.dependence cimport (
    any_element, assume_in_bounds, owning_loops, written_where,
)
from tensorir._core.analysis.inverse cimport invert
from tensorir._core.arith.interval cimport Interval
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.relax cimport extreme
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport find, substitute, uses_any
from tensorir._core.passes.blocks cimport initial_nest, step_variables

from tensorir._core.analysis.folds import Updates, as_fold
from tensorir._core.ir.buffers import decl_buffer

cdef unsigned long long NOT_STRAIGHT = 1ULL << FOR | 1ULL << WHILE | 1ULL << DECL_BUFFER


cpdef int bind_loop(Prover prover, Var var, Expr start, Expr extent) except -1:
    """The variable of a loop that may be empty must not turn into a constant.

    An init runs even so, but only while its block's bindings show that the loop is a reduction's.
    """
    cdef Interval trips = prover.bound(extent)
    if (start.flags | extent.flags) & IS_DATA or trips.low < 1 and trips.high <= 1:
        return prover.unbind(var)
    return prover.bind(var, start, extent)


cpdef list axes_of(Block block, object kind):
    return [axis for axis in block.iter_vars if (<IterVar>axis).iter_type == kind]


cpdef list axes_over(object shape):
    """New spatial axes, one for each extent."""
    return [
        IterVar(Range(extent), new_var(f"v{number}", extent.dtype), IterVar.DataPar)
        for number, extent in enumerate(shape)
    ]


cpdef bint has_plain_loops(tuple path) except -1:
    """Whether it has a loop for each variable, with that variable's range, and nothing else."""
    cdef BlockRealize realize = path[-1]
    if realize.predicate is not TRUE or len(path) != len(realize.iter_values) + 1:
        return False
    cdef dict domains = {
        value: axis.dom for value, axis in zip(realize.iter_values, realize.block.iter_vars)
    }
    for outer in path[:-1]:
        if not isinstance(outer, For) or outer.loop_var not in domains:
            return False
        if span_of(outer.min, outer.extent) is not domains[outer.loop_var]:
            return False
    return True


def plain_block(Stmt nest):
    """The block, if the nest is plain serial loops around one that only stores. Else None."""
    cdef list path = [nest]
    while isinstance(path[-1], For) and path[-1].kind is SERIAL and not path[-1].annotations:
        path.append(path[-1].body)
    if not isinstance(path[-1], BlockRealize) or not has_plain_loops(tuple(path)):
        return None
    cdef Block block = path[-1].block
    if any([not is_int(axis.dom.min, 0) or axis.dom.extent.is_data for axis in block.iter_vars]):
        return None
    outer = [node.loop_var for node in path[:-1]]
    if any([var.dtype not in (INT32, INT64) for var in outer]):
        return None  # their arithmetic wraps, so they cannot be split
    if uses_any(block, outer) or contains(block, RAMP):
        return None
    kinds = {axis.iter_type for axis in block.iter_vars}
    if block.flags & HAS_EFFECT or not kinds <= {IterVar.DataPar, IterVar.CommReduce}:
        return None
    return block if block.body.tag == BUFFER_STORE or is_definition(block) else None


cdef Access as_write(tuple path):
    """The block's runs, as writes to an imagined buffer with its domain for a shape. Or None."""
    cdef BlockRealize realize = path[-1]
    axes = realize.block.iter_vars
    cdef Buffer points = decl_buffer([axis.dom.extent for axis in axes], "bool")
    indices = tuple([value - axis.dom.min for value, axis in zip(realize.iter_values, axes)])
    if uses_any(points, [axis.var for axis in axes] + [
        outer.loop_var for outer in path if isinstance(outer, For)
    ]):
        return None  # the domain is no box
    cdef Stmt nest = branch(realize.predicate, store(points, TRUE, indices))
    for outer in reversed(path[:-1]):
        if isinstance(outer, For):
            nest = with_body(outer, nest)
        elif not isinstance(outer, SeqStmt):
            return None
    return accesses(nest).get(points.data, [None])[0]


cpdef bint reaches_whole_domain(Prover prover, tuple path) except -1:
    if has_plain_loops(path):
        return True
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


cpdef bint folds_in_order(tuple path) except -1:
    """Whether new loops over the block's reduction axes would give what these give."""
    cdef BlockRealize realize = path[-1]
    steps = step_variables(realize)
    loops = [outer for outer in path if isinstance(outer, For)]
    values = [
        value for axis, value in zip(realize.block.iter_vars, realize.iter_values)
        if axis.iter_type == IterVar.CommReduce
    ]
    order = [outer.loop_var for outer in loops if outer.loop_var in steps]
    moving = [value for value in values if not isinstance(value, IntImm)]
    if len(order) == len(moving) and all([a is b for a, b in zip(order, moving)]):
        return True
    return isinstance(as_fold(realize.block.body), Updates) and (
        initial_nest(realize, loops, Evaluate) is not None
    )


cpdef bint is_definition(Block block) except -1:
    """Whether each point of the block's spatial domain gives one element of each output its value.

    It reads an output only as a reduction does: that same element, after its init.
    """
    if block.flags & HAS_EFFECT or block.match_buffers or block.alloc_buffers or (
        contains(block, BLOCK_REALIZE)
    ):
        return False
    cdef list writes = find(block, BufferStore)
    kinds = {axis.iter_type for axis in block.iter_vars}
    if not writes or not kinds <= {IterVar.DataPar, IterVar.CommReduce}:
        return False
    if (IterVar.CommReduce in kinds) != (block.init is not None) or block.kinds & NOT_STRAIGHT:
        return False
    cdef dict places = {}
    cdef Expr place
    for write in writes:
        place = load(write.buffer, write.indices)
        if places.setdefault(write.buffer.data, place) is not place or write.predicate is not None:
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
    element = tuple([new_var("element", INT64) for _ in indices])
    return point_at(axes_of(block, IterVar.DataPar), indices, element) is not None


cpdef dict point_at(list axes, tuple indices, tuple element):
    """The only point of the axes whose `indices` can equal `element`. None if there may be two."""
    cdef dict point = {i: cast(i.dtype, e) for i, e in zip(indices, element) if isinstance(i, Var)}
    if all([axis.var in point for axis in axes]):
        return {axis.var: point[axis.var] for axis in axes}
    if any([index.is_data or index.dtype.lanes > 1 for index in indices]):
        return None
    cdef Prover prover = Prover()
    for axis in axes:
        prover.bind(axis.var, axis.dom.min, axis.dom.extent)
    unknown = tuple([new_var("element", INT64) for _ in indices])
    point = invert(prover, indices, unknown, {axis.var for axis in axes})
    same = {var: cast(INT64, index) for var, index in zip(unknown, indices)}
    for axis in axes:
        guess = point.setdefault(axis.var, cast(axis.var.dtype, axis.dom.min))
        if not prover.proves(substitute(guess, same) == axis.var):
            return None
    wanted = {var: cast(INT64, index) for var, index in zip(unknown, element)}
    return {var: substitute(value, wanted) for var, value in point.items()}


cpdef Expr is_image(list axes, tuple indices, tuple element, dict point):
    """The condition under which the point that `point_at` gave really has these indices."""
    cdef list conditions = []
    for axis in axes:
        conditions += [axis.dom.min <= axis.var, axis.var < axis.dom.min + axis.dom.extent]
    conditions = [substitute(condition, point) for condition in conditions]
    return conjunction(conditions + [substitute(i, point) == e for i, e in zip(indices, element)])


cpdef dict ranges_reaching(Prover prover, Block block, list axes, tuple indices, list box):
    """Ranges of the block's `axes` that hold each point whose `indices` fall in the box.

    An axis that is left out needs its whole domain.
    """
    cdef set unknowns = {axis.var for axis in axes}
    if unknowns <= set(indices):
        return {i: part for i, part in zip(indices, box) if i in unknowns and part is not None}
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
    cdef Range part, whole
    cdef Py_ssize_t mark = prover.mark()
    for axis in block.iter_vars:
        whole = <Range>substitute(axis.dom, {a.var: v for a, v in zip(block.iter_vars, values)})
        part = ranges.get(axis.var, whole)
        if part is not whole and prover.proves(part.extent >= whole.extent):
            part = whole
        start, extent = cast(axis.var.dtype, part.min), cast(axis.var.dtype, part.extent)
        if is_int(extent, 1) and not keep_unit_loops:
            values.append(start)
        else:
            var = new_var(f"ax{len(loops)}", axis.var.dtype)
            loops.append((var, extent))
            values.append(start + var)
            prover.bind(var, int_imm(var.dtype, 0), extent)
        if part is not whole:
            limits = whole.min <= values[-1], values[-1] < whole.min + whole.extent
            guards += [limit for limit in limits if not prover.proves(limit)]
    prover.restore(mark)
    cdef Stmt nest = BlockRealize(values, conjunction(guards), block)
    for var, extent in reversed(loops):
        nest = loop(var, int_imm(var.dtype, 0), extent, SERIAL, nest)
    return nest
