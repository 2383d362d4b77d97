"""What `show --partition` says, as plain values and as text."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text
from rich.tree import Tree

from lineage_compat._cli.output import clock, plain
from lineage_compat._cli.show.answer import Values
from lineage_compat._cli.show.rebuild import ClearCommand, clearing
from lineage_compat._cli.show.view import name
from lineage_compat._model.codec import encode
from lineage_compat._model.lineage import Dataset
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.partitions import Partition
from lineage_compat._store.impact.stale import Build, builds_from
from lineage_compat._store.records import TaskKey


def answer(graph: Graph, partition: Partition) -> Values:
    writes = [
        {
            "time": write.time.isoformat(),
            "state": write.state,
            "task": encode(write.task),
            "unknown": write.lineage.unknown,
            "sources": [_dataset(source) for source in partition.sources(write)],
            "triggers": encode(write.run.triggers),
        }
        for write in partition.writes
    ]
    builds = builds_from(graph, partition)
    stale = [build for build in builds if build.is_stale]
    commands: dict[ClearCommand, bool] = {}
    for build in stale:
        if command := _command(graph, build):
            commands[command] = commands.get(command) or build.is_surely_stale
    unseen = graph.not_seen_whole()
    return {
        **_dataset(partition.dataset),
        "partition": partition.key,
        "by_logical_date": not partition.is_stated,
        "writes": writes,
        "triggered": [{"dag_id": run.dag_id, "run_id": run.run_id} for run in partition.started],
        "stale": [_stale(build) for build in stale],
        "up_to_date": [_build(build) for build in builds if not build.is_stale],
        "rebuild": [
            {"command": command.text, "note": command.note, "sure": is_sure}
            for command, is_sure in commands.items()
        ],
        "all_tasks": unseen.total,
        "not_seen_whole": [key._asdict() for key in unseen.tasks],
    }


def _dataset(dataset: Dataset) -> Values:
    return {"namespace": dataset.namespace, "name": dataset.name}


def _build(build: Build) -> Values:
    return {
        **_dataset(build.part.dataset),
        "partition": build.part.key,
        "time": build.event.time.isoformat(),
        "task": encode(build.event.task),
    }


def _stale(build: Build) -> Values:
    cause = build.cause and {**_build(build.cause), "is_stale": build.cause.is_stale}
    return {**_build(build), "sure": build.is_surely_stale, "cause": cause}


def _command(graph: Graph, build: Build) -> ClearCommand | None:
    event = build.event
    key = TaskKey(event.task.dag_id, event.task.task_id)
    task = graph.task(key)
    if task is None or task.last_run is None or "removed" in task.marks:
        return None
    # After an upgrade in place, the old run is cleared by the new Airflow.
    version = task.last_run.last.airflow_version
    task_ids = [other.task_id for other in graph.keys_of(key.dag_id)]
    return clearing(event.run, key.task_id, version, task_ids)


def as_tree(answer: Values) -> Tree:
    namespace = answer["namespace"]
    how = " (the runs of that logical date)" if answer["by_logical_date"] else ""
    tree = Tree(name(answer, None, "bold") + plain(f"  partition {answer['partition']}{how}"))
    for write in answer["writes"]:
        verb = "written" if write["state"] == "succeeded" else f"attempted ({write['state']})"
        node = tree.add(plain(f"{_clock(write)} {verb} by {_attempt(write['task'])}"))
        for source in write["sources"]:
            node.add(Text.assemble(("from ", "dim"), name(source, namespace)))
        triggers = [_trigger(trigger, namespace) for trigger in write["triggers"]]
        for trigger in sorted(triggers, key=lambda text: text.plain):
            node.add(trigger)
        if write["unknown"]:
            node.add(Text("its sources may be incomplete: see `why`", "yellow"))
    for run in answer["triggered"]:
        tree.add(plain(f"triggered {run['dag_id']}, run {run['run_id']}"))
    for heading, builds in (
        (Text("stale", "red"), [build for build in answer["stale"] if build["sure"]]),
        (Text("may be stale", "yellow"), [build for build in answer["stale"] if not build["sure"]]),
    ):
        node = tree.add(heading) if builds else tree
        for build in builds:
            built = plain(f"  built {_clock(build)} by {_attempt(build['task'])}", "dim")
            cause = build["cause"]
            why = " is stale" if cause["is_stale"] else f" was written at {_clock(cause)}"
            because = Text.assemble(("because ", "dim"), _part(cause, namespace), why)
            node.add(_part(build, namespace) + built).add(because)
    return tree


def closing_lines(answer: Values) -> Iterator[Text]:
    if answer["rebuild"]:
        yield plain("To rebuild, run these in order, and let each one's task finish first:", "bold")
    for command in answer["rebuild"]:
        if command["note"]:
            yield plain(f"  # {command['note']}", "dim")
        if not command["sure"]:
            yield plain("  # Only if that run reads the partition:", "dim")
        yield plain(f"  {command['command']}")
    if not (answer["stale"] or answer["up_to_date"]):
        yield plain("Nothing is known to be built from it.")
    elif not answer["stale"]:
        yield plain(
            f"Nothing is stale, of {len(answer['up_to_date']):,} known to be built from it."
        )


def _clock(found: Values) -> str:
    return clock(datetime.fromisoformat(found["time"]))


def _attempt(task: Values) -> str:
    index = "" if task.get("map_index") is None else f"[{task['map_index']}]"
    which = f"run {task['run_id']}, try {task.get('try_number', 1)}"
    return f"{task['dag_id']}.{task['task_id']}{index}, {which}"


def _part(found: Values, namespace: str) -> Text:
    key = f"  partition {found['partition']}" if found.get("partition") else ""
    return name(found, namespace) + plain(key)


def _trigger(trigger: Values, namespace: str) -> Text:
    writer = ""
    if task_id := trigger.get("source_task_id"):
        task = f"{trigger.get('source_dag_id')}.{task_id}"
        writer = f" (written by {task}, run {trigger.get('source_run_id')})"
    part = _part({**trigger["dataset"], "partition": trigger.get("partition_key")}, namespace)
    return Text.assemble(("triggered by ", "dim"), part, plain(writer, "dim"))
