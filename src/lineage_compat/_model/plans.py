"""What a scan adds to an event, of a task or a DAG that has not run."""

from __future__ import annotations

from datetime import datetime

import attrs

from lineage_compat._model.lineage import Dataset


@attrs.frozen(kw_only=True)
class Plan:
    """Marks an event as planned: `lineage-compat scan` made it, and nothing ran."""

    file: str
    """The DAG's file, relative to the scanned folder."""
    line: int | None = None
    """The line of that file that defines the task, or the DAG."""
    schedule_kind: str | None = None
    """How the DAG's schedule is written: a bare `cron` string, a `duration`, a `timetable` of the
    author's choice, `assets`, `once`, `none`, or `default` if it is left out. None if only a run
    knows."""
    schedule_assets: tuple[Dataset, ...] = ()
    """The assets in the DAG's schedule. Empty if it has one that only a deployment can name."""
    has_alias_outlet: bool = False
    """Whether the task has an alias as an outlet, through which it may update any asset."""
    sql_files: tuple[str, ...] = ()
    """The SQL files that the task uses, relative to the scanned folder."""
    template_keys: tuple[str, ...] = ()
    """The keys of Airflow's that its templates use, such as `ds` or `dag_run.execution_date`."""
    dated_datasets: tuple[Dataset, ...] = ()
    """The datasets that a run of another date would not have, as when a name holds `ds`."""
    spans_data_interval: bool = False
    """Whether its SQL uses both ends of the data interval."""
    last_seen: datetime | None = None
    """If some of the lineage is taken from a real run, when that ended."""
