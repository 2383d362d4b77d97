"""What the text of a template shows of its use of the data interval."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MOVED = re.compile(r"data_interval_(?:start\s*(?:-(?!\})|\.subtract\b)|end\s*(?:\+|\.add\b))")


def widens_the_interval(templates: Iterable[str]) -> bool:
    """As `data_interval_start - macros.timedelta(days=1)` does. An empty one then holds rows."""
    return any(map(_MOVED.search, templates))
