"""Lets temporaries that are never alive together share their memory.

Sizes are Python integers until they are written down, so no count of bits or bytes can wrap.
"""

from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport ADDRESS_OF
from tensorir._core.ir.traverse cimport Mutator, Visitor, substitute
from tensorir._core.passes.bounds cimport constant_bytes
from tensorir._core.passes.lifetimes cimport Lifetime, lifetimes, nested


cdef class EscapeFinder(Visitor):
    """Finds the memory whose address is taken, which may be used where it is not named."""

    cdef set found

    cdef int visit(self, Node node) except -1:
        if node.tag == VAR and (<Var>node).dtype.is_handle:
            self.found.add(node)
        return Visitor.visit(self, node) if not is_expr(node) or contains(node, CALL) else 0

    cdef int enter(self, Node node) except -1:
        if node.tag == ALLOCATE:
            return self.visit((<Allocate>node).body)
        if is_call(node, ADDRESS_OF):
            self.found.add(node.args[0].buffer.data)
        return self.visit_children(node)


cdef class Slot:
    """Memory that serves one temporary after another."""

    cdef Allocate first
    cdef object size  # in bytes, or None if that is not constant
    cdef Lifetime lifetime

    cdef Stmt allocation(self):
        cdef Allocate node = self.first
        if self.size == constant_bytes(node.buffer_var.name, node.dtype, node.extents):
            return node
        return node.replace(extents=[-(-self.size // node.dtype.itemsize)])


cdef object class_of(Allocate node, size):
    """Allocations of one class can share memory: the constant ones, or those of one size."""
    scope = (<PointerType?>node.buffer_var.type_annotation).storage_scope
    if size is not None:
        return scope
    factor, symbols = node.dtype.itemsize, []
    for extent in node.extents:
        if isinstance(extent, IntImm):
            factor *= extent.value
        else:
            symbols.append(id(extent))
    return scope, factor, tuple(sorted(symbols))


cdef Slot best_fit(list slots, size, Py_ssize_t position):
    """The smallest free slot that is large enough, or else the largest, which can grow."""
    cdef Slot slot, best = None
    for slot in slots:
        if slot.lifetime.last >= position:
            continue
        if size is None:
            return slot
        if best is None or (slot.size > best.size if best.size < size else (
            size <= slot.size < best.size
        )):
            best = slot
    return best


cdef class Rewriter(Mutator):
    """Works on each stretch of sequences, allocations and declarations as a whole."""

    cdef set escaped
    cdef object least_bytes

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, ALLOCATE)

    cdef bint can_move(self, Stmt node) except -1:
        cdef Allocate memory = <Allocate>node
        if node.tag == DECL_BUFFER:
            return not (<DeclBuffer>node).buffer.flags & (IS_DATA | MAY_FAIL)
        if node.tag != ALLOCATE or memory.condition is not TRUE or memory.annotations:
            return False
        return memory.buffer_var not in self.escaped and not any([
            (<Expr>extent).flags & (IS_DATA | MAY_FAIL) for extent in memory.extents
        ])

    cdef Stmt stmt(self, Stmt root):
        if root.tag != SEQ_STMT and not self.can_move(root):
            return <Stmt>self.children(root)
        cdef list pending = [root], parts = [], allocations = [], declarations = []
        cdef bint is_changed = False
        cdef Stmt node
        while pending:
            node = pending.pop()
            if node.tag == SEQ_STMT:
                pending += reversed((<SeqStmt>node).seq)
            elif self.can_move(node):
                (allocations if node.tag == ALLOCATE else declarations).append(node)
                pending.append(node.body)
            else:
                parts.append(self.visit(node))
                is_changed |= parts[-1] is not node
        if len(allocations) < 2 and not is_changed:
            return root
        cdef dict alive = lifetimes(parts), shared = {}
        cdef list scopes = self.assign(allocations, alive, shared)
        if not shared and not is_changed:
            return root
        cdef dict declared = {(<DeclBuffer>node).buffer: node for node in declarations}
        scopes += [(alive[buffer], declared[buffer]) for buffer in declared if buffer in alive]
        return <Stmt>substitute(nested(tuple(parts), scopes), shared)

    cdef list assign(self, list allocations, dict alive, dict shared):
        """The slots with their lifetimes. Fills `shared` with the pointers that move."""
        cdef dict classes = {}
        cdef list slots = []
        cdef Allocate node
        cdef Lifetime lifetime
        cdef Slot slot
        cdef list order = sorted([
            ((<Lifetime>alive[node.buffer_var]).first, number, node)
            for number, node in enumerate(allocations) if node.buffer_var in alive
        ])
        for _, _, node in order:
            lifetime = alive[node.buffer_var]
            size = constant_bytes(node.buffer_var.name, node.dtype, node.extents)
            is_small = size is not None and size < self.least_bytes
            peers = [] if is_small else classes.setdefault(class_of(node, size), [])
            slot = best_fit(peers, size, lifetime.first)
            if slot is None:
                slot = Slot.__new__(Slot)
                slot.first, slot.size = node, size
                slot.lifetime = Lifetime(lifetime.first, lifetime.last)
                slots.append(slot)
                peers.append(slot)
            else:
                shared[node.buffer_var] = slot.first.buffer_var
                slot.lifetime.last = lifetime.last
                slot.size = None if size is None else max(slot.size, size)
        return [(slot.lifetime, slot.allocation()) for slot in slots]


def rewrite_storage(PrimFunc func not None, least_bytes=0):
    """Expects block-free IR with distinct definitions. Leaves smaller temporaries alone."""
    if not contains(func, ALLOCATE):
        return func
    cdef EscapeFinder finder = EscapeFinder.__new__(EscapeFinder)
    finder.found = set()
    finder.visit(func.body)
    cdef Rewriter rewriter = Rewriter.__new__(Rewriter)
    rewriter.escaped, rewriter.least_bytes = finder.found, least_bytes
    return rewriter.visit(func)
