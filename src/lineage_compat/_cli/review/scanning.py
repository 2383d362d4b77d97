"""The scan of one side's copy."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import attrs

from lineage_compat._cli.review.copies import Copy
from lineage_compat._cli.scan import request_of, scan_with_progress
from lineage_compat._config.options import SECTION
from lineage_compat._config.sections import variable_name
from lineage_compat._model.events import event_from_json
from lineage_compat._scan.scanning import Scan


def scan_copy(copy: Copy, checkout: Path, arguments: argparse.Namespace) -> Scan:
    if not (copy.root / copy.dags).is_dir():
        return Scan([], [])

    def of_this_revision(path: str | Path) -> Path:
        """An ignored file, or one outside the repository, serves both revisions."""
        real = Path(path).resolve()
        copied = copy.root / real.relative_to(checkout) if real.is_relative_to(checkout) else real
        return copied if copied.exists() else real

    own = argparse.Namespace(**vars(arguments))
    own.connections = list(map(of_this_revision, arguments.connections))
    own.variables = list(map(of_this_revision, arguments.variables))
    own.definitions = []
    for typed in arguments.definitions:
        conn_id, equals, path = ("", "", typed) if os.path.exists(typed) else typed.rpartition("=")
        own.definitions.append(f"{conn_id}{equals}{of_this_revision(path.strip())}")
    variables = {
        # Both revisions would otherwise import the working tree's helpers.
        "PYTHONPATH": os.pathsep.join(str(of_this_revision(p)) for p in _python_path(checkout)),
        # Redacted SQL is the same after a value in a filter has changed. None of it is printed.
        variable_name(SECTION, "sql_text"): "full",
    }
    with _environment(variables):
        found = scan_with_progress(request_of(copy.root / copy.dags, own))
    return _as_if_in(found, str(copy.root), str(checkout))


def _python_path(checkout: Path) -> list[str]:
    """With the repository's folders that `pip install --editable` has added."""
    paths = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    for path in map(Path, sys.path[1:]):
        if path.resolve().is_relative_to(checkout) and not path.is_relative_to(sys.prefix):
            paths.append(str(path))
    return list(dict.fromkeys(paths))


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    earlier = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
            if name in earlier:
                os.environ[name] = earlier[name]


def _as_if_in(found: Scan, copy: str, checkout: str) -> Scan:
    """A local file has one name on both sides, and in every review."""
    written, wanted = (json.dumps(path)[1:-1] for path in (copy, checkout))
    events = []
    for event in found.events:
        text = event.to_json()
        moved = text.replace(written, wanted)
        events.append(event if moved == text else event_from_json(moved))
    failed = [attrs.evolve(f, error=f.error.replace(copy, checkout)) for f in found.failed_files]
    return Scan(events, failed)
