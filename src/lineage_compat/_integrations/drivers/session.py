"""The statements of one connection in their order, and which of them were committed."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from lineage_compat import Connection
from lineage_compat._integrations.plain import shape_of
from lineage_compat.integrations import HookSnapshot

if TYPE_CHECKING:
    from lineage_compat._integrations.drivers.journal import Driver
    from lineage_compat._integrations.drivers.values import Rows

MAX_STATEMENTS = 10_000
MAX_CHARACTERS = 20_000_000
_MOST_REMEMBERED = 500
_LONGEST_REMEMBERED = 20_000
_IS_LOCAL = r"(?i)\bSET\s+LOCAL\b|,\s*true\s*\)"


class Effect(enum.Enum):
    begin = enum.auto()
    commit = enum.auto()
    rollback = enum.auto()
    savepoint = enum.auto()
    release = enum.auto()
    rollback_to = enum.auto()
    autocommit = enum.auto()
    search_path = enum.auto()
    setting = enum.auto()
    """Such as `USE`, which changes what later statements mean."""
    definition = enum.auto()
    data = enum.auto()


class Part(NamedTuple):
    """One statement of a text, or several that a transaction treats alike."""

    effect: Effect
    text: str
    argument: str = ""
    """A savepoint's name, or the value that autocommit is given."""
    commits: bool = False


class TransactionState(enum.Enum):
    """What a connection says of its transaction."""

    idle = enum.auto()
    open = enum.auto()
    aborted = enum.auto()
    """Open, and sure to be rolled back, unless to a savepoint."""
    autocommit = enum.auto()
    """This and the next two are for a driver that knows only its mode, or not even that."""
    manual = enum.auto()
    unknown = enum.auto()


# Plain classes, because every task loads this module and attrs takes 0.6 ms to make each.
class NotedStatement:
    def __init__(
        self,
        text: str,
        file: str | None = None,
        has_values: bool = False,
        effect: Effect = Effect.data,
        *,
        is_implied: bool = False,
        is_committed: bool = False,
    ) -> None:
        self.text = text
        self.file = file
        """What the client streamed for a COPY."""
        self.has_values = has_values
        """Whether the driver put bound values into the text."""
        self.effect = effect
        self.is_implied = is_implied
        """Whether the server did this unasked."""
        self.is_committed = is_committed
        self.is_undone = False
        self.shape = ""
        self.time = 0

    @property
    def key(self) -> Hashable:
        return self.shape, self.file

    @property
    def outcome(self) -> Hashable:
        return self.shape, self.file, self.is_committed, self.is_undone


NOTHING = NotedStatement("", is_committed=True)
"""Stands for a statement that touches no dataset."""


class Covered:
    """Stands for a statement for as long as the watched call that accounts for it runs."""

    def __init__(self, call: Any) -> None:
        self.call = call

    @property
    def is_undone(self) -> bool:
        return not self.call.is_running


class Size:
    """How much all the sessions of a task hold."""

    def __init__(self) -> None:
        self.statements = 0
        self.characters = 0
        self.has_overflowed = False
        self.doubtful_counts = 0
        """How often rows were counted that no commit has followed, or were written uncounted."""

    def add(self, entry: NotedStatement) -> None:
        self.statements += 1
        self.characters += len(entry.text)
        if self.statements > MAX_STATEMENTS or self.characters > MAX_CHARACTERS:
            self.has_overflowed = True

    def remove(self, entries: list[NotedStatement]) -> None:
        self.statements -= len(entries)
        self.characters -= sum(len(entry.text) for entry in entries)


class Session:
    def __init__(self, size: Size) -> None:
        self.driver: Driver | None = None
        self.address: Connection | None = None
        self.hook: HookSnapshot | None = None
        """The hook that handed the connection out."""
        self.conn_id: str | None = None
        """That hook's connection, where nothing else of the hook is needed."""
        self.kind = ""
        """The database's connection type, such as `postgres`."""
        self.connection: Callable[[], Any] = lambda: None
        self.number: int | None = None
        self.is_ignored = False
        self.has_been_read = False
        self.note_again: Callable[[], None] = lambda: None
        """A pool's worker reads its new notes after each job, and then goes on."""
        self.entries: list[NotedStatement] = []
        self.known: dict[str, NotedStatement | Covered] = {}
        """By the text as it was given: statements that add nothing if they run again."""
        self.last_rows: Rows | None = None
        self.covered: Covered | None = None
        self.pending: list[NotedStatement] = []
        self.is_aborted = False
        self.may_autocommit = False
        self._size = size
        self._by_key: dict[Hashable, NotedStatement] = {}
        self._last_index: dict[Hashable, int] = {}
        self._savepoints: list[tuple[str, int]] = []
        self._time = 0
        self._has_begun = False
        self._has_counted_rows = False
        self._autocommit: TransactionState | None = None
        self._has_own_tables = False
        self._lasting_path = "RESET search_path"

    def remember(self, text: str, entry: NotedStatement | Covered) -> None:
        if len(self.known) < _MOST_REMEMBERED and len(text) <= _LONGEST_REMEMBERED:
            self.known[text] = entry

    def remember_shape(self, text: str, entry: NotedStatement | Covered) -> None:
        if len(text) <= _LONGEST_REMEMBERED:
            self.remember(shape_of(text), entry)

    def known_by_shape(self, text: str) -> NotedStatement | Covered | None:
        if not self.known or len(text) > _LONGEST_REMEMBERED:
            return None
        return self.known.get(shape_of(text))

    def knows(self, entry: NotedStatement) -> NotedStatement | None:
        """The earlier statement of which this one is a repeat with other values."""
        if not entry.shape:
            entry.shape = shape_of(entry.text)
        return self._by_key.get(entry.key)

    def add(self, entry: NotedStatement) -> NotedStatement:
        """Gives the entry that now stands for the statement."""
        if earlier := self.knows(entry):
            self.redo(earlier)
            return earlier
        # What is read from a temporary table depends on all that came before.
        if entry.effect is not Effect.data or self._has_own_tables:
            self._forget_repeats()
        if entry.effect is Effect.data:
            self._by_key[entry.key] = entry
        else:
            self._drop_repeated_round(entry)
        self._has_own_tables |= entry.effect is Effect.definition
        self._size.add(entry)
        if self._size.has_overflowed:
            self._forget_repeats()
            return NOTHING
        self.entries.append(entry)
        self._changed()
        # Of the settings that bear on names, a rollback takes back only the search path.
        if entry.is_implied or entry.effect is Effect.setting:
            entry.is_committed = True
        else:
            self._make_pending(entry)
        return entry

    def redo(self, entry: NotedStatement) -> None:
        if entry.is_undone:
            entry.is_undone = False
            self._make_pending(entry)

    def count_rows(self) -> None:
        """The rows of the statement that is being added count only if a commit follows."""
        if not self._has_counted_rows:
            self._has_counted_rows = True
            self._size.doubtful_counts += 1

    def control(self, part: Part) -> None:
        """Follow a statement that steers the transaction."""
        if part.effect is Effect.begin:
            if self.kind in ("mysql", "sqlite"):
                self.commit()
            self._has_begun = True
        elif part.effect is Effect.commit:
            self.commit()
        elif part.effect is Effect.rollback:
            self.rollback()
        elif part.effect is Effect.savepoint:
            self.savepoint(part.argument)
        elif part.effect is Effect.release:
            self.release(part.argument)
        elif part.effect is Effect.rollback_to:
            self.rollback_to(part.argument)
        elif part.effect is Effect.autocommit:
            self.commit()
            is_on = part.argument == "true"
            self._autocommit = TransactionState.autocommit if is_on else TransactionState.manual

    def settle(self, state: TransactionState) -> None:
        """After a statement that succeeded."""
        state = self._autocommit or state
        commits_by_itself = state is TransactionState.autocommit and not self._has_begun
        if state is TransactionState.idle or commits_by_itself:
            self.commit()
        elif state is TransactionState.aborted:
            self.is_aborted = True
        elif state is TransactionState.unknown and not self._has_begun:
            self.may_autocommit = True

    def fail(self, state: TransactionState) -> None:
        """After a statement or a commit that raised."""
        if state is TransactionState.idle:
            self.rollback()
        elif state is TransactionState.aborted:
            self.is_aborted = True

    def commit(self) -> None:
        if self.is_aborted:
            self.rollback()
            return
        if self._has_counted_rows:
            self._has_counted_rows = False
            self._size.doubtful_counts -= 1
        if self.pending:
            self._changed()
        has_local_path = False
        for entry in self.pending:
            entry.is_committed = True
            if entry.effect is Effect.search_path:
                if re.search(_IS_LOCAL, entry.text):
                    has_local_path = True
                else:
                    self._lasting_path = entry.text
        self.pending, self._savepoints, self._has_begun = [], [], False
        if has_local_path:
            self._restore_search_path()

    def rollback(self) -> None:
        self._undo_since(0)
        self._savepoints, self._has_begun = [], False

    def savepoint(self, name: str) -> None:
        self._savepoints.append((name, self._time))
        # A loop may set one for each row, and release none.
        if len(self._savepoints) > 2 * MAX_STATEMENTS:
            del self._savepoints[MAX_STATEMENTS // 2 : -MAX_STATEMENTS // 2]

    def release(self, name: str) -> None:
        index = self._savepoint_index(name)
        if index is not None:
            del self._savepoints[index:]

    def rollback_to(self, name: str) -> None:
        index = self._savepoint_index(name)
        if index is None:
            # SQL Server names a whole transaction in the same way.
            self.rollback()
            return
        del self._savepoints[index + 1 :]
        self._undo_since(self._savepoints[index][1])

    def _savepoint_index(self, name: str) -> int | None:
        for index in reversed(range(len(self._savepoints))):
            if self._savepoints[index][0] == name:
                return index
        return None

    def _changed(self) -> None:
        if self.has_been_read:
            self.has_been_read = False
            self.note_again()

    def _make_pending(self, entry: NotedStatement) -> None:
        self._time += 1
        entry.time = self._time
        self.pending.append(entry)

    def _undo_since(self, time: int) -> None:
        self.is_aborted = self._has_counted_rows = False
        has_path = False
        while self.pending and self.pending[-1].time > time:
            entry = self.pending.pop()
            entry.is_undone = True
            has_path |= entry.effect is Effect.search_path
        if has_path:
            self._restore_search_path()

    def _restore_search_path(self) -> None:
        paths = [entry.text for entry in self.pending if entry.effect is Effect.search_path]
        text = paths[-1] if paths else self._lasting_path
        self.add(NotedStatement(text, effect=Effect.search_path, is_implied=True))

    def _forget_repeats(self) -> None:
        self.known.clear()
        self._by_key.clear()

    def _drop_repeated_round(self, entry: NotedStatement) -> None:
        """A loop that makes, fills and drops a table adds nothing after its first round."""
        entries = self.entries
        start = self._last_index.get(entry.key, len(entries))
        length = len(entries) - start
        if 0 < length <= start and all(
            entries[index].outcome == entries[index - length].outcome
            for index in range(start, len(entries))
        ):
            dropped = entries[start:]
            del entries[start:]
            self._size.remove(dropped)
            gone = set(dropped)
            self.pending = [waiting for waiting in self.pending if waiting not in gone]
        self._last_index[entry.key] = len(entries)
