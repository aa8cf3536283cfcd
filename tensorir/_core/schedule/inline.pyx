"""The primitives that put one block's expression into another."""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast
from tensorir._core.ir.ops cimport AS_DATA
from tensorir._core.ir.traverse cimport Mutator, find, substitute, uses, variables
from tensorir._core.schedule.compute cimport require_readers_after, require_temporaries
from tensorir._core.schedule.dataflow cimport (
    buffers_of, other_readers, require_definition, require_same_inputs, require_same_outputs,
)
from tensorir._core.schedule.domain cimport (
    is_definition, is_image, point_at, reaches_whole_domain,
)
from tensorir._core.schedule.legality cimport commit
from tensorir._core.schedule.nest cimport Nest, Site, nest_of, refuse, site_in
from tensorir._core.schedule.state cimport State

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


cdef class Template:
    """A stored value, to be computed at other points than its block's variables name."""

    cdef Expr value
    cdef UseSorter sorter

    def __init__(self, Expr value):
        self.value, self.sorter = value, UseSorter()
        self.sorter.in_data, self.sorter.in_arithmetic = set(), set()
        self.sorter.in_mode(value, False)

    cdef Expr at(self, Prover prover, dict point):
        if not all([self.keeps_meaning(prover, var, index) for var, index in point.items()]):
            refuse("the block would be computed at an index that has no value as data")
        return <Expr>substitute(self.value, point)

    cdef bint keeps_meaning(self, Prover prover, Var var, Expr index) except -1:
        """An exact index now stands where a variable stood, and the two must wrap alike.

        Where the variable is data, the index must not divide what could overflow. Where it is an
        index, data in its place would make the arithmetic around it wrap.
        """
        if index.flags & MAY_FAIL and contains(index, CALL) and not uses(self.value, var):
            return False  # its check would be lost
        if index.flags & IS_DATA:
            return var not in self.sorter.in_arithmetic
        if not index.kinds & NOT_RING or var not in self.sorter.in_data:
            return True
        return prover.is_mode_free(index)


cdef Expr as_stored(Expr value):
    """A store made integers wrap and rounded a float product. The mark keeps that so."""
    if value.tag == BUFFER_LOAD or (value.dtype.is_float and value.tag != MUL):
        return value
    return call(value.dtype, AS_DATA, (value,))


cdef class Inliner(Mutator):
    cdef Buffer inlined
    cdef Template template
    cdef tuple element
    cdef dict point  # the block's variables, in terms of the element that they give
    cdef Prover prover  # knows the domains of the blocks around the load

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.inlined.data.var_bits

    cdef Expr expr(self, Expr node):
        node = Mutator.expr(self, node)
        if node.tag != BUFFER_LOAD or (<BufferLoad>node).buffer is not self.inlined:
            return node
        if node.dtype is not self.inlined.dtype or (<BufferLoad>node).predicate is not None:
            refuse(f"{self.inlined.name} is read by a vector or masked load")
        indices = {var: cast(var.dtype, index) for var, index in zip(self.element, node.indices)}
        point = {var: substitute(value, indices) for var, value in self.point.items()}
        return as_stored(self.template.at(self.prover, point))

    cdef Stmt stmt(self, Stmt node):
        for axis in (<Block>node).iter_vars if node.tag == BLOCK else ():
            self.prover.bind(axis.var, axis.dom.min, axis.dom.extent)
        if node.tag == FOR:
            self.prover.unbind((<For>node).loop_var)
        cdef Stmt result = <Stmt>self.children(node)
        if node.tag == BLOCK and result is not node and result.declared_reads is not None:
            return result.replace(declared_reads=None)
        return result


cdef BufferStore only_store(State state, Site site):
    cdef Block block = site.node.block
    require_definition(state, site)
    if block.init is not None or block.body.tag != BUFFER_STORE or (
        block.body.value.dtype is not block.body.buffer.dtype
    ):
        refuse(f"the block {block.name_hint} must be one scalar store, and no reduction", site)
    return <BufferStore>block.body


def compute_inline(State state, str name):
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef BufferStore write = only_store(state, site)
    require_temporaries(state, site)
    cdef Var data = write.buffer.data
    cdef Inliner inliner = Inliner.__new__(Inliner)
    inliner.inlined, inliner.template = write.buffer, Template(write.value)
    inliner.element = tuple([new_var("element", index.dtype) for index in write.indices])
    inliner.point = point_at(list(site.node.block.iter_vars), write.indices, inliner.element)
    inliner.prover = state.prover_at(())
    cdef dict changes = {site.nest: site.replaced(NOTHING)}
    cdef Nest nest, rewritten
    for nest in [*require_readers_after(state, site, data), site.nest]:
        old = changes.get(nest, nest.stmt)
        if not uses(old, data):
            continue
        changes[nest] = rewritten = nest_of(<Stmt>inliner.visit(old))
        if uses(rewritten.stmt, data):
            refuse(f"{data.name} is used other than by plain loads", site)
        readers = {None} | {
            key for key, path in nest.paths.items()
            if type(key) is str and key != name and uses(path[-1], data)
        }
        require_same_inputs(state, site, nest, rewritten, readers)
    commit(state, changes, (), [write.buffer])


cdef BufferLoad inlined_load(State state, Site site):
    """The load through which the block is the only reader of a temporary."""
    name, loads = site.node.block.name_hint, find(site.node.block, BufferLoad)
    cdef list fitting = []
    for data in buffers_of(site.node.block, False):
        own = [read for read in loads if read.buffer.data is data]
        writers = state.writers_of(data)
        if data in state.temporaries and len(own) == 1 and len(writers) == 1 and all([
            not other_readers(nest, data, {name}) for nest in state.users_of(data)
        ]):
            fitting.append((state.position(writers[0]), len(fitting), own[0]))
    if not fitting:
        refuse(
            f"{name} must be the only reader of a temporary that is no reduction's, and read one "
            "element of it at each point", site,
        )
    return max(fitting)[2]  # the last to be written, so that the other inputs are ready


def reverse_compute_inline(State state, str name):
    state = state.scope_of(name)
    cdef Site site = state.site(name)
    cdef BufferStore write = only_store(state, site)
    cdef BufferLoad read = inlined_load(state, site)
    cdef Nest home = state.writers_of(read.buffer.data)[0]
    producer = [a.block for a in home.accesses()[read.buffer.data] if a.is_write][0]
    if producer is None or state.position(home) > state.position(site.nest):
        refuse(f"{read.buffer.name} must be written by an earlier block", site)
    cdef Site source = state.site(producer)
    cdef BufferStore made = only_store(state, source)
    axes = list(site.node.block.iter_vars)
    cdef dict point = point_at(axes, read.indices, made.indices)
    if point is None or read.dtype is not made.value.dtype or read.predicate is not None:
        refuse(f"two points of {name} might read the same element of {read.buffer.name}", site)

    cdef Prover prover = state.prover_at(())
    for axis in axes:
        prover.bind(axis.var, axis.dom.min, axis.dom.extent)
    theirs = list(source.node.block.iter_vars)
    if not prover.proves(
        is_image(theirs, made.indices, read.indices, point_at(theirs, made.indices, read.indices))
    ):
        refuse(f"{producer} is not known to write all that {name} reads of it", site)
    prover = state.prover_at(())
    for axis in theirs:
        prover.bind(axis.var, axis.dom.min, axis.dom.extent)
    cdef Simplifier simplifier = Simplifier(prover)
    point = {var: simplifier.simplify(value) for var, value in point.items()}
    guards = conjuncts(is_image(axes, read.indices, made.indices, point))
    cdef Inliner inliner = Inliner.__new__(Inliner)
    inliner.inlined, inliner.template = read.buffer, Template(made.value)
    inliner.element, inliner.point, inliner.prover = (), {}, prover
    body = branch(
        conjunction([guard for guard in guards if not prover.proves(guard)]),
        store(
            write.buffer, <Expr>inliner.visit(Template(write.value).at(prover, point)),
            tuple([simplifier.simplify(substitute(index, point)) for index in write.indices]),
        ),
    )
    block = source.node.block.replace(body=body, declared_reads=None, declared_writes=None)
    if not is_definition(block):
        refuse(f"{producer} would not be known to write each element only once", site)

    cdef dict changes = {site.nest: site.replaced(NOTHING)}
    source = site_in(nest_of(changes[home]), producer) if home is site.nest else source
    changes[home] = rewritten = nest_of(source.replaced(source.node.replace(block=block)))
    require_same_inputs(state, site, home, rewritten, {producer}, read.buffer.data)
    is_whole = reaches_whole_domain(state.prover_at(()), source.path) or (
        reaches_whole_domain(state.prover_at(()), site.path)
    )
    require_same_outputs(state, site, home, rewritten, is_whole)
    commit(state, changes, (), [read.buffer])
