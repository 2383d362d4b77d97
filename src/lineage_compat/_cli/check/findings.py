"""One fault that `check` found, and its wording."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import attrs

from lineage_compat._cli import accepted
from lineage_compat._store.impact import dates
from lineage_compat._store.records import TaskKey


class Wording(NamedTuple):
    message: str
    evidence: str
    fix: str
    identifying: int
    """How many of the first values make it this finding. The rest may change under one id."""


WORDINGS = {
    "missing_column": Wording(
        "reads the column {0} of {1}, which its writer does not make",
        "{2} creates the table with the columns {3}, and no task is seen to add it.",
        "Put the column back, or stop reading it.",
        2,
    ),
    "missing_join_column": Wording(
        "reads the column {0}, which none of {1} has",
        "Those tables are created by {2}, and no task is seen to add it.",
        "Put the column back, or stop reading it.",
        2,
    ),
    "dropped_column": Wording(
        "uses the column {0} of {1}, which is dropped or renamed",
        "{2} does that with ALTER, and no task is seen to add it again.",
        "Stop using the column first, or keep it.",
        2,
    ),
    "undefined_column": Wording(
        "uses the column {0} of {1}, which is no longer defined",
        "The table's definition used to have it, and no task is seen to add it.",
        "Put the column back, or stop using it.",
        2,
    ),
    "missing_outlet": Wording(
        "is in a DAG that is scheduled on {0}, which no task updates any more",
        "A task had that outlet before this change.",
        "Put the outlet back, or change the DAG's schedule.",
        1,
    ),
    "missing_table": Wording(
        "reads {0}, which its writer no longer makes",
        "{1} used to write it, and no task is seen to write it now.",
        "Write the table again, or read the one that replaces it.",
        1,
    ),
    "missing_task": Wording(
        "waits for or triggers {0}, which no longer exists",
        "The DAGs had it before this change.",
        "Use its new name, or remove this task.",
        1,
    ),
    "dropped_table": Wording(
        "reads {0} after it is dropped",
        "{1} drops it before this task starts, and nothing between them makes it again.",
        "Drop the table after this task.",
        1,
    ),
    "unordered_read": Wording(
        "reads {0}, and does not wait for {1}, which writes it",
        "No chain of dependencies joins the two tasks, so either may run first.",
        "Make this task depend on {1}.",
        2,
    ),
    "unordered_overwrite": Wording(
        "overwrites {0}, and so does {1}",
        "No chain of dependencies joins the two tasks, so the one that ends last wins.",
        "Put the two tasks in order, or give each its own table.",
        2,
    ),
    "unordered_drop": Wording(
        "reads {0}, which {1} may drop or empty first",
        "No chain of dependencies joins the two tasks, so either may run first.",
        "Make {1} depend on this task.",
        2,
    ),
    "unordered_mapped_overwrite": Wording(
        "overwrites {0} in more than one of its instances",
        "The instances of a mapped task run in no order, so the one that ends last wins.",
        "Give each instance its own table, or empty the table in an earlier task.",
        1,
    ),
    "unordered_mapped_read": Wording(
        "reads {0} in one instance, and writes it in another",
        "The instances of a mapped task run in no order, so either may run first.",
        "Move the reading into a task that depends on this one.",
        1,
    ),
    "unwritten_outlet": Wording(
        "declares the outlet {0}, which its SQL does not write",
        "The SQL writes only {1}.",
        "Correct the outlet or the SQL.",
        1,
    ),
    "airflow3_removed_key": Wording(
        "has a template that uses {0}",
        "Airflow 3 has no such key.",
        "Use {1}.",
        1,
    ),
    "airflow3_empty_interval": Wording(
        "has SQL that spans the data interval, which is empty on Airflow 3",
        "There, the schedule {0} gives runs whose interval starts and ends at the same instant.",
        "Schedule the DAG with {1}, or set [scheduler] create_cron_data_intervals to True.",
        0,
    ),
    "airflow3_no_logical_date": Wording(
        "needs a logical date, which its runs don't have on Airflow 3",
        "It uses {1} in {0}. Assets start the DAG, and such a run has no logical date.",
        "Take the date from the asset's event, or from dag_run.run_after.",
        0,
    ),
    "failed_file": Wording(
        "{0} did not load, so its DAGs are not checked",
        "The error is {1}.",
        "Correct the file, or give the scan the Variables and packages that it needs.",
        1,
    ),
}

Quote = Callable[[str], str]


@attrs.frozen
class Finding:
    code: str
    task: TaskKey | None
    values: tuple[str, ...]
    file: str | None
    line: int | None
    owners: tuple[str, ...] = ()
    days: dates.Days = frozenset()

    @property
    def subject(self) -> str:
        return str(self.task or self.file)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""

    @property
    def entry(self) -> accepted.Entry:
        """Its id stays the same for another date, and when the task moves in its file."""
        values = tuple(dates.pattern(value, self.days) for value in self.values)
        facts = values[: WORDINGS[self.code].identifying]
        entry_id = accepted.entry_id("check", self.code, *(self.task or ()), *facts)
        return accepted.Entry(entry_id, self.subject, attrs.evolve(self, values=values).words()[0])

    def words(self, quote: Quote = str) -> tuple[str, str, str]:
        """The message, the evidence and the fix. `quote` is applied to all that is the user's."""
        values = list(map(quote, self.values))
        message, evidence, fix = (text.format(*values) for text in WORDINGS[self.code][:3])
        return message, evidence, fix

    def as_values(self) -> dict[str, Any]:
        return {
            "id": self.entry.id,
            "code": self.code,
            "file": self.file,
            "line": self.line,
            "dag_id": self.task and self.task.dag_id,
            "task_id": self.task and self.task.task_id,
            "owners": list(self.owners),
            **dict(zip(("message", "evidence", "fix"), self.words(), strict=True)),
        }
