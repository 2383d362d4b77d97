"""Following links from a file or a column for as far as they lead."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


def reachable(start: _T, next_to: Callable[[_T], set[_T]]) -> frozenset[_T]:
    """With `start` itself."""
    found, waiting = {start}, [start]
    while waiting:
        new = next_to(waiting.pop()) - found
        found |= new
        waiting += new
    return frozenset(found)
