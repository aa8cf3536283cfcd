"""The scheduler's judgement calls, which a tuner may overrule."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

_T = TypeVar("_T", bound=int)


class Choices:
    """Every option gives a right schedule. One choice may open or close others."""

    def __init__(self, overrides: Mapping[str, int] | None = None) -> None:
        self.overrides = dict(overrides or {})
        self.offered: dict[str, list[int]] = {}  # by name, with the scheduler's own pick first

    def pick(self, name: str, default: _T, others: Iterable[_T]) -> _T:
        """An override that is not among the options, as an old record's may be, is ignored."""
        options = list(dict.fromkeys([default, *others]))
        self.offered[name] = list(options)
        return next((option for option in options if option == self.overrides.get(name)), default)

    def whether(self, name: str, default: bool) -> bool:
        return self.pick(name, default, (False, True))
