"""blockize: makes a block of a loop, so that the tile can be moved, cached or replaced whole."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.traverse cimport find, substitute, uses_any, variables
from tensorir._core.passes.blocks cimport step_variables
from tensorir._core.schedule.dataflow cimport require_loops_only
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport (
    block_names, loops_in, nest_of, refuse, replace_along, site_in,
)
from tensorir._core.schedule.reductions cimport init_nest, require_hoistable
from tensorir._core.schedule.siblings cimport Row


cdef class Enclosure:
    """The new block's axes. Inside it they stand for the loops outside."""

    cdef Prover prover
    cdef dict outside  # the loops around, by their variables
    cdef list axes, values
    cdef list bases  # (what an inner binding takes from outside, the same in the new axes)

    def __init__(self, Prover prover, list loops):
        self.prover, self.outside = prover, {outer.loop_var: outer for outer in loops}
        self.axes, self.values, self.bases = [], [], []

    cdef Expr simplified(self, Expr index):
        return cast(index.dtype, Simplifier(self.prover).simplify(index))

    cdef Var add(self, str name, Range domain, kind, Expr value):
        cdef Var var = new_var(name, value.dtype)
        self.axes.append(IterVar(domain, var, kind))
        self.values.append(value)
        return var

    cdef tuple take(self, IterVar axis, Expr value, list inner):
        """Splits a binding. It gives the outer part, that in the new axes, and the inner extent."""
        cdef Expr zero = int_imm(value.dtype, 0), one = int_imm(value.dtype, 1)
        base = value
        for outer in reversed(inner):
            base = substitute(base, {outer.loop_var: outer.min})
        base = self.simplified(base)
        rest = self.simplified(value - base)
        extent = rest
        for outer in reversed(inner):
            extent = substitute(extent, {outer.loop_var: outer.min + outer.extent - 1})
        extent = self.simplified(extent + 1)
        if value.is_data or uses_any(rest, self.outside) or uses_any(extent, self.outside) or (
            not self.prover.proves((rest >= 0) & (rest < extent))
        ):
            return None
        name, domain = f"{axis.var.name}_o", axis.dom
        if not uses_any(base, self.outside) and self.prover.proves(base == domain.min):
            self.add(name, span_of(zero, one), axis.iter_type, zero)
            return base, base, extent
        is_even = isinstance(extent, IntImm) and is_int(domain.min, 0)
        if is_even and self.prover.proves(base % extent == 0):
            tiles = self.simplified((domain.extent + extent - 1) // extent)
            tile = self.simplified(base // extent)
            meaning = self.add(name, span_of(zero, tiles), axis.iter_type, tile) * extent
        else:
            meaning = self.add(name, domain, axis.iter_type, base)
        self.bases.append((base, meaning))
        return base, meaning, extent

    cdef Expr seen_inside(self, Expr condition):
        """A comparison of a whole binding, such as a tail's guard, needs no axis of its own."""
        if is_comparison(condition):
            for base, meaning in self.bases:
                for side, other in (("a", condition.b), ("b", condition.a)):
                    rest = self.simplified(getattr(condition, side) - base)
                    if not uses_any(rest, self.outside) and not uses_any(other, self.outside):
                        return condition.replace(**{side: cast(other.dtype, meaning + rest)})
        return condition

    cdef Stmt closed(self, Stmt body, Site site):
        """Gives each outer loop that the body still names an axis."""
        cdef dict own = {}
        for var in variables(body):
            if var not in self.outside:
                continue
            if any([
                realize.block.init is not None and var in step_variables(realize)
                for realize in find(body, BlockRealize)
            ]):
                refuse(f"the reduction loop {var.name} would be cut off from its block", site)
            outer = self.outside[var]
            if uses_any(outer.min, self.outside) or uses_any(outer.extent, self.outside):
                refuse(f"the range of {var.name} depends on an outer loop", site)
            own[var] = self.add(f"v{var.name}", span_of(outer.min, outer.extent), 0, var)
        return <Stmt>substitute(body, own)


cdef Stmt tile_of(Enclosure enclosure, Stmt nest, list splits):
    """The nest, whose one block now counts within the tile. `splits` is what `take` gave."""
    cdef list path = [nest], axes = [], values = []
    while isinstance(path[-1], For):
        path.append(path[-1].body)
    cdef BlockRealize realize = path[-1]
    cdef dict meanings = {}
    for axis, value, split in zip(realize.block.iter_vars, realize.iter_values, splits):
        base, meaning, extent = split
        meanings[axis.var] = meaning
        if not is_int(extent, 1):
            var = new_var(f"{axis.var.name}_i", axis.var.dtype)
            axes.append(IterVar(Range(extent), var, axis.iter_type))
            values.append(enclosure.simplified(value - base))
            meanings[axis.var] = meaning + var
    block = realize.block.replace(
        iter_vars=axes, init=None, declared_reads=None, declared_writes=None
    )
    inner = [outer.loop_var for outer in path[:-1]]
    guards = [enclosure.seen_inside(c) for c in conjuncts(realize.predicate) if uses_any(c, inner)]
    new = BlockRealize(values, conjunction(guards), substitute(block, meanings))
    return replace_along(tuple(path), new)


cdef BlockRealize as_tile(State state, Site site, Site inner):
    """The outer block gets the inner one's axes, counted in tiles. None if they do not split."""
    cdef BlockRealize realize = <BlockRealize>inner.node
    cdef Block block = realize.block
    cdef list loops = loops_in(inner.path[len(site.path) - 1:])
    cdef Enclosure enclosure = Enclosure(state.prover_at(inner.loops()), site.loops())
    cdef list splits = [
        enclosure.take(axis, value, loops)
        for axis, value in zip(block.iter_vars, realize.iter_values)
    ]
    if None in splits:
        return None
    cdef Stmt init = None, body = tile_of(enclosure, site.node, splits)
    if block.init is not None:
        require_hoistable(state, inner, loops, block.init)
        steps = step_variables(realize)
        first = {outer.loop_var: outer.min for outer in site.loops() if outer.loop_var in steps}
        start = site_in(nest_of(substitute(site.node, first)), block.name_hint)
        init = init_nest(start, loops_in(start.path), state.new_name(f"{block.name_hint}_init"))
        spatial = [s for a, s in zip(block.iter_vars, splits) if a.iter_type != IterVar.CommReduce]
        init = tile_of(enclosure, init, spatial)
        if uses_any(init, enclosure.outside) or uses_any(body, enclosure.outside):
            refuse("the block's predicate or loops tie the tile to the loops outside it", inner)
    body = enclosure.closed(body, site)
    inside = [outer.loop_var for outer in loops]
    guards = [part for part in conjuncts(realize.predicate) if not uses_any(part, inside)]
    name = state.new_name(f"{block.name_hint}_o")
    return BlockRealize(
        enclosure.values, conjunction(guards), Block(enclosure.axes, None, None, name, body, init)
    )


cdef BlockRealize as_group(State state, Site site, list loops, Stmt body):
    cdef Enclosure enclosure = Enclosure(state.prover_at(loops), loops)
    body = enclosure.closed(body, site)
    names = [block.name_hint for block in find(body, Block)] or ["loop"]
    block = Block(enclosure.axes, None, None, state.new_name("_".join(names[:4]) + "_o"), body)
    return BlockRealize(enclosure.values, TRUE, block)


cpdef BlockRealize as_block(State state, Site site):
    """The block that can stand in the place of the loop at `site`."""
    require_loops_only(site)
    cdef Stmt node = site.node
    while node.tag == FOR:
        node = (<For>node).body
    tile = as_tile(state, site, state.site(node.block.name_hint)) if (
        node.tag == BLOCK_REALIZE
    ) else None
    return as_group(state, site, site.loops(), site.node) if tile is None else tile


def blockize_loop(State state, Var loop_var):
    state = state.scope_of(loop_var)
    cdef Site site = state.site(loop_var)
    cdef BlockRealize realize = as_block(state, site)
    commit(state, {site.nest: site.replaced(realize)}, (), (), dict.fromkeys(block_names(realize)))
    return realize.block.name_hint


def blockize_blocks(State state, list names):
    """One block around these, which must be neighbours, and the loops that hold only them."""
    state = state.scope_of(names[0])
    cdef list sites = [state.site(name) for name in dict.fromkeys(names)]
    cdef Site first = sites[0]
    for site in sites:
        require_loops_only(site)
    cdef Row row = Row(state, sites) if len(sites) > 1 else None
    if row is None:
        loops, body = first.loops(), first.node
    else:
        places = range(min(row.places), max(row.places) + 1)
        loops, body = loops_in(first.path[:row.depth]), sequence([row.stmts[n] for n in places])
        if len(block_names(body)) != sum([
            len(block_names(site.node)) for site in sites
        ]):
            refuse("the blocks must be neighbours, with no others among them", first)
    cdef BlockRealize realize = as_group(state, first, loops, body)
    changes = {first.nest: first.replaced(realize)} if row is None else (
        row.changes({**dict.fromkeys(places, NOTHING), places[0]: realize})
    )
    commit(state, changes, (), (), dict.fromkeys(block_names(realize)))
    return realize.block.name_hint
