"""What DAG code gets in the place of a deployment: Variables, connections and the environment."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from lineage_compat._airflow.common import planning
from lineage_compat._config.connections import Connection, environment_connection
from lineage_compat._safety import patching
from lineage_compat._safety.frames import caller_frame, stack
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.child.unknowns import Unknown, as_used, labelled, never_none, plain
from lineage_compat._scan.child.ways import Origin, current_way
from lineage_compat._scan.request import Request

NO_DEFAULT: Any = object()
ALL_ARGUMENTS = "lineage_compat_all_arguments"
"""In a row of `expand_kwargs`, the key of what stands for the whole row."""
STATE_IT = "Write the name out, or declare the task's inlets and outlets."
_A_SERVERS_ANSWER = Origin(
    "the answer of a server that the DAG's code asks",
    "answer",
    "Ask the server in a task, or keep its answer in a file or a Variable.",
)

# They open their sockets in C, where Python's audit hook does not reach.
_DRIVERS = [
    *((module, "connect") for module in ("psycopg2", "psycopg", "MySQLdb", "pyodbc", "pymssql")),
    *(("MySQLdb", "Connect"), ("psycopg", "Connection.connect"), ("oracledb", "connect")),
]
_LOOKING_UP = ("os", "collections.abc", "_collections_abc")
_SOCKET_EVENTS = frozenset(
    f"socket.{name}"
    for name in ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
)


def patches(targets: Iterable[tuple[str, str]], wrapper: Any) -> list[patching.Patch]:
    return [patching.Patch(*target, wrapper) for target in targets]


def environment_origin(name: str) -> Origin:
    return Origin(f"the environment variable {name}", name, f"Set it, and pass --env {name}.")


def connection_origin(conn_id: str) -> Origin:
    name = labelled(conn_id)
    fix = f"Give it with --connections FILE, or as AIRFLOW_CONN_{name.upper()}."
    return Origin(f"the connection {name}", f"conn.{name}", fix)


def xcom(task_id: object) -> Unknown:
    name = labelled(", ".join(task_id) if isinstance(task_id, list | tuple) else f"{task_id}")
    return Unknown(Origin(f"the XCom of {name}", f"xcom.{name}", STATE_IT))


class StandIns:
    def __init__(
        self, request: Request, places: Places, make_connection: Callable[[Connection], Any]
    ) -> None:
        self._request = request
        self._places = places
        self._make_connection = make_connection
        self._defaulted: set[str] = set()
        """The environment variables that DAG code has set with `setdefault`."""

    def apply(self) -> None:
        """From now on, nothing that a DAG file asks for reaches a database or the network."""
        sys.addaudithook(self._refuse_connections)
        patching.apply(
            [
                *patches(planning.GET_VARIABLE, self._get_variable),
                *patches(planning.GET_CONNECTION, self._get_connection),
                *patches(planning.RESOLVE_XCOM, _resolve_xcom),
                *patches(planning.EXPAND, _expand),
                *patches(planning.NEEDING_THE_DEPLOYMENT, lambda *_: []),
                *patches(planning.GET_SETTING, functools.partial(_get_setting, self._places)),
                *patches([*_DRIVERS, *planning.RUNNING_SQL], self._refuse),
            ]
        )
        environ: Any = type(os.environ)
        original = environ.__getitem__
        environ.__getitem__ = lambda own, name: self._get_environment(own, original, name)

    def variable(self, key: str, default: Any = NO_DEFAULT, deserialize_json: bool = False) -> Any:
        key = plain(key)
        name = f"AIRFLOW_VAR_{key.upper()}"
        text = os.environ.get(name, self._request.variables.get(key.upper()))
        if text is not None:
            return json.loads(text) if deserialize_json else text
        key = labelled(key)
        origin = Origin(f"the Variable {key}", key, "Give it with --variables FILE.")
        return _unknown_or(default, origin)

    def knows_connection(self, conn_id: str) -> bool:
        name = plain(conn_id).upper()
        return name in self._request.connections or f"AIRFLOW_CONN_{name}" in os.environ

    def known_connection(self, conn_id: str) -> Any:
        """Airflow's own object, which a hook may change. Raises `LookupError`."""
        conn_id = plain(conn_id)
        if f"AIRFLOW_CONN_{conn_id.upper()}" in os.environ:
            return self._make_connection(environment_connection(conn_id))
        given = self._request.connections[conn_id.upper()]
        return self._make_connection(attrs.evolve(given, conn_id=conn_id))

    def connection(self, conn_id: str, _default: object = None) -> Any:
        if self.knows_connection(conn_id):
            return self.known_connection(conn_id)
        origin = connection_origin(plain(conn_id))
        current_way().asked[origin] = None
        return Unknown(origin)

    def _get_variable(self, _original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
        given = {**dict(zip(("key", "default", "deserialize_json"), args, strict=False)), **kwargs}
        default = given.get("default", given.get("default_var", NO_DEFAULT))
        return self.variable(given["key"], default, given.get("deserialize_json", False))

    def _get_connection(self, _original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
        return self.connection(args[0] if args else kwargs["conn_id"])

    def _get_environment(self, environ: Any, original: Any, name: str) -> Any:
        """A worker has variables that a scan lacks. Libraries are told the truth."""
        with contextlib.suppress(KeyError):
            if name not in self._defaulted:
                return original(environ, name)
        inner, caller = None, sys._getframe(2)
        while caller.f_back and caller.f_globals.get("__name__") in _LOOKING_UP:
            inner, caller = inner or caller, caller.f_back
        asking = inner.f_code.co_name if inner else "__getitem__"
        is_projects = self._places.holds(caller.f_code.co_filename)
        if is_projects and asking == "setdefault":
            self._defaulted.add(name)
        if not is_projects or asking not in ("__getitem__", "get", "__contains__"):
            return original(environ, name)
        origin = environment_origin(labelled(plain(name)))
        if asking == "__contains__" and not _is_set(origin):
            raise KeyError(name)
        default = inner.f_locals["default"] if inner and asking == "get" else NO_DEFAULT
        with contextlib.suppress(KeyError):
            default = original(environ, name)
        return _unknown_or(default, origin)

    def _refuse_connections(self, event: str, arguments: Any) -> None:
        if event in _SOCKET_EVENTS:
            self._refuse()
        if event == "sqlite3.connect" and arguments[0] != ":memory:" and self._is_for_the_project():
            self._refuse()

    def _refuse(self, *_: object) -> None:
        # The code may catch the error, and go on with a fallback.
        if self._is_for_the_project():
            current_way().lose_sight(_A_SERVERS_ANSWER)
        raise ConnectionRefusedError("a scan connects to nothing")

    def _is_for_the_project(self) -> bool:
        """Not for a library that is being imported, as one that looks for a new release is."""
        for frame in stack():
            if self._places.wrote(frame):
                return True
            if frame.f_code.co_name == "<module>":
                break
        return False


def _unknown_or(default: Any, origin: Origin) -> Any:
    """The default is given only where the author's code can't be followed without it."""
    way = current_way()
    way.asked[origin] = None
    if default is not NO_DEFAULT:
        way.defaults[origin] = default
        if origin in way.assumed:
            return default
    value = Unknown(origin)
    return as_used(value if default is None else never_none(value))


def _is_set(origin: Origin) -> bool:
    return current_way().choose(origin, (origin, "in"), (True, False))


def is_environment_copy(variables: Mapping[str, Any]) -> bool:
    """Only a copy of `os.environ` has this key, with a path in the scan's temporary home."""
    sign = "AIRFLOW_CONFIG"
    return sign in variables and variables[sign] == os.environ.get(sign)


class EnvironmentCopy(dict[str, Any]):
    """On a worker, a copy of `os.environ` has more variables too."""

    def get(self, name: str, default: Any = None) -> Any:
        if super().__contains__(name):
            return self[name]
        return _unknown_or(default, environment_origin(labelled(plain(name))))

    def __missing__(self, name: str) -> Any:
        return self.get(name, NO_DEFAULT)

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(name) or _is_set(environment_origin(labelled(plain(name))))


def _get_setting(places: Places, original: Any, settings: Any, args: Any, kwargs: Any) -> Any:
    """Such as one in a section of the team's own."""
    if not places.wrote(caller_frame()) or len(args) < 2 or settings.has_option(*args[:2]):
        return original(*args, **kwargs)
    name = f"AIRFLOW__{args[0]}__{args[1]}".upper()
    return _unknown_or(kwargs.get("fallback", NO_DEFAULT), environment_origin(name))


def _resolve_xcom(_original: Any, argument: Any, _args: Any, _kwargs: Any) -> Unknown:
    operator, key = next(iter(argument.iter_references()))
    return xcom(operator.task_id)[key]  # type: ignore[no-any-return]


def _expand(original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
    """Airflow maps over no text, so an unknown list becomes a list of one unknown."""
    if args and isinstance(args[0], Unknown):
        args = ([{ALL_ARGUMENTS: args[0]}], *args[1:])
    listed = {name: [v] if isinstance(v, Unknown) else v for name, v in kwargs.items()}
    return original(*args, **listed)
