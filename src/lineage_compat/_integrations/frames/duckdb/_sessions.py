"""What each connection has attached, registered and run. All of it is plain values."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs

from lineage_compat._integrations.frames._facts import Facts
from lineage_compat._integrations.frames._notes import note_now, unseen
from lineage_compat._integrations.frames.duckdb._addresses import Store, store_at
from lineage_compat._integrations.frames.duckdb._text import Statement, tokens, unquoted
from lineage_compat._integrations.plain import shape_of
from lineage_compat.integrations import attempt_state, covering_call, is_airflows_own

MAX_STATEMENTS = 10_000
_MAX_CHARACTERS = 20_000_000
_LONGEST_CACHED = 10_000
_ENDING = {"COMMIT": True, "END": True, "ROLLBACK": False, "ABORT": False}
# Whether another error ends a transaction depends on the version, and COMMIT raises nothing.
_ALWAYS_ABORTING = ("ConstraintException", "ConversionException", "TransactionException")
_DEFINING = ("CREATE", "DROP", "ALTER", "TRUNCATE")
_MOVING_NO_DATA = re.compile(
    r"(INSTALL|LOAD|PRAGMA|SET(?!\s+VARIABLE\b)|RESET|SHOW|DESCRIBE|DESC|CHECKPOINT|FORCE|VACUUM|ANALYZE)\b"
    r"|EXPLAIN\s+(?!\W*ANALY[SZ]E)|(CREATE|DROP)\s+(OR\s+REPLACE\s+)?(\w+\s+)?SECRET\b",
    re.IGNORECASE,
)
_SETS_SCHEMA = re.compile(r"SET\s+(?:SESSION\s+)?(?:schema|search_path)\b", re.IGNORECASE)
_TEMPORARY = re.compile(
    r"""CREATE\s+(?:OR\s+REPLACE\s+)?TEMP\w*\s+(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?
        ("[^"]+"|\w+)""",
    re.IGNORECASE | re.VERBOSE,
)

_numbers = itertools.count(1)


class Step(NamedTuple):
    """One statement, with what its names meant when it ran."""

    text: str
    shown: str
    """As the user wrote it, or empty for a relation's."""
    views: tuple[tuple[str, str], ...]
    """For each name that stood for a Python object, a query of that object's rows."""
    stores: tuple[tuple[str, Store], ...]
    default: tuple[str, str]
    folder: str
    connection: int
    """Set if the connection has temporary tables, which no other connection sees."""
    temporary: frozenset[str]


@attrs.define
class Script:
    steps: list[tuple[Step, list[bool]]] = attrs.Factory(list)
    """Each with whether it took effect, which a whole transaction shares."""
    seen: dict[tuple[object, ...], list[bool]] = attrs.Factory(dict)


@attrs.define
class Journal:
    """The attempt's statements, for each database that a connection was opened on."""

    scripts: dict[Store, Script] = attrs.Factory(dict)
    count: int = 0
    characters: int = 0


@attrs.define
class Instance:
    """What a connection shares with its cursors."""

    first: Store
    stores: dict[str, Store]


@attrs.define
class Session:
    instance: Instance
    default: tuple[str, str]
    number: int = attrs.Factory(lambda: next(_numbers))
    registered: dict[str, str] = attrs.Factory(dict)
    temporary: frozenset[str] = frozenset()
    transaction: list[bool] | None = None
    error: str = ""
    """The kind of error that the transaction has met, unless a statement has run since."""

    @classmethod
    def opened_on(cls, store: Store) -> Session:
        for _, other in sessions.living():
            if other.instance.first == store:
                return other.cursor()
        return cls(Instance(store, {store.name: store}), (store.name, store.first_schema))

    def cursor(self) -> Session:
        first = self.instance.first
        return Session(self.instance, (first.name, first.first_schema))

    def follow(self, statement: Statement) -> bool:
        """Keep up with a statement that has run. False if it is one that moves no data."""
        verb, text = statement.verb, statement.text
        # An aborted transaction runs nothing but its own end.
        error, self.error = self.error, ""
        if verb in ("BEGIN", "START"):
            self.transaction = [False]
        elif verb in _ENDING:
            if self.transaction is not None:
                self.transaction[0] = _ENDING[verb] and not error
                if _ENDING[verb] and error and error not in _ALWAYS_ABORTING:
                    note_now("duckdb:commit", lambda: unseen("a DuckDB commit after an error"))
            self.transaction = None
        elif verb in ("ATTACH", "DETACH", "USE") or _SETS_SCHEMA.match(text):
            self._change_names(verb, [token[0] for token in tokens(text)])
        else:
            if made := _TEMPORARY.match(text):
                self.temporary |= {unquoted(made[1]).lower()}
            return _MOVING_NO_DATA.match(text) is None
        return False

    def _change_names(self, verb: str, words: list[str]) -> None:
        stores, upper = self.instance.stores, [word.upper() for word in words]
        if verb == "DETACH":
            stores.pop(unquoted(words[-1]).lower(), None)
        elif verb == "ATTACH":
            following = {a: unquoted(b).lower() for a, b in zip(upper, words[1:], strict=False)}
            address = next((unquoted(word) for word in words if word[0] == "'"), "?:")
            store = store_at(address, following.get("TYPE", ""))
            alias = following.get("AS", store.name)
            if "EXISTS" not in upper or alias not in stores:
                stores[alias] = store
        else:
            named = "".join(map(unquoted, words[1:] if verb == "USE" else words[-1:]))
            first, _, second = named.lower().partition(",")[0].strip().partition(".")
            if first in stores:
                self.default = first, second or stores[first].first_schema
            else:
                self.default = self.default[0], first

    def add(self, text: str, shown: str, views: Iterable[tuple[str, str]]) -> bool:
        """Put a statement in the journal. False for a repeat, and for what is not the task's."""
        journal, key = attempt_state(Journal), self.instance.first
        stores = tuple(self.instance.stores.items())
        number = self.number if self.temporary else 0
        meaning = tuple(views), stores, self.default, os.getcwd(), number, self.temporary
        script = journal.scripts.get(key) or Script()
        outcome = self.transaction or [True]
        identity = _shape(text), meaning
        earlier = script.seen.get(identity)
        if earlier is not None and (earlier[0] or earlier is outcome):
            return False
        # A hook's call stands for its own SQL.
        if covering_call() or is_airflows_own():
            return False
        if journal.count >= MAX_STATEMENTS or journal.characters > _MAX_CHARACTERS:
            note_now("duckdb:execute", lambda: unseen("the last of very many DuckDB statements"))
            return False
        if text[:8].upper().startswith(_DEFINING):
            # After it, the same text may mean something else.
            script.seen.clear()
        else:
            script.seen[identity] = outcome
        step = Step(text, shown, *meaning)
        journal.scripts.setdefault(key, script).steps.append((step, outcome))
        journal.count += 1
        journal.characters += len(text) + sum(len(view) for _, view in step.views)
        return True


def _shape(text: str) -> str:
    if len(text) <= _LONGEST_CACHED:
        return _cached_shape(text)
    return shape_of(text)


_cached_shape = functools.lru_cache(maxsize=256)(shape_of)


sessions: Facts[Session] = Facts()


def session_of(connection: Any) -> Session:
    session = sessions.get(connection)
    if session is None:
        # It was opened before the task began, so DuckDB must say on what.
        query = "SELECT database_name, path, type FROM duckdb_databases() WHERE NOT internal"
        with contextlib.closing(own_cursor(connection)) as cursor:
            ((first,),) = ask(cursor, "SELECT current_database()")
            rows = ask(cursor, query)
        stores = {name.lower(): store_at(path or "", kind.lower()) for name, path, kind in rows}
        store = stores[first.lower()]
        # A cursor does not show which of several databases its connection has chosen with USE.
        default = first.lower() if len(stores) == 1 else "not known"
        session = Session(Instance(store, stores), (default, store.first_schema))
        sessions.set(connection, session)
    return session


def own_cursor(connection: Any) -> Any:
    return _unpatched(connection, "cursor")(connection)


def _unpatched(connection: Any, name: str) -> Any:
    method = getattr(type(connection), name)
    return getattr(method, "__wrapped__", method)


def ask(connection: Any, sql: str, *parameters: str) -> list[Any]:
    """Run a query of our own, which is not the task's work."""
    rows: list[Any] = _unpatched(connection, "execute")(connection, sql, parameters).fetchall()
    return rows
