"""The standard library's sqlite3."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls
from lineage_compat._integrations.drivers.journal import Driver, id_of, running_journal
from lineage_compat._integrations.drivers.noting import note_failure, note_unobserved
from lineage_compat._integrations.drivers.session import (
    Effect,
    NotedStatement,
    Session,
    TransactionState,
)
from lineage_compat._integrations.drivers.sqlite_files import address_of, read_session
from lineage_compat.integrations import (
    Integration,
    Patch,
    caller_frame,
    caught,
    hidden_from_warnings,
    on_audit_event,
)

_WARNS = sys.version_info[:2] in ((3, 12), (3, 13))
_NAMED_PLACEHOLDER = r"(?<![\w'])[:@$]\w|\?\d"
_CALL = compile("original(*args, **kwargs)", "", "eval")
_opening = threading.local()


def _opens(database: object) -> None:
    is_path = isinstance(database, str | bytes | os.PathLike)
    # Asking any other object for its path would run the task's code a second time.
    is_plain = type(database).__module__.startswith(("builtins", "pathlib", "py.", "_pytest."))
    _opening.name = os.fsdecode(database) if is_path and is_plain else None  # type: ignore[arg-type]


def _has_opened(connection: object) -> None:
    """A connection takes no weak reference, so this is also how we learn that an id is reused."""
    journal = running_journal()
    name = vars(_opening).pop("name", None)
    if journal is not None:
        journal.end(id_of(connection))
        if name is not None:
            journal.session(connection).address = address_of(name)


def _state(connection: Any) -> TransactionState:
    library = sys.modules["sqlite3"]
    try:
        is_open = library.Connection.in_transaction.__get__(connection)
    except library.Error:
        return TransactionState.aborted
    return TransactionState.open if is_open else TransactionState.idle


def _ask_for_address(connection: Any) -> Connection | None:
    """For a connection that is older than the task. It has just run a statement on this thread."""
    library = sys.modules["sqlite3"]
    session = calls.live_session(connection)
    files = None
    # An authorizer or a text factory is the task's own code, and may raise anything.
    with caught():
        # A bare cursor has no row factory, and this pragma starts no transaction.
        with contextlib.closing(library.Cursor(connection)) as cursor:
            rows = cursor.execute("PRAGMA database_list").fetchall()
        files = {os.fsdecode(name): os.fsdecode(path) for _, name, path in rows}
    # Temporary tables that were made before the task would pass for those of the file.
    if session is None or not files or "main" not in files or "temp" in files:
        return None
    address = address_of(files.pop("main"))
    for name, path in files.items():
        text = "ATTACH '{}' AS \"{}\"".format(path.replace("'", "''"), name.replace('"', '""'))
        session.add(NotedStatement(text, effect=Effect.setting, is_implied=True))
    return address


_DRIVER = Driver(
    package="sqlite3",
    kind="sqlite",
    address=_ask_for_address,
    state=_state,
    # The database type opens the file itself, and only to read.
    connect=lambda _address: None,
    read=read_session,
)


def _execute_patch(name: str, find: calls.FindConnection) -> Patch:
    warns = _may_warn if _WARNS else None
    return calls.execute_patch(
        "sqlite3", name, _DRIVER, _executing(find), find=find, needs_wrapper=warns
    )


def _executing(find: calls.FindConnection) -> calls.Wrapper:
    execute = hidden_from_warnings(calls.executing(_DRIVER, find))
    if not _WARNS:
        return execute

    def execute_as_caller(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
        if (
            len(args) == 2
            and type(args[0]) is str
            and type(args[1]) is not dict
            and _may_warn(args[0])
        ):
            original = _as_caller(original)
        return execute(original, cursor, args, kwargs)

    return execute_as_caller


@functools.lru_cache(maxsize=256)
def _may_warn(sql: str) -> bool:
    return re.search(_NAMED_PLACEHOLDER, sql) is not None


@hidden_from_warnings
def _as_caller(original: Any) -> Any:
    """These Pythons warn of named placeholders with a list of values, at whatever frame called."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return eval(code, names, {"original": original, "args": args, "kwargs": kwargs})

    frame = caller_frame()
    code = _CALL.replace(co_filename=frame.f_code.co_filename, co_firstlineno=frame.f_lineno or 1)
    names = frame.f_globals
    return call


def _executing_many(find: calls.FindConnection) -> calls.Wrapper:
    execute = hidden_from_warnings(_executing(find))

    def execute_many(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
        before = _changes(find, cursor)
        try:
            return execute(original, cursor, args, kwargs)
        except BaseException:
            # The rows before the one that failed stay.
            if _changes(find, cursor) != before and _state(find(cursor)) is TransactionState.open:
                calls.ran(_DRIVER, find, cursor, args[:1], {})
            raise

    return execute_many


def _changes(find: calls.FindConnection, cursor: Any) -> int | None:
    library = sys.modules["sqlite3"]
    try:
        return int(library.Connection.total_changes.__get__(find(cursor)))
    except (library.Error, AttributeError, TypeError):
        return None


def _execute_script(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
    journal = running_journal()
    connection = getattr(cursor, "connection", None)
    if journal is None or connection is None or not args or not isinstance(args[0], str):
        return original(*args, **kwargs)
    session = journal.sessions.get(id_of(connection))
    # It commits first, unless the connection has Python 3.12's `autocommit` set.
    commits_first = _state(connection) is not TransactionState.aborted and _is_legacy(connection)
    if session is not None and commits_first:
        session.commit()
    try:
        result = original(*args, **kwargs)
    except BaseException:
        is_on_disk = session is None or session.address is None or bool(session.address.host)
        note_failure(journal, _DRIVER, connection, args[0], commits_each=is_on_disk)
        raise
    calls.ran(_DRIVER, calls.OF_A_CURSOR, cursor, args, kwargs)
    return result


def _is_legacy(connection: Any) -> bool:
    mode = vars(sys.modules["sqlite3"].Connection).get("autocommit")
    try:
        return mode is None or not isinstance(mode.__get__(connection), bool)
    except sys.modules["sqlite3"].Error:
        return False


def _ending(action: Callable[[Session, Any, Any], None]) -> calls.Wrapper:
    def end(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        session = calls.live_session(connection)
        if session is None:
            return original(*args, **kwargs)
        # Setting `isolation_level` or `autocommit` commits, and can't be watched.
        if session.pending and _state(connection) is TransactionState.idle:
            session.commit()
        try:
            result = original(*args, **kwargs)
        except BaseException:
            session.fail(_state(connection))
            raise
        action(session, connection, args)
        return result

    return end


def _commit(session: Session, connection: Any, _args: Any) -> None:
    # With `autocommit=True`, a transaction that SQL began stays open.
    if (
        not session.pending
        or _state(connection) is TransactionState.idle
        or not _autocommits(connection)
    ):
        session.commit()


def _rollback(session: Session, connection: Any, _args: Any) -> None:
    if not _autocommits(connection):
        session.rollback()


def _autocommits(connection: Any) -> bool:
    return not _is_legacy(connection) and connection.autocommit is True


def _exit(session: Session, connection: Any, args: Any) -> None:
    (_commit if args[0] is None else _rollback)(session, connection, args)


def _backup(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    for end in (connection, calls.argument(args, kwargs, 0, "target")):
        session = calls.live_session(end)
        if session is None or session.address is None or session.address.host:
            note_unobserved("sqlite3", "the backup of a SQLite database")
    return result


_FINDERS = {"Cursor.execute": calls.OF_A_CURSOR}
_METHODS = {
    "Cursor.executemany": _executing_many(calls.OF_A_CURSOR),
    "Cursor.executescript": _execute_script,
    "Connection.commit": _ending(_commit),
    "Connection.rollback": _ending(_rollback),
    "Connection.__exit__": _ending(_exit),
    "Connection.close": _ending(lambda _session, connection, _args: calls.end_session(connection)),
    "Connection.backup": _backup,
    "Connection.blobopen": calls.unobserved("sqlite3", "a blob of SQLite"),
}
# Before, these called the cursor's methods by name.
if sys.version_info >= (3, 11):
    _FINDERS["Connection.execute"] = calls.itself
    _METHODS["Connection.executemany"] = _executing_many(calls.itself)

on_audit_event("sqlite3.connect", _opens)
on_audit_event("sqlite3.connect/handle", _has_opened)

INTEGRATION = Integration(
    name="sqlite3",
    libraries={"sqlite3:sqlite_version": ">=3,<4"},
    patches=[
        *(_execute_patch(name, find) for name, find in _FINDERS.items()),
        *(Patch("sqlite3", name, wrapper) for name, wrapper in _METHODS.items()),
    ],
)
