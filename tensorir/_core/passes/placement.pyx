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
from tensorir._core.passes.bounds cimport sole_buffer, wide
from tensorir._core.passes.lifetimes cimport lifetimes, nested

import collections

cdef enum:
    WIDEST_TILE = 1 << 24  # on a symbolic axis, a wider bound comes only from the index's type


cdef class Plan:
    cdef Buffer old, new
    cdef list origin
    cdef bint stays


cdef Expr largest(Prover prover, Range part, Expr whole, set moving):
    """An extent for `part` that suits every iteration, or None if that is no less than `whole`."""
    cdef Linear size = extreme(prover, prover.linear(part.extent), moving, True)
    if size is None:
        return None
    try:
        if size.size == 0:
            if size.constant >= ((<IntImm>whole).number if whole.tag == INT_IMM else WIDEST_TILE):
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
    if any([start is not None for start in plan.origin]):
        plan.new = buffer.replace(shape=shape)
    return plan


cdef class Placer(Mutator):
    cdef dict plans  # by buffer; None for one that nothing uses
    cdef dict homes  # a loop's variable -> the buffers that live in its body
    cdef unsigned long long resized_bits

    cdef bint skips(self, Node node) noexcept:
        return is_expr(node) and not node.var_bits & self.resized_bits

    cdef Node moved(self, Node node):
        node = self.children(node)
        cdef Plan plan = self.plans.get(node.buffer)
        if plan is None or plan.new is plan.old:
            return node
        indices = [shifted(index, start) for index, start in zip(node.indices, plan.origin)]
        return node.replace(buffer=plan.new, indices=indices)

    cdef Expr expr(self, Expr node):
        return <Expr>self.moved(node) if node.tag == BUFFER_LOAD else Mutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        cdef list staying = []
        cdef Plan plan
        while node.tag == ALLOCATE and sole_buffer(<Allocate>node) in self.plans:
            plan = self.plans[node.body.buffer]
            if plan is not None and plan.stays:
                staying.append(plan.new)
            node = node.body.body
        node = <Stmt>(self.moved(node) if node.tag == BUFFER_STORE else self.children(node))
        if node.tag == FOR and (<For>node).loop_var in self.homes:
            node = with_body(node, holding(self.homes[(<For>node).loop_var], (<For>node).body))
        return holding(staying, node)


cdef Expr shifted(Expr index, Expr start):
    if start is None:
        return index
    if index.tag == RAMP and not index.flags & IS_DATA:
        return ramp(wide(index.base) - wide(start), wide(index.stride), index.dtype.lanes)
    return index - start if index.dtype is start.dtype else wide(index) - wide(start)


cdef Stmt holding(list buffers, Stmt body):
    """Allocates each buffer from the first statement of `body` that uses it to the last."""
    if not buffers:
        return body
    cdef tuple parts = statements(body)
    cdef dict alive = lifetimes(parts)
    cdef list scopes = []
    for buffer in buffers:
        if buffer in alive:
            memory = allocation(buffer, NOTHING)
            scopes += [(alive[buffer], memory), (alive[buffer], memory.body)]
    return nested(parts, scopes)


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
    cdef Buffer buffer
    views = collections.Counter([node.buffer.data for node in find(body, DeclBuffer)])
    for node in find(body, Allocate):
        buffer = sole_buffer(node)
        if buffer is None or buffer.flags & IS_DATA or node.annotations or views[buffer.data] > 1:
            continue
        found = by_pointer.get(buffer.data, [])
        if any([(<Access>access).buffer is None for access in found]):
            continue  # its address is taken
        placer.plans[buffer] = None
        if found:
            home = home_of(prover, found)
            placer.plans[buffer] = plan = plan_for(prover, buffer, found, home)
            plan.stays = home is None
            if plan.new is not buffer:
                placer.resized_bits |= buffer.var_bits
            if home is not None:
                placer.homes.setdefault(home.var, []).append(plan.new)
    return func.with_body(placer.visit(body))
