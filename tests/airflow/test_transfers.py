"""Every transfer operator in a real task: on Airflow 3.3, and with the older providers of 2.10."""

import ast
import contextlib
import functools
import importlib.metadata
import re
import socket

import pytest

import cloud_stand_ins
import file_servers
import transfer_cases
from installed import AIRFLOW
from scans import on_the_newest, scan_of, short_of_the_run
from transfer_cases import BQ, CASES, PG, SAME

SALES = """
CREATE TABLE sales (id int, cost int); INSERT INTO sales VALUES (1, 10), (2, 20);
CREATE TABLE ledger (id int, cost int);
"""
OBJECTS = ["in/a.csv", "in/b.csv", "daily/sales_eu.csv", "daily/sales_us.csv"]
OBJECTS += ["tables/t.parquet/east", "tables/t.parquet/west"]
BASES = {"AwsToAwsBaseOperator", "BaseSQLToGCSOperator", "BigQueryToSqlBaseOperator"}


@functools.cache
def installed_transfers():
    """The operators in the providers' `transfers` packages, read without importing them."""
    names = set()
    for package in importlib.metadata.distributions():
        if not re.match("apache.airflow.providers", package.name):
            continue
        for file in package.files:
            if file.parent.name == "transfers" and file.suffix == ".py":
                classes = [
                    n for n in ast.parse(file.read_text()).body if isinstance(n, ast.ClassDef)
                ]
                names.update(n.name for n in classes if n.name.endswith("Operator"))
    return names - BASES


def cases_here():
    if AIRFLOW not in ((3, 3), (2, 10)):
        return []
    known = {*installed_transfers(), "FileTransferOperator"}
    known |= {"SFTPOperator", "FTPFileTransmitOperator"}
    names = [name for name, case in CASES.items() if case.operator in known]
    if AIRFLOW < (3, 0):
        names = [name for name in names if not CASES[name].needs_airflow3]
    return names


HERE = cases_here()
HAS_FILE_SERVERS = AIRFLOW >= (3, 0)
NOT_RUN = [n for n in HERE if not CASES[n].is_run or ("ftp" in n and not HAS_FILE_SERVERS)]
needs_the_run = pytest.mark.skipif(not HERE, reason="the transfers run on Airflow 3.3 and 2.10")


def test_every_installed_transfer_is_in_the_manuals_table():
    assert installed_transfers() <= {case.operator for case in CASES.values()}


@pytest.mark.skipif(AIRFLOW != (3, 3), reason="needs every provider that has transfers")
def test_every_case_is_tried():
    assert list(CASES) == HERE


def fill_aws(endpoint):
    import boto3

    session = boto3.Session("test", "test", region_name="eu-west-1")
    s3, dynamodb = (session.client(name, endpoint_url=endpoint) for name in ("s3", "dynamodb"))
    s3.create_bucket(Bucket="lake", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    for key in OBJECTS:
        s3.put_object(Bucket="lake", Key=key, Body=b"1,2\n")
    dynamodb.create_table(
        TableName="orders",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    # An import wants each row under `Item`, and moto fails one of an empty export.
    row = {"M": {"id": {"M": {"S": {"S": "1"}}}}}
    dynamodb.put_item(TableName="orders", Item={"id": {"S": "1"}, "Item": row})


def connect_clouds(sandbox, stack):
    aws = stack.enter_context(cloud_stand_ins.moto(sandbox.home / "moto.txt"))
    fill_aws(aws)
    storage = cloud_stand_ins.CloudStorage()
    storage.objects.update({f"lake/{key}": b"1,2\n" for key in OBJECTS})
    storage.objects["lake/schema.json"] = b'[{"name": "id"}, {"name": "cost"}]'
    bigquery = cloud_stand_ins.BigQuery({"acme.mart.sales": ["id", "cost"]}, {})
    bigquery.rows["sales"] = [["1", "10"]]
    snowflake = cloud_stand_ins.Snowflake({})
    snowflake.staged = {"lake": ["s3://lake/groups/sales_1.csv"], "inside": ["inside/a.csv.gz"]}
    certificate = sandbox.home / "snowflake.pem"
    sandbox.environment.update(
        AWS_ENDPOINT_URL=aws,
        STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{stack.enter_context(storage.serving())}",
        BIGQUERY_EMULATOR_HOST=f"http://127.0.0.1:{stack.enter_context(bigquery.serving())}",
        REQUESTS_CA_BUNDLE=str(certificate),
        SNOWFLAKE_HOME=str(sandbox.home),
        # Some OpenLineage methods make a client with no project.
        GOOGLE_CLOUD_PROJECT="acme",
    )
    region = {"region_name": "eu-west-1", "endpoint_url": aws}
    sandbox.connect("aws_default", conn_type="aws", extra=region)
    # moto runs no batch of statements, and describes no table.
    reply = {"Id": "1", "Status": "FINISHED", "ColumnList": [{"name": "id", "typeName": "int4"}]}
    reply["Records"] = [[{"stringValue": text} for text in ("id", "int4", "The key", "Entries")]]
    answer = cloud_stand_ins.as_json(200, reply)
    port = stack.enter_context(cloud_stand_ins.serving_bytes(lambda *_: answer))
    batches = {**region, "endpoint_url": f"http://127.0.0.1:{port}"}
    sandbox.connect("redshift_batches", conn_type="aws", extra=batches)
    project = {"project": "acme", "is_anonymous": True}
    sandbox.connect("google_cloud_default", conn_type="google_cloud_platform", extra=project)
    port = stack.enter_context(snowflake.serving(certificate))
    address = {"host": "localhost", "port": port, "insecure_mode": True}
    sandbox.connect(
        "snowflake_default",
        conn_type="snowflake",
        login="loader",
        password="snow-password",
        schema="mart",
        extra={"account": "acme-prod", "database": "shop", **address},
    )
    web = stack.enter_context(cloud_stand_ins.serving_bytes(lambda *_: (200, {}, b"{}")))
    sandbox.connect("http_default", conn_type="http", host="127.0.0.1", port=web)


def connect_the_absent(sandbox, port):
    """Servers that don't run here. Their port refuses every connection."""
    place = {"host": "127.0.0.1", "port": port, "login": "test"}
    for kind in (
        *("cassandra", "exasol", "ftp", "hive_cli", "hiveserver2", "mongo", "mssql"),
        *("presto", "redshift", "ssh", "teradata", "trino", "vertica"),
    ):
        sandbox.connect(f"{kind}_default", conn_type=kind, schema="shop", **place)
    sandbox.connect("oracle_default", conn_type="oracle", extra={"sid": "shop"}, **place)
    sandbox.connect("samba_default", conn_type="samba", schema="team", **place)
    account = {"connection_string": "AccountName=acme;AccountKey=azure-secret"}
    sandbox.connect("wasb_default", conn_type="wasb", extra=account)
    sandbox.connect("azure_fileshare_default", conn_type="azure_fileshare", login="acme")
    sandbox.connect("adls", conn_type="azure_data_lake", extra={"account_name": "acme"})
    accounts = {"account_id": ["act_1", "act_2"]}
    sandbox.connect("facebook_default", conn_type="facebook_social", extra=accounts)
    instance = {"instance_url": "https://acme.my.salesforce.com/"}
    sandbox.connect("salesforce", conn_type="salesforce", extra=instance)


def make_files(sandbox):
    files = sandbox.home / "files"
    for folder in ("in", "out", "bin"):
        (files / folder).mkdir(parents=True)
    for name in ("a.csv", "b.csv"):
        (files / "in" / name).write_text("1,2\n")
    # In place of Hive's client, which the real hook then starts.
    (files / "bin/hive").write_text("#!/bin/sh\n")
    (files / "bin/hive").chmod(0o755)
    sandbox.environment["PATH"] = f"{files / 'bin'}:{sandbox.environment['PATH']}"
    return files


@pytest.fixture(scope="module")
def sandbox(sandbox_with, postgres, mariadb):
    sandbox = sandbox_with("transfer_dags.py", "transfer_runs.py", transfer_cases.__file__)
    postgres.create("transfers", f"{SALES} CREATE TABLE renamed (key int, price int)")
    mariadb.run(f"CREATE DATABASE transfers; USE transfers; {SALES}")
    sandbox.connect("postgres_default", **postgres.connection("transfers"))
    sandbox.connect("mysql_default", **mariadb.connection("transfers"))
    sandbox.environment.update(
        TRANSFERS=" ".join(HERE),
        NOT_RUN=" ".join(NOT_RUN),
        # The two runs must give the same, so one of them does without the OpenLineage provider.
        WITHOUT_OPENLINEAGE="yes" if AIRFLOW < (3, 0) else "",
        # Most of these databases can't be asked.
        AIRFLOW__LINEAGE_COMPAT__FOLLOW_VIEWS="false",
        AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT="600",
        # A loaded machine must not turn a look-up into a problem.
        AIRFLOW__LINEAGE_COMPAT__EXTRACTION_TIMEOUT="60",
    )
    files = make_files(sandbox)
    with contextlib.ExitStack() as stack:
        connect_clouds(sandbox, stack)
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        connect_the_absent(sandbox, closed.getsockname()[1])
        if HAS_FILE_SERVERS:
            user = {"host": "127.0.0.1", "login": "test", "password": "ftp-password"}
            ftp_port = stack.enter_context(file_servers.ftp(files))
            sftp_port, key = stack.enter_context(file_servers.sftp(files))
            sandbox.connect("ftp_default", conn_type="ftp", port=ftp_port, **user)
            keys = {"look_for_keys": False, "host_key": key}
            sandbox.connect("ssh_default", conn_type="ssh", port=sftp_port, extra=keys, **user)
        yield sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run(in_process=True)


@pytest.fixture
def uri(sandbox):
    def named(dataset):
        text = f"{dataset.namespace}/{dataset.name.lstrip('/')}".rstrip("/")
        return re.sub(r"127\.0\.0\.1:\d+", "host", text.replace(str(sandbox.home), "/home"))

    return named


def ended(outcome, name):
    return outcome.of(name)[-1].lineage


@pytest.mark.parametrize("name", HERE)
def test_a_transfer_has_its_source_its_target_and_its_edges(name, outcome, uri):
    case, end = CASES[name], outcome.of(name)[-1]
    assert end.state == "succeeded", end.error
    lineage = end.lineage
    flows = (AIRFLOW < (3, 0) and case.on_airflow2) or case.flows
    sources, targets = zip(*(flow.split(" > ") for flow in flows), strict=True)
    assert {
        "flows": {f"{uri(e.source.dataset)} > {uri(e.target.dataset)}" for e in lineage.edges},
        "inputs": set(map(uri, lineage.inputs)),
        "outputs": set(map(uri, lineage.outputs)),
        "columns": {f"{e.source.column}>{e.target.column}" for e in lineage.column_edges},
        "problems": [problem.subject or problem.message for problem in lineage.problems],
        "complete": lineage.complete,
    } == {
        "flows": set(flows),
        "inputs": {*sources, *case.also_reads},
        "outputs": {*targets, *case.also_writes},
        "columns": set(case.columns.split()),
        "problems": [case.unobserved] if case.unobserved else [],
        "complete": not case.unobserved,
    }


@needs_the_run
def test_an_export_links_to_the_load_that_reads_it(outcome):
    for export, load in [
        ("sql_to_s3", "s3_to_sql"),
        ("sql_to_s3_groups", "copy_into_snowflake"),
        ("redshift_to_s3", "s3_to_redshift"),
        ("dynamodb_to_s3", "s3_to_dynamodb"),
        ("postgres_to_gcs_partitions", "gcs_to_bigquery_added"),
        ("s3_to_sftp", "sftp_to_s3"),
        ("gcs_to_sftp", "sftp_to_gcs"),
        ("gcs_to_drive", "drive_to_gcs"),
    ]:
        assert ended(outcome, export).outputs == ended(outcome, load).inputs


@needs_the_run
def test_a_column_is_followed_through_a_pipeline(outcome):
    steps = ["postgres_to_gcs", "gcs_to_bigquery", "bigquery_to_postgres"]
    target_of = {e.source: e.target for step in steps for e in ended(outcome, step).column_edges}
    path = [ended(outcome, steps[0]).inputs[0].column("cost")]
    while path[-1] in target_of:
        path.append(target_of[path[-1]])
    assert [f"{step.dataset.name} {step.column}" for step in path] == [
        "transfers.public.sales cost",
        "sales cost",
        "acme.mart.sales cost",
        "transfers.public.renamed price",
    ]


@needs_the_run
def test_partitions_are_kept(outcome):
    expected = {"postgres_to_gcs_partitions": ("id=1", "id=2"), "gcs_to_bigquery": ("20250301",)}
    if "mysql_to_hive" in HERE:
        expected["mysql_to_hive"] = ("day=2025-03-01",)
    assert {name: ended(outcome, name).outputs[0].partitions for name in expected} == expected


@needs_the_run
def test_a_warehouses_job_is_named(outcome):
    for name in (
        "gcs_to_bigquery",
        "bigquery_to_gcs",
        "bigquery_to_bigquery",
        "copy_into_snowflake",
    ):
        assert ended(outcome, name).run_facets["externalQuery"]["externalQueryId"], name


needs_openlineage = pytest.mark.skipif(AIRFLOW != (3, 3), reason="its provider is hidden on 2.10")


@needs_openlineage
def test_the_facets_of_an_operators_own_method_are_kept_where_they_are_true(outcome):
    def facets(name):
        lineage = ended(outcome, name)
        return [sorted(dataset.facets or ()) for dataset in (*lineage.inputs, *lineage.outputs)]

    assert facets("bigquery_to_gcs") == [["schema"], ["schema", "symlink"]]
    assert facets("gcs_to_bigquery_header") == [["schema", "symlink"], ["schema"]]
    assert facets("local_to_gcs") == [["symlink"], []]
    described = ["documentation", "lifecycleStateChange", "schema"]
    assert facets("s3_to_redshift_replace") == [[], described]
    # The method gives the files the table's schema, and the MySQL table BigQuery's.
    assert facets("gcs_to_bigquery_added") == [["symlink"], ["schema"]]
    assert facets("bigquery_to_mysql") == [["schema"], []]


@pytest.fixture
def summary(outcome, uri):
    def of(event):
        lineage = event.lineage
        return {
            "state": str(event.state),
            "flows": {f"{uri(e.source.dataset)} > {uri(e.target.dataset)}" for e in lineage.edges},
            "datasets": set(map(uri, [*lineage.inputs, *lineage.outputs])),
            "columns": {f"{e.source.column}>{e.target.column}" for e in lineage.column_edges},
            "complete": lineage.complete,
        }

    return lambda name: [of(event) for event in outcome.of(name) if event.state != "started"]


def whole(state, flow, columns=""):
    found = {"flows": {flow}, "datasets": set(flow.split(" > ")), "columns": set(columns.split())}
    return {"state": state, **found, "complete": True}


OTHER_RUNS = {
    "deferred_export": whole("succeeded", f"{BQ}.sales > gs://vault/later", SAME),
    "deferred_load": {
        **whole("succeeded", f"gs://lake/in > {BQ}.sales"),
        "datasets": {"gs://lake/in", "gs://lake/schema.json", f"{BQ}.sales"},
    },
    "deferred_failure": whole("failed", f"gs://lake/this_fails.csv > {BQ}.sales"),
    "missing_object": whole("failed", f"s3://lake/missing.csv > {PG}.ledger"),
    "key_exists": whole("failed", f"{PG}.sales > s3://lake/in/a.csv", "id>id"),
    "moved": whole("succeeded", "gs://vault/kept > gs://vault/moved"),
    "own_query": whole("succeeded", f"{PG}.ledger > gs://vault/own"),
    "own_rows": whole("succeeded", f"{PG}.sales > gs://vault/own"),
    "own_arguments": whole("succeeded", f"{PG}.ledger > gs://vault/own", "id>id"),
}


@needs_the_run
@pytest.mark.parametrize("name", OTHER_RUNS)
def test_a_transfer_that_defers_fails_or_is_a_subclass(name, summary):
    assert summary(name) == [OTHER_RUNS[name]]


@needs_the_run
def test_each_mapped_transfer_has_its_own_files(summary):
    flows = [f"gs://lake/in/{name} > gs://vault/mapped/{name}" for name in ("a.csv", "b.csv")]
    ends = sorted(summary("mapped"), key=lambda end: min(end["flows"]))
    assert ends == [whole("succeeded", flow) for flow in flows]


@needs_the_run
def test_no_start_claims_to_be_whole_with_one_end_missing(outcome):
    for name in HERE:
        start = outcome.of(name)[0].lineage
        assert (start.inputs and start.outputs) or not start.complete, name


@needs_the_run
def test_no_credential_is_stored(sandbox, outcome):
    stored = "".join(path.read_text() for path in sandbox.directory.glob("events/*"))
    assert "abfss://raw@acme" in stored
    for secret in ("azure-secret", "web-secret", "ftp-password", "ACCESS_KEY=", "access_key="):
        assert secret not in stored


@on_the_newest
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    scanned = scan_of(sandbox, "--env", "TRANSFERS,NOT_RUN,WITHOUT_OPENLINEAGE", "--timeout", "600")
    # A scan has the prefix or the stage as it is written, and a run the folder that it leads to.
    as_written = {"gcs_to_gcs_glob", "gcs_to_gcs_start_of_names", "gcs_to_gcs_folder_with_a_dot"}
    as_written.add("copy_into_snowflake")
    for name in as_written:
        assert "A scan asks no service" in scanned[f"transfers.{name}"].problems[-1].message
    events = [event for event in outcome.events if event.task.task_id not in as_written]
    short = short_of_the_run(scanned, events)
    assert len(short) < len(HERE) / 3
    assert not short & {"transfers.local_to_s3", "transfers.s3_to_mysql"}
