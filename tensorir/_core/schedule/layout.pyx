"""The primitives that renumber a buffer's elements or a block's points, or say where they lie."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, logical_not
from tensorir._core.ir.traverse cimport Mutator, substitute, uses, uses_any, variables
from tensorir._core.schedule.domain cimport (
    axes_of, axes_over, folds_in_order, is_definition, is_image, nest_over, point_at,
    runs_once_everywhere,
)
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport Site, loops_in, refuse, replace_along
from tensorir._core.schedule.state cimport State

from tensorir._core.analysis.folds import Updates, as_fold
from tensorir._core.analysis.signature import shape_variables
from tensorir._core.ir.buffers import decl_buffer, pointer
from tensorir._core.ir.operators import maximum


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


cpdef Stmt relaid(Stmt stmt, Buffer old, Buffer new, tuple axes, tuple mapped):
    """Each access to `old` at `axes` becomes one to `new` at `mapped`."""
    cdef Relayout relayout = Relayout.__new__(Relayout)
    relayout.old, relayout.new, relayout.axes, relayout.mapped = old, new, axes, mapped
    return <Stmt>relayout.visit(stmt)


# ---- Index maps


cdef class Image:
    """Where a one-to-one map sends the points of some axes."""

    cdef readonly list axes  # new ones, over the box around the image
    cdef readonly dict point  # the old variables, in terms of the new
    cdef readonly Expr is_reached  # TRUE unless the box has padding

    def __init__(self, Prover prover not None, list axes, tuple mapped):
        cdef Linear end
        cdef list shape = []
        sizes = {axis.var: axis.dom.extent for axis in axes if is_int(axis.dom.min, 0)}
        for axis in axes:
            prover.bind(axis.var, axis.dom.min, axis.dom.extent)
        for index in mapped:
            if index in sizes:
                shape.append(sizes[index])
                continue
            end = None if index.dtype not in (INT32, INT64) or index.is_data else (
                extreme(prover, prover.linear(index), {axis.var for axis in axes}, True)
            )
            if end is None or not prover.proves(index >= 0):
                refuse(f"the new index {index!r} must lie between 0 and a known bound")
            is_narrow = end.size == 0 and fits(prover.bound_of(end.shifted(1)), INT32)
            extent = prover.to_expr(end.shifted(1), index.dtype if is_narrow else INT64)
            shape.append(extent if end.size == 0 else maximum(extent, 0))
        self.axes = axes_over(shape)
        element = tuple([axis.var for axis in self.axes])
        self.point = point_at(axes, mapped, element)
        if self.point is None:
            refuse("the index map might send two points to one place")
        self.is_reached = TRUE
        if len(mapped) != len(axes) or not sizes.keys() >= set(mapped):
            self.find_padding(prover, is_image(axes, mapped, element, self.point))

    cdef find_padding(self, Prover prover, Expr is_reached):
        for axis in self.axes:
            prover.bind(axis.var, axis.dom.min, axis.dom.extent)
        simplifier = Simplifier(prover)
        self.point = {var: simplifier.simplify(value) for var, value in self.point.items()}
        self.is_reached = conjunction([
            simplifier.simplify(part) for part in conjuncts(is_reached) if not prover.proves(part)
        ])


cdef list axes_for(tuple names, object shape):
    return [
        IterVar(Range(cast(var.dtype, extent)), var, IterVar.DataPar)
        for var, extent in zip(names, shape)
    ]


def invert_map(tuple names, tuple mapped, list ranges):
    """The new axes, the old variables in terms of theirs, and where that point is in the ranges."""
    axes = [
        IterVar(span_of(cast(var.dtype, part.min), cast(var.dtype, part.extent)), var, 0)
        for var, part in zip(names, ranges)
    ]
    cdef Image image = Image(Prover(), axes, mapped)
    return image.axes, [image.point[var] for var in names], image.is_reached


cdef int require_known_names(State state, tuple names, object exprs) except -1:
    known = {*names, *state.frame.params, *shape_variables(state.frame)}
    for expr in exprs:
        if not known.issuperset(variables(expr)) or contains(expr, BUFFER_LOAD):
            refuse(f"{expr!r} may use only its indices, and the function's sizes and parameters")
    return 0


# ---- Buffers


cdef PrimFunc with_parameter(State state, Buffer old, Buffer new):
    cdef PrimFunc frame = state.frame
    if old not in frame.param_buffers:
        refuse(f"{old.name} is neither a parameter nor a block's temporary")
    param = frame.params[frame.param_buffers.index(old)]
    if param is not old.data and state.users_of(param):
        refuse(f"{old.name} is used other than by plain loads and stores")
    frame = frame.replace(
        params=[new.data if var is old.data else var for var in frame.params],
        param_buffers=[new if buffer is old else buffer for buffer in frame.param_buffers],
    )
    for var in set(shape_variables(state.frame)) - set(shape_variables(frame)):
        refuse(f"a call could no longer tell {var.name} from the shapes of its arrays")
    return frame


def transform_layout(State state, str name, Buffer buffer, tuple names, tuple mapped, padding):
    """Element `names` moves to `mapped`. The map `padding` fills what nothing reaches."""
    state = state.owner_of(name, buffer)
    if buffer.strides or not is_int(buffer.elem_offset, 0):
        refuse(f"{buffer.name} must be dense, without strides or an offset")
    require_known_names(state, names, mapped)
    cdef Image image = Image(state.prover_at(()), axes_for(names, buffer.shape), mapped)
    cdef Buffer new = decl_buffer(
        [axis.dom.extent for axis in image.axes], buffer.dtype, buffer.name, scope=buffer.scope()
    )
    cdef dict regular = {}, changes = {
        nest: relaid(nest.stmt, buffer, new, names, mapped) for nest in state.users_of(buffer.data)
    }
    if any([uses(stmt, buffer.data) for stmt in changes.values()]):
        refuse(f"{buffer.name} is used other than by plain loads and stores")
    writers = state.writers_of(buffer.data)
    if padding is not None and image.is_reached is not TRUE and writers:
        element = tuple([axis.var for axis in image.axes])
        value = cast(new.dtype, padding.map_indices(element)[0])
        require_known_names(state, element, [value])
        body = branch(logical_not(image.is_reached), store(new, value, element))
        block = Block(image.axes, None, None, state.new_name(f"buffer_{new.name}_padding"), body)
        first = min(writers, key=(<object>state).position)
        changes[first] = sequence((nest_over(state.prover_at(()), block, {}, True), changes[first]))
        regular[block.name_hint] = True
    if state.temporaries.get(buffer.data) is buffer:
        commit(state, changes, [new], [buffer], regular)
        return
    frame = with_parameter(state, buffer, new)
    commit(state, changes, (), (), regular)
    state.set_frame(frame)


def require_temporary(State state, str name, Buffer buffer):
    """The scope that allocates it."""
    cdef State owner = state.owner_of(name, buffer)
    if owner.temporaries.get(buffer.data) is not buffer:
        refuse(f"{buffer.name} is not a temporary that a block allocates", state.site(name))
    return owner


def set_scope(State state, str name, Buffer buffer, str scope):
    state = require_temporary(state, name, buffer)
    cdef Buffer new = buffer.replace(data=pointer(buffer.name, buffer.dtype, scope))
    swap = {buffer: new, buffer.data: new.data}
    changes = {nest: substitute(nest.stmt, swap) for nest in state.users_of(buffer.data)}
    commit(state, changes, [new], [buffer])


# ---- Blocks


cdef list kinds_after(Site site, tuple mapped):
    cdef Block block = site.node.block
    reducing = [axis.var for axis in axes_of(block, IterVar.CommReduce)]
    spatial = [axis.var for axis in axes_of(block, IterVar.DataPar)]
    if any([uses_any(index, reducing) and uses_any(index, spatial) for index in mapped]):
        refuse("a new axis may not mix spatial and reduction axes", site)
    steps = [index for index in mapped if uses_any(index, reducing)]
    if len(steps) != len(reducing) or any([a is not b for a, b in zip(steps, reducing)]):
        if not isinstance(as_fold(block.body), Updates):
            refuse(f"the order of the reduction in {block.name_hint} may matter", site)
    return [IterVar.CommReduce if uses_any(i, reducing) else IterVar.DataPar for i in mapped]


def transform_block_layout(State state, str name, tuple names, tuple mapped):
    """The block gets new variables, `mapped` of its old ones, and a loop for each."""
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef Block block = site.node.block
    cdef Py_ssize_t top = site.chain_start()
    if not is_definition(block) or uses_any(block, [o.loop_var for o in loops_in(site.path)]):
        refuse(f"the points of {name} must be free to run in any order", site)
    chain = site.path[top:]
    if not (runs_once_everywhere(state.prover_at(()), chain) and folds_in_order(chain)):
        refuse(f"the loops that hold only {name} must run each point of its domain once", site)
    require_known_names(state, names, mapped)
    own = {var: cast(var.dtype, axis.var) for var, axis in zip(names, block.iter_vars)}
    mapped = tuple([substitute(index, own) for index in mapped])
    cdef Image image = Image(state.prover_at(()), list(block.iter_vars), mapped)
    if image.is_reached is not TRUE:
        refuse("the index map must be a bijection: it leaves gaps in the new domain", site)
    axes = [a.replace(iter_type=kind) for a, kind in zip(image.axes, kinds_after(site, mapped))]
    cdef Prover prover = state.prover_at(())
    if block.init is not None and not all([
        prover.proves(axis.dom.extent > 0) for axis in block.iter_vars
    ]) and not all([isinstance(index, Var) for index in mapped]):
        refuse(f"an axis of the reduction {name} may be empty", site)
    new = block.replace(
        iter_vars=axes, declared_reads=None, declared_writes=None,
        body=substitute(block.body, image.point),
        init=None if block.init is None else substitute(block.init, image.point),
    )
    if not is_definition(new):
        refuse(f"{name} would no longer be known to write each element once", site)
    nest = replace_along(site.path[:top + 1], nest_over(prover, new, {}, True))
    commit(state, {site.nest: nest}, (), (), {name: None})
