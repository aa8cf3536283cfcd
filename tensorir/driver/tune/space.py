"""The schedules that the automatic scheduler can make, and which of them to try next."""

import random
from typing import NamedTuple

from tensorir._core.ir.module import IRModule
from tensorir.autoscheduler import Choices, autoschedule
from tensorir.target import Target
from tensorir.tir.schedule import Schedule

_REPEATS_WHEN_EXHAUSTED = 300  # random proposals in a row that were all made before
_PARENTS = 8


class Candidate(NamedTuple):
    choices: dict[str, int]  # those that differ from the scheduler's own picks
    offered: dict[str, list[int]]
    schedule: Schedule


class Space:
    def __init__(self, module: IRModule, target: Target, suggestion: dict[str, int]) -> None:
        self.module, self.target = module, target
        self.default = self._schedule({})
        self._random = random.Random()
        self._proposed: set[frozenset[tuple[str, int]]] = {frozenset()}
        self._programs = {self.default.schedule.mod.script()}
        self._ranking: list[tuple[float, Candidate]] = [(1.0, self.default)]
        self.suggested = self.new_candidate(suggestion) if suggestion else None
        self.follow(self.default)

    def rate(self, candidate: Candidate, speed_up: float) -> None:
        """Notes a rough measurement, so that the search can stay near the promising."""
        self._ranking.append((speed_up, candidate))
        self._ranking.sort(key=lambda entry: -entry[0])
        del self._ranking[_PARENTS:]

    def follow(self, candidate: Candidate) -> None:
        """Makes this one's neighbours the next to be tried."""
        self._leader = candidate
        self._neighbours = [{**candidate.choices, name: pick} for name, pick in _options(candidate)]
        self._random.shuffle(self._neighbours)

    def propose(self) -> dict[str, int] | None:
        """Each change of one choice of the leader; then, to leave a local optimum, of several."""
        for _ in range(len(self._neighbours) + _REPEATS_WHEN_EXHAUSTED):
            choices = self._neighbours.pop() if self._neighbours else self._mutation()
            if (key := frozenset(choices.items())) not in self._proposed:
                self._proposed.add(key)
                return choices
        return None

    def new_candidate(self, choices: dict[str, int]) -> Candidate | None:
        """None if these choices make a program that has been made before."""
        candidate = self._schedule(choices)
        program = candidate.schedule.mod.script()
        if program in self._programs:
            return None
        self._programs.add(program)
        return candidate

    def _mutation(self) -> dict[str, int]:
        parent = self._random.choice([self._leader, *(entry[1] for entry in self._ranking)])
        options = _options(parent)
        changes = self._random.sample(options, min(self._random.randint(1, 3), len(options)))
        return {**parent.choices, **dict(changes)}

    def _schedule(self, overrides: dict[str, int]) -> Candidate:
        choices = Choices(overrides)
        schedule = autoschedule(self.module, self.target, choices)
        effective = {
            name: option
            for name, option in overrides.items()
            if option in choices.offered.get(name, [])[1:]
            or len(self.module) > 1  # functions share names, so `offered` does not show them all
        }
        return Candidate(effective, choices.offered, schedule)


def _options(candidate: Candidate) -> list[tuple[str, int]]:
    return [
        (name, option)
        for name, options in candidate.offered.items()
        for option in options
        if option != candidate.choices.get(name, options[0])
    ]
