"""The checks that primitives share. Each returns or refuses, and all rest on analysis.dependence."""

from tensorir._core.analysis.access cimport Access, Frame, frame_of, frames_between, variables_of
from tensorir._core.analysis.dependence cimport inside, is_covered, owning_loops, private_frame
from tensorir._core.analysis.reduction cimport all_commute, is_reduction
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport find, uses
from tensorir._core.schedule.domain cimport is_definition
from tensorir._core.schedule.state cimport refuse, site_in


cpdef dict buffers_of(Block block, bint written):
    """By pointer: the buffers that the block writes, or those that it only reads."""
    cdef dict outputs = {write.buffer.data: write.buffer for write in find(block, BufferStore)}
    if written:
        return outputs
    return {
        read.buffer.data: read.buffer for read in find(block, BufferLoad)
        if read.buffer.data not in outputs
    }


cpdef list block_sites(State state, Var data, bint writing):
    """The blocks that write the memory, or those that only read it, in program order."""
    cdef Nest nest
    cdef list sites = [], nests = state.users_of(data)
    for _, nest in sorted([(state.position(nest), nest) for nest in nests]):
        for key, path in nest.paths.items():
            if type(key) is str and (not writing or data in nest.written):
                if data in buffers_of(path[-1].block, writing):
                    sites.append(site_in(nest, key))
    return sites


def neighbours(State state, str name, bint producers):
    buffers = buffers_of(state.site(name).node.block, not producers)
    sites = [site for data in buffers for site in block_sites(state, data, producers)]
    return list({name_at(site): None for site in sites if name_at(site) != name})


# ---- The order of iterations


cdef list shared_accesses(State state, Prover prover, Nest nest, Var loop_var, bint may_privatise):
    """(pointer, accesses, frame) for the memory that the loop writes and its iterations share."""
    cdef list result = []
    cdef Frame frame
    for data, found in nest.accesses().items():
        frame = frame_of([access for access in found if (<Access>access).is_write], loop_var)
        if frame is None:
            continue
        shared = inside(found, frame)
        declared = (<Access>found[0]).declared_in
        if declared is not None and declared.depth >= frame.depth:
            continue
        is_ours = declared is not None or (
            data in state.temporaries and len(state.users_of(data)) == 1
        )
        if may_privatise and is_ours and len(shared) == len(found):
            if private_frame(prover, found).depth >= frame.depth:
                continue
        result.append((data, shared, frame))
    return result


cpdef int require_independent(State state, Site site, bint is_vector, bint may_reduce) except -1:
    """`site` is a loop, with its new kind, in a nest that is not yet committed."""
    cdef Var var = (<For>site.node).loop_var
    cdef Prover prover = state.prover_at(())
    if site.node.flags & HAS_EFFECT:
        refuse(f"the loop {var.name} calls a function with effects, whose order counts", site)
    for data, shared, frame in shared_accesses(state, prover, site.nest, var, not is_vector):
        if may_reduce and is_reduction(shared, frame):
            continue
        if not owning_loops(prover, shared, [frame]):
            advice = ": rfactor it, or use vectorize_reduction" if all_commute(shared) else ""
            refuse(
                f"iterations of the loop {var.name} may share an element of {data.name} that one "
                f"of them writes{advice}", site,
            )
    return 0


cpdef int require_permutable(State state, Site site, list old, list new) except -1:
    """`old` and `new` are two orders of the variables of a perfect nest, whose last is at `site`."""
    cdef Prover prover = state.prover_at(())
    if site.node.flags & HAS_EFFECT:
        refuse("the loops call a function with effects, whose order counts", site)
    for data, shared, frame in shared_accesses(state, prover, site.nest, old[-1], True):
        if all_commute(shared):
            continue
        moved = set(old)
        band = [outer for outer in frames_between(None, frame) if outer.var in moved]
        owners = owning_loops(prover, shared, band)
        before = [var for var in old if var not in owners]
        after = [var for var in new if var not in owners]
        for first, second in zip(before, after):
            if first is not second:
                refuse(
                    f"swapping the loops {first.name} and {second.name} may change the order in "
                    f"which an element of {data.name} is written and used", site,
                )
    return 0


# ---- Moving a block


cdef inline str name_at(Site site):
    return (<BlockRealize>site.node).block.name_hint


cpdef int require_definition(State state, Site site) except -1:
    """The block alone gives its outputs their values, so it may run any part of them, anywhere."""
    cdef Block block = (<BlockRealize>site.node).block
    if not is_definition(block):
        refuse(
            f"the block {block.name_hint} must set one element of its outputs at each point, and "
            "read them only as a reduction with an init does", site,
        )
    if not state.is_regular(block.name_hint):
        refuse(f"the loops of {block.name_hint} do not run each point of its domain once", site)
    for data in buffers_of(block, True):
        writers = [nest for nest in state.users_of(data) if data in (<Nest>nest).written]
        stores = [node for node in find(site.nest.stmt, BufferStore) if node.buffer.data is data]
        if len(writers) > 1 or not set(stores) <= set(find(block, BufferStore)) or any([
            access.buffer is not stores[0].buffer
            for nest in state.users_of(data) if not is_simple(nest)
            for access in (<Nest>nest).accesses().get(data, ())
        ]):
            refuse(f"the block {block.name_hint} is not all that may write {data.name}", site)
    return 0


cdef bint is_simple(Nest nest) noexcept:
    """Whether it has no way to reach memory but through that memory's own buffer."""
    return not nest.stmt.flags & HAS_EFFECT and not (
        contains(nest.stmt, DECL_BUFFER) or contains(nest.stmt, MATCH_BUFFER_REGION)
    )


cdef bint finds_it_written(State state, Nest nest, Var data, str writer, list readers) except -1:
    """Whether the reads of the memory in the nest all come after its final value is written."""
    cdef Site source = site_in(nest, writer)
    cdef BlockRealize realize = <BlockRealize>source.node
    for name in readers:
        shared = set(source.loops()) & set(site_in(nest, name).loops())
        for axis, value in zip(realize.block.iter_vars, realize.iter_values):
            if axis.iter_type != IterVar.DataPar and any([uses(value, l.loop_var) for l in shared]):
                return False
    cdef list found = nest.accesses()[data]
    cdef Prover prover = state.prover_at(())
    return all([
        read.is_write or any([
            write.is_write and is_covered(prover, write, read) for write in found[:position]
        ])
        for position, read in enumerate(found)
    ])


cpdef int require_same_inputs(
    State state, Site site, Nest target, Nest rewritten, list readers
) except -1:
    """The loads of the block at `site` move into `target`, and must find the same values there.

    `rewritten` is the target afterwards, where the blocks named `readers` make those loads.
    """
    cdef Nest nest
    cdef Site writer
    for data in buffers_of((<BlockRealize>site.node).block, False):
        for nest in state.users_of(data):
            if data not in nest.written:
                continue
            here, there = state.position(site.nest), state.position(target)
            if not min(here, there) <= state.position(nest) <= max(here, there):
                continue
            writers = block_sites(state, data, True)
            changed = f"{data.name}, which {name_at(site)} reads, may hold other values there"
            if len(writers) != 1 or (nest is not site.nest and nest is not target):
                refuse(changed, site)
            writer = writers[0]
            require_definition(state, writer)
            if nest is site.nest:
                if there < here or not finds_it_written(
                    state, nest, data, name_at(writer), [name_at(site)]
                ):
                    refuse(changed, site)
            if nest is target:
                if there > here or not finds_it_written(
                    state, rewritten, data, name_at(writer), readers
                ):
                    refuse(changed, site)
    return 0
