"""A mutator that knows where it is: the mode of each expression, and the facts that hold there."""

from tensorir._core.arith.canonical cimport has_linear_form
from tensorir._core.ir.build cimport binary, branch, call, let_stmt, load, select, store, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.traverse cimport find

cdef enum:
    # Each branch of an expression is visited under facts of its own, so shared operands are
    # visited again. Past this many in one statement, conditions are no longer assumed.
    BRANCHES_PER_STATEMENT = 256


cpdef bint holds_throughout(Expr expr, Node scope) except -1:
    """Whether nothing in `scope` can change the value of `expr`."""
    if not contains(expr, BUFFER_LOAD):
        return not expr.flags & HAS_EFFECT
    if (expr.flags | scope.flags) & HAS_EFFECT:
        return False
    if not contains(scope, BUFFER_STORE):
        return True
    if contains(scope, MATCH_BUFFER_REGION) or any(
        [let.var.dtype.is_handle for let in find(scope, LetStmt)]
    ):
        return False  # another name for some memory
    read = {node.buffer.data for node in find(expr, BufferLoad)}
    return read.isdisjoint([node.buffer.data for node in find(scope, BufferStore)])


cdef class LetResolver(Mutator):
    """What `resolve_lets` does. A variable's meaning is in `meanings` while it is in scope."""

    cdef dict meanings

    cdef bint skips(self, Node node) noexcept:
        return not self.meanings and not contains(node, LET) and not contains(node, LET_STMT)

    cdef Buffer buffer(self, Buffer node):
        return <Buffer>self.children(node)

    cdef Node binding(self, Node node, Var var, Expr value, Node body):
        if not (var.dtype.is_integer or var.dtype.is_bool):
            return self.children(node)
        value = <Expr>self.visit(value)
        if var in self.meanings:
            self.memo = {}  # bound before, to something else
        self.meanings[var] = call(var.dtype, AS_DATA, (var,)) if value.flags & IS_DATA else value
        body = self.visit(body)
        if not value.flags & IS_DATA:
            return body
        unchanged = value is node.value and body is node.body
        return node if unchanged else node.replace(value=value, body=body)

    cdef Expr expr(self, Expr node):
        if node.tag == VAR:
            return self.meanings.get(node, node)
        if node.tag == LET:
            return self.binding(node, node.var, node.value, node.body)
        if is_call(node, AS_DATA) and (<Expr>node.args[0]).tag == VAR:
            if is_call(self.visit(node.args[0]), AS_DATA):
                return node
        return Mutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == LET_STMT:
            return self.binding(node, node.var, node.value, node.body)
        return <Stmt>self.children(node)


cpdef Node resolve_lets(Node root):
    """Makes each integer expression show its own meaning, whatever lets are around it.

    A let of an index is substituted. A variable that is bound to data is marked as data.
    """
    if not contains(root, LET) and not contains(root, LET_STMT):
        return root
    cdef LetResolver resolver = LetResolver.__new__(LetResolver)
    resolver.meanings = {}
    return resolver.visit(root)


cdef class ScopedMutator(Mutator):
    """Expects `resolve_lets` to have run. Subclasses call these hooks to visit the children."""

    def __init__(self, Prover prover=None):
        self.prover = Prover() if prover is None else prover
        self.other_memo = {}
        self.exact = True
        self.begin_statement()

    def apply(self, PrimFunc func not None):
        self.prover.bind_shapes(func.param_buffers)
        body = self.visit(resolve_lets(func.body))
        return func if body is func.body else func.with_body(body)

    cdef void begin_statement(self) noexcept:
        self.branches_left = BRANCHES_PER_STATEMENT

    cdef Expr in_mode(self, Expr expr, bint exact):
        if expr is None:
            return None
        if exact == self.exact:
            return <Expr>self.visit(expr)
        self.exact, self.memo, self.other_memo = exact, self.other_memo, self.memo
        expr = <Expr>self.visit(expr)
        self.exact, self.memo, self.other_memo = not exact, self.other_memo, self.memo
        return expr

    cdef Expr index(self, Expr expr):
        return self.in_mode(expr, True)

    cdef tuple indices(self, tuple exprs):
        return tuple([self.in_mode(expr, True) for expr in exprs])

    cdef tuple open_scope(self):
        scope = (self.prover.mark(), self.memo, self.other_memo)
        self.memo, self.other_memo = {}, {}
        return scope

    cdef int close_scope(self, tuple scope) except -1:
        mark, self.memo, self.other_memo = scope
        return self.prover.restore(mark)

    cdef Node assuming(self, Expr condition, bint truth, Node node):
        """Visits `node`, which is reached only where the condition has this value."""
        if node is None or self.skips(node):
            return node
        if is_expr(node):
            if node.depth == 1 or self.branches_left == 0:
                return self.visit(node)
            self.branches_left -= 1
        if condition.tag == INT_IMM or not stays(self, condition, node):
            return self.visit(node)
        scope = self.open_scope()
        self.prover.assume(condition, truth)
        node = self.visit(node)
        self.close_scope(scope)
        return node

    cdef Stmt loop_body(self, For loop, Expr start, Expr extent):
        if self.skips(loop.body):
            return loop.body
        scope = self.open_scope()
        if stays(self, start, loop.body) and stays(self, extent, loop.body):
            self.prover.bind(loop.loop_var, start, extent)
        else:
            self.prover.unbind(loop.loop_var)
        cdef Stmt body = <Stmt>self.visit(loop.body)
        self.close_scope(scope)
        return body

    cdef Stmt let_body(self, Var var, Expr value, Stmt body):
        if not var.dtype.is_integer or var.dtype.lanes != 1:
            self.aliases += var.dtype.is_handle
            body = <Stmt>self.visit(body)
            self.aliases -= var.dtype.is_handle
            return body
        scope = self.open_scope()
        self.prover.bind_data(var, value)
        body = <Stmt>self.visit(body)
        self.close_scope(scope)
        return body

    cdef Stmt block(self, Stmt node):
        """A block's variables are known by their bindings, since a domain is only a claim."""
        cdef BlockRealize realize = <BlockRealize>node
        cdef tuple values = self.indices(realize.iter_values)
        cdef Expr value, predicate = self.index(realize.predicate)
        cdef IterVar axis
        scope = self.open_scope()
        if stays(self, predicate, realize.block):
            self.prover.assume(predicate)
        for axis, value in zip(realize.block.iter_vars, values):
            if stays(self, value, realize.block):
                self.prover.bind_like(axis.var, value)
            else:
                self.prover.unbind(axis.var)
        self.aliases += len(realize.block.match_buffers)
        cdef Block block = <Block>self.visit(realize.block)
        self.aliases -= len(realize.block.match_buffers)
        self.close_scope(scope)
        if block is realize.block and predicate is realize.predicate and (
            same_items(values, realize.iter_values)
        ):
            return node
        return node.replace(iter_values=values, predicate=predicate, block=block)

    cdef Expr expr(self, Expr node):
        cdef Expr condition, a, b
        cdef tuple args
        if node.tag == BUFFER_LOAD:
            return load(
                <Buffer>self.visit((<BufferLoad>node).buffer),
                self.indices((<BufferLoad>node).indices), self.index((<BufferLoad>node).predicate),
            )
        if node.tag == PRODUCER_LOAD:
            return node.replace(indices=self.indices((<ProducerLoad>node).indices))
        if node.tag == SELECT:  # both sides are evaluated, so neither may lean on the condition
            return select(
                self.index((<Select>node).condition), <Expr>self.visit((<Select>node).true_value),
                <Expr>self.visit((<Select>node).false_value),
            )
        if (node.tag == AND or node.tag == OR) and self.exact:
            a = <Expr>self.visit((<Binary>node).a)
            return binary(node.tag, a, <Expr>self.assuming(a, node.tag == AND, (<Binary>node).b))
        if node.tag == REDUCE:
            return node.replace(
                source=[self.in_mode(value, False) for value in node.source],
                condition=self.index(node.condition),
            )
        if node.tag == LET:
            if has_linear_form(node.var):
                self.prover.atom(node.var, VAR).holds_data = True
            return node.replace(value=self.in_mode(node.value, False), body=self.visit(node.body))
        if node.tag != CALL:
            return Mutator.expr(self, node)
        op, args = (<Call>node).op, (<Call>node).args
        if op is IF_THEN_ELSE_OP:
            condition = self.index(args[0])
            a, b = self.assuming(condition, True, args[1]), self.assuming(condition, False, args[2])
            return call(node.dtype, op, (condition, a, b))
        if op is CHECKED:
            return call(node.dtype, op, (self.visit(args[0]), self.index(args[1]), *args[2:]))
        if op is ACCESS_PTR:
            return call(node.dtype, op, self.indices(args))
        if op is AS_DATA or type(op) is not Op or not (<Op>op).is_elementwise:
            return call(node.dtype, op, tuple([self.in_mode(arg, False) for arg in args]))
        return <Expr>self.children(node)

    cdef Stmt stmt(self, Stmt node):
        cdef Expr a, b
        cdef Stmt body, other
        cdef tuple indices
        cdef BufferStore write
        self.begin_statement()
        if node.tag == BUFFER_STORE:
            write = <BufferStore>node
            a, b = self.in_mode(write.value, False), self.index(write.predicate)
            indices, buffer = self.indices(write.indices), self.visit(write.buffer)
            if a is write.value and b is write.predicate and buffer is write.buffer and (
                same_items(indices, write.indices)
            ):
                return node
            return store(buffer, a, indices, b)
        if node.tag == FOR:
            a, b = self.index((<For>node).min), self.index((<For>node).extent)
            body = self.loop_body(<For>node, a, b)
            if a is (<For>node).min and b is (<For>node).extent:
                return with_body(node, body)
            return node.replace(min=a, extent=b, body=body)
        if node.tag == IF_THEN_ELSE:
            a = self.index((<IfThenElse>node).condition)
            body = self.assuming(a, True, (<IfThenElse>node).then_case)
            other = self.assuming(a, False, (<IfThenElse>node).else_case)
            if a is (<IfThenElse>node).condition and other is (<IfThenElse>node).else_case:
                return with_body(node, body)
            return branch(a, body, other)
        if node.tag == ASSERT_STMT or node.tag == WHILE:
            a = self.index(node.condition)
            body = self.assuming(a, True, node.body)
            return with_body(node if a is node.condition else node.replace(condition=a), body)
        if node.tag == LET_STMT:
            a = self.in_mode((<LetStmt>node).value, False)
            body = self.let_body((<LetStmt>node).var, a, (<LetStmt>node).body)
            if a is (<LetStmt>node).value:
                return with_body(node, body)
            return let_stmt((<LetStmt>node).var, a, body)
        if node.tag == EVALUATE:
            a = self.in_mode((<Evaluate>node).value, False)
            return node if a is (<Evaluate>node).value else node.replace(value=a)
        return self.block(node) if node.tag == BLOCK_REALIZE else <Stmt>self.children(node)


cdef bint stays(ScopedMutator mutator, Expr expr, Node scope) except -1:
    """Where memory has two names, any store could change any load."""
    if mutator.aliases and contains(expr, BUFFER_LOAD) and contains(scope, BUFFER_STORE):
        return False
    return holds_throughout(expr, scope)


cdef bint same_items(tuple a, tuple b) noexcept:
    cdef Py_ssize_t index
    for index in range(len(a)):
        if a[index] is not b[index]:
            return False
    return True
