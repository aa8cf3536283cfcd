"""Finding a stage's body by calling its function, and the stages that it depends on."""

from tensorir._core.ir.build cimport int_imm, new_var
from tensorir._core.ir.dtype cimport INT32
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport as_expr
from tensorir._core.ir.traverse cimport children_of, find

import inspect
from contextvars import ContextVar
from types import FunctionType

import numpy

from tensorir._core.errors import IRTypeError, IRValueError, LimitError

# True while a stage's function runs. There an expression may use the stage's indices, so indexing
# and arithmetic must give expressions and not new tensors.
in_stage_body = ContextVar("in_stage_body", default=False)

cdef int TAKES_REST = inspect.CO_VARARGS


def as_shape(shape, name):
    sizes = shape if isinstance(shape, (tuple, list)) else (shape,)
    return tuple([as_extent(size, name) for size in sizes])


cdef Expr as_extent(size, name):
    if type(size) is int and 0 <= size <= INT32.highest:
        return int_imm(INT32, size)
    if not isinstance(size, Expr) and isinstance(size, numpy.integer):
        return as_extent(int(size), name)
    if type(size) is int and size >= 2**63:
        raise LimitError(f"the extent {size} of {name} is past int64")
    cdef Expr extent = as_expr(size)
    if not extent.dtype.is_integer or extent.dtype.lanes != 1:
        raise IRTypeError(f"each extent of {name} must be an integer, not {size!r}")
    if extent.tag == INT_IMM and (<IntImm>extent).number < 0:
        raise IRValueError(f"{name} cannot have the extent {extent.value}")
    if contains(extent, PRODUCER_LOAD):
        raise IRValueError(f"the shape of {name} cannot depend on a tensor's elements: use te.var")
    return extent


def element(tensor, tuple indices):
    """`tensor[indices]`."""
    cdef ProducerLoad node = <ProducerLoad>blank(PRODUCER_LOAD)
    node.producer = tensor
    node.indices = tuple([as_expr(index) for index in indices])
    return seal(node)


def tensors_read(nodes):
    """Each one once, in order."""
    return tuple({
        (<ProducerLoad>load).producer: None
        for node in nodes for load in find(<Node?>node, ProducerLoad)
    })


def trace(function, tuple shape, varargs_names, name):
    """An index for each axis, and the values that `function` gives for them."""
    cdef list names = index_names(function, len(shape), varargs_names, name)
    cdef tuple indices = tuple([
        new_var(names[axis] if axis < len(names) else f"i{axis}", (<Expr?>shape[axis]).dtype)
        for axis in range(len(shape))
    ])
    token = in_stage_body.set(True)
    try:
        result = function(*indices[:len(names)])
    finally:
        in_stage_body.reset(token)
    values = result if isinstance(result, (tuple, list)) else (result,)
    if result is None or not values:
        raise IRValueError(f"the function of {name} must return a value")
    return indices, tuple([as_body(value, name) for value in values])


cdef Expr as_body(value, name):
    cdef Expr body = as_expr(value)
    if contains(body, REDUCE) and any([contains(part, REDUCE) for part in children_of(body)]):
        raise IRValueError(
            f"a reduction must be the whole body of {name}: "
            "give it a compute of its own, and use that tensor here"
        )
    return body


cdef tuple parameters_of(function):
    """The names of the positional parameters, how many are needed, and whether *args follows."""
    if type(function) is not FunctionType:  # for which inspect.signature would be slow
        call = getattr(type(function), "__call__", None)
        if type(call) is FunctionType and not hasattr(function, "__signature__"):
            names, needed, takes_rest = parameters_of(call)
            return names[1:], needed - 1, takes_rest
        given = inspect.signature(function).parameters.values()
        positional = [p for p in given if p.kind <= p.POSITIONAL_OR_KEYWORD]
        needed = sum([p.default is p.empty for p in positional])
        takes_rest = any([p.kind is p.VAR_POSITIONAL for p in given])
        return [p.name for p in positional], needed, takes_rest
    code = function.__code__
    needed = code.co_argcount - len(function.__defaults__ or ())
    return code.co_varnames[:code.co_argcount], needed, code.co_flags & TAKES_REST


cdef list index_names(function, Py_ssize_t ndim, varargs_names, name):
    if not callable(function):
        raise IRTypeError(f"{name} needs a function of its indices, not {type(function).__name__}")
    parameters, needed, takes_rest = parameters_of(function)
    if needed > ndim:
        raise IRValueError(f"{name} has {ndim} axes, but its function takes {needed} indices")
    cdef list names = list(parameters[:ndim])
    if not takes_rest:
        return names
    rest = [f"i{axis}" for axis in range(len(names), ndim)]
    if varargs_names is not None and len(varargs_names) != len(rest):
        raise IRValueError(f"{name} needs {len(rest)} varargs_names, not {len(varargs_names)}")
    return names + [str(given) for given in varargs_names or rest]


def stages_behind(tensors):
    """The operations that `tensors` come from, each after those that it reads."""
    cdef list order = [], path = [], unread = [iter(tensors)]
    cdef set seen = set()
    while unread:
        tensor = next(unread[-1], None)
        if tensor is None:
            unread.pop()
            if path:
                order.append(path.pop())
        elif tensor.op not in seen:
            seen.add(tensor.op)
            path.append(tensor.op)
            unread.append(iter(tensor.op.input_tensors))
    return order
