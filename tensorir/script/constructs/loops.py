"""What a `for` runs over, and GPU threads."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir import operators
from tensorir._core.ir.nodes import Expr, For, ForKind, IntImm, IterVar, Range, Var
from tensorir.script.builder import NOTHING, Builder, current
from tensorir.script.values import attributes, converted, range_between
from tensorir.tir.op import checked


@dataclass(eq=False)
class Loop:
    dom: Range
    kind: ForKind = ForKind.SERIAL
    annotations: dict[str, Any] | None = None
    thread: str | IterVar | None = None
    step: Any = 1

    def open(self, builder: Builder, name: str) -> Var:
        """Makes the rest of the scope this loop's body, and returns its variable."""
        var = builder.variable(name, self.dom.extent.dtype)
        if type(self.step) is int and self.step == 1:
            return self.open_with(builder, var, self.dom)
        start, step = builder.saved(self.dom.min), builder.saved(converted(self.step, var.dtype))
        trips = Range(_trip_count(self.dom.extent, step))
        trip = self.open_with(builder, Var(f"{name}_trip", var.dtype), trips)
        builder.let(var, start + trip * step)
        return var

    def open_with(self, builder: Builder, var: Var, dom: Range) -> Var:
        thread = self.thread
        if isinstance(thread, str):
            thread = IterVar(None, Var("iter", var.dtype), IterVar.ThreadIndex, thread)
        loop = For(
            var, dom.min, dom.extent, self.kind, NOTHING, thread, self.annotations, builder.span
        )
        builder.loops[var] = loop
        builder.enclose(loop)
        return var


@dataclass(eq=False)
class Loops:
    loops: list[Loop]


def _trip_count(distance: Expr, step: Expr) -> Expr:
    if not isinstance(step, IntImm):
        step = checked(step, step > 0, "ValueError", "a loop's variable step must be positive")
    elif step.value == 0:
        raise IRValueError("a loop's step cannot be zero")
    elif step.value < 0:
        distance, step = -distance, -step
    return operators.ceildiv(distance, step)


def _loop(
    kind: ForKind,
    start: Any,
    stop: Any = None,
    *,
    step: Any = 1,
    annotations: Any = None,
    thread: str | IterVar | None = None,
) -> Loops:
    if not isinstance(step, int) and not operators.as_expr(step).dtype.is_integer:
        raise IRTypeError("a loop's step must be an integer")
    dom = range_between(0, start) if stop is None else range_between(start, stop)
    return Loops([Loop(dom, kind, attributes(annotations), thread, step)])


serial = functools.partial(_loop, ForKind.SERIAL)
parallel = functools.partial(_loop, ForKind.PARALLEL)
vectorized = functools.partial(_loop, ForKind.VECTORIZED)
unroll = functools.partial(_loop, ForKind.UNROLLED)


def python_range(start: Any, stop: Any = None, step: Any = 1, *, annotations: Any = None) -> Loops:
    return serial(start, stop, step=step, annotations=annotations)


def thread_binding(
    start: Any, stop: Any = None, thread: str | IterVar | None = None, *, annotations: Any = None
) -> Loops:
    if thread is None and isinstance(stop, str):
        stop, thread = None, stop
    if not isinstance(thread, (str, IterVar)):
        raise IRTypeError('T.thread_binding needs a thread, such as thread="threadIdx.x"')
    return _loop(ForKind.THREAD_BINDING, start, stop, annotations=annotations, thread=thread)


def grid(*extents: Any) -> Loops:
    """Serial loops from zero, one inside the other."""
    return Loops([Loop(range_between(0, extent)) for extent in extents])


def env_thread(thread_tag: str, dtype: Any = "int32") -> Var:
    """A variable for T.launch_thread to bind."""
    builder = current("T.env_thread")
    var = builder.variable(builder.next_name("thread"), dtype)
    builder.threads[var] = thread_tag
    return var


def launch_thread(thread: str | Var, extent: Any) -> Var:
    """Runs the rest of the scope on `extent` threads. It is a T.thread_binding loop."""
    builder = current("T.launch_thread")
    if isinstance(thread, str):
        var = builder.variable(builder.next_name("thread"), operators.as_expr(extent).dtype)
    elif isinstance(thread, Var) and thread in builder.threads:
        var, thread = thread, builder.threads[thread]
        builder.made.add(var)
    else:
        raise IRTypeError('T.launch_thread takes a tag such as "threadIdx.x", or a T.env_thread')
    dom = range_between(0, converted(extent, var.dtype))
    return Loop(dom, ForKind.THREAD_BINDING, thread=thread).open_with(builder, var, dom)
