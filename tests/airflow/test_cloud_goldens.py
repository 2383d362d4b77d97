"""Real operators of the cloud providers: Athena against moto, the others against stand-ins."""

import contextlib

import pytest

import cloud_stand_ins
from cloud_stand_ins import table
from installed import has_provider
from lineage_compat import Dataset
from scans import on_both_majors, scan_of, short_of_the_run

pytestmark = pytest.mark.skipif(
    not has_provider("amazon"), reason="this environment of the matrix has no cloud providers"
)

SCENARIOS = ["athena", "bigquery", "lake", "redshift_data", "snowflake"]
RESULT = table("acme._0123456789abcdef0123456789abcdef01234567.anon5d2f")
TEMPORARY = table("acme._script9a1f.recent")
BIGQUERY_TABLES = {
    "acme.raw.orders": ["id", "amount"],
    "acme.mart.doubled": ["id", "amount", "doubled"],
    "acme.mart.totals": ["total", "note"],
    "shared.reference.rates": ["rate"],
}
BIGQUERY_RECORDS = {
    "destination_table": [{"referencedTables": [table("acme.raw.orders")]}],
    "default_dataset_elsewhere": [
        {
            "referencedTables": [table("shared.reference.rates"), table("acme.mart.totals")],
            "destinationTable": table("acme.mart.totals"),
        }
    ],
    "select_from_view": [
        {"referencedTables": [table("acme.raw.orders")], "destinationTable": RESULT}
    ],
    "script": [
        {
            "referencedTables": [table("acme.raw.orders")],
            "ddlTargetTable": TEMPORARY,
            "ddlOperationPerformed": "CREATE",
        },
        {"referencedTables": [TEMPORARY], "destinationTable": table("acme.mart.totals")},
        {
            "referencedTables": [table("acme.raw.events"), table("acme.mart.audit")],
            "destinationTable": table("acme.mart.audit"),
        },
    ],
}


def fill_aws(endpoint):
    import boto3

    session = boto3.Session("test", "test", region_name="eu-west-1")
    glue, s3 = (session.client(name, endpoint_url=endpoint) for name in ("glue", "s3"))
    for bucket in ("lake", "results"):
        s3.create_bucket(
            Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
        )
    s3.put_object(Bucket="lake", Key="export/part-0", Body=b"rows")
    for database in ("raw", "shop", "ml"):
        glue.create_database(DatabaseInput={"Name": database})
    for database, name, columns in [
        ("raw", "orders", ["id", "region", "amount", "day"]),
        ("shop", "order_copies", ["order_id", "place", "price", "copied_day"]),
        ("shop", "rates", ["rate", "region"]),
        ("shop", "totals", ["region", "total"]),
        ("ml", "features", ["score", "region"]),
    ]:
        *plain, partition = [{"Name": column, "Type": "string"} for column in columns]
        layout = {"StorageDescriptor": {"Columns": plain}, "PartitionKeys": [partition]}
        glue.create_table(DatabaseName=database, TableInput={"Name": name, **layout})


@pytest.fixture(scope="module")
def snowflake():
    tables = {"SHOP.RAW.ORDERS": ["ID", "Amount"], "SHOP.MART.ORDERS": ["ORDER_ID", "TOTAL"]}
    return cloud_stand_ins.Snowflake(tables)


@pytest.fixture(scope="module")
def bigquery():
    return cloud_stand_ins.BigQuery(BIGQUERY_TABLES, BIGQUERY_RECORDS)


@pytest.fixture(scope="module")
def sandbox(sandbox_with, bigquery, snowflake):
    sandbox = sandbox_with("cloud")
    certificate = sandbox.home / "snowflake.pem"
    with contextlib.ExitStack() as stack:
        aws = stack.enter_context(cloud_stand_ins.moto(sandbox.home / "moto.txt"))
        fill_aws(aws)
        bigquery_port = stack.enter_context(bigquery.serving())
        snowflake_port = stack.enter_context(snowflake.serving(certificate))
        sandbox.environment.update(
            AWS_ENDPOINT_URL=aws,
            AWS_DEFAULT_REGION="ap-south-1",
            BIGQUERY_EMULATOR_HOST=f"http://127.0.0.1:{bigquery_port}",
            REQUESTS_CA_BUNDLE=str(certificate),
            SNOWFLAKE_HOME=str(sandbox.home),
            # A loaded machine must not turn a look-up into a problem.
            AIRFLOW__LINEAGE_COMPAT__EXTRACTION_TIMEOUT="60",
        )
        sandbox.connect(
            "aws", conn_type="aws", extra={"region_name": "eu-west-1", "endpoint_url": aws}
        )
        sandbox.connect(
            "google",
            conn_type="google_cloud_platform",
            extra={"project": "acme", "is_anonymous": True},
        )
        address = {"host": "localhost", "port": snowflake_port, "insecure_mode": True}
        sandbox.connect(
            "snowflake",
            conn_type="snowflake",
            login="loader",
            password="snow-password",
            schema="mart",
            extra={"account": "acme-prod", "database": "shop", **address},
        )
        yield sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run(SCENARIOS, in_process=True)


def test_every_task_succeeds(outcome):
    assert set(outcome.states.values()) == {"success"}, outcome.states


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_golden(scenario, sandbox, outcome, bigquery, matches_golden):
    replace = {str(sandbox.home): "/airflow", **dict.fromkeys(bigquery.jobs, "some-job")}
    matches_golden(outcome.events, scenario, replace)


def test_the_lake_pipeline_joins_up_from_end_to_end(outcome):
    ends = [e for e in outcome.events if e.run.dag_id == "lake" and e.state == "succeeded"]
    source_of = {edge.target: edge.source for end in ends for edge in end.lineage.column_edges}
    athena = "awsathena://athena.eu-west-1.amazonaws.com"
    path = [Dataset(athena, "AwsDataCatalog.shop.ranking").column("best")]
    while path[-1] in source_of:
        path.append(source_of[path[-1]])
    assert [(step.dataset.name, step.column) for step in path] == [
        ("AwsDataCatalog.shop.ranking", "best"),
        ("AwsDataCatalog.ml.features", "score"),
        ("export", "spend"),
        ("AwsDataCatalog.raw.orders", "amount"),
    ]


def test_no_credential_is_stored(sandbox, outcome):
    stored = "".join(path.read_text() for path in sandbox.directory.glob("events/*"))
    assert "CREDENTIALS" in stored
    assert "AKIADUMMY" not in stored
    assert "dummy/key" not in stored


def test_snowflake_is_asked_once_for_views_and_needs_no_warehouse(outcome, snowflake):
    assert sum(sql.startswith("SHOW VIEWS") for sql in snowflake.statements) == 1
    assert any(sql.startswith("SHOW COLUMNS") for sql in snowflake.statements)
    assert not any("information_schema" in sql for sql in snowflake.statements)


@on_both_majors
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    scanned = scan_of(sandbox)
    # Only the job's record shows that its input is a view, and what lies beneath that.
    view = outcome.of("select_from_view")[-1]
    planned = scanned["bigquery.select_from_view"]
    assert set(planned.inputs) < set(view.lineage.inputs)
    assert [p.datasets for p in planned.problems if "is a view" in p.message] == [planned.inputs]
    events = [event for event in outcome.events if event.task.task_id != "select_from_view"]
    assert short_of_the_run(scanned, events) == {
        *("athena.subclass", "athena.queries_through_the_hook", "lake.build_features"),
        # These lack only the columns of a table that no task defines.
        *("athena.stars", "bigquery.destination_table", "bigquery.default_dataset_elsewhere"),
        "snowflake.one_identity",
    }
