"""Finds the block in a nest that was written without one."""

from tensorir._core.ir.build cimport TRUE, new_var, span_of, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport substitute, uses_any
from tensorir._core.schedule.domain cimport is_definition
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport Site, refuse
from tensorir._core.schedule.state cimport State


cdef tuple perfect_nest(Stmt stmt):
    cdef list loops = []
    while stmt.tag == FOR:
        loops.append(stmt)
        stmt = (<For>stmt).body
    return loops, stmt


def lift_block(State state, Var loop_var):
    """Takes loops around one store, or around a store and then the loops that update it."""
    cdef Site site = state.site(loop_var)
    loops, body = perfect_nest(site.node)
    init, depth = None, []
    if isinstance(body, SeqStmt) and len(body) == 2 and isinstance(body[0], BufferStore):
        init, (depth, body) = body[0], perfect_nest(body[1])
    if len(site.path) > 1 or not isinstance(body, BufferStore) or site.node.flags & HAS_EFFECT:
        refuse("it takes an outermost loop around one store, perhaps after an init", site)
    own = [each.loop_var for each in loops + depth]
    for each in loops + depth:
        bounds = span_of(each.min, each.extent)
        if each.kind is not SERIAL or bounds.flags & IS_DATA or uses_any(bounds, own):
            refuse(f"the loop {each.loop_var.name} must be serial, with a fixed range", site)
    reducing = {var for var in own if not any([uses_any(i, (var,)) for i in body.indices])}
    axes = [
        IterVar(
            span_of(each.min, each.extent), new_var(f"v{var.name}", var.dtype),
            IterVar.CommReduce if var in reducing else IterVar.DataPar,
        )
        for each, var in zip(loops + depth, own)
    ]
    renamed = {var: axis.var for var, axis in zip(own, axes)}
    cdef Block block = Block(
        axes, None, None, state.new_name(body.buffer.name), substitute(body, renamed),
        None if init is None else substitute(init, renamed),
    )
    if init is not None and (reducing != set(own[len(loops):]) or not is_definition(block)):
        refuse("the first store must be the init of a reduction over the inner loops", site)
    cdef Stmt nest = BlockRealize(own, TRUE, block)
    for each in reversed(loops + depth):
        nest = with_body(each, nest)
    commit(state, {site.nest: nest})
    return block.name_hint
