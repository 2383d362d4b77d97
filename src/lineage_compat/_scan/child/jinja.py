"""Jinja's filters and tests, for a value that only a run knows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from lineage_compat._scan.child.unknowns import Unknown, decide, made_from, some_number

_COMPARISONS = ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__")
_ARITHMETIC = (
    *("__add__", "__sub__", "__mul__", "__truediv__", "__floordiv__", "__mod__", "__pow__"),
    *("__radd__", "__rsub__", "__rmul__", "__rtruediv__", "__rfloordiv__", "__rmod__"),
    *("__neg__", "__abs__", "__round__"),
)
_DATE_FILTERS = ("ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz")
_TESTS_OF_TYPES = (
    *("true", "false", "boolean", "number", "integer", "float"),
    *("string", "mapping", "sequence", "iterable", "sameas"),
)


def prepare(environment: Any) -> None:
    for name, kind in (("int", int), ("float", float), ("length", int), ("count", int)):
        environment.filters[name] = functools.partial(_filter, environment.filters[name], kind)
    for name in environment.filters.keys() & _DATE_FILTERS:
        environment.filters[name] = functools.partial(_format, environment.filters[name], name)
    for name, if_set in (("none", False), ("defined", True), ("undefined", False)):
        environment.tests[name] = functools.partial(_test_if_set, environment.tests[name], if_set)
    for name in _TESTS_OF_TYPES:
        environment.tests[name] = functools.partial(_test, environment.tests[name], name)


def _number_class(kind: type) -> Any:
    """A real number, as `timedelta` needs. Whatever it is compared with, both answers are tried."""

    def compare(name: str, number: Any, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        return decide(number.source, f"{name} {other!r}")

    def calculate(name: str, number: Any, *others: Any) -> Any:
        result = getattr(kind, name)(number, *others)
        if result is NotImplemented:
            return result
        return _number(result, made_from(number.source, name, others))

    members: dict[str, Any] = {"__hash__": kind.__hash__}
    for names, method in ((_COMPARISONS, compare), (_ARITHMETIC, calculate)):
        members.update({name: _method(method, name) for name in names})
    return type(kind.__name__, (kind,), members)


def _method(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    return lambda self, *others: function(name, self, *others)


_CLASSES = {kind: _number_class(kind) for kind in (int, float)}


def _number(value: float, source: Unknown) -> Any:
    number = _CLASSES[type(value)](value)
    number.source = source
    return number


def _filter(original: Any, kind: type, value: Any, *arguments: Any, **named: Any) -> Any:
    if isinstance(value, Unknown):
        return _number(kind(some_number(value)), made_from(value, original.__name__, ()))
    result = original(value, *arguments, **named)
    return _number(result, value.source) if type(value) in _CLASSES.values() else result


def _format(original: Any, name: str, value: Any) -> Any:
    return made_from(value, name, ()) if isinstance(value, Unknown) else original(value)


def _test_if_set(original: Callable[[Any], bool], if_set: bool, value: Any) -> bool:
    if isinstance(value, Unknown):
        return decide(value, "is set") == if_set
    return original(value)


def _test(original: Callable[..., bool], name: str, value: Any, *others: Any) -> bool:
    if isinstance(value, Unknown):
        return decide(value, f"is {name} {others!r}")
    return original(value, *others)
