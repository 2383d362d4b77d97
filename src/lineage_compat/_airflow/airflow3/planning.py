"""What a scan needs of Airflow 3."""

from __future__ import annotations

import importlib
from typing import Any

from lineage_compat._airflow.airflow3 import releases

RUNS_FOR_INLETS = releases.RUNS_FOR_INLETS


def bag_class() -> Any:
    return importlib.import_module(releases.DAG_BAG_MODULE).DagBag


def connection_class() -> Any:
    from airflow.sdk import Connection

    return Connection


def macros() -> Any:
    from airflow import plugins_manager
    from airflow.sdk.execution_time import macros

    plugins_manager.integrate_macros_plugins()
    return macros


def scheduler_timetable(timetable: Any) -> Any:
    """From 3.2 a DAG file's timetables only hold their settings."""
    if hasattr(timetable, "next_dagrun_info"):
        return timetable
    from airflow.serialization.encoders import coerce_to_core_timetable

    return coerce_to_core_timetable(timetable)
