"""Trying each way through code that branches on values that only a run knows."""

from __future__ import annotations

import collections
import contextlib
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import attrs

_T = TypeVar("_T")

MOST_WAYS = 16
NUMBER = "number"
# A name or a count that is made from a number differs among these. So does `if int(flag)`.
NUMBERS = (1, 0, 2)
IS_A_NUMBER = "is a number"
_MOST_ASSUMED = 3
_MOST_TAKEN_FOR_NUMBERS = 16
_NEEDS_A_NUMBER = re.compile(r"TypeError: unsupported type for timedelta \w+ component: Unknown")
# A worker may have the module, the file or the server, and a real value in the place of ours.
_ONLY_IN_A_SCAN = re.compile(
    r"ImportError|ModuleNotFoundError|FileNotFoundError|TemplateNotFound|a scan connects"
    r"|^TypeError.*\bUnknown\b"
)


@attrs.frozen
class Origin:
    """Where an unknown value comes from."""

    description: str
    """Such as `the Variable env`."""
    label: str
    """Stands for it in a task's id or SQL."""
    fix: str


@attrs.define
class Way:
    """One pass through a file or a template, with an answer to each question that it asks."""

    answers: dict[Hashable, Any] = attrs.field(factory=dict)
    assumed: dict[Origin, Any] = attrs.field(factory=dict)
    """The values that are taken to have their defaults, since nothing works without."""
    opened: dict[Hashable, Sequence[Any]] = attrs.field(factory=dict)
    """The questions that this pass was the first to meet, with their possible answers."""
    asked: dict[Origin, None] = attrs.field(factory=dict)
    deciding: dict[Origin, None] = attrs.field(factory=dict)
    defaults: dict[Origin, Any] = attrs.field(factory=dict)
    not_none: set[str] = attrs.field(factory=set)
    """The markers of the values that have a default other than `None`."""
    last_text: str | None = None
    """The marker that the code was given last."""
    is_blind: bool = False
    """Whether the code chose among values that we could not list."""

    def choose(self, origin: Origin, question: Hashable, options: Sequence[_T]) -> _T:
        if question not in self.answers:
            self.answers[question] = options[0]
            self.opened[question] = options
        self.deciding[origin] = None
        answer: _T = self.answers[question]
        return answer

    def lose_sight(self, origin: Origin) -> None:
        self.is_blind = True
        self.deciding[origin] = None


@attrs.frozen
class Tried(Generic[_T]):
    way: Way
    result: _T
    error: str | None


@attrs.frozen
class Explored(Generic[_T]):
    tries: list[Tried[_T]]
    """Those that worked or, if none did, the first."""
    deciding: tuple[Origin, ...]
    is_whole: bool
    """Whether every combination of answers was tried."""
    is_blind: bool
    """Whether some answer was never tried, so that nothing is known to hold for all."""


_current = Way()


def current_way() -> Way:
    return _current


@contextlib.contextmanager
def following(way: Way) -> Iterator[None]:
    global _current
    before, _current = _current, way
    try:
        yield
    finally:
        _current = before


def explore(attempt: Callable[[], tuple[_T, str | None]], start: Way | None = None) -> Explored[_T]:
    """`attempt` gives its result and its error. No run takes a way that the code itself ends."""
    start = start or Way()
    assumed = dict(start.assumed)
    answers = dict(start.answers)

    def with_numbers() -> Explored[_T]:
        """`timedelta` takes no text, so the value that it refused is given as a number."""
        for _ in range(_MOST_TAKEN_FOR_NUMBERS):
            explored = _explore(attempt, answers, assumed)
            tried = explored.tries[0]
            if not tried.way.last_text or not _NEEDS_A_NUMBER.match(_last_line(tried.error)):
                break
            answers[tried.way.last_text, IS_A_NUMBER] = True
        return explored

    first = explored = with_numbers()
    for _ in range(_MOST_ASSUMED):
        failure = explored.tries[0]
        left = [origin for origin in failure.way.defaults if origin not in assumed]
        if failure.error is None or not left:
            break
        # The value that was asked for last is the likeliest cause, unless the error names one.
        named = [origin for origin in left if f"<{origin.label}>" in failure.error]
        cause = (named or left)[-1]
        assumed[cause] = failure.way.defaults[cause]
        explored = with_numbers()
    return explored if explored.tries[0].error is None else first


def _explore(
    attempt: Callable[[], tuple[_T, str | None]],
    given: dict[Hashable, Any],
    assumed: dict[Origin, Any],
) -> Explored[_T]:
    """Ways that differ from the first in one answer come before those that differ in more."""
    waiting = collections.deque([given])
    tries: list[Tried[_T]] = []
    possible: set[tuple[Hashable, Any]] = set()
    while waiting and len(tries) < _most_ways(tries):
        answers = waiting.popleft()
        way = Way(dict(answers), dict(assumed))
        with following(way):
            tries.append(Tried(way, *attempt()))
        for question, options in way.opened.items():
            possible.update((question, option) for option in options)
            waiting.extend({**answers, question: option} for option in options[1:])
            answers = {**answers, question: options[0]}
    untried = possible.difference(*(tried.way.answers.items() for tried in tries))
    worked = [tried for tried in tries if tried.error is None]
    is_lost = any(_ONLY_IN_A_SCAN.search(_last_line(tried.error)) for tried in tries if worked)
    return Explored(
        worked or tries[:1],
        tuple(dict.fromkeys(origin for tried in tries for origin in tried.way.deciding)),
        is_whole=not waiting,
        is_blind=bool(untried) or is_lost or any(tried.way.is_blind for tried in tries),
    )


def _most_ways(tries: list[Tried[_T]]) -> int:
    """An unknown `retries` should not use up the ways that the branches need."""
    has_numbers = any(NUMBER in tried.way.answers for tried in tries)
    return MOST_WAYS * len(NUMBERS) if has_numbers else MOST_WAYS


def _last_line(error: str | None) -> str:
    return (error or "").strip().rpartition("\n")[2]
