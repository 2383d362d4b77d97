"""The shell's own commands that only change its state, or give a status."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

from lineage_compat._integrations.shell.state import (
    ARGUMENTS,
    FOLDER,
    FOLDER_STACK,
    UNSURE,
    Outcome,
    State,
    function_key,
)
from lineage_compat._integrations.shell.streams import NotCertain
from lineage_compat._model.markers import has_marker

_OPTION_LETTERS = {"errexit": "e", "nounset": "u", "allexport": "a", "noexec": "n"}


def shell_options(words: list[Any]) -> dict[str, bool]:
    """Takes options such as `-euo pipefail` off the front. Gives each as `-e` or `-pipefail`."""
    options = {}
    while words and words[0] not in ("-", "--") and str(words[0]).startswith(("-", "+")):
        word = words.pop(0)
        if word.startswith("--"):
            continue
        for letter in word[1:]:
            name = words.pop(0) if letter in "oO" and words else letter
            options[f"-{_OPTION_LETTERS.get(name, name)}"] = word.startswith("-")
    return options


def _set(arguments: Sequence[Any], state: State) -> Outcome:
    rest = list(arguments)
    values: dict[str, Any] = dict(shell_options(rest))
    if UNSURE in rest:
        values[ARGUMENTS] = UNSURE
        if rest[0] != "--":
            values.update({"-e": UNSURE, "-pipefail": UNSURE})
    elif rest:
        values[ARGUMENTS] = tuple(rest[1:] if rest[0] == "--" else rest)
    return Outcome(state.with_values(values))


def _shift(arguments: Sequence[Any], state: State) -> Outcome:
    count = str(arguments[0]) if arguments else "1"
    before = state.variables.peek(ARGUMENTS) or ()
    if before is UNSURE or not count.isdecimal():
        return Outcome(state.with_values({ARGUMENTS: UNSURE}), state)
    if int(count) > len(before):
        return Outcome(failure=state)
    return Outcome(state.with_values({ARGUMENTS: before[int(count) :]}))


def _cd(arguments: Sequence[Any], state: State) -> Outcome:
    variables = state.variables
    names = [word for word in arguments if word not in ("-L", "-P", "--")]
    name = names[0] if names else variables.peek("HOME")
    if name == "-":
        name = variables.peek("OLDPWD")
    folder = UNSURE
    with contextlib.suppress(NotCertain):
        if isinstance(name, str) and (name[:1] in "/." or not variables.changed.get("CDPATH")):
            folder = variables.path(name)
    moved = state.with_values({FOLDER: folder, "OLDPWD": variables.peek(FOLDER)})
    is_there = folder is not UNSURE and os.path.isdir(folder)
    return Outcome(moved, None if is_there else state)


def _pushd(arguments: Sequence[Any], state: State) -> Outcome:
    stack = (state.variables.peek(FOLDER), state.variables.peek(FOLDER_STACK))
    is_plain = len(arguments) == 1 and not str(arguments[0]).startswith(("+", "-"))
    success, failure = _cd(arguments if is_plain else [UNSURE], state)
    return Outcome(success and success.with_values({FOLDER_STACK: stack}), failure)


def _popd(arguments: Sequence[Any], state: State) -> Outcome:
    stack = state.variables.peek(FOLDER_STACK)
    if arguments or not isinstance(stack, tuple):
        return Outcome(state.with_values({FOLDER: UNSURE, FOLDER_STACK: UNSURE}), state)
    return Outcome(state.with_values({FOLDER: stack[0], FOLDER_STACK: stack[1]}))


def _unset(arguments: Sequence[Any], state: State) -> Outcome:
    if UNSURE in arguments:
        return Outcome(state._replace(variables=state.variables.lost()))
    return Outcome(state.with_values(dict.fromkeys(filter(str.isidentifier, arguments))))


def _read(arguments: Sequence[Any], state: State) -> Outcome:
    names = [word for word in arguments if word is not UNSURE and word.isidentifier()]
    state = state.with_values(dict.fromkeys(names, UNSURE))
    return Outcome(state, state)


def _alias(arguments: Sequence[Any], state: State) -> Outcome:
    """Whether an alias takes effect depends on the shell and its options."""
    names = [function_key(str(word).partition("=")[0]) for word in arguments]
    return Outcome(state.with_values(dict.fromkeys(names, UNSURE)))


def _wait(arguments: Sequence[Any], state: State) -> Outcome:
    if "-n" not in arguments:
        state = state._replace(ran=state.ran | state.in_background)
    return Outcome(state, state if arguments else None)


def _test(arguments: Sequence[Any], state: State) -> Outcome:
    """Only texts are compared. What a file was like at the time is not known."""
    holds = None
    words = [word for word in arguments if word not in ("]", "]]")]
    is_known = UNSURE not in words and not any(map(has_marker, words))
    if is_known and not any(mark in word for word in words for mark in "*?["):
        if len(words) == 2 and words[0] in ("-z", "-n"):
            holds = bool(words[1]) == (words[0] == "-n")
        elif len(words) == 3 and words[1] in ("=", "!="):
            holds = (words[0] == words[2]) == (words[1] == "=")
        elif len(words) == 3 and words[1] == "==" and state.variables.peek("<bash>"):
            holds = words[0] == words[2]
    return Outcome(None if holds is False else state, None if holds else state)


def _succeed(_arguments: Sequence[Any], state: State) -> Outcome:
    return Outcome(state)


def _fail(_arguments: Sequence[Any], state: State) -> Outcome:
    return Outcome(failure=state)


def _either(_arguments: Sequence[Any], state: State) -> Outcome:
    return Outcome(state, state)


BUILTINS: dict[str, Callable[[Sequence[Any], State], Outcome]] = {
    "set": _set,
    "shift": _shift,
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "unset": _unset,
    "wait": _wait,
    "alias": _alias,
    "false": _fail,
    **dict.fromkeys(["read", "mapfile", "readarray", "getopts"], _read),
    **dict.fromkeys(["test", "[", "[["], _test),
    **dict.fromkeys([":", "true", "umask", "ulimit", "shopt", "deactivate"], _succeed),
    **dict.fromkeys(["type", "hash", "jobs", "disown"], _either),
}
