"""The simplifier, for expressions and for the statements around them.

Indices go through the canonical form. Data does too where bounds show that nothing wraps. What
that leaves is tried against the table of rules. Floats are left alone but for constants.
"""

from tensorir._core.arith.canonical cimport has_linear_form, is_pure_index, is_total
from tensorir._core.arith.interval cimport fits
from tensorir._core.arith.linear cimport Linear, Overflow
from tensorir._core.arith.prover cimport Prover, compares_integers, negated
from tensorir._core.arith.rewrite cimport Meaning, apply_rules
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.arith.shorten cimport shortest_comparison, shortest_form
from tensorir._core.ir.build cimport *
from tensorir._core.ir.dtype cimport BOOL, UINT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr, cast, fold, logical_not
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.traverse cimport substitute, uses

cdef enum:
    MAX_ROUNDS = 8  # of simplifying a result again; each is sound, and few need a third
    MAX_SEARCHED_DEPTH = 48  # of what is searched at each of its levels, which is quadratic
    MAX_NEGATED_DEPTH = 6
    FREE_DEPTH = 256  # past this nothing may get deeper, or it could add up to the limit of all IR

cdef unsigned long long RING_KINDS = (
    1ULL << VAR | 1ULL << INT_IMM | 1ULL << ADD | 1ULL << SUB | 1ULL << MUL
)
cdef unsigned long long DIGIT_KINDS = 1ULL << FLOOR_DIV | 1ULL << FLOOR_MOD
# An index without these has no operand that a rule or the canonical form could miss.
cdef unsigned long long STEPWISE_KINDS = 1ULL << DIV | 1ULL << MOD | 1ULL << MIN | 1ULL << MAX


cdef class Simplifier(ScopedMutator):
    cpdef Expr simplify(self, Expr expr, bint exact=True):
        cdef Expr simpler
        for _ in range(MAX_ROUNDS):
            self.begin_statement()
            simpler = self.in_mode(expr, exact)
            if simpler is expr or self.branches_left == 0:
                break
            if exact and not (expr.kinds | simpler.kinds) & ~(RING_KINDS | DIGIT_KINDS) and (
                not simpler.kinds & DIGIT_KINDS
            ):
                break  # a polynomial, just written from its canonical form
            expr = simpler = <Expr>resolve_lets(simpler)  # a let may no longer be of data
        return simpler

    # ---- Expressions

    cdef Expr expr(self, Expr node):
        if INT_IMM <= node.tag <= STRING_IMM:
            return node
        if not self.exact:
            return self.data(node)
        if has_linear_form(node) and is_plain_index(node):
            return self.canonical(node)
        cdef Expr simpler = node
        if not (
            compares_integers(node) and is_plain_index((<Binary>node).a)
            and is_plain_index((<Binary>node).b) and (<Binary>node).a.dtype is not UINT64
        ):
            simpler = self.local(node)
        if not self.keeps_wrapping(node, simpler):
            return node
        if has_linear_form(simpler):
            simpler = self.canonical(simpler)
        elif node.dtype is BOOL and not simpler.flags & HAS_EFFECT:
            simpler = self.condition(simpler)
        simpler = self.rewritten(simpler)
        if simpler.depth > max(node.depth, FREE_DEPTH):
            return node
        return simpler if self.keeps_wrapping(node, simpler) else node

    cdef bint keeps_wrapping(self, Expr index, Expr simpler) except -1:
        """Arithmetic on data wraps, so an index may neither become data nor stop wrapping."""
        if not (index.flags ^ simpler.flags) & IS_DATA:
            return True
        return not simpler.flags & IS_DATA and (
            not index.dtype.is_integer or fits(self.prover.bound(simpler), index.dtype)
        )

    cdef Expr data(self, Expr node):
        cdef Expr result
        if is_call(node, AS_DATA) and not node.dtype.is_float:
            result = (<Call>node).args[0]
            if result.tag != VAR:  # a variable keeps the mark that `resolve_lets` gave it
                return <Expr>self.visit(result)
        if not node.dtype.is_float and self.prover.is_mode_free(node):
            result = self.index(node)
            if self.prover.is_mode_free(result):
                return result
        return self.rewritten(self.local(node))

    cdef Expr canonical(self, Expr expr):
        cdef Linear form = self.prover.linear(expr)
        cdef Expr result
        try:
            form = shortest_form(self.prover, form)
            result = self.prover.to_expr(form, expr.dtype)
        except Overflow:
            return expr
        if result is expr or not (result.flags & IS_DATA or expr.dtype is UINT64):
            return result
        # Data in a new order could wrap on the way, and so could a cast to a narrow type.
        if result.flags & ~expr.flags & IS_DATA or not self.prover.linear(result).equals(form):
            return expr
        return result

    cdef Expr condition(self, Expr node):
        cdef bint is_chain = node.tag == AND or node.tag == OR
        if is_chain and node.depth > MAX_SEARCHED_DEPTH:
            return node  # its parts have had their turn
        if self.prover.proves(node, True):
            return TRUE
        if self.prover.proves(node, False):
            return FALSE
        if compares_integers(node) and not node.flags & IS_DATA:
            return shortest_comparison(self.prover, <Binary>node)
        if not is_chain or not is_total(node) or self.branches_left == 0:
            return node
        # The right side has been simplified given the left. It may imply some of the left in turn.
        self.branches_left -= 1
        mark = self.prover.mark()
        self.prover.assume((<Binary>node).b, node.tag == AND)
        cdef Expr needed = self.without_implied((<Binary>node).a, node.tag, MAX_SEARCHED_DEPTH)
        self.prover.restore(mark)
        return fold(node.tag, needed, (<Binary>node).b)

    cdef Expr without_implied(self, Expr chain, int tag, int depth):
        if chain.tag != tag or depth == 0:
            if self.prover.proves(chain, tag == AND):
                return TRUE if tag == AND else FALSE
            return chain
        return fold(
            tag, self.without_implied((<Binary>chain).a, tag, depth - 1),
            self.without_implied((<Binary>chain).b, tag, 0),
        )

    cdef Expr rewritten(self, Expr node):
        cdef Meaning meaning = Meaning.WRAPPING
        if self.exact and not node.flags & IS_DATA:
            meaning = Meaning.EXACT
        elif self.exact:
            meaning = Meaning.EITHER if self.prover.is_mode_free(node) else Meaning.MIXED
        cdef Expr result = apply_rules(node, meaning)
        if result is node or (meaning == Meaning.EITHER and not self.prover.is_mode_free(result)):
            return node
        if self.exact and not self.keeps_wrapping(node, result):
            return node
        self.memo[node] = node  # ends the round trip, should the canonical form undo the rule
        result = <Expr>self.visit(result)
        self.memo[node] = result
        return result

    cdef Expr local(self, Expr node):
        """The node with simple operands, less what their constants decide."""
        cdef Expr test, result
        if is_call(node, ADDRESS_OF):  # names an element, even one whose value is known
            element = node.args[0]
            return node.replace(args=[element.replace(indices=self.indices(element.indices))])
        if node.tag == SELECT and is_total(node):  # neither side can fail for leaning on the test
            test = self.index((<Select>node).condition)
            result = select(
                test, <Expr>self.assuming(test, True, (<Select>node).true_value),
                <Expr>self.assuming(test, False, (<Select>node).false_value),
            )
        else:
            result = ScopedMutator.expr(self, node)
        result = folded(result, self.exact)
        if result.tag == MUL and node.tag != MUL and result.dtype.is_float and not self.exact:
            return call(result.dtype, AS_DATA, (result,))  # it was not the user's to fuse
        return result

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
        cdef bint runs_once = is_plain and is_int(extent, 1) and not start.flags & IS_DATA
        # As data, the variable is `start` wrapped once, and `start` itself wraps at each step.
        if runs_once and (not start.kinds & ~RING_KINDS or self.prover.is_mode_free(start)):
            return <Stmt>self.visit(substitute(node.body, {node.loop_var: start}))
        cdef Stmt body = self.loop_body(node, start, extent)
        if runs_once and not uses(body, node.loop_var):
            return body
        if is_nothing(body) and not (start.flags | extent.flags) & HAS_EFFECT:
            return NOTHING
        if start is node.min and extent is node.extent:
            return with_body(node, body)
        return node.replace(min=start, extent=extent, body=body)


cdef inline bint is_plain_index(Expr expr) noexcept:
    return is_pure_index(expr) and not expr.kinds & STEPWISE_KINDS


cdef inline Expr in_each_lane(Expr expr):
    return (<Broadcast>expr).value if expr.tag == BROADCAST else expr


cdef bint is_all_true(Expr condition) except -1:
    return condition is not None and in_each_lane(condition) is TRUE


cdef Expr negation(Expr condition, int depth):
    """`not condition` by De Morgan's laws, or None if that would leave a `not`."""
    if condition.tag == NOT:
        return (<Not>condition).a
    cdef Binary pair = <Binary>condition
    if is_comparison(condition) and pair.a.dtype.is_integer:
        return binary(negated(condition.tag), pair.a, pair.b)
    if (condition.tag != AND and condition.tag != OR) or depth == 0:
        return None
    cdef Expr a = negation(pair.a, depth - 1), b = negation(pair.b, depth - 1)
    return None if a is None or b is None else binary(AND + OR - condition.tag, a, b)


cdef Expr folded(Expr node, bint exact):
    """Folds constants, and takes off the wrappers that have nothing left to say."""
    cdef Expr a, b, test
    if ADD <= node.tag <= OR:
        a, b = (<Binary>node).a, (<Binary>node).b
        if a.tag == BROADCAST and b.tag == BROADCAST and not node.dtype.is_float:
            return broadcast(fold(node.tag, a.value, b.value), node.dtype.lanes)
        if node.tag >= AND:
            test = TRUE if node.tag == AND else FALSE
            if in_each_lane(a) is test or in_each_lane(b) is test:
                return b if in_each_lane(a) is test else a
        return fold(node.tag, a, b)
    if node.tag == CAST:
        return cast(node.dtype, (<Cast>node).value)
    if node.tag == NOT:
        a = (<Not>node).a
        b = negation(a, MAX_NEGATED_DEPTH) if a.tag == AND or a.tag == OR else None
        return logical_not(a) if b is None else b
    if node.tag == SELECT or is_call(node, IF_THEN_ELSE_OP):
        test, a, b = node.args if node.tag == CALL else (
            node.condition, node.true_value, node.false_value
        )
        if node.flags & HAS_EFFECT and (node.tag == SELECT or test.flags & HAS_EFFECT):
            return node
        test = in_each_lane(test)
        return a if test is TRUE or a is b else b if test is FALSE else node
    if node.tag == BUFFER_LOAD and is_all_true((<BufferLoad>node).predicate):
        return load((<BufferLoad>node).buffer, (<BufferLoad>node).indices)
    if node.tag == LET and node.depth <= MAX_SEARCHED_DEPTH and not node.flags & HAS_EFFECT:
        return node if uses(node.body, node.var) else node.body
    if node.tag != CALL or not (<Call>node).args:
        return node
    op, a = (<Call>node).op, (<Call>node).args[0]
    if op is LIKELY and a.tag == INT_IMM:
        return a
    if op is CHECKED and is_all_true((<Call>node).args[1]):
        return a
    if op is AS_DATA and (a.tag != MUL or not a.dtype.is_float):
        if not exact or a.tag == BUFFER_LOAD or is_call(a, AS_DATA) or a.tag <= FLOAT_IMM and (
            a.tag != VAR
        ):
            return a
    return node


def simplify(expr, Prover prover=None, bint exact=True):
    """The expression, as an index or else as data, given what the prover knows."""
    return Simplifier(prover).simplify(<Expr>resolve_lets(as_expr(expr)), exact)


def simplify_function(PrimFunc func not None):
    return Simplifier().apply(func)
