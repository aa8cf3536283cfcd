"""The primitives that take a reduction apart."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.analysis.reduction cimport Update, as_update
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport renew_definitions, substitute, uses, uses_any
from tensorir._core.schedule.legality cimport require_definition
from tensorir._core.schedule.state cimport Site, State, refuse, replace_along

from tensorir._core.ir.buffers import decl_buffer


cdef IterVar axis_for(For source, kind):
    var = new_var("v" + source.loop_var.name, source.loop_var.dtype)
    return IterVar(span_of(source.min, source.extent), var, kind)


cdef Stmt under(list loops, Stmt body):
    for outer in reversed(loops):
        body = with_body(outer, body)
    return body


def rfactor(State state, Var loop_var, int factor_axis):
    """Each iteration of the loop gets a partial result of its own, and a second block sums them."""
    cdef Site site = state.site(loop_var)
    cdef Stmt node = site.node
    while node.tag == FOR:
        node = (<For>node).body
    if node.tag != BLOCK_REALIZE or node.block.init is None:
        refuse("the loop must lead, through loops alone, to one reduction block with an init", site)
    cdef BlockRealize realize = <BlockRealize>node
    cdef Block block = realize.block
    cdef Site inner = state.site(block.name_hint)
    require_definition(state, inner)
    guard = block.body if isinstance(block.body, IfThenElse) else None
    write = block.body if guard is None or guard.else_case is not None else guard.then_case
    cdef Update update = as_update(write) if isinstance(write, BufferStore) else None
    if update is None:
        refuse(f"the reducer of {block.name_hint} is not known to be associative", inner)
    pairs = list(zip(block.iter_vars, realize.iter_values))
    spatial = [(axis, value) for axis, value in pairs if axis.iter_type == IterVar.DataPar]
    reducing = [(axis, value) for axis, value in pairs if axis.iter_type != IterVar.DataPar]
    cdef Py_ssize_t top = len(inner.path) - 1
    while top > 0 and isinstance(inner.path[top - 1], For):
        top -= 1
    cdef list loops = list(inner.path[top:-1])
    steps = [
        outer for outer in inner.loops() if any([uses(value, outer.loop_var) for _, value in reducing])
    ]
    step_vars = {outer.loop_var for outer in steps}
    if loop_var not in step_vars or any([uses_any(value, step_vars) for _, value in spatial]):
        refuse(f"the loop {loop_var.name} must run over reduction axes alone", site)
    all_vars = {outer.loop_var for outer in inner.loops()}
    if not set(steps) <= set(loops) or any([
        uses_any(bound, all_vars) for outer in steps for bound in (outer.min, outer.extent)
    ]):
        refuse("the reduction loops must hold only this block, and have fixed ranges", site)
    cdef Buffer result = update.store.buffer
    cdef Py_ssize_t rank = len(result.shape)
    if not -rank - 1 <= factor_axis <= rank or not is_int(site.node.min, 0):
        refuse(f"factor_axis must lie in [{-rank - 1}, {rank}], and the loop start at 0", site)
    factor_axis %= rank + 1

    # The first block has a variable for each reduction loop, and the factored one is spatial.
    axes = {
        outer.loop_var: axis_for(
            outer, IterVar.DataPar if outer.loop_var is loop_var else IterVar.CommReduce
        )
        for outer in steps
    }
    as_axes = {var: axis.var for var, axis in axes.items()}
    meanings = {axis.var: substitute(value, as_axes) for axis, value in reducing}
    outer_guards, inner_guards = [], [] if guard is None else [guard.condition]
    for condition in conjuncts(realize.predicate):
        if not uses_any(condition, step_vars):
            outer_guards.append(condition)
        elif uses_any(condition, all_vars - step_vars):
            refuse("the block's predicate mixes spatial and reduction loops", inner)
        else:
            inner_guards.append(substitute(condition, as_axes))
    shape, place = list(result.shape), list(update.store.indices)
    shape.insert(factor_axis, site.node.extent)
    place.insert(factor_axis, as_axes[loop_var])
    cdef Buffer partials = decl_buffer(shape, result.dtype, f"{result.name}_rf")
    cdef Expr partial = load(partials, tuple(place))
    step = store(partials, update.combine(partial, update.operand), tuple(place))
    own_axes = [axis for axis, _ in spatial]
    values = [value for _, value in spatial]
    init = store(partials, update.identity(), tuple(place))
    first = Block(
        [*own_axes, *axes.values()], None, None, state.new_name(f"{block.name_hint}_rf"),
        substitute(branch(conjunction(inner_guards), step), meanings),
        init if len(steps) > 1 else None,
    )
    if len(steps) == 1:
        alone = substitute(store(partials, update.operand, tuple(place)), meanings)
        if inner_guards:
            alone = branch(substitute(conjunction(inner_guards), meanings), alone, init)
        first = first.replace(body=alone)
    predicate = conjunction(outer_guards)
    before = under(loops, BlockRealize([*values, *axes], predicate, first))

    last_axis = axes[loop_var].replace(iter_type=IterVar.CommReduce)
    total = update.combine(load(result, update.store.indices), partial)
    second = block.replace(
        iter_vars=[*own_axes, last_axis], declared_reads=None, declared_writes=None,
        body=store(result, total, update.store.indices),
    )
    kept = [outer for outer in loops if outer.loop_var not in step_vars] + [site.node]
    kept = [outer.replace(kind=SERIAL, annotations={}) for outer in kept]
    after = renew_definitions(under(kept, BlockRealize([*values, loop_var], predicate, second)))
    both = sequence((before, after))
    state.commit({site.nest: replace_along(inner.path[:top + 1], both)}, [partials])
    return first.name_hint
