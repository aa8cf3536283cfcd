"""Interleaves virtual threads: each statement runs for all of them before the next one starts.

A temporary whose contents differ between the threads gets an axis for them, and what does not
differ is computed once. Threads that are not proved independent run one after another instead.
"""

from tensorir._core.analysis.access cimport Access, accesses, frames_between
from tensorir._core.analysis.dependence cimport owning_loops
from tensorir._core.arith.prover cimport Prover
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport (
    Mutator, children_of, renew_definitions, substitute, uses_any,
)
from tensorir._core.passes.blocks cimport allocation
from tensorir._core.passes.bounds cimport sole_buffer

cdef enum:
    MAX_THREADS = 64


cdef For as_thread_loop(Stmt node):
    """None unless the statement launches virtual threads."""
    if node.tag == FOR and node.kind is THREAD_BINDING:
        if node.thread_binding.thread_tag.startswith(("vthread", "cthread")):
            return node.replace(kind=SERIAL, thread_binding=None)
    elif node.tag == ATTR_STMT and node.attr_key == "virtual_thread":
        if isinstance(node.node, IterVar):
            var = node.node.var
            return loop(var, int_imm(var.dtype, 0), node.value.astype(var.dtype), SERIAL, node.body)
    return None


cdef class Interleaver(Mutator):
    cdef For threads
    cdef dict found  # the accesses
    cdef set varying  # the threads' variable, and the pointers to what differs between them
    cdef dict expanded  # buffer -> the same with an axis for the threads

    cdef bint is_shared(self, Stmt node) except -1:
        """Whether all threads pass through this compound statement alike."""
        if node.tag == BUFFER_STORE or node.tag == EVALUATE or node.tag == DECL_BUFFER:
            return False
        cdef list parts = [part for part in children_of(node) if is_expr(part)]
        if node.tag == ALLOCATE:
            buffer, parts = sole_buffer(<Allocate>node), parts[1:]
            found = self.found.get(node.buffer_var, ())
            if buffer is None or any([access.buffer is not buffer for access in found]):
                return False
        return not any([uses_any(part, self.varying) for part in parts])

    cdef list leaves(self):
        cdef list pending = [self.threads.body], found = []
        cdef Stmt node
        while pending:
            node = pending.pop()
            if not self.is_shared(node):
                found.append(node)
            elif node.tag == ALLOCATE:
                pending.append(node.body.body)
            else:
                pending += [part for part in children_of(node) if is_stmt(part)]
        return found

    cdef int find_what_varies(self) except -1:
        cdef Py_ssize_t known = 0
        while known < len(self.varying):
            known = len(self.varying)
            for leaf in self.leaves():
                if uses_any(leaf, self.varying):
                    self.varying.update([
                        data for data, found in accesses(leaf).items()
                        if any([access.is_write for access in found])
                    ])
        return 0

    cdef Node moved(self, Node node):
        node = self.children(node)
        if node.buffer not in self.expanded:
            return node
        indices = (self.threads.loop_var - self.threads.min, *node.indices)
        return node.replace(buffer=self.expanded[node.buffer], indices=indices)

    cdef Expr expr(self, Expr node):
        return <Expr>self.moved(node) if node.tag == BUFFER_LOAD else Mutator.expr(self, node)

    cdef Stmt stmt(self, Stmt node):
        return <Stmt>(self.moved(node) if node.tag == BUFFER_STORE else self.children(node))

    cdef Stmt interleaved(self, Stmt node):
        if not uses_any(node, self.varying):
            return node
        if not self.is_shared(node):
            node, var = <Stmt>self.visit(node), self.threads.loop_var
            return sequence([
                renew_definitions(substitute(node, {var: self.threads.min + thread}))
                for thread in range(self.threads.extent.value)
            ])
        if node.tag == SEQ_STMT:
            return sequence([self.interleaved(part) for part in node.seq])
        if node.tag == IF_THEN_ELSE and node.else_case is not None:
            node = node.replace(else_case=self.interleaved(node.else_case))
        if node.tag != ALLOCATE:
            inner = node.then_case if node.tag == IF_THEN_ELSE else node.body
            return with_body(node, self.interleaved(inner))
        buffer = node.body.buffer
        if buffer.data in self.varying:
            shape = (self.threads.extent, *buffer.shape)
            buffer = self.expanded[node.body.buffer] = buffer.replace(shape=shape)
        return allocation(buffer, self.interleaved(node.body.body))


cdef Stmt interleave(For threads):
    if threads.extent.tag != INT_IMM or not 0 < threads.extent.value <= MAX_THREADS:
        return threads
    if threads.min.tag != INT_IMM or threads.flags & HAS_EFFECT or threads.depth > 100:
        return threads
    cdef Interleaver interleaver = Interleaver.__new__(Interleaver)
    interleaver.threads, interleaver.found = threads, accesses(threads)
    interleaver.varying, interleaver.expanded = {threads.loop_var}, {}
    cdef Access first
    for data, found in interleaver.found.items():
        first = found[0]
        if first.declared_in is None and any([access.is_write for access in found]):
            if not owning_loops(Prover(), found, frames_between(None, first.frame)[:1]):
                return threads
            interleaver.varying.add(data)
    interleaver.find_what_varies()
    return interleaver.interleaved(threads.body)


cdef class Injector(Mutator):
    cdef bint skips(self, Node node) noexcept:
        return not node.flags & HAS_THREAD_BINDING and not contains(node, ATTR_STMT)

    cdef Stmt stmt(self, Stmt node):
        node = <Stmt>self.children(node)
        cdef For threads = as_thread_loop(node)
        return node if threads is None else interleave(threads)


def inject_virtual_threads(PrimFunc func not None):
    """Expects block-free IR, with its views lowered."""
    if not func.flags & HAS_THREAD_BINDING and not contains(func, ATTR_STMT):
        return func
    return Injector()(resolve_lets(func))
