"""Proves each access in bounds and each divisor nonzero, or else adds a run-time check.

Where the worst iteration of an access is known, its check runs once, before anything is written.
An access that is sure to fail is refused here.
"""

from tensorir._core.analysis.access cimport conjunction
from tensorir._core.arith.linear cimport Linear
from tensorir._core.arith.relax cimport extreme
from tensorir._core.arith.scoped cimport ScopedMutator
from tensorir._core.arith.simplify cimport Simplifier
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport INT32, INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport cast, const, fold, logical_not
from tensorir._core.ir.ops cimport AS_DATA, ASSUME, CHECKED, IF_THEN_ELSE_OP, UNDEF
from tensorir._core.ir.traverse cimport find, substitute, variables

from tensorir._core.analysis.signature import shape_variables
from tensorir._core.errors import RUNTIME_ERRORS, LimitError
from tensorir._core.ir.buffers import strides_of


cdef Expr checked(Expr value, Expr condition, str error, str message):
    return call(value.dtype, CHECKED, (value, condition, string_imm(error), string_imm(message)))


cdef Stmt requirement(Expr condition, str message):
    return Evaluate(checked(int_imm(INT32, 0), condition, "IndexError", message))


cdef Expr wide(Expr index):
    return cast(INT64.with_lanes(index.dtype.lanes), index)


cdef str brief(Node node):
    text = repr(node) if node.depth < 8 else "..."
    return text if len(text) < 80 and "\n" not in text else "..."


cdef Expr byte_span(Buffer buffer):
    """How far past its pointer the buffer reaches."""
    size = wide(buffer.elem_offset) + 1
    for extent, stride in zip(buffer.shape, strides_of(buffer, INT64)):
        size = size + (wide(extent) - 1) * stride
    return size * buffer.dtype.itemsize


cdef class Checker(ScopedMutator):
    cdef list loops
    cdef int branches  # conditions between the function's entry and here
    cdef set arguments  # the variables that a call fixes
    cdef dict block_values, capacities
    cdef dict preconditions  # condition -> message

    cdef Node assuming(self, Expr condition, bint truth, Node node):
        if node is None or self.prover.proves(condition, not truth):
            return node  # never runs
        cdef bint is_sure = self.prover.proves(condition, truth)
        self.branches += not is_sure
        node = ScopedMutator.assuming(self, condition, truth, node)
        self.branches -= not is_sure
        return node

    cdef Stmt loop_body(self, For loop, Expr start, Expr extent):
        if self.prover.bound(extent).high <= 0:
            return NOTHING
        self.loops.append(loop)
        cdef Stmt body = ScopedMutator.loop_body(self, loop, start, extent)
        self.loops.pop()
        return body

    cdef Stmt block(self, Stmt node):
        cdef BlockRealize realize = <BlockRealize>node
        for axis, value in zip(realize.block.iter_vars, realize.iter_values):
            self.block_values[axis.var] = substitute(value, self.block_values)
        for buffer in realize.block.alloc_buffers:
            self.allocate(buffer.data, buffer.name, buffer.dtype, buffer.shape)
        self.branches += realize.predicate is not TRUE
        node = ScopedMutator.block(self, node)
        self.branches -= realize.predicate is not TRUE
        return node

    cdef allocate(self, Var data, str name, dtype, tuple extents):
        if all([isinstance(extent, IntImm) for extent in extents]):
            size = dtype.itemsize
            for extent in extents:
                size *= extent.value
            if not INT64.fits(size):
                raise LimitError(f"{name} would take {size} bytes, which is past int64")
        size = int_imm(INT64, dtype.itemsize)
        for extent in extents:
            size = size * wide(extent)
        self.capacities[data] = size

    # ---- Accesses

    cdef tuple guarded(self, Buffer buffer, tuple indices, Expr predicate):
        cdef list result = list(indices)
        cdef Expr index, extent, within
        for axis, index in enumerate(indices):
            extent = buffer.shape[axis]
            if self.is_within(index, extent):
                continue
            message = (
                f"the index {brief(index)} is out of bounds on axis {axis} of {buffer.name}, "
                f"whose extent is {brief(extent)}"
            )
            if predicate is None and self.checks_ahead(index, extent, message):
                continue
            within = (wide(index) >= 0) & (wide(index) < wide(extent))
            if predicate is not None and index.dtype.lanes == predicate.dtype.lanes:
                within = fold(OR, logical_not(predicate), within)
            result[axis] = self.require(index, within, "IndexError", message)
        return tuple(result)

    cdef Expr require(self, Expr value, Expr condition, str error, str message):
        if not condition.flags & IS_DATA and self.prover.proves(condition, False):
            raise RUNTIME_ERRORS[error](message)
        return checked(value, condition, error, message)

    cdef bint is_within(self, Expr index, Expr extent) except -1:
        if index.tag == RAMP and not index.flags & IS_DATA:
            last = index.base + index.stride * (index.lanes - 1)
            return self.is_within(index.base, extent) and self.is_within(last, extent)
        if index.dtype.lanes > 1:
            values = self.prover.bound(index)
            return values.low >= 0 and values.high < self.prover.bound(extent).low
        return self.prover.proves(binary(LESS_EQUAL, int_imm(index.dtype, 0), index)) and (
            self.prover.proves(binary(LESS, wide(index), wide(extent)))
        )

    cdef bint checks_ahead(self, Expr index, Expr extent, str message) except -1:
        """Adds a precondition for the iterations where the index is least and greatest."""
        if self.branches or (index.flags | extent.flags) & IS_DATA or index.dtype.lanes > 1:
            return False
        index = <Expr>substitute(index, self.block_values)
        cdef For outer
        for outer in self.loops:
            if not self.is_fixed(outer.min) or not self.is_fixed(outer.extent):
                return False
        least, greatest = self.worst_value(index, False), self.worst_value(index, True)
        if least is None or greatest is None or not self.is_fixed(extent):
            return False
        runs = conjunction([outer.extent > 0 for outer in self.loops])
        within = (wide(least) >= 0) & (wide(greatest) < wide(extent))
        if self.prover.proves(within, False):
            raise RUNTIME_ERRORS["IndexError"](message)
        self.preconditions.setdefault(fold(OR, logical_not(runs), within), message)
        return True

    cdef bint is_fixed(self, Expr expr) except -1:
        return not expr.flags & (IS_DATA | MAY_FAIL) and self.arguments.issuperset(variables(expr))

    cdef Expr worst_value(self, Expr index, bint upper):
        """The extreme of the index, if a corner of the loops reaches it."""
        cdef Linear end = extreme(
            self.prover, self.prover.linear(index), {outer.loop_var for outer in self.loops}, upper
        )
        if end is None or index.flags & MAY_FAIL:
            return None
        for outer in reversed(self.loops):
            first = substitute(index, {outer.loop_var: outer.min})
            last = substitute(index, {outer.loop_var: outer.min + outer.extent - 1})
            index = last if self.prover.proves(first <= last) == upper else first
        return index if self.is_fixed(index) and self.prover.linear(index).equals(end) else None

    cdef Expr expr(self, Expr node):
        if is_call(node, UNDEF):
            return const(0, node.dtype)
        if (node.tag == AND or node.tag == OR) and not self.exact:
            first = <Expr>self.visit((<Binary>node).a)
            guard = first if self.prover.is_mode_free(first) else new_var("unknown", first.dtype)
            second = <Expr>self.assuming(guard, node.tag == AND, (<Binary>node).b)
            return self.short_circuit(<Binary>binary(node.tag, first, second))
        node = ScopedMutator.expr(self, node)
        if node.tag == BUFFER_LOAD:
            return load(
                node.buffer, self.guarded(node.buffer, node.indices, node.predicate), node.predicate
            )
        if node.tag == AND or node.tag == OR:
            return self.short_circuit(<Binary>node)
        if DIV <= node.tag <= FLOOR_MOD and node.flags & MAY_FAIL and node.dtype.is_integer:
            divisor = (<Binary>node).b
            nonzero = divisor != 0
            if not (self.exact or self.prover.is_mode_free(divisor)):
                nonzero = call(divisor.dtype, AS_DATA, (divisor,)) != 0
            if not self.prover.proves(nonzero):
                divisor = checked(divisor, nonzero, "ZeroDivisionError", "integer division by zero")
                return binary(node.tag, (<Binary>node).a, divisor)
        return node

    cdef Expr short_circuit(self, Binary node):
        """Later passes evaluate both sides of `and` and `or`, so a guard becomes a branch."""
        if not node.b.flags & (MAY_FAIL | HAS_EFFECT) and self.needs_no_guard(node.b):
            return node
        test = node.a if self.exact else call(node.dtype, AS_DATA, (node.a,))
        decided = const(node.tag == OR, node.dtype)
        sides = (node.b, decided) if node.tag == AND else (decided, node.b)
        return call(node.dtype, IF_THEN_ELSE_OP, (test, *sides))

    cdef bint needs_no_guard(self, Expr expr) except -1:
        if expr.depth > 64:  # so that a long chain costs linear time
            return not contains(expr, BUFFER_LOAD)
        for read in find(expr, BufferLoad):
            for index, extent in zip(read.indices, read.buffer.shape):
                if not self.is_within(index, extent):
                    return False
        return True

    # ---- Statements

    cdef Stmt stmt(self, Stmt node):
        if node.tag == EVALUATE and is_call(node.value, ASSUME):
            return NOTHING  # a claim, and safety does not rest on claims
        if node.tag == BUFFER_STORE and is_call(node.value, UNDEF):
            return NOTHING
        if node.tag == ALLOCATE:
            self.allocate(node.buffer_var, node.buffer_var.name, node.dtype, node.extents)
        node = ScopedMutator.stmt(self, node)
        if node.tag == BUFFER_STORE:
            indices = self.guarded(node.buffer, node.indices, node.predicate)
            if any([new is not old for new, old in zip(indices, node.indices)]):
                return store(node.buffer, node.value, indices, node.predicate)
        elif node.tag == DECL_BUFFER:
            return sequence([*self.view_checks(node.buffer), node])
        elif node.tag == BLOCK and (<Block>node).match_buffers:
            checks = [self.match_check(match) for match in (<Block>node).match_buffers]
            init = None if node.init is None else sequence([*checks, node.init])
            return node.replace(body=sequence([*checks, node.body]), init=init)
        return node

    cdef Stmt statement_check(self, Expr condition, str message):
        if self.prover.proves(condition):
            return NOTHING
        return Evaluate(self.require(int_imm(INT32, 0), condition, "IndexError", message))

    cdef list view_checks(self, Buffer view):
        capacity = self.capacities.get(view.data)
        if capacity is None:
            return []  # a bare pointer is the caller's promise
        inside = conjunction([
            *[part >= 0 for part in (view.elem_offset, *view.strides)], byte_span(view) <= capacity
        ])
        is_empty = logical_not(conjunction([extent > 0 for extent in view.shape]))
        message = f"the buffer {view.name} reaches outside the memory that it views"
        return [self.statement_check(fold(OR, is_empty, inside), message)]

    cdef Stmt match_check(self, MatchBufferRegion match):
        cdef Buffer view = match.buffer, source = match.source.buffer
        cdef list conditions = []
        shape = (1,) * (len(source.shape) - len(view.shape)) + view.shape
        for axis, size, extent in zip(match.source.region, shape, source.shape):
            conditions += [axis.min >= 0, wide(axis.min) + size <= wide(extent)]
        message = f"the buffer {view.name} reaches outside {source.name}"
        return self.statement_check(conjunction(conditions), message)


def insert_checks(PrimFunc func not None):
    cdef Checker checker = Checker()
    checker.loops, checker.block_values, checker.preconditions = [], {}, {}
    checker.arguments = {*func.params, *shape_variables(func)}
    checker.capacities = {
        buffer.data: byte_span(buffer) for buffer in func.param_buffers if buffer is not None
    }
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
        root = with_body(body.block, sequence([*checks, body.block.body]))
        return func.with_body(body.replace(block=root))
    return func.with_body(sequence([*checks, body]))
