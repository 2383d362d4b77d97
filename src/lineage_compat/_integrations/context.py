"""What the readers of one attempt's lineage share: connections, look-ups and the time budget."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import urlsplit

import attrs

from lineage_compat._config.connections import Connection, ConnectionUnavailable, plain_connection
from lineage_compat._config.options import Options
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._databases.base import database_of
from lineage_compat._databases.definition import Database
from lineage_compat._databases.resolver import Resolver, Timeline
from lineage_compat._integrations import unobserved
from lineage_compat._integrations.activity import Note
from lineage_compat._integrations.hook_snapshot import HookSnapshot
from lineage_compat._integrations.to_dataset import with_conn_id
from lineage_compat._masking.secrets import remember_connection
from lineage_compat._model.lineage import Dataset, Lineage, Problem
from lineage_compat._safety.deadline import Budget

_T = TypeVar("_T")

HookReader = Callable[[Note, "ExtractionContext"], Database]


class ExtractionContext:
    """What a reader may ask. It lives as long as its attempt, so the end repeats no work."""

    def __init__(
        self, runtime: AirflowRuntime, options: Options, hook_readers: Mapping[str, HookReader]
    ) -> None:
        self.runtime = runtime
        self.options = options
        self.hook_readers = hook_readers
        self.budget = Budget(options.extraction_timeout)
        self.timeline = Timeline()
        self.ignores_operators_hooks = False
        """A reader sets this if its operator rewrites its SQL, which would then be read twice."""
        self.task_failed = False
        """Whether the task has failed. The SQL on which it failed then gives lineage too."""
        self.given_to_parser: list[Lineage] = []
        self.table_folders: set[Dataset] = set()
        """A reader adds a table's folder here, so that the files in it don't become datasets."""
        self.corrections: list[Callable[[str, Lineage], Lineage]] = []
        """A reader that knows better than other sources adds `correct(source, lineage)`. It gives
        what is kept of the lineage of each source, such as `operator's methods`."""
        self._connections: dict[str, Any] = {}
        self._resolvers: dict[Database, Resolver] = {}

    def connection(self, conn_id: str) -> Connection:
        """An Airflow connection. Raises `ConnectionUnavailable`."""
        connection = plain_connection(self._airflow_connection(conn_id))
        remember_connection(connection)
        return connection

    def connection_or_blank(self, conn_id: str | None) -> Connection:
        """For cloud hooks, which fall back on the environment if their connection is missing."""
        with contextlib.suppress(ConnectionUnavailable):
            if conn_id:
                return self.connection(conn_id)
        return Connection(conn_id=conn_id or "")

    def database(
        self, conn_id: str, hook_params: Mapping[str, Any] | None = None, **settings: Any
    ) -> Database:
        """The database behind a connection. `settings` stand for attributes of its hook."""

        def make_hook() -> Any:
            hook = self._airflow_connection(conn_id).get_hook(hook_params=dict(hook_params or {}))
            vars(hook).update(settings)
            return hook

        if hook_params:
            # What a hook makes of its parameters changes from release to release, so ask it.
            return self.hook_database(HookSnapshot.of(make_hook()), make_hook, **settings)
        # No hook is made unless the database has to be asked: that would delay the task's start.
        given = {**settings, "find_connection": self.connection_or_blank}
        return database_of(self.connection(conn_id), given, make_hook)

    def database_at(
        self, connection: Connection, connect: Callable[[], Any] | None = None
    ) -> Database:
        """A database that no Airflow connection names. `connect()` opens a DB-API connection."""
        remember_connection(connection)
        make_hook = (
            None if connect is None else functools.partial(SimpleNamespace, get_conn=connect)
        )
        return attrs.evolve(database_of(connection, {}, make_hook), conn_id=None)

    def hook_database(
        self, hook: HookSnapshot, make_hook: Callable[[], Any] | None = None, /, **settings: Any
    ) -> Database:
        """The database that a hook talks to. A look-up uses `make_hook()`, or `hook.new_hook()`."""
        connection = hook.connection or self.connection(hook.conn_id)
        remember_connection(connection)
        given = {**hook.settings, **settings, "find_connection": self.connection_or_blank}
        return database_of(connection, given, make_hook or hook.new_hook)

    def analyze(
        self,
        database: Database,
        sql: str | Sequence[str],
        target: Dataset | None = None,
        *,
        variables: Mapping[str, object] | None = None,
        read_file: Callable[[str], str | None] | None = None,
        path: str | None = None,
    ) -> Lineage:
        """The lineage of SQL that ran on `database`, which is asked for what the text leaves open.

        `target` receives the rows of the last query. It and the other arguments are those of
        `lineage_compat.sql.inspect`.
        """
        texts = (sql,) if isinstance(sql, str) else tuple(sql)
        resolver = self._resolver(database)
        found = resolver.lineage(texts, target, variables=variables, read_file=read_file, path=path)
        if database.conn_id is None:
            return found
        namespace, conn_id = database.namespace, database.conn_id
        return with_conn_id(found, lambda d: conn_id if d.namespace == namespace else None)

    def table(self, database: Database, name: str, *, written: bool) -> Lineage:
        """One input or output: a table that an argument names, completed as it would be in SQL."""
        if not name:
            raise ValueError("no table name was given")
        lineage = self.analyze(database, f"SELECT 1 FROM {name}")
        # That this query reads no column says nothing of the task.
        tables = [attrs.evolve(table, may_read_more=None) for table in lineage.inputs]
        if written:
            return attrs.evolve(lineage, inputs=(), outputs=tables, queries=())
        return attrs.evolve(lineage, inputs=tables, queries=())

    def columns(self, database: Database, name: str) -> Sequence[str]:
        """The columns of a table that is written as in SQL. Empty if they can't be had."""
        return self._resolver(database).columns(name)

    def ask(self, database: Database, question: Callable[[Any], _T]) -> _T | None:
        """`question(catalog)`, run in a thread that can be left. None if it fails or is late."""
        return self._resolver(database).ask(question)

    def lookup_problem(self, database: Database, consequence: str) -> Problem:
        """The problem to give when `ask` gave None. `consequence` says what is missing."""
        return self._resolver(database).failure_problem(consequence)

    def unobserved(self, subject: str, fix: str | None = None) -> Lineage:
        """Says that we can't see into `subject`, such as `the AWS service dynamodb`."""
        return unobserved.unobserved(subject, fix)

    def unobserved_host(self, host: str, port: int | None = None) -> Lineage:
        """The same for a host. Empty if it is one of those that move no data."""
        return unobserved.unobserved_host(self.options, host, port)

    def unobserved_program(self, program: str) -> Lineage:
        """The same for a program. Empty if it is one of those that move no data."""
        return unobserved.unobserved_program(self.options, program)

    def web_host(self, url: str) -> Lineage:
        """The host of a GET as an input. It is left out if the task writes nothing."""
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        if not parts.hostname or unobserved.moves_no_data(self.options, parts.hostname, port):
            return Lineage()
        host = parts.netloc.rpartition("@")[2].lower()
        host = host.removesuffix(":443" if parts.scheme == "https" else ":80")
        return Lineage(inputs=[Dataset(f"{parts.scheme}://{host}", "/")])

    def _close(self) -> None:
        for resolver in self._resolvers.values():
            resolver.close()

    def _resolver(self, database: Database) -> Resolver:
        if database not in self._resolvers:
            self._resolvers[database] = Resolver(database, self.budget, self.timeline)
        return self._resolvers[database]

    def _airflow_connection(self, conn_id: str) -> Any:
        if conn_id not in self._connections:
            self._connections[conn_id] = self.runtime.airflow_connection_or_error(conn_id)
        return self._connections[conn_id]
