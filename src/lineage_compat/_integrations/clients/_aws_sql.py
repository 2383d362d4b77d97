"""SQL that a boto3 client sends to Athena or to the Redshift Data API."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from lineage_compat import Lineage
from lineage_compat._integrations.amazon import (
    REDSHIFT_TARGET,
    athena_database,
    athena_work,
    redshift_database,
    with_locations,
)
from lineage_compat._integrations.clients._outcomes import outcomes, unless_failed, work_of
from lineage_compat.databases import Database
from lineage_compat.integrations import (
    Call,
    ExtractionContext,
    Note,
    Watch,
    attempt_state,
    note_query_failed,
    note_query_id,
    record,
    statements,
    to_dataset,
)

_MAX_SESSIONS = 1_000
_SPARK = re.compile(r"Start(Session|CalculationExecution)")


class _RedshiftSessions(dict[str, dict[str, str]]):
    """The cluster and the database of each session that the task began."""


def note_athena(operation: str, given: Mapping[str, Any], call: Call) -> Note:
    result = call.result or {}
    if _SPARK.fullmatch(operation):
        return {"unobserved": "the AWS service athena"}
    if operation == "StartQueryExecution":
        sql, defaults = statements(given.get("QueryString")), given.get("QueryExecutionContext")
        note = {"sql": sql, "athena": defaults or {}, "access": _access(call.instance)}
        if not call.failed:
            outcomes().started(result["QueryExecutionId"], athena_work(sql, defaults))
            note_query_id(result["QueryExecutionId"], "awsathena", "".join(sql), "athena")
            _note_result_files({**given, **result})
        return note
    for execution in result.get("QueryExecutions") or [result.get("QueryExecution") or {}]:
        if execution.get("Status", {}).get("State") in ("FAILED", "CANCELLED"):
            outcomes().failed(execution["QueryExecutionId"])
            note_query_failed(execution["QueryExecutionId"])
        _note_result_files(execution)
    return {}


def _note_result_files(execution: Mapping[str, Any]) -> None:
    """A request names the folder of its results, and a description names their file."""
    location = execution.get("ResultConfiguration", {}).get("OutputLocation")
    if location:
        query_id = execution["QueryExecutionId"]
        folder = location.partition(query_id)[0].rstrip("/")
        record(_RESULT_FILES, Call("results", None, {"stem": f"{folder}/{query_id}"}))


def _read_result_files(note: Note, context: ExtractionContext) -> None:
    for ending in ("", ".csv", ".csv.metadata", ".txt", ".txt.metadata", ".metadata"):
        context.table_folders.add(to_dataset(note["stem"] + ending))
    context.table_folders.add(to_dataset(note["stem"] + "-manifest.csv"))


_RESULT_FILES = Watch("botocore:athena", lambda call: dict(call.arguments), _read_result_files)


def note_redshift(operation: str, given: Mapping[str, Any], call: Call) -> Note:
    result = call.result or {}
    if operation == "DescribeStatement" and result.get("Status") in ("FAILED", "ABORTED"):
        outcomes().failed(result["Id"])
        note_query_failed(result["Id"])
    if operation not in ("ExecuteStatement", "BatchExecuteStatement"):
        return {}
    sql = statements(given.get("Sql") or given.get("Sqls"))
    sessions = attempt_state(_RedshiftSessions)
    target = {key: given[key] for key in REDSHIFT_TARGET if given.get(key)}
    target = sessions.get(given.get("SessionId", ""), target)
    if result.get("SessionId") and len(sessions) < _MAX_SESSIONS:
        sessions[result["SessionId"]] = target
    access = _access(call.instance)
    if not call.failed:
        outcomes().started(result["Id"], work_of(sql, target))
    if not call.failed and target:
        locate = functools.partial(_redshift, access, target)
        note_query_id(result["Id"], locate, ";\n".join(sql))
    return {"sql": sql, "redshift": target, "access": access}


def _redshift(access: Mapping[str, Any], target: Mapping[str, str], _context: object) -> Database:
    return redshift_database(access["region_name"], target, functools.partial(_new_client, access))


def read_sql(note: Note, context: ExtractionContext) -> Lineage:
    region = note["access"]["region_name"]
    make_client = functools.partial(_new_client, note["access"])
    if "athena" in note:
        database = athena_database(region, note["athena"], make_client)
        work = athena_work(note["sql"], note["athena"])
    else:
        database = redshift_database(region, note["redshift"], make_client)
        work = work_of(note["sql"], note["redshift"])
    lineage = unless_failed(context.analyze(database, note["sql"]), work)
    return with_locations(lineage, database, context) if "athena" in note else lineage


def _access(client: Any) -> dict[str, Any]:
    """What a look-up needs to ask as the task did. Other credentials may be another account's."""
    credentials = client._request_signer._credentials
    # Asking credentials that expire for their keys could renew them.
    keys = getattr(credentials, "_frozen_credentials", credentials)
    endpoint = client.meta.endpoint_url
    is_usual = ".amazonaws.com" in (urlsplit(endpoint).hostname or "")
    return {
        "region_name": client.meta.region_name,
        "endpoint_url": None if is_usual else endpoint,
        "aws_access_key_id": keys and keys.access_key,
        "aws_secret_access_key": keys and keys.secret_key,
        "aws_session_token": keys and keys.token,
    }


def _new_client(access: Mapping[str, Any], service: str) -> Any:
    if not access["aws_access_key_id"]:
        raise LookupError("the task's client has no credentials to ask with")
    return sys.modules["botocore.session"].Session().create_client(service, **access)
