"""Loading DAG files with no database, on both majors."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import attrs

from lineage_compat._airflow.common import reader
from lineage_compat._airflow.implementation import PlanningModule
from lineage_compat._config.connections import Connection
from lineage_compat._model.context import TaskOutline
from lineage_compat._safety.guard import caught


def _on_both(attribute: str, *modules: str) -> list[tuple[str, str]]:
    return [(f"airflow.{module}", attribute) for module in modules]


# What a scan stands in for, as modules and attributes. A release has only some of each list.
_DAG = ("models.dag", "sdk.definitions.dag")
_VARIABLE = ("models.variable", "sdk.definitions.variable")
_XCOM_ARG = ("models.xcom_arg", "sdk.definitions.xcom_arg")
_MAPPED = ("models.mappedoperator", "sdk.definitions.mappedoperator")
NEW_DAG = _on_both("DAG.__init__", *_DAG)
ADD_TASK = _on_both("DAG.add_task", *_DAG)
GET_VARIABLE = [*_on_both("Variable.get", *_VARIABLE), *_on_both("Variable.setdefault", *_VARIABLE)]
GET_CONNECTION = [
    *_on_both("Connection.get_connection_from_secrets", "models.connection"),
    *_on_both("Connection.get", "sdk.definitions.connection"),
]
GET_SETTING = [
    *_on_both("AirflowConfigParser.get", "configuration"),
    *_on_both("AirflowSDKConfigParser.get", "sdk.configuration"),
]
RUNNING_SQL = [
    ("airflow.providers.common.sql.hooks.sql", f"DbApiHook.{method}")
    for method in ("run", "get_records", "get_first", "get_pandas_df", "get_df")
]
RESOLVE_XCOM = [
    target
    for kind in ("Plain", "Map", "Zip", "Concat")
    for target in _on_both(f"{kind}XComArg.resolve", *_XCOM_ARG)
]
RESOLVE_GROUP_ARGUMENT = _on_both(
    "MappedArgument.resolve", "models.expandinput", "sdk.definitions._internal.expandinput"
)
RESOLVE_PARAM = _on_both("DagParam.resolve", "models.param", "sdk.definitions.param")
EXPAND = [
    target
    for method in ("expand", "expand_kwargs")
    for target in (
        *_on_both(f"OperatorPartial.{method}", *_MAPPED),
        *_on_both(f"_TaskDecorator.{method}", "decorators.base", "sdk.bases.decorator"),
        *_on_both(
            f"_TaskGroupFactory.{method}",
            "decorators.task_group",
            "sdk.definitions.decorators.task_group",
        ),
    )
]
# Each of these may as well give an empty list.
NEEDING_THE_DEPLOYMENT = [
    *_on_both("Variable.set", *_VARIABLE),
    *_on_both("SubDagOperator._validate_pool", "operators.subdag"),
    *_on_both("expand_alias_to_datasets", "datasets"),
    *_on_both("DAG.validate_executor_field", "models.dag"),
    *_on_both("_validate_executor_fields", "models.dagbag", "dag_processing.dagbag"),
]


class DagLoader:
    """Airflow's own rules say which files count, and what makes a DAG valid."""

    def __init__(self, version: PlanningModule, folder: str) -> None:
        self._version = version
        self._folder = folder
        self._bag_class = version.bag_class()
        self.macros = version.macros()

    def files(self, path: str) -> list[str]:
        from airflow.utils.file import list_py_file_paths

        return sorted(map(str, list_py_file_paths(path)))

    def load(self, path: str) -> tuple[list[Any], str | None]:
        """The file's DAGs, and Airflow's import error."""
        from airflow.configuration import conf

        bag = self._bag_class(dag_folder=self._folder, collect_dags=False)
        bag.process_file(path, safe_mode=conf.getboolean("core", "dag_discovery_safe_mode"))
        return list(bag.dags.values()), next(iter(bag.import_errors.values()), None)

    def connection(self, connection: Connection) -> Any:
        fields = attrs.asdict(connection, recurse=False)
        return self._version.connection_class()(**{**fields, "extra": json.dumps(connection.extra)})

    def outlines(self, dag: object) -> Iterable[TaskOutline]:
        return reader.read_outlines(dag, self._version.RUNS_FOR_INLETS)

    def interval_length(self, dag: Any, date: datetime) -> timedelta:
        """Of the first scheduled run from `date` on."""
        import pendulum
        from airflow.timetables.base import TimeRestriction

        # An author's own timetable may need the deployment, or have no next run.
        with caught():
            timetable = self._version.scheduler_timetable(dag.timetable)
            interval = timetable.next_dagrun_info(
                last_automated_data_interval=None,
                restriction=TimeRestriction(pendulum.instance(date), None, True),
            ).data_interval
            return timedelta(seconds=interval.end.timestamp() - interval.start.timestamp())
        return timedelta(0)
