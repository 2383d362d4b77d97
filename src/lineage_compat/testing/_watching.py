"""The lineage of a block of Python, with no Airflow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import attrs

from lineage_compat._config.options import Options
from lineage_compat._config.sections import read_section
from lineage_compat._model.events import State
from lineage_compat._model.lineage import Lineage
from lineage_compat.testing._arguments import one_of


@attrs.define
class Watched:
    """What `watching` gives."""

    lineage: Lineage = attrs.field(factory=lambda: Lineage(unknown=True))
    """What a task that ran the block would report. It is set when the block ends."""


@contextlib.contextmanager
def watching(**options: Any) -> Iterator[Watched]:
    """Watch a block as if it were a task's code. `options` are those of `[lineage_compat]`."""
    # pytest loads this package in every run, and most runs watch nothing.
    from lineage_compat._extract.standalone import StandaloneWatch
    from lineage_compat._safety import patching

    settings = _read_options(options)
    if settings.disable_integrations:
        patching.undo_all()
    watched, watch = Watched(), StandaloneWatch(settings)
    state = State.failed
    try:
        yield watched
        state = State.succeeded
    finally:
        watched.lineage = watch.finish(state)


def _read_options(given: dict[str, Any]) -> Options:
    """Text is read as in airflow.cfg. Any other value is taken as it is."""
    texts = {key: value for key, value in given.items() if isinstance(value, str)}
    reading = read_section(Options, lambda _section, key: texts.get(key))
    for key in given:
        one_of("watching", key, reading.options)
    if reading.complaints:
        raise ValueError(" ".join(reading.complaints.values()))
    return Options(**{**given, **reading.values})
