# cython: boundscheck=False, wraparound=False
"""The path of a `jit` call that has been seen before: find its kernel, and call that."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

import numpy

from tensorir._core.errors import IRTypeError, LimitError, TensorIRError
from tensorir._core.runtime.tensors import as_array, is_torch

cnp.import_array()

cdef enum:
    MAX_NESTING = 32
    MAX_WORDS = 48

cdef type numpy_scalar = numpy.generic
cdef set torch_types = set()  # those met so far, since asking is slow

ABSENT = object()
cdef PyObject* absent = <PyObject*>ABSENT


@cython.final
cdef class Guards:
    """Places, and the very objects that they held when a function was traced."""

    cdef list entries, attributes, containers

    def __cinit__(self):
        self.entries, self.attributes, self.containers = [], [], []

    def __len__(self):
        sizes = [len(items) for _, items in self.containers]
        return len(self.entries) + len(self.attributes) + sum(sizes)

    def entry(self, dict namespace not None, str name):
        """Watches `namespace[name]`, and returns it. Here and below, a missing one is ABSENT."""
        value = namespace.get(name, ABSENT)
        self.entries.append((namespace, name, value))
        return value

    def attribute(self, holder, str name):
        value = attribute_of(holder, name)
        self.attributes.append((holder, name, value))
        return value

    def items(self, container):
        """Watches all that iterating over `container` gives, and returns that."""
        items = tuple(container)
        self.containers.append((container, items))
        return items

    cdef bint hold(self) except -1:
        cdef tuple guard, items
        cdef PyObject* found
        cdef Py_ssize_t position
        for guard in self.entries:
            found = PyDict_GetItem(guard[0], guard[1])
            if (found if found else absent) != <PyObject*>guard[2]:
                return False
        for guard in self.attributes:
            if attribute_of(guard[0], guard[1]) is not guard[2]:
                return False
        for container, items in self.containers:
            if len(container) != len(items):
                return False
            for position, item in enumerate(container):
                if position >= len(items) or item is not items[position]:
                    return False
        return True


cdef inline object attribute_of(holder, name):
    try:
        return getattr(holder, name)
    except (AttributeError, ValueError):  # the latter from an empty cell
        return ABSENT


@cython.final
cdef class Plan:
    """How to serve one kind of call, for as long as its guards hold. With none, it serves once."""

    cdef object kernel, arrange, constants
    cdef Guards guards

    def __cinit__(self, kernel, arrange, Guards guards, constants):
        self.kernel, self.arrange, self.guards = kernel, arrange, guards
        self.constants = constants  # a key holds their addresses, which must not be reused


cdef class Dispatcher:
    """Calls its subclass's `_plan(arguments, keywords)` for each new kind of call, and keeps it.

    `_plan` may give a function in place of a Plan: that is called with the same arguments.
    """

    cdef dict plans
    cdef Py_ssize_t capacity

    def __cinit__(self):
        self.plans = {}

    def __init__(self, Py_ssize_t capacity):
        self.capacity = capacity

    def __call__(self, *arguments, **keywords):
        cdef Description call = Description.__new__(Description)
        call.add_items(arguments, 0)
        if keywords:
            call.add(keywords, 0)
        key = call.key()
        cdef Plan plan = <Plan>self.plans.get(key)
        if plan is None or not plan.guards.hold():
            made = self._plan(arguments, keywords)
            if not isinstance(made, Plan):
                return made(*arguments, **keywords)
            plan = made
            self.keep(key, plan)
        results = plan.kernel(*call.tensors)
        return results if plan.arrange is None else plan.arrange(results)

    cdef int keep(self, key, Plan plan) except -1:
        if plan.guards is not None:
            self.plans[key] = plan
        if len(self.plans) > self.capacity:
            self.plans.pop(next(iter(self.plans)), None)
        return 0


cpdef bint is_tensor(value) except -1:
    """Whether a kernel takes it at run time."""
    return isinstance(value, numpy_scalar) or hasattr(type(value), "__dlpack__")


cpdef bint is_sequence(value) except -1:
    """Whether it is a list, a tuple or a named tuple."""
    kind = type(value)
    return kind is tuple or kind is list or (
        isinstance(value, tuple) and hasattr(kind, "_fields") and not hasattr(value, "__dict__")
    )


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Description:
    """All that a trace can learn of a call's arguments, and the tensors among them.

    Each value is a word for its kind, which settles what follows, so equal keys mean equal calls.
    """

    cdef int64_t[MAX_WORDS] words  # quicker to hash and compare than objects are
    cdef Py_ssize_t count
    cdef list objects, tensors

    def __cinit__(self):
        self.objects, self.tensors = [], []

    cdef object key(self):
        words = (<char*>self.words)[:self.count * sizeof(int64_t)]
        return (words, *self.objects) if self.objects else words

    cdef inline int add_word(self, int64_t word) except -1:
        if self.count == MAX_WORDS:
            self.objects.append(word)
        else:
            self.words[self.count] = word
            self.count += 1
        return 0

    cdef inline int add_address(self, value) except -1:
        """For what lives as long as the plan does."""
        return self.add_word(<uintptr_t><PyObject*>value)

    cdef inline int add_array(self, cnp.ndarray array) except -1:
        cdef int axis
        self.add_word(array.ndim)  # which is no type's address
        self.add_word(cnp.PyArray_TYPE(array))
        for axis in range(array.ndim):
            self.add_word(array.shape[axis])
        return 0

    cdef int add(self, value, int depth) except -1:
        cdef double number
        cdef int64_t bits = 0
        if cnp.PyArray_Check(value):
            self.tensors.append(value)
            return self.add_array(<cnp.ndarray>value)
        if depth > MAX_NESTING:
            raise LimitError(f"an argument is nested over {MAX_NESTING} deep, or contains itself")
        kind = type(value)
        self.add_address(kind)  # 1, 1.0 and True are equal, and trace differently
        if kind is tuple or kind is list:
            self.add_items(value, depth)
        elif kind is int or kind is str:
            self.objects.append(value)
        elif kind is float:  # by its bits, for the sake of -0.0 and NaN
            number = value
            memcpy(&bits, &number, sizeof(bits))
            self.add_word(bits)
        elif kind is bool or value is None:
            self.add_address(value)
        elif kind is dict:
            self.add_word(len(value))
            for name, item in (<dict>value).items():
                if type(name) is not str and type(name) is not int:
                    raise IRTypeError(f"a dict argument has strings or ints as keys, not {name!r}")
                self.objects.append(name)
                self.add(item, depth + 1)
        else:
            self.objects.append(kind)  # which could be freed
            self.add_other(value, depth)
        return 0

    cdef int add_items(self, items, int depth) except -1:
        self.add_word(len(items))
        for item in items:
            self.add(item, depth + 1)
        return 0

    cdef int add_other(self, value, int depth) except -1:
        if type(value) in torch_types or is_torch(value):
            torch_types.add(type(value))
            self.add_address(value.dtype)
            self.objects.append(value.shape)
        elif is_sequence(value):
            return self.add_items(value, depth)
        elif not is_tensor(value):
            return self.add_address(value)
        elif not isinstance(value, numpy_scalar):
            try:
                self.add_array(as_array(value, False))
            except TensorIRError:
                self.add_word(-1)  # tracing will raise it again, with the parameter's name
        self.tensors.append(value)
        return 0
