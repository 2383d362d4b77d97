"""Python programs that a task starts. Each reports for itself, so we only check that it did.

Every task loads this, so it imports little.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import attrs

from lineage_compat import Lineage
from lineage_compat._integrations.children._state import WRITE_TO_TMPDIR, Children
from lineage_compat._integrations.children._variables import WATCH_VARIABLE
from lineage_compat.integrations import (
    Command,
    ExtractionContext,
    Integration,
    Patch,
    attempt_state,
    covering_call,
    guarded,
    has_attempt,
    is_airflows_own,
    is_watching,
    read_command,
    without_data,
)

ADD_TO_REQUIREMENTS = (
    "Add lineage-compat to the requirements of that Python's environment, or upgrade it there."
)

_PLACE_OF_ENV = 10
_SETTING_UP = {"pip", "venv", "sync", "lock", "install", "create", "--version", "-V"}
# Airflow builds a virtualenv, or asks an interpreter what it has.
_PREPARATIONS = (
    "airflow.utils.python_virtualenv:prepare_virtualenv",
    "airflow.providers.standard.utils.python_virtualenv:prepare_virtualenv",
    *(
        f"{module}:{method}"
        for module in ("airflow.operators.python", "airflow.providers.standard.operators.python")
        for method in (
            "_PythonVersionInfo.from_executable",
            "ExternalPythonOperator._get_python_version_from_environment",
            "ExternalPythonOperator._get_airflow_version_from_target_env",
            "ExternalPythonOperator._is_pendulum_installed_in_target_env",
        )
    ),
)


def _popen(original: Any, _process: Any, args: Any, kwargs: Any) -> Any:
    if has_attempt():
        with guarded("preparing for a child"):
            is_positional = len(args) > _PLACE_OF_ENV
            given = args[_PLACE_OF_ENV] if is_positional else kwargs.get("env")
            environment = _environment(args[0] if args else kwargs.get("args"), given)
            if is_positional:
                args = (*args[:_PLACE_OF_ENV], environment, *args[_PLACE_OF_ENV + 1 :])
            elif environment is not given:
                kwargs = {**kwargs, "env": environment}
    return original(*args, **kwargs)


def _environment(command: object, given: Any) -> Any:
    """`given` itself where it needs no change. None stands for this process's own."""
    children = attempt_state(Children)
    if not children.variables or not isinstance(given, Mapping | None):
        return given
    inherited = os.environ if given is None else given
    if not _is_the_tasks_own():
        if WATCH_VARIABLE not in inherited:
            return given
        return {name: value for name, value in inherited.items() if name != WATCH_VARIABLE}
    from lineage_compat._integrations.children._transports import transport_variables

    children.make_folder()
    added = {name: value for name, value in children.variables.items() if name not in inherited}
    added.update(transport_variables(command, inherited, children))
    return {**inherited, **added} if added else given


def _is_the_tasks_own() -> bool:
    """A watched call stands for the programs inside it, so those must not report as well."""
    return is_watching() and not is_airflows_own() and not covering_call()


def _system(original: Any, _instance: None, args: Any, kwargs: Any) -> Any:
    if is_watching():
        attempt_state(Children).make_folder()
    return original(*args, **kwargs)


def _read_program(command: Command, context: ExtractionContext) -> Lineage | None:
    """Any program may turn out to be a Python script."""
    from lineage_compat._databases.names import matches
    from lineage_compat._integrations.children import _interpreters as interpreters

    if matches(interpreters.INSTALLERS, command.program):
        return Lineage()
    if command.program in interpreters.LAUNCHERS:
        return Lineage() if set(command.words[1:2]) & _SETTING_UP else None
    folder = attempt_state(Children).folder
    if not interpreters.is_interpreter(command.program):
        if folder and os.path.exists(interpreters.Target("script", command.program).mark(folder)):
            return Lineage()
        return _unwatched(command, context) if command.program.endswith(".py") else None
    target = interpreters.target_of(command.words[1:])
    if target.kind == "version" or matches(interpreters.INSTALLERS, target.program):
        return Lineage()
    is_command = target.kind == "script" and "." not in target.program
    # Two environments may run one script. A shim, such as pyenv's, starts another path.
    path = command.words[0] if "/" in command.words[0] and "/shims/" not in command.words[0] else ""
    if folder and os.path.exists(target.mark(folder, path)):
        return Lineage()
    if is_command or target.is_client_as_module or target.program in interpreters.LAUNCHERS:
        words = (target.program, *target.arguments)
        return read_command(attrs.evolve(command, words=words), context)
    return _unwatched(command, context)


def _unwatched(command: Command, context: ExtractionContext) -> Lineage:
    if not context.unobserved_program(command.words[0]).problems:
        return Lineage()
    folder = attempt_state(Children).folder
    can_write = not folder or os.access(os.path.dirname(folder), os.W_OK)
    fix = ADD_TO_REQUIREMENTS if can_write else WRITE_TO_TMPDIR
    return context.unobserved(f"the program {command.program}", fix)


INTEGRATION = Integration(
    name="children",
    watches=without_data(*_PREPARATIONS),
    programs={"*": _read_program},
    patches=[Patch("subprocess", "Popen.__init__", _popen), Patch("os", "system", _system)],
)
