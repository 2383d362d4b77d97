"""Numbers and texts that are made from an unknown value. Comparing one is a branch."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from lineage_compat._model.markers import MARKER
from lineage_compat._scan.child import callers
from lineage_compat._scan.child.unknowns import (
    Unknown,
    decide,
    equals,
    lose_sight_of,
    made_from,
    plain,
    some_number,
    unknowns_in,
)

_ORDERS = ("__lt__", "__le__", "__gt__", "__ge__")
_ARITHMETIC = (
    *("__add__", "__sub__", "__mul__", "__truediv__", "__floordiv__", "__mod__", "__pow__"),
    *("__radd__", "__rsub__", "__rmul__", "__rtruediv__", "__rfloordiv__", "__rmod__"),
    *("__neg__", "__abs__", "__round__", "__ceil__", "__floor__"),
)


def number_from(value: Any, kind: type, function: str) -> Any:
    """What `int`, `float` or `len` gives for an unknown, or for a number that came from one."""
    if isinstance(value, Unknown):
        return _number(kind(some_number(value)), made_from(value, function, ()))
    return _number(kind(value), value.source)


def is_derived_number(value: object) -> bool:
    return type(value) in _NUMBERS.values()


def _number(value: Any, source: Unknown) -> Any:
    if type(value) not in _NUMBERS:
        return value
    number = _NUMBERS[type(value)](value)
    number.source = source
    return number


def _compare_number(name: str, number: Any, other: Any) -> Any:
    if not isinstance(other, int | float):
        return NotImplemented
    if name == "__ne__":
        return not _compare_number("__eq__", number, other)
    # The number's own answer comes first, so that `while n > done` ends.
    own = getattr(float(number), name)(float(other))
    return decide(number.source, f"{name} {other!r}", first=own)


def _calculate(name: str, number: Any, *others: Any) -> Any:
    has_a_float = any(isinstance(each, float) for each in (number, *others))
    result = getattr(float(number) if has_a_float else int(number), name)(*others)
    return _number(result, made_from(number.source, name, others))


def _compare_text(name: str, text: str, other: Any) -> Any:
    """`f"db_{stage}" == "db_prod"` asks whether `stage == "prod"`."""
    if name == "__ne__":
        is_equal = _compare_text("__eq__", text, other)
        return is_equal if is_equal is NotImplemented else not is_equal
    if not isinstance(other, str) or isinstance(other, Unknown):
        return NotImplemented
    text, other = plain(text), plain(other)
    unknowns = unknowns_in(text)
    if name != "__eq__":
        return decide(unknowns[0], f"{name} {other!r}")
    if text == other:
        return True
    found = re.fullmatch("(.*)".join(map(re.escape, MARKER.split(text))), other, re.DOTALL)
    return found is not None and all(map(equals, unknowns, found.groups()))


def _test_text(name: str, text: str, wanted: Any, *bounds: Any) -> bool:
    """For `in`, `startswith` and `endswith`. The known pieces may settle it."""
    if isinstance(wanted, tuple):
        return any(_test_text(name, text, each, *bounds) for each in wanted)
    text, wanted = plain(text), plain(wanted)
    if getattr(text, name)(wanted, *bounds):
        return True
    pieces, unknowns = MARKER.split(text), unknowns_in(text)
    side = -1 if name == "endswith" else 0
    if name != "__contains__" and not bounds and not getattr(wanted, name)(pieces[side]):
        return False
    return decide(unknowns[side], f"{name} {wanted!r}", first=False)


def _key_for(value: Any, frame: FrameType) -> Any:
    """The key that it is on this way, of the dictionary in which it is looked up."""
    is_text = isinstance(value, str)
    keys = callers.keys_looked_among(frame)
    if keys is None:
        lose_sight_of(unknowns_in(value)[0] if is_text else value.source)
    elif not is_text or plain(value) not in keys:
        compare = _compare_text if is_text else _compare_number
        return next((key for key in keys if compare("__eq__", value, key) is True), None)
    return None


def _subclass(kind: type, *methods: tuple[Callable[..., Any], tuple[str, ...]]) -> Any:
    """To Airflow it is a plain `kind`, as `timedelta` needs too."""

    def for_the_author(function: Callable[..., Any], name: str) -> Callable[..., Any]:
        def method(self: Any, *others: Any) -> Any:
            if callers.is_authors(sys._getframe(1)):
                return function(name, self, *others)
            return getattr(kind, name)(self, *others)

        return method

    def hashed(self: Any) -> int:
        frame = sys._getframe(1)
        key = _key_for(self, frame) if callers.is_authors(frame) else None
        return kind.__hash__(self) if key is None else hash(key)  # type: ignore[call-arg]

    members = {name: for_the_author(f, name) for f, names in methods for name in names}
    return type(kind.__name__, (kind,), {**members, "__hash__": hashed})


_COMPARISONS = (*_ORDERS, "__eq__", "__ne__")
_NUMBERS = {
    kind: _subclass(kind, (_compare_number, _COMPARISONS), (_calculate, _ARITHMETIC))
    for kind in (int, float)
}
JoinedText = _subclass(
    str, (_compare_text, _COMPARISONS), (_test_text, ("__contains__", "startswith", "endswith"))
)
