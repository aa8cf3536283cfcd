"""Lists the memory accesses of block-free IR, each with the loops and branches around it."""

from tensorir._core.ir.build cimport TRUE
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.ops cimport ADDRESS_OF, IF_THEN_ELSE_OP, LIKELY
from tensorir._core.ir.traverse cimport Visitor

cdef str LABEL_KEY = "accesses of block"


cdef class Frame:
    """A loop, a let or one side of a branch. The outermost frame is none of these."""


cdef class Access:
    """One read or write in the program text."""


cdef class Collector(Visitor):
    cdef dict found, allocations
    cdef Frame frame
    cdef Stmt stmt
    cdef str block
    cdef int branches

    cdef int note(self, Var data, Buffer buffer, tuple indices, bint writes, bint masked) except -1:
        cdef Access access = Access.__new__(Access)
        access.data, access.buffer, access.indices = data, buffer, indices
        access.is_write, access.is_partial = writes, masked or self.branches > 0
        access.frame, access.stmt, access.block = self.frame, self.stmt, self.block
        access.declared_in = self.allocations.get(data)
        self.found.setdefault(data, []).append(access)
        return 0

    cdef int escape(self, Var data) except -1:
        self.note(data, None, None, False, True)
        return self.note(data, None, None, True, True)

    cdef int inside(self, Stmt body, For loop, Var var, Expr condition, bint truth) except -1:
        cdef Frame frame = Frame.__new__(Frame)
        frame.parent, frame.depth = self.frame, self.frame.depth + 1
        frame.loop, frame.var, frame.condition, frame.truth = loop, var, condition, truth
        self.frame = frame
        self.visit(body)
        self.frame = frame.parent
        return 0

    cdef int enter(self, Node node) except -1:
        cdef BufferLoad read
        cdef BufferStore write
        if is_expr(node):
            if node.tag == VAR:
                return self.escape(<Var>node) if (<Var>node).dtype.is_handle else 0
            if not contains(node, BUFFER_LOAD) and not contains(node, CALL):
                return 0
            if is_call(node, ADDRESS_OF):
                self.visit_children(node.args[0])
                return self.escape(node.args[0].buffer.data)
            self.branches += is_call(node, IF_THEN_ELSE_OP)
            self.visit_children(node)
            self.branches -= is_call(node, IF_THEN_ELSE_OP)
            if node.tag == BUFFER_LOAD:
                read = <BufferLoad>node
                self.note(
                    read.buffer.data, read.buffer, read.indices, False, read.predicate is not None
                )
            return 0
        if not is_stmt(node):
            return 0
        self.stmt = <Stmt>node
        self.seen.clear()
        if node.tag == FOR:
            self.visit((<For>node).min)
            self.visit((<For>node).extent)
            return self.inside((<For>node).body, <For>node, (<For>node).loop_var, None, True)
        if node.tag == IF_THEN_ELSE:
            self.visit(node.condition)
            self.inside(node.then_case, None, None, node.condition, True)
            if node.else_case is not None:
                self.inside(node.else_case, None, None, node.condition, False)
            return 0
        if node.tag == LET_STMT:
            self.visit(node.value)
            return self.inside(node.body, None, node.var, None, True)
        if node.tag == WHILE:
            self.visit(node.condition)
            return self.inside(node.body, None, None, None, True)
        if node.tag == ATTR_STMT and (<AttrStmt>node).attr_key is LABEL_KEY:
            outer, self.block = self.block, (<AttrStmt>node).node
            self.visit((<AttrStmt>node).body)
            self.block = outer
            return 0
        if node.tag == ALLOCATE:
            for extent in (*node.extents, node.condition):
                self.visit(extent)
            self.allocations[node.buffer_var] = self.frame
            return self.visit(node.body)
        self.visit_children(node)
        if node.tag == BUFFER_STORE:
            write = <BufferStore>node
            self.note(
                write.buffer.data, write.buffer, write.indices, True, write.predicate is not None
            )
        return 0


cpdef Stmt labelled(str block, Stmt body):
    """Lets the accesses in `body` tell which block they came from, once blocks are lowered."""
    cdef AttrStmt label = <AttrStmt>blank(ATTR_STMT)
    label.node, label.attr_key, label.value, label.body = block, LABEL_KEY, TRUE, body
    return <Stmt>seal(label)


cpdef dict accesses(Node root):
    """The accesses to each piece of memory, by its pointer, in the order of the text."""
    cdef Collector collector = Collector.__new__(Collector)
    collector.found, collector.allocations = {}, {}
    collector.frame = Frame.__new__(Frame)
    collector.visit(root)
    return collector.found


cpdef list frames_between(Frame outer, Frame inner):
    """The frames inside `outer` down to `inner`. None is outside everything."""
    cdef list frames = []
    while inner is not outer and inner.parent is not None:
        frames.append(inner)
        inner = inner.parent
    frames.reverse()
    return frames


cpdef Frame common_frame(Frame a, Frame b):
    while a is not b:
        if a.depth > b.depth:
            a = a.parent
        else:
            b = b.parent
    return a


cpdef Frame frame_of(list found, Var loop_var):
    """The frame of a loop, if one of the accesses is inside it."""
    cdef Frame frame
    for access in found:
        frame = (<Access>access).frame
        while frame is not None:
            if frame.var is loop_var:
                return frame
            frame = frame.parent
    return None


cpdef set variables_of(list frames):
    return {(<Frame>frame).var for frame in frames if (<Frame>frame).var is not None}


cpdef int enter(Prover prover, list frames) except -1:
    """Tells the prover what holds inside the frames, leaving out what memory could change."""
    cdef Frame frame
    for frame in frames:
        if frame.loop is not None and not (
            (frame.loop.min.flags | frame.loop.extent.flags) & IS_DATA
        ):
            prover.bind(frame.var, frame.loop.min, frame.loop.extent)
        elif frame.var is not None and frame.var.dtype.is_integer:
            prover.unbind(frame.var)
        elif frame.condition is not None:
            for condition in conjuncts(frame.condition) if frame.truth else (frame.condition,):
                if not contains(condition, BUFFER_LOAD):
                    prover.assume(condition, frame.truth)
    return 0


cpdef list conjuncts(Expr condition):
    """The distinct conditions that `and` joins, in order."""
    cdef dict found = {}
    cdef list pending = [condition]
    while pending:
        condition = pending.pop()
        if condition not in found:
            found[condition] = condition.tag != AND and not is_call(condition, LIKELY)
            if condition.tag == AND:
                pending += [(<Binary>condition).b, (<Binary>condition).a]
            elif is_call(condition, LIKELY):
                pending.append((<Call>condition).args[0])
    return [part for part, is_leaf in found.items() if is_leaf and part is not TRUE]


cpdef Expr conjunction(object conditions):
    cdef Expr total = TRUE
    for condition in conditions:
        total = fold(AND, total, condition)
    return total
