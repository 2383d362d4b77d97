"""The sessions of one attempt, found by their connections, of which it keeps none alive."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import attrs

from lineage_compat import Connection, Lineage
from lineage_compat._integrations.drivers.session import (
    Covered,
    NotedStatement,
    Session,
    Size,
    TransactionState,
)
from lineage_compat.integrations import (
    ExtractionContext,
    HookSnapshot,
    attempt_state,
    has_attempt,
    on_attempt_change,
)

id_of = object.__hash__
"""As unique as `id`, which raises an audit event and so costs five times as much."""

REPEATS: dict[int, dict[str, NotedStatement | Covered]] = {}
"""Each session's `known`, by its connection's id, where a loop reaches it in one step."""
POOLED: set[int] = set()
"""The ids of those connections whose pool in SQLAlchemy has been looked at."""
on_attempt_change(REPEATS.clear)
on_attempt_change(POOLED.clear)


@attrs.frozen(kw_only=True, eq=False)
class Driver:
    """What is particular to one library. Its functions send nothing over a task's connection."""

    package: str
    kind: str
    """The type of an Airflow connection to its database."""
    address: Callable[[Any], Connection | None]
    """Where a connection leads. None if it does not say."""
    state: Callable[[Any], TransactionState]
    connect: Callable[[Connection], Any] | None = None
    """Opens another connection to that address, for a look-up."""
    read: Callable[[Session, ExtractionContext, Callable[[], Lineage]], Lineage] | None = None
    """`read(session, context, analyze)`, if a session's lineage is not just `analyze()`."""
    query_id: Callable[[Any], object] | None = None
    """From a cursor to the server's id for its last statement."""


class Tally:
    """The runs of one statement that may write rows."""

    def __init__(self, text: str, kind: str, package: str) -> None:
        self.text, self.kind, self.package = text, kind, package
        self.runs = 0
        self.rows: int | None = 0
        """None once a run went uncounted."""


class Journal:
    """It takes no lock, which a fork or a signal could leave held. Each step is atomic."""

    def __init__(self) -> None:
        self.size = Size()
        self.sessions: dict[int, Session] = {}
        """By the id of a connection that is alive, or that takes no weak reference."""
        self.numbered: dict[int, Session] = {}
        self.templates: dict[int, object] = {}
        """By a cursor's id: the SQL into which a running call puts values for that cursor."""
        self.copies: dict[int, str | bytes | None] = {}
        """By a cursor's id: the COPY whose block is running."""
        self.cursors: dict[int, tuple[type, int]] = {}
        """By a cursor's id, where it may not know its connection: its class and that one's id."""
        self.engines: weakref.WeakKeyDictionary[Any, HookSnapshot] = weakref.WeakKeyDictionary()
        """By an engine's dialect, which its copies share: the hook that made it."""
        self.has_mogrified = False
        """Whether the task had a driver put values into a text, which may be any of its texts."""
        self.tallies: dict[Hashable, Tally] = {}
        """By each statement's shape."""
        self.readings = 0
        self._ended: set[Hashable] = set()
        self._numbers = itertools.count()
        self._free_numbers: list[int] = []

    def session(self, connection: object) -> Session:
        key = id_of(connection)
        if key not in self.sessions:
            session = self.sessions.setdefault(key, Session(self.size))
            REPEATS[key] = session.known
            with contextlib.suppress(TypeError):
                session.connection = weakref.ref(connection, lambda _reference: self.end(key))
        return self.sessions[key]

    def number(self, session: Session) -> int:
        """What a note knows the session by."""
        if session.number is None:
            try:
                session.number = self._free_numbers.pop()
            except IndexError:
                session.number = next(self._numbers)
            self.numbered[session.number] = session
        return session.number

    def end(self, key: int) -> None:
        """A task may connect anew for each row, so a session like an earlier one is dropped."""
        session = self.sessions.pop(key, None)
        if session is None:
            return
        REPEATS.pop(key, None)
        POOLED.discard(key)
        session.connection = lambda: None
        session.known.clear()
        session.note_again = lambda: None
        if session.number is not None:
            outcomes = tuple(entry.outcome for entry in session.entries)
            whole = (session.driver, session.address, session.hook, session.is_ignored, outcomes)
            if whole not in self._ended:
                self._ended.add(whole)
                return
            del self.numbered[session.number]
            self._free_numbers.append(session.number)
        self.size.remove(session.entries)


def running_journal() -> Journal | None:
    """None outside a task."""
    return attempt_state(Journal) if has_attempt() else None
