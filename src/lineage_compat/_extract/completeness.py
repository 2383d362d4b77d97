"""Whether a task was seen whole, and what settles work that we could not see into."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from lineage_compat._integrations.activity import Activity
from lineage_compat._integrations.operator import OperatorView
from lineage_compat._integrations.unobserved import CODE, unobserved
from lineage_compat._model import sources
from lineage_compat._model.lineage import Lineage, Problem
from lineage_compat._model.merge import combined, is_settled_by_stating, without_problems

# Their operators run the user's code in the task, steer a DAG, or send an alert.
_PROVIDERS_WITHOUT_DATA = (
    *("standard", "common.compat", "common.sql", "http"),
    *("apprise", "discord", "opsgenie", "pagerduty", "slack", "smtp", "telegram"),
)
# These take the messages that they wait for, or run a statement.
_SENSORS_WITH_DATA = ("Sqs", "PubSub", "Message", "Queue", "Sql", "SQL")
_ARGUMENTS_WITH_CODE = ("python_callable", "response_check", "check_fn", "success", "failure")
_MAX_NAMED = 20


def settled(found: Mapping[str, Lineage], activity: Activity) -> dict[str, Lineage]:
    """What each source gave, less the problems that another source answers."""
    found = dict(found)
    if activity.has_reported or _has_datasets(found.get(sources.DECLARED)):
        return {name: without_problems(part, is_settled_by_stating) for name, part in found.items()}
    if _operator_answers_for_itself(found, activity.operator):
        # A reader that corrects the operator knows better what is missing, too.
        is_answered = _is_a_way_there if activity.context.corrections else _is_unobserved
        for name in found.keys() & {sources.HOOKS, sources.BEFORE_PAUSING}:
            found[name] = without_problems(found[name], is_answered)
    if _only_waits(activity.operator):
        for name in found.keys() & {sources.HOOKS, sources.BEFORE_PAUSING}:
            found[name] = without_problems(found[name], _is_a_service)
    if _works_elsewhere(found, activity):
        problem = unobserved(f"the {activity.operator.task.operator}")
        found[sources.HOOKS] = problem
    return found


def with_few_unobserved(lineage: Lineage) -> Lineage:
    """A crawler reaches thousands of hosts, and its event must stay small."""
    unseen = list(filter(_is_unobserved, lineage.problems))
    if len(unseen) <= _MAX_NAMED:
        return lineage
    left_out = set(unseen[_MAX_NAMED - 1 :])
    rest = unobserved(f"{len(left_out):,} more hosts and programs")
    kept = [problem for problem in lineage.problems if problem not in left_out]
    return attrs.evolve(lineage, problems=[*kept, *rest.problems])


def _is_unobserved(problem: Problem) -> bool:
    return problem.code == CODE


def _is_a_way_there(problem: Problem) -> bool:
    return (problem.subject or "").startswith(("the host ", "the program "))


def _is_a_service(problem: Problem) -> bool:
    return (problem.subject or "").startswith(("the host ", "the AWS service "))


def _has_datasets(lineage: Lineage | None) -> bool:
    return lineage is not None and bool(lineage.inputs or lineage.outputs)


def _operator_answers_for_itself(found: Mapping[str, Lineage], operator: OperatorView) -> bool:
    """Whether the hosts and programs that it used are the way to datasets that it has named."""
    if _has_datasets(found.get(sources.EXTRACTOR)):
        return True
    if operator.raw("python_callable") is not None:
        return False
    executor = operator.owner_of("execute")
    is_stock = executor is not None and executor.__module__.startswith("airflow.")
    if _has_datasets(found.get(sources.OPERATOR_METHODS)):
        methods = ("get_openlineage_facets_on_complete", "get_openlineage_facets_on_start")
        owners = [owner for owner in map(operator.owner_of, methods) if owner is not None]
        # A subclass with an `execute` of its own may do more than its base's method knows.
        return is_stock or executor is None or any(issubclass(o, executor) for o in owners)
    return is_stock and _has_datasets(found.get(sources.OPERATOR))


def _only_waits(operator: OperatorView) -> bool:
    """A provider's sensor asks a service whether a file is there, or a job is done."""
    owners = [operator.owner_of("poke"), operator.owner_of("execute")]
    if not all(owner and owner.__module__.startswith("airflow.") for owner in owners):
        return False
    stock = [kind for kind in operator.classes if kind.__module__.startswith("airflow.providers.")]
    if not stock or stock[0].__module__.startswith("airflow.providers.standard."):
        return False
    if any(word in stock[0].__name__ for word in _SENSORS_WITH_DATA):
        return False
    return not any(callable(operator.raw(name)) for name in _ARGUMENTS_WITH_CODE)


def _works_elsewhere(found: Mapping[str, Lineage], activity: Activity) -> bool:
    """A provider's operator of which we saw nothing at all has used a client that we can't see."""
    operator = activity.operator
    executor = operator.owner_of("execute")
    if executor is None or any(kind.__name__ == "BaseSensorOperator" for kind in operator.classes):
        return False
    provider = executor.__module__.removeprefix("airflow.providers.")
    if provider == executor.__module__ or provider.startswith(_PROVIDERS_WITHOUT_DATA):
        return False
    everything = combined(found.values())
    if _has_datasets(everything) or everything.queries:
        return False
    if any(problem.code != CODE for problem in everything.problems):
        return False
    # Its name says more than that of the host through which it starts the work.
    subjects = [problem.subject or "" for problem in everything.problems]
    if subjects:
        return all(subject.startswith("the host ") for subject in subjects)
    return not activity.has_watched_calls and sources.OPERATOR not in found
