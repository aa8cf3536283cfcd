"""The simplifier, for expressions and for the statements around them.

Indices go through the canonical form. Data does too where bounds show that nothing wraps.
Floats are left alone but for constants.
"""

from tensorir._core.arith.canonical cimport has_linear_form, is_pure_index
from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.linear cimport Linear, Overflow, atom_at, constant, single
from tensorir._core.arith.prover cimport Prover, compares_integers, negated
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr, cast, fold, logical_not
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.traverse cimport substitute, uses


cdef class Simplifier(ScopedMutator):
    cpdef Expr simplify(self, Expr expr, bint exact=True):
        return self.in_mode(expr, exact)

    # ---- Expressions

    cdef Expr expr(self, Expr node):
        if INT_IMM <= node.tag <= STRING_IMM:
            return node
        if not self.exact and not node.dtype.is_float and self.prover.is_mode_free(node):
            result = self.index(node)
            if self.prover.is_mode_free(result):
                return result
        if self.exact and has_linear_form(node) and is_pure_index(node):
            return self.canonical(node)
        cdef Expr simpler = node
        if not (compares_integers(node) and self.exact and is_pure_index((<Binary>node).a)
                and is_pure_index((<Binary>node).b)):
            simpler = self.local(ScopedMutator.expr(self, node))
        if not self.exact:
            return simpler
        if node.flags & ~simpler.flags & IS_DATA and node.dtype.is_integer:
            if not fits(self.prover.bound(simpler), node.dtype):
                return node  # it has to wrap, and what is left would not
        if has_linear_form(simpler):
            return self.canonical(simpler)
        if node.dtype is not TRUE.dtype or simpler.flags & HAS_EFFECT:
            return simpler
        if self.prover.proves(simpler, True):
            return TRUE
        if self.prover.proves(simpler, False):
            return FALSE
        if compares_integers(simpler) and not simpler.flags & IS_DATA:
            return self.comparison(<Binary>simpler)
        return simpler

    cdef Expr canonical(self, Expr expr):
        cdef Linear form = self.prover.linear(expr)
        cdef Expr result
        try:
            result = self.prover.to_expr(form, expr.dtype)
        except Overflow:
            return expr
        # Data in a new order could wrap on the way, and so could a cast to a narrow type.
        if result is not expr and result.flags & IS_DATA:
            return result if self.prover.linear(result).equals(form) else expr
        return result

    cdef Expr comparison(self, Binary node):
        """Brings it to `sum < sum`, `constant <= sum` or `sum == sum`, with no subtraction."""
        cdef Prover prover = self.prover
        cdef DataType dtype = node.a.dtype
        cdef Linear left, right = constant(0)
        cdef long long unit
        cdef int index, tag = node.tag if node.tag <= NOT_EQUAL else LESS
        try:
            if tag == LESS:
                left = prover.margin(negated(node.tag), prover.linear(node.a), prover.linear(node.b))
                left = left.multiples_of(prover.coarse_unit(left, 0))
            else:
                left = prover.linear(node.a).minus(prover.linear(node.b))
                unit = left.content()
                left = left.multiples_of(unit) if unit and left.constant % unit == 0 else left
            for index in range(left.size):
                if left.terms[index].scale < 0:
                    right = right.plus(single(atom_at(left, index)), -left.terms[index].scale)
            left = left.plus(right)
            if left.size == 0 and tag == LESS:
                left, tag = left.shifted(1), LESS_EQUAL
            elif left.size == 0:
                left, right = right, left
            elif right.size == 0 or left.constant < 0:
                left, right = left.shifted(-left.constant), right.shifted(-left.constant)
            result = fold(tag, prover.to_expr(left, dtype), prover.to_expr(right, dtype))
        except Overflow:
            return node
        return node if (<Expr>result).flags & IS_DATA else result

    cdef Expr local(self, Expr node):
        """The identities that hold in both modes, on a node whose operands are simple."""
        cdef Expr a, b, condition
        if ADD <= node.tag <= OR:
            a, b = (<Binary>node).a, (<Binary>node).b
            if a.tag == BROADCAST and b.tag == BROADCAST and node.tag >= EQUAL:
                return broadcast(fold(node.tag, a.value, b.value), node.dtype.lanes)
            if a is b and node.tag >= AND and not a.flags & HAS_EFFECT:
                return a
            if (node.tag == AND or node.tag == OR) and a.tag == BROADCAST and a.value.depth == 1:
                if a.value is (TRUE if node.tag == AND else FALSE):
                    return b
            return fold(node.tag, a, b)
        if node.tag == CAST:
            return cast(node.dtype, (<Cast>node).value)
        if node.tag == NOT:
            a = (<Not>node).a
            if is_comparison(a) and not (<Binary>a).a.dtype.is_float:
                return binary(negated(a.tag), (<Binary>a).a, (<Binary>a).b)
            return logical_not(a)
        if node.tag == SELECT or is_call(node, IF_THEN_ELSE_OP):
            condition, a, b = node.args if node.tag == CALL else (
                node.condition, node.true_value, node.false_value
            )
            if condition.tag == BROADCAST:
                condition = (<Broadcast>condition).value
            if node.flags & HAS_EFFECT and (node.tag == SELECT or condition.flags & HAS_EFFECT):
                return node
            a = a if condition is TRUE or a is b else b if condition is FALSE else node
            # A product that comes to the surface here was not the user's to fuse.
            return call(a.dtype, AS_DATA, (a,)) if a.tag == MUL and a.dtype.is_float else a
        if node.tag == BUFFER_LOAD and is_all_true((<BufferLoad>node).predicate):
            return load((<BufferLoad>node).buffer, (<BufferLoad>node).indices)
        if node.tag == LET and not uses(node.body, node.var) and not node.flags & HAS_EFFECT:
            return node.body
        if node.tag != CALL or not (<Call>node).args:
            return node
        op, a = (<Call>node).op, (<Call>node).args[0]
        if op is LIKELY and a.tag == INT_IMM:
            return a
        if op is CHECKED and is_all_true((<Call>node).args[1]):
            return a
        if op is AS_DATA and (a.tag != MUL or not a.dtype.is_float):
            if not self.exact or a.tag == BUFFER_LOAD or is_call(a, AS_DATA) or a.tag == FLOAT_IMM:
                return a
        return node

    # ---- Statements

    cdef Stmt stmt(self, Stmt node):
        if node.tag == FOR:
            return self.loop(<For>node)
        cdef Expr condition
        if node.tag == IF_THEN_ELSE:  # a dead side is not worth a visit
            condition = self.index((<IfThenElse>node).condition)
            if condition.tag == INT_IMM:
                return <Stmt>self.visit(branch(condition, node.then_case, node.else_case))
        node = ScopedMutator.stmt(self, node)
        if node.tag == SEQ_STMT:
            for part in (<SeqStmt>node).seq:
                if is_nothing(part):
                    return sequence((<SeqStmt>node).seq)
        elif node.tag == IF_THEN_ELSE and (node.else_case is None or is_nothing(node.else_case)):
            if is_nothing(node.then_case) and not node.flags & HAS_EFFECT:
                return NOTHING
            return node if node.else_case is None else branch(node.condition, node.then_case)
        elif node.tag == ASSERT_STMT and (<AssertStmt>node).condition is TRUE:
            return (<AssertStmt>node).body
        elif node.tag == BUFFER_STORE and is_all_true((<BufferStore>node).predicate):
            return node.replace(predicate=None)
        elif node.tag == EVALUATE and not node.flags & (HAS_EFFECT | MAY_FAIL):
            return node if is_nothing(node) else NOTHING
        elif node.tag == DECL_BUFFER or node.tag == ALLOCATE or node.tag == LET_STMT:
            if is_nothing(node.body) and not node.flags & HAS_EFFECT:
                return NOTHING
        return node

    cdef Stmt loop(self, For node):
        cdef Expr start = self.index(node.min), extent = self.index(node.extent)
        cdef bint is_plain = node.kind is not THREAD_BINDING and not contains(node, BLOCK)
        if is_plain and not node.flags & HAS_EFFECT and self.prover.bound(extent).high <= 0:
            return NOTHING
        if is_plain and is_int(extent, 1) and not start.flags & IS_DATA:
            return <Stmt>self.visit(substitute(node.body, {node.loop_var: start}))
        cdef Stmt body = self.loop_body(node, start, extent)
        if is_nothing(body) and not (start.flags | extent.flags) & HAS_EFFECT:
            return NOTHING
        if start is node.min and extent is node.extent:
            return with_body(node, body)
        return node.replace(min=start, extent=extent, body=body)


cdef bint is_all_true(Expr condition) noexcept:
    return condition is TRUE or (
        condition is not None and condition.tag == BROADCAST and (<Broadcast>condition).value is TRUE
    )


def simplify(expr):
    """The expression, taken as an index, with nothing known of its variables."""
    return Simplifier().simplify(<Expr>resolve_lets(as_expr(expr)))


def simplify_function(PrimFunc func not None):
    return Simplifier().apply(func)
