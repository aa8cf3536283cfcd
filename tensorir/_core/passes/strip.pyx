"""Cuts each vectorised loop into pieces as wide as the target's registers.

A loop that `vectorize_reduction` marked gets vector accumulators, and sums their lanes at the end.
"""

from tensorir._core.analysis.access cimport (
    Access, Frame, accesses, conjunction, conjuncts, frames_between, variables_of,
)
from tensorir._core.analysis.reduction cimport Update, as_update
from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.prover cimport Prover
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport (
    Mutator, find, post_order, renew_definitions, substitute, uses, uses_any,
)
from tensorir._core.passes.blocks cimport allocation
from tensorir._core.passes.guards cimport stop_of

from tensorir._core.analysis.signature import call_variables
from tensorir._core.ir.buffers import decl_buffer

cdef enum:
    MAX_UNROLLED_VECTORS = 8
    ACCUMULATORS = 4  # enough to hide the latency of an addition
    LIGHT_BODY = 40  # nodes; a heavier body hides that latency by itself


cpdef int natural_lanes(Node body, int vector_bits) except -1:
    """How many of the widest elements that the body computes on fill a register."""
    cdef int bits = 8
    cdef list found = find(body, BufferLoad) + find(body, BufferStore)
    cdef set addressing = {
        read for access in found for index in access.indices for read in find(index, BufferLoad)
    }
    for access in found:
        bits = max(bits, 8 if access in addressing else access.buffer.dtype.bits)
    for conversion in find(body, Cast):
        if conversion.dtype.is_float or (conversion.is_data and conversion.dtype.bits < 64):
            bits = max(bits, conversion.dtype.bits)
    if bits == 16 and any([write.value.dtype.is_float for write in find(body, BufferStore)]):
        bits = 32  # 16-bit floats are computed in float32
    return max(vector_bits // bits, 2)


cdef bint is_dense(For whole, set sizes) except -1:
    """Whether the body is light, and each access either stands still or moves by one element.

    It must have no edge at a known place, where whole registers could be left out.
    """
    for guard in find(whole.body, IfThenElse):
        if guard.else_case is not None or not all([
            uses_any(condition, sizes) for condition in conjuncts(guard.condition)
        ]):
            return False
    cdef Prover prover = Prover()
    cdef Linear place, own = prover.linear(whole.loop_var)
    for access in find(whole.body, BufferLoad) + find(whole.body, BufferStore):
        if access.indices and access.indices[-1].dtype.lanes > 1:
            return False
        moving = [index for index in access.indices if uses(index, whole.loop_var)]
        if moving and (len(moving) > 1 or moving[0] is not access.indices[-1] or moving[0].is_data):
            return False
        place = prover.linear(moving[0]).minus(own) if moving else None
        if moving and uses(prover.to_expr(place, INT64), whole.loop_var):
            return False
    return not (whole.flags & HAS_MATH or contains(whole.body, FOR) or whole.annotations)


cdef For counted(Var var, Expr extent, object kind, Stmt body):
    return loop(var, int_imm(var.dtype, 0), extent, kind, body)


cdef Stmt vector_step(For whole, Stmt body, Expr first, int lanes, Var lane):
    """One vector of the loop's iterations, from the one numbered `first`."""
    position = first + lane
    body = <Stmt>substitute(body, {whole.loop_var: whole.min + position})
    body = branch(position < whole.extent, <Stmt>renew_definitions(body))
    return counted(lane, int_imm(lane.dtype, lanes), VECTORIZED, body)


cdef Stmt steps(For whole, Stmt body, Expr start, int lanes, Var lane):
    """The iterations from the one numbered `start`, a vector at a time."""
    cdef Var step = new_var(whole.loop_var.name, whole.loop_var.dtype)
    cdef Expr count = (whole.extent - start + (lanes - 1)) // lanes
    is_short = count.tag == INT_IMM and (<IntImm>count).number <= (
        1 if body.flags & HAS_MATH else MAX_UNROLLED_VECTORS
    )
    body = vector_step(whole, body, start + step * lanes, lanes, lane)
    return counted(step, count, UNROLLED if is_short else SERIAL, body)


cdef Expr total_of_lanes(Update update, Expr vector):
    cdef int half
    while vector.dtype.lanes > 1:
        half = vector.dtype.lanes // 2
        vector = update.combine(
            Shuffle([vector], list(range(half))), Shuffle([vector], list(range(half, 2 * half)))
        )
    return vector


cdef class StoreReplacer(Mutator):
    cdef dict replacements

    cdef bint skips(self, Node node) noexcept:
        return is_expr(node)

    cdef Stmt stmt(self, Stmt node):
        return self.replacements.get(node) or <Stmt>self.children(node)


cdef Expr ever_runs(For whole, Access write):
    """The condition that some iteration makes this write, or None if that is hard to say."""
    cdef list conditions = []
    cdef Frame frame
    cdef list frames = frames_between(None, write.frame)
    cdef set lets = variables_of(frames)
    for frame in frames:
        if frame.var is not None and frame.loop is None:
            continue
        if frame.condition is None or not frame.truth or uses_any(frame.condition, lets):
            return None
        for condition in conjuncts(frame.condition):
            if condition.is_data or (
                uses(condition, whole.loop_var)
                and stop_of(Prover(), condition, whole.loop_var) is None
            ):
                return None
            conditions.append(substitute(condition, {whole.loop_var: whole.min}))
    return conjunction(conditions)


cdef Stmt reduction_steps(For whole, list writes, int lanes):
    cdef Var var = whole.loop_var
    cdef Var lane = new_var("lane", var.dtype), part = new_var("part", var.dtype)
    cdef int parts = ACCUMULATORS
    if whole.flags & HAS_MATH or len(post_order(whole.body)) > LIGHT_BODY or (
        whole.extent.tag == INT_IMM and (<IntImm>whole.extent).number < 2 * parts * lanes
    ):
        parts = 1
    cdef StoreReplacer replacer = StoreReplacer.__new__(StoreReplacer)
    replacer.replacements = {}
    cdef Update update
    cdef list buffers = [], before = [], after = []
    for access in writes:
        write = access.stmt
        update, runs = as_update(write), ever_runs(whole, access)
        if update is None or runs is None:
            return whole.replace(kind=SERIAL)
        sums = decl_buffer((parts * lanes,), write.value.dtype, f"{write.buffer.name}_lanes")
        place = (part * lanes + lane,)
        replacer.replacements[write] = store(
            sums, update.combine(load(sums, place), update.operand), place
        )
        vectors = [(Ramp(index * lanes, 1, lanes),) for index in range(parts)]
        before += [store(sums, broadcast(update.identity(), lanes), vector) for vector in vectors]
        values = [load(sums, vector) for vector in vectors]
        while len(values) > 1:
            values = [update.combine(a, b) for a, b in zip(values[::2], values[1::2])]
        total = update.combine(load(write.buffer, write.indices), total_of_lanes(update, values[0]))
        after.append(branch(runs, store(write.buffer, total, write.indices)))
        buffers.append(sums)
    cdef Stmt body = <Stmt>replacer.visit(whole.body)
    cdef Expr done = int_imm(var.dtype, 0), rounds = whole.extent // (parts * lanes)
    if parts > 1:
        step = new_var(var.name, var.dtype)
        group = vector_step(whole, body, (step * parts + part) * lanes, lanes, lane)
        group = counted(part, int_imm(var.dtype, parts), UNROLLED, group)
        before.append(renew_definitions(counted(step, rounds, SERIAL, group)))
        done = rounds * (parts * lanes)
    rest = steps(whole, <Stmt>substitute(body, {part: int_imm(var.dtype, 0)}), done, lanes, lane)
    body = sequence([*before, rest, *after])
    for sums in buffers:
        body = allocation(sums, body)
    return branch(whole.extent > 0, body)


cdef class StripMiner(Mutator):
    cdef int vector_bits
    cdef set sizes

    cdef bint skips(self, Node node) noexcept:
        return not node.flags & HAS_VECTORIZED

    cdef Stmt stmt(self, Stmt node):
        if node.tag != FOR or (<For>node).kind is not VECTORIZED:
            return <Stmt>self.children(node)
        cdef For whole = <For>node
        if whole.body.flags & HAS_VECTORIZED or whole.loop_var.dtype.bits < 32:
            return <Stmt>self.children(whole.replace(kind=SERIAL))  # the inner loop has the lanes
        if (whole.min.flags | whole.extent.flags) & IS_DATA:
            return self.with_bounds_read_once(whole)
        cdef int lanes = natural_lanes(whole.body, self.vector_bits)
        if whole.flags & HAS_MATH and self.vector_bits == 512 and (
            whole.extent.tag != INT_IMM or (<IntImm>whole.extent).number >= 8 * lanes
        ):
            lanes *= 2  # two chains of dependent instructions side by side; registers allow it
        elif whole.extent.tag == INT_IMM:
            registers = -(-whole.extent.value // lanes)
            if registers in (2, 4) and registers * lanes == whole.extent.value and (
                is_dense(whole, self.sizes)
            ):
                lanes *= registers  # LLVM splits them, and all before it has less to do
            while lanes > 2 and lanes // 2 >= (<IntImm>whole.extent).number:
                lanes //= 2
        totals = [
            access for found in accesses(whole.body).values() for access in found
            if access.is_write and not any([uses(i, whole.loop_var) for i in access.indices])
        ] if "reduction" in whole.annotations else []
        if totals:
            return reduction_steps(whole, totals, lanes)
        cdef DataType dtype = whole.loop_var.dtype
        return steps(whole, whole.body, int_imm(dtype, 0), lanes, new_var("lane", dtype))

    cdef Stmt with_bounds_read_once(self, For whole):
        """In int64, where counting in steps cannot wrap."""
        first, count = new_var("first", INT64), new_var("count", INT64)
        index = new_var(whole.loop_var.name, INT64)
        body = substitute(whole.body, {whole.loop_var: cast_node(whole.loop_var.dtype, index)})
        inner = self.stmt(whole.replace(loop_var=index, min=first, extent=count, body=body))
        inner = let_stmt(count, cast_node(INT64, whole.extent), inner)
        return let_stmt(first, cast_node(INT64, whole.min), inner)


def strip_mine(PrimFunc func not None, int vector_bits):
    cdef StripMiner miner = StripMiner.__new__(StripMiner)
    miner.vector_bits, miner.sizes = vector_bits, call_variables(func)
    return miner.visit(func)
