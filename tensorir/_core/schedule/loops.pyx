"""The primitives that reshape loops or change how they run."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr, cast, fold
from tensorir._core.ir.traverse cimport substitute, uses_any
from tensorir._core.schedule.legality cimport require_independent, require_permutable
from tensorir._core.schedule.state cimport Nest, Site, State, nest_of, refuse, site_in


cdef class BindingSimplifier(Simplifier):
    """Simplifies what the loops give to blocks, and leaves the blocks and the loops themselves."""

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BLOCK_REALIZE:
            # Each conjunct by itself, so that a tail's guard keeps the shape of its index.
            guards = [self.index(part) for part in conjuncts(node.predicate)]
            return node.replace(
                iter_values=self.indices(node.iter_values), predicate=conjunction(guards)
            )
        if node.tag == FOR:
            start, extent = self.index(node.min), self.index(node.extent)
            body = self.loop_body(<For>node, start, extent)
            return node.replace(min=start, extent=extent, body=body)
        return <Stmt>self.children(node) if node.tag == SEQ_STMT else node


cdef Stmt guarded(Stmt body, Expr condition):
    """The condition goes into the predicates of the blocks below, so that loops stay nested."""
    if condition is TRUE:
        return body
    if body.tag == BLOCK_REALIZE:
        return body.replace(predicate=fold(AND, body.predicate, condition))
    if body.tag == SEQ_STMT:
        return sequence([guarded(part, condition) for part in (<SeqStmt>body).seq])
    if body.tag == FOR and not (body.min.is_data or body.extent.is_data):
        return with_body(body, guarded((<For>body).body, condition))
    return branch(condition, body)


cdef int require_plain(Site site) except -1:
    cdef For old = <For>site.node
    if old.kind is THREAD_BINDING or old.annotations:
        refuse(f"the loop {old.loop_var.name} is bound to threads or annotated", site)
    if old.loop_var.dtype.bits < 32 or (old.min.flags | old.extent.flags) & IS_DATA:
        refuse(f"the bounds of the loop {old.loop_var.name} are data, which may wrap", site)
    return 0


cdef list install(State state, Site site, list loops, Stmt body):
    """Puts new serial loops, each a variable and an extent, in the place of the one at `site`."""
    for var, extent in reversed(loops):
        body = loop(var, int_imm(var.dtype, 0), extent, SERIAL, body)
    body = BindingSimplifier(state.prover_at(site.loops()))(body)
    state.commit({site.nest: site.replaced(body)})
    return [var for var, _ in loops]


def split(State state, Var var, list factors):
    cdef Site site = state.site(var)
    cdef For old = <For>site.node
    require_plain(site)
    cdef Prover prover = state.prover_at(site.loops())
    cdef list extents = [None if factor is None else as_expr(factor) for factor in factors]
    known = [extent for extent in extents if extent is not None]
    if not extents or len(known) < len(extents) - 1:
        refuse("it takes at least one factor, and at most one None", site)
    cdef Expr product = int_imm(var.dtype, 1)
    for extent in known:
        if not extent.dtype.is_integer or extent.is_data or not prover.proves(extent > 0):
            refuse(f"the factor {extent!r} is not a positive integer", site)
        product = product * extent
    cdef DataType dtype = var.dtype if product.dtype is var.dtype else INT64
    if len(known) == len(extents) and not prover.proves(product >= old.extent):
        refuse(f"the factors make {product!r}, which is less than the extent {old.extent!r}", site)
    rest = Simplifier(prover).simplify((old.extent + (product - 1)) // product)
    loops = [
        (new_var(f"{var.name}_{number}", dtype), cast(dtype, rest if extent is None else extent))
        for number, extent in enumerate(extents)
    ]
    cdef Expr position = int_imm(dtype, 0)
    for part, extent in loops:
        position = position * extent + part
    body = substitute(old.body, {var: old.min + cast(var.dtype, position)})
    is_exact = prover.proves((product if len(known) == len(extents) else rest * product) == old.extent)
    return install(state, site, loops, guarded(body, TRUE if is_exact else position < old.extent))


cdef list chain_of(State state, list variables):
    """The loops from the outermost of these to the innermost, which must nest perfectly."""
    cdef list sites = [state.site(var) for var in variables]
    if len(set(variables)) != len(variables) or not variables:
        refuse("it takes at least one loop, and each only once")
    cdef Site site, deepest = sites[0]
    cdef Py_ssize_t top = len(deepest.path)
    for site in sites:
        top = min(top, len(site.path))
        deepest = site if len(site.path) > len(deepest.path) else deepest
    cdef list chain = list(deepest.path[top - 1:])
    for site in sites:
        if site.node not in chain or not all([isinstance(node, For) for node in chain]):
            refuse("the loops must be nested, with nothing but loops between them", site)
    return chain


def fuse(State state, list variables):
    cdef list chain = chain_of(state, variables)
    cdef Site site = state.site(chain[0].loop_var)
    if len(chain) != len(variables) or any([a.loop_var is not b for a, b in zip(chain, variables)]):
        refuse("the loops must be given outermost first, each directly inside the last", site)
    cdef Prover prover = state.prover_at(site.loops())
    cdef For old
    cdef list extents = []
    cdef Expr total = int_imm(INT64, 1)
    for old in chain:
        require_plain(state.site(old.loop_var))
        if uses_any(old.min, variables) or uses_any(old.extent, variables):
            refuse(f"the range of {old.loop_var.name} depends on an outer loop", site)
        extent = cast(INT64, old.extent)
        extents.append(extent if prover.proves(extent >= 0) else fold(MAX, extent, int_imm(INT64, 0)))
        total = total * extents[-1]
    if total.tag == MUL and not contains(total, VAR):
        refuse("the fused loop would have more iterations than int64 can count", site)
    is_narrow = fits(prover.bound(total), INT32) and all([var.dtype is INT32 for var in variables])
    cdef DataType dtype = INT32 if is_narrow else INT64
    cdef Var fused = new_var("_".join([var.name for var in variables]) + "_fused", dtype)
    cdef Expr rest = fused
    cdef dict digits = {}
    for old, extent in reversed(list(zip(chain, extents))):
        extent = cast(dtype, extent) if not is_int(extent, 0) else int_imm(dtype, 1)
        digit = rest if old is chain[0] else rest % extent
        digits[old.loop_var] = old.min + cast(old.loop_var.dtype, digit)
        rest = rest // extent
    body = substitute(chain[-1].body, digits)
    return install(state, site, [(fused, cast(dtype, total))], body)[0]


def reorder(State state, list variables):
    if len(variables) < 2:
        return
    cdef list chain = chain_of(state, variables), order = []
    wanted, given = iter(variables), set(variables)
    for old in chain:
        order.append(state.site(next(wanted)).node if old.loop_var in given else old)
    if all([new is old for new, old in zip(order, chain)]):
        return
    cdef Site inner = state.site(chain[-1].loop_var)
    cdef Stmt body = chain[-1].body
    cdef list inside = []
    for moved in reversed(order):
        for bound in (moved.min, moved.extent):
            if uses_any(bound, inside) or (<Expr>bound).flags & (IS_DATA | HAS_EFFECT):
                refuse(f"the range of {moved.loop_var.name} is not known that far out", inner)
        inside.append(moved.loop_var)
        body = with_body(moved, body)
    require_permutable(state, inner, [old.loop_var for old in chain], inside[::-1])
    cdef Site site = state.site(chain[0].loop_var)
    state.commit({site.nest: site.replaced(body)})


def set_kind(State state, Var var, kind, bint reduces=False):
    cdef Site site = state.site(var)
    cdef For old = <For>site.node
    annotations = {key: value for key, value in old.annotations.items() if key != "reduction"}
    if reduces:
        annotations["reduction"] = True
    cdef Stmt new = old.replace(kind=kind, thread_binding=None, annotations=annotations)
    cdef Nest nest = nest_of(site.replaced(new))
    if kind is PARALLEL or kind is VECTORIZED:
        require_independent(state, site_in(nest, var), kind is VECTORIZED, reduces)
    state.commit({site.nest: nest})
