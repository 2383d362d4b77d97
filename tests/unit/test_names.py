"""One table has one name, whether a connection and SQL, a URI or an extractor gives it."""

import re

import pytest

from lineage_compat import Connection, Dataset, Options
from lineage_compat._config.connections import environment_connection
from lineage_compat._databases.base import database_of
from lineage_compat._databases.names import as_configured, canonical, from_uri, server_namespace
from lineage_compat.sql import analyze

REDSHIFT = "main.c1x2.eu-west-1.redshift.amazonaws.com"

SAME_TABLE = [
    (
        "postgres",
        {"host": "DB.corp", "schema": "shop"},
        "Mart.Orders",
        "postgresql://u:p@db.corp/shop/mart/orders",
        "postgres://db.corp:5432",
        "shop.mart.orders",
    ),
    (
        "postgres",
        {"host": REDSHIFT, "port": 5439, "schema": "dev"},
        "Mart.Orders",
        f"redshift://{REDSHIFT}/dev/Mart/Orders",
        "redshift://main.eu-west-1:5439",
        "dev.mart.orders",
    ),
    (
        "postgres",
        {"host": "::1", "login": "ann", "extra": {"options": "-c search_path=Mart"}},
        "orders",
        "postgres://[::1]:5432/ann/mart/orders",
        "postgres://[::1]:5432",
        "ann.mart.orders",
    ),
    (
        "mysql",
        {"host": "db", "schema": "shop"},
        "Orders",
        "mariadb://db/shop/Orders",
        "mysql://db:3306",
        "shop.Orders",
    ),
    (
        "mssql",
        {"host": "db\\prod", "schema": "Shop"},
        "dbo.[Orders]",
        "mssql://db/prod/Shop/dbo/Orders",
        "mssql://db:1433/prod",
        "shop.dbo.orders",
    ),
    (
        "oracle",
        {"host": "db", "login": "scott", "extra": {"sid": "orcl"}},
        "emp",
        "oracle://db/orcl/scott/emp",
        "oracle://db:1521",
        "ORCL.SCOTT.EMP",
    ),
    (
        "snowflake",
        {
            "schema": "mart",
            "extra": {"account": "Acme-Prod", "region": "eu-west-1", "database": "shop"},
        },
        "orders",
        "snowflake://acme-prod/SHOP/MART/ORDERS",
        "snowflake://acme-prod",
        "SHOP.MART.ORDERS",
    ),
    (
        "snowflake",
        {"extra": {"extra__snowflake__account": "xy00001", "region": "eu-west-1"}},
        'shop.mart."Orders"',
        "snowflake://xy00001.eu-west-1.snowflakecomputing.com/shop/mart/%22Orders%22",
        "snowflake://xy00001.eu-west-1.aws",
        "SHOP.MART.Orders",
    ),
    (
        "trino",
        {"host": "https://t.corp:443/", "schema": "Mart"},
        "Orders",
        "trino://t.corp:443/hive/Mart/Orders",
        "trino://t.corp:443",
        "hive.mart.orders",
    ),
    (
        "presto",
        {"host": "p", "schema": "mart"},
        "Orders",
        "presto://p/hive/mart/Orders",
        "presto://p:8080",
        "hive.mart.orders",
    ),
    (
        "databricks",
        {"host": "https://w.example.com"},
        "Main.Mart.Orders",
        "databricks://w.example.com:443/Main/Mart/Orders",
        "databricks://w.example.com",
        "main.mart.orders",
    ),
    (
        "hiveserver2",
        {"host": "h"},
        "Orders",
        "hive://h/default/Orders",
        "hive://h:10000",
        "default.orders",
    ),
    (
        "teradata",
        {"host": "td", "schema": "mart"},
        "Orders",
        "teradata://td/mart/Orders",
        "teradata://td:1025",
        "MART.ORDERS",
    ),
    (
        "sqlite",
        {"host": "/data/shop.db"},
        "Orders",
        "sqlite:///data/shop.db/orders",
        "sqlite:///data/shop.db",
        "main.orders",
    ),
]


def parts_of(dataset):
    return dataset.database, dataset.schema, dataset.table


@pytest.mark.parametrize(("kind", "fields", "written", "uri", "namespace", "name"), SAME_TABLE)
def test_sql_and_a_uri_name_one_table_alike(kind, fields, written, uri, namespace, name):
    database = database_of(Connection(conn_id="c", conn_type=kind, **fields), {})
    (from_sql,) = analyze(
        f"SELECT 1 FROM {written}",
        dialect=database.dialect,
        default_database=database.database,
        default_schema=database.schema,
        namespace=database.namespace,
    ).inputs
    assert from_sql == from_uri(uri) == Dataset(namespace, name)
    assert ".".join(filter(None, parts_of(from_uri(uri)))) == name


@pytest.mark.parametrize(
    ("account", "named"),
    [
        ("acme-prod", "acme-prod"),
        ("acme-prod_2.privatelink", "acme-prod_2"),
        ("acme_prod", "acme_prod"),
        ("xy00001", "xy00001.us-west-1.aws"),
        ("xy00001.eu-west-1", "xy00001.eu-west-1.aws"),
        ("XY00001.us-central1.gcp", "xy00001.us-central1.gcp"),
    ],
)
def test_snowflake_accounts(account, named):
    assert server_namespace("snowflake", account) == f"snowflake://{named}"


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (("s3a://lake/", "/raw/orders/"), ("s3://lake", "raw/orders")),
        (("bigquery", "acme.raw.Orders"), ("bigquery", "acme.raw.Orders")),
        (("kafka://u:p@broker:9092", "orders"), ("kafka://broker:9092", "orders")),
        (("kafka://broker:9092", "/orders"), ("kafka://broker:9092", "orders")),
        (("sftp://me@Drop", "in/a.csv"), ("file://drop:22", "/in/a.csv")),
        (("file://drop:22", "in/a.csv"), ("file://drop:22", "/in/a.csv")),
        (("my-catalog", "Any.Name"), ("my-catalog", "Any.Name")),
    ],
)
def test_other_peoples_datasets(given, named):
    assert canonical(Dataset(*given)) == Dataset(*named)


@pytest.mark.parametrize(
    "value",
    [
        "postgresql://ann:p%40ss@db.corp/shop?sslmode=require",
        "PostgreSQL://ann:p%40ss@db.corp/shop?sslmode=require",
        ' {"conn_type": "postgres", "login": "ann", "password": "p@ss", "host": "db.corp", '
        '"schema": "shop", "extra": {"sslmode": "require"}}\r\n',
    ],
)
def test_a_connection_as_a_uri_or_as_json(value, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_DB", value)
    connection = environment_connection("db")
    assert (connection.password, connection.extra) == ("p@ss", {"sslmode": "require"})
    assert "p@ss" not in repr(connection)
    assert database_of(connection, {}).namespace == "postgres://db.corp:5432"


@pytest.mark.parametrize(
    ("aliases", "namespace"),
    [
        ({"bouncer:6432": "db"}, "postgres://db:5432"),
        ({"Bouncer": "db"}, "postgres://db:6432"),
        ({"postgresql://bouncer:6432": "postgres://db"}, "postgres://db:5432"),
        ({"bouncer:5432": "db", "bounce": "db"}, "postgres://bouncer:6432"),
    ],
)
def test_namespace_aliases(aliases, namespace):
    dataset = Dataset("postgres://bouncer:6432", "shop.public.t")
    assert as_configured(dataset, Options(namespaces=aliases)) == Dataset(namespace, dataset.name)


def test_excluded_datasets():
    options = Options(exclude_datasets=("*.TMP_*", "s3://scratch/*"))
    datasets = [Dataset("n", "db.tmp_x"), Dataset("s3://scratch", "a"), Dataset("s3://lake", "a")]
    assert [as_configured(dataset, options) for dataset in datasets] == [None, None, datasets[2]]


NO_PARTS = (None, None, None)


@pytest.mark.parametrize(
    ("uri", "name", "parts", "kind"),
    [
        ("postgres://db/shop/mart/v1.2", "shop.mart.v1.2", ("shop", "mart", "v1.2"), "table"),
        ("postgres://db/shop.mart.t", "shop.mart.t", ("shop", "mart", "t"), "table"),
        ("postgres://db/shop/mart.v1.2", "shop.mart.v1.2", NO_PARTS, "table"),
        ("postgres://db/shop/mart", "shop.mart", NO_PARTS, None),
        ("postgres://db", "/", NO_PARTS, None),
        ("mysql://db/shop/v1.2", "shop.v1.2", ("shop", None, "v1.2"), "table"),
        ("sqlite:///a.db/main/v1.2", "main.v1.2", ("main", None, "v1.2"), "table"),
        ("sqlite:///a.db/T", "main.t", ("main", None, "t"), "table"),
        ("sqlite:///a.db", "/a.db", NO_PARTS, "file"),
        ("oracle://db/pdb.corp/hr/emp", "PDB.CORP.HR.EMP", ("PDB.CORP", "HR", "EMP"), "table"),
        ("snowflake://a-b/d/s/%22v1.x%22", "D.S.v1.x", ("D", "S", "v1.x"), "table"),
        ("bq://x.com:Acme/raw/T", "x.com:Acme.raw.T", ("x.com:Acme", "raw", "T"), "table"),
        ("s3a://lake/a.b.c", "a.b.c", NO_PARTS, "file"),
        ("sftp://drop/in/a.csv", "/in/a.csv", NO_PARTS, "file"),
        ("/data/a.csv", "/data/a.csv", NO_PARTS, "file"),
        ("kafka://broker:9092/a.b.c", "a.b.c", NO_PARTS, "topic"),
        ("https://example.com/a.csv", "/a.csv", NO_PARTS, None),
        ("shop.mart.orders", "shop.mart.orders", NO_PARTS, None),
    ],
)
def test_the_parts_and_kind_of_a_uri(uri, name, parts, kind):
    dataset = from_uri(uri)
    assert (dataset.name, parts_of(dataset), dataset.kind) == (name, parts, kind)


@pytest.mark.parametrize(
    ("given", "name", "parts", "kind"),
    [
        (Dataset("mssql://db", "Shop.dbo.T"), "shop.dbo.t", ("shop", "dbo", "t"), "table"),
        (Dataset("snowflake://a-b", 'd.s."v1.x"'), "D.S.v1.x", ("D", "S", "v1.x"), "table"),
        (Dataset("sqlite:///a.db", "main.v1.2"), "main.v1.2", NO_PARTS, "table"),
        (Dataset("postgres://db", "mart.t"), "mart.t", NO_PARTS, None),
        (Dataset("mssql://db", "shop..t"), "shop..t", NO_PARTS, None),
        (
            Dataset("sqlite:///a.db", "V1.2", table="V1.2"),
            "main.v1.2",
            ("main", None, "v1.2"),
            "table",
        ),
        (Dataset("trino://t", "S.T", schema="S", table="T"), "s.t", (None, "s", "t"), "table"),
        (Dataset("mysql://db", "shop.v", kind="view"), "shop.v", ("shop", None, "v"), "view"),
        (Dataset("vendor://db", "a.b.c"), "a.b.c", NO_PARTS, None),
        (Dataset("vendor://db", "a.b", table="a.b"), "a.b", (None, None, "a.b"), None),
        (Dataset("file", "/a.csv"), "/a.csv", NO_PARTS, "file"),
        (Dataset("gcs://drop", "/a.csv"), "a.csv", NO_PARTS, "file"),
        (Dataset("s3://lake", "delta/t", kind="table"), "delta/t", NO_PARTS, "table"),
        (Dataset("kafka://broker", "orders"), "orders", NO_PARTS, "topic"),
    ],
)
def test_the_parts_and_kind_of_other_peoples_datasets(given, name, parts, kind):
    dataset = canonical(given)
    assert (dataset.name, parts_of(dataset), dataset.kind) == (name, parts, kind)


def test_the_parts_follow_the_final_name():
    dataset = from_uri("athena://athena.eu-west-1.amazonaws.com/awsdatacatalog/raw/v1.2")
    final = as_configured(dataset, Options())
    assert final.name == "AwsDataCatalog.raw.v1.2"
    assert parts_of(final) == ("AwsDataCatalog", "raw", "v1.2")


@pytest.mark.parametrize(
    ("uri", "namespace"),
    [
        ("postgres:///shop/mart/t", "postgres"),
        ("postgres:///shop/mart/t?host=/cloudsql/a", "postgres:///cloudsql/a"),
        ("postgres://%2Fcloudsql%2Fa/shop/mart/t", "postgres:///cloudsql/a"),
        ("postgres://ann:hid?den@db/shop/mart/t", "postgres://db:5432"),
        ("postgres://ann:hid/den@db/shop/mart/t?password=hid@den", "postgres://db:5432"),
        ("jdbc:sqlserver://db;user=ann;password=hid@den", "mssql://db:1433"),
        ("jdbc:vendor://db:9;password=hid@den", "jdbc:vendor://db:9"),
    ],
)
def test_a_uri_gives_neither_an_invented_host_nor_a_secret(uri, namespace):
    dataset = from_uri(uri)
    assert dataset.namespace == namespace
    assert not re.search("hid|den", dataset.name)


@pytest.mark.parametrize("namespace", ["vendor://db", "mysql://db:3306", "sqlite:///a.db"])
@pytest.mark.parametrize("options", ["?key=hid@den", ";Access Token=hid://den"])
def test_options_leave_other_peoples_namespaces(namespace, options):
    assert canonical(Dataset(namespace + options, "a.b")).namespace == namespace
