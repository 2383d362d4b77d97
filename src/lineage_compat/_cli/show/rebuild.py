"""The Airflow commands that run a task's instance again."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from lineage_compat._model.context import Run


class ClearCommand(NamedTuple):
    text: str
    note: str | None = None


def clearing(run: Run, task_id: str, version: str | None, task_ids: Iterable[str]) -> ClearCommand:
    """`version` is that of the Airflow which runs the DAG now, and `task_ids` are all of its."""
    release = tuple(map(int, re.findall(r"\d+", version or "")[:2]))
    if run.logical_date is None and release >= (3, 3):
        text = _airflow("dags", run, f"--run-id={run.run_id}", "--yes")
        return ClearCommand(text, "The run has no logical date, so this clears all of its tasks.")
    if run.logical_date is None:
        why = "The run has no logical date, and before Airflow 3.3 no command can clear it."
        return _by_api(run, task_id, why)
    date = run.logical_date.isoformat()
    dates = f"--start-date={date}", f"--end-date={date}"
    if release and release < (3,):
        exactly = "^" + task_id.replace(".", r"\.") + "$"
        return ClearCommand(_airflow("tasks", run, f"--task-regex={exactly}", *dates, "--yes"))
    # Airflow 3 takes the "regex" as plain text, and clears every task whose id holds it.
    others = sorted(other for other in task_ids if task_id in other and other != task_id)
    if others:
        return _by_api(run, task_id, f"The command line would clear {', '.join(others)} too.")
    return ClearCommand(_airflow("tasks", run, f"--task-regex={task_id}", *dates, "--yes"))


def _airflow(group: str, run: Run, *options: str) -> str:
    if run.dag_id.startswith("-"):
        return shlex.join(["airflow", group, "clear", *options, "--", run.dag_id])
    return shlex.join(["airflow", group, "clear", run.dag_id, *options])


def _by_api(run: Run, task_id: str, why: str) -> ClearCommand:
    body = {"dag_run_id": run.run_id, "task_ids": [task_id], "only_failed": False, "dry_run": False}
    url = f"$AIRFLOW_URL/api/v2/dags/{quote(run.dag_id, safe='')}/clearTaskInstances"
    headers = '-H "Authorization: Bearer $AIRFLOW_TOKEN" -H "Content-Type: application/json"'
    return ClearCommand(
        f'curl --fail "{url}" {headers} --data {shlex.quote(json.dumps(body))}',
        f"{why} Set AIRFLOW_URL and AIRFLOW_TOKEN for this, or clear the task in the UI.",
    )
