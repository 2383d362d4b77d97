"""The child's arguments are the file with its order, and the pipe for its lines of JSON."""

from __future__ import annotations

import functools
import gc
import json
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import attrs

from lineage_compat._airflow import dispatch
from lineage_compat._airflow.common.planning import DagLoader
from lineage_compat._config.options import read_options
from lineage_compat._databases.names import matches
from lineage_compat._integrations.registry import registry
from lineage_compat._masking.masker import masker_for
from lineage_compat._model.codec import encode
from lineage_compat._model.context import Run, TaskResult
from lineage_compat._model.events import Event, State
from lineage_compat._safety import gc as collector
from lineage_compat._safety.guard import RAISE_ERRORS_VARIABLE, caught
from lineage_compat._scan.child import functions, rewriting, templates
from lineage_compat._scan.child.dags import RUN_ID, PlannedDag
from lineage_compat._scan.child.flow import flow_schemas
from lineage_compat._scan.child.knowledge import Knowledge
from lineage_compat._scan.child.loading import Loading
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.child.reading import Setting
from lineage_compat._scan.child.stand_ins import StandIns
from lineage_compat._scan.child.tasks import PlannedTask
from lineage_compat._scan.child.unknowns import labelled, plain
from lineage_compat._scan.child.ways import Explored, Way, current_way
from lineage_compat._scan.request import Order
from lineage_compat._store.scans import FailedFile
from lineage_compat._tracking import ids
from lineage_compat._tracking.events import EventBuilder
from lineage_compat._tracking.exclusion import is_excluded
from lineage_compat._tracking.snapshots import RunSnapshot, TaskSnapshot

# All that a scan makes lives to its end, so walking it again and again would not be linear.
_STEPS_BETWEEN_COLLECTIONS = 200
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Child:
    def __init__(self, order: Order, pipe: IO[str]) -> None:
        self._order = order
        self._pipe = pipe
        self._steps = 0
        self._failed: list[FailedFile] = []
        self._dags: list[tuple[PlannedDag, Run]] = []
        request = order.request
        self._places = places = Places(request)
        stand_ins = StandIns(request, places, lambda found: self._loader.connection(found))
        stand_ins.apply()
        templates.apply_patches()
        rewriting.apply_patches(places)
        functions.apply_patches(places, request.logical_date)
        # Airflow 3 adds the first only in its own services. Images often add the second.
        sys.path += [places.folder, places.home]
        implementation = dispatch.implementation()
        self._loader: DagLoader = DagLoader(implementation.planning(), places.folder)
        at_the_start = list(current_way().deciding)
        self._loader.macros = templates.with_plugins_unseen(self._loader.macros, at_the_start)
        options = read_options(dispatch.airflow_setting)
        runtime = attrs.evolve(
            implementation.make_runtime(dispatch.airflow_setting),
            airflow_connection=stand_ins.known_connection,
            variable=stand_ins.variable,
            asset_uri=_asset_uri,
        )
        registry().load_all()
        registry().switch_off(options.disable_integrations)
        knowledge = Knowledge(request, options, places)
        self._setting = Setting(runtime, options, knowledge, stand_ins, places, order.passed)
        self._loading = Loading(self._loader, places)

    def run(self) -> None:
        order = self._order
        paths = self._loader.files(str(order.request.dags.resolve()))
        os.chdir(self._places.home)
        sys.dont_write_bytecode = True
        # After a restart, whatever else stops the child should do so before work is repeated.
        for path in sorted(paths, key=lambda path: self._places.relative(path) in order.reached):
            self._read_file(path)
        self._drop_duplicates()
        tasks = [task for dag, _ in self._dags for task in dag.tasks]
        flow_schemas(tasks, self._setting.knowledge, self._read_again)
        self._begin()
        for failed in sorted(self._failed, key=lambda failed: failed.file):
            self._send({"failed": encode(failed)})
        for dag, run in self._dags:
            for event in self._events(dag, run):
                line = labelled(event.to_json(), lambda label: json.dumps(label)[1:-1])
                print(f'{{"event":{line}}}', file=self._pipe)
        self._send({"done": True})

    def _send(self, message: object) -> None:
        print(json.dumps(message), file=self._pipe, flush=True)

    def _begin(self, *step: str) -> str | None:
        self._steps += 1
        if self._steps % _STEPS_BETWEEN_COLLECTIONS == 0:
            collector.freeze()
        step = tuple(map(plain, step))
        reason = self._order.skipped.get(step)
        if reason is None:
            self._send({"step": step})
        return reason

    def _read_file(self, path: str) -> None:
        file = self._places.relative(path)
        if reason := self._order.skipped.get((file,)):
            fix = "Move slow work into a task, or raise --timeout." if "took" in reason else None
            self._failed.append(FailedFile(file=file, error=f"it {reason}", fix=fix))
            return
        explored = self._loading.load(path, functools.partial(self._begin, file))
        if explored.tries[0].error is not None:
            self._failed.append(self._loading.failure(path, explored.tries[0]))
        elif explored.is_blind and not self._has_tasks(explored):
            cause = explored.deciding[-1]
            error = f"it made no task without {cause.description}"
            self._failed.append(FailedFile(file=file, error=error, fix=cause.fix))
        versions: dict[str, list[tuple[Any, Way]]] = {}
        for tried in explored.tries:
            for dag in tried.result:
                versions.setdefault(plain(dag.dag_id), []).append((dag, tried.way))
        for dag_id, found in sorted(versions.items()):
            if is_excluded(found[0][0]) or matches(self._setting.options.exclude_dags, dag_id):
                continue
            self._begin(file)
            with caught() as outcome:
                planned = PlannedDag(
                    found, explored, file, (self._loader, self._loading, self._setting)
                )
                run = planned.run_on(self._order.request.logical_date)
                planned.read_tasks(run, self._begin)
                self._dags.append((planned, run))
            if outcome.error is not None:
                self._fail_on(file, dag_id, outcome.error)

    def _has_tasks(self, explored: Explored[list[Any]]) -> bool:
        """Any that gets an event, and so can carry a problem."""
        dags = [dag for tried in explored.tries for dag in tried.result]
        return any(not task.is_noop for dag in dags for task in self._loader.outlines(dag))

    def _fail_on(self, file: str, dag_id: str, error: BaseException) -> None:
        if os.environ.get(RAISE_ERRORS_VARIABLE):
            raise error
        reason = masker_for(self._setting.options).error(error)
        message = labelled(f"its DAG {dag_id} can't be read ({reason})")
        self._failed.append(FailedFile(file=file, error=message, fix="Please report this."))

    def _drop_duplicates(self) -> None:
        """As in Airflow, the second file with a DAG's id has an error."""
        kept: dict[str, tuple[PlannedDag, Run]] = {}
        for planned, run in sorted(self._dags, key=lambda pair: pair[0].plan.file):
            first, _ = kept.setdefault(run.dag_id, (planned, run))
            if first is not planned:
                error = labelled(f"{first.plan.file} has a DAG {run.dag_id} too")
                plan = planned.plan
                self._failed.append(FailedFile(file=plan.file, line=plan.line, error=error))
        self._dags = list(kept.values())

    def _read_again(self, task: PlannedTask) -> None:
        if self._begin(task.plan.file, task.task.dag_id, task.task.task_id) is None:
            task.read(self._setting)

    def _events(self, planned: PlannedDag, run: Run) -> Iterator[Event]:
        """Those of a run in which everything succeeds, without the tasks' starts."""
        options = self._setting.options
        builder = EventBuilder(options, self._setting.runtime.version, masker_for(options))
        snapshot = RunSnapshot(
            run=run, dag=planned.dag, marker=RUN_ID, outlines=lambda: planned.outlines
        )
        yield attrs.evolve(builder.run_start(snapshot), plan=planned.plan)
        run_key = ids.run_key(options.deployment, snapshot)
        results = [
            TaskResult(task_id=o.task_id, state="success") for o in planned.outlines if o.is_noop
        ]
        for task in planned.tasks:
            extracted, last_seen = task.finished(self._setting)
            facts = attrs.evolve(task.task, attempt_id=ids.attempt_id(run_key, task.task))
            start = builder.task_start(
                TaskSnapshot(task=facts, run=snapshot, in_worker=False), extracted
            )
            yield attrs.evolve(
                start,
                id=ids.event_id(facts.attempt_id, State.succeeded),
                state=State.succeeded,
                # The commands say when a task's lineage was last seen by this.
                time=last_seen or start.time,
                task=attrs.evolve(start.task, start_date=None),
                plan=attrs.evolve(task.plan, last_seen=last_seen),
            )
            results.append(
                TaskResult(task_id=facts.task_id, map_index=facts.map_index, state="success")
            )
        end = builder.run_end(snapshot, State.succeeded, None, results)
        yield attrs.evolve(end, plan=planned.plan)


def _asset_uri(name: str) -> str:
    raise LookupError(f"only Airflow's database has the URI of the asset {name}")


def main(order_file: str, descriptor: str) -> None:
    order = pickle.loads(Path(order_file).read_bytes())
    os.set_inheritable(int(descriptor), False)
    warnings.simplefilter("ignore")
    with open(int(descriptor), "w", encoding="ascii") as pipe:
        with collector.paused():
            child = Child(order, pipe)
            gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        child.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
