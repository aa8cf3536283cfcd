"""Finds every place whose content could change what a Python function does.

It follows the names in the function's bytecode to their values, and those to the values that they
hold. A value whose changes cannot be seen that way, such as a clock or an array, is *volatile*.
"""

import collections
import dis
import enum
import functools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tensorir._core.ir.dtype import DataType
from tensorir._core.ir.nodes import Node
from tensorir._core.runtime.dispatch import ABSENT, Dispatcher, Guards

MAX_GUARDS = 5_000  # checking more takes as long as tracing again

# What these packages export depends on its arguments alone, but for the names below.
_PURE_PACKAGES = frozenset(
    ["_functools", "_operator", "builtins", "cmath", "functools", "itertools", "math", "ml_dtypes",
     "numpy", "operator", "tensorir", "typing"]
)  # fmt: skip
_IMPURE_NAMES = frozenset(
    ["__import__", "eval", "exec", "fromfile", "fromregex", "genfromtxt", "globals", "input",
     "load", "loadtxt", "memmap", "open", "random"]
)  # fmt: skip
_IMMUTABLE = (
    type(None), type(...), type(NotImplemented), int, float, complex, str, bytes, range,
    np.number, np.bool_, np.dtype, np.ufunc, enum.Enum, DataType, Node,
    type(collections.namedtuple("Pair", "first").first),  # type: ignore[attr-defined]
)  # fmt: skip
# Objects that never change, but hold others.
_PARTS = {
    slice: ("start", "stop", "step"),
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
_IS_PYTHON_CLASS = 1 << 9  # Py_TPFLAGS_HEAPTYPE, unless the next one is set too
_IS_IMMUTABLE_CLASS = 1 << 8


class VolatileError(Exception):
    """Its message names a value whose changes cannot be watched."""


def guards_for(roots: Iterable[tuple[str, Any]]) -> Guards:
    """Guards that hold for as long as these named values, and all that they use, stay the same."""
    guards = Guards()
    pending, seen = list(roots), {}
    while pending:
        name, value = pending.pop()
        if value is not ABSENT and not isinstance(value, _IMMUTABLE) and id(value) not in seen:
            seen[id(value)] = value
            pending += _watch(guards, name, value)
            if len(seen) + len(guards) > MAX_GUARDS:
                raise VolatileError(f"{name}, which holds too many values")
    return guards


def _watch(guards: Guards, name: str, value: Any) -> Iterable[tuple[str, Any]]:
    """Adds the guards of `value` itself, and gives the values that it holds or uses."""
    kind = type(value)
    if _is_pure_export(value):
        return []
    if kind is types.FunctionType:
        return _watch_function(guards, value)
    if isinstance(value, Dispatcher):
        return [(name, value.__wrapped__)]  # type: ignore[attr-defined]
    if kind in _PARTS:
        parts = [getattr(value, part) for part in _PARTS[kind]]
    elif kind is types.BuiltinMethodType and not isinstance(
        value.__self__, types.ModuleType | None
    ):
        parts = [value.__self__]
    elif kind in (tuple, frozenset):
        parts = list(value)
    elif kind in (list, set):
        parts = list(guards.items(value))
    elif kind is dict:
        parts = [*guards.items(value), *guards.items(value.values())]
    elif isinstance(value, type) and _is_python_class(value):
        guards.items(vars(value).values())
        parts = [*value.__bases__, *(v for n, v in vars(value).items() if _is_behaviour(n, v))]
    elif isinstance(value, tuple) and not hasattr(value, "__dict__"):
        parts = [kind, *value]
    elif _is_plain_object(value):
        parts = [guards.attribute(value, "__dict__"), guards.attribute(value, "__class__")]
    else:
        raise VolatileError(f"{name}, of type {kind.__name__}")
    return [(name, part) for part in parts]


def _watch_function(guards: Guards, function: Any) -> Iterator[tuple[str, Any]]:
    code = guards.attribute(function, "__code__")
    for part in ("__defaults__", "__kwdefaults__"):
        if getattr(function, part):
            yield f"a default of {function.__name__}", guards.attribute(function, part)
    if vars(function):
        yield f"an attribute of {function.__name__}", vars(function)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for scope, name, *attributes in _references(code):
        if scope == "import":
            if not _is_pure_name(name):
                raise VolatileError(f"the module {name}, which it imports")
            continue
        if scope == "cell":
            if name not in cells:
                continue  # one of its own variables
            value = guards.attribute(cells[name], "cell_contents")
        elif (value := guards.entry(function.__globals__, name)) is ABSENT:
            value = function.__builtins__.get(name, ABSENT)
        yield _follow(guards, name, value, attributes)


def _follow(guards: Guards, name: str, value: Any, attributes: list[str]) -> tuple[str, Any]:
    """Narrows `a.b.c` to its end, so that the rest of a large `a` need not be watched."""
    for attribute in attributes:
        if isinstance(value, types.ModuleType) and _is_pure_name(value.__name__):
            if impure := _IMPURE_NAMES.intersection(attributes):
                raise VolatileError(f"{name}.{min(impure)}")
            break
        is_stored = (isinstance(value, types.ModuleType) or _is_plain_object(value)) and (
            attribute in vars(value)
            and not hasattr(getattr(type(value), attribute, None), "__get__")
        )
        if not is_stored:
            break
        name, value = f"{name}.{attribute}", guards.attribute(value, attribute)
    return name, value


@functools.lru_cache(maxsize=1024)
def _references(code: types.CodeType) -> frozenset[tuple[str, ...]]:
    """Each outside name that the code or its lambdas read, as (scope, name, *attributes)."""
    scopes = {
        "LOAD_GLOBAL": "global", "LOAD_NAME": "global", "LOAD_FROM_DICT_OR_GLOBALS": "global",
        "LOAD_DEREF": "cell", "LOAD_CLASSDEREF": "cell", "LOAD_FROM_DICT_OR_DEREF": "cell",
        "IMPORT_NAME": "import",
    }  # fmt: skip
    chains: list[list[str]] = []
    is_in_chain = False
    for step in dis.get_instructions(code):
        if step.opname in scopes:
            chains.append([scopes[step.opname], step.argval])
            is_in_chain = True
        elif is_in_chain and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1].append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            is_in_chain = False
    inner = [_references(item) for item in code.co_consts if isinstance(item, types.CodeType)]
    return frozenset(map(tuple, chains)).union(*inner)


def _is_pure_name(dotted: str) -> bool:
    parts = dotted.split(".")
    return parts[0] in _PURE_PACKAGES and _IMPURE_NAMES.isdisjoint(parts)


def _is_pure_export(value: Any) -> bool:
    if isinstance(value, types.ModuleType):
        return _is_pure_name(value.__name__)
    if value is types.SimpleNamespace:
        return True
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    return (
        isinstance(module, str)
        and isinstance(name, str)
        and _is_pure_name(f"{module}.{name}")
        and getattr(sys.modules.get(module), name, None) is value
    )


def _is_python_class(kind: type) -> bool:
    return kind.__flags__ & (_IS_PYTHON_CLASS | _IS_IMMUTABLE_CLASS) == _IS_PYTHON_CLASS


def _is_plain_object(value: Any) -> bool:
    """Whether its whole state is in its `__dict__`."""
    return hasattr(value, "__dict__") and all(
        kind in (object, types.SimpleNamespace)
        or (
            _is_python_class(kind)
            and not vars(kind).get("__slots__")
            and not {"__new__", "__getattribute__"} & vars(kind).keys()
        )
        for kind in type(value).__mro__
    )


def _is_behaviour(name: str, member: Any) -> bool:
    """Leaves out what Python keeps in a class for itself."""
    is_special = name.startswith("__") or name == "_abc_impl"
    is_method = isinstance(member, (types.FunctionType, Dispatcher, *_PARTS))
    return not is_special or (is_method and name != "__repr__")
