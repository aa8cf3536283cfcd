"""In which orders a loop's iterations may run. It all rests on analysis.dependence."""

from tensorir._core.analysis.access cimport Access, Frame, frame_of, frames_between
from tensorir._core.analysis.dependence cimport inside, owning_loops, private_frame
from tensorir._core.analysis.reduction cimport all_commute, is_reduction
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport find
from tensorir._core.passes.blocks cimport step_variables
from tensorir._core.schedule.nest cimport Nest, refuse, site_in
from tensorir._core.schedule.state cimport as_nests

cdef int CONCURRENT = HAS_PARALLEL | HAS_VECTORIZED | HAS_THREAD_BINDING


cdef bint can_shrink(Buffer temporary) except -1:
    """Whether lowering may give each iteration of a loop its own copy."""
    return temporary is not None and not temporary.strides and is_int(temporary.elem_offset, 0)


cdef set own_temporaries(State state, Nest nest):
    """Those that the nest writes, and that no other uses."""
    return {
        data for data in nest.written
        if can_shrink(state.temporaries.get(data)) and len(state.users_of(data)) == 1
    }


cdef list shared_accesses(Prover prover, Nest nest, Var loop_var, set own):
    """(pointer, accesses, frame) for the memory that the loop writes and its iterations share.

    An iteration may get its own copy of a temporary in `own`. If that is None, of no temporary.
    """
    cdef list result = []
    cdef Frame frame
    for data, found in nest.accesses().items():
        if data not in nest.written:
            continue
        frame = frame_of([access for access in found if (<Access>access).is_write], loop_var)
        if frame is None:
            continue
        shared = inside(found, frame)
        declared = (<Access>found[0]).declared_in
        if declared is not None and declared.depth >= frame.depth:
            continue
        if own is not None and (declared is not None or data in own) and len(shared) == len(found):
            if private_frame(prover, found).depth >= frame.depth:
                continue
        result.append((data, shared, frame))
    return result


cdef str hidden_order(Site site):
    """Why the accesses do not tell the whole story of the loop, if they do not."""
    if site.node.flags & HAS_EFFECT:
        return "calls a function with effects, whose order counts"
    if not site.nest.is_plain:
        pointers = {let.var for let in find(site.nest.stmt, LetStmt)}
        if any([buffer.data in pointers for buffer in find(site.node, Buffer)]):
            return "uses a buffer on a computed pointer, which may overlap others"
    return None


cdef str conflict_in(Prover prover, Site site, set own):
    """Why the iterations of the loop cannot run side by side, as its kind says. Or None."""
    cdef For marked = <For>site.node
    if (reason := hidden_order(site)) is not None:
        return f"the loop {marked.loop_var.name} {reason}"
    own = None if marked.kind is VECTORIZED else own
    threads_reduce = marked.kind is THREAD_BINDING and (
        marked.thread_binding.thread_tag.startswith("threadIdx")
    )
    for data, shared, frame in shared_accesses(prover, site.nest, marked.loop_var, own):
        if "reduction" in marked.annotations and is_reduction(shared, frame):
            continue
        if threads_reduce and all_commute(shared):
            continue
        if not owning_loops(prover, shared, [frame]):
            advice = ": rfactor it, or use vectorize_reduction" if all_commute(shared) else ""
            return (
                f"iterations of the {marked.kind.name.lower().replace('_', ' ')} loop "
                f"{marked.loop_var.name} may share an element of {data.name} that one of them "
                f"writes{advice}"
            )
    return None


cpdef int require_independent(State state, Site site) except -1:
    """`site` is a loop, with its new kind, in a nest that is not yet committed."""
    reason = conflict_in(state.prover_at(()), site, own_temporaries(state, site.nest))
    if reason is not None:
        refuse(reason, site)
    return 0


cdef set initial_steps(Nest nest, Access update):
    """The reduction loops of the update's block. None if it has no init to keep in front."""
    if update.block is None:
        return None
    realize = nest.paths[update.block][-1]
    return None if realize.block.init is None else step_variables(realize)


cpdef int require_permutable(State state, Site site, list old, list new) except -1:
    """`old` and `new` are two orders of the variables of a perfect nest, which ends at `site`."""
    cdef Prover prover = state.prover_at(())
    if (reason := hidden_order(site)) is not None:
        refuse(f"the loop {reason}", site)
    cdef set moved = set(old), own = own_temporaries(state, site.nest), steps, owners
    for data, shared, frame in shared_accesses(prover, site.nest, old[-1], own):
        commutes = all_commute(shared)
        steps = initial_steps(site.nest, shared[0]) if commutes else None
        if commutes and (steps is None or moved <= steps or moved.isdisjoint(steps)):
            continue
        band = [outer for outer in frames_between(None, frame) if outer.var in moved]
        owners = owning_loops(prover, shared, band)
        if commutes and moved <= owners | steps:
            continue
        before = [var for var in old if var not in owners]
        after = [var for var in new if var not in owners]
        for first, second in zip(before, after):
            if first is not second:
                refuse(
                    f"swapping the loops {first.name} and {second.name} may change the order in "
                    f"which an element of {data.name} is written and used", site,
                )
    return 0


cdef int require_kinds_hold(State state, dict made, Nest nest, object added) except -1:
    """The loops of a new nest that were proved independent must still be."""
    cdef Site site, before
    cdef For marked
    cdef dict temporaries = {buffer.data: buffer for buffer in added}
    others = [other for nests in made.values() for other in nests if other is not nest]
    cdef set own = {
        data for data in nest.written
        if can_shrink(temporaries.get(data) or state.temporaries.get(data))
        and all([user in made for user in state.users_of(data)])
        and not any([data in (<Nest>other).used for other in others])
    }
    for key, path in nest.paths.items():
        if type(key) is str or path[-1].kind is SERIAL or path[-1].kind is UNROLLED:
            continue
        marked, before = path[-1], state.site(key) if state.has(key) else None
        if before is not None and before.node is marked and marked.kind is VECTORIZED:
            continue
        site = site_in(nest, key)
        reason = conflict_in(state.prover_at(()), site, own)
        if reason is not None and (before is None or conflict_in(
            state.prover_at(()), before, own_temporaries(state, before.nest)
        ) is None):
            refuse(f"afterwards, {reason}", site)
    return 0


cpdef int commit(
    State state, dict changes, object added=(), object removed=(), dict regular=None
) except -1:
    """The last step of a primitive that moves accesses. See State.commit and note_regular."""
    cdef dict made = {old: as_nests(new) for old, new in changes.items()}
    if state.parent is not None:
        return commit(state.parent, state.as_outer_change(made, added, removed), (), (), regular)
    for nests in made.values():
        for nest in nests:
            if (<Nest>nest).stmt.flags & CONCURRENT:
                require_kinds_hold(state, made, nest, added)
    state.commit(made, added, removed)
    return state.note_regular(regular or {})
