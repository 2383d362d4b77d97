"""A value that only a run knows, such as a Variable or an XCom.

It is a text that prints as a marker. To the DAG's author it is also a mapping, a list, a number
or an object, as they use it. To Airflow it is only that text.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from lineage_compat._model.markers import MARKER, marker_of
from lineage_compat._scan.child import callers
from lineage_compat._scan.child.ways import IS_A_NUMBER, NUMBER, NUMBERS, Origin, current_way
from lineage_compat._scan.given import A_SECRET, WITHHELD

_SECRET = Origin(A_SECRET, "secret", "Keep it out of names, or give the value another name.")
_ORIGINS: dict[str, tuple[Origin, str]] = {WITHHELD: (_SECRET, "")}
"""For each marker, its value's origin and the path from there, such as `.schema`."""

_CUT_MARKER = re.compile(r"unknown[0-9a-f]{2,10}|[0-9a-f]{5}x")
_TESTS = ("startswith", "endswith", "isdigit", "isdecimal", "isnumeric", "isalpha", "isalnum")
# Jinja asks any object for these.
_NOT_ITS_OWN = ("alters_data", "unsafe_callable", "jinja_pass_arg", "jinja_async_variant", "encode")
_NOT_PINNED: Any = object()


def origins_in(text: str) -> list[Origin]:
    """Also of the markers that `text[:n]` or `text[-n:]` has cut short."""
    text = text.lower()
    markers = MARKER.findall(text)
    for piece in _CUT_MARKER.findall(MARKER.sub(" ", text)):
        markers += [m for m in _ORIGINS if m.startswith(piece) or m.endswith(piece)][:1]
    return list(dict.fromkeys(_ORIGINS[marker][0] for marker in markers if marker in _ORIGINS))


def unknowns_in(text: str) -> list[Unknown]:
    markers = (marker.lower() for marker in MARKER.findall(plain(text)))
    return [str.__new__(Unknown, marker) for marker in markers if marker in _ORIGINS]


def labelled(text: str, escape: Callable[[str], str] = str) -> str:
    """The text with a label, such as `<env>`, in the place of each marker."""

    def label(marker: Any) -> str:
        origin, path = _ORIGINS.get(marker[0].lower(), (None, ""))
        return escape(f"<{origin.label}{path}>") if origin else str(marker[0])

    return MARKER.sub(label, text)


def plain(value: str) -> str:
    """An exact `str`, on which no code can branch unseen."""
    return str.__getitem__(value, slice(None))


def some_number(value: Unknown) -> int:
    """All unknown numbers change together, or a few `retries` would use up the ways."""
    return current_way().choose(_origin(value), NUMBER, NUMBERS)


def never_none(value: Unknown) -> Unknown:
    current_way().not_none.add(plain(value))
    return value


def as_tested(value: Any, constant: object) -> Any:
    """For `value is constant`: on some way, an unknown is that constant."""
    if type(value) is not Unknown or not isinstance(constant, bool | None):
        return value
    if constant is None and plain(value) in current_way().not_none:
        return value
    return constant if equals(value, constant) else value


def lose_sight_of(value: Unknown) -> None:
    current_way().lose_sight(_origin(value))


def made_from(value: Unknown, function: str, arguments: object) -> Unknown:
    return _part(value, f".{function}({marker_of(repr(arguments))[-5:-1]})")


def decide(value: Unknown, question: object, *, first: bool = True) -> bool:
    return current_way().choose(_origin(value), (plain(value), question), (first, not first))


def _origin(value: str) -> Origin:
    return _ORIGINS[plain(value)][0]


def _part(value: str, step: str) -> Unknown:
    origin, path = _ORIGINS[plain(value)]
    return Unknown(origin, path + step)


def _get(value: Unknown, key: object, default: object = None, **_named: object) -> Any:
    part = _part(value, f".{plain(str(key))}")
    return as_used(part if default is None else never_none(part))


def as_used(value: Unknown) -> Any:
    """A number in its place, if `timedelta` has refused it as a text."""
    way = current_way()
    if (plain(value), IS_A_NUMBER) in way.answers:
        # Not at the top, since that module builds on this one.
        from lineage_compat._scan.child.derived import number_from

        return number_from(value, int, "int")
    way.last_text = plain(value)
    return value


def _author() -> FrameType | None:
    """The frame that uses the value, if it is the author's."""
    frame = sys._getframe(2)
    return frame if callers.is_authors(frame) else None


def _pinned(value: Unknown) -> Any:
    """What this way has already taken the value to be."""
    marker = plain(value)
    for question, answer in current_way().answers.items():
        if isinstance(question, tuple) and question[0] == marker:
            if question[1] == "key" and answer is not _NOT_PINNED:
                return answer
            if isinstance(question[1], tuple) and question[1][0] == "==" and answer:
                return question[1][1]
    return _NOT_PINNED


def equals(value: Unknown, other: object) -> bool:
    if isinstance(other, str) and plain(other) == plain(value):
        return True
    if (pinned := _pinned(value)) is not _NOT_PINNED and not isinstance(other, Unknown):
        return bool(pinned == other)
    is_plain = type(other) in (str, int, float, bool, type(None))
    return decide(value, ("==", other) if is_plain else repr(other), first=False)


def _arithmetic(sign: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _part(self, f"{sign}{other!r}")


def _order(name: str) -> Callable[[Any, Any], Any]:
    def compare(self: Unknown, other: Any) -> Any:
        if _author():
            return decide(self, f"{name} {other!r}")
        return getattr(str, name)(self, other)

    return compare


class Unknown(str):
    __slots__ = ()

    def __new__(cls, origin: Origin, path: str = "") -> Unknown:
        marker = marker_of(origin.description + path)
        _ORIGINS[marker] = origin, path
        return super().__new__(cls, marker)

    def __getattribute__(self, name: str) -> Any:
        frame = None if name.startswith("__") or name in _NOT_ITS_OWN else _author()
        if frame is None:
            # `BaseHook.get_connection` logs it.
            return plain(self) if name == "conn_id" else super().__getattribute__(name)
        if name in _TESTS:
            return lambda *arguments: decide(self, f"{name}{arguments!r}")
        if name == "items":
            return lambda: [(_part(self, ".key"), _part(self, ".value"))]
        if name == "keys" and ".keys(" not in callers.line_of(frame):
            # `{**defaults, **value}`: any of the defaults may have been replaced.
            lose_sight_of(self)
        if name == "get":
            return functools.partial(_get, self)
        return _part(self, f".{name}")

    def __call__(self, *arguments: Any, **named: Any) -> Unknown:
        # Airflow 3 calls a templated field that can be called.
        if not _author() or not (arguments or named):
            return self
        return _part(self, f"({marker_of(repr([arguments, named]))[-5:-1]})")

    def __getitem__(self, key: Any) -> Any:
        if _author():
            return as_used(_part(self, f".{plain(str(key))}"))
        if isinstance(key, str):
            return _part(self, f".{plain(str(key))}")
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        """It stays unknown."""

    def __iter__(self) -> Iterator[Any]:
        frame = _author()
        if frame is None:
            return super().__iter__()
        return iter([_part(self, f".{n}") for n in range(callers.unpacked_count(frame))])

    def __contains__(self, item: Any) -> bool:
        return decide(self, f"has {item!r}") if _author() else super().__contains__(item)

    def __bool__(self) -> bool:
        if not _author():
            return True
        pinned = _pinned(self)
        return decide(self, "true") if pinned is _NOT_PINNED else bool(pinned)

    def __eq__(self, other: object) -> bool:
        return equals(self, other) if _author() else super().__eq__(other) is True

    def __ne__(self, other: object) -> bool:
        return not (equals(self, other) if _author() else super().__eq__(other) is True)

    def __hash__(self) -> int:
        """As a key, it is each of the dictionary's keys in turn, and none of them."""
        frame = _author()
        if frame is None:
            return super().__hash__()
        if _pinned(self) is _NOT_PINNED:
            keys = callers.keys_looked_among(frame)
            if keys is None:
                lose_sight_of(self)
            elif keys:
                question = plain(self), "key", repr(keys)
                current_way().choose(_origin(self), question, (_NOT_PINNED, *keys))
        pinned = _pinned(self)
        return super().__hash__() if pinned is _NOT_PINNED else hash(pinned)

    def __len__(self) -> int:
        # `list()` and `join()` ask too, only to reserve memory.
        frame = _author()
        if frame and ("len(" in callers.line_of(frame) or not callers.line_of(frame)):
            return some_number(self)
        return super().__len__()

    def __int__(self) -> int:
        return some_number(self) if _author() else NUMBERS[0]

    __index__ = __int__

    def __float__(self) -> float:
        return float(some_number(self) if _author() else NUMBERS[0])

    def __add__(self, other: Any) -> Any:
        return plain(self) + other if isinstance(other, str) else _part(self, f"+{other!r}")

    def __radd__(self, other: Any) -> Any:
        if isinstance(other, list):
            return [*other, _part(self, ".0")]
        return plain(other) + plain(self) if isinstance(other, str) else _part(self, f"+{other!r}")

    __sub__ = __rsub__ = _arithmetic("-")
    __mul__ = __rmul__ = _arithmetic("*")
    __truediv__ = __floordiv__ = _arithmetic("/")
    __mod__ = _arithmetic("%")
    __lt__, __le__, __gt__, __ge__ = map(_order, ("__lt__", "__le__", "__gt__", "__ge__"))

    def __neg__(self) -> Unknown:
        return _part(self, "-")

    def __str__(self) -> str:
        return self if _author() else plain(self)

    def __format__(self, _spec: str) -> str:
        return self if _author() else plain(self)

    def __deepcopy__(self, _memo: object) -> Unknown:
        return self

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return Unknown, _ORIGINS[plain(self)]
