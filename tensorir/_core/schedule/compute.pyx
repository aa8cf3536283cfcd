"""The primitives that change where a block is computed."""

from tensorir._core.analysis.access cimport Frame, frame_of
from tensorir._core.analysis.dependence cimport inside
from tensorir._core.analysis.regions cimport touched_box
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.ops cimport AS_DATA
from tensorir._core.ir.traverse cimport Mutator, find, substitute, uses, uses_any, variables
from tensorir._core.schedule.domain cimport nest_over, ranges_reaching
from tensorir._core.schedule.legality cimport (
    buffers_of, require_definition, require_same_inputs,
)
from tensorir._core.schedule.state cimport Nest, Site, State, nest_of, refuse, site_in


cdef int require_temporaries(State state, Site site) except -1:
    for data in buffers_of(site.node.block, True):
        if data not in state.temporaries:
            refuse(f"{data.name} is an output of the function, so all of it must be written", site)
    return 0


cdef list require_readers_after(State state, Site site, Var data):
    """The nests that read what the block writes, none of which may run before it."""
    cdef list readers = [nest for nest in state.users_of(data) if nest is not site.nest]
    if any([state.position(nest) < state.position(site.nest) for nest in readers]):
        refuse(f"{data.name} is read before this block writes it", site)
    return readers


# ---- compute_at


cdef dict needed_ranges(State state, Prover prover, Site site, Nest nest, Var loop_var):
    """The part of the block's domain that one iteration of the loop reads."""
    cdef Block block = site.node.block
    cdef list found = [], boxes = []
    cdef Frame frame
    for write in {write.buffer: write for write in find(block, BufferStore)}.values():
        data = write.buffer.data
        found = nest.accesses().get(data, [])
        frame = frame_of(found, loop_var)
        if len(found) != (0 if frame is None else len(inside(found, frame))):
            refuse(f"{data.name} is also read outside the loop {loop_var.name}", site)
        if found:
            boxes.append(ranges_reaching(prover, block, write.indices, touched_box(prover, found, frame)))
    if not boxes:
        refuse(f"nothing inside the loop {loop_var.name} reads what this block writes", site)
    return {  # several outputs agree on a range, or get the whole axis
        var: part for var, part in boxes[0].items() if all([box.get(var) is part for box in boxes])
    }


def compute_at(State state, str name, Var loop_var, bint keep_unit_loops):
    cdef Site site = state.site(name), target = state.site(loop_var)
    cdef Block block = site.node.block
    require_definition(state, site)
    require_temporaries(state, site)
    if target.node in site.path and site.loops()[-1] is target.node:
        return
    if any([isinstance(node, Block) for node in site.path + target.path]):
        refuse("the block and the loop must both be directly in the function's root block", site)
    cdef dict outputs = buffers_of(block, True), changes = {site.nest: site.replaced(NOTHING)}
    cdef Nest rest = nest_of(changes[site.nest])
    cdef Nest nest = rest if target.nest is site.nest else target.nest
    for data in outputs:
        readers = require_readers_after(state, site, data) + [rest] * (data in rest.used)
        if any([reader is not nest for reader in readers]):
            refuse(f"{data.name} is also read outside the loop {loop_var.name}", site)
    if loop_var not in nest.paths:
        refuse(f"the loop {loop_var.name} is one of this block's own", site)
    target = site_in(nest, loop_var)
    if any([outer.kind is VECTORIZED for outer in [*target.loops(), target.node]]):
        refuse(f"the loop {loop_var.name} is vectorised", target)
    cdef Prover prover = state.prover_at([*target.loops(), target.node])
    cdef dict ranges = needed_ranges(state, prover, site, nest, loop_var)
    cdef list parts = list(statements(target.node.body))
    first = [uses_any(part, outputs) for part in parts].index(True)
    parts.insert(first, nest_over(prover, block, ranges, keep_unit_loops))
    cdef Stmt body = target.replaced(with_body(target.node, sequence(parts)))
    rewritten = nest_of(body)
    original = state.site(loop_var).nest
    require_same_inputs(state, site, original, rewritten, [name])
    changes[original] = body if body.tag == SEQ_STMT else rewritten
    state.commit(changes)


# ---- compute_inline


cdef unsigned long long NOT_RING = (
    (1ULL << MAX + 1) - (1ULL << DIV) | 1ULL << CAST | 1ULL << CALL | 1ULL << SELECT
)


cdef class UseSorter(ScopedMutator):
    cdef set in_data, in_arithmetic

    cdef Expr expr(self, Expr node):
        if node.tag == VAR and not self.exact:
            self.in_data.add(node)
        elif self.exact and node.dtype.is_integer and node.depth > 1 and node.tag != BUFFER_LOAD:
            self.in_arithmetic.update(variables(node))
        return ScopedMutator.expr(self, node)

    cdef Node assuming(self, Expr condition, bint truth, Node node):
        return self.visit(node)


cdef class Inliner(Mutator):
    cdef BufferStore write
    cdef Prover prover  # knows the domains of the blocks around the load
    cdef set in_data, in_arithmetic  # the variables used as data, and inside compound indices

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.write.buffer.data.var_bits

    cdef Expr expr(self, Expr node):
        node = Mutator.expr(self, node)
        if node.tag != BUFFER_LOAD or (<BufferLoad>node).buffer is not self.write.buffer:
            return node
        if node.dtype.lanes > 1 or (<BufferLoad>node).predicate is not None:
            refuse(f"{self.write.buffer.name} is read by a vector or masked load")
        point = {
            var: cast(var.dtype, index) for var, index in zip(self.write.indices, node.indices)
            if isinstance(var, Var)
        }
        cdef Expr value = <Expr>substitute(self.write.value, point)
        if any([not self.keeps_meaning(var, index) for var, index in point.items()]):
            refuse(f"{self.write.buffer.name} is read at an index that has no value as data")
        # The store made integers wrap and rounded a float product. The mark keeps that so.
        if value.tag == BUFFER_LOAD or (value.dtype.is_float and value.tag != MUL):
            return value
        return call(value.dtype, AS_DATA, (value,))

    cdef bint keeps_meaning(self, Var var, Expr index) except -1:
        """An exact index now stands where a variable stood, and the two must wrap alike.

        Where the variable is data, the index must not divide what could overflow. Where it is an
        index, data in its place would make the arithmetic around it wrap.
        """
        if index.flags & IS_DATA:
            return var not in self.in_arithmetic
        if not index.kinds & NOT_RING or var not in self.in_data:
            return True
        return self.prover.is_mode_free(index)

    cdef Stmt stmt(self, Stmt node):
        for axis in (<Block>node).iter_vars if node.tag == BLOCK else ():
            self.prover.bind(axis.var, axis.dom.min, axis.dom.extent)
        if node.tag == FOR:
            self.prover.unbind((<For>node).loop_var)
        cdef Stmt result = <Stmt>self.children(node)
        if node.tag == BLOCK and result is not node and result.declared_reads is not None:
            return result.replace(declared_reads=None)
        return result


def compute_inline(State state, str name):
    cdef Site site = state.site(name)
    cdef Block block = site.node.block
    require_definition(state, site)
    require_temporaries(state, site)
    if block.init is not None or block.body.tag != BUFFER_STORE:
        refuse("the block must be one store, and no reduction", site)
    cdef Inliner inliner = Inliner.__new__(Inliner)
    inliner.write = <BufferStore>block.body
    cdef Buffer buffer = inliner.write.buffer
    cdef UseSorter sorter = UseSorter()
    inliner.prover = state.prover_at(())
    inliner.in_data, inliner.in_arithmetic = sorter.in_data, sorter.in_arithmetic = set(), set()
    sorter.in_mode(inliner.write.value, False)
    axes = {axis.var for axis in block.iter_vars}
    plain = [index for index in inliner.write.indices if index in axes]
    if len(set(plain)) != len(plain) or uses_any(inliner.write.value, axes - set(plain)) or any([
        index not in axes and not isinstance(index, IntImm) for index in inliner.write.indices
    ]):
        refuse("the block must store at its own variables, each used once", site)
    cdef dict changes = {site.nest: site.replaced(NOTHING)}
    cdef Nest nest
    for nest in [*require_readers_after(state, site, buffer.data), site.nest]:
        old = changes.get(nest, nest.stmt)
        if not uses(old, buffer.data):
            continue
        changes[nest] = inliner.visit(old)
        if uses(changes[nest], buffer.data):
            refuse(f"{buffer.name} is used other than by plain loads", site)
        rewritten = nest_of(changes[nest])
        readers = [
            key for key, path in nest.paths.items()
            if type(key) is str and key != name and uses(path[-1], buffer.data)
        ]
        require_same_inputs(state, site, nest, rewritten, readers)
    state.commit(changes, (), [buffer])
