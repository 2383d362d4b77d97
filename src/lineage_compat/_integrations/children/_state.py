"""What an attempt knows of its children, and the folder in which the local ones report."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable
from typing import Any

import attrs

from lineage_compat import Options
from lineage_compat._integrations.children._folders import remove_abandoned
from lineage_compat._integrations.children._variables import WATCH_VARIABLE

# dbt copies such a variable into its artefacts, which shows whose they are.
_DBT_VARIABLE = "DBT_ENV_CUSTOM_ENV_LINEAGE_COMPAT"

WRITE_TO_TMPDIR = "Let the task write to its TMPDIR, and leave our folder there."
OPENLINEAGE_FILE = "openlineage.events"
MAX_BYTES = 20_000_000
"""Of all the reports of a task's children together."""

# The task applies its aliases and exclusions itself, and an alias must not be applied twice.
_OPTIONS_OF_A_CHILD = (
    *("extraction_timeout", "sql_text", "error_text"),
    *("disable_integrations", "ignore_hosts", "ignore_programs"),
)


@attrs.define
class Children:
    """One for each attempt, through `attempt_state`."""

    folder: str = ""
    """It is made when the first child starts. Empty if children are not watched."""
    options: Options | None = None
    owner: int | None = None
    """The id of the process that reads the folder. None in a child, which only shares it."""
    has_stopped: bool = False
    state_files: list[str] = attrs.field(factory=list)
    """Of the forks and workers that this process has started."""
    variables: dict[str, str] = attrs.field(factory=dict)
    """What a local child needs in its environment."""
    replaced_variables: dict[str, str | None] = attrs.field(factory=dict)
    received: list[bytes] = attrs.field(factory=list)
    """Reports and OpenLineage events that have not been read yet. Each should be JSON."""
    unseen: dict[str, str] = attrs.field(factory=dict)
    """The children that we can't see into, each with the fix."""
    lost_reports: int = 0
    """How many were too large, or came only in part."""
    bytes_received: int = 0

    def receive(self, report: bytes) -> None:
        self.bytes_received += len(report)
        if self.bytes_received > MAX_BYTES:
            self.lost_reports += 1
        else:
            self.received.append(report)

    def share(self, options: Options, libraries: Iterable[str]) -> None:
        """A child stays light until it imports one of `libraries`."""
        names = " ".join(sorted(libraries))
        setting = json.dumps(
            {"folder": self.folder, "libraries": names, **options_for_a_child(options)}
        )
        self.variables = {WATCH_VARIABLE: setting, _DBT_VARIABLE: os.urandom(16).hex()}

    def make_folder(self) -> None:
        """Children never make it, so one that starts after the task has ended leaves nothing."""
        if self.folder and self.owner is not None:
            with contextlib.suppress(OSError):
                os.mkdir(self.folder, 0o700)
                remove_abandoned(os.path.dirname(self.folder))


def options_for_a_child(options: Options) -> dict[str, object]:
    return {name: getattr(options, name) for name in _OPTIONS_OF_A_CHILD}


def read_setting(text: str) -> tuple[str, Options]:
    """The folder, if it names one, and the options in either variable."""
    setting = json.loads(text) if text.startswith("{") else {}
    options: dict[str, Any] = {}
    for name in setting.keys() & _OPTIONS_OF_A_CHILD:
        options[name] = tuple(setting[name]) if isinstance(setting[name], list) else setting[name]
    return setting.get("folder", ""), Options(**options)
