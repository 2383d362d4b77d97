"""The Amazon provider's transfers."""

from __future__ import annotations

import functools
import posixpath
import re
import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import attrs

from lineage_compat import Dataset, Lineage
from lineage_compat._integrations.amazon import Account, redshift_of, region_of
from lineage_compat._integrations.transfers import _services
from lineage_compat._integrations.transfers._connections import with_connections
from lineage_compat._integrations.transfers._facets import wanting_facets
from lineage_compat._integrations.transfers._files import (
    Server,
    blob_source,
    bucket_and_key,
    by_prefix,
    copied,
    gcs,
    hooks_s3,
    local,
    s3,
)
from lineage_compat._integrations.transfers._rows import (
    Table,
    exported,
    is_overridden,
    with_columns,
    without_columns,
)
from lineage_compat.databases import Database
from lineage_compat.integrations import ExtractionContext, Integration, OperatorView, combined

_PACKAGE = "airflow.providers.amazon.aws"
_FILE_ENDING = re.compile(r"\.((json|csv)(\.gz)?|parquet)$")


def _object(operator: OperatorView, context: ExtractionContext) -> Dataset:
    bucket = operator.field("s3_bucket", "s3_bucket_name", "bucket_name")
    key = operator.field("s3_key", "key")
    return hooks_s3(bucket, key, operator.field("aws_conn_id"), context)


def _account(conn_id: str | None, region: str | None = None) -> Account:
    def make_hook() -> Any:
        hooks = sys.modules[f"{_PACKAGE}.hooks.base_aws"]
        return hooks.AwsBaseHook(aws_conn_id=conn_id, region_name=region, client_type="sts")

    return Account(conn_id, region, make_hook)


def _in_region(service: str, name: str, account: Account, context: ExtractionContext) -> Dataset:
    """Named by the service's endpoint, as Athena's tables are."""
    region = name.split(":")[3] if name.startswith("arn:") else region_of(account, context)
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    return Dataset(f"{service}://{service}.{region}.{domain}", name.rpartition("/")[2])


def _dynamodb(name: str, account: Account, context: ExtractionContext) -> Dataset:
    return attrs.evolve(_in_region("dynamodb", name, account, context), kind="table")


def _azure_blob_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    prefix = operator.field("prefix") or ""
    container = operator.field("container_name")
    source = blob_source(operator.field("wasb_conn_id"), container, prefix, context)
    bucket, folder = bucket_and_key(operator.field("dest_s3_key"))
    return by_prefix([copied(source, s3(bucket, posixpath.join(folder, prefix)))], context)


def _gcs_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    prefix = operator.field("prefix") or ""
    bucket, key = bucket_and_key(operator.field("dest_s3_key"))
    if not operator.field("flatten_structure"):
        # Running adds the prefix to `dest_s3_key`, and each object's name has it once more.
        if not operator.field("keep_directory_structure") and not operator.has_run:
            key = posixpath.join(key, prefix)
        key = posixpath.join(key, prefix)
    source = gcs(operator.field("gcs_bucket", "bucket"), prefix)
    return by_prefix([copied(source, s3(bucket, key))], context)


def _dynamodb_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    account = _account(operator.field("source_aws_conn_id"))
    source = _dynamodb(operator.field("dynamodb_table_name"), account, context)
    bucket, prefix = operator.field("s3_bucket_name"), operator.field("s3_key_prefix") or ""
    if operator.field("point_in_time_export") or operator.field("export_time"):
        given = operator.field("export_table_to_point_in_time_kwargs") or {}
        return copied(source, s3(given.get("S3Bucket", bucket), given.get("S3Prefix", prefix)))
    return copied(source, s3(bucket, f"{prefix}*"))


def _s3_to_dynamodb(operator: OperatorView, context: ExtractionContext) -> Lineage:
    account = _account(operator.field("aws_conn_id"))
    table = _dynamodb(operator.field("dynamodb_table_name"), account, context)
    return copied(_object(operator, context), table)


def _hive_to_dynamodb(operator: OperatorView, context: ExtractionContext) -> Lineage:
    account = _account(operator.field("aws_conn_id"), operator.field("region_name"))
    table = _dynamodb(operator.field("table_name"), account, context)
    hive = context.database(operator.field("hiveserver2_conn_id"), use=operator.field("schema"))
    # Hive's settings decide whether a result's column has its table's name in front.
    return without_columns(exported(hive, operator.field("sql"), table, context), table)


def _glacier_to_gcs(operator: OperatorView, context: ExtractionContext) -> Lineage:
    account = _account(operator.field("aws_conn_id"))
    vault = _in_region("glacier", operator.field("vault_name"), account, context)
    return copied(vault, gcs(operator.field("bucket_name"), operator.field("object_name")))


def _exasol_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    target, query = _object(operator, context), operator.field("query_or_table")
    if isinstance(query, tuple):
        query = ".".join(query)
    if operator.field("query_params") and "{" in query:
        return copied(context.unobserved("an Exasol query with placeholders"), target)
    if len(query.split()) == 1:
        query = f"SELECT * FROM {query}"
    conn_id = operator.field("exasol_conn_id")
    database = attrs.evolve(context.database(conn_id), schema=context.connection(conn_id).schema)
    lineage = exported(database, query, target, context)
    # Exasol has no databases, so a name is whole without one.
    problems = [problem for problem in lineage.problems if problem.code != "lookup_failed"]
    return attrs.evolve(lineage, problems=problems)


def _file_pairs(source: str, target: str, sources: Any, targets: Any) -> Iterator[tuple[str, str]]:
    """The paths of the FTP and SFTP transfers, whose lists of names follow a common start."""
    if not sources:
        yield source, target
    elif isinstance(sources, str):
        yield f"{source}*", f"{target}*"
    else:
        for name, new_name in zip(sources, targets or sources, strict=False):
            yield source + name, target + new_name


def _with_server(
    protocol: str, is_upload: bool, operator: OperatorView, context: ExtractionContext
) -> Lineage:
    conn_id, host = operator.field(f"{protocol}_conn_id"), operator.field("sftp_remote_host")
    server = Server.of(protocol, conn_id, context, host)
    bucket, key = operator.field("s3_bucket"), operator.field("s3_key")
    if protocol == "sftp":
        key = urlsplit(key).path
    path, names = operator.field(f"{protocol}_path"), operator.field(f"{protocol}_filenames")
    keys = operator.field("s3_filenames")
    if is_upload:
        pairs = _file_pairs(key, path, keys, names)
        return combined(copied(s3(bucket, old), server.file(new)) for old, new in pairs)
    if names and isinstance(names, str):
        path = posixpath.join(path, "")
    pairs = _file_pairs(path, key, names, keys)
    return combined(copied(server.file(old), s3(bucket, new)) for old, new in pairs)


def _google_api_to_s3(operator: OperatorView, _context: ExtractionContext) -> Lineage:
    service = operator.field("google_api_service_name")
    source = Dataset(f"googleapi://{service}", operator.field("google_api_endpoint_path"))
    if spreadsheet_id := (operator.field("google_api_endpoint_params") or {}).get("spreadsheetId"):
        source = _services.spreadsheet(spreadsheet_id)
    return copied(source, s3(*bucket_and_key(operator.field("s3_destination_key"))))


def _http_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    return copied(_services.web(operator, context), _object(operator, context))


def _imap_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    source = _services.mailbox(operator.field("imap_conn_id"), operator.field("imap_mail_folder"))
    return copied(source, _object(operator, context))


def _local_to_s3(operator: OperatorView, _context: ExtractionContext) -> Lineage:
    bucket, key = operator.field("dest_bucket"), operator.field("dest_key")
    target = s3(bucket, key) if bucket else s3(*bucket_and_key(key))
    return copied(local(operator.field("filename")), target)


def _mongo_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    return copied(_services.mongo(operator, context), _object(operator, context))


def _salesforce_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    query, conn_id = operator.field("salesforce_query"), operator.field("salesforce_conn_id")
    return copied(_services.salesforce(query, conn_id, context), _object(operator, context))


def _redshift(operator: OperatorView, context: ExtractionContext) -> Database:
    conn_id = operator.field("redshift_conn_id")
    if arguments := operator.field("redshift_data_api_kwargs"):
        return redshift_of(_account(conn_id), context, arguments.get)
    return context.database(conn_id)


def _redshift_table(operator: OperatorView) -> str:
    return ".".join(filter(None, [operator.field("schema"), operator.field("table")]))


def _redshift_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    key, table = operator.field("s3_key"), operator.field("table")
    # Running adds this to `s3_key`.
    if table and operator.field("table_as_file_name") and not key.endswith(f"/{table}_"):
        key = f"{key}/{table}_"
    query = operator.field("select_query") or f"SELECT * FROM {_redshift_table(operator)}"
    # The operator takes doubled quotes for single ones.
    query = re.sub("''(.+?)''", r"'\1'", query)
    target = s3(operator.field("s3_bucket"), key)
    return wanting_facets(exported(_redshift(operator, context), query, target, context))


def _s3_to_redshift(operator: OperatorView, context: ExtractionContext) -> Lineage:
    table = Table(_redshift(operator, context), _redshift_table(operator), context)
    lineage = table.from_file(_object(operator, context), operator.field("column_list"))
    lineage = wanting_facets(lineage)
    options = " ".join(operator.field("copy_options") or ())
    if re.search(r"(?i)\bMANIFEST\b", options):
        return combined([lineage, context.unobserved("the COPY of the files in a manifest")])
    return lineage


def _sql_database(operator: OperatorView, context: ExtractionContext) -> Database:
    return context.database(operator.field("sql_conn_id"), operator.field("sql_hook_params"))


def _s3_to_sql(operator: OperatorView, context: ExtractionContext) -> Lineage:
    """Its `schema` goes to `insert_rows`, which takes no notice of it."""
    table = Table(_sql_database(operator, context), operator.field("table"), context)
    return table.from_file(_object(operator, context), operator.field("column_list"))


def _sql_to_s3(operator: OperatorView, context: ExtractionContext) -> Lineage:
    options = operator.field("df_kwargs", "pd_kwargs") or {}
    target = _object(operator, context)
    if operator.field("max_rows_per_file") or operator.field("groupby_kwargs"):
        target = attrs.evolve(target, name=f"{target.name}*")
    elif operator.owner_of("_strip_suffixes"):
        # These releases choose the key's ending themselves.
        ending = operator.field("file_format").name.lower()
        if ending != "parquet" and options.get("compression") == "gzip":
            ending += ".gz"
        target = attrs.evolve(target, name=f"{_FILE_ENDING.sub('', target.name)}.{ending}")
    lineage = exported(_sql_database(operator, context), operator.field("query"), target, context)
    is_renamed = not isinstance(options.get("header", True), bool) or options.get("index_label")
    is_reshaped = is_overridden(operator, "_partition_dataframe", "_fix_dtypes")
    if is_renamed or is_reshaped or (operator.field("read_kwargs") or {}).get("index_col"):
        return without_columns(lineage, target)
    if kept := options.get("columns"):
        return with_columns(lineage, target, lambda column: column if column in kept else None)
    return lineage


INTEGRATION = Integration(
    name="amazon_transfers",
    operators=with_connections(
        {
            f"{_PACKAGE}:AzureBlobStorageToS3Operator": _azure_blob_to_s3,
            f"{_PACKAGE}:DynamoDBToS3Operator": _dynamodb_to_s3,
            f"{_PACKAGE}:ExasolToS3Operator": _exasol_to_s3,
            f"{_PACKAGE}:FTPToS3Operator": functools.partial(_with_server, "ftp", False),
            f"{_PACKAGE}:GCSToS3Operator": _gcs_to_s3,
            f"{_PACKAGE}:GlacierToGCSOperator": _glacier_to_gcs,
            f"{_PACKAGE}:GoogleApiToS3Operator": _google_api_to_s3,
            f"{_PACKAGE}:HiveToDynamoDBOperator": _hive_to_dynamodb,
            f"{_PACKAGE}:HttpToS3Operator": _http_to_s3,
            f"{_PACKAGE}:ImapAttachmentToS3Operator": _imap_to_s3,
            f"{_PACKAGE}:LocalFilesystemToS3Operator": _local_to_s3,
            f"{_PACKAGE}:MongoToS3Operator": _mongo_to_s3,
            f"{_PACKAGE}:RedshiftToS3Operator": _redshift_to_s3,
            f"{_PACKAGE}:S3ToDynamoDBOperator": _s3_to_dynamodb,
            f"{_PACKAGE}:S3ToFTPOperator": functools.partial(_with_server, "ftp", True),
            f"{_PACKAGE}:S3ToRedshiftOperator": _s3_to_redshift,
            f"{_PACKAGE}:S3ToSFTPOperator": functools.partial(_with_server, "sftp", True),
            f"{_PACKAGE}:S3ToSqlOperator": _s3_to_sql,
            f"{_PACKAGE}:SalesforceToS3Operator": _salesforce_to_s3,
            f"{_PACKAGE}:SFTPToS3Operator": functools.partial(_with_server, "sftp", False),
            f"{_PACKAGE}:SqlToS3Operator": _sql_to_s3,
        }
    ),
)
