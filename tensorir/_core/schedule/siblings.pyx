"""The primitives that make one loop of several in a row, or several of one."""

from tensorir._core.analysis.access cimport frame_of, frames_between
from tensorir._core.analysis.dependence cimport inside, owning_loops
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport Mutator, renew_definitions, substitute
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.loops cimport as_factor, require_plain
from tensorir._core.schedule.nest cimport (
    Nest, block_names, nest_of, refuse, replace_along, under,
)

from tensorir._core.ir.operators import minimum


cdef class Row:
    """The statements in a row, at the top or in one sequence, that hold some loops or blocks."""

    def __init__(self, State state, list sites):
        self.state, self.first, self.depth = state, sites[0], 0
        if all([site.nest is self.first.nest for site in sites]):
            shortest = min([len(site.path) for site in sites])
            while self.depth < shortest and len({site.path[self.depth] for site in sites}) == 1:
                self.depth += 1
            if self.depth == shortest or not isinstance(self.first.path[self.depth - 1], SeqStmt):
                refuse("they must stand side by side, with none inside another", self.first)
            self.stmts = list(self.first.path[self.depth - 1].seq)
        else:
            self.stmts = [nest.stmt for nest in state.nests]
        self.places = [self.stmts.index(site.path[self.depth]) for site in sites]

    cdef dict changes(self, dict new):
        """What to commit so that the statements at these places are replaced."""
        if self.depth == 0:
            nests = self.state.nests
            return {nests[place]: stmt for place, stmt in new.items()}
        row = sequence([new.get(place, stmt) for place, stmt in enumerate(self.stmts)])
        return {self.first.nest: replace_along(self.first.path[:self.depth], row)}


# ---- merge


cdef bint conflict(Nest a, Nest b) except -1:
    return not (a.written.isdisjoint(b.used) and b.written.isdisjoint(a.used))


cdef Py_ssize_t meeting_place(Row row) except -1:
    """One of the loops' places, which the others can reach without passing what they depend on."""
    nests = {n: nest_of(row.stmts[n]) for n in range(min(row.places), max(row.places) + 1)}
    for goal in sorted(row.places):
        if not any([
            conflict(nests[place], nests[passed]) for place in row.places
            for passed in range(min(place, goal) + 1, max(place, goal)) if passed not in row.places
        ]):
            return goal
    refuse("a statement between the loops depends on them, or they on it", row.first)


def merge(State state, list keys):
    if len(set(keys)) != len(keys) or len(keys) < 2:
        refuse("it takes at least two loops, and each only once")
    state = state.scope_of(keys[0])
    cdef list sites = [state.site(var) for var in keys]
    cdef Row row = Row(state, sites)
    cdef Site site
    cdef Prover prover = state.prover_at(row.first.loops())
    if len(set(row.places)) < len(keys):
        refuse("the loops must stand side by side", row.first)
    sites = [sites[row.places.index(place)] for place in sorted(row.places)]
    cdef list model = [], bodies = []
    for site in sites:
        chain = site.path[row.depth:]
        if not all([isinstance(outer, For) and outer.kind is SERIAL for outer in chain]):
            refuse("the loop, and those that hold only it, must be serial and nest perfectly", site)
        if (<Node>chain[0]).flags & HAS_EFFECT or not site.nest.is_plain:
            refuse("the loop has effects or views, whose order counts", site)
        if not model:
            fresh = {o.loop_var: new_var(f"{o.loop_var.name}_m", o.loop_var.dtype) for o in chain}
            model = [substitute(with_body(outer, NOTHING), fresh) for outer in chain]
        same = {a.loop_var: cast(a.loop_var.dtype, b.loop_var) for a, b in zip(chain, model)}
        for own, common in zip(chain, model):
            require_plain(state.site(own.loop_var))
            if len(chain) != len(model) or not prover.proves(
                (substitute(own.min, same) == common.min)
                & (substitute(own.extent, same) == common.extent)
            ):
                refuse("the loops, and those around each, must have the same ranges", site)
        bodies.append(substitute(site.node.body, same))
    cdef Stmt merged = under(model, sequence(bodies))
    parts = [nest_of(body) for body in bodies]
    shared = {data for a in parts for b in parts if a is not b for data in a.written & b.used}
    found = nest_of(merged).accesses()
    for data in shared & found.keys():
        frame = frame_of(found[data], model[-1].loop_var)
        band = [] if frame is None else frames_between(None, frame)
        if not band or len(inside(found[data], frame)) < len(found[data]) or (
            len(owning_loops(state.prover_at(()), found[data], band)) < len(band)
        ):
            refuse(f"an iteration may use an element of {data.name} that another writes", row.first)
    commit(state, row.changes({**dict.fromkeys(row.places, NOTHING), meeting_place(row): merged}))
    return model[-1].loop_var


# ---- loop_partition


cdef class Renamer(Mutator):
    cdef dict names

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BLOCK)

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        return node.replace(name_hint=self.names[node.name_hint]) if node.tag == BLOCK else node


def loop_partition(State state, Var var, list factors):
    """The first piece keeps the blocks and inner loops, and the others get copies."""
    cdef Site site = state.site(var)
    cdef For old = <For>site.node
    require_plain(site)
    cdef Prover prover = state.prover_at(site.loops())
    cdef Simplifier simplifier = Simplifier(prover)
    if factors and factors[-1] is None:
        factors = factors[:-1]
    if not factors or any([factor is None for factor in factors]):
        refuse("it takes at least one size, and only the last may be None", site)
    cdef list ends = [int_imm(var.dtype, 0)], pieces = []
    for factor in factors:
        ends.append(ends[-1] + as_factor(state, prover, site, factor))
    if prover.proves(ends[-1] >= old.extent) or ends[-1].dtype is not var.dtype and (
        not contains(ends[-1], VAR)
    ) and prover.bound(ends[-1]).high >= 1LL << 31:
        refuse(f"the sizes must add up to less than the extent {old.extent!r}", site)
    ends = [ends[0], *[cast(var.dtype, minimum(end, old.extent)) for end in ends[1:]], old.extent]
    cdef Renamer renamer = Renamer.__new__(Renamer)
    cdef dict regular = dict.fromkeys(block_names(old), False)
    for number, (start, stop) in enumerate(zip(ends, ends[1:])):
        part, body = new_var(f"{var.name}{number}", var.dtype), old.body
        if number:
            renamer.names = {
                name: state.new_name(f"{name}_{part.name}") for name in block_names(old)
            }
            regular.update(dict.fromkeys(renamer.names.values(), False))
            body = renamer.visit(renew_definitions(body))
        first, count = simplifier.simplify(old.min + start), simplifier.simplify(stop - start)
        pieces.append(loop(part, first, count, SERIAL, substitute(body, {var: part})))
    commit(state, {site.nest: site.replaced(sequence(pieces))}, (), (), regular)
    return [piece.loop_var for piece in pieces]
