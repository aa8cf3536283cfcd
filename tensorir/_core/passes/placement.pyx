"""Moves each temporary to the innermost place that can hold it, and shrinks it to what is used."""

from tensorir._core.analysis.access cimport (
    Access, Frame, accesses, enter, frames_between, variables_of,
)
from tensorir._core.analysis.dependence cimport private_frame
from tensorir._core.analysis.regions cimport touched_box
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.relax cimport extreme
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, find
from tensorir._core.passes.blocks cimport allocation


cdef class Plan:
    cdef Buffer old, new
    cdef list origin
    cdef bint stays


cdef Buffer plain_temporary(Allocate node):
    """The buffer, if the allocation is only that buffer's."""
    if node.body.tag != DECL_BUFFER or node.condition is not TRUE or node.annotations:
        return None
    cdef Buffer buffer = (<DeclBuffer>node.body).buffer
    if buffer.data is not node.buffer_var or buffer.strides or not is_int(buffer.elem_offset, 0):
        return None
    if len(buffer.shape) != len(node.extents) or buffer.dtype is not node.dtype:
        return None
    for extent, allocated in zip(buffer.shape, node.extents):
        if extent is not allocated or extent.is_data:
            return None
    return buffer


cdef Expr largest(Prover prover, Range part, Expr whole, set moving):
    """An extent for `part` that suits every iteration, or None if that is no less than `whole`."""
    cdef Linear size = extreme(prover, prover.linear(part.extent), moving, True)
    if size is None:
        return None
    try:
        if size.size == 0:
            if whole.tag == INT_IMM and size.constant >= (<IntImm>whole).number:
                return None
            return int_imm(whole.dtype, max(size.constant, 0))
        if not prover.is_nonnegative(prover.linear(whole).minus(size).shifted(-1)):
            return None
        return prover.to_expr(size, whole.dtype)
    except Overflow:
        return None


cdef Plan plan_for(Prover prover, Buffer buffer, list found, Frame home):
    cdef Plan plan = Plan.__new__(Plan)
    plan.old, plan.new, plan.origin = buffer, buffer, []
    if home is None:
        return plan
    cdef list frames = frames_between(None, home), shape = []
    cdef set moving = variables_of(frames)
    cdef Py_ssize_t mark = prover.mark()
    enter(prover, [frame for frame in frames if frame.var is not None])
    for part, whole in zip(touched_box(prover, found, home), buffer.shape):
        size = None if part is None else largest(prover, part, whole, moving)
        shape.append(whole if size is None else size)
        plan.origin.append(None if size is None else part.min)
    prover.restore(mark)
    plan.new = buffer.replace(shape=shape)
    return plan


cdef class Placer(Mutator):
    cdef dict plans  # by buffer
    cdef dict homes  # a loop's variable -> the buffers that live in its body

    cdef bint skips(self, Node node) noexcept:
        return is_expr(node) and not contains(node, BUFFER_LOAD)

    cdef Node moved(self, Node node):
        node = self.children(node)
        cdef Plan plan = self.plans.get(node.buffer)
        if plan is None or plan.new is plan.old:
            return node
        indices = [i if start is None else i - start for i, start in zip(node.indices, plan.origin)]
        return node.replace(buffer=plan.new, indices=indices)

    cdef Expr expr(self, Expr node):
        return <Expr>(self.moved(node) if node.tag == BUFFER_LOAD else self.children(node))

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BUFFER_STORE:
            return <Stmt>self.moved(node)
        cdef list staying = []
        cdef Plan plan
        while node.tag == ALLOCATE and plain_temporary(<Allocate>node) in self.plans:
            plan = self.plans[node.body.buffer]
            if plan is not None and plan.stays:
                staying.append(plan.new)
            node = node.body.body
        if staying or node.tag == BUFFER_STORE:
            return holding(staying, <Stmt>self.stmt(node))
        cdef Stmt result = <Stmt>self.children(node)
        if node.tag == FOR and (<For>node).loop_var in self.homes:
            return with_body(result, holding(self.homes[(<For>node).loop_var], result.body))
        return result


cdef Stmt holding(list buffers, Stmt body):
    """Allocates each buffer from the first statement of `body` that uses it to the last."""
    if not buffers:
        return body
    cdef tuple parts = statements(body)
    cdef dict first = {}, last = {}
    for position, part in enumerate(parts):
        for access in find(part, BufferLoad) + find(part, BufferStore):
            first.setdefault(access.buffer, position)
            last[access.buffer] = position
    buffers = sorted([buffer for buffer in buffers if buffer in first], key=first.get)
    # Allocations nest, so lifetimes that overlap share the scope of the one that ends last.
    cdef list result = []
    cdef Py_ssize_t done = 0, start = 0, stop
    while start < len(buffers):
        end, stop = last[buffers[start]], start
        while stop < len(buffers) and first[buffers[stop]] <= end:
            end = max(end, last[buffers[stop]])
            stop += 1
        inner = sequence(parts[first[buffers[start]]:end + 1])
        for buffer in reversed(buffers[start:stop]):
            inner = allocation(buffer, inner)
        result += [*parts[done:first[buffers[start]]], inner]
        done, start = end + 1, stop
    return sequence([*result, *parts[done:]])


cdef Frame home_of(Prover prover, list found):
    """The loop whose body gets the buffer, or None if it stays where it is."""
    cdef Frame home = private_frame(prover, found)
    while home is not None and (home.loop is None or is_in_vector_loop(home)):
        home = home.parent
    cdef Frame declared = (<Access>found[0]).declared_in
    return home if home is not None and home.depth > declared.depth else None


cdef bint is_in_vector_loop(Frame frame) except -1:
    return any([
        outer.loop is not None and outer.loop.kind is VECTORIZED
        for outer in frames_between(None, frame)
    ])


def place_temporaries(PrimFunc func not None):
    if not contains(func, ALLOCATE):
        return func
    cdef Stmt body = func.body
    cdef dict by_pointer = accesses(body)
    cdef Prover prover = Prover()
    prover.bind_shapes(func.param_buffers)
    cdef Placer placer = Placer.__new__(Placer)
    placer.plans, placer.homes = {}, {}
    cdef Plan plan
    cdef Frame home
    for node in find(body, Allocate):
        buffer = plain_temporary(node)
        found = by_pointer.get(node.buffer_var, [])
        if buffer is None or any([access.buffer is not buffer for access in found]):
            continue
        placer.plans[buffer] = None
        if found:
            home = home_of(prover, found)
            placer.plans[buffer] = plan = plan_for(prover, buffer, found, home)
            plan.stays = home is None
            if home is not None:
                placer.homes.setdefault(home.var, []).append(plan.new)
    return func.with_body(placer.visit(body))
