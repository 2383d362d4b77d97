"""One thing that a comparison found, and its wording."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import attrs

from lineage_compat._cli import accepted
from lineage_compat._store.impact import dates


class _Wording(NamedTuple):
    sign: str
    """`-` lost, `+` new, `~` changed, `?` can't be confirmed, or `i` for a note."""
    sentence: str
    advice: str | None = None


_USE_DATES = "Tasks that read logical_date, ds or the data interval must handle None."
_SEE_WHY = "`lineage-compat why` gives the cause."
_GATHER = "Gather the events of every worker, and see the exclude_* options."
_WORDINGS = {
    "lost_task": _Wording("-", "lost task: it has not run on the new side"),
    "new_task": _Wording("+", "new task: it has not run on the old side"),
    "renamed_task": _Wording("~", "likely renamed from {0} to {1}"),
    "changed_outcome": _Wording("~", "outcome was {0}, is {1}"),
    "lost_input": _Wording("-", "lost input {0}"),
    "lost_output": _Wording("-", "lost output {0}"),
    "new_input": _Wording("+", "new input {0}"),
    "new_output": _Wording("+", "new output {0}"),
    "renamed_dataset": _Wording("~", "dataset likely renamed from {0} to {1}"),
    "moved_dataset": _Wording(
        "~", "{0} moved from {1} to {2}", "If that is expected, add --map-namespace OLD=NEW."
    ),
    "renamed_column": _Wording("~", "column likely renamed from {0} to {1}"),
    "lost_edge": _Wording("-", "lost edge {0} → {1} ({2})"),
    "new_edge": _Wording("+", "new edge {0} → {1} ({2})"),
    "changed_edge": _Wording("~", "edge {0} → {1} was {2}, is {3}"),
    "lost_column": _Wording("-", "no longer {0} {1}"),
    "new_column": _Wording("+", "now {0} {1}"),
    "view_lost_edge": _Wording("-", "a view that it reads lost the edge {0} → {1} ({2})"),
    "view_new_edge": _Wording("+", "a view that it reads has the new edge {0} → {1} ({2})"),
    "view_changed_edge": _Wording("~", "in a view that it reads, {0} → {1} was {2}, is {3}"),
    "view_renamed_column": _Wording("~", "a view's column is likely renamed from {0} to {1}"),
    "new_problem": _Wording("i", "the new side has a new problem: {0}"),
    "unconfirmed": _Wording(
        "?",
        "the {0} side's lineage is incomplete, so {1} can't be confirmed",
        _SEE_WHY,
    ),
    "unknown_on_one": _Wording("?", "unconfirmed, as the {0} side can't see {1}", _SEE_WHY),
    "unknown_on_both": _Wording("?", "unconfirmed, as neither side can see {0}", _SEE_WHY),
    "no_events_on_both": _Wording(
        "?", "unconfirmed, as it ran on both sides but left no event", _GATHER
    ),
    "no_events": _Wording(
        "?",
        "it ran on the {0} side but left no event, so its datasets can't be confirmed",
        _GATHER,
    ),
    "failed_on_both": _Wording(
        "?",
        "its outcome is {0} on both sides, so what a success does can't be confirmed",
        "Compare runs in which it succeeds.",
    ),
    "unread_file": _Wording(
        "?",
        "the {0} side's scan could not load it, so its DAGs can't be compared",
        "`lineage-compat coverage` on that side gives the error.",
    ),
    "unfinished": _Wording("?", "no run of it has finished on the {0} side", "Let one finish."),
    "logical_date_gone": _Wording(
        "~", "the logical date is gone (a {0} run had one, a {1} run has none)", _USE_DATES
    ),
    "data_interval_gone": _Wording(
        "~", "the data interval is gone (a {1} run had {0}, a {2} run has none)", _USE_DATES
    ),
    "data_interval_collapsed": _Wording(
        "~",
        "the data interval collapsed from {0} to an instant ({1} run, then {2} run)",
        "Use CronDataIntervalTimetable, or set [scheduler] create_cron_data_intervals to True.",
    ),
    "idle_on_both": _Wording("i", "it is {0} on both sides, so what it writes is not compared"),
    "changed_expression": _Wording("i", "{0} has the same sources, but was {1} and is {2}"),
    "unseen_task": _Wording(
        "i", "not compared: it fires no hook, and only the {0} side has this DAG's results"
    ),
    "other_dates": _Wording(
        "i",
        "the runs are for {0} and {1}",
        "If names hold the date, compare one day with --logical-date.",
    ),
}


@attrs.frozen
class Finding:
    kind: str
    dag_id: str
    task_id: str | None
    values: tuple[str, ...] = ()
    days: dates.Days = attrs.field(default=frozenset(), eq=False)
    """Of the runs that were compared."""

    @property
    def entry(self) -> accepted.Entry:
        """For the file of accepted findings. Runs of another date give the same id."""
        values = [dates.pattern(value, self.days) for value in self.values]
        entry_id = accepted.entry_id("diff", self.kind, self.dag_id, self.task_id, *values)
        text = attrs.evolve(self, values=tuple(values)).sentence()
        return accepted.Entry(entry_id, self.subject, text)

    @property
    def subject(self) -> str:
        return self.dag_id if self.task_id is None else f"{self.dag_id}.{self.task_id}"

    @property
    def sign(self) -> str:
        return _WORDINGS[self.kind].sign

    @property
    def advice(self) -> str | None:
        return _WORDINGS[self.kind].advice

    @property
    def is_difference(self) -> bool:
        return self.sign != "i"

    @property
    def is_about_a_dataset(self) -> bool:
        return self.kind.endswith(("_input", "_output", "renamed_dataset"))

    def sentence(self, quote: Callable[[str], str] = str) -> str:
        """`quote` is applied to every value, as those come from the events."""
        return _WORDINGS[self.kind].sentence.format(*map(quote, self.values))
