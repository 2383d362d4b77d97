"""The arguments and results of `analyze`, `inspect` and `table_name`."""

import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlglot
from sql_cases import corpus_cases
from sqlglot.dialects import DIALECT_MODULE_NAMES

from lineage_compat._model.lineage import Dataset
from lineage_compat.sql import TableName, analyze, inspect, table_name

COPY = "INSERT INTO t (a) SELECT x FROM s"


def names(datasets):
    return [dataset.name for dataset in datasets]


@pytest.mark.parametrize("dialect", ["PostgreSQL", " mssql ", "SQL Server", "", "generic"])
def test_a_dialect_has_several_names(dialect):
    assert names(analyze(COPY, dialect=dialect).outputs) == ["t"]


def test_an_unknown_dialect_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'postgress'.*athena, bigquery.*postgres"):
        analyze(COPY, dialect="postgress")


@pytest.mark.parametrize("dialect", sorted(set(DIALECT_MODULE_NAMES) - {"dax", "prql"}))
def test_every_sql_dialect_of_sqlglot_works(dialect):
    (edge,) = analyze(COPY, dialect=dialect).column_edges
    assert (edge.source.column.lower(), edge.target.column.lower()) == ("x", "a")


def test_a_list_is_one_script():
    texts = ["CREATE TEMP TABLE w AS SELECT x FROM s -- why", "INSERT INTO t (a) SELECT x FROM w"]
    lineage = analyze(texts, dialect="postgresql", namespace="postgres://db:5432")
    assert lineage.inputs == (Dataset("postgres://db:5432", "s"),)
    assert [(query.text, query.dialect) for query in lineage.queries] == [
        (text, "postgres") for text in texts
    ]


def test_a_location_keeps_its_own_namespace_and_no_secret():
    sql = "COPY t FROM 's3://key:secret@bucket/in/?token=secret' CREDENTIALS 'secret'"
    assert analyze(sql, dialect="redshift", namespace="r").inputs == (Dataset("s3://bucket", "in"),)


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("CREATE TABLE t AS SELECT a, 1 AS b FROM s", ("a", "b")),
        ("CREATE VIEW t (p) AS SELECT a FROM s", ("p",)),
        ("CREATE TABLE t (a int, PRIMARY KEY (a)); ALTER TABLE t ADD b int", ("a", "b")),
        ("CREATE TABLE w (a int); ALTER TABLE w RENAME TO t", ("a",)),
        ("CREATE TABLE t AS SELECT a, * FROM s", None),
        ("CREATE TABLE t AS SELECT a, b + 1 FROM s", None),
        ("CREATE TABLE IF NOT EXISTS known (a int)", None),
        ("INSERT INTO known (x, y) SELECT a, b FROM s", None),
    ],
)
def test_an_output_has_columns_only_if_the_script_defines_them_all(sql, columns):
    (output,) = analyze(sql, dialect="postgres", schemas={"known": ["x", "y"]}).outputs
    assert output.columns == columns


@pytest.mark.parametrize(
    ("sql", "lacking"),
    [
        (COPY, []),
        ("SELECT * FROM s JOIN u ON a = b", []),
        ("INSERT INTO t VALUES (1, now())", []),
        ("INSERT INTO t SELECT count(*) FROM s", []),
        ("CREATE TABLE t (LIKE s)", []),
        ("INSERT INTO t (a) SELECT x FROM (SELECT * FROM s) q", []),
        ("INSERT INTO t (a) SELECT s.x FROM s WHERE EXISTS (SELECT * FROM u)", []),
        ("INSERT INTO t SELECT x FROM s", ["t"]),
        ("INSERT INTO t SELECT * FROM s", ["s", "t"]),
        ("INSERT INTO t (a) SELECT s.x FROM s JOIN u ON k = 1", ["s", "u"]),
        ("CREATE TEMP TABLE w AS SELECT * FROM s; CREATE TABLE t AS SELECT * FROM w", ["s"]),
        (
            "CREATE TEMP TABLE w (LIKE t); INSERT INTO w SELECT x FROM s;"
            "INSERT INTO u (a) SELECT a FROM w",
            ["t"],
        ),
    ],
)
def test_schemas_are_asked_for_only_when_they_would_give_edges(sql, lacking):
    assert names(analyze(sql, dialect="postgres").missing_schemas) == lacking


def test_an_update_of_either_of_two_tables_is_not_complete():
    sql = "UPDATE a JOIN b ON a.i = b.i SET x = 1"
    assert not analyze(sql, dialect="mysql").complete
    assert analyze(sql, dialect="mysql", schemas={"a": ["i"], "b": ["i", "x"]}).complete


def test_a_column_has_the_spelling_of_its_schema():
    sql = 'INSERT INTO t (a) SELECT x FROM s; INSERT INTO t SELECT * FROM s WHERE "x" > 0'
    lineage = analyze(sql, dialect="snowflake", schemas={"s": ["x"], "t": ["a"]})
    assert {(e.source.column, e.target.column) for e in lineage.column_edges} == {("x", "a")}


def test_a_quoted_twin_does_not_borrow_a_schema():
    lineage = analyze(
        'CREATE TABLE t AS SELECT * FROM "s"', dialect="snowflake", schemas={"S": ["A"]}
    )
    assert names(lineage.missing_schemas) == ["s"]


def test_problems_give_the_line_and_no_literal():
    sql = """-- first
        INSERT INTO t VALUES ('one
        two'), ('three');
        SELECT 'hunter2' FROM WHERE;
        DO $$ BEGIN
            CALL rotate('hunter2');
            EXECUTE 'hunter2' || x;
        END $$"""
    problems = analyze(sql, dialect="postgres").problems
    assert [(p.line, p.code, p.exception) for p in problems] == [
        (4, "unreadable_statement", "ParseError"),
        (6, "procedure_call", None),
        (7, "dynamic_sql", None),
    ]
    assert all(problem.fix for problem in problems)
    assert "hunter2" not in repr(problems)


def test_sqlglot_is_silent_for_us_and_not_for_others(caplog):
    caplog.set_level(logging.DEBUG)
    analyze("INSERT INTO t (a) SELECT x -> '$.[', xs[1] FROM s", dialect="duckdb")
    assert not caplog.records
    sqlglot.parse_one("CREATE GADGET g")
    assert caplog.records


def test_threads_get_the_same_answers():
    cases = corpus_cases()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda case: case.run(), cases)) == [case.run() for case in cases]


def test_only_the_dialect_in_use_is_imported():
    code = f"""
import sys
from lineage_compat.sql import analyze
analyze({COPY!r}, dialect="postgres")
names = ("postgres", "snowflake", "bigquery")
print([name for name in names if "sqlglot.dialects." + name in sys.modules])
"""
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert printed.stdout == "['postgres']\n"


def test_inspect_gives_the_parts_of_each_name():
    analysis = inspect(
        'INSERT INTO "a.b".t SELECT * FROM s', dialect="postgres", default_database="D"
    )
    assert analysis.tables == {
        Dataset("", "D.a.b.t"): TableName("D", "a.b", "t"),
        Dataset("", "s"): TableName(None, None, "s"),
    }
    assert analysis.unplaced == ("s",)


def test_temporary_tables_and_ctes_are_not_unplaced():
    sql = "CREATE TEMP TABLE w AS WITH c AS (SELECT 1) SELECT * FROM c; INSERT INTO x.t TABLE w"
    assert inspect(sql, dialect="postgres").unplaced == ()


@pytest.mark.parametrize(
    ("sql", "inputs", "outputs"),
    [
        (COPY, ["d.found.s"], ["d.found.t"]),
        ("CREATE TABLE t AS SELECT x FROM s; DELETE FROM t", ["d.found.s"], ["d.public.t"]),
        (f"SET search_path = other; {COPY}", ["d.other.s"], ["d.other.t"]),
    ],
)
def test_placements_outrank_the_default_schema(sql, inputs, outputs):
    lineage = inspect(
        sql,
        dialect="postgres",
        default_database="d",
        default_schema="public",
        placements={"s": "found", "t": "found"},
    ).lineage
    assert (names(lineage.inputs), names(lineage.outputs)) == (inputs, outputs)


@pytest.mark.parametrize(
    ("dialect", "name", "expected"),
    [
        ("snowflake", 'shop.mart."Orders"', "SHOP.MART.Orders"),
        ("snowflake", "orders", "Db.Sch.ORDERS"),
        ("postgres", " Mart.ORDERS ", "Db.mart.orders"),
        ("tsql", "[Order Lines]", "db.sch.order lines"),
        ("bigquery", "my-project-1.Sales.Orders$20250101", "my-project-1.Sales.Orders"),
        ("bigquery", "`Sales.Orders`", "Db.Sales.Orders"),
        ("mysql", "Orders", "Db.Orders"),
        ("athena", "raw.Orders", "db.raw.orders"),
    ],
)
def test_table_name_agrees_with_sql(dialect, name, expected):
    options = {"dialect": dialect, "default_database": "Db", "default_schema": "Sch"}
    assert table_name(name, **options).dotted == expected
    assert names(analyze(f"SELECT 1 FROM {name}", **options).inputs) == [expected]


@pytest.mark.parametrize("name", ["", "a b", "a.", "a; b", '"open', "t_{{ ds }}", "f(x)", '""'])
def test_table_name_refuses_what_is_not_one_name(name):
    assert table_name(name, dialect="postgres") is None


@pytest.mark.parametrize(
    ("dialect", "query", "lacking"),
    [
        ("snowflake", "SELECT a * b AS gross, gross - c AS net FROM s", "S"),
        ("postgres", "SELECT (SELECT sum(a * b) FROM u WHERE u.k = s.k) AS v FROM s", "u"),
        ("bigquery", "SELECT id, item.sku FROM s, UNNEST(items) item", "s"),
    ],
)
def test_a_likely_reading_asks_for_the_schema_that_would_settle_it(dialect, query, lacking):
    lineage = analyze(f"CREATE TABLE t AS {query}", dialect=dialect)
    assert lineage.column_edges
    assert [dataset.name for dataset in lineage.missing_schemas] == [lacking]
