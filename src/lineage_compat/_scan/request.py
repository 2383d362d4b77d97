"""What a scan is asked, and what its child is told."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import attrs

from lineage_compat._config.connections import Connection
from lineage_compat._sandbox.sandbox import DEFAULT_DATE
from lineage_compat._scan.seen import Seen


class ScanError(Exception):
    """The scan can't be made. The message says what to do."""


@attrs.frozen
class DefinitionFile:
    """SQL that creates tables, views or routines."""

    text: str
    conn_id: str | None = None
    """The connection whose database has them. None for any."""


@attrs.frozen(kw_only=True)
class Request:
    dags: Path
    """A DAG folder, or one file of it."""
    logical_date: datetime = DEFAULT_DATE
    connections: Mapping[str, Connection] = attrs.field(factory=dict)
    variables: Mapping[str, str] = attrs.field(factory=dict)
    """Both by their names in upper case, as in Airflow's environment variables. Neither may hold
    a secret: `given` reads them without."""
    definitions: tuple[DefinitionFile, ...] = ()
    seen: Seen = attrs.field(factory=Seen)
    passed: tuple[str, ...] = ()
    """Patterns of more environment variables that DAG files get."""
    deployed_home: str | None = None
    """The folder that holds the DAG folder on the workers, for the names of local files."""
    timeout: float = 60
    """The seconds that loading one file may take, and so may reading one task."""

    @property
    def folder(self) -> Path:
        path = self.dags.resolve()
        if path.is_dir():
            return path
        return next((folder for folder in path.parents if folder.name == "dags"), path.parent)


@attrs.frozen(kw_only=True)
class Order:
    request: Request
    passed: tuple[str, ...]
    """The names of the user's own variables that the child has."""
    skipped: Mapping[tuple[str, ...], str]
    """Each step that ended an earlier child, with the reason."""
    reached: frozenset[str]
    """The files that earlier children have begun."""
