"""Dropping from DataHub what Airflow no longer has: DAGs, tasks, and mapped tasks' datasets.

This follows the delivery of a DAG's event. If it fails, a later run makes up for it.
"""

from __future__ import annotations

import collections
import functools
import time
from collections.abc import Callable, Iterable
from datetime import datetime

from datahub.configuration.common import AllowDenyPattern
from datahub.metadata.urns import DataFlowUrn, DataJobUrn

from lineage_compat import DagEvent, State, TaskResult
from lineage_compat._safety.guard import caught, log
from lineage_compat._sinks.datahub.aspects import (
    LINKS,
    Change,
    Json,
    added,
    column_path,
    dropped,
    millis,
    status,
)
from lineage_compat._sinks.datahub.changes import SEEN_WHOLE
from lineage_compat._sinks.datahub.client import proposal
from lineage_compat._sinks.datahub.config import DataHubOptions, Destination
from lineage_compat._sinks.datahub.emitters import Emit, open_emitter
from lineage_compat._sinks.datahub.server import Server
from lineage_compat._sinks.datahub.urns import ORCHESTRATOR, Urns, digests_in

# An older event removes nothing, as Airflow may have changed since. Until then, the events of a
# run's instances may still be on their way.
_FRESH_SECONDS = 3600
_RUN_ASPECTS = (
    "dataProcessInstanceProperties",
    "dataProcessInstanceInput",
    "dataProcessInstanceOutput",
)

_Step = Callable[[], list[Change] | None]
"""Gives the changes to make, or None if it is too early to know."""


class Cleanup:
    """For one REST destination. Nothing is removed where we can't first read what is there."""

    def __init__(self, options: DataHubOptions, destination: Destination) -> None:
        self._options = options
        self._destination = destination
        self._urns = Urns(options)
        self._dags = AllowDenyPattern(**options.dag_filter_str)
        self._last_sweep: datetime | None = None
        self._steps: dict[tuple[str, ...], _Step] = {}

    @functools.cached_property
    def _server(self) -> Server:
        return Server(self._destination.connection, self._options)

    @functools.cached_property
    def _emit(self) -> Emit:
        return open_emitter(self._destination, self._options)

    def take(self, event: DagEvent) -> None:
        dag, options = event.dag, self._options
        if not self._dags.allowed(dag.dag_id) or not _is_fresh(event):
            return
        if event.state is State.started:
            if dag.removed_tasks and options.remove_stale_tasks:
                self._steps["tasks", dag.dag_id] = functools.partial(self._removed_tasks, event)
            # If this outlasts the wait for `flush`, its event comes again, and must then pass.
            if dag.deployed_tasks and event.time != self._last_sweep:
                self._steps["everything",] = functools.partial(self._undeployed, event)
        elif options.capture_executions and options.enable_datajob_lineage:
            for task_id, instances in _mapped_tasks(event).items():
                step = functools.partial(self._unused_lineage, event, instances)
                self._steps["lineage", dag.dag_id, task_id] = step

    def run(self) -> None:
        steps, self._steps = self._steps, {}
        for key, step in steps.items():
            with caught() as outcome:
                changes = step()
                if changes is None:
                    self._steps[key] = step
                elif changes:
                    self._emit([proposal(change) for change in changes])
            if outcome.error:
                log.warning(
                    "lineage-compat: what Airflow no longer has stays in DataHub until a later "
                    "run (%s). The token of %r must be allowed to read entities.",
                    type(outcome.error).__name__,
                    self._destination.connection.conn_id,
                )
                return

    def _removed_tasks(self, event: DagEvent) -> list[Change]:
        jobs = self._server.jobs_of(self._urns.flow(event.dag.dag_id))
        removed = set(event.dag.removed_tasks)
        return self._removals([job for job in jobs if _task_digests(job) & removed], event)

    def _undeployed(self, event: DagEvent) -> list[Change]:
        """The flows and jobs of this Airflow that it no longer has."""
        self._last_sweep = event.time
        deployed = event.dag.deployed_tasks or {}
        by_flow: dict[str, list[str]] = collections.defaultdict(list)
        for urn in self._server.flows_and_jobs():
            is_job = urn.startswith("urn:li:dataJob:")
            by_flow[DataJobUrn.from_string(urn).flow if is_job else urn].append(urn)
        gone = {}
        for flow, urns in by_flow.items():
            dag_id = self._own_dag(flow)
            if dag_id is None:
                continue
            if digests := digests_in(dag_id) & deployed.keys():
                tasks = deployed[digests.pop()]
                if tasks is None:
                    continue
                kept = set(tasks)
                jobs = [urn for urn in urns if urn != flow and not _task_digests(urn) & kept]
                if jobs:
                    gone[flow] = jobs
            else:
                gone[flow] = urns
        flows, own_jobs = [], []
        # A URN does not tell another Airflow's instance from a DAG's id with a dot in it.
        for flow, aspects in self._server.aspects(gone, "dataPlatformInstance"):
            if _value(aspects, "dataPlatformInstance").get("instance") == self._urns.instance():
                flows += [urn for urn in gone[flow] if urn == flow]
                own_jobs += [urn for urn in gone[flow] if urn != flow]
        return self._removals(flows, event) + self._removals(own_jobs, event)

    def _own_dag(self, flow: str) -> str | None:
        """The DAG's id, if these settings would send a flow under that URN."""
        urn, instance = DataFlowUrn.from_string(flow), self._options.platform_instance
        prefix = f"{instance}." if instance else ""
        if (urn.orchestrator, urn.cluster) != (ORCHESTRATOR, self._options.cluster):
            return None
        dag_id = urn.flow_id.removeprefix(prefix)
        return dag_id if urn.flow_id.startswith(prefix) and self._dags.allowed(dag_id) else None

    def _removals(self, urns: Iterable[str], event: DagEvent) -> list[Change]:
        """Of those that DataHub shows, and has heard nothing of since the event."""
        changes = []
        for urn, aspects in self._server.aspects(urns, "status"):
            stored = aspects.get("status")
            if stored is None or stored["value"].get("removed"):
                continue
            observed = stored.get("systemMetadata", {}).get("lastObserved", 0)
            if max(stored["created"]["time"], observed) < millis(event.time):
                changes.append(status(urn, removed=True))
        return changes

    def _unused_lineage(self, event: DagEvent, instances: list[TaskResult]) -> list[Change] | None:
        """What a mapped task's job has from before this run, and none of its instances used."""
        run, task_id = event.run, instances[0].task_id
        if run.start_date is None:
            return []
        job = self._urns.job(run.dag_id, task_id)
        ((_, aspects),) = self._server.aspects([job], "dataJobInputOutput")
        stored, since = _value(aspects, "dataJobInputOutput"), millis(run.start_date)
        if not _without_old_links(stored, since, {}):
            return []
        tries = {
            self._urns.task_run(run.dag_id, task_id, run.run_id, each.map_index)[1]: each.try_number
            for each in instances
        }
        used: dict[str, set[str]] = {"inputDataset": set(), "outputDataset": set()}
        for urn, aspects in self._server.aspects(tries, *_RUN_ASPECTS):
            info, inputs, outputs = (_value(aspects, name) for name in _RUN_ASPECTS)
            properties = info.get("customProperties", {})
            if SEEN_WHOLE not in properties or properties["try_number"] != str(tries[urn]):
                return None if _is_fresh(event) else []
            if properties[SEEN_WHOLE] != "True":
                return []
            # Clearing one task of an old run starts the run anew, and not these instances.
            since = min(since, info["created"]["time"])
            used["inputDataset"].update(inputs.get("inputs", ()))
            used["outputDataset"].update(outputs.get("outputs", ()))
        steps = _without_old_links(stored, since, used)
        return [Change(job, "dataJobInputOutput", steps)] if steps else []


def _is_fresh(event: DagEvent) -> bool:
    return time.time() - event.time.timestamp() < _FRESH_SECONDS


def _task_digests(job: str) -> set[str]:
    return digests_in(DataJobUrn.from_string(job).job_id)


def _mapped_tasks(event: DagEvent) -> dict[str, list[TaskResult]]:
    """Those whose instances all succeeded. Any other instance might have used more."""
    tasks: dict[str, list[TaskResult]] = collections.defaultdict(list)
    for result in event.results:
        if result.map_index is not None and result.state != "removed":
            tasks[result.task_id].append(result)
    return {
        task_id: results
        for task_id, results in tasks.items()
        if all(result.state == "success" for result in results)
    }


def _without_old_links(stored: Json, since: int, used: dict[str, set[str]]) -> list[Json]:
    """The steps that drop what was last added before `since`, unless it is used."""
    steps = []
    kept: dict[str, set[str]] = {}
    for name in LINKS:
        kept[name] = set(used.get(name, ()))
        for edge in stored.get(f"{name}Edges", ()):
            urn = edge["destinationUrn"]
            # People draw edges in DataHub too.
            is_by_hand = edge.get("properties", {}).get("source") == "UI"
            if is_by_hand or edge.get("lastModified", {}).get("time", 0) >= since:
                kept[name].add(urn)
            if urn not in kept[name]:
                steps.append(dropped(f"{name}Edges", urn))
        plain = stored.get(f"{name}s", [])
        if not kept[name].issuperset(plain):
            steps.append(added([urn for urn in plain if urn in kept[name]], f"{name}s"))
    if not steps:
        return steps
    datasets = kept["inputDataset"] | kept["outputDataset"]
    for column in stored.get("fineGrainedLineages", ()):
        for upstream in column.get("upstreams", ()):
            ends = (upstream, column["downstreams"][0])
            if not datasets.issuperset(map(_dataset_of, ends)):
                steps.append(dropped(*column_path(column, upstream)))
    return steps


def _dataset_of(field: str) -> str:
    return field.removeprefix("urn:li:schemaField:(").rpartition(",")[0]


def _value(aspects: Json, name: str) -> Json:
    value: Json = aspects.get(name, {}).get("value", {})
    return value
