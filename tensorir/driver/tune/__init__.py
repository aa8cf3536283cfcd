"""Searches the automatic scheduler's choices by measuring."""

import contextlib
import math
import os
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

from tqdm.auto import tqdm

from tensorir._core.errors import IRTypeError, IRValueError, TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc
from tensorir.driver.build import build
from tensorir.driver.files import PathLike
from tensorir.driver.records import Records
from tensorir.driver.tune.search import Search
from tensorir.driver.tune.space import Space
from tensorir.driver.tune.workload import Workload
from tensorir.target import Target, TargetLike
from tensorir.tir.schedule import Schedule

_BAR = "Tuning {percentage:3.0f}%|{bar}| {n:.0f}/{total:g} s{postfix}"


def tune(
    func: PrimFunc | IRModule,
    seconds: float = 10,
    *,
    arguments: Sequence[Any] | None = None,
    target: TargetLike = "llvm",
    records: PathLike | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Schedule:
    """The fastest schedule found in about so many seconds, or until Ctrl-C.

    It is the automatic one, unless another has beaten that repeatedly and given the same results.
    `arguments` are those of a typical call, and are not changed; they are needed if `func` has
    symbolic shapes or scalar parameters. `records` names a file in which to keep the outcome for
    `build`. An `executor` builds and screens up to `jobs` candidates at a time, by default one for
    each of this machine's CPUs.
    """
    _check_options(func, seconds, executor, jobs)
    start = time.monotonic()
    module = IRModule.from_expr(func) if isinstance(func, PrimFunc) else func
    cpu = Target.of(target)
    book = None if records is None else Records(records)
    default = build(module, cpu)
    workload = Workload(default, arguments)
    if book:
        book.prepare()
    recorded = book.find(module, cpu) if book else {}
    search = Search(Space(module, cpu, recorded), default, workload, start + seconds)

    steps = search.run(executor, (jobs or os.cpu_count() or 1) if executor else 1)
    try:
        with (
            contextlib.suppress(KeyboardInterrupt),
            contextlib.closing(steps),
            tqdm(total=seconds, bar_format=_BAR, disable=not progress or not seconds) as bar,
        ):
            for _ in steps:
                bar.set_postfix_str(f"{search.trials} tried, {search.best.speed_up:.2f}x", False)
                bar.update(min(time.monotonic() - start, seconds) - bar.n)
    finally:
        if book and search.trials:
            _store(book, search, recorded)
    if search.faults:
        warnings.warn(
            f"tuning left out some schedules, such as {search.faults[-1]}",
            RuntimeWarning,
            stacklevel=2,
        )
    return search.best.candidate.schedule


def _check_options(func: Any, seconds: Any, executor: Any, jobs: Any) -> None:
    if not isinstance(func, PrimFunc | IRModule):
        raise IRTypeError(
            f"tune takes a PrimFunc or an IRModule, not {type(func).__name__}; "
            "te.create_prim_func and a jit function's .trace make a PrimFunc"
        )
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise IRValueError(f"seconds must be a finite number, at least 0, not {seconds!r}")
    if executor is not None and not isinstance(executor, Executor):
        raise IRTypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
            "a Dask client's is client.get_executor()"
        )
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise IRValueError(f"jobs must be a positive integer, not {jobs!r}")


def _store(book: Records, search: Search, recorded: dict[str, int]) -> None:
    space, best = search.space, search.best
    beaten = recorded if search.has_judged_suggestion else None
    try:
        book.store(space.module, space.target, best.candidate.choices, best.speed_up, beaten)
    except (TensorIRError, OSError) as error:  # the schedule is still worth having
        warnings.warn(f"the tuning record was not stored: {error}", RuntimeWarning, stacklevel=3)
