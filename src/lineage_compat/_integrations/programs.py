"""A program that a task ran, as an integration's reader is given it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import attrs

from lineage_compat._model.lineage import Lineage

if TYPE_CHECKING:
    from lineage_compat._integrations.context import ExtractionContext


@attrs.frozen(kw_only=True)
class Command:
    """One program that is known to have run, with words that are known for certain."""

    words: tuple[str, ...] = attrs.field(repr=False)
    """The program, then its arguments. They may hold a password, so never store them."""
    folder: str
    """Its working folder."""
    environment: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    stdin: str | None = attrs.field(default=None, repr=False)
    """The text that it was given to read, such as a here-document."""
    started: float = 0.0
    """When the task started the program, or the shell that ran it, by `time.time()`."""
    ended: float = 0.0
    """When that program or shell ended."""
    failed: bool = False

    @property
    def program(self) -> str:
        """Its name, without a folder."""
        return os.path.basename(self.words[0])


ProgramReader = Callable[[Command, "ExtractionContext"], Lineage | None]
"""None means that it can't tell, which makes the task incomplete."""
