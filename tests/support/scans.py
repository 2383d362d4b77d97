"""Running `lineage-compat scan`, and comparing what it plans with what a run did."""

import json
import os
import subprocess
import sys

import pytest

from installed import AIRFLOW
from lineage_compat import DagEvent, TaskEvent
from lineage_compat._store.reader import read_events

on_the_newest = pytest.mark.skipif(AIRFLOW != (3, 3), reason="test_scan.py runs on every Airflow")
on_both_majors = pytest.mark.skipif(
    AIRFLOW not in ((2, 11), (3, 3)), reason="test_scan.py runs on every Airflow"
)


def command(*words, environment=None, cwd=None):
    return subprocess.run(
        [os.path.join(os.path.dirname(sys.executable), "lineage-compat"), *map(str, words)],
        env={**os.environ, "LINEAGE_COMPAT_RAISE_ERRORS": "1", **(environment or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )


class Scanned:
    def __init__(self, dags, output, *options, environment=None):
        done = command("scan", dags, "-o", output, "--json", *options, environment=environment)
        assert done.returncode in (0, 1), done.stderr
        assert done.stdout, done.stderr
        self.status, self.output = done.returncode, output
        self.failed = {found["file"]: found for found in json.loads(done.stdout)["failed_files"]}
        events = read_events(output)
        self.events = [event for event in events if isinstance(event, TaskEvent)]
        self.dags = {e.run.dag_id: e for e in events if isinstance(e, DagEvent) and not e.results}
        self.tasks = {key_of(event): event for event in self.events}

    def __getitem__(self, name):
        return self.tasks[name].lineage


def key_of(event):
    index = "" if event.task.map_index is None else f"[{event.task.map_index}]"
    return f"{event.task.dag_id}.{event.task.task_id}{index}"


def facts(lineage):
    found = {("reads", d.namespace, d.name) for d in lineage.inputs}
    found |= {("writes", d.namespace, d.name) for d in lineage.outputs}
    for edge in lineage.edges:
        source, target = edge.source, edge.target
        found.add(
            (source.dataset.name, source.column, target.dataset.name, target.column, edge.kind)
        )
    return found


def scan_of(sandbox, *options):
    """A scan of the DAGs that a sandbox has run, with its connections and options."""
    output = sandbox.home.with_name(f"{sandbox.home.name}-planned")
    options = (*options, "--deployed-home", sandbox.home)
    return Scanned(sandbox.dags, output, *options, environment=sandbox.environment)


def short_of_the_run(scanned, events):
    """Fails if the scan says anything that the run did not, or says less with no problem.

    Gives the tasks of which it says less.
    """
    assert scanned.failed == {}
    ends = {key_of(e): e for e in events if e.state in ("succeeded", "failed")}
    assert ends
    short, faults = set(), {}
    for name, end in ends.items():
        planned, real = facts(scanned[name]), facts(end.lineage)
        # Where columns are not known, an edge joins the datasets.
        false = planned - real - {(f[0], None, f[2], None, "dataset") for f in real if len(f) == 5}
        lacks_datasets = any(len(fact) == 3 for fact in real - planned)
        if false and end.state == "succeeded":
            faults[name] = "false", false
        elif real - planned and (
            not scanned[name].problems or (lacks_datasets and scanned[name].complete)
        ):
            faults[name] = "silently missing", real - planned
        if real - planned:
            short.add(name)
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    return short
