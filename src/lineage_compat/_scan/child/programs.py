"""The operators that start a program: Bash, and Cosmos's for dbt."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from lineage_compat._extract.temporary import seen_through
from lineage_compat._integrations.activity import Activity
from lineage_compat._integrations.operator import OperatorView, nearest
from lineage_compat._integrations.registry import registry
from lineage_compat._integrations.shell import ON_PROGRAM
from lineage_compat._integrations.shell.reading import read_planned
from lineage_compat._integrations.shell.state import PlannedVariables
from lineage_compat._model.lineage import Lineage
from lineage_compat._model.merge import combined
from lineage_compat._scan.child.marked import unknown_value
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.child.stand_ins import environment_origin, is_environment_copy
from lineage_compat._scan.child.unknowns import Unknown, origins_in, plain

_TASKS_FOLDER = "/temporary folder of the task"
_OUR_PROGRAMS = {f"the program {name}" for names in ON_PROGRAM.values() for name in names}
_KINDS = {"airflow:BashOperator": "shell", "cosmos.operators.local:AbstractDbtLocalBase": "cosmos"}


def starts_a_program(operator: OperatorView) -> bool:
    kind = nearest(operator.classes, _KINDS)
    return kind is not None and kind not in registry().switched_off


def read_program(activity: Activity, places: Places, passed: Sequence[str]) -> Lineage:
    """`passed` are the variables that a worker is known to have."""
    operator = activity.operator
    asked: dict[str, None] = {}

    def unknown(name: str) -> str:
        marker = plain(Unknown(environment_origin(name)))
        asked[marker] = None
        return marker

    own = operator.field("env")
    if isinstance(own, Unknown):
        return Lineage(problems=unknown_value(origins_in(own), "which is the task's environment"))
    # As `env={**os.environ, …}` gives it. The scan's own environment is not a worker's.
    is_a_copy = own and is_environment_copy(own)
    if is_a_copy:
        own = {name: value for name, value in own.items() if os.environ.get(name) != value}
    environment: Mapping[str, str] = {k: places.here(f"{v}") for k, v in (own or {}).items()}
    is_cosmos = nearest(operator.classes, _KINDS) == "cosmos"
    if own is None or is_a_copy or is_cosmos or operator.field("append_env"):
        inherited = {name: os.environ[name] for name in (*passed, "AIRFLOW_HOME")}
        environment = PlannedVariables({**inherited, **environment}, unknown)
    if is_cosmos:
        from lineage_compat._integrations.dbt.planned import read_cosmos_operator

        return read_cosmos_operator(operator, environment, activity.context)
    script = places.here(plain(operator.field("bash_command")))
    folder = places.here(f"{operator.field('cwd') or _TASKS_FOLDER}")
    activity.temporary_paths.add(_TASKS_FOLDER)
    lineage = read_planned(script, os.path.abspath(folder), environment, activity.context)
    if any(problem.subject in _OUR_PROGRAMS for problem in lineage.problems):
        origins = origins_in(" ".join([script, *asked]))
        lineage = combined([lineage, Lineage(problems=unknown_value(origins, "which it uses"))])
    removes = re.search(r"\b(rm|unlink|mv)\s", script) is not None
    return seen_through([lineage], activity, remains=lambda _path: not removes)
