"""`PrimFunc.specialize`: fixes scalar parameters and symbolic sizes."""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr, cast, const, fold, logical_not
from tensorir._core.ir.traverse cimport Mutator

from collections.abc import Mapping

from tensorir._core.analysis.signature import call_variables
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.buffers import strides_of


cdef class Specializer(Mutator):
    """Substitutes, and folds what that makes constant."""

    cdef dict values
    cdef unsigned long long target_bits

    cdef fix(self, Var var, value):
        cdef Expr expr
        if isinstance(value, (int, float)):
            expr = const(value, var.dtype)
        else:
            expr = as_expr(value)
            if expr.tag == INT_IMM or expr.tag == FLOAT_IMM:
                expr = const(expr, var.dtype)
        if expr.dtype is not var.dtype:
            raise IRTypeError(f"{var.name} is {var.dtype}, so it cannot become a {expr.dtype}")
        if isinstance(var, SizeVar) and expr.tag == INT_IMM and expr.value < 0:
            raise IRValueError(f"{var.name} is a size, so it cannot be {expr.value}")
        if self.values.setdefault(var, expr) is not expr:
            raise IRValueError(f"{var.name} cannot be both {self.values[var]!r} and {expr!r}")
        self.target_bits |= var.var_bits

    cdef Expr expr(self, Expr node):
        if not node.var_bits & self.target_bits:
            return node
        if node.tag == VAR:
            return self.values.get(node, node)
        cdef Expr new = <Expr>self.children(node)
        if new is node:
            return node
        if ADD <= new.tag <= OR:
            return fold(new.tag, (<Binary>new).a, (<Binary>new).b)
        if new.tag == CAST:
            return cast(new.dtype, (<Cast>new).value)
        return logical_not((<Not>new).a) if new.tag == NOT else new

    cdef Buffer buffer(self, Buffer node):
        return <Buffer>self.children(node)

    cdef Stmt stmt(self, Stmt node):
        cdef Stmt new = <Stmt>self.children(node)
        if node.tag == ATTR_STMT:
            return new.replace(node=self.attribute(node.node))
        if getattr(node, "annotations", None):
            return new.replace(annotations=self.attribute(node.annotations))
        return new

    cdef attribute(self, value):
        if isinstance(value, Mapping):
            return {key: self.attribute(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return [self.attribute(item) for item in value]
        return self.visit(value) if isinstance(value, Node) else value


cdef list paired_sizes(Buffer declared, given):
    """(what it is, the declared size, the given size) for each size of a parameter."""
    if not isinstance(given, Buffer):
        raise IRTypeError(f"specialize {declared.name} with a Buffer, not {type(given).__name__}")
    if given.dtype is not declared.dtype:
        raise IRTypeError(f"{declared.name} holds {declared.dtype}, not {given.dtype}")
    if len(given.shape) != len(declared.shape):
        raise IRValueError(
            f"{declared.name} has {len(declared.shape)} axes, not {len(given.shape)}"
        )
    pairs = [("an extent", old, new) for old, new in zip(declared.shape, given.shape)]
    if declared.strides or given.strides:
        pairs += [("a stride", *pair) for pair in zip(strides_of(declared), strides_of(given))]
    pairs.append(("the offset", declared.elem_offset, given.elem_offset))
    return [(f"{what} of {declared.name}", old, new) for what, old, new in pairs]


def specialize(PrimFunc func not None, param_map):
    """`func` with each variable in `param_map` fixed.

    A buffer parameter, or its handle, maps to a Buffer, whose sizes its symbolic ones become. A
    scalar parameter or a size maps to a value. Fixed scalars leave the parameter list.
    """
    if not isinstance(param_map, Mapping):
        raise IRTypeError(f"specialize takes a dict, not {type(param_map).__name__}")
    cdef Specializer specializer = Specializer.__new__(Specializer)
    specializer.values = {}
    cdef dict buffers = func.buffer_map
    cdef set scalars = call_variables(func) - buffers.keys()
    buffers.update({buffer: buffer for buffer in buffers.values()})
    cdef list sizes = []
    for key, value in param_map.items():
        if key in buffers:
            sizes += paired_sizes(buffers[key], value)
        elif key in scalars:
            specializer.fix(key, value)
        else:
            raise IRValueError(f"{key!r} is no parameter of this function, nor a size of one")
    for _, declared, given in sizes:
        if declared in scalars and declared is not given:
            specializer.fix(declared, given)
    for what, declared, given in sizes:
        fixed = specializer.visit(declared)
        if not (fixed == given):
            raise IRValueError(f"{what} is {fixed!r}, not {given!r}")

    kept = [
        (param, buffer) for param, buffer in zip(func.params, func.param_buffers)
        if param not in specializer.values
    ]
    return func.replace(
        params=[param for param, _ in kept],
        param_buffers=[buffer and specializer.visit(buffer) for _, buffer in kept],
        body=specializer.visit(func.body),
        attrs=specializer.attribute(func.attrs),
    )
