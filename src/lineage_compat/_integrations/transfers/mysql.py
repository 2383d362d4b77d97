"""The MySQL provider's transfers."""

from __future__ import annotations

import functools
from collections.abc import Callable

from lineage_compat import Lineage
from lineage_compat._integrations.transfers._connections import with_connections
from lineage_compat._integrations.transfers._files import hooks_s3
from lineage_compat._integrations.transfers._rows import Table
from lineage_compat.integrations import (
    ExtractionContext,
    Integration,
    OperatorView,
    combined,
    statements,
)

_PACKAGE = "airflow.providers.mysql"


def into_mysql(
    operator: OperatorView, context: ExtractionContext, fill: Callable[[Table], Lineage]
) -> Lineage:
    """The table's filling, between the SQL that runs before it and after it."""
    mysql = context.database(operator.field("mysql_conn_id"))
    before = context.analyze(mysql, statements(operator.field("mysql_preoperator")))
    filled = fill(Table(mysql, operator.field("mysql_table"), context))
    after = context.analyze(mysql, statements(operator.field("mysql_postoperator")))
    return combined([before, filled, after])


def _by_position(conn_field: str, operator: OperatorView, context: ExtractionContext) -> Lineage:
    source, sql = context.database(operator.field(conn_field)), operator.field("sql")
    return into_mysql(operator, context, lambda table: table.by_position(source, sql))


def _from_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    file = hooks_s3(None, operator.field("s3_source_key"), operator.field("aws_conn_id"), context)
    return into_mysql(operator, context, lambda table: table.from_file(file))


def _from_vertica(operator: OperatorView, context: ExtractionContext) -> Lineage:
    source, sql = context.database(operator.field("vertica_conn_id")), operator.field("sql")
    return into_mysql(operator, context, lambda table: table.by_name(source, sql))


INTEGRATION = Integration(
    name="mysql_transfers",
    operators={
        f"{_PACKAGE}:PrestoToMySqlOperator": functools.partial(_by_position, "presto_conn_id"),
        **with_connections({f"{_PACKAGE}:S3ToMySqlOperator": _from_s3}),
        f"{_PACKAGE}:TrinoToMySqlOperator": functools.partial(_by_position, "trino_conn_id"),
        f"{_PACKAGE}:VerticaToMySqlOperator": _from_vertica,
    },
)
