"""The primitives that move a block into another's loop."""

from tensorir._core.analysis.access cimport Frame, frame_of
from tensorir._core.analysis.dependence cimport inside, is_plain
from tensorir._core.analysis.regions cimport touched_box
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.build cimport NOTHING, sequence, statements, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport find, uses_any
from tensorir._core.schedule.dataflow cimport (
    buffers_of, name_at, other_readers, require_definition, require_same_inputs,
    require_same_outputs, sees_final,
)
from tensorir._core.schedule.domain cimport (
    axes_of, folds_in_order, nest_over, ranges_reaching, reaches_whole_domain, runs_once_everywhere,
)
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport Nest, nest_of, refuse, site_in

from tensorir._core.schedule.nest import Refusal

cdef enum:
    FIRST_PLACE = -2
    LAST_PLACE = -1


cpdef int require_temporaries(State state, Site site) except -1:
    for data in buffers_of(site.node.block, True):
        if data not in state.temporaries:
            refuse(f"{data.name} is an output, so all of it must be written", site)
    return 0


cpdef list require_readers_after(State state, Site site, Var data):
    """The other nests that read what the block writes, none of which may run before it."""
    cdef list readers = [nest for nest in state.users_of(data) if nest is not site.nest]
    if any([state.position(nest) < state.position(site.nest) for nest in readers]):
        refuse(f"{data.name} is read before this block writes it", site)
    return readers


cdef class Move:
    """A block that is taken out of its loops, and the loop that it goes into."""

    cdef State state
    cdef Site site, target  # the target as it is without the block
    cdef Nest destination  # the target's nest as it is now
    cdef Stmt rest  # what the block leaves of its own nest
    cdef Block block
    cdef Prover prover

    def __init__(self, State state, str name, Var loop_var):
        self.state = state = state.scope_of(name)
        self.site, self.target = state.site(name), state.site(loop_var)
        self.block, self.destination = self.site.node.block, self.target.nest
        if Block in map(type, self.target.path):
            refuse("the block and the loop must be directly inside one block", self.target)
        require_definition(state, self.site)
        self.rest = self.site.replaced(NOTHING)
        if self.destination is self.site.nest:
            remaining = nest_of(self.rest)
            if loop_var not in remaining.paths:
                refuse(f"the loop {loop_var.name} is one of this block's own", self.target)
            self.target = site_in(remaining, loop_var)
        self.prover = state.prover_at([*self.target.loops(), self.target.node])

    cdef Nest inserted(self, dict ranges, bint keep_unit_loops, Py_ssize_t index):
        """The target's nest with the block after its producers and before its consumers."""
        cdef list parts = list(statements(self.target.node.body))
        inputs, outputs = buffers_of(self.block, False), buffers_of(self.block, True)
        cdef Py_ssize_t first = 0, last = 0
        while last < len(parts) and not uses_any(parts[last], outputs):
            last += 1
        for place in range(last if index != LAST_PLACE else 0):
            if not nest_of(parts[place]).written.isdisjoint(inputs):
                first = place + 1
        index = last if index == LAST_PLACE else first if index == FIRST_PLACE else index
        if not first <= index <= last:
            refuse(f"index must be -1, -2, or between {first} and {last}", self.target)
        parts.insert(index, nest_over(self.prover, self.block, ranges, keep_unit_loops))
        return nest_of(self.target.replaced(with_body(self.target.node, sequence(parts))))

    cdef int finish(self, Nest rewritten) except -1:
        return commit(self.state, {self.site.nest: self.rest, self.destination: rewritten})


cdef dict needed_ranges(Move move):
    """The part of the block's domain that one iteration of the loop reads."""
    cdef Var loop_var = move.target.node.loop_var
    cdef list found, boxes = [], axes = axes_of(move.block, IterVar.DataPar)
    cdef Frame frame
    for write in {write.buffer: write for write in find(move.block, BufferStore)}.values():
        found = move.target.nest.accesses().get(write.buffer.data, [])
        frame = frame_of(found, loop_var)
        if len(found) != (0 if frame is None else len(inside(found, frame))):
            refuse(f"{write.buffer.name} is also read outside the loop {loop_var.name}", move.site)
        if found:
            box = touched_box(move.prover, found, frame)
            boxes.append(ranges_reaching(move.prover, move.block, axes, write.indices, box))
    if not boxes:
        refuse(f"nothing inside the loop {loop_var.name} reads what this block writes", move.site)
    return {  # several outputs agree on a range, or get the whole axis
        var: part for var, part in boxes[0].items() if all([box.get(var) is part for box in boxes])
    }


def compute_at(State state, str name, Var loop_var, bint keep_unit_loops, Py_ssize_t index):
    cdef Move move = Move(state, name, loop_var)
    cdef Site site = move.site
    state = move.state
    require_temporaries(state, site)
    is_near = move.destination is site.nest
    for data in buffers_of(move.block, True):
        readers = require_readers_after(state, site, data)
        if any([nest is not move.destination for nest in readers]) or (
            not is_near and uses_any(move.rest, (data,))
        ):
            refuse(f"{data.name} is also read outside the loop {loop_var.name}", site)
        if is_near and move.block.init is not None:
            if not sees_final(state, site.nest, data, other_readers(site.nest, data, {name})):
                refuse(f"{data.name} is read before its reduction is over", site)
    cdef Nest rewritten = move.inserted(needed_ranges(move), keep_unit_loops, index)
    require_same_inputs(state, site, move.destination, rewritten, {name})
    move.finish(rewritten)


cdef list ready_ranges(Move move):
    """Guesses at the part of the block's domain whose inputs one iteration of the loop writes."""
    cdef Var loop_var = move.target.node.loop_var
    cdef list guesses = [], axes = list(move.block.iter_vars)
    cdef Frame frame
    inputs = buffers_of(move.block, False)
    for read in find(move.block, BufferLoad):
        found = move.target.nest.accesses().get(read.buffer.data, [])
        writes = [access for access in found if access.is_write]
        frame = frame_of(writes, loop_var)
        if frame is not None and read.buffer.data in inputs and is_plain(found):
            box = touched_box(move.prover, inside(writes, frame), frame)
            guesses.append(ranges_reaching(move.prover, move.block, axes, read.indices, box))
    if not guesses:
        refuse(f"nothing inside the loop {loop_var.name} writes what this block reads", move.site)
    together = {var: part for guess in guesses for var, part in guess.items()}
    return guesses if len(guesses) == 1 else [together, *guesses[:4]]


cdef int require_ready(Move move, dict ranges, Nest rewritten) except -1:
    cdef State state = move.state
    cdef Site site = move.site, placed = site_in(rewritten, name_at(site))
    require_same_inputs(state, site, move.destination, rewritten, {name_at(site)})
    if any([
        axis.var in ranges and not move.prover.proves(ranges[axis.var].extent >= axis.dom.extent)
        for axis in axes_of(move.block, IterVar.CommReduce)
    ]):
        if not (
            runs_once_everywhere(state.prover_at(()), placed.path) and folds_in_order(placed.path)
        ):
            refuse("there the steps of its reduction may not run once each, in order", site)
    is_whole = reaches_whole_domain(state.prover_at(()), placed.path)
    return require_same_outputs(state, site, move.destination, rewritten, is_whole)


def reverse_compute_at(State state, str name, Var loop_var, bint keep_unit_loops, Py_ssize_t index):
    cdef Move move = Move(state, name, loop_var)
    if move.state.position(move.destination) > move.state.position(move.site.nest):
        return compute_at(state, name, loop_var, keep_unit_loops, index)  # as TVM does
    cdef list refusals = []
    for ranges in ready_ranges(move):
        rewritten = move.inserted(ranges, keep_unit_loops, index)
        try:
            require_ready(move, ranges, rewritten)
        except Refusal as refusal:
            refusals.append(refusal.args)
        else:
            move.finish(rewritten)
            return
    refuse(refusals[0][0], refusals[0][1])
