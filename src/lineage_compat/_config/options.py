"""The options of Airflow's `[lineage_compat]` section, each declared once."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from lineage_compat._config import parsing
from lineage_compat._config.sections import OptionSection, option, read_section
from lineage_compat._config.sections import ReadSetting as ReadSetting
from lineage_compat._safety.guard import log

SECTION = "lineage_compat"

TextMode = Literal["redacted", "full", "none"]

# Someone who touches the kill switch wants lineage off.
_ON_A_BAD_VALUE = {"enabled": "false"}


def _count(text: str) -> int:
    count = parsing.integer(text)
    if count < 1:
        raise ValueError("write a whole number above 0")
    return count


def _days(text: str) -> int:
    found = re.fullmatch(r"(\d{1,5}) *(d|days?)?", text.lower())
    if not found:
        raise ValueError("write a whole number of days, such as 90, or 0 to keep everything")
    return int(found[1])


def _handover_url(text: str) -> str:
    if text and "://" not in text and not text.startswith("/"):
        raise ValueError("write a URL, such as s3://bucket/lineage, or an absolute path")
    return text


def _pairs(text: str) -> Mapping[str, str]:
    pairs = {}
    for item in parsing.items(text):
        sides = [side.strip() for side in item.split("=")]
        if len(sides) != 2 or not all(sides):
            raise ValueError("write old=new pairs, separated by commas")
        pairs[sides[0]] = sides[1]
    return pairs


class Options(OptionSection, section=SECTION):
    """The settings in force."""

    enabled: bool = option(
        "The kill switch. When false, nothing is registered or patched.", default=True
    )
    plugins: tuple[str, ...] = option(
        "The plugins that get events: `local`, `openlineage`, `datahub`, or your own as "
        "`module:attribute`. Set it empty for none.",
        default="local",
    )
    discover_plugins: bool = option(
        "Also load the plugins in the `lineage_compat` entry-point group.", default=True
    )
    directory: Path = option(
        "The folder for [the store](store.md), and for the [outbox](delivery.md), where events "
        "wait for a plugin.",
        default="$AIRFLOW_HOME/lineage",
    )
    store_url: str = option(
        "A PostgreSQL database for [the store](store.md), as `postgresql://user:password@host/db`. "
        "Without it, the store is the files under `directory`.",
        default="",
        secret=True,
    )
    store_conn_id: str = option(
        "An Airflow connection to that database. `store_url` wins if both are set.",
        default="",
    )
    retention_days: int = option(
        "The store deletes events after this many days, but keeps each task's latest lineage. "
        "With 0, it deletes nothing.",
        default="0",
        parse=_days,
    )
    timeout: float = option(
        "The most seconds that a task waits for plugins at its start, and again at its end.",
        default="5",
        parse=parsing.seconds,
    )
    inline: bool = option(
        "Call plugins on the task's main thread, where `timeout` can't stop them. For debugging, "
        "and for a plugin that must use Airflow.",
        default=False,
    )
    outbox_limit: int = option(
        "The most events that may wait for one plugin. As many rejected events are kept.",
        default="100000",
        parse=_count,
    )
    handover_url: str = option(
        "Where a task leaves the events that it could not send, in case its worker's disk "
        "vanishes. It is an fsspec URL, such as `s3://bucket/lineage`. Without it, they go to the "
        "task's log.",
        default="",
        parse=_handover_url,
    )
    deployment: str = option(
        "This Airflow's name. It keeps two deployments' event ids apart.", default="default"
    )
    extraction_timeout: float = option(
        "The most seconds that working out a task's lineage may take, at its start and its end "
        "together. That includes reading SQL, asking databases and running extractors.",
        default="5",
        parse=parsing.seconds,
    )
    follow_views: bool = option(
        "After a task has succeeded, [ask its database](routines.md#the-look-up-after-a-task) for "
        "its tables' columns, which of its inputs are views, and what those read.",
        default=True,
    )
    view_cache_seconds: float = option(
        "How long a host remembers which tables are views. With 0, every task asks.",
        default="600",
        parse=parsing.seconds,
    )
    sql_text: TextMode = option(
        "How much SQL [an event keeps](secrets.md): `redacted` (no values or comments), `full` "
        "(only secrets are masked) or `none`.",
        default="redacted",
    )
    error_text: TextMode = option(
        "How much of an error [an event keeps](secrets.md): `redacted`, `full` or `none`.",
        default="redacted",
    )
    extractors: tuple[str, ...] = option(
        "Dotted paths of OpenLineage extractor classes, beside those that the provider or "
        "openlineage-airflow is set to use.",
        default="",
    )
    disable_integrations: tuple[str, ...] = option(
        "The names of [integrations](libraries.md) to switch off, such as `duckdb`. A task that "
        "may use one is then incomplete.",
        default="",
    )
    ignore_hosts: tuple[str, ...] = option(
        "Patterns of `host` or `host:port` for hosts that move no data, beside "
        "[the usual ones](coverage.md#what-never-counts).",
        default="",
    )
    ignore_programs: tuple[str, ...] = option(
        "Patterns of the names of programs that move no data, beside the usual ones.", default=""
    )
    enrich_openlineage: bool = option(
        "Give the OpenLineage provider's own events our lineage too.", default=False
    )
    namespaces: Mapping[str, str] = option(
        "Renames datasets' namespaces, so that one server has one name. Write `old=new` pairs of "
        "namespaces or hosts, such as `pgbouncer:6432=db.example.com:5432`.",
        default="",
        parse=_pairs,
    )
    exclude_dags: tuple[str, ...] = option(
        "Patterns, such as `tmp_*`, of DAG ids that get no events.", default=""
    )
    exclude_tasks: tuple[str, ...] = option(
        "Patterns of `task_id` or `dag_id.task_id` for tasks that get no events.", default=""
    )
    exclude_operators: tuple[str, ...] = option(
        "Patterns of operator class names, bare or dotted, whose tasks get no events.", default=""
    )
    exclude_datasets: tuple[str, ...] = option(
        "Patterns of `name` or `namespace/name` for datasets to leave out.", default=""
    )


def read_options(read_setting: ReadSetting) -> Options:
    """Read every option. One that makes no sense is named in the log and keeps its default."""
    options, complaints = check_options(read_setting)
    for complaint in complaints:
        log.error("lineage-compat: %s", complaint)
    return options


def check_options(read_setting: ReadSetting) -> tuple[Options, list[str]]:
    """The options, and a sentence for each setting that could not be read."""
    reading = read_section(Options, read_setting)
    complaints = []
    for key, complaint in reading.complaints.items():
        fallback = _ON_A_BAD_VALUE.get(key, reading.options[key].default)
        reading.values[key] = reading.options[key].parse(str(fallback))
        complaints.append(f"{complaint} Using {str(fallback).lower()!r} meanwhile.")
    return Options(**reading.values), complaints
