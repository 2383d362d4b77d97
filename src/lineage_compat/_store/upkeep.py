"""Starting the process that compresses finished days and applies the retention.

It is a process of its own so that no task and no scheduler waits for it, or lends it memory.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from lineage_compat._config.options import Options
from lineage_compat._safety import files
from lineage_compat._store import days

if TYPE_CHECKING:
    from subprocess import Popen

    from lineage_compat._store.address import Address

_NOT_INHERITED = ("AIRFLOW", "_AIRFLOW", "LINEAGE_COMPAT", "OPENLINEAGE")
_MODULE = "lineage_compat._store.upkeep_process"


def failure_file(directory: Path) -> Path:
    """It says why the last upkeep failed, and is absent after one that went well."""
    return directory / "upkeep" / "failure"


def report_failure(directory: Path, reason: str) -> None:
    # A directory that has been deleted meanwhile must not come back.
    if directory.exists():
        with contextlib.suppress(OSError):
            files.write_whole(failure_file(directory), reason.encode(errors="replace"))


class Upkeep:
    """Files are looked at once an hour on each host, and a database once a day."""

    def __init__(self, options: Options, address: Address | None) -> None:
        self._options = options
        self._address = address
        self._looked: dict[str, str] = {}
        self._child: Popen[bytes] | None = None

    def start_if_due(self, *, for_dag: bool) -> None:
        """A DAG's event comes from a scheduler, which unlike a pod lives until the work is done.

        So tasks don't use up its turn, and leave a database to it. Airflow 2.4 has no such event,
        and its web server takes the scheduler's turn.
        """
        if self._child and self._child.poll() is not None:
            status, self._child = self._child.returncode, None
            if status:
                # It could not say so itself: it was killed, or could not import this package.
                report_failure(self._options.directory, f"{_MODULE} ended with status {status}")
        retention = self._options.retention_days
        if self._child or (self._address and not (retention and for_dag)):
            return
        period = time.strftime("%Y-%m-%d" if self._address else "%Y-%m-%dT%H", time.gmtime())
        who, turn = "dags" if for_dag else "tasks", f"{period} {retention}"
        if self._looked.get(who) == turn:
            return
        self._looked[who] = turn
        with contextlib.suppress(OSError):
            if self._takes(turn, self._options.directory / "upkeep" / who) and (
                self._address or days.needs_upkeep(self._options.directory / "events", retention)
            ):
                self._start()

    def _takes(self, turn: str, stamp: Path) -> bool:
        with contextlib.suppress(FileNotFoundError):
            if stamp.read_bytes() == turn.encode():
                return False
        files.write_whole(stamp, turn.encode())
        return True

    def _start(self) -> None:
        import subprocess

        orders = {
            "directory": str(self._options.directory.absolute()),
            "retention_days": self._options.retention_days,
            "address": self._address and [dict(self._address.parameters), self._address.driver],
        }
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        # In a session of its own, it holds none of the task's pipes and outlasts its signals.
        self._child = child = subprocess.Popen(
            [sys.executable, "-m", _MODULE],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env=environment,
            start_new_session=True,
        )
        assert child.stdin
        # Other users can see a command line, so the password goes this way.
        with child.stdin as pipe:
            pipe.write(json.dumps(orders).encode() + b"\n")
