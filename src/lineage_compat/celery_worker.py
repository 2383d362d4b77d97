"""Preloading in a Celery worker, which loads no Airflow plugin before it forks its pool.

The `celery.commands` entry point is the one that Celery loads there, and it must name a command.
"""

from __future__ import annotations

from typing import Any

import click
from celery.signals import worker_init

_AIRFLOWS_TASKS = ("execute_command", "execute_workload")

command = click.Command("lineage-compat", hidden=True, help="Does nothing.")


def _preload(sender: Any, **_: object) -> None:
    # Other Celery applications may share this environment.
    if any(name.rpartition(".")[2] in _AIRFLOWS_TASKS for name in sender.app.tasks):
        from lineage_compat import dispatch

        for listener in dispatch.listeners():
            listener.preload()


worker_init.connect(_preload)
