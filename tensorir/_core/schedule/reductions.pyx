"""The primitives that take a reduction apart."""

from tensorir._core.analysis.access cimport conjunction, conjuncts, frame_of, frames_between
from tensorir._core.analysis.dependence cimport inside, owning_loops
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, logical_not
from tensorir._core.ir.traverse cimport find, renew_definitions, substitute, uses, uses_any
from tensorir._core.passes.blocks cimport initial_nest, step_variables
from tensorir._core.schedule.dataflow cimport buffers_of, name_at, require_definition, sees_final
from tensorir._core.schedule.domain cimport axes_of
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport (
    block_names, loops_in, nest_of, refuse, replace_along, under,
)

from functools import partial

from tensorir._core.analysis.folds import Selection, as_fold
from tensorir._core.ir.buffers import decl_buffer


cdef list bindings(BlockRealize realize, bint reducing):
    return [
        (axis, value) for axis, value in zip(realize.block.iter_vars, realize.iter_values)
        if (axis.iter_type == IterVar.CommReduce) == reducing
    ]


# ---- decompose_reduction


cpdef list loops_from(Site site, Site outer):
    """The loops from `outer` down to the block at `site`."""
    if outer.node not in site.path or not all([
        isinstance(node, (For, SeqStmt)) for node in site.path[len(outer.path):-1]
    ]):
        refuse(f"the loop must lead, through loops alone, to the block {name_at(site)}", outer)
    return loops_in(site.path[len(outer.path) - 1:])


cpdef int require_hoistable(State state, Site site, list loops, Stmt first) except -1:
    """`first` is what the block does first to each element, and is to be done before the loops."""
    cdef set own = block_names(site.node), steps = step_variables(site.node)
    cdef set spatial = {outer.loop_var for outer in loops} - steps
    if (<Node>loops[0]).flags & HAS_EFFECT:
        refuse("the loop calls a function with effects, whose order counts", site)
    for data in buffers_of(first, False):
        if data in site.nest.written and data in nest_of(loops[0]).written:
            refuse(f"{data.name}, which the first write needs, changes inside the loop", site)
    for data in buffers_of(first, True):
        found = site.nest.accesses()[data]
        found = inside(found, frame_of(found, loops[0].loop_var))
        others = {access.block for access in found} - own
        if any([access.is_write and access.block not in own for access in found]) or (
            others and not sees_final(state, site.nest, data, others)
        ):
            refuse(f"another block in the loop uses {data.name} before it is finished", site)
        frame = frame_of(found, loops[-1].loop_var)
        band = [outer for outer in frames_between(None, frame) if outer.loop is not None]
        found = [access for access in inside(found, frame) if access.block in own]
        if not spatial <= owning_loops(state.prover_at(()), found, band[-len(loops):]):
            refuse(f"several iterations may start the same element of {data.name}", site)
    return 0


def init_block(BlockRealize realize, str name, Expr predicate):
    cdef Block block = realize.block
    cdef list spatial = bindings(realize, False)
    at_start = {axis.var: axis.dom.min for axis in axes_of(block, IterVar.CommReduce)}
    body = substitute(block.init, at_start)
    block = Block([axis for axis, _ in spatial], None, None, name, body)
    return BlockRealize([value for _, value in spatial], predicate, block)


cpdef Stmt init_nest(Site site, list loops, str name):
    """A block that runs the init, under copies of those of the loops that are not reductions."""
    cdef Block block = site.node.block
    if block.alloc_buffers or block.match_buffers:
        refuse(f"the init of {block.name_hint} may depend on the block's own buffers", site)
    nest = initial_nest(site.node, loops, partial(init_block, site.node, name))
    if nest is None:
        refuse(
            "each loop must be either spatial or a reduction, and the first step must come first",
            site,
        )
    return nest


def decompose_reduction(State state, str name, Var loop_var):
    state = state.scope_of(name)
    cdef Site site = state.site(name), outer = state.site(loop_var)
    cdef Block block = site.node.block
    if block.init is None:
        refuse(f"the block {name} has no init", site)
    cdef list loops = loops_from(site, outer)
    above = [node.loop_var for node in loops_in(outer.path[:-1])]
    if any([uses_any(value, above) for _, value in bindings(site.node, True)]):
        refuse(f"the loop {loop_var.name} must be no deeper than the first reduction loop", outer)
    first, update = state.new_name(f"{name}_init"), state.new_name(f"{name}_update")
    before = init_nest(site, loops, first)
    require_hoistable(state, site, loops, block.init)
    block = block.replace(init=None, name_hint=update, declared_reads=None, declared_writes=None)
    after = replace_along(site.path[len(outer.path) - 1:], site.node.replace(block=block))
    commit(state, {site.nest: outer.replaced(sequence((before, after)))})
    state.renamed[name] = update
    return first


# ---- rfactor


cdef Stmt assignment(list places, list values):
    """All the values are computed before any is stored."""
    if len(places) == 1:
        return store(places[0].buffer, values[0], places[0].indices)
    held = [new_var(f"v_{place.buffer.name}", place.dtype) for place in places]
    cdef Stmt body = sequence([store(p.buffer, var, p.indices) for p, var in zip(places, held)])
    for var, value in reversed(list(zip(held, values))):
        body = let_stmt(var, value, body)
    return body


cdef Stmt separately(list places, list values):
    return sequence([store(p.buffer, value, p.indices) for p, value in zip(places, values)])


cdef list chosen(Expr keeps_left, list left, list right):
    return [select(keeps_left, a, b) for a, b in zip(left, right)]


cdef class Factoring:
    """The statements of rfactor's two blocks. A Selection also notes the step that it chose."""

    cdef object fold
    cdef list totals, partials, starts, operands

    def __init__(self, Site site, fold, Expr step, Expr piece, Expr count, Py_ssize_t axis):
        self.fold, self.totals, self.operands = fold, list(fold.totals), list(fold.operands)
        if isinstance(fold, Selection):  # choosing an init twice is choosing it once
            inits = {write.buffer: write.value for write in find(site.node.block.init, BufferStore)}
            if contains(site.node.block.init, LET_STMT):
                refuse("the init must be plain stores", site)
            self.starts = [inits[total.buffer] for total in fold.totals] + [int_imm(INT64, -1)]
            like = fold.totals[0]
            steps = decl_buffer(like.buffer.shape, INT64, f"{like.buffer.name}_step")
            self.totals.append(load(steps, like.indices))
            self.operands.append(step)
        else:
            self.starts = fold.identities()
        self.partials = []
        for total in self.totals:
            shape, place = list(total.buffer.shape), list(total.indices)
            if not -len(shape) - 1 <= axis <= len(shape):
                refuse(f"factor_axis must lie in [{-len(shape) - 1}, {len(shape)}]", site)
            position = axis % (len(shape) + 1)
            shape.insert(position, count)
            place.insert(position, piece)
            buffer = decl_buffer(shape, total.buffer.dtype, f"{total.buffer.name}_rf")
            self.partials.append(load(buffer, tuple(place)))

    cdef list buffers(self):
        return [place.buffer for place in self.partials + self.totals[len(self.fold.totals):]]

    cdef Stmt first_step(self, bint is_only):
        left = self.starts if is_only else self.partials
        if isinstance(self.fold, Selection):
            keeps_left = self.fold.keeps_left(left[:-1], self.operands[:-1])
            return assignment(self.partials, chosen(keeps_left, left, self.operands))
        values = self.operands if is_only else self.fold.combine(left, self.operands)
        return separately(self.partials, values)

    cdef Block second(self, Block block):
        totals, partials = self.totals, self.partials
        if not isinstance(self.fold, Selection):
            return block.replace(body=separately(totals, self.fold.combine(totals, partials)))
        # The two meet in the order in which the whole reduction met them, so ties fall alike.
        keeps_total = select(
            totals[-1] <= partials[-1], self.fold.keeps_left(totals[:-1], partials[:-1]),
            logical_not(self.fold.keeps_left(partials[:-1], totals[:-1])),
        )
        return block.replace(
            body=assignment(totals, chosen(keeps_total, totals, partials)),
            init=separately(totals, self.starts),
        )


cdef Site reduction_under(State state, Site site):
    cdef Stmt node = site.node
    while node.tag == FOR:
        node = (<For>node).body
    if node.tag != BLOCK_REALIZE or node.block.init is None:
        refuse("the loop must lead, through loops alone, to one reduction block with an init", site)
    cdef Site inner = state.site(node.block.name_hint)
    require_definition(state, inner)
    return inner


cdef list step_loops(Site inner, Site factored):
    reducing = [value for _, value in bindings(inner.node, True)]
    steps = [o for o in inner.loops() if any([uses(value, o.loop_var) for value in reducing])]
    if factored.node not in steps or not step_variables(inner.node) >= {o.loop_var for o in steps}:
        refuse("the loop must be a reduction loop, and none may mix in a spatial axis", factored)
    around = {outer.loop_var for outer in inner.loops()}
    if not set(steps) <= set(inner.path[inner.chain_start():]) or any([
        uses_any(bound, around) for outer in steps for bound in (outer.min, outer.extent)
    ]):
        refuse("the reduction loops must hold only this block, and have fixed ranges", factored)
    return steps


def rfactor(State state, Var loop_var, Py_ssize_t factor_axis):
    """Each iteration of the loop gets a partial result of its own, and a second block sums them."""
    state = state.scope_of(loop_var)
    cdef Site site = state.site(loop_var), inner = reduction_under(state, site)
    cdef BlockRealize realize = <BlockRealize>inner.node
    cdef Block block = realize.block
    fold = as_fold(block.body)
    reducing = [axis.var for axis in axes_of(block, IterVar.CommReduce)]
    if fold is None or uses_any(block.init, reducing) or len(fold.totals) != len(
        find(block.init, BufferStore)
    ):
        refuse(f"the reducer of {block.name_hint} is not known to be associative", inner)
    cdef list steps = step_loops(inner, site)

    # The first block has a variable for each reduction loop, and the factored one is spatial.
    cdef dict axes = {}
    cdef Expr step = int_imm(INT64, 0)
    for outer in steps:
        kind = IterVar.DataPar if outer is site.node else IterVar.CommReduce
        var = new_var("v" + outer.loop_var.name, outer.loop_var.dtype)
        axes[outer.loop_var] = IterVar(span_of(outer.min, outer.extent), var, kind)
        step = step * outer.extent + cast(INT64, var - outer.min)
    as_axes = {var: axis.var for var, axis in axes.items()}
    meanings = {axis.var: substitute(value, as_axes) for axis, value in bindings(realize, True)}
    others = {outer.loop_var for outer in inner.loops()} - set(axes)
    outer_guards, inner_guards = [], []
    for condition in conjuncts(realize.predicate):
        if not uses_any(condition, axes):
            outer_guards.append(condition)
        elif uses_any(condition, others):
            refuse("the block's predicate mixes spatial and reduction loops", inner)
        else:
            inner_guards.append(substitute(condition, as_axes))
    piece = as_axes[loop_var] - site.node.min
    cdef Factoring parts = Factoring(inner, fold, step, piece, site.node.extent, factor_axis)
    init, guard = separately(parts.partials, parts.starts), conjunction([*inner_guards, fold.guard])
    cdef bint is_only = len(steps) == 1
    body = branch(guard, parts.first_step(is_only), init if is_only else None)
    own_axes, values = [[pair[n] for pair in bindings(realize, False)] for n in (0, 1)]
    first = Block(
        [*own_axes, *axes.values()], None, None, state.new_name(f"{block.name_hint}_rf"),
        substitute(body, meanings), None if is_only else init,
    )
    second = parts.second(block).replace(
        iter_vars=[*own_axes, axes[loop_var].replace(iter_type=IterVar.CommReduce)],
        declared_reads=None, declared_writes=None,
    )

    cdef Py_ssize_t top = inner.chain_start()
    cdef list loops = list(inner.path[top:-1])
    predicate = conjunction(outer_guards)
    before = under(loops, BlockRealize([*values, *axes], predicate, first))
    kept = [
        loop(outer.loop_var, outer.min, outer.extent, SERIAL, NOTHING)
        for outer in [*[outer for outer in loops if outer not in steps], site.node]
    ]
    after = renew_definitions(under(kept, BlockRealize([*values, loop_var], predicate, second)))
    both = replace_along(inner.path[:top + 1], sequence((before, after)))
    commit(state, {site.nest: both}, parts.buffers(), (), {first.name_hint: True})
    return first.name_hint
