"""The primitives that separate padding from the work, or add some to make extents round."""

from tensorir._core.analysis.access cimport conjunction
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const, fold
from tensorir._core.ir.ops cimport AS_DATA, IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport find, renew_definitions, substitute, uses, uses_any
from tensorir._core.schedule.dataflow cimport require_definition
from tensorir._core.schedule.domain cimport axes_over, has_plain_loops, is_definition, nest_over
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.loops cimport as_factor
from tensorir._core.schedule.nest cimport Site, refuse, replace_along, under
from tensorir._core.schedule.reductions cimport loops_from, require_hoistable
from tensorir._core.schedule.state cimport State

from tensorir._core.analysis.folds import Updates, as_fold
from tensorir._core.ir.buffers import decl_buffer


def decompose_padding(State state, str name, Var loop_var):
    """A new block fills with the padding before the loop, and this one runs only inside it."""
    state = state.scope_of(name)
    cdef Site site = state.site(name), outer = state.site(loop_var)
    cdef BlockRealize realize = <BlockRealize>site.node
    cdef Block block = realize.block
    write = block.body
    if not (
        is_definition(block) and block.init is None and isinstance(write, BufferStore)
        and is_call(write.value, IF_THEN_ELSE_OP) and not write.value.args[0].is_data
        and not (<Expr>write.value.args[2]).flags & (IS_DATA | MAY_FAIL)
    ):
        refuse("the block must store if_then_else(in bounds, value, padding)", site)
    is_inside, value, padding = write.value.args
    cdef list loops = loops_from(site, outer)
    cdef Stmt fill = write.replace(value=padding)
    require_hoistable(state, site, loops, fill)
    filler = Block(block.iter_vars, None, None, state.new_name(f"{name}_pad_const"), fill)
    before = renew_definitions(under(loops, realize.replace(block=filler)))
    point = {axis.var: bound for axis, bound in zip(block.iter_vars, realize.iter_values)}
    rest = realize.replace(
        predicate=fold(AND, realize.predicate, substitute(is_inside, point)),
        block=block.replace(body=write.replace(value=value), declared_reads=None),
    )
    after = replace_along(site.path[len(outer.path) - 1:], rest)
    commit(state, {site.nest: outer.replaced(sequence((before, after)))}, (), (), {name: False})
    return filler.name_hint


# ---- pad_einsum


cdef bint vanishes(Expr value, Var var) except -1:
    """Whether it is zero where `var` is in the padding, even if other elements are infinite."""
    if value.tag == BUFFER_LOAD:
        return uses(value, var)
    if value.tag == CAST or is_call(value, AS_DATA):
        return vanishes(value.value if value.tag == CAST else value.args[0], var)
    if value.tag != MUL or value.depth > 16:
        return False
    sides = vanishes(value.a, var), vanishes(value.b, var)
    return all(sides) if value.dtype.is_float else any(sides)


cdef Stmt padding_stage(State state, str name, Buffer plain, Buffer padded, list used, bint fills):
    """Copies into the padded buffer, or out of it. `used` has the extents that count."""
    cdef list axes = axes_over(padded.shape if fills else used)
    indices = tuple([axis.var for axis in axes])
    if fills:
        is_inside = conjunction([
            i < size for i, size, whole in zip(indices, used, padded.shape) if size is not whole
        ])
        value = (is_inside, load(plain, indices), const(0, plain.dtype))
        body = store(padded, call(plain.dtype, IF_THEN_ELSE_OP, value), indices)
    else:
        body = store(plain, load(padded, indices), indices)
    return nest_over(state.prover_at(()), Block(axes, None, None, name, body), {}, True)


def pad_einsum(State state, str name, list multiples):
    """Rounds each axis of the block up to a multiple, working on padded copies of its buffers."""
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef Block block = site.node.block
    require_definition(state, site)
    if len(multiples) != len(block.iter_vars):
        refuse(f"it takes one multiple for each of the {len(block.iter_vars)} axes", site)
    if not has_plain_loops(site.path) or not all([is_int(a.dom.min, 0) for a in block.iter_vars]):
        refuse(f"{name} must have one loop from 0 for each axis, and no others", site)
    prover = state.prover_at(())
    cdef dict old = {axis.var: axis.dom.extent for axis in block.iter_vars}, new = {}
    for axis, multiple in zip(block.iter_vars, multiples):
        unit = as_factor(state, prover, site, multiple).astype(axis.var.dtype)
        if not prover.proves(axis.dom.extent % unit == 0):
            new[axis.var] = Simplifier(prover).simplify((old[axis.var] + unit - 1) // unit * unit)
    steps = [a.var for a in block.iter_vars if a.iter_type == IterVar.CommReduce and a.var in new]
    sums = as_fold(block.body) if steps else None
    is_guarded = contains(block, IF_THEN_ELSE) or contains(block, AND) or contains(block, OR) or (
        any([node.op is IF_THEN_ELSE_OP for node in find(block, Call)])
    )  # then it may not make all the loads that its copies would
    if block.flags & MAY_FAIL or is_guarded or steps and not (
        isinstance(sums, Updates)
        and all([(<Node>update.store.value).tag == ADD for update in sums.updates])
        and all([vanishes(operand, var) for operand in sums.operands for var in steps])
    ):
        refuse(f"{name} must be a sum of products, to which zeros add nothing", site)

    cdef dict places = {}, padded = {}, regular = {}
    for access in find(block, BufferLoad) + find(block, BufferStore):
        places.setdefault(access.buffer, set()).add(load(access.buffer, access.indices))
    cdef list before = [], after = []
    for buffer, found in places.items():
        if not any([uses_any(place, new) for place in found]):
            continue
        indices = found.pop().indices
        if found or not old.keys() >= set(indices) or len(set(indices)) < len(indices):
            refuse(f"{name} must index {buffer.name} in one way, by distinct variables", site)
        shape = [new.get(var, old[var]) for var in indices]
        padded[buffer] = decl_buffer(shape, buffer.dtype, f"{buffer.name}_pad")
        stage = state.new_name(f"{buffer.name}_pad")
        stage += "_" * (stage in regular)
        regular[stage], fills = True, buffer.data not in site.nest.written
        (before if fills else after).append(
            padding_stage(state, stage, buffer, padded[buffer], [old[v] for v in indices], fills)
        )
    if any([
        write.buffer not in padded and uses_any(write.value, new.keys() - set(steps))
        for write in find(block, BufferStore)
    ]):
        refuse(f"each padded axis of {name} must index its output or be summed", site)
    axes = [a.replace(dom=Range(new[a.var])) if a.var in new else a for a in block.iter_vars]
    block = block.replace(iter_vars=axes, declared_reads=None, declared_writes=None)
    extents = {value: axis.dom.extent for value, axis in zip(site.node.iter_values, axes)}
    loops = [outer.replace(extent=extents[outer.loop_var]) for outer in site.path[:-1]]
    nest = under(loops, site.node.replace(block=substitute(block, padded)))
    stages = sequence([*before, nest, *after])
    commit(state, {site.nest: stages}, list(padded.values()), (), regular)
