"""Proves each access in bounds and each divisor nonzero, or else adds a run-time check.

Where the worst iteration of an access is known, its check runs once, before anything is written.
An access that is sure to fail is refused here.
"""

from tensorir._core.analysis.access cimport conjunction, conjuncts
from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport FLOAT64, INT32, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, const, fold, logical_not
from tensorir._core.ir.ops cimport ADDRESS_OF, AS_DATA, ASSUME, CHECKED, UNDEF
from tensorir._core.ir.traverse cimport find, substitute, uses_any, variables
from tensorir._core.passes.blocks cimport apart_from, step_variables
from tensorir._core.passes.bounds cimport *

from operator import is_not

from tensorir._core.analysis.signature import call_variables
from tensorir._core.errors import OutOfBoundsError


cdef Stmt requirement(Expr condition, str message):
    return Evaluate(checked(int_imm(INT32, 0), condition, "IndexError", message))


cdef str brief(Node node):
    text = repr(node) if node.depth < 8 else "..."
    return text if len(text) < 80 and "\n" not in text else "..."


cdef Expr in_lane(Expr vector, Var lane, int depth=8):
    """One lane of an exact vector index or condition, as a scalar. None if there is no such."""
    cdef Expr a, b
    if vector.dtype.lanes == 1 or vector.tag == BROADCAST:
        return (<Broadcast>vector).value if vector.tag == BROADCAST else vector
    if vector.flags & IS_DATA or depth == 0:
        return None
    if vector.tag == RAMP:
        return cast_node(vector.dtype.element, wide(vector.base) + wide(vector.stride) * lane)
    if vector.tag == CAST or vector.tag == NOT:
        a = in_lane(vector.value if vector.tag == CAST else vector.a, lane, depth - 1)
        if a is not None:
            return cast_node(vector.dtype.element, a) if vector.tag == CAST else not_node(a)
    elif ADD <= vector.tag <= OR:
        a, b = in_lane(vector.a, lane, depth - 1), in_lane(vector.b, lane, depth - 1)
        if a is not None and b is not None:
            return binary(vector.tag, a, b)
    return None


cdef class Checker(ScopedMutator):
    cdef PrimFunc func
    cdef list loops, blocks
    cdef int branches  # conditions between the function's entry and here
    cdef set arguments  # the variables that a call fixes
    cdef dict capacities  # pointer -> the Allocate or the Buffer that owns its memory
    cdef dict preconditions  # condition -> message

    cdef bint skips(self, Node node) noexcept:
        return not is_stmt(node) and not node.flags & (IS_DATA | MAY_FAIL | HAS_EFFECT)

    # ---- Where we are

    cdef Node assuming(self, Expr condition, bint truth, Node node):
        if node is None or self.skips(node):
            return node
        cdef bint is_sure = self.prover.proves(condition, truth)
        self.branches += not is_sure
        node = ScopedMutator.assuming(self, condition, truth, node)
        self.branches -= not is_sure
        return node

    cdef Stmt loop_body(self, For loop, Expr start, Expr extent):
        cdef bint is_empty = self.prover.bound(extent).high <= 0
        if is_empty and not contains(loop, BLOCK):  # in a block, an init would still run
            return NOTHING
        self.loops.append(loop)
        self.branches += is_empty
        cdef Stmt body = ScopedMutator.loop_body(self, loop, start, extent)
        self.branches -= is_empty
        self.loops.pop()
        return body

    cdef Stmt block(self, Stmt node):
        cdef BlockRealize realize = <BlockRealize>node
        cdef Buffer buffer
        for buffer in realize.block.alloc_buffers:
            constant_bytes(buffer.name, buffer.dtype, buffer.shape)
            self.capacities[buffer.data] = buffer
        cdef Stmt init = self.init_of_empty_reduction(realize)
        if init is not None:
            node = realize.replace(block=realize.block.replace(init=None))
        self.branches += realize.predicate is not TRUE
        self.blocks.append(realize)
        node = ScopedMutator.block(self, node)
        self.blocks.pop()
        self.branches -= realize.predicate is not TRUE
        return node if init is None else node.replace(block=node.block.replace(init=init))

    cdef Stmt init_of_empty_reduction(self, BlockRealize realize):
        """The checked init of a reduction that could be empty, and else None.

        Such an init runs even where the reduction's loops do not, so it cannot lean on them.
        """
        cdef Block block = realize.block
        if block.init is None:
            return None
        cdef set steps = step_variables(realize)
        cdef For outer
        extents = [outer.extent for outer in self.loops if outer.loop_var in steps] + [
            axis.dom.extent for axis in block.iter_vars if axis.iter_type == IterVar.CommReduce
        ]
        if all([(extent > 0) is TRUE for extent in extents]):
            return None
        cdef Checker apart = Checker()
        apart.func, apart.arguments, apart.branches = self.func, self.arguments, self.branches
        apart.blocks, apart.capacities = self.blocks, self.capacities
        apart.preconditions, apart.loops = self.preconditions, []
        apart.prover.bind_shapes(self.func.param_buffers)
        for outer in self.loops:
            if outer.loop_var in steps or (outer.min.flags | outer.extent.flags) & IS_DATA or (
                uses_any(outer.extent, steps)
            ):
                apart.prover.unbind(outer.loop_var)
            else:
                apart.prover.bind(outer.loop_var, outer.min, outer.extent)
                apart.loops.append(outer)
        alone = realize.replace(
            predicate=apart_from(realize.predicate, steps),
            block=block.replace(body=block.init, init=None),
        )
        return apart.visit(alone).block.body

    # ---- Accesses

    cdef Expr guard(self, Buffer buffer, list indices, Expr predicate):
        """Adds checks to `indices` or to the predicate, which it returns."""
        cdef Expr index, extent, active = predicate
        cdef int axis
        for axis in range(len(indices)):
            index, extent = indices[axis], buffer.shape[axis]
            if self.is_within(index, extent, active):
                continue
            message = (
                f"the index {brief(index)} is out of bounds on axis {axis} of {buffer.name}, "
                f"whose extent is {brief(extent)}"
            )
            if active is None:
                self.refuse_if_sure(index, extent, message)
                if self.checks_ahead(index, extent, message):
                    continue
            predicate = add_check(buffer, indices, axis, predicate, message)
        return predicate

    cdef bint is_within(self, Expr index, Expr extent, Expr predicate) except -1:
        values = self.prover.bound(index)
        if values.low >= 0 and values.high < self.prover.bound(extent).low:
            return True
        if index.dtype.lanes == 1 and predicate is None:
            return self.prover.proves(lies_within(index, extent))
        cdef Var lane = new_var("lane", INT64)
        cdef Expr known, scalar = in_lane(index, lane)
        if scalar is None:
            return False
        cdef int lanes = (index if predicate is None else predicate).dtype.lanes
        mark = self.prover.mark()
        self.prover.bind(lane, int_imm(INT64, 0), int_imm(INT64, lanes))
        if predicate is not None and index.dtype.lanes in (1, lanes):
            for part in conjuncts(predicate):
                known = in_lane(part, lane)
                if known is not None:
                    self.prover.assume(known)
        cdef bint holds = self.prover.proves(lies_within(scalar, extent))
        self.prover.restore(mark)
        return holds

    cdef int refuse_if_sure(self, Expr index, Expr extent, str message) except -1:
        """Under a branch nothing is sure: the branch may be what keeps it from running."""
        if self.branches or index.flags & IS_DATA:
            return 0
        for end in ends_of(index):
            if self.prover.proves(lies_within(end, extent), False):
                raise OutOfBoundsError(message)
        return 0

    cdef bint checks_ahead(self, Expr index, Expr extent, str message) except -1:
        """Adds a precondition for the iterations where the index is least and greatest."""
        if self.branches or index.flags & (IS_DATA | MAY_FAIL) or not self.is_fixed(extent):
            return False
        cdef For outer
        for outer in self.loops:
            if not self.is_fixed(outer.min) or not self.is_fixed(outer.extent):
                return False
        cdef list conditions = []
        for index in ends_of(index):
            for realize in reversed(self.blocks):
                axes = [axis.var for axis in realize.block.iter_vars]
                index = <Expr>substitute(index, dict(zip(axes, realize.iter_values)))
            least, greatest = self.worst_value(index, False), self.worst_value(index, True)
            if least is None or greatest is None:
                return False
            conditions += [wide(least) >= 0, wide(greatest) < wide(extent)]
            conditions += self.overflow_tests(least) + self.overflow_tests(greatest)
        if not conditions:
            return False
        within = conjunction(conditions)
        if self.prover.proves(within, False):
            raise OutOfBoundsError(message)
        runs = conjunction([outer.extent > 0 for outer in self.loops])
        self.preconditions.setdefault(fold(OR, logical_not(runs), within), message)
        return True

    cdef list overflow_tests(self, Expr index):
        """Conditions, computed in floats, that no sum or product in the index passes int64."""
        cdef list tests = []
        cdef Binary part
        for part in find(index, Binary):
            if ADD <= part.tag <= MUL and part.dtype.is_integer and part.dtype.lanes == 1:
                if not fits(self.prover.bound(part), INT64):
                    value = binary(part.tag, cast(FLOAT64, part.a), cast(FLOAT64, part.b))
                    tests.append(abs(value) < 0.999 * 2.0**63)
        return tests

    cdef bint is_fixed(self, Expr expr) except -1:
        return not expr.flags & (IS_DATA | MAY_FAIL) and self.arguments.issuperset(variables(expr))

    cdef Expr worst_value(self, Expr index, bint upper):
        """The extreme of the index, if a corner of the loops reaches it."""
        if index.flags & (IS_DATA | MAY_FAIL):
            return None
        cdef Linear end = extreme(
            self.prover, self.prover.linear(index), {outer.loop_var for outer in self.loops}, upper
        )
        if end is None:
            return None
        for outer in reversed(self.loops):
            first = substitute(index, {outer.loop_var: outer.min})
            last = substitute(index, {outer.loop_var: outer.min + outer.extent - 1})
            index = last if self.prover.proves(first <= last) == upper else first
        return index if self.is_fixed(index) and self.prover.linear(index).equals(end) else None

    # ---- Expressions

    cdef Expr expr(self, Expr node):
        cdef list indices
        cdef BufferLoad read
        if is_call(node, UNDEF):
            return const(0, node.dtype)
        if is_call(node, ADDRESS_OF):  # touches no memory, and may well point past the end
            read = node.args[0]
            return call(node.dtype, ADDRESS_OF, (load(read.buffer, self.indices(read.indices)),))
        if (node.tag == AND or node.tag == OR) and not self.exact:
            first = <Expr>self.visit((<Binary>node).a)
            guard = first if self.prover.is_mode_free(first) else new_var("unknown", first.dtype)
            second = <Expr>self.assuming(guard, node.tag == AND, (<Binary>node).b)
            return binary(node.tag, first, second)
        node = ScopedMutator.expr(self, node)
        if node.tag == BUFFER_LOAD:
            read = <BufferLoad>node
            indices = list(read.indices)
            predicate = self.guard(read.buffer, indices, read.predicate)
            return load(read.buffer, tuple(indices), predicate)
        if DIV <= node.tag <= FLOOR_MOD and node.flags & MAY_FAIL and node.dtype.is_integer:
            return binary(node.tag, (<Binary>node).a, self.divisor((<Binary>node).b))
        if is_call(node, CHECKED):
            return self.existing_check(<Call>node)
        return node

    cdef Expr divisor(self, Expr value):
        cdef Expr seen = value
        if not (self.exact or self.prover.is_mode_free(value)):
            seen = call(value.dtype, AS_DATA, (value,))
        cdef Expr nonzero = fold(NOT_EQUAL, seen, const(0, value.dtype))
        if self.prover.proves(nonzero):
            return value
        return checked(value, nonzero, "ZeroDivisionError", "integer division by zero")

    cdef Expr existing_check(self, Call node):
        cdef Expr condition = node.args[1]
        if self.prover.proves(condition):
            return node.args[0]
        if not self.branches and not condition.flags & IS_DATA:
            if self.prover.proves(condition, False) and node.args[2].value == "IndexError":
                raise OutOfBoundsError(node.args[3].value)
        return node

    # ---- Statements

    cdef Stmt stmt(self, Stmt node):
        cdef BufferStore write
        cdef list indices
        if node.tag == EVALUATE and is_call((<Evaluate>node).value, ASSUME):
            return NOTHING  # a claim, and safety does not rest on claims
        if node.tag == BUFFER_STORE and is_call((<BufferStore>node).value, UNDEF):
            return NOTHING
        if node.tag == ALLOCATE:
            constant_bytes(node.buffer_var.name, node.dtype, node.extents)
            self.capacities[node.buffer_var] = node
        node = ScopedMutator.stmt(self, node)
        if node.tag == BUFFER_STORE:
            write = <BufferStore>node
            indices = list(write.indices)
            predicate = self.guard(write.buffer, indices, write.predicate)
            if predicate is not write.predicate or any(map(is_not, indices, write.indices)):
                return store(write.buffer, write.value, tuple(indices), predicate)
        elif node.tag == DECL_BUFFER:
            return sequence((self.view_check((<DeclBuffer>node).buffer), node))
        return node

    cdef Stmt view_check(self, Buffer view):
        cdef Node memory = self.capacities.get(view.data)
        if memory is None:
            return NOTHING  # a bare pointer is the caller's promise
        if memory is view or (memory.tag == ALLOCATE and sole_buffer(<Allocate>memory) is view):
            return NOTHING
        capacity = capacity_of(<Buffer>memory) if memory.tag == BUFFER else allocated_bytes(memory)
        inside = conjunction([
            *[part >= 0 for part in (view.elem_offset, *view.strides)], byte_span(view) <= capacity
        ])
        condition = fold(OR, logical_not(conjunction([size > 0 for size in view.shape])), inside)
        message = f"the buffer {view.name} reaches outside the memory that it views"
        check = self.existing_check(checked(int_imm(INT32, 0), condition, "IndexError", message))
        return Evaluate(check)


cdef tuple ends_of(Expr index):
    """A scalar, or the first and last lane of a ramp. Nothing for other vectors."""
    if index.tag == RAMP:
        return (index.base, wide(index.base) + wide(index.stride) * (index.dtype.lanes - 1))
    return (index,) if index.dtype.lanes == 1 else ()


def insert_checks(PrimFunc func not None):
    """Expects `lower_views` and `mask_lanes` to have run."""
    cdef Checker checker = Checker()
    checker.func, checker.loops, checker.blocks, checker.preconditions = func, [], [], {}
    checker.arguments = call_variables(func)
    checker.capacities = {buffer.data: buffer for buffer in func.buffer_map.values()}
    for buffer in checker.capacities.values():
        constant_bytes(buffer.name, buffer.dtype, buffer.shape)
    checker.branches = func.flags & HAS_EFFECT  # it may return early
    func = checker.apply(func)
    if not checker.preconditions:
        return func
    cdef Simplifier simplifier = Simplifier(checker.prover)
    checks = [
        requirement(simplifier.simplify(condition), message)
        for condition, message in checker.preconditions.items()
    ]
    cdef Stmt body = func.body
    if body.tag == BLOCK_REALIZE and not body.block.iter_vars:  # keep the root block at the root
        root = with_body(body.block, with_preconditions(checks, body.block.body))
        return func.with_body(body.replace(block=root))
    return func.with_body(with_preconditions(checks, body))


cdef Stmt with_preconditions(list checks, Stmt body):
    """They come after the function's own first asserts, whose messages say more."""
    cdef tuple parts = statements(body)
    cdef Py_ssize_t count = 0
    while count < len(parts) and isinstance(parts[count], AssertStmt):
        if not is_nothing(parts[count].body):
            break
        count += 1
    return sequence([*parts[:count], *checks, *parts[count:]])
