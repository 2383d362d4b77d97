"""What the text of a template shows of its use of the data interval."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MOVED = re.compile(r"data_interval_(?:start\s*(?:-(?!\})|\.subtract\b)|end\s*(?:\+|\.add\b))")
_BOUND = r"\s*(?:\w+\s*\(?\s*)?['\"]?\{\{\s*"
_AS_A_DAY = r"\s*\|\s*ds(?:_nodash)?"
_UNMOVED = r"(?!['\"\w:)]*\s*[-+])"
_FROM_THE_TIME = re.compile(rf">=?{_BOUND}(?:ts|logical_date)\s*\}}\}}{_UNMOVED}")
_DAY = rf"(?:ds|ds_nodash|logical_date{_AS_A_DAY})"
_FROM_THE_DAY = re.compile(rf">=?{_BOUND}{_DAY}\s*\}}\}}{_UNMOVED}")
_TO_THE_END = re.compile(rf"<{_BOUND}data_interval_end({_AS_A_DAY})?\s*\}}\}}{_UNMOVED}")


def spans_from_the_logical_date(templates: Iterable[str], schedule: str | None) -> bool:
    """As `d >= '{{ ds }}' AND d < '{{ data_interval_end }}'` does."""
    is_at_midnight = (schedule or "").startswith("0 0 ")
    for text in templates:
        end = _TO_THE_END.search(text)
        if end and _FROM_THE_TIME.search(text):
            return True
        # At other hours, from the day's start to the interval's end is "today so far".
        if end and (is_at_midnight or end[1]) and _FROM_THE_DAY.search(text):
            return True
    return False


def widens_the_interval(templates: Iterable[str]) -> bool:
    """As `data_interval_start - macros.timedelta(days=1)` does. An empty one then holds rows."""
    return any(map(_MOVED.search, templates))
