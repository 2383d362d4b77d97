"""Checking what a test passes against the annotation of the attribute that it is for."""

from __future__ import annotations

import difflib
import json
import reprlib
import types
import typing
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from lineage_compat._store.times import in_utc

_DESCRIPTIONS = {str: "a string", int: "a whole number", float: "a number", bool: "True or False"}


class _DoesNotFit(Exception):
    pass


def checked(name: str, value: Any, annotation: Any) -> Any:
    """`value` as a real event holds it: a list as a tuple, and a time with no zone in UTC."""
    try:
        return _fitted(value, annotation)
    except _DoesNotFit:
        raise TypeError(
            f"{name} takes {_described(annotation)}, not {reprlib.repr(value)}"
        ) from None


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    """`value`, or an error that lists the choices."""
    words = list(map(str, choices))
    if value not in words:
        raise ValueError(f"{name} takes {', '.join(words)}, not {value!r}.{hint(value, words)}")
    return str(value)


def hint(word: object, known: Iterable[str]) -> str:
    typed, words = str(word).lower(), list(known)
    # By letters alone, `succeeded` is nearer to `scheduled` than to `success`.
    same_start = [other for other in words if other[:5] == typed[:5]]
    close = difflib.get_close_matches(typed, same_start or words, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _fitted(value: Any, annotation: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        for choice in arguments:
            try:
                return _fitted(value, choice)
            except _DoesNotFit:
                continue
    elif origin is tuple:
        if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
            return tuple(_fitted(item, arguments[0]) for item in value)
    elif origin is Mapping:
        if isinstance(value, Mapping):
            return {_fitted(k, arguments[0]): _fitted(v, arguments[1]) for k, v in value.items()}
    elif annotation is Any:
        try:
            return json.loads(json.dumps(value))
        except (TypeError, ValueError):
            pass
    elif isinstance(value, datetime) and annotation is datetime:
        return value if value.tzinfo else in_utc(value)
    elif annotation in (int, float):
        if isinstance(value, int | annotation) and not isinstance(value, bool):
            return value
    elif isinstance(value, annotation):
        return value
    raise _DoesNotFit


def _described(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(map(_described, arguments))
    if origin is tuple:
        return f"a list (each item {_described(arguments[0])})"
    if origin is Mapping:
        return f"a dict (each key a string, each value {_described(arguments[1])})"
    if annotation is type(None):
        return "None"
    if annotation is Any:
        return "plain JSON"
    article = "an" if annotation.__name__[0] in "AEIOUaeiou" else "a"
    return _DESCRIPTIONS.get(annotation, f"{article} {annotation.__name__}")
