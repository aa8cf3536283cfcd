"""The primitives that reshape loops or change how they run."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr, cast, fold
from tensorir._core.ir.traverse cimport find, substitute, uses_any, variables
from tensorir._core.passes.blocks cimport step_variables
from tensorir._core.schedule.domain cimport bind_loop
from tensorir._core.schedule.legality cimport commit, require_independent, require_permutable
from tensorir._core.schedule.nest cimport Nest, Site, nest_of, refuse, site_in, under
from tensorir._core.schedule.state cimport State

from tensorir._core.analysis.signature import shape_variables

cdef int UNSAFE = IS_DATA | MAY_FAIL  # to evaluate in an iteration that a guard switches off


cdef class BindingSimplifier(Simplifier):
    """Simplifies what the loops give to blocks, and leaves the blocks and the loops themselves."""

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BLOCK_REALIZE:
            # Each conjunct by itself, so that a tail's guard keeps the shape of its index.
            guards = [self.guard(part) for part in conjuncts(node.predicate)]
            return node.replace(
                iter_values=self.indices(node.iter_values), predicate=conjunction(guards)
            )
        if node.tag == FOR:
            start, extent = self.index(node.min), self.index(node.extent)
            scope = self.open_scope()
            bind_loop(self.prover, (<For>node).loop_var, start, extent)
            body = self.visit((<For>node).body)
            self.close_scope(scope)
            if start is (<For>node).min and extent is (<For>node).extent:
                return with_body(node, body)
            return node.replace(min=start, extent=extent, body=body)
        return <Stmt>self.children(node) if node.tag == SEQ_STMT else node

    cdef Expr guard(self, Expr condition):
        """One that always fails keeps its variables: an init runs if they are a reduction's."""
        cdef Expr simpler = self.index(condition)
        return condition if simpler is FALSE else simpler


cdef Stmt guarded(Stmt body, Expr condition):
    """The condition goes into the predicates of the blocks below, so that loops stay nested."""
    if condition is TRUE:
        return body
    if body.tag == BLOCK_REALIZE:
        if (<BlockRealize>body).predicate.flags & UNSAFE:
            return body.replace(predicate=fold(AND, condition, body.predicate))
        return body.replace(predicate=fold(AND, body.predicate, condition))
    if body.tag == SEQ_STMT:
        return sequence([guarded(part, condition) for part in (<SeqStmt>body).seq])
    if body.tag == FOR and not ((<For>body).min.flags | (<For>body).extent.flags) & UNSAFE:
        return with_body(body, guarded((<For>body).body, condition))
    return branch(condition, body)


cpdef int require_plain(Site site) except -1:
    cdef For old = <For>site.node
    if old.kind is THREAD_BINDING or old.annotations and set(old.annotations) != {"reduction"}:
        refuse(f"the loop {old.loop_var.name} is bound to threads or annotated", site)
    if old.loop_var.dtype not in (INT32, INT64) or (old.min.flags | old.extent.flags) & IS_DATA:
        refuse(f"the bounds of the loop {old.loop_var.name} are data, which may wrap", site)
    return 0


cdef list install(State state, Site site, list loops, Stmt body):
    """Puts new serial loops, each a variable and an extent, in the place of the one at `site`."""
    for var, extent in reversed(loops):
        body = loop(var, int_imm(var.dtype, 0), extent, SERIAL, body)
    body = BindingSimplifier(state.prover_at(site.loops()))(body)
    state.commit({site.nest: site.replaced(body)})
    return [var for var, _ in loops]


cpdef Expr as_factor(State state, Prover prover, Site site, factor):
    """A positive integer, which may depend on the function's sizes."""
    if isinstance(factor, bool) or not (isinstance(factor, Expr) or hasattr(factor, "__index__")):
        refuse(f"the factor {factor!r} is not a positive integer", site)
    if not isinstance(factor, Expr) and not 0 < factor < 2**63:
        refuse(f"the factor {factor!r} is not a positive integer", site)
    cdef Expr size = factor if isinstance(factor, Expr) else as_expr(int(factor))
    if contains(size, VAR):
        if not set(variables(size)) <= {*state.frame.params, *shape_variables(state.frame)}:
            refuse(f"the factor {size!r} may use only the function's sizes and parameters", site)
    if size.dtype not in (INT32, INT64) or size.is_data or not prover.proves(size > 0):
        refuse(f"the factor {size!r} is not known to be a positive integer", site)
    return size


def split(State state, Var var, list factors, bint must_divide=False):
    cdef Site site = state.site(var)
    cdef For old = <For>site.node
    require_plain(site)
    cdef Prover prover = state.prover_at(site.loops())
    cdef list extents = [None if f is None else as_factor(state, prover, site, f) for f in factors]
    known = [extent for extent in extents if extent is not None]
    if not extents or len(known) < len(extents) - 1:
        refuse("it takes at least one factor, and at most one None", site)
    cdef Expr product = int_imm(INT64, 1)
    for extent in known:
        product = product * cast(INT64, extent)
    if prover.bound(product).high >= 1LL << 62 and not contains(product, VAR):
        refuse("the factors make more iterations than int64 can count", site)
    is_narrow = var.dtype is INT32 and product.tag == INT_IMM and fits(prover.bound(product), INT32)
    cdef DataType dtype = INT32 if is_narrow else INT64
    product = cast(dtype, product)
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
    total = product if len(known) == len(extents) else rest * product
    is_exact = prover.proves(total == old.extent)
    if must_divide and not is_exact:
        refuse(f"the factors need a predicate: they are not known to divide {old.extent!r}", site)
    return install(state, site, loops, guarded(body, TRUE if is_exact else position < old.extent))


cdef list chain_of(State state, list keys):
    """The loops from the outermost of these to the innermost, which must nest perfectly."""
    cdef list sites = [state.site(var) for var in keys]
    if len(set(keys)) != len(keys) or not keys:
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


cdef int require_init_survives(Site site, Var maybe_empty, list fused, bint is_empty) except -1:
    """An empty reduction loop leaves the init to run, and an empty spatial one does not."""
    for realize in find(site.node, BlockRealize):
        steps = step_variables(realize) if realize.block.init is not None else ()
        if 0 < len([var for var in fused if var in steps]) < len(fused) and (
            is_empty or maybe_empty in steps
        ):
            refuse(
                f"the loop {maybe_empty.name} may be empty, and then {realize.block.name_hint} "
                "would not write its init where it should: decompose it first", site,
            )
    return 0


def fuse(State state, list keys):
    cdef list chain = chain_of(state, keys)
    cdef Site site = state.site(chain[0].loop_var)
    if len(chain) != len(keys) or any([a.loop_var is not b for a, b in zip(chain, keys)]):
        refuse("the loops must be given outermost first, each directly inside the last", site)
    cdef Prover prover = state.prover_at(site.loops())
    cdef For old
    cdef Expr total = int_imm(INT64, 1)
    for old in chain:
        require_plain(state.site(old.loop_var))
        if uses_any(old.min, keys) or uses_any(old.extent, keys):
            refuse(f"the range of {old.loop_var.name} depends on an outer loop", site)
        extent = cast(INT64, old.extent)
        if not prover.proves(extent > 0):
            require_init_survives(site, old.loop_var, keys, prover.proves(extent <= 0))
            if not prover.proves(extent >= 0):
                extent = fold(MAX, extent, int_imm(INT64, 0))
        total = total * extent
    if total.tag == MUL and not contains(total, VAR):
        refuse("the fused loop would have more iterations than int64 can count", site)
    is_narrow = fits(prover.bound(total), INT32) and all([var.dtype is INT32 for var in keys])
    cdef DataType dtype = INT32 if is_narrow else INT64
    cdef Var fused = new_var("_".join([var.name for var in keys]) + "_fused", dtype)
    cdef Expr rest = fused
    cdef dict digits = {}
    for old in reversed(chain):  # inside the loop, every extent is positive
        extent = int_imm(dtype, 1) if prover.proves(old.extent <= 0) else cast(dtype, old.extent)
        digit = rest if old is chain[0] else rest % extent
        digits[old.loop_var] = old.min + cast(old.loop_var.dtype, digit)
        rest = rest // extent
    body = substitute(chain[-1].body, digits)
    return install(state, site, [(fused, cast(dtype, total))], body)[0]


def reorder(State state, list keys):
    if len(keys) < 2:
        return
    cdef list chain = chain_of(state, keys), order = []
    wanted, given = iter(keys), set(keys)
    for old in chain:
        order.append(state.site(next(wanted)).node if old.loop_var in given else old)
    if all([new is old for new, old in zip(order, chain)]):
        return
    cdef Site inner = state.site(chain[-1].loop_var)
    cdef list inside = []
    for moved in reversed(order):
        inside.append(moved.loop_var)
        for bound in (moved.min, moved.extent):
            if uses_any(bound, inside) or (<Expr>bound).flags & (IS_DATA | HAS_EFFECT):
                refuse(f"the range of {moved.loop_var.name} is not known that far out", inner)
    require_permutable(state, inner, [old.loop_var for old in chain], inside[::-1])
    cdef Site site = state.site(chain[0].loop_var)
    commit(state, {site.nest: site.replaced(under(order, chain[-1].body))})


def set_kind(State state, Var var, kind, bint reduces=False, str thread=None):
    cdef Site site = state.site(var)
    cdef For old = <For>site.node
    annotations = {key: value for key, value in old.annotations.items() if key != "reduction"}
    if reduces:
        annotations["reduction"] = True
    binding = None if thread is None else (
        IterVar(None, new_var(thread, var.dtype), IterVar.ThreadIndex, thread)
    )
    cdef Stmt new = old.replace(kind=kind, thread_binding=binding, annotations=annotations)
    cdef Nest nest = nest_of(site.replaced(new))
    if kind is not UNROLLED:
        require_independent(state, site_in(nest, var))
    state.commit({site.nest: nest})


def add_unit_loop(State state, key):
    cdef Site site = state.site(key)
    cdef Var var = new_var("u", key.dtype if isinstance(key, Var) else INT32)
    new = loop(var, int_imm(var.dtype, 0), int_imm(var.dtype, 1), SERIAL, site.node)
    state.commit({site.nest: site.replaced(new)})
    return var


def set_annotation(State state, key, str name, value):
    """On a loop or a block. None removes it."""
    cdef Site site = None if type(key) is str and key == state.root_name else state.site(key)
    node = state.frame.body if site is None else site.node
    holder = node if isinstance(node, For) else node.block
    annotations = {**holder.annotations, name: value}
    if value is None:
        if name not in holder.annotations:
            refuse(f"there is no annotation {name!r}, only {list(holder.annotations)}", site)
        del annotations[name]
    holder = holder.replace(annotations=annotations)
    node = holder if isinstance(node, For) else node.replace(block=holder)
    if site is None:
        state.set_frame(state.frame.with_body(node))
    else:
        commit(state, {site.nest: site.replaced(node)})
