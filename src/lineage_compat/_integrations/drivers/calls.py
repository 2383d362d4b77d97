"""Wrappers for the methods that every DB-API driver has."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any

from lineage_compat._integrations.drivers.journal import (
    REPEATS,
    Driver,
    Journal,
    id_of,
    running_journal,
)
from lineage_compat._integrations.drivers.noting import (
    note_failure,
    note_id,
    note_statement,
    note_unobserved,
)
from lineage_compat._integrations.drivers.session import Session, TransactionState
from lineage_compat.integrations import (
    Patch,
    attempt_state,
    guarded,
    has_attempt,
    hidden_from_warnings,
)

Wrapper = Callable[[Any, Any, Any, Any], Any]
FindConnection = Callable[[Any], Any]

_SQL_NAMES = ("query", "sql", "command", "operation", "statement")
_PARAMETER_NAMES = ("vars", "params", "args", "parameters")
OF_A_CURSOR: FindConnection = operator.attrgetter("connection")


def argument(args: tuple[Any, ...], kwargs: Mapping[str, Any], index: int, *names: str) -> Any:
    if index < len(args):
        return args[index]
    return next((kwargs[name] for name in names if name in kwargs), None)


def sql_argument(args: tuple[Any, ...], kwargs: Mapping[str, Any], index: int = 0) -> Any:
    return argument(args, kwargs, index, *_SQL_NAMES)


def executing(driver: Driver, find: FindConnection = OF_A_CURSOR) -> Wrapper:
    """For `execute(sql, parameters)`."""

    def execute(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
        try:
            result = original(*args, **kwargs)
        except BaseException:
            ran(driver, find, cursor, args, kwargs, has_failed=True)
            raise
        ran(driver, find, cursor, args, kwargs, result=result)
        return result

    return execute


def execute_patch(
    module: str,
    attribute: str,
    driver: Driver,
    wrapper: Wrapper | None = None,
    *,
    find: FindConnection = OF_A_CURSOR,
    needs_wrapper: Callable[[str], bool] | None = None,
) -> Patch:
    """A loop calls `execute` a million times, so a repeat goes round the wrapper.

    `needs_wrapper(sql)` is asked of a repeat whose parameters are no dictionary.
    """
    wrap = hidden_from_warnings(wrapper or executing(driver, find))

    def make(original: Any) -> Any:
        def execute(*args: Any, **kwargs: Any) -> Any:
            try:
                sql = args[1]
                entry = REPEATS[id_of(find(args[0]))].get(sql) if type(sql) is str else None
            except (LookupError, AttributeError):
                entry = None
            if (
                entry is None
                or entry.is_undone
                or (needs_wrapper and type(args[-1]) is not dict and needs_wrapper(sql))
            ):
                if not args:
                    return original(**kwargs)
                return wrap(original.__get__(args[0], type(args[0])), args[0], args[1:], kwargs)
            try:
                return original(*args, **kwargs)
            except BaseException:
                ran(driver, find, args[0], args[1:], kwargs, has_failed=True)
                raise

        return execute

    return Patch(module, attribute, make, makes_method=True)


def mogrify_patch(module: str, attribute: str) -> Patch:
    """The driver's own calls don't count: what it runs is noted without its values."""
    package = module.partition(".")[0]

    def make(original: Any) -> Any:
        def mogrify(*args: Any, **kwargs: Any) -> Any:
            if sys._getframe(1).f_globals.get("__package__") != package and has_attempt():
                attempt_state(Journal).has_mogrified = True
            return original(*args, **kwargs)

        return mogrify

    return Patch(module, attribute, make, makes_method=True)


def awaiting(wrapper: Wrapper) -> Wrapper:
    """The same for a coroutine, where `wrapper` does nothing before it calls the original."""

    async def execute(original: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        try:
            result = await original(*args, **kwargs)
        except BaseException:
            wrapper(_raise_again, instance, args, kwargs)
            raise
        return wrapper(lambda *_args, **_kwargs: result, instance, args, kwargs)

    return execute


def _raise_again(*_args: Any, **_kwargs: Any) -> None:
    raise


def ran(
    driver: Driver,
    find: FindConnection,
    cursor: Any,
    args: Any,
    kwargs: Any,
    *,
    has_failed: bool = False,
    file: str | None = None,
    result: object = None,
) -> None:
    """Note a call that took SQL and its parameters. A connection's `result` is its cursor."""
    journal = running_journal()
    if journal is None:
        return
    try:
        connection = find(cursor)
    except AttributeError:
        # A subclass that never called its base's constructor.
        return
    if connection is None:
        return
    sql = args[0] if args else sql_argument(args, kwargs)
    parameters = argument(args, kwargs, 1, *_PARAMETER_NAMES) if kwargs or args[1:] else None
    template = journal.templates.get(id_of(cursor))
    if driver.query_id:
        note_id(journal, driver, connection, cursor, template or sql, has_failed)
    if has_failed:
        note_failure(journal, driver, connection, sql, parameters)
    elif template is not None:
        # The cursor has counted only a page of its rows, or has counted them twice.
        note_statement(journal, driver, connection, template, parameters, file=file)
    else:
        cursor = result if cursor is connection else cursor
        note_statement(journal, driver, connection, sql, parameters, file=file, cursor=cursor)


def running(
    driver: Driver,
    describe: Callable[[Any, Any], tuple[Any, str | None]],
    find: FindConnection = OF_A_CURSOR,
) -> Wrapper:
    """For a method that stands for a statement. `describe(args, kwargs)` gives it, and its file."""

    def note(cursor: Any, args: Any, kwargs: Any, has_failed: bool) -> None:
        sql, file = describe(args, kwargs)
        ran(driver, find, cursor, (sql,), {}, has_failed=has_failed, file=file)

    return whatever_happens(note)


def whatever_happens(action: Callable[[Any, Any, Any, bool], None]) -> Wrapper:
    """In a task, `action(instance, args, kwargs, has_failed)` follows each call."""

    def call(original: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        has_failed = True
        try:
            result = original(*args, **kwargs)
            has_failed = False
            return result
        finally:
            if has_attempt():
                with guarded("noting a driver's call"):
                    action(instance, args, kwargs, has_failed)

    return call


def calling(driver: Driver, statement: str, find: FindConnection = OF_A_CURSOR) -> Wrapper:
    """For `callproc(name, parameters)`. `statement` has a place for the name and the values."""

    def describe(args: Any, kwargs: Any) -> tuple[str, None]:
        parameters = argument(args, kwargs, 1, *_PARAMETER_NAMES)
        count = len(parameters) if isinstance(parameters, list | tuple | dict) else 0
        name = argument(args, kwargs, 0, "procname", "name")
        return statement.format(name, ", ".join("?" * count)), None

    return running(driver, describe, find)


@hidden_from_warnings
def with_template(cursor: Any, sql: object, call: Callable[[], Any]) -> Any:
    """Whatever `call` has the cursor execute is `sql` with values in it, and is noted as `sql`."""
    journal = running_journal()
    if journal is None or id_of(cursor) in journal.templates:
        return call()
    journal.templates[id_of(cursor)] = sql
    try:
        return call()
    finally:
        del journal.templates[id_of(cursor)]


def executing_many(driver: Driver, find: FindConnection = OF_A_CURSOR) -> Wrapper:
    """For an `executemany` that may put the rows into the text, and pass that to `execute`."""
    execute = hidden_from_warnings(executing(driver, find))

    def execute_many(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
        call = functools.partial(execute, original, cursor, args, kwargs)
        return with_template(cursor, sql_argument(args, kwargs), call)

    return execute_many


def itself(connection: Any) -> Any:
    return connection


def live_session(connection: Any) -> Session | None:
    journal = running_journal()
    return None if journal is None else journal.sessions.get(id_of(connection))


def end_session(connection: Any) -> None:
    if journal := running_journal():
        journal.end(id_of(connection))


def committing(driver: Driver) -> Wrapper:
    def commit(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        session = live_session(connection)
        if session is None:
            return original(*args, **kwargs)
        # PostgreSQL answers the commit of an aborted transaction with a rollback, and no error.
        if session.pending and driver.state(connection) is TransactionState.aborted:
            session.is_aborted = True
        try:
            result = original(*args, **kwargs)
        except BaseException:
            session.fail(driver.state(connection))
            raise
        session.commit()
        return result

    return commit


def afterwards(action: Callable[[Session, Any], None]) -> Wrapper:
    """For a connection's method: `action(session, connection)` follows a call that succeeds."""

    def call(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if session := live_session(connection):
            action(session, connection)
        return result

    return call


rolling_back = afterwards(lambda session, _connection: session.rollback())


def unobserved(package: str, subject: str) -> Wrapper:
    """For a method that moves data in a way that we can't name."""

    def call(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
        note_unobserved(package, subject)
        return original(*args, **kwargs)

    return call
