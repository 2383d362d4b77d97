"""What the operators that run a program elsewhere have in common."""

from __future__ import annotations

import contextvars
import functools
import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from lineage_compat import Options
from lineage_compat._databases.names import matches
from lineage_compat._integrations.children._interpreters import INSTALLERS, is_interpreter
from lineage_compat._integrations.children._lines import Scanner
from lineage_compat._integrations.children._state import Children, options_for_a_child
from lineage_compat._integrations.unobserved import unobserved_program
from lineage_compat.integrations import Patch, attempt_state, caught, guarded, is_watching

_FIX = (
    "Add lineage-compat to the requirements of the Python that runs there, or print a "
    "::lineage-compat:: line. The operator must read the program's output."
)
_FOR_OTHER_PROGRAMS = (
    "Print a ::lineage-compat:: line for it. If it moves no data, add it to [lineage_compat] "
    "ignore_programs."
)
_PLAIN_NAME = re.compile(r"[\w.+-]{1,60}")


class Remote:
    """One call of such an operator."""

    def __init__(self) -> None:
        self.commands: list[Sequence[str]] = []
        """The words of what it runs. They may hold a password, and are gone when it returns."""
        self.other_containers: list[str] = []
        self._children = attempt_state(Children)
        self._scanners: list[Scanner] = []

    def scanner(self) -> Scanner:
        self._scanners.append(Scanner(self._children))
        return self._scanners[-1]

    def setting(self) -> str:
        """The value of the variable that asks for reports."""
        options = self._children.options
        return json.dumps(options_for_a_child(options)) if options else "1"

    def end(self, operator: object, *, has_paused: bool) -> None:
        for scanner in self._scanners:
            scanner.close()
        if has_paused or any(scanner.has_statement for scanner in self._scanners):
            return
        whole = f"the {type(operator).__name__}"
        if not any(scanner.has_reports for scanner in self._scanners):
            self._children.unseen[whole] = _FIX
            return
        options = self._children.options or Options()
        for name in self.other_containers:
            if not matches(options.ignore_programs, name):
                self._children.unseen[f"the container {name}"] = _FOR_OTHER_PROGRAMS
        # An empty name stands for a program that the command does not show.
        for program in self._programs_that_did_not_report():
            name = os.path.basename(program)
            if unobserved_program(options, program).problems and not matches(INSTALLERS, name):
                subject = f"the program {name}" if _PLAIN_NAME.fullmatch(name) else whole
                self._children.unseen[subject] = _FOR_OTHER_PROGRAMS

    def _programs_that_did_not_report(self) -> list[str]:
        from lineage_compat._integrations.children._commands import is_a_shell, programs_of

        reported = {program for scanner in self._scanners for program in scanner.programs}
        reported |= set(map(os.path.basename, reported))
        is_main = any(scanner.is_from_main_process for scanner in self._scanners)
        programs: list[str] = []
        for words in self.commands or [()]:
            # The words may be no more than arguments for the image's entry point.
            if is_main and not any(map(is_a_shell, words)):
                continue
            with caught() as outcome:
                programs += programs_of(words)
            if outcome.error is not None:
                programs.append("")
        return [program for program in programs if not _is_among(program, reported)]


def _is_among(program: str, reported: set[str]) -> bool:
    """Two environments have a Python each, so only its whole path tells which one reported."""
    name = os.path.basename(program)
    return program in reported or (name in reported and not is_interpreter(name))


running: contextvars.ContextVar[Remote | None] = contextvars.ContextVar("remote", default=None)


def expecting_reports(target: str, describe: Callable[[Any, Remote], None] | None = None) -> Patch:
    """`describe(operator, remote)` says what the operator ran, if no other patch does."""
    module, _, method = target.partition(":")
    return Patch(module, method, functools.partial(_execute, describe))


def _execute(describe: Any, original: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    if running.get() is not None or not is_watching():
        return original(*args, **kwargs)
    remote, has_paused = Remote(), False
    token = running.set(remote)
    try:
        return original(*args, **kwargs)
    except BaseException as error:
        has_paused = type(error).__name__ == "TaskDeferred"
        raise
    finally:
        running.reset(token)
        with guarded("reading a program's output"):
            if describe is not None:
                # A subclass may keep its pod in another way.
                with caught():
                    describe(operator, remote)
            remote.end(operator, has_paused=has_paused)
