"""Finds which statements of a sequence use each buffer, and gives it a scope over just those."""

from tensorir._core.ir.build cimport sequence, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Visitor


cdef class Lifetime:
    """Positions in a sequence."""

    def __init__(self, Py_ssize_t first, Py_ssize_t last):
        self.first, self.last = first, last


cdef inline bint may_name_memory(Node node) noexcept:
    if node.tag == VAR:
        return (<Var>node).dtype.is_handle
    return not is_expr(node) or contains(node, BUFFER) or contains(node, CALL)


cdef class UseFinder(Visitor):
    cdef dict found
    cdef Py_ssize_t position

    cdef int note(self, Node name) except -1:
        cdef Lifetime lifetime = self.found.get(name)
        if lifetime is None:
            self.found[name] = Lifetime(self.position, self.position)
        else:
            lifetime.last = self.position
        return 0

    cdef int visit(self, Node node) except -1:
        return Visitor.visit(self, node) if may_name_memory(node) else 0

    cdef int enter(self, Node node) except -1:
        if node.tag == BUFFER:
            self.note(node)
            self.note((<Buffer>node).data)
            if contains(node, BUFFER_LOAD):
                for part in (*node.shape, *node.strides, node.elem_offset):
                    self.visit(part)
        elif node.tag == VAR:
            self.note(node)
        else:
            self.visit_children(node)
        return 0


cdef dict lifetimes(object parts):
    """For each buffer and each pointer that the statements use."""
    cdef UseFinder finder = UseFinder.__new__(UseFinder)
    finder.found = {}
    for part in parts:
        finder.seen.clear()
        finder.visit(part)
        finder.position += 1
    return finder.found


def beginning(tuple scope):
    return (<Lifetime>scope[0]).first


cdef Stmt nested(tuple parts, list scopes):
    """The sequence, where each (lifetime, statement) has those parts as the statement's body.

    Scopes nest, so lifetimes that overlap share the extent of them all, the earlier outside.
    """
    scopes = sorted(scopes, key=beginning)
    cdef list result = []
    cdef Py_ssize_t done = 0, start = 0, stop, first, last
    cdef Stmt inner
    while start < len(scopes):
        first = last = beginning(scopes[start])
        stop = start
        while stop < len(scopes) and (<Lifetime>scopes[stop][0]).first <= last:
            last = max(last, (<Lifetime>scopes[stop][0]).last)
            stop += 1
        inner = sequence(parts[first:last + 1])
        for _, header in reversed(scopes[start:stop]):
            inner = with_body(header, inner)
        result += [*parts[done:first], inner]
        done, start = last + 1, stop
    return sequence([*result, *parts[done:]])
