"""Walking and rewriting. A shared expression is visited once, and no change gives the same node."""

from cpython.object cimport PyObject

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack

from tensorir._core.errors import IRTypeError


cdef class Visitor:
    """Calls `enter` on each node. It looks inside neither buffers nor variables."""

    def __cinit__(self):
        self.seen = set()

    def __call__(self, Node node not None):
        self.visit(node)

    cdef int visit(self, Node node) except -1:
        if is_expr(node) and node.depth > 1:
            if node in self.seen:
                return 0
            if needs_deep_stack(node):
                run_on_deep_stack(self, (node,))
                return 0
            self.seen.add(node)
        elif needs_deep_stack(node):
            run_on_deep_stack(self, (node,))
            return 0
        return self.enter(node)

    cdef int enter(self, Node node) except -1:
        return self.visit_children(node)

    cdef int visit_children(self, Node node) except -1:
        if node.tag == BUFFER or node.tag == VAR:
            return 0
        cdef int index
        cdef PyObject* field
        for index in range(layouts[node.tag].count):
            field = slots(node)[index]
            if layouts[node.tag].roles[index] > BINDER or field == <PyObject*>None:
                continue
            if type(<object>field) is not tuple:
                self.visit(<Node>field)
                continue
            for item in <tuple>field:
                if item is not None:
                    self.visit(<Node>item)
        return 0


cdef class Mutator:
    """Rewrites through the hooks `expr`, `stmt`, `buffer` and `binder`.

    Results for expressions and buffers are remembered: a subclass whose answer depends on where
    it is swaps `memo` as it goes.
    """

    def __cinit__(self):
        self.memo = {}

    def __call__(self, Node node not None):
        return self.visit(node)

    cdef Node visit(self, Node node):
        if self.skips(node):
            return node
        if needs_deep_stack(node):
            return run_on_deep_stack(self, (node,))
        if is_stmt(node):
            return self.stmt(<Stmt>node)
        if not is_expr(node) and node.tag != BUFFER:
            return self.children(node)
        if node.tag <= STRING_IMM:
            return self.expr(<Expr>node)
        result = self.memo.get(node)
        if result is None:
            result = self.buffer(<Buffer>node) if node.tag == BUFFER else self.expr(<Expr>node)
            self.memo[node] = result
        return <Node>result

    cdef bint skips(self, Node node) noexcept:
        """Whether the node's summary shows that there is nothing to do in it."""
        return False

    cdef Expr expr(self, Expr node):
        return node if node.tag <= STRING_IMM else <Expr>self.children(node)

    cdef Stmt stmt(self, Stmt node):
        return <Stmt>self.children(node)

    cdef Buffer buffer(self, Buffer node):
        return node

    cdef Var binder(self, Var node):
        """A variable at the place that defines it."""
        return node

    cdef tuple visit_all(self, tuple nodes):
        cdef list changed = None
        cdef Py_ssize_t index
        for index in range(len(nodes)):
            old = nodes[index]
            new = old if old is None else self.visit(<Node>old)
            if new is not old:
                if changed is None:
                    changed = list(nodes)
                changed[index] = new
        return nodes if changed is None else tuple(changed)

    cdef Node children(self, Node node):
        """The node with each child visited, what it defines first."""
        cdef Layout* layout = &layouts[node.tag]
        cdef Node copy = None
        cdef int index
        cdef bint binds
        cdef object old, new
        cdef Role role = CHILD if node.tag < LET else BINDER
        while True:
            for index in range(layout.count):
                if layout.roles[index] != role or slots(node)[index] == <PyObject*>None:
                    continue
                old = <object>slots(node)[index]
                binds = role == BINDER and layout.classes[index] == <void*>Var
                if type(old) is tuple:
                    new = bind_all(self, <tuple>old) if binds else self.visit_all(<tuple>old)
                elif binds:
                    new = self.binder(<Var>old)
                else:
                    new = self.visit(<Node>old)
                if new is not old:
                    if copy is None:
                        copy = draft(node)
                    set_slot(copy, index, new)
            if role == CHILD:
                return node if copy is None else seal(copy)
            role = CHILD


cdef tuple bind_all(Mutator mutator, tuple old):
    cdef tuple new = tuple([mutator.binder(var) for var in old])
    for index in range(len(old)):
        if new[index] is not old[index]:
            return new
    return old


# ---- Searches


cpdef list children_of(Node node):
    """The nodes in the fields of `node`, in order."""
    cdef list found = []
    cdef int index
    for index in range(layouts[node.tag].count):
        field = <object>slots(node)[index]
        if layouts[node.tag].roles[index] <= BINDER and field is not None:
            if type(field) is tuple:
                found.extend([item for item in <tuple>field if item is not None])
            else:
                found.append(field)
    return found


cdef class Collector(Visitor):
    """Gathers the distinct nodes with some tags, children first."""

    cdef unsigned long long wanted
    cdef dict found

    cdef int enter(self, Node node) except -1:
        if node.kinds & self.wanted:
            self.visit_children(node)
            if (self.wanted >> node.tag) & 1:
                self.found[node] = None
        return 0


cdef list collect(Node root, unsigned long long wanted):
    cdef Collector collector = Collector.__new__(Collector)
    collector.wanted = wanted
    collector.found = {}
    collector.visit(root)
    return list(collector.found)


cpdef list post_order(Node root):
    """Every distinct node under `root`, children first."""
    return collect(root, ~0ULL)


cdef dict tags_by_class = {}


cpdef list find(Node root, type cls):
    """Every distinct instance of `cls` under `root`, children first."""
    cdef int tag
    if cls not in tags_by_class:
        tags_by_class[cls] = sum([
            1ULL << tag for tag in range(<int>TAG_COUNT)
            if issubclass(<type>layouts[tag].cls, cls)
        ])
    return collect(root, tags_by_class[cls])


cpdef list variables(Node root):
    """The variables that `root` uses or defines, not counting those inside its buffers."""
    return [root] if root.tag == VAR else collect(root, 1ULL << VAR)


cdef class UseFinder(Visitor):
    cdef object targets
    cdef unsigned long long target_bits
    cdef bint found

    cdef int enter(self, Node node) except -1:
        if self.found or not node.var_bits & self.target_bits:
            return 0
        if node.tag == VAR:
            self.found = node in self.targets
        elif node.tag == BUFFER:
            for part in children_of(node):
                self.visit(part)
        return self.visit_children(node)


cpdef bint uses_any(Node root, object variables) except -1:
    """Whether one of the variables occurs in `root`, or in a buffer that it uses."""
    cdef unsigned long long bits = 0
    for var in variables:
        bits |= (<Var?>var).var_bits
    if not root.var_bits & bits:
        return False
    cdef UseFinder finder = UseFinder.__new__(UseFinder)
    finder.targets = variables if type(variables) in (set, dict) else set(variables)
    finder.target_bits = bits
    finder.visit(root)
    return finder.found


cpdef bint uses(Node root, Var var) except -1:
    return root is var or (root.var_bits & var.var_bits != 0 and uses_any(root, {var}))


# ---- Substitution


cdef class Substitution(Mutator):
    cdef dict replacements
    cdef unsigned long long target_bits

    cdef bint skips(self, Node node) noexcept:
        return not node.var_bits & self.target_bits

    cdef Expr expr(self, Expr node):
        if node.tag == VAR:
            return <Expr>self.replacements.get(node, node)
        return <Expr>self.children(node)

    cdef Stmt stmt(self, Stmt node):
        cdef Stmt result = <Stmt>self.children(node)
        if node.tag == ATTR_STMT and isinstance((<AttrStmt>node).node, Node):
            subject = self.visit((<AttrStmt>node).node)
            return result if subject is (<AttrStmt>node).node else result.replace(node=subject)
        return result

    cdef Buffer buffer(self, Buffer node):
        return <Buffer>(self.replacements.get(node) or self.children(node))

    cdef Var binder(self, Var node):
        replacement = self.replacements.get(node)
        return <Var>replacement if isinstance(replacement, Var) else node


cpdef Node substitute(Node root, dict replacements):
    """Replaces variables by expressions of the same type, and buffers by buffers.

    A variable that is replaced by a variable is replaced where it is defined too.
    """
    cdef Substitution substitution = Substitution.__new__(Substitution)
    cdef Node old
    substitution.replacements = replacements
    for old, new in replacements.items():
        if old.tag == BUFFER:
            if not isinstance(new, Buffer):
                raise IRTypeError(f"only a buffer can replace the buffer {old.name}")
        elif old.tag != VAR or not isinstance(new, Expr):
            raise IRTypeError("substitution maps variables to expressions, and buffers to buffers")
        elif (<Expr>old).dtype is not (<Expr>new).dtype:
            raise IRTypeError(f"cannot replace {old.name}, which is {old.dtype}, by {new.dtype}")
        substitution.target_bits |= old.var_bits
    return substitution.visit(root)


def definitions(Node root not None):
    """The variables and pointers that the statements under `root` define."""
    cdef Node node
    cdef list defined = []
    for node in collect(
        root, 1ULL << FOR | 1ULL << LET_STMT | 1ULL << ALLOCATE | 1ULL << BLOCK
    ):
        if node.tag == BLOCK:
            defined.extend([axis.var for axis in (<Block>node).iter_vars])
            defined.extend([buffer.data for buffer in (<Block>node).alloc_buffers])
            defined.extend([
                match.buffer.data for match in (<Block>node).match_buffers
                if match.buffer.data is not match.source.buffer.data
            ])
        else:
            defined.append(<object>slots(node)[1])
    return defined


cpdef Node renew_definitions(Node root):
    """A copy in which the variables and allocations defined inside are new ones."""
    cdef dict fresh = {var: seal(draft(var)) for var in definitions(root)}
    return substitute(root, fresh) if fresh else root
