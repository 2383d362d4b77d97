"""What the provider's settings, and its calls in DAG files, keep out of OpenLineage."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

import attrs

from lineage_compat import DagEvent, Lineage, Rejected, Task, TaskEvent, TaskOutline
from lineage_compat._config.provider import is_true
from lineage_compat._sinks.common.sources import lineage_from
from lineage_compat._sinks.openlineage.config import OpenLineageOptions, provider_has_policies

_OPT_IN_PARAM = "_selective_enable_ol"
_POLICY_PARAM = "_openlineage_emission_policy"

_RULE_KEYS = ("scope", "controls", "match_mode", "locked")
_CONTROLS = (
    *("emit", "emit_task_events", "emit_dag_events", "extract_operator_metadata"),
    *("include_source_code", "hook_lineage", "include_full_task_info"),
)
# From the widest to the narrowest, which wins.
_SCOPES = [set(), {"operator"}, {"dag_id"}, {"dag_id", "task_id"}]
# What a task did before it paused includes what its hooks did.
_HOOK_SOURCES = ("hooks", "children", "before pausing")


@attrs.frozen
class Rule:
    scope: Mapping[str, str]
    controls: Mapping[str, bool]
    match_mode: str = "exact"
    locked: bool = False

    def matches(self, names: Mapping[str, str]) -> bool:
        if not self.scope.keys() <= names.keys():
            return False
        if self.match_mode == "regex":
            return all(re.fullmatch(pattern, names[key]) for key, pattern in self.scope.items())
        return all(name == names[key] for key, name in self.scope.items())


class Policy:
    """Raises `ValueError` for a rule that the provider would skip: it may be an opt-out."""

    def __init__(self, options: OpenLineageOptions) -> None:
        self._is_selective = options.selective_enable
        disabled = options.disabled_for_operators
        self._rules = [Rule({"operator": name}, {"emit": False}) for name in disabled]
        # Before emission policies, no opt-in could bring back a disabled operator.
        self._never_opted_in: tuple[str, ...] = ()
        if disabled and self._is_selective and not provider_has_policies():
            self._never_opted_in = disabled
        legacy = os.environ.get("OPENLINEAGE_AIRFLOW_DISABLE_SOURCE_CODE")
        if options.disable_source_code or is_true(legacy):
            self._rules.append(Rule({}, {"include_source_code": False}))
        for number, written in enumerate(options.emission_policy, start=1):
            if fix := _fix_for_rule(written):
                raise ValueError(f"rule {number} of [openlineage] emission_policy is wrong: {fix}")
            self._rules.append(Rule(**written))

    def apply(self, event: TaskEvent | DagEvent) -> TaskEvent | DagEvent | None:
        """As much of the event as may be sent. Raises `Rejected` if that can't be known."""
        controls = self.controls(event)
        if not controls["emit"]:
            return None
        if isinstance(event, DagEvent):
            return event
        return attrs.evolve(event, lineage=_allowed_lineage(event, controls))

    def controls(self, event: TaskEvent | DagEvent) -> dict[str, bool]:
        if isinstance(event, TaskEvent):
            names = self._task_names(event.task.dag_id, event.task)
            return self._controls(names, event.task.openlineage_params, "emit_task_events")
        names = {"dag_id": event.run.dag_id}
        return self._controls(names, event.dag.openlineage_params, "emit_dag_events")

    def sends(self, dag_id: str, task: TaskOutline) -> bool:
        """Whether this task's events will be sent, once it runs."""
        try:
            names = self._task_names(dag_id, task)
            return self._controls(names, task.openlineage_params or {}, "emit_task_events")["emit"]
        except Rejected:
            return False

    def _controls(
        self, names: dict[str, str], params: Mapping[str, Any] | None, emit_key: str
    ) -> dict[str, bool]:
        rules = [*self._opt_in_rules(names, params), *self._rules]
        matching = [rule for rule in rules if rule.matches(names)]
        # The sort is stable, so of two rules with one scope the later wins.
        matching.sort(key=lambda rule: _SCOPES.index(set(rule.scope)))
        controls = dict.fromkeys(_CONTROLS, True) | {"include_full_task_info": False}
        locked: set[str] = set()
        for rule in matching:
            given = _with_one_emit(rule.controls, emit_key)
            controls.update(given)
            if rule.locked:
                locked.update(given)
        authored = (params or {}).get(_POLICY_PARAM, {})
        if fix := _fix_for_controls(authored):
            raise Rejected(f"the emission policy in the DAG file is not understood: {fix}")
        for control, value in _with_one_emit(authored, emit_key).items():
            if control not in locked:
                controls[control] = value
        return controls

    def _task_names(self, dag_id: str, task: Task | TaskOutline) -> dict[str, str]:
        names = {"dag_id": dag_id, "task_id": task.task_id}
        if task.operator and task.operator_module:
            return {**names, "operator": f"{task.operator_module}.{task.operator}"}
        for rule in self._rules:
            if "operator" not in rule.scope or not task.operator:
                continue
            class_name = rule.scope["operator"].rpartition(".")[2]
            if rule.match_mode == "regex" or task.operator == class_name:
                raise Rejected("a setting may keep this operator out, but its module is not known")
        return names

    def _opt_in_rules(self, names: dict[str, str], params: Mapping[str, Any] | None) -> list[Rule]:
        if not self._is_selective:
            return []
        if params is None:
            raise Rejected(
                "[openlineage] selective_enable is on, and the event does not say whether "
                "enable_lineage was called"
            )
        rules = [Rule({}, {"emit": False})]
        if params.get(_OPT_IN_PARAM) is True and names.get("operator") not in self._never_opted_in:
            scope = {key: name for key, name in names.items() if key != "operator"}
            rules.append(Rule(scope, {"emit": True}))
        return rules


def _with_one_emit(controls: Mapping[str, bool], emit_key: str) -> Mapping[str, bool]:
    """Within one rule or call, `emit_task_events` and `emit_dag_events` win over `emit`."""
    return {**controls, "emit": controls[emit_key]} if emit_key in controls else controls


def _allowed_lineage(event: TaskEvent, controls: Mapping[str, bool]) -> Lineage:
    if not controls["extract_operator_metadata"]:
        return Lineage(unknown=True)
    lineage = event.lineage
    if not controls["hook_lineage"]:
        lineage = lineage_from(event, lambda source: source not in _HOOK_SOURCES)
        if (lineage.inputs, lineage.outputs) != (event.lineage.inputs, event.lineage.outputs):
            lineage = attrs.evolve(lineage, unknown=True)
        lineage = attrs.evolve(lineage, run_facets=_without("externalQueries", lineage.run_facets))
    if not controls["include_source_code"]:
        lineage = attrs.evolve(lineage, job_facets=_without("sourceCode", lineage.job_facets))
    return lineage


def _without(name: str, facets: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: facet for key, facet in (facets or {}).items() if key != name}


def _fix_for_rule(rule: Any) -> str | None:
    if not isinstance(rule, dict) or not {"scope", "controls"} <= rule.keys() <= {*_RULE_KEYS}:
        return "write an object with scope and controls, and at most match_mode and locked"
    scope, controls = rule["scope"], rule["controls"]
    if not isinstance(scope, dict) or set(scope) not in _SCOPES:
        return "as its scope write {}, an operator, a dag_id, or a dag_id and a task_id"
    if not all(isinstance(name, str) for name in scope.values()):
        return "write each name in its scope as a string"
    if not controls:
        return "give it at least one control"
    if fix := _fix_for_controls(controls):
        return fix
    if "emit_dag_events" in controls and scope.keys() & {"operator", "task_id"}:
        return "take out emit_dag_events, since an operator or a task has no DAG events"
    if not isinstance(rule.get("locked", False), bool):
        return "write true or false for locked, without quotes"
    if rule.get("match_mode", "exact") not in ("exact", "regex"):
        return "write exact or regex for match_mode"
    if rule.get("match_mode") == "regex":
        try:
            for pattern in scope.values():
                re.compile(pattern)
        except re.error as error:
            return f"correct the regular expression in its scope ({error})"
    return None


def _fix_for_controls(controls: object) -> str | None:
    if not isinstance(controls, Mapping):
        return "write its controls as an object, in braces"
    for control, value in controls.items():
        if control not in _CONTROLS:
            return f"in place of {control} write one of {', '.join(_CONTROLS)}"
        if not isinstance(value, bool):
            return f"write true or false for {control}, without quotes"
    return None
