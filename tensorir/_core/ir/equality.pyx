"""Structural equality and hashing: names do not count, and bound variables pair up."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack

import zlib
from collections.abc import Mapping

from tensorir._core.errors import IRValueError
from tensorir._core.ir.module import IRModule


cdef list compared_fields(Node node):
    """(name, value, is_binder) of each field that counts, with the binders first."""
    cdef list binders = [], others = []
    cdef int index
    for index, field in enumerate(fields_of(node)):
        if layouts[node.tag].roles[index] == BINDER:
            binders.append((field.name, <object>slots(node)[index], True))
        elif layouts[node.tag].roles[index] != LABEL and not field.name.startswith("declared_"):
            others.append((field.name, <object>slots(node)[index], False))
    if node.tag == INT_IMM or node.tag == FLOAT_IMM:
        others.append(("value", (<IntImm>node).number, False))
    return binders + others


cdef inline bint owns_its_binders(Node node) noexcept:
    """An IterVar binds its variable only if it is itself being defined."""
    return node.tag != ITER_VAR


cdef list defined_in(Node node):
    """The variables that start a new life here. Sibling statements may share them."""
    if node.tag == BLOCK:
        axes, buffers = (<Block>node).iter_vars, (<Block>node).alloc_buffers
        return [axis.var for axis in axes] + [buffer.data for buffer in buffers]
    if node.tag == LET or node.tag == LET_STMT or node.tag == FOR or node.tag == ALLOCATE:
        return [<object>slots(node)[1]]
    return []


cdef class Comparison:
    cdef dict forward, backward
    cdef set equal_pairs
    cdef bint map_free_vars
    cdef list path  # from the first difference outwards
    cdef tuple difference

    def __init__(self, bint map_free_vars):
        self.forward, self.backward, self.equal_pairs, self.path = {}, {}, set(), []
        self.map_free_vars = map_free_vars

    cdef bint differ(self, a, b) except -1:
        if self.difference is None:
            self.difference = (a, b)
        return False

    cpdef bint equal(self, a, b, bint defining) except -1:
        if isinstance(a, Node) and isinstance(b, Node):
            return self.nodes(<Node>a, <Node>b, defining) or self.differ(a, b)
        if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
            if len(a) != len(b):
                return self.differ(a, b)
            return self.parts([(f"[{i}]", a[i], b[i], defining) for i in range(len(a))])
        if isinstance(a, IRModule) and isinstance(b, IRModule):
            return self.equal((dict(a.named_functions()), a.attrs),
                              (dict(b.named_functions()), b.attrs), False)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            if a.keys() != b.keys():
                return self.differ(a, b)
            return self.parts([(f"[{key!r}]", a[key], b[key], False) for key in a])
        if isinstance(a, Node) or isinstance(b, Node):
            return self.differ(a, b)
        return a is b or a == b or (a != a and b != b) or self.differ(a, b)

    cdef bint parts(self, list parts) except -1:
        for step, a, b, defining in parts:
            if not self.equal(a, b, defining):
                self.path.append(step)
                return False
        return True

    cdef bint nodes(self, Node a, Node b, bint defining) except -1:
        if a.tag != b.tag:
            return False
        if a.tag == VAR:
            return self.variables(<Var>a, <Var>b, defining)
        if (a is b and not contains(a, VAR)) or (id(a), id(b)) in self.equal_pairs:
            return True
        if needs_deep_stack(a):
            return run_on_deep_stack(self.equal, (a, b, defining))
        cdef list parts = []
        if a.tag == PRIM_FUNC:  # the functions of a module may share variables on one side only
            self.forward, self.backward, self.equal_pairs = {}, {}, set()
        for x, y in zip(defined_in(a), defined_in(b)):
            self.rebind(x, y)
        for (name, x, binds), (_, y, _) in zip(compared_fields(a), compared_fields(b)):
            # An attribute may introduce its subject, as "thread_extent" does.
            defines = (binds and owns_its_binders(a)) or (a.tag == ATTR_STMT and name == "node")
            parts.append(("." + name, x, y, defining or defines))
        if a.tag == BLOCK:
            for name in ("reads", "writes"):
                if getattr(a, "declared_" + name) is not None or (
                    getattr(b, "declared_" + name) is not None
                ):
                    parts.append(("." + name, getattr(a, name), getattr(b, name), False))
        if not self.parts(parts):
            return False
        if is_expr(a):
            self.equal_pairs.add((id(a), id(b)))
            self.forward[a] = b  # keeps both alive, so that their ids stay theirs
        return True

    cdef rebind(self, a, b):
        """Sibling loops may share a variable on one side only."""
        if a in self.forward or b in self.backward:
            self.forward.pop(self.backward.pop(b, None), None)
            self.backward.pop(self.forward.pop(a, None), None)
            self.equal_pairs.clear()

    cdef bint variables(self, Var a, Var b, bint defining) except -1:
        if a in self.forward or b in self.backward:
            return self.forward.get(a) is b
        if a.dtype is not b.dtype or a.type_annotation is not b.type_annotation:
            return False
        if not (defining or self.map_free_vars or a is b):
            return False
        self.forward[a] = b
        self.backward[b] = a
        return True


def structural_equal(lhs, rhs, map_free_vars=False):
    """Whether two pieces of IR are the same but for names. Floats are compared by their bits."""
    return Comparison(map_free_vars).equal(lhs, rhs, False)


def assert_structural_equal(lhs, rhs, map_free_vars=False):
    """Raises, with the path to the first difference, unless the two are structurally equal."""
    cdef Comparison comparison = Comparison(map_free_vars)
    if not comparison.equal(lhs, rhs, False):
        left, right = comparison.difference
        path = "".join(reversed(comparison.path))
        raise IRValueError(f"the two differ at <root>{path}:\n{left!r}\nagainst\n{right!r}")


cdef class Hasher:
    """Uses no string hash and no address, so that a program hashes alike in every process."""

    cdef dict known
    cdef long long variable_count

    cpdef long long value(self, item) except? -1:
        if isinstance(item, Node):
            return self.node(<Node>item)
        if isinstance(item, (list, tuple)):
            return hash(tuple([self.value(part) for part in item]))
        if isinstance(item, IRModule):
            return self.value((dict(item.named_functions()), item.attrs))
        if isinstance(item, Mapping):
            return self.value([(key, item[key]) for key in sorted(item)])
        if isinstance(item, (int, float)):
            return hash(item) if item == item else 0
        return zlib.crc32(str(getattr(item, "name", item)).encode(errors="replace"))

    cdef long long node(self, Node node) except? -1:
        if node in self.known:
            return self.known[node]
        if needs_deep_stack(node):
            return run_on_deep_stack(self.value, (node,))
        cdef list parts = [node.tag]
        if node.tag == PRIM_FUNC:
            self.known, self.variable_count = {}, 0
        if node.tag == VAR:
            self.variable_count += 1
            parts.append(self.variable_count)
        for var in defined_in(node):
            if var in self.known:
                self.known = {
                    key: old for key, old in self.known.items()
                    if isinstance(key, Var) and key is not var
                }
        for _, value, _ in compared_fields(node):
            parts.append(self.value(value))
        result = hash(tuple(parts))
        if not is_stmt(node):
            self.known[node] = result
        return result


def structural_hash(node, map_free_vars=False):
    """A hash that structurally equal IR shares."""
    cdef Hasher hasher = Hasher()
    hasher.known = {}
    return hasher.value(node)
