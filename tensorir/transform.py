"""Passes, sequences of them, and the context that watches them run."""

from __future__ import annotations

import contextvars
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from tensorir._core.analysis.verify import verify
from tensorir._core.errors import InternalError, IRTypeError, IRValueError, TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc

__all__ = ["Pass", "PassContext", "PassInfo", "PassRun", "Sequential", "module_pass"]

_P = TypeVar("_P", PrimFunc, IRModule)

ADD_LOWER_PASS = "tir.add_lower_pass"


class PassInfo(NamedTuple):
    name: str
    opt_level: int = 0


class PassRun(NamedTuple):
    """One run of a pass, on a function or on a module."""

    name: str
    seconds: float
    before: PrimFunc | IRModule
    after: PrimFunc | IRModule

    @property
    def changed(self) -> bool:
        return self.after is not self.before and self.after.script() != self.before.script()

    def diff(self) -> str:
        """A unified diff of the TVMScript, which is empty if nothing changed."""
        import difflib

        if self.after is self.before:
            return ""
        old, new = (program.script().splitlines() for program in (self.before, self.after))
        labels = f"before {self.name}", f"after {self.name}"
        return "\n".join(difflib.unified_diff(old, new, *labels, lineterm=""))


class PassContext:
    """Settings for the passes that run inside a `with` block, in `lower` and `build` too.

    `record` keeps each run for `timings` and `diffs`, and `verify` checks the IR after each pass.
    `config={"tir.add_lower_pass": [(place, a_pass)]}` puts passes into the pipeline.
    """

    def __init__(
        self,
        opt_level: int = 2,
        required_pass: Iterable[str] = (),
        disabled_pass: Iterable[str] = (),
        config: Mapping[str, Any] | None = None,
        *,
        record: bool = False,
        verify: bool = False,
    ) -> None:
        self.opt_level = opt_level
        self.required_pass = frozenset(name.removeprefix("tir.") for name in required_pass)
        self.disabled_pass = frozenset(name.removeprefix("tir.") for name in disabled_pass)
        self.config = dict(config or {})
        self.verify = verify
        self.runs: list[PassRun] | None = [] if record else None
        if unknown := self.config.keys() - {ADD_LOWER_PASS}:
            raise IRValueError(f"there is no setting {min(unknown)!r}, only {ADD_LOWER_PASS!r}")

    @staticmethod
    def current() -> PassContext:
        return _contexts.get()[-1]

    def __enter__(self) -> PassContext:
        _contexts.set((*_contexts.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _contexts.set(_contexts.get()[:-1])

    def is_enabled(self, info: PassInfo) -> bool:
        return info.name not in self.disabled_pass and (
            info.name in self.required_pass or info.opt_level <= self.opt_level
        )

    def run(self, name: str, rewrite: Callable[[_P], _P], before: _P) -> _P:
        """Runs one pass. Any error that comes out of it is told which."""
        start = time.perf_counter()
        try:
            after = rewrite(before)
        except Exception as error:
            error.add_note(f"in the pass {name}")
            raise
        seconds = time.perf_counter() - start
        if not isinstance(after, type(before)):
            wanted, got = type(before).__name__, type(after).__name__
            raise IRTypeError(f"the pass {name} must return {wanted}, not {got}")
        if self.runs is not None:
            self.runs.append(PassRun(name, seconds, before, after))
        if self.verify and after is not before:
            try:
                verify(after)
            except TensorIRError as error:
                raise InternalError(f"the pass {name} left ill-formed IR: {error}") from error
        return after

    def _recorded(self) -> list[PassRun]:
        if self.runs is None:
            raise IRValueError("nothing was recorded: use PassContext(record=True)")
        return self.runs

    def timings(self) -> dict[str, float]:
        """The seconds that each pass took in all, the slowest first."""
        totals: dict[str, float] = {}
        for run in self._recorded():
            totals[run.name] = totals.get(run.name, 0.0) + run.seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def diffs(self) -> str:
        """What each pass did to the IR, in order, leaving out those that did nothing."""
        return "\n".join(filter(None, map(PassRun.diff, self._recorded())))


_contexts: contextvars.ContextVar[tuple[PassContext, ...]] = contextvars.ContextVar(
    "pass_contexts", default=(PassContext(),)
)


class Pass:
    """A rewrite of a module, which it leaves as it was. Called on a function, it gives one."""

    def __init__(self, info: PassInfo) -> None:
        self.info = info

    def transform_module(self, mod: IRModule, ctx: PassContext) -> IRModule:
        raise NotImplementedError

    def __call__(self, mod: _P) -> _P:
        if isinstance(mod, PrimFunc):
            alone = IRModule.from_expr(mod)
            return self.transform_module(alone, PassContext.current())[next(iter(alone))]
        if not isinstance(mod, IRModule):
            raise IRTypeError(f"a pass takes an IRModule or a PrimFunc, not {type(mod).__name__}")
        return self.transform_module(mod, PassContext.current())

    def __repr__(self) -> str:
        return f"<pass {self.info.name}>"


class Sequential(Pass):
    """Runs, in order, those of the passes that the context enables."""

    def __init__(
        self, passes: Iterable[Pass] = (), opt_level: int = 0, name: str = "sequential"
    ) -> None:
        super().__init__(PassInfo(name, opt_level))
        self.passes = [require_pass(each) for each in passes]

    def transform_module(self, mod: IRModule, ctx: PassContext) -> IRModule:
        for each in self.passes:
            if ctx.is_enabled(each.info):
                mod = each.transform_module(mod, ctx)
        return mod


class ModulePass(Pass):
    def __init__(self, info: PassInfo, rewrite: Callable[[IRModule, PassContext], IRModule]):
        super().__init__(info)
        self._rewrite = rewrite

    def transform_module(self, mod: IRModule, ctx: PassContext) -> IRModule:
        def on_a_copy(original: IRModule) -> IRModule:
            return self._rewrite(IRModule(original.functions, original.attrs), ctx)

        return ctx.run(self.info.name, on_a_copy, mod)


def require_pass(value: Any) -> Pass:
    if not isinstance(value, Pass):
        raise IRTypeError(
            f"expected a pass, not {type(value).__name__}: call a built-in one, as in Simplify(), "
            "and decorate your own with prim_func_pass"
        )
    return value


def make_decorator(
    kind: Callable[[PassInfo, Any], Pass], method: str, opt_level: int, name: str | None
) -> Callable[[Any], Any]:
    """It makes a pass of a function, and of a class with `method` a maker of passes."""

    def decorate(target: Any) -> Any:
        if not callable(target) or (isinstance(target, type) and not hasattr(target, method)):
            raise IRTypeError(f"a pass is a function, or a class with the method {method}")
        info = PassInfo(name or getattr(target, "__name__", "pass"), opt_level)
        if not isinstance(target, type):
            return kind(info, target)
        return lambda *args, **options: kind(info, getattr(target(*args, **options), method))

    return decorate


def module_pass(pass_func: Any = None, opt_level: int = 0, name: str | None = None) -> Any:
    """Makes a pass of `f(mod, ctx) -> mod`, or of a class with such a `transform_module`."""
    decorate = make_decorator(ModulePass, "transform_module", opt_level, name)
    return decorate if pass_func is None else decorate(pass_func)
