"""`check`, on stores that are made without Airflow."""

import pytest
from check_cases import FAULTS, MAKE, READ, SOUND, USE, make, read
from check_support import scanned, task
from tools_support import day, store

from lineage_compat import Dataset, Problem
from lineage_compat._store.scans import FailedFile
from lineage_compat.testing import task_event


def codes(answer):
    assert answer.status == bool(answer.json["findings"])
    return [finding["code"] for finding in answer.json["findings"]]


@pytest.mark.parametrize(("code", "tasks"), [(c, t) for c, each in FAULTS.items() for t in each])
def test_a_fault_is_found(cli, home, code, tasks):
    assert codes(cli("check", scanned(home, *tasks), "--json")) == [code]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_pipeline_raises_no_alarm(cli, home, name):
    assert codes(cli("check", scanned(home, *SOUND[name]), "--json")) == []


def test_a_finding_is_explained_and_can_be_accepted_or_ignored(cli, home):
    text = cli("check", scanned(home, make, read)).out
    assert "missing_column b.py:7\n  Task b.read reads the column tax of t," in text
    assert "Evidence: a.make creates the table with the columns id," in text
    assert cli("check", "--accepted", "ok.txt", "--accept-all").status == 0
    moved = scanned(home / "moved", task("a.other", "CREATE TABLE t (n int)"), read)
    assert len(cli("check", moved, "--accepted", "ok.txt", "--json").json["accepted"]) == 1
    assert cli("check", "--ignore", "missing_*").status == 0
    assert cli("check", "--ignore", "misspelt").status == 2


@pytest.mark.parametrize(
    ("now", "failed", "expected"),
    [
        ([task("a.make", MAKE.replace(" t ", " t2 "))], [], ["missing_table"]),
        ([], [], ["missing_table"]),
        ([task("c.moved", MAKE)], [], []),
        ([task("a.make")], [], []),
        ([task("a.in_python")], [], []),
        ([], [FailedFile(file="a.py", error="SyntaxError")], ["failed_file"]),
    ],
)
def test_a_table_that_is_no_longer_made(cli, tmp_path, now, failed, expected):
    old = scanned(tmp_path / "old", make, task("b.use", USE))
    new = scanned(tmp_path / "new", *now, task("b.use", USE), failed=failed)
    assert codes(cli("check", new, "--before", old, "--json")) == expected


def test_a_table_that_was_loaded_once_is_still_there(cli, tmp_path):
    old = scanned(tmp_path / "old", task("a.make", MAKE, schedule="@once"), task("b.use", USE))
    new = scanned(tmp_path / "new", task("b.use", USE))
    assert codes(cli("check", new, "--before", old, "--json")) == []


@pytest.mark.parametrize(("was_there", "expected"), [(True, ["missing_column"]), (False, [])])
def test_only_a_new_python_task_may_add_a_column_that_was_made(cli, tmp_path, was_there, expected):
    python = task("a.notify", None, "make")
    with_tax = task("a.make", MAKE.replace("id", "id, tax"))
    old = scanned(tmp_path / "old", with_tax, read, *[python] * was_there)
    new = scanned(tmp_path / "new", make, read, python)
    assert codes(cli("check", new, "--before", old, "--json")) == expected


def ran(name, sql, date, **fields):
    return task(
        name, sql, plan=None, time=day(date), logical_date=day(date), run_id=f"r{date}", **fields
    )


@pytest.mark.parametrize(("date", "expected"), [(1, ["missing_column"]), (3, [])])
def test_a_later_success_shows_that_the_column_is_there(cli, home, date, expected):
    store(home, ran("a.make", MAKE, 2), ran("b.read", READ, date))
    assert codes(cli("check", "--json")) == expected


@pytest.mark.parametrize(("tables", "expected"), [("ttuu", ["missing_table"]), ("uutu", [])])
def test_real_runs_show_who_used_to_write_a_table(cli, home, tables, expected):
    runs = [ran("a.m", f"CREATE TABLE {t} AS SELECT id FROM s", n) for n, t in enumerate(tables, 2)]
    store(home, *runs, ran("b.use", USE, 1))
    assert codes(cli("check", "--json")) == expected


def test_a_scan_of_which_no_file_loaded(cli, home):
    scanned(home, failed=[FailedFile(file="a.py", error="SyntaxError", line=3)])
    assert codes(cli("check", "--json")) == ["failed_file"]


@pytest.mark.parametrize(
    ("dialect", "create", "sound"),
    [
        (
            "snowflake",
            "create or replace transient table t as select 1 id",
            "select id + 1 a, a * 2 b from t",
        ),
        (
            "snowflake",
            "create or replace table t (id variant)",
            "select id:tax, f.value from t, lateral flatten(id) f",
        ),
        (
            "snowflake",
            "create or replace table t (id date)",
            "select dateadd(day, 1, id), sysdate() from t",
        ),
        (
            "snowflake",
            "begin; create or replace table t (id int); commit",
            "select $1, level from t connect by id = 1",
        ),
        (
            "bigquery",
            "CREATE OR REPLACE TABLE `t` AS SELECT 1 AS id",
            "SELECT ID.tax, _PARTITIONTIME FROM t",
        ),
        (
            "bigquery",
            "CREATE OR REPLACE TABLE t (id DATE)",
            "DECLARE n INT64; SELECT DATE_TRUNC(id, MONTH), n FROM t",
        ),
        (
            "bigquery",
            "CREATE OR REPLACE TABLE t (id ARRAY<INT64>)",
            "SELECT x, o FROM t, UNNEST(id) x WITH OFFSET o",
        ),
        (
            "tsql",
            "DROP TABLE IF EXISTS t; SELECT id INTO t FROM s",
            "SELECT TOP 1 k = [ID], DATEPART(yy, id) FROM t",
        ),
        (
            "mysql",
            "CREATE TABLE t (id int) ENGINE=InnoDB",
            'SELECT id AS k, "text", @v FROM t HAVING k > 1',
        ),
        ("sqlite", "CREATE TABLE t (id)", 'SELECT rowid, id + 1 AS k FROM t WHERE k = "text"'),
        (
            "duckdb",
            "CREATE OR REPLACE TABLE t AS SELECT 1 id",
            "SELECT list_transform(id, x -> x + 1), t FROM t",
        ),
        (
            "redshift",
            "CREATE TABLE t (id int) DISTKEY (id)",
            "SELECT sysdate, DATEDIFF(day, id, id) FROM t",
        ),
        (
            "databricks",
            "CREATE OR REPLACE TABLE t AS SELECT 1 id",
            "SELECT c FROM t LATERAL VIEW explode(id) e AS c",
        ),
        (
            "oracle",
            "CREATE TABLE t (id NUMBER)",
            "SELECT SYSDATE, ROWNUM, USER, seq.NEXTVAL FROM t",
        ),
        ("trino", "CREATE TABLE t AS SELECT 1 id", 'SELECT "$path", localtimestamp FROM t'),
        (
            "postgres",
            "CREATE MATERIALIZED VIEW t AS SELECT 1 id",
            "SELECT id FROM t WHERE id = %(tax)s",
        ),
    ],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_each_dialects_own_words_are_no_columns(cli, home, dialect, create, sound, is_known):
    dialect = dialect if is_known else "generic"
    scripts = {"a.make": create, "b.sound": sound, "b.broken": "SELECT tax FROM t"}
    scanned(home, *(task(name, sql, dialect=dialect) for name, sql in scripts.items()))
    found = cli("check", "--json").json["findings"]
    assert [f["message"] for f in found if f["task_id"] == "sound"] == []
    assert [f["task_id"] for f in found] == ["broken"]


def test_a_later_look_up_shows_that_the_column_is_there(cli, home):
    looked_up = Dataset("postgres://db:5432", "t", columns=("id", "tax"))
    other = task_event("c.copy", inputs=[looked_up], time=day(3))
    store(home, ran("a.make", MAKE, 2), ran("b.read", READ, 1), other)
    assert codes(cli("check", "--json")) == []


@pytest.mark.parametrize(
    ("subject", "expected"), [("both ends", ["airflow3_empty_interval"]), (None, [])]
)
def test_a_real_run_shows_an_empty_interval(cli, home, subject, expected):
    sql = "SELECT 1 FROM t WHERE d >= '***' AND d < '***'"
    problems = [Problem(code="empty_data_interval", message="", subject=subject)]
    store(home, task_event("a.t", sql=sql, problems=problems))
    assert codes(cli("check", "--json")) == expected
