"""The primitives that give a block a copy of a buffer to work on."""

from tensorir._core.analysis.access cimport Access, conjunction, enter, frames_between
from tensorir._core.analysis.dependence cimport any_element, is_covered, written_where
from tensorir._core.analysis.regions cimport touched_box
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport const
from tensorir._core.ir.ops cimport IF_THEN_ELSE_OP
from tensorir._core.ir.traverse cimport (
    Mutator, find, renew_definitions, substitute, uses, uses_any,
)
from tensorir._core.passes.blocks cimport step_variables
from tensorir._core.schedule.dataflow cimport (
    name_at, other_readers, require_definition, require_loops_only, sees_final,
)
from tensorir._core.schedule.domain cimport (
    axes_over, has_plain_loops, is_definition, nest_over, reaches_whole_domain,
)
from tensorir._core.schedule.layout cimport relaid
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport (
    Nest, Site, block_names, loops_in, nest_of, refuse, replace_along, site_in,
)
from tensorir._core.schedule.reductions cimport init_nest, require_hoistable
from tensorir._core.schedule.state cimport State

from tensorir._core.ir.buffers import decl_buffer
from tensorir._core.ir.operators import maximum, minimum

cdef unsigned long long CONDITIONAL = 1ULL << CALL | 1ULL << AND | 1ULL << OR | 1ULL << IF_THEN_ELSE


def buffer_at(State state, str name, role, key):
    """A block's buffer, given as itself, by its name, or by its place in T.reads or T.writes."""
    cdef Site site = state.site(name)
    if role not in ("read", "write", "any"):
        refuse(f"a buffer is one that is 'read' or one to 'write', not {role!r}", site)
    block = site.node.block
    regions = (block.reads if role != "write" else ()) + (block.writes if role != "read" else ())
    buffers = [region.buffer for region in regions]
    if type(key) is int and 0 <= key < len(buffers):
        return buffers[key]
    named = {buffer for buffer in buffers if buffer is key or buffer.name == key}
    if len(named) != 1:
        names = [buffer.name for buffer in buffers]
        refuse(f"{key!r} does not pick one of the {role} buffers of {name}: {names}", site)
    return named.pop()


cdef Block copy_block(str name, Buffer source, Buffer target, list axes):
    indices = tuple([axis.var for axis in axes])
    return Block(axes, None, None, name, store(target, load(source, indices), indices))


cdef Stmt box_copy(Prover prover, str name, Buffer source, Buffer target, list box):
    axes = axes_over(source.shape)
    ranges = {axis.var: part for axis, part in zip(axes, box) if part is not None}
    return nest_over(prover, copy_block(name, source, target, axes), ranges, True)


cdef Buffer cache_for(Buffer buffer, str scope):
    return decl_buffer(buffer.shape, buffer.dtype, f"{buffer.name}_{scope}", scope=scope)


cdef list plain_accesses(Site site, Stmt stmt, Buffer buffer):
    cdef Nest nest = site.nest if stmt is site.nest.stmt else nest_of(stmt)
    cdef list found = nest.accesses().get(buffer.data, [])
    if not found or any([(<Access>access).buffer is not buffer for access in found]):
        refuse(f"{name_at(site)} uses {buffer.name} other than by plain loads and stores", site)
    return found


cdef bint writes(Stmt stmt, Var data) except -1:
    return uses(stmt, data) and data in nest_of(stmt).written


cdef int require_written(State state, Site site, Stmt rewritten, Buffer source, str copy) except -1:
    """A copy takes a whole box, so it must not meet elements of a temporary that have no value."""
    if source.data not in state.temporaries:
        return 0
    cdef Prover prover = state.prover_at(())
    cdef list found = nest_of(rewritten).accesses()[source.data], before = []
    for nest in state.writers_of(source.data):
        if state.position(nest) < state.position(site.nest):
            before += [a for a in nest.accesses().get(source.data, ()) if a.buffer is source]
    for access in found:
        if access.is_write:
            before.append(access)
        elif access.block == copy:
            if any([is_written(prover, write, access) for write in before if write.is_write]):
                continue
            refuse(f"the copy may take elements of {source.name} that nothing has written", site)
    return 0


cdef bint is_written(Prover prover, Access write, Access read) except -1:
    """The two may be in different nests."""
    cdef list mine = frames_between(None, write.frame), theirs = frames_between(None, read.frame)
    if mine and theirs and mine[0] is theirs[0]:
        return is_covered(prover, write, read)
    element = any_element(read.buffer)
    condition = written_where(prover, write, None, element)
    cdef Py_ssize_t mark = prover.mark()
    enter(prover, theirs)
    wanted = {var: index.astype(var.dtype) for var, index in zip(element, read.indices)}
    written = prover.proves(substitute(condition, wanted))
    prover.restore(mark)
    return written


# ---- cache_read


cdef Stmt redirected(Site site, Buffer source, Buffer cache, occurrence):
    """The block with all its loads of `source`, or just one, reading `cache`."""
    if occurrence is None:
        return <Stmt>substitute(site.node, {source: cache})
    cdef Block block = site.node.block.replace(declared_reads=None)
    reads = [read for read in find(block.body, BufferLoad) if read.buffer is source]
    if not 0 <= occurrence < len(reads):
        refuse(f"{name_at(site)} has {len(reads)} distinct loads of {source.name}", site)
    cdef Mutator swap = Mutator()
    swap.memo[reads[occurrence]] = reads[occurrence].replace(buffer=cache)
    return site.node.replace(block=swap.visit(block))


def cache_read(State state, list names, Buffer source, str scope, occurrence=None):
    """The copy goes before the outermost statement around the readers that leaves it unchanged."""
    state = state.scope_of(names[0])
    cdef list sites = [state.site(name) for name in names]
    cdef Site site
    for site in sites:
        require_loops_only(site)
    sites = [entry[2] for entry in sorted([
        (state.position(site.nest), list(site.nest.paths).index(name_at(site)), site)
        for site in sites
    ])]
    cdef Site first = sites[0], last = sites[-1]
    cdef Py_ssize_t depth = 0
    while depth < len(first.path) and source.data in first.nest.written and (
        writes(first.path[depth], source.data)
    ):
        depth += 1
    if depth == len(first.path):
        refuse(f"the block {name_at(first)} may write {source.name} while it reads it", first)
    if (depth and first.path[depth] not in last.path) or any([
        state.position(first.nest) < state.position(nest) <= state.position(last.nest)
        for nest in (state.writers_of(source.data) if len(sites) > 1 else ())
    ]):
        refuse(f"{source.name} is written between the blocks that would read its copy", last)

    cdef Buffer cache = cache_for(source, scope)
    cdef dict changes = {}
    cdef list found = []
    for site in sites:
        found += [
            access for access in plain_accesses(site, site.path[depth], source)
            if access.block in block_names(site.node)
        ]
        now = site_in(nest_of(changes[site.nest]), name_at(site)) if site.nest in changes else site
        changes[site.nest] = now.replaced(redirected(now, source, cache, occurrence))
    if not found:
        refuse(f"the block {name_at(first)} does not read {source.name}", first)
    cdef Prover prover = state.prover_at(loops_in(first.path[:depth]))
    cdef str name = state.new_name(cache.name)
    copy = box_copy(prover, name, source, cache, touched_box(prover, found, None, depth > 0))
    path = site_in(nest_of(changes[first.nest]), name_at(first)).path if depth else None
    changes[first.nest] = sequence((copy, changes[first.nest])) if path is None else (
        replace_along(path[:depth + 1], sequence((copy, path[depth])))
    )
    is_exact = len(found) == 1 and has_plain_loops(first.path) and all([
        index.depth == 1 for index in found[0].indices
    ])
    if not is_exact:
        require_written(state, first, changes[first.nest], source, name)
    is_regular = not loops_in(first.path[:depth]) or (
        sees_final(state, first.nest, source.data, block_names(first.path[depth]))
    )
    commit(state, changes, [cache], (), {name: is_regular})
    return name


# ---- cache_write


cdef bint all_reads_covered(Prover prover, list found) except -1:
    return all([
        read.is_write or any([w.is_write and is_covered(prover, w, read) for w in found[:position]])
        for position, read in enumerate(found)
    ])


cdef bint fills(Prover prover, list found, list box, Buffer buffer) except -1:
    """Whether one of the writes reaches all of the box that is in the buffer."""
    cdef Py_ssize_t mark = prover.mark()
    element = any_element(buffer)
    conditions = [written_where(prover, w, None, element) for w in found if w.is_write]
    for var, part, extent in zip(element, box, buffer.shape):
        if part is None or prover.proves(part.extent >= extent):
            part = Range(extent)
        prover.bind(var, part.min, part.extent)
        prover.assume((var >= 0) & (var < extent))
    filled = any([prover.proves(condition) for condition in conditions])
    prover.restore(mark)
    return filled


cdef bint defines_all_of(State state, Site site, Buffer buffer) except -1:
    cdef Block block = site.node.block
    if not is_definition(block) or not state.is_regular(block.name_hint):
        return False
    domains = {axis.var: axis.dom for axis in block.iter_vars}
    indices = [write for write in find(block, BufferStore) if write.buffer is buffer][0].indices
    return not contains(block, IF_THEN_ELSE) and len(set(indices)) == len(indices) and all([
        domains.get(index) is Range(extent) for index, extent in zip(indices, buffer.shape)
    ])


cdef Py_ssize_t writing_depth(Site site, Var data) except -1:
    """That of the outermost statement around the block in which only writers use the memory."""
    cdef list found = site.nest.accesses()[data]
    cdef set writers = {access.block for access in found if (<Access>access).is_write}
    cdef set others = {access.block for access in found} - writers
    cdef Py_ssize_t depth = 0
    while others and depth < len(site.path) - 1 and (
        None in others or not others.isdisjoint(block_names(site.path[depth]))
    ):
        depth += 1
    return depth


cdef Stmt with_init_first(State state, Site site, Py_ssize_t depth):
    """The statement at `depth` in a form that shows that the block's steps follow its init."""
    cdef list loops = loops_in(site.path[depth:])
    steps = step_variables(site.node)
    if not steps.isdisjoint([outer.loop_var for outer in loops_in(site.path[:depth])]):
        return site.path[depth]
    first = init_nest(site, loops, f"{name_at(site)} init")
    if loops:
        require_hoistable(state, site, loops, site.node.block.init)
    rest = site.node.replace(block=site.node.block.replace(init=None))
    return sequence((first, replace_along(site.path[depth:], rest)))


def cache_write(State state, str name, Buffer target, str scope, list consumers):
    """The copy back goes after the outermost statement around the block without other readers."""
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    require_loops_only(site)
    cdef Buffer cache = cache_for(target, scope)
    cdef str back = state.new_name(cache.name)
    if not consumers and has_plain_loops(site.path) and defines_all_of(state, site, target):
        whole = box_copy(state.prover_at(()), back, cache, target, [])
        both = sequence((substitute(site.nest.stmt, {target: cache}), whole))
        commit(state, {site.nest: both}, [cache], (), {back: True})
        return back
    plain_accesses(site, site.nest.stmt, target)
    cdef Py_ssize_t depth = writing_depth(site, target.data)
    cdef Stmt writer = site.path[depth]
    if writer.flags & HAS_EFFECT:
        refuse(f"{name} calls a function with effects, which might stop it halfway", site)
    cdef list found = plain_accesses(site, writer, target), around = loops_in(site.path[:depth])
    cdef Prover prover = state.prover_at(around)
    if site.node.block.init is not None and not is_definition(site.node.block):
        found = plain_accesses(site, with_init_first(state, site, depth), target)
    cdef list parts = [substitute(writer, {target: cache})], box
    cdef list writes = [access for access in found if (<Access>access).is_write]
    cdef dict regular = {back: not around}
    if not all_reads_covered(prover, found):
        if any([block.init is not None for block in find(writer, Block)]):
            refuse(f"{name} carries {target.name} from outer iterations: decompose it first", site)
        box = touched_box(prover, found, None, True)
        forth = state.new_name(f"{cache.name}_load")
        parts.insert(0, box_copy(prover, forth, target, cache, box))
        regular[forth] = False
    elif around:
        regular[back] = defines_all_of(state, site, target)

    for use_conditions in (False, True):
        box = touched_box(prover, writes, None, use_conditions)
        if len(parts) > 1 or fills(prover, writes, box, target):
            break
    else:
        refuse(f"what {name} writes of {target.name} is not known to be a box", site)
    if len(parts) > 1:  # the cache is valid only where it was loaded
        box = touched_box(prover, found, None, True)
    if around or all([
        part is None or prover.proves(part.extent >= size) for part, size in zip(box, target.shape)
    ]):
        parts.append(box_copy(prover, back, cache, target, box))
    else:
        parts.append(exact_copy(prover, back, cache, target, box))
    changes = {site.nest: replace_along(site.path[:depth + 1], sequence(parts))}
    for loader in regular.keys() - {back}:
        require_written(state, site, changes[site.nest], target, loader)
    if consumers:
        require_definition(state, site)
        redirect(state, changes, site, consumers, target, cache)
    commit(state, changes, [cache], (), regular)
    return back


cdef Stmt exact_copy(Prover prover, str name, Buffer source, Buffer target, list box):
    """Its domain is the box, so that no later primitive has it copy more."""
    cdef list axes = []
    for axis, part in zip(axes_over(source.shape), box):
        if part is not None:
            start = Simplifier(prover).simplify(maximum(part.min, 0))
            stop = minimum(part.min + part.extent, axis.dom.extent)
            axis = axis.replace(dom=span_of(start, Simplifier(prover).simplify(stop - start)))
        axes.append(axis)
    return nest_over(prover, copy_block(name, source, target, axes), {}, True)


cdef int redirect(
    State state, dict changes, Site writer, list consumers, Buffer target, Buffer cache
) except -1:
    """Has later blocks read the cache, which holds what the buffer does."""
    cdef Site site, now
    for name in consumers:
        site = state.site(name)
        if state.position(site.nest) <= state.position(writer.nest) or not (
            defines_all_of(state, writer, target)
        ):
            refuse(f"{name} must run after all of {target.name} has been written", site)
        plain_accesses(site, site.node, target)
        now = site_in(nest_of(changes.get(site.nest, site.nest.stmt)), name)
        changes[site.nest] = now.replaced(substitute(now.node, {target: cache}))
    return 0


# ---- reindex


def reindex(State state, str name, Buffer buffer):
    """The block gets a buffer whose axes are its variables. A new block fills or empties it."""
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef Block block = site.node.block
    require_definition(state, site)
    places = {
        load(buffer, access.indices)
        for access in find(block, BufferLoad) + find(block, BufferStore) if access.buffer is buffer
    }
    lets = [let.var for let in find(block, LetStmt) + find(block, Let)]
    if len(places) != 1 or contains(block, RAMP) or any([uses_any(p, lets) for p in places]):
        refuse(f"{name} must use one element of {buffer.name} at each point", site)
    cdef BufferLoad place = places.pop()
    axes = [axis for axis in block.iter_vars if uses(place, axis.var)]
    if place.flags & MAY_FAIL or any([index.is_data for index in place.indices]):
        refuse(f"{name} reaches into {buffer.name} at an index that is data", site)
    cdef Buffer copy = decl_buffer(
        [axis.dom.extent for axis in axes], buffer.dtype, f"{buffer.name}_reindex"
    )
    cdef tuple point = tuple([axis.var - axis.dom.min for axis in axes])
    cdef Prover prover = state.prover_at(())
    cdef bint is_write = any([write.buffer is buffer for write in find(block, BufferStore)])
    if is_write:
        if contains(block, IF_THEN_ELSE) and block.init is None or (
            other_readers(site.nest, buffer.data, {name})
            or not reaches_whole_domain(prover, site.path)
        ):
            refuse(f"{name} must write at each point, with no reader in its loops", site)
        axes = [a for a in block.iter_vars if a.iter_type == IterVar.DataPar]
        body = store(buffer, load(copy, point), place.indices)
    else:
        if buffer.data in site.nest.written:
            refuse(f"{buffer.name} is written in the loops around {name}", site)
        if buffer.data in state.temporaries and not reaches_whole_domain(prover, site.path):
            refuse(f"{name} runs only part of its domain, so {buffer.name} may lack the rest", site)
        is_guarded = block.kinds & CONDITIONAL
        guard = in_bounds(state, axes, place) if is_guarded else TRUE
        value = place if guard is TRUE else (
            call(place.dtype, IF_THEN_ELSE_OP, (guard, place, const(0, place.dtype)))
        )
        body = store(copy, value, point)
    axes = [axis.replace(iter_type=IterVar.DataPar) for axis in axes]
    mover = renew_definitions(Block(axes, None, None, state.new_name(copy.name), body))
    block = relaid(block, buffer, copy, (), point)
    parts = [nest_over(prover, mover, {}, True), site.replaced(site.node.replace(block=block))]
    both = sequence(parts[::-1] if is_write else parts)
    commit(state, {site.nest: both}, [copy], (), {mover.name_hint: True})
    return mover.name_hint


cdef Expr in_bounds(State state, list axes, BufferLoad place):
    """The block may test this before it loads, as padding does. Then so must the copy."""
    cdef Prover prover = state.prover_at(())
    for axis in axes:
        prover.bind(axis.var, axis.dom.min, axis.dom.extent)
    return conjunction([
        limit for index, extent in zip(place.indices, place.buffer.shape)
        for limit in (index >= 0, index < extent) if not prover.proves(limit)
    ])
