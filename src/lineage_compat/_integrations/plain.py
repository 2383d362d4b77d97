"""Copies that share nothing with the task's objects, and so keep none of them alive."""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import importlib
import os
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any

_MAX_DEPTH = 20
# Working out a text's shape takes about 100 times the text's size in memory.
_LONGEST_SHAPED = 1_000_000
_SCALARS = (type(None), bool, int, float, str, bytes)
_OUR_FROZEN_VALUES = (
    "lineage_compat._model.",
    "lineage_compat._config.connections",
    "lineage_compat._integrations.hook_snapshot",
)


class NotPlain(TypeError):
    """The value is, or holds, an object that may own a connection, a file or much memory."""


def plain_copy(value: Any, depth: int = 0) -> Any:
    """Scalars, dates, paths, classes and our own frozen values, in dictionaries and lists."""
    kind = type(value)
    if kind in _SCALARS or kind.__module__.startswith(_OUR_FROZEN_VALUES):
        return value
    if isinstance(value, type | datetime.date | decimal.Decimal):
        return value
    if isinstance(value, enum.Enum):
        return plain_copy(value.value, depth + 1)
    if isinstance(value, str):
        # A subclass may carry attributes.
        return str.__str__(value)
    if isinstance(value, os.PathLike):
        # An object store's path may download its file when it is asked for a local one.
        return str(value) if "://" in str(value) else os.fsdecode(value)
    if depth < _MAX_DEPTH and isinstance(value, dict):
        return {plain_copy(k, depth + 1): plain_copy(v, depth + 1) for k, v in value.items()}
    if depth < _MAX_DEPTH and isinstance(value, list | tuple | set | frozenset):
        return [plain_copy(member, depth + 1) for member in value]
    raise NotPlain(f"a note may hold only plain values, and this one holds a {kind.__name__}")


def weak_reference(value: object) -> Callable[[], object]:
    try:
        return weakref.ref(value)
    except TypeError:
        return lambda: None


def hashable(value: Any) -> Hashable:
    """Equal for equal plain values."""
    if isinstance(value, dict):
        return tuple((key, hashable(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(hashable, value))
    result: Hashable = value
    return result


def leaves(value: object, depth: int = 0) -> Iterator[object]:
    """Everything inside nested lists and dictionaries."""
    if depth >= _MAX_DEPTH or not isinstance(value, dict | list | tuple | set):
        yield value
        return
    members = value.values() if isinstance(value, dict) else value
    for member in members:
        yield from leaves(member, depth + 1)


def shape_of(text: str) -> str:
    """Equal for statements that differ only in their values."""
    return str(_shapes().shape_of(text)) if len(text) <= _LONGEST_SHAPED else text


@functools.cache
def _shapes() -> Any:
    """Loaded on first use. An import statement would cost each call a microsecond."""
    return importlib.import_module("lineage_compat.sql._shape")
