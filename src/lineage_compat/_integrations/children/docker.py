"""`DockerOperator` and `@task.docker`, whose container reports through its output."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from lineage_compat._integrations.children._lines import PartRemover, Scanner
from lineage_compat._integrations.children._remote import expecting_reports, running
from lineage_compat._integrations.children._variables import OUTPUT_VARIABLE
from lineage_compat.integrations import (
    Integration,
    Patch,
    caller_frame,
    caught,
    guarded,
    without_data,
)

_MODULE = "airflow.providers.docker.operators.docker"
_EXECUTE = f"{_MODULE}:DockerOperator.execute"


def _is_called_by_the_operator(frame: Any) -> bool:
    """A subclass that reads the output in its own way would find our lines in it."""
    return bool(frame.f_globals.get("__name__") == _MODULE)


def _create_container(original: Any, _client: Any, args: Any, kwargs: Any) -> Any:
    remote, environment = running.get(), kwargs.get("environment")
    if remote and isinstance(environment, dict) and _is_called_by_the_operator(caller_frame()):
        kwargs = {**kwargs, "environment": {OUTPUT_VARIABLE: remote.setting(), **environment}}
        with caught():
            parts = kwargs.get("entrypoint") or [], kwargs.get("command") or []
            # As Docker's client does.
            entry, command = (shlex.split(p) if isinstance(p, str) else p for p in parts)
            remote.commands.append([*entry, *command])
    return original(*args, **kwargs)


def _attach(original: Any, _client: Any, args: Any, kwargs: Any) -> Any:
    output = original(*args, **kwargs)
    remote = running.get()
    if remote and kwargs.get("stream") and _is_called_by_the_operator(caller_frame()):
        return _scanned(output, remote.scanner())
    return output


def _scanned(chunks: Iterable[bytes], scanner: Scanner) -> Iterator[bytes]:
    """The last line is the task's XCom, and must not be one of ours."""
    remover = PartRemover()
    for chunk in chunks:
        kept = chunk
        with guarded("reading a container's output"):
            scanner.read(chunk)
            kept = remover.without_parts(chunk)
        if kept:
            yield kept
    if remover.held:
        yield remover.held


INTEGRATION = Integration(
    name="docker",
    # The host through which the operator starts its program is no dataset.
    watches=without_data(_EXECUTE),
    patches=[
        expecting_reports(_EXECUTE),
        Patch("docker.api.container", "ContainerApiMixin.create_container", _create_container),
        Patch("docker.api.container", "ContainerApiMixin.attach", _attach),
    ],
)
