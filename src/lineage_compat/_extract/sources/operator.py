"""The lineage of an operator that an integration knows."""

from __future__ import annotations

import attrs

from lineage_compat._extract.problems import or_problem
from lineage_compat._extract.sources.checks import with_check_results
from lineage_compat._integrations.base import OperatorReader
from lineage_compat._integrations.context import ExtractionContext
from lineage_compat._integrations.operator import OperatorView, nearest
from lineage_compat._integrations.registry import registry
from lineage_compat._model.intervals import widens_the_interval
from lineage_compat._model.lineage import Lineage, Problem
from lineage_compat._safety.guard import guarded

_EMPTY_INTERVAL = Problem(
    code="empty_data_interval",
    message="The SQL uses the run's data interval, which starts and ends at the same instant, "
    "so a query between the two selects nothing.",
    fix="Schedule the DAG with CronDataIntervalTimetable, or set "
    "[scheduler] create_cron_data_intervals to True, as it was on Airflow 2.",
)


def reader_for(operator: OperatorView, context: ExtractionContext) -> OperatorReader | None:
    """The reader of the operator's nearest class that has one."""
    return nearest(operator.classes, {**context.runtime.extractors(), **registry().operators})


def read_operator(operator: OperatorView, context: ExtractionContext) -> Lineage | None:
    read = reader_for(operator, context)
    if read is None:
        return None
    what = f"the {operator.task.operator}"
    lineage = or_problem(what, lambda: read(operator, context), context.budget.enforced())
    if lineage is not None and operator.has_run:
        with guarded("reading a check's results"):
            lineage = with_check_results(lineage, operator)
    if lineage and lineage.queries and _used_an_empty_interval(operator):
        problem = attrs.evolve(_EMPTY_INTERVAL, subject="both ends" if _spans(operator) else None)
        return attrs.evolve(lineage, problems=(*lineage.problems, problem))
    return lineage


def _used_an_empty_interval(operator: OperatorView) -> bool:
    run = operator.run
    return (
        run.run_type in ("scheduled", "backfill")
        and run.data_interval_start is not None
        and run.data_interval_start == run.data_interval_end
        and operator.templates_mention("data_interval_")
    )


def _spans(operator: OperatorView) -> bool:
    """`check` can't tell this from the stored SQL, whose values are redacted."""
    texts = (value for value in operator.defined_values() if isinstance(value, str))
    ends = map(operator.templates_mention, ("data_interval_start", "data_interval_end"))
    return all(ends) and not widens_the_interval(texts)
