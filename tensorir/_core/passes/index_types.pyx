"""Gives every shape, loop, block variable and index of a function one integer type.

Index arithmetic is exact, so its type can change freely. Data arithmetic wraps, so it keeps its
type, and a converted variable is cast back where data uses it.
"""

from tensorir._core.ir.build cimport binary, call, cast_node, not_node, select, span_of
from tensorir._core.ir.dtype cimport INT32, INT64, DataType, as_dtype
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport CHECKED, IF_THEN_ELSE_OP, LIKELY
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.ir.traverse cimport Mutator, find, uses_any, variables

import math

from tensorir._core.errors import IRTypeError, IRValueError


cdef class Normalizer(Mutator):
    """`visit` keeps an expression's type, `index` converts it, and `condition` its comparisons."""

    cdef DataType dtype
    cdef dict converted  # old variable -> new variable
    cdef dict index_lets  # a let variable that stands for its value -> that value
    cdef set data_lets
    cdef dict indices, conditions

    def __init__(self, dtype):
        self.dtype = as_dtype(dtype)
        if not self.dtype.is_signed or self.dtype.lanes != 1:
            raise IRTypeError(f"an index type must be a signed scalar integer, not {self.dtype}")
        self.converted = {}
        self.index_lets = {}
        self.data_lets = set()
        self.indices = {}
        self.conditions = {}

    cdef convert_variables(self, PrimFunc func):
        cdef list found = [loop.loop_var for loop in find(func, For)]
        found += [axis.var for axis in find(func, IterVar)]
        for buffer in find(func, Buffer):
            for size in (*buffer.shape, *buffer.strides, buffer.elem_offset):
                if not size.is_data:
                    found += variables(size)
        lets = {let.var for let in find(func, LetStmt) + find(func, Let)}
        for var in found:
            if var.dtype.is_integer and var not in lets and var not in self.converted:
                is_done = var.dtype is self.dtype
                self.converted[var] = var if is_done else var.replace(dtype=self.dtype)

    cdef bint is_data(self, Expr node) except -1:
        return node.flags & IS_DATA or uses_any(node, self.data_lets)

    cdef int require_fit(self, number, str what) except -1:
        if not self.dtype.fits(number):
            raise IRValueError(f"{self.dtype} is too narrow an index type for {what} {number}")
        return 0

    # ---- Indices

    cpdef Expr index(self, Expr node):
        if needs_deep_stack(node):
            return run_on_deep_stack(self.index, (node,))
        if node not in self.indices:
            self.indices[node] = (
                self.cast_index(node) if self.is_data(node) else self.exact_index(node)
            )
        return self.indices[node]

    cdef tuple all_indices(self, tuple nodes):
        return tuple([self.index(node) for node in nodes])

    cdef Expr exact_index(self, Expr node):
        if node.tag == INT_IMM:
            self.require_fit(node.value, "the constant")
            return IntImm(self.dtype, node.value)
        if node in self.converted:
            return self.converted[node]
        if node in self.index_lets:
            return self.index(self.index_lets[node])
        if node.tag == CAST and node.value.dtype.is_integer:
            return self.index(node.value)
        if is_arithmetic(node):
            return binary(node.tag, self.index(node.a), self.index(node.b))
        if node.tag == RAMP:
            return Ramp(self.index(node.base), self.index(node.stride), node.lanes)
        if node.tag == BROADCAST:
            return Broadcast(self.index(node.value), node.lanes)
        if node.tag == SELECT:
            return select(
                self.condition(node.condition),
                self.index(node.true_value), self.index(node.false_value),
            )
        if node.tag != CALL or not node.op.is_elementwise:
            return self.cast_index(node)
        cdef tuple args = node.args
        if node.op is IF_THEN_ELSE_OP:
            args = (self.condition(args[0]), *self.all_indices(args[1:]))
        elif node.op is CHECKED:
            args = (self.index(args[0]), self.condition(args[1]), *args[2:])
        else:
            args = self.all_indices(args)
        return call(self.dtype.with_lanes(node.dtype.lanes), node.op, args)

    cdef Expr cast_index(self, Expr node):
        """An index whose own arithmetic must stay in its type."""
        cdef DataType wanted = self.dtype.with_lanes(node.dtype.lanes)
        cdef Expr value = self.visit(node)
        if wanted.holds(node.dtype) or (wanted.bits >= 32 and not self.is_data(node)):
            return cast_node(wanted, value)
        # Wrapping could bring an index that is out of bounds back into them.
        fits = value <= wanted.highest
        if node.dtype.is_signed:
            fits &= value >= wanted.lowest
        message = f"an index does not fit in {self.dtype}"
        return cast_node(wanted, Call(node.dtype, CHECKED, (value, fits, "IndexError", message)))

    cpdef Expr condition(self, Expr node):
        if node is None:
            return None
        if needs_deep_stack(node):
            return run_on_deep_stack(self.condition, (node,))
        if node not in self.conditions:
            self.conditions[node] = self.exact_condition(node)
        return self.conditions[node]

    cdef Expr exact_condition(self, Expr node):
        if node.tag == AND or node.tag == OR:
            return binary(node.tag, self.condition(node.a), self.condition(node.b))
        if node.tag == NOT:
            return not_node(self.condition(node.a))
        if is_call(node, LIKELY):
            return call(node.dtype, LIKELY, (self.condition(node.args[0]),))
        if node in self.index_lets:
            return self.condition(self.index_lets[node])
        if is_comparison(node) and node.a.dtype.is_integer and not self.is_data(node):
            if uses_any(node, self.converted) or uses_any(node, self.index_lets):
                return binary(node.tag, self.index(node.a), self.index(node.b))
        return self.visit(node)

    # ---- Everything else

    cdef Var binder(self, Var node):
        return self.converted.get(node, node)

    cdef note_let(self, Var var, Expr value):
        if self.is_data(value):
            self.data_lets.add(var)
        elif var.dtype.is_integer or var.dtype.is_bool:
            self.index_lets[var] = value

    cdef Expr expr(self, Expr node):
        if node.tag == VAR:
            return cast_node(node.dtype, self.binder(node))
        if node.tag == CAST and node.value in self.converted:
            if node.value.dtype is INT32 or node.value.dtype is INT64:
                return cast_node(node.dtype, self.converted[node.value])
        elif node.tag == BUFFER_LOAD:
            return BufferLoad(
                self.visit(node.buffer), self.all_indices(node.indices),
                self.condition(node.predicate),
            )
        elif node.tag == SELECT:
            return select(
                self.condition(node.condition),
                self.visit(node.true_value), self.visit(node.false_value),
            )
        elif is_call(node, IF_THEN_ELSE_OP):
            args = (self.condition(node.args[0]), *self.visit_all(node.args[1:]))
            return call(node.dtype, IF_THEN_ELSE_OP, args)
        elif node.tag == LET:
            self.note_let(node.var, node.value)
        return Mutator.expr(self, node)

    cdef Buffer buffer(self, Buffer node):
        cdef tuple shape = self.all_indices(node.shape)
        if all([isinstance(extent, IntImm) for extent in shape]):
            size = math.prod([extent.value for extent in shape])
            self.require_fit(size, f"buffer {node.name}, whose size is")
        strides, offset = self.all_indices(node.strides), self.index(node.elem_offset)
        if offset is node.elem_offset and all([
            new is old for new, old in zip(shape + strides, node.shape + node.strides)
        ]):
            return node
        return node.replace(shape=shape, strides=strides, elem_offset=offset)

    cdef Node children(self, Node node):
        if node.tag == RANGE:
            return span_of(self.index(node.min), self.index(node.extent))
        return Mutator.children(self, node)

    cdef Stmt stmt(self, Stmt node):
        """Converts the fields that are indices or conditions, and visits the rest."""
        if node.tag == LET_STMT:
            self.note_let(node.var, node.value)
        cdef dict changes = {}
        cdef int slot
        for slot in range(layouts[node.tag].count):
            old = <object>slots(node)[slot]
            name = fields_of(node)[slot].name
            items = old if type(old) is tuple else (old,)
            if name in INDEX_FIELDS:
                new = self.all_indices(items)
            elif name in CONDITION_FIELDS:
                new = (self.condition(old),)
            elif name == "loop_var":
                new = (self.binder(old),)
            elif name == "node" and isinstance(old, (Var, IterVar, Buffer)):
                new = (self.binder(old) if isinstance(old, Var) else self.visit(old),)
            elif layouts[node.tag].roles[slot] <= BINDER:
                new = self.visit_all(items)
            else:
                continue
            if any([after is not before for after, before in zip(new, items)]):
                changes[name] = new if type(old) is tuple else new[0]
        return node.replace(**changes) if changes else node


cdef frozenset INDEX_FIELDS = frozenset(["min", "extent", "extents", "indices", "iter_values"])
cdef frozenset CONDITION_FIELDS = frozenset(["condition", "predicate"])


def normalize_index_types(PrimFunc func not None, dtype):
    """`func` with its indices in `dtype`, which must hold its constants and buffer sizes."""
    cdef Normalizer normalizer = Normalizer(dtype)
    normalizer.convert_variables(func)
    return normalizer.visit(func)


def index_as(dtype, Expr index not None):
    """`index` with all its arithmetic in `dtype`, so that a wide type keeps it exact in data."""
    return Normalizer(dtype).index(index)
