"""The connections, Variables and definitions that a scan is given, without their secrets."""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

import attrs

from lineage_compat._config.connections import Connection, parsed_connection
from lineage_compat._databases.registry import type_of_connection
from lineage_compat._masking.names import is_secret_key
from lineage_compat._masking.spans import credential_spans
from lineage_compat._model.markers import marker_of
from lineage_compat._scan.request import DefinitionFile, ScanError

A_SECRET = "a secret"
WITHHELD = marker_of(A_SECRET)
_CONNECTION, _VARIABLE = "AIRFLOW_CONN_", "AIRFLOW_VAR_"
# Besides databases, these have logins or extras that say where they lead.
_NAMED_BY_EXTRAS = (
    *("aws", "google", "gcp", "azure", "wasb", "adls", "kafka", "salesforce", "mongo"),
    *("facebook", "odbc", "jdbc", "generic"),
)
_ASSIGNMENT = re.compile(r"(?:export\s+)?([^\s=]+)\s*=\s*(.*)")


def read_connections(files: list[Path]) -> dict[str, Connection]:
    """Those of `AIRFLOW_CONN_*`, then those of the files, which win."""
    connections = {}
    inherited = {
        name.removeprefix(_CONNECTION): value
        for name, value in os.environ.items()
        if name.startswith(_CONNECTION) and value.strip()
    }
    sources = [(str(file), _entries(file, _CONNECTION)) for file in files]
    for source, entries in [("the environment", inherited), *sources]:
        for name, value in entries.items():
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            try:
                connection = parsed_connection(name.lower(), text.strip())
            except (ValueError, TypeError, AttributeError):
                connection = None
            is_written = "://" in text or text.lstrip().startswith("{")
            if connection is None or not is_written:
                raise ScanError(
                    f"the connection {name} in {source} is neither a URI nor a set of "
                    "fields. Write it as `airflow connections export` does."
                )
            if connection.conn_type:
                connection = attrs.evolve(
                    connection, conn_type=connection.conn_type.strip().lower()
                )
            if entries is inherited:
                connection = _only_its_place(connection)
            connections[name.upper()] = _without_secrets(connection)
    return connections


def read_variables(files: list[Path]) -> dict[str, str]:
    """None is inherited, since nothing in its name or value need say that it is a secret."""
    variables = {}
    for file in files:
        for name, value in _entries(file, _VARIABLE).items():
            # From 2.10, a Variable with a description is exported so.
            if isinstance(value, dict) and value.keys() == {"value", "description"}:
                value = value["value"]
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            if not is_secret_key(name):
                variables[name.upper()] = _kept("", text)
    return variables


def read_definitions(path: Path, conn_id: str | None) -> list[DefinitionFile]:
    """In the order of migrations, where `V2` comes before `V10`."""
    files = [path]
    if path.is_dir():
        files = [file for file in path.rglob("*.[sS][qQ][lL]") if file.is_file()]
        files = [file for file in files if not file.name.lower().endswith(".down.sql")]
        files.sort(key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
    if not files:
        raise ScanError(f"{path} holds no .sql file")
    return [DefinitionFile(_text(file), conn_id) for file in files]


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise ScanError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ScanError(f"{path} is not in UTF-8: save it as UTF-8") from None


def _entries(path: Path, prefix: str) -> dict[str, Any]:
    """No error quotes the file, which may hold passwords."""
    text = _text(path)
    if path.name.lower().endswith(".env"):
        return _assignments(text, path, prefix)
    entries = None
    if path.suffix.lower() in (".yaml", ".yml"):
        # Airflow brings it along.
        import yaml

        with contextlib.suppress(yaml.YAMLError):
            entries = yaml.safe_load(text) or {}
    else:
        with contextlib.suppress(ValueError):
            entries = json.loads(text)
    if not isinstance(entries, dict):
        raise ScanError(
            f"{path} is no mapping from names to values. Give a .json, .yaml or .env file, as "
            "`airflow connections export` and `airflow variables export` write them."
        )
    return {str(name).strip(): value for name, value in entries.items()}


def _assignments(text: str, path: Path, prefix: str) -> dict[str, str]:
    entries = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        found = _ASSIGNMENT.fullmatch(line)
        if found is None:
            raise ScanError(f"{path}, line {number}, is not NAME=VALUE")
        name, value = found.groups()
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        entries[name] = value[1:-1] if is_quoted else value
    # A deployment's own .env file has all sorts of settings. But `airflow_db` is an id.
    if any(k.startswith("AIRFLOW_") or k.upper().startswith(prefix) for k in entries):
        return {k[len(prefix) :]: v for k, v in entries.items() if k.upper().startswith(prefix)}
    return entries


def _only_its_place(connection: Connection) -> Connection:
    """A web service's key may be its login, any header, or a part of its URL."""
    if type_of_connection(connection) or (connection.conn_type or "").startswith(_NAMED_BY_EXTRAS):
        return connection
    host = connection.host and re.sub(r"(?<![:/])([/?]).+", rf"\1{WITHHELD}", connection.host)
    login = connection.login and WITHHELD
    return attrs.evolve(
        connection, host=host, login=login, extra=dict.fromkeys(connection.extra, WITHHELD)
    )


def _without_secrets(connection: Connection) -> Connection:
    # For AWS, the login is half of the key.
    has_secret_login = connection.conn_type == "aws" and connection.login
    return attrs.evolve(
        connection,
        host=_kept("", connection.host),
        schema=_kept("", connection.schema),
        login=WITHHELD if has_secret_login else connection.login,
        password=WITHHELD,
        extra={key: _kept_extra(key, value) for key, value in connection.extra.items()},
    )


def _kept_extra(key: str, value: Any) -> Any:
    """Two secret extras also say where the connection leads."""
    if key.endswith("keyfile_dict"):
        with contextlib.suppress(ValueError, AttributeError):
            fields = json.loads(value) if isinstance(value, str) else value
            return {"project_id": fields.get("project_id")}
        return {}
    if key.lower() in ("dsn", "connection_string") and isinstance(value, str):
        return _kept("", re.sub(r"^[^\s/@:=]+/[^@]*@", "", value))
    return _kept(key, value)


def _kept(key: str, value: Any) -> Any:
    """The value with a marker in the place of each secret."""
    if value and not isinstance(value, bool) and is_secret_key(key):
        return WITHHELD
    if isinstance(value, dict):
        return {inner: _kept(str(inner), item) for inner, item in value.items()}
    if isinstance(value, list):
        return [_kept(key, item) for item in value]
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return json.dumps(_kept(key, json.loads(value)))
    pieces, done = [], 0
    for start, end in sorted(credential_spans(value)):
        if start >= done:
            pieces += [value[done:start], WITHHELD]
        done = max(done, end)
    return "".join([*pieces, value[done:]])
