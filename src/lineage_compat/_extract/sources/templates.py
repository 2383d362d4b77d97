"""Filling in the templates of inlets and outlets, which Airflow mostly leaves as they are.

Only plain values are in reach. No macro or filter of a user's runs, so nothing runs twice.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

from lineage_compat._config.provider import is_true
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._integrations.operator import OperatorView

_DATE_FORMS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda date: date.strftime("%Y-%m-%d"),
    "ds_nodash": lambda date: date.strftime("%Y%m%d"),
    "ts": lambda date: date.isoformat(),
    "ts_nodash": lambda date: date.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda date: date.isoformat().replace("-", "").replace(":", ""),
}
_RUN_DATES = (
    "logical_date",
    "data_interval_start",
    "data_interval_end",
    "partition_date",
    "run_after",
)


def is_template(value: str) -> bool:
    return "{{" in value or "{%" in value


def filled_in(template: str, operator: OperatorView, runtime: AirflowRuntime) -> str:
    """Raises where the template uses anything else, such as a macro or an XCom."""
    return str(_environment().from_string(template).render(_values(operator, runtime)))


@functools.cache
def _environment() -> Any:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    environment.filters.update(_DATE_FORMS)
    return environment


def _values(operator: OperatorView, runtime: AirflowRuntime) -> dict[str, Any]:
    import pendulum

    run, task = operator.run, operator.task
    dates = {name: pendulum.instance(date) for name in _RUN_DATES if (date := getattr(run, name))}
    if run.logical_date:
        dates["execution_date"] = dates["logical_date"]
    keys = {"run_id": run.run_id, "dag_id": run.dag_id}
    if run.partition_key:
        keys["partition_key"] = run.partition_key
    instance = SimpleNamespace(
        **keys,
        task_id=task.task_id,
        try_number=task.try_number,
        map_index=-1 if task.map_index is None else task.map_index,
    )
    return {
        **dates,
        **keys,
        **{name: form(run.logical_date) for name, form in _DATE_FORMS.items() if run.logical_date},
        "params": _params(operator, runtime),
        "dag": SimpleNamespace(dag_id=run.dag_id),
        "dag_run": SimpleNamespace(**keys, **dates, conf=operator.run_conf),
        **dict.fromkeys(("task", "ti", "task_instance"), instance),
        "macros": SimpleNamespace(ds_add=_ds_add, timedelta=timedelta),
        "var": SimpleNamespace(
            value=_Variables(runtime.variable),
            json=_Variables(lambda key: json.loads(runtime.variable(key))),
        ),
    }


def _params(operator: OperatorView, runtime: AirflowRuntime) -> dict[str, Any]:
    # Airflow 2 has made a plain dictionary of them by now.
    given = operator.raw("params") or {}
    resolved = given if isinstance(given, dict) else given.dump()
    params = {key: value for key, value in resolved.items() if value is not None}
    overrides = runtime.setting("core", "dag_run_conf_overrides_params") or "true"
    return {**params, **operator.run_conf} if is_true(overrides) else params


def _ds_add(day: str, days: int) -> str:
    return _DATE_FORMS["ds"](datetime.fromisoformat(day) + timedelta(days))


class _Variables:
    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __getitem__(self, key: str) -> Any:
        return self._read(key)
