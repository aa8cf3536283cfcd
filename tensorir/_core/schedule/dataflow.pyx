"""Which value a read sees, and so where a block may move. It all rests on analysis.dependence."""

from tensorir._core.analysis.access cimport Access, common_frame, frames_between, variables_of
from tensorir._core.analysis.dependence cimport is_covered, is_plain, owning_loops
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport find, uses_any
from tensorir._core.schedule.domain cimport is_definition
from tensorir._core.schedule.nest cimport loops_in, refuse


cpdef str name_at(Site site):
    return (<BlockRealize>site.node).block.name_hint


cpdef dict buffers_of(Stmt stmt, bint written):
    """By pointer: the buffers that the statement writes, or those that it only reads."""
    cdef dict outputs = {write.buffer.data: write.buffer for write in find(stmt, BufferStore)}
    if written:
        return outputs
    return {
        read.buffer.data: read.buffer for read in find(stmt, BufferLoad)
        if read.buffer.data not in outputs
    }


def neighbours(State state, str name, bint producers):
    """The blocks beside this one that write what it reads, or that read what it writes."""
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef dict found = {}
    block = site.node.block
    pointers = {region.buffer.data for region in (block.reads if producers else block.writes)}
    nests = {
        nest for data in pointers
        for nest in (state.writers_of(data) if producers else state.users_of(data))
    }
    for nest in sorted(nests, key=(<object>state).position):
        for key, path in (<Nest>nest).paths.items():
            if type(key) is str and key != name and Block not in map(type, path):
                regions = path[-1].block.writes if producers else path[-1].block.reads
                if any([region.buffer.data in pointers for region in regions]):
                    found[key] = None
    return list(found)


def output_blocks(State state, str name):
    """The blocks directly inside this one that write memory which it does not allocate."""
    own = state.temporaries if name == state.root_name else {
        buffer.data for buffer in state.site(name).node.block.alloc_buffers
    }
    return [
        child for child in state.children(name, str)
        if any([region.buffer.data not in own for region in state.site(child).node.block.writes])
    ]


cpdef int require_loops_only(Site site) except -1:
    for node in site.path[:-1]:
        if (<Node>node).tag != FOR and (<Node>node).tag != SEQ_STMT:
            refuse("this must have nothing but loops around it, within its block", site)
    return 0


cpdef int require_definition(State state, Site site) except -1:
    """The block alone gives its outputs their values, so it may run any part of them, anywhere."""
    cdef Block block = (<BlockRealize>site.node).block
    if not is_definition(block):
        refuse(
            f"the block {block.name_hint} must set one element of its outputs at each point, and "
            "read them only as a reduction with an init does", site,
        )
    if not state.is_regular(block.name_hint) or (
        uses_any(block, [outer.loop_var for outer in loops_in(site.path)])
    ):
        refuse(f"the loops of {block.name_hint} do not run each point of its domain once", site)
    cdef set own = set(find(block, BufferStore))
    for data, buffer in buffers_of(block, True).items():
        stores = [node for node in find(site.nest.stmt, BufferStore) if node.buffer.data is data]
        if len(state.writers_of(data)) > 1 or not own.issuperset(stores) or any([
            access.buffer is not buffer or (access.is_write and access.block != block.name_hint)
            for nest in state.users_of(data) if not (<Nest>nest).is_plain
            for access in (<Nest>nest).accesses().get(data, ())
        ]):
            refuse(f"the block {block.name_hint} is not all that may write {data.name}", site)
    return 0


# ---- Final values


cdef bint follows_definition(Prover prover, Nest nest, list before, Access read) except -1:
    """Whether a block that always gives the same value has just finished the element."""
    cdef Access write = before[-1]
    cdef BlockRealize realize = nest.paths[write.block][-1]
    shared = variables_of(frames_between(None, common_frame(write.frame, read.frame)))
    for axis, value in zip(realize.block.iter_vars, realize.iter_values):
        if axis.iter_type != IterVar.DataPar and uses_any(value, shared):
            return False
    return any([is_covered(prover, write, read) for write in before])


cdef bint never_follows(Prover prover, Access write, Access read) except -1:
    """Whether `write`, earlier in the text, leaves what was read alone in later iterations."""
    frames = frames_between(write.declared_in, common_frame(write.frame, read.frame))
    if any([frame.var is None and frame.condition is None for frame in frames]):
        return False  # a while loop
    band = [frame for frame in frames if frame.loop is not None]
    return not band or len(owning_loops(prover, [write, read], band)) == len(band)


cpdef bint sees_final(
    State state, Nest nest, Var data, set readers, bint must_cover=False
) except -1:
    """Whether what these blocks read of the memory is what it holds when the nest ends.

    With `must_cover`, the nest must also be sure to have written it.
    """
    cdef list found = nest.accesses().get(data, []), before = []
    cdef list writes = [access for access in found if (<Access>access).is_write]
    if not writes:
        return not must_cover
    cdef Access access
    cdef Prover prover = state.prover_at(())
    name = writes[0].block
    is_defined = name is not None and all([write.block == name for write in writes]) and (
        Block not in map(type, nest.paths[name]) and is_definition(nest.paths[name][-1].block)
        and state.is_regular(name)
    )
    for access in found:
        if access.is_write:
            before.append(access)
        elif access.block in readers:
            if len(before) < len(writes) or not is_plain(found):
                return False
            if is_defined and follows_definition(prover, nest, writes, access):
                continue
            if must_cover or not all([never_follows(prover, write, access) for write in writes]):
                return False
    return True


cpdef set other_readers(Nest nest, Var data, set writers):
    """The blocks that read the memory, but for `writers`. None stands for code in no block."""
    return {a.block for a in nest.accesses().get(data, ()) if not (<Access>a).is_write} - writers


# ---- Moving a block


cpdef int require_same_inputs(
    State state, Site site, Nest target, Nest rewritten, set readers, Var skipped=None
) except -1:
    """The loads of the block at `site` move into `target`, and must find the same values there.

    `rewritten` is the target afterwards, where the blocks named `readers` make those loads.
    """
    cdef Nest nest
    here, there = state.position(site.nest), state.position(target)
    for data in buffers_of((<BlockRealize>site.node).block, False):
        for nest in state.writers_of(data) if data is not skipped else ():
            if not min(here, there) <= state.position(nest) <= max(here, there):
                continue
            if (
                state.position(nest) != min(here, there)
                or (nest is site.nest and not sees_final(state, nest, data, {name_at(site)}))
                or (nest is target and not sees_final(state, rewritten, data, readers))
            ):
                refuse(
                    f"{data.name}, which {name_at(site)} reads, may hold other values there", site
                )
    return 0


cpdef int require_same_outputs(
    State state, Site site, Nest target, Nest rewritten, bint is_whole
) except -1:
    """The stores of the block at `site` move back into `target`, which becomes `rewritten`.

    `is_whole` says that they are sure to reach the block's whole domain there.
    """
    cdef Nest nest
    cdef str name = name_at(site)
    here, there = state.position(site.nest), state.position(target)
    if any([there <= state.position(nest) <= here for nest in state.users_of(None)]):
        refuse(f"{name} would move past a call with effects", site)
    for data in buffers_of((<BlockRealize>site.node).block, True):
        partly = f"there {name} is not known to compute all of {data.name} that is needed"
        if data not in state.temporaries and not is_whole:
            refuse(partly, site)
        for nest in state.users_of(data):
            position = state.position(nest)
            readers = {None} if nest is not site.nest else other_readers(nest, data, {name})
            if position < there or not readers:
                continue
            if position < here or (position == here and not sees_final(state, nest, data, readers)):
                refuse(f"{data.name} is read before {name} has written it", site)
            if not (
                sees_final(state, rewritten, data, readers, not is_whole) if nest is target
                else is_whole
            ):
                refuse(partly, site)
    return 0
