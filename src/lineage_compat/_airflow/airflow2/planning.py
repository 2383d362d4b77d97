"""What a scan needs of Airflow 2."""

from __future__ import annotations

from typing import Any

from lineage_compat._airflow.airflow2 import releases

RUNS_FOR_INLETS = releases.RUNS_FOR_INLETS


def bag_class() -> Any:
    from airflow.models.dagbag import DagBag

    return DagBag


def connection_class() -> Any:
    from airflow.models.connection import Connection

    return Connection


def macros() -> Any:
    from airflow import macros, plugins_manager

    plugins_manager.integrate_macros_plugins()
    return macros


def scheduler_timetable(timetable: Any) -> Any:
    return timetable
