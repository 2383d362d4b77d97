"""psycopg 3, with and without asyncio."""

from __future__ import annotations

import sys
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls, postgres
from lineage_compat._integrations.drivers.journal import Driver, Journal, id_of, running_journal
from lineage_compat._integrations.drivers.noting import note_statement, text_of
from lineage_compat._integrations.drivers.session import Session, TransactionState
from lineage_compat.integrations import Integration, Patch, attempt_state

_PIPELINE_ABORTED = 2


def _address(connection: Any) -> Connection:
    return postgres.address(connection.info, connection.info.get_parameters())


def _state(connection: Any) -> TransactionState:
    if connection.closed or connection.pgconn.pipeline_status == _PIPELINE_ABORTED:
        return TransactionState.aborted
    state = postgres.STATES[connection.pgconn.transaction_status]
    # In a pipeline, nothing is certain until the next synchronization.
    if state is TransactionState.idle and connection.pgconn.pipeline_status:
        return TransactionState.open
    return state


def _connect(address: Connection) -> Any:
    return sys.modules["psycopg"].connect(**postgres.connect_arguments(address))


_DRIVER = Driver(
    package="psycopg", kind="postgres", address=_address, state=_state, connect=_connect
)


def _stream(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
    """The statement runs as its rows are taken, so the connection can't yet say how it ends."""
    rows = original(*args, **kwargs)
    if journal := running_journal():
        connection = cursor.connection
        state = _state(connection) if connection.autocommit else TransactionState.open
        note_statement(journal, _DRIVER, connection, calls.sql_argument(args, kwargs), state=state)
    return rows


def _prepare_copy(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
    block = original(*args, **kwargs)
    if journal := running_journal():
        sql = calls.sql_argument(args, kwargs)
        journal.copies[id_of(cursor)] = sql if isinstance(sql, bytes) else text_of(sql)
    return block


@calls.whatever_happens
def _end_copy(copy: Any, args: Any, _kwargs: Any, has_failed: bool) -> None:
    if sql := attempt_state(Journal).copies.pop(id_of(copy.cursor), None):
        has_failed = has_failed or args[0] is not None
        calls.ran(_DRIVER, calls.OF_A_CURSOR, copy.cursor, (sql,), {}, has_failed=has_failed)


@calls.whatever_happens
def _begin_block(block: Any, _args: Any, _kwargs: Any, has_failed: bool) -> None:
    if not has_failed:
        attempt_state(Journal).session(block.connection).savepoint(str(id_of(block)))


@calls.whatever_happens
def _end_block(block: Any, args: Any, _kwargs: Any, has_failed: bool) -> None:
    """`with connection.transaction()`, which is a savepoint if it is not the outermost."""
    if session := calls.live_session(block.connection):
        if args[0] is not None or block.force_rollback:
            session.rollback_to(str(id_of(block)))
        session.release(str(id_of(block)))
        _settle(session, _state(block.connection), has_failed)


@calls.whatever_happens
def _synchronize(pipeline: Any, _args: Any, _kwargs: Any, has_failed: bool) -> None:
    if session := calls.live_session(pipeline._conn):
        _settle(session, postgres.STATES[pipeline.pgconn.transaction_status], has_failed)


def _settle(session: Session, state: TransactionState, has_failed: bool) -> None:
    if has_failed:
        session.fail(state)
    else:
        session.settle(state)


async def _commit_later(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
    session = calls.live_session(connection)
    if session and _state(connection) is TransactionState.aborted:
        session.is_aborted = True
    return await calls.awaiting(calls.committing(_DRIVER))(original, connection, args, kwargs)


_WAITING = {
    "Cursor.execute": calls.executing(_DRIVER),
    "Cursor.executemany": calls.executing(_DRIVER),
    "ServerCursor.execute": calls.executing(_DRIVER),
    "Copy.__exit__": _end_copy,
    "Connection.rollback": calls.rolling_back,
    "Connection.tpc_commit": calls.committing(_DRIVER),
    "Connection.tpc_rollback": calls.rolling_back,
    "Transaction.__enter__": _begin_block,
    "Transaction.__exit__": _end_block,
    "Pipeline.sync": _synchronize,
    "Pipeline.__exit__": _synchronize,
}
_METHODS = {
    **{name: wrapper for name, wrapper in _WAITING.items() if name != "Cursor.execute"},
    **{
        "Async" + name.replace(".__", ".__a"): calls.awaiting(wrapper)
        for name, wrapper in _WAITING.items()
    },
    "Connection.commit": calls.committing(_DRIVER),
    "AsyncConnection.commit": _commit_later,
    **dict.fromkeys(["Cursor.stream", "AsyncCursor.stream"], _stream),
    **dict.fromkeys(["Cursor.copy", "AsyncCursor.copy"], _prepare_copy),
}

INTEGRATION = Integration(
    name="psycopg",
    libraries={"psycopg": ">=3.1,<4"},
    patches=[
        calls.mogrify_patch("psycopg.client_cursor", "ClientCursorMixin.mogrify"),
        calls.execute_patch("psycopg", "Cursor.execute", _DRIVER),
        *(Patch("psycopg", name, wrapper) for name, wrapper in _METHODS.items()),
    ],
)
