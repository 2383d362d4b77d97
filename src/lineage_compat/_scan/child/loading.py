"""Loading one DAG file, once for each way through it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from lineage_compat._airflow.common import planning
from lineage_compat._airflow.common.planning import DagLoader
from lineage_compat._airflow.common.schedule import read_schedule
from lineage_compat._masking.masker import Masker
from lineage_compat._model.markers import has_marker
from lineage_compat._safety import patching
from lineage_compat._safety.frames import stack
from lineage_compat._safety.guard import caught
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.child.stand_ins import patches
from lineage_compat._scan.child.unknowns import Unknown, labelled, plain
from lineage_compat._scan.child.ways import Explored, Tried, explore
from lineage_compat._store.scans import FailedFile

_SCHEDULES = ("schedule", "schedule_interval", "timetable")
_FRAME = re.compile(r'^  File "(?P<file>.*)", line (?P<line>\d+).*\n(?:   .*\n)*', re.MULTILINE)
_LONGEST_ERROR = 1000


class Loading:
    def __init__(self, loader: DagLoader, places: Places) -> None:
        self._loader = loader
        self._places = places
        self._path = ""
        self._facts: dict[int, tuple[object, int | None, str | None]] = {}
        """By id: a DAG or a task, its line and, for a DAG, its kind of schedule."""
        self._search_path, self._environment = list(sys.path), dict(os.environ)
        wrappers = patches(planning.NEW_DAG, self._new_dag)
        patching.apply([*wrappers, *patches(planning.ADD_TASK, self._add_task)])

    def load(self, path: str, before_each: Callable[[], object]) -> Explored[list[Any]]:
        self._path = path

        def attempt() -> tuple[list[Any], str | None]:
            before_each()
            self._start_afresh()
            dags: list[Any] = []
            error = None
            with caught() as outcome, self._places.noting_sql_files() as sql_files:
                dags, error = self._loader.load(path)
            if outcome.error is not None:
                error = f"{type(outcome.error).__name__}: {outcome.error}"
            # A file may have gone elsewhere.
            os.chdir(self._places.home)
            self._places.remember(sql_files)
            return dags, error and labelled(error)

        return explore(attempt)

    def _start_afresh(self) -> None:
        """Airflow loads each file in a process of its own. Two teams may each have a `config`."""
        self._places.forget_modules()
        sys.path[:] = self._search_path
        for name in os.environ.keys() - self._environment.keys():
            # The tasks of earlier files are read again, with the connections that those set.
            if not name.startswith("AIRFLOW_CONN_"):
                del os.environ[name]
        os.environ.update(self._environment.items() - os.environ.items())

    def line_of(self, dag_or_task: object) -> int | None:
        return self._facts.get(id(dag_or_task), (None, None, None))[1]

    def schedule_kind(self, dag: object) -> str | None:
        return self._facts.get(id(dag), (None, None, None))[2]

    def failure(self, path: str, tried: Tried[list[Any]]) -> FailedFile:
        """The traceback is left out, since it quotes source code."""
        error = tried.error or ""
        frames = list(_FRAME.finditer(error))
        lines = [int(frame["line"]) for frame in frames if frame["file"] == path]
        message = " ".join(error[frames[-1].end() if frames else 0 :].split())
        fix = None
        if asked := list(tried.way.asked)[-1:]:
            fix = f"If it needs the value of {asked[0].description}: {asked[0].fix}"
        return FailedFile(
            file=self._places.relative(path),
            line=lines[-1] if lines else None,
            error=Masker().text(self._places.without_paths(message))[:_LONGEST_ERROR],
            fix=fix,
        )

    def _line(self) -> int | None:
        """The innermost in the DAG file, so that a helper's own line stands for no task."""
        for frame in stack():
            if frame.f_code.co_filename.startswith(self._path):
                return frame.f_lineno
        return None

    def _new_dag(self, original: Any, dag: Any, args: Any, kwargs: Any) -> None:
        schedule = next((kwargs[name] for name in _SCHEDULES if _is_given(kwargs, name)), ...)
        kind = _schedule_kind(schedule)
        # Airflow checks these for their types, and none of them bears on lineage.
        kept = {k: v for k, v in kwargs.items() if k == "dag_id" or not isinstance(v, Unknown)}
        if kind is None:
            kept = {**{k: v for k, v in kept.items() if k not in _SCHEDULES}, "schedule": None}
        if isinstance(defaults := kept.get("default_args"), dict):
            kept["default_args"] = {k: v for k, v in defaults.items() if _is_kept(k, v)}
        if searched := kept.get("template_searchpath"):
            paths = [searched] if isinstance(searched, str | os.PathLike) else searched
            kept["template_searchpath"] = [self._places.search_path(plain(str(p))) for p in paths]
        original(*args, **kept)
        # Airflow took this wrapper for the DAG's file.
        dag.fileloc = self._path
        self._facts[id(dag)] = dag, self._line(), kind

    def _add_task(self, original: Any, _dag: Any, args: Any, kwargs: Any) -> Any:
        task = args[0] if args else kwargs["task"]
        self._facts.setdefault(id(task), (task, self._line(), None))
        return original(*args, **kwargs)


def _is_given(arguments: dict[str, Any], name: str) -> bool:
    """`@dag` passes every argument on."""
    if name not in arguments or type(arguments[name]).__name__ == "ArgNotSet":
        return False
    return name != "timetable" or arguments[name] is not None


def _is_kept(name: str, value: object) -> bool:
    """Of `default_args`. A connection's id or a bucket must stay unknown."""
    is_checked = name.endswith(("_date", "_delay", "timeout", "_rule", "_slots", "_weight"))
    is_checked = is_checked or name.startswith(("email_on_", "depends_on_", "wait_for_"))
    return not (is_checked and isinstance(value, Unknown))


def _schedule_kind(schedule: object) -> str | None:
    if schedule is ...:
        return "default"
    if schedule is None:
        return "none"
    if isinstance(schedule, str):
        if has_marker(schedule):
            return None
        return {"@once": "once", "@continuous": "timetable"}.get(schedule, "cron")
    if isinstance(schedule, timedelta) or type(schedule).__name__ == "relativedelta":
        return "duration"
    if any(kind.__name__.endswith("Timetable") for kind in type(schedule).__mro__):
        return None if has_marker(read_schedule(schedule)) else "timetable"
    return "assets"
