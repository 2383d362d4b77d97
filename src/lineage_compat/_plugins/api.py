"""What a plugin implements and what it is handed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import attrs
import pluggy

from lineage_compat._config.connections import Connection
from lineage_compat._config.context import SetupContext
from lineage_compat._model.lineage import Lineage

if TYPE_CHECKING:
    from lineage_compat._model.context import Run, Task
    from lineage_compat._model.events import DagEvent, State, TaskEvent

PROJECT = "lineage_compat"

hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a function or a method as one of a plugin's hooks."""
_hookspec = pluggy.HookspecMarker(PROJECT)


class Rejected(Exception):
    """Raise this for an event that your backend will never take, so that it is not retried."""


class RetryLater(Exception):
    """Any error is retried. Raise this one to pass on how long your backend asked you to wait."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long to wait before the next try, or None for the usual back-off."""


@attrs.frozen
class Check:
    """One line of `lineage-compat doctor`'s report."""

    name: str
    """What was checked. A plugin's check named `conflict` is listed under Conflicts."""
    text: str = attrs.field(validator=attrs.validators.instance_of(str))
    """What was found."""
    ok: bool = True
    """If false, the line is marked and the command's status is 1."""
    fix: str | None = None
    """What to do about it."""


@attrs.frozen(kw_only=True)
class FinishedTask:
    """The task that `extract_lineage` gets."""

    task: Task
    """The attempt that has ended."""
    run: Run
    """Its DAG run."""
    state: State
    """How it ended."""
    operator: Any
    """A shallow copy of the operator, with its templates rendered."""
    connection: Callable[[str], Connection]
    """`connection(conn_id)` gives a connection, or raises `ConnectionUnavailable`."""
    lineage: Lineage = attrs.field(factory=Lineage)
    """What the other sources found. Each dataset and edge names its source in `found_by`."""

    @property
    def dag_id(self) -> str:
        """The same as `task.dag_id`."""
        return self.task.dag_id

    @property
    def task_id(self) -> str:
        """The same as `task.task_id`."""
        return self.task.task_id

    def is_a(self, class_name: str) -> bool:
        """Whether the operator is of the class with this bare or dotted name, or a subclass."""
        return any(
            class_name in (kind.__name__, f"{kind.__module__}.{kind.__qualname__}")
            for kind in type(self.operator).__mro__
        )


class Hooks:
    """The hooks, all optional. Mark each with `@hookimpl`."""

    @_hookspec
    def preload(self) -> None:
        """Import your heavy modules, and do nothing else: no threads, no sockets.

        Called before your first event, and also, without `setup`, in a long-lived process whose
        forked tasks then inherit the modules.
        """

    @_hookspec
    def setup(self, context: SetupContext) -> None:
        """Read your settings and connections. Called in each process, before any event.

        A task waits `timeout` for it at most. If it fails or is late, the events wait on disk.
        It is called again, on a new instance of a class, if it failed in a long-lived process, or
        if sending has failed and one of your connections has changed.
        """

    @_hookspec
    def batch_size(self) -> int | None:
        """How many events you want between two calls of `flush`, at most. Asked after `setup`.

        With None, a batch grows to 64 while you answer quickly, and shrinks to 1 while you don't.
        """

    @_hookspec
    def on_task_event(self, event: TaskEvent) -> None:
        """Take the start or the end of an attempt."""

    @_hookspec
    def on_dag_event(self, event: DagEvent) -> None:
        """Take the start or the end of a DAG run."""

    @_hookspec
    def flush(self) -> None:
        """Send your buffer. If you can't, empty it and raise. You then get those events again."""

    @_hookspec
    def extract_lineage(self, task: FinishedTask) -> Lineage | None:
        """Replace the lineage of a task that you know better. None leaves it as it is.

        `task.lineage` has what the other sources found. To amend it, return
        `task.lineage.merged_with(mine)` or a changed copy. With several plugins, each sees the
        previous one's answer.
        """

    @_hookspec
    def doctor_checks(self, context: SetupContext) -> Iterable[Check] | None:
        """Return or yield your own lines for `lineage-compat doctor`. Send no lineage here.

        Called after `setup`, even if that failed.
        """
