"""Builds candidates, screens them, and lets the promising ones challenge the best so far."""

from __future__ import annotations

import time
from collections.abc import Generator
from concurrent import futures
from typing import NamedTuple

from tensorir._core.errors import TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir.driver.build import build
from tensorir.driver.kernel import Kernel
from tensorir.driver.tune import contest
from tensorir.driver.tune.space import Candidate, Space
from tensorir.driver.tune.workload import Workload
from tensorir.target import Target

_POLL_SECONDS = 0.2


class Best(NamedTuple):
    candidate: Candidate
    kernel: Kernel
    speed_up: float  # over the default build


class Trial(NamedTuple):
    kernel: Kernel
    speed_up: float  # over the kernel that it was screened against


def run_trial(module: IRModule, target: Target, rival: Kernel, workload: Workload) -> Trial:
    """What a worker does. Only a ratio is taken from it, so workers need not be equally fast."""
    kernel = build(module, target, "none")
    workload.check(kernel)
    return Trial(kernel, contest.screen(workload.stopwatch(), kernel, rival))


class Search:
    """`best` is valid at every moment, so the search can be dropped at any."""

    def __init__(self, space: Space, default: Kernel, workload: Workload, deadline: float) -> None:
        self.space, self.best = space, Best(space.default, default, 1.0)
        self.trials = 0
        self.faults: list[str] = []
        self.has_judged_suggestion = space.suggested is None
        self._default, self._workload, self._deadline = default, workload, deadline
        self._sample = workload.stopwatch()
        self._first_candidates = [space.suggested] if space.suggested else []

    def run(self, executor: futures.Executor | None, jobs: int) -> Generator[None, None, None]:
        """Yields now and then, until the time or the candidates run out."""
        running: dict[futures.Future[Trial], tuple[Candidate, Best]] = {}
        try:
            while (remaining := self._deadline - time.monotonic()) > 0:
                while len(running) < jobs and (candidate := self._next()):
                    running[self._submit(executor, candidate)] = candidate, self.best
                if not running:
                    return
                timeout = min(remaining, _POLL_SECONDS)
                for future in futures.wait(running, timeout, futures.FIRST_COMPLETED).done:
                    self._judge(future, *running.pop(future))
                yield
        except (futures.BrokenExecutor, futures.CancelledError) as error:
            self.faults.append(f"all that remained, since the executor failed: {error!r}")
        finally:
            for future in running:
                future.cancel()

    def _next(self) -> Candidate | None:
        if self._first_candidates:
            return self._first_candidates.pop()
        while time.monotonic() < self._deadline and (choices := self.space.propose()):
            try:
                if candidate := self.space.new_candidate(choices):
                    return candidate
            except TensorIRError as error:
                self._reject(choices, error)
        return None

    def _submit(
        self, executor: futures.Executor | None, candidate: Candidate
    ) -> futures.Future[Trial]:
        work = (candidate.schedule.mod, self.space.target, self.best.kernel, self._workload)
        if executor is not None:
            return executor.submit(run_trial, *work)
        future: futures.Future[Trial] = futures.Future()
        try:
            future.set_result(run_trial(*work))
        except TensorIRError as error:
            future.set_exception(error)
        return future

    def _judge(self, future: futures.Future[Trial], candidate: Candidate, rival: Best) -> None:
        try:
            kernel, ratio = future.result()
        except TensorIRError as error:
            return self._reject(candidate.choices, error)
        self.trials += 1
        estimate = ratio * rival.speed_up
        self.space.rate(candidate, estimate)
        if estimate > self.best.speed_up * contest.MARGIN:
            self._challenge(candidate, kernel)
        if candidate is self.space.suggested and time.monotonic() < self._deadline:
            self.has_judged_suggestion = True

    def _challenge(self, candidate: Candidate, kernel: Kernel) -> None:
        """Measures afresh, and here: the best of many noisy estimates is mostly luck."""
        speed_up = contest.confirm(self._sample, kernel, self.best.kernel, self._deadline)
        if speed_up and self.best.kernel is not self._default:  # small errors must not add up
            speed_up = contest.confirm(self._sample, kernel, self._default, self._deadline)
        if speed_up:
            self.best = Best(candidate, kernel, speed_up)
            self.space.follow(candidate)

    def _reject(self, choices: dict[str, int], error: TensorIRError) -> None:
        self.trials += 1
        self.faults.append(f"{choices}: {error}")
