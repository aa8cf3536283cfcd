"""Block lowering: bindings are substituted, predicates become branches, and init is hoisted."""

from tensorir._core.analysis.access cimport accesses, conjunction, conjuncts, frames_between
from tensorir._core.analysis.dependence cimport owning_loops
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold, logical_not
from tensorir._core.ir.traverse cimport (
    Mutator, find, renew_definitions, substitute, uses, uses_any, variables,
)
from tensorir._core.passes.bounds cimport element_span
from tensorir._core.passes.matches cimport without_matches

cdef object REDUCTION_AXIS = IterVar.CommReduce


cpdef Stmt allocation(Buffer buffer, Stmt body):
    extents = buffer.shape
    if buffer.strides or not is_int(buffer.elem_offset, 0):
        extents = (element_span(buffer),)
    cdef DeclBuffer declared = <DeclBuffer>blank(DECL_BUFFER)
    declared.buffer, declared.body = buffer, body
    cdef Allocate node = <Allocate>blank(ALLOCATE)
    node.buffer_var, node.dtype, node.extents = buffer.data, buffer.dtype, extents
    node.condition, node.body, node.annotations = TRUE, <Stmt>seal(declared), NO_ATTRIBUTES
    return <Stmt>seal(node)


cdef list reduction_bindings(BlockRealize realize, bint reducing=True):
    return [
        (axis, value) for axis, value in zip(realize.block.iter_vars, realize.iter_values)
        if (axis.iter_type == REDUCTION_AXIS) == reducing
    ]


cpdef Stmt initial_nest(BlockRealize realize, list loops, object wrap):
    """A nest that runs the block's init before `loops`, which lead down to it. None if it cannot.

    `wrap(predicate)` makes the innermost statement.
    """
    cdef list reducing = reduction_bindings(realize), spatial = reduction_bindings(realize, False)
    cdef dict at_start = {}
    cdef list kept = []
    cdef For outer
    for outer in loops:
        in_spatial = any([uses(value, outer.loop_var) for _, value in spatial])
        if any([uses(value, outer.loop_var) for _, value in reducing]) or (
            not in_spatial and is_int(outer.extent, 1)
        ):
            at_start[outer.loop_var] = substitute(outer.min, at_start)
        elif in_spatial:
            kept.append(outer)
        else:
            return None  # it repeats the whole reduction
    if any([uses_any(value, at_start) for _, value in spatial]) or any([
        uses_any(outer.min, at_start) or uses_any(outer.extent, at_start) for outer in kept
    ]):
        return None
    cdef list guards = [], needed = [substitute(v, at_start) == a.dom.min for a, v in reducing]
    for condition in conjuncts(realize.predicate):
        if uses_any(condition, at_start):
            needed.append(substitute(condition, at_start))
        else:
            guards.append(condition)
    cdef Prover prover = Prover()
    for axis, _ in reducing:
        prover.assume(axis.dom.extent > 0)
    if not prover.proves(conjunction(needed)):
        return None
    cdef Stmt nest = wrap(conjunction(guards))
    for outer in reversed(kept):
        nest = with_body(outer, nest)
    return <Stmt>renew_definitions(nest)


cpdef set step_variables(BlockRealize realize):
    """The outer variables that feed the block's reduction axes and no other."""
    reducing, spatial = [
        {var for _, value in reduction_bindings(realize, kind) for var in variables(value)}
        for kind in (True, False)
    ]
    return reducing - spatial


cpdef Expr apart_from(Expr condition, set steps):
    return conjunction([part for part in conjuncts(condition) if not uses_any(part, steps)])


cdef class BlockRemover(Mutator):
    cdef list path  # the statements between the enclosing block and here, but for sequences
    cdef dict inits  # by the variable of the loop that they go before

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BLOCK)

    cdef Stmt inside(self, Stmt outer, Stmt body):
        self.path.append(outer)
        body = <Stmt>self.visit(body)
        self.path.pop()
        return body

    cdef Stmt stmt(self, Stmt node):
        cdef IfThenElse test = <IfThenElse>node
        if node.tag == SEQ_STMT:
            return <Stmt>self.children(node)
        if node.tag == IF_THEN_ELSE:
            negation = branch(logical_not(test.condition), NOTHING)
            other = None if test.else_case is None else self.inside(negation, test.else_case)
            return branch(test.condition, self.inside(node, test.then_case), other)
        if node.tag == BLOCK_REALIZE:
            return self.realize(<BlockRealize>node)
        if node.tag == BLOCK:
            return self.contents(<Block>node, (<Block>node).body)
        node = with_body(node, self.inside(node, node.body))
        if node.tag == FOR and (<For>node).loop_var in self.inits:
            return sequence([*self.inits.pop((<For>node).loop_var), node])
        return node

    cdef Stmt contents(self, Block block, Stmt body):
        cdef list path = self.path
        self.path = []
        body = <Stmt>self.visit(body)
        self.path = path
        for buffer in reversed(block.alloc_buffers):
            body = allocation(buffer, body)
        return body

    cdef Stmt bound(self, BlockRealize realize, Stmt body):
        cdef dict values = {}
        cdef list held = []
        cdef IterVar axis
        cdef Expr value
        for axis, value in zip(realize.block.iter_vars, realize.iter_values):
            if value.flags & IS_DATA:
                held.append((axis.var, value))
            else:
                values[axis.var] = value
        body = <Stmt>substitute(self.contents(realize.block, body), values)
        # Unlike a let, a loop of one trip takes data and gives a variable that is an exact index.
        for var, value in reversed(held):
            body = loop(var, value, int_imm(value.dtype, 1), SERIAL, body)
        return body

    cdef Stmt realize(self, BlockRealize realize):
        cdef Block block = realize.block
        if block.init is None or self.hoists_init(realize):
            return branch(realize.predicate, self.bound(realize, block.body))
        cdef list reducing = reduction_bindings(realize)
        is_first = conjunction([axis.var == axis.dom.min for axis, _ in reducing])
        body = self.bound(realize, sequence((branch(is_first, block.init), block.body)))
        is_empty = logical_not(conjunction([axis.dom.extent > 0 for axis, _ in reducing]))
        self.init_under_empty_loops(realize, fold(OR, is_empty, is_first))
        if realize.predicate is TRUE or is_empty is FALSE:
            return branch(realize.predicate, body)
        return branch(realize.predicate, body, self.init_alone(realize, is_empty, []))

    cdef Stmt init_alone(self, BlockRealize realize, Expr is_due, list path):
        """The init without a step of the reduction, inside `path`."""
        cdef set steps = step_variables(realize)
        cdef Stmt outer, nest = self.bound(realize, branch(is_due, realize.block.init))
        nest = branch(apart_from(realize.predicate, steps), nest)
        for outer in reversed(path):
            if outer.tag == IF_THEN_ELSE:
                nest = branch(apart_from(outer.condition, steps), nest)
            elif outer.tag == FOR and outer.loop_var in steps:
                nest = loop(outer.loop_var, outer.min, int_imm(outer.min.dtype, 1), SERIAL, nest)
            elif not is_nothing(outer):
                nest = with_body(outer, nest)
        return <Stmt>renew_definitions(nest)

    cdef int init_under_empty_loops(self, BlockRealize realize, Expr is_due) except -1:
        """For an init that stays in its block: an empty reduction still has to write it."""
        cdef set steps = step_variables(realize)
        cdef Stmt outer
        for position in range(len(self.path) - 1, -1, -1):
            outer = self.path[position]
            if outer.tag == WHILE or outer.tag == ASSERT_STMT:
                break
            if outer.tag == FOR and outer.loop_var in steps and (outer.extent > 0) is not TRUE:
                nest = self.init_alone(realize, is_due, self.path[position:])
                self.inits.setdefault(outer.loop_var, []).append(branch(outer.extent <= 0, nest))
        return 0

    cdef bint hoists_init(self, BlockRealize realize) except -1:
        """Puts init before the first reduction loop, where no step has to test for it."""
        cdef list reducing = reduction_bindings(realize)
        cdef Py_ssize_t first = len(self.path)
        while first > 0 and (<Stmt>self.path[first - 1]).tag == FOR:
            first -= 1
        cdef list loops = self.path[first:]
        while loops and not any([uses(value, loops[0].loop_var) for _, value in reducing]):
            del loops[0]
        if not loops or realize.block.alloc_buffers:
            return False
        if any([uses(realize.block.init, axis.var) for axis, _ in reducing]):
            return False
        cdef Stmt init = self.bound(realize, realize.block.init), others = loops[0]
        if contains(others, SEQ_STMT) and is_disturbed(init, others, realize):
            return False
        nest = initial_nest(realize, loops, Guard(init))
        if nest is not None and not starts_each_once(realize, nest):
            return False
        if nest is not None:
            self.inits.setdefault(loops[0].loop_var, []).append(nest)
        return nest is not None


cdef bint starts_each_once(BlockRealize realize, Stmt nest) except -1:
    """Where two spatial points share an element, the second's init undoes the first's steps."""
    spatial = {axis.var for axis, _ in reduction_bindings(realize, False)}
    if nest.tag != FOR or all([
        spatial.issubset(write.indices) for write in find(realize.block.init, BufferStore)
    ]):
        return True
    for found in accesses(nest).values():
        writes = [access for access in found if access.is_write]
        if writes:
            frames = frames_between(None, writes[0].frame)
            band = [frame for frame in frames if frame.loop is not None]
            if len(owning_loops(Prover(), writes, band)) < len(band):
                return False
    return True


cdef class Guard:
    cdef Stmt body

    def __init__(self, Stmt body):
        self.body = body

    def __call__(self, Expr condition):
        return branch(condition, self.body)


cdef bint is_disturbed(Stmt init, Stmt nest, BlockRealize realize) except -1:
    """Whether the rest of the nest writes what init reads, or touches what it writes."""
    written = {node.buffer.data for node in find(init, BufferStore)}
    read = {node.buffer.data for node in find(init, BufferLoad)}
    own = set(find(realize, BufferStore))
    return any([
        node.buffer.data in read or uses_any(node, written)
        for node in find(nest, BufferStore) if node not in own
    ])


cpdef Stmt without_blocks(Stmt stmt):
    cdef BlockRemover remover = BlockRemover.__new__(BlockRemover)
    remover.path, remover.inits = [], {}
    return <Stmt>remover.visit(without_matches(stmt, False))


def lower_blocks(PrimFunc func not None):
    return func.with_body(without_blocks(func.body)) if contains(func, BLOCK) else func
