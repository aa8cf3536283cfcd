"""Checks the pointers that one function of a module passes to another.

A callee trusts its buffers as it trusts those from Python: they have their declared size, and one
that is written overlaps no other.
"""

from tensorir._core.analysis.access cimport conjunction
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold, logical_not
from tensorir._core.ir.ops cimport AS_DATA
from tensorir._core.ir.traverse cimport Mutator, substitute
from tensorir._core.passes.bounds cimport allocated_bytes, byte_span, capacity_of, checked
from tensorir._core.passes.pointers cimport Origin, origin_of, parameter_origins

import itertools

from tensorir._core.analysis.usage import parameter_usage
from tensorir._core.errors import UnsupportedError
from tensorir._core.ir.module import IRModule
from tensorir._core.passes.views import lower_views


cdef class Argument:
    """The bytes of the caller's memory that a callee's buffer covers."""

    cdef Py_ssize_t position
    cdef str name
    cdef Var data
    cdef Expr start, stop, is_empty, is_valid
    cdef bint is_written


cdef class CallChecker(Mutator):
    cdef object module
    cdef dict origins, capacities, usages

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, GLOBAL_VAR)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == LET_STMT and node.var.dtype.is_handle:
            self.origins[node.var] = origin_of(node.value, self.origins)
        elif node.tag == ALLOCATE:
            self.capacities[node.buffer_var] = allocated_bytes(<Allocate>node)
        elif node.tag == BLOCK:
            self.capacities.update({b.data: capacity_of(b) for b in node.alloc_buffers})
        return <Stmt>self.children(node)

    cdef list arguments(self, Call node, str name):
        cdef PrimFunc callee = self.module[name]
        if name not in self.usages:
            self.usages[name] = parameter_usage(callee)
        cdef dict scalars = {
            param: call(arg.dtype, AS_DATA, (arg,)) if (<Expr>arg).tag != INT_IMM else arg
            for param, arg in zip(callee.params, node.args) if param.dtype.is_integer
        }
        cdef list found = []
        cdef Argument argument
        cdef Origin origin
        for position, buffer in enumerate(callee.param_buffers):
            if buffer is None:
                continue
            buffer = substitute(buffer, scalars)
            origin = origin_of(node.args[position], self.origins)
            if origin is None or ((<Node>buffer).flags | origin.count.flags) & HAS_EFFECT:
                raise UnsupportedError(
                    f"cannot tell which memory {name} gets for {buffer.name}: pass a buffer's "
                    "data, T.address_of or access_ptr, and name the results of calls with lets"
                )
            argument = Argument.__new__(Argument)
            argument.position, argument.name, argument.data = position, buffer.name, origin.data
            argument.start, argument.stop = origin.offset(), origin.offset() + byte_span(buffer)
            argument.is_empty = logical_not(conjunction([e > 0 for e in buffer.shape]))
            argument.is_written = self.usages[name][position][0]
            argument.is_valid = conjunction(
                [part >= 0 for part in (*buffer.shape, *buffer.strides, buffer.elem_offset)]
            )
            found.append(argument)
        return found

    cdef Expr expr(self, Expr node):
        node = Mutator.expr(self, node)
        if node.tag != CALL or not isinstance(node.op, GlobalVar):
            return node
        cdef str name = node.op.name_hint
        cdef list args = list(node.args), found = self.arguments(<Call>node, name)
        cdef Argument a, b
        for a in found:
            inside = a.start >= 0
            if a.data in self.capacities:  # a bare pointer is the caller's promise
                inside = fold(AND, inside, a.stop <= self.capacities[a.data])
            args[a.position] = checked(
                args[a.position], fold(AND, a.is_valid, fold(OR, a.is_empty, inside)), "IndexError",
                f"the buffer {a.name} of {name} reaches outside {a.data.name}",
            )
        for a, b in itertools.combinations(found, 2):
            if a.data is b.data and (a.is_written or b.is_written):
                apart = a.is_empty | b.is_empty | (a.stop <= b.start) | (b.stop <= a.start)
                args[a.position] = checked(
                    args[a.position], apart, "ValueError",
                    f"the buffers {a.name} and {b.name} of {name} overlap, and it writes one",
                )
        return call(node.dtype, node.op, tuple(args))


def check_calls(module):
    """The module with a run-time check on each pointer, which `insert_checks` may then prove."""
    cdef CallChecker checker
    cdef PrimFunc func
    cdef dict functions = dict(module.named_functions()), usages = {}
    for name, func in module.named_functions():
        if contains(func, GLOBAL_VAR):
            func = lower_views(resolve_lets(func))
            checker = CallChecker.__new__(CallChecker)
            checker.module, checker.usages = module, usages
            checker.origins = parameter_origins(func)
            checker.capacities = {b.data: capacity_of(b) for b in func.buffer_map.values()}
            functions[name] = checker.visit(func)
    return IRModule(functions, module.attrs)
