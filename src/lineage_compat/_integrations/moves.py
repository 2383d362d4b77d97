"""Where the files that a task renamed have ended up."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import Any

from lineage_compat._model.locations import path_and_parents

_MAX_MOVES = 10_000


class Moves:
    """A loop may write one path again and again, and give it another name each time."""

    def __init__(self) -> None:
        self._targets: dict[str, dict[str, None]] = {}
        self.count = 0

    def add(self, source: Any, target: Any) -> None:
        # The working directory may be gone.
        with contextlib.suppress(OSError):
            old, new = (os.path.abspath(os.fsdecode(path)) for path in (source, target))
            if self.count < _MAX_MOVES and new not in self._targets.get(old, ()):
                self._targets.setdefault(old, {})[new] = None
                self.count += 1

    def last_names(self, path: str, is_temporary: Callable[[str], bool]) -> list[str]:
        """Of a file that was moved, by itself or with its folder. Empty if it is where it was."""
        waiting, seen, last = [path], {path}, []
        # This also walks the names that it appends.
        for name in waiting:
            folder = next((up for up in path_and_parents(name) if up in self._targets), None)
            if folder is None or (os.path.lexists(name) and not is_temporary(name)):
                last.append(name)
                continue
            for target in list(self._targets[folder]):
                later = target + name.removeprefix(folder)
                # A folder that went into a new folder of its old name would never end.
                if later not in seen and not target.startswith(folder + "/"):
                    seen.add(later)
                    waiting.append(later)
            if len(seen) > _MAX_MOVES + 1:
                break
        return [name for name in last if name != path]
