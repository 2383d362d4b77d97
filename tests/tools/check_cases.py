"""Each fault, and beside it the sound pipelines that look like it."""

import attrs
from check_support import task
from tools_support import day

from lineage_compat import Dataset, Query, TaskLink

MAKE = "CREATE TABLE t AS SELECT id FROM s"
READ = "INSERT INTO r (x) SELECT sum(tax) FROM t"
ADD = "INSERT INTO t (id) SELECT id FROM s"
USE = "INSERT INTO r (x) SELECT id FROM t"
REFILL = f"TRUNCATE t; {ADD}"
ALTER = "ALTER TABLE t ADD COLUMN tax int"
SWAP = "CREATE TABLE n AS SELECT id FROM s; DROP TABLE t; ALTER TABLE n RENAME TO t"
WORKSPACE = f"{REFILL}; {USE}"
KNOWN = {"t": ["id"], "u": ["id", "rate"]}
make, read = task("a.make", MAKE), task("b.read", READ, schemas=KNOWN)
write, use = task("a.write", MAKE), task("a.use", USE)


def reading(sql, **fields):
    return [make, task("b.read", sql, schemas=KNOWN, **fields)]


def templated(version="2.11.0", hours=24, **planned):
    dates = {"data_interval_start": day(1), "data_interval_end": day(1 + hours // 24)}
    sql = f"{USE} WHERE d >= '***' AND d < '***'"
    return [task("a.t", sql, planned=planned, airflow_version=version, schedule="@daily", **dates)]


def dated(kind, *keys):
    return templated(schedule_kind=kind, template_keys=keys, dated_datasets=(Dataset("n", "r"),))


def mapped(*scripts, **fields):
    return [task("a.each", sql, map_index=n, **fields) for n, sql in enumerate(scripts)]


def on(conn_id, name, sql):
    """In a scan that lacks the connection."""
    return task(name, sql, dialect="generic", host=f"/connection/{conn_id}")


def built_by(operator, *readers):
    """As a dbt model is stored."""
    made = (f"CREATE TABLE r{n} AS {sql}" for n, sql in enumerate(readers))
    event = task("a.dbt", "; ".join([MAKE, *made]), operator=operator)
    queries = [Query(text=sql, dialect="postgres") for sql in ("SELECT id FROM s", *readers)]
    return attrs.evolve(event, lineage=attrs.evolve(event.lineage, queries=queries))


def pair(sql, **fields):
    return [task("a.x", sql, **fields), task("a.y", sql, **fields)]


def behind_an_empty_task(rule):
    settings = {"trigger_rule": rule}
    empty = task("a.empty", None, "first", operator="EmptyOperator", settings=settings)
    first = task("a.first", "SELECT 1")
    return [first, empty, task("a.x", MAKE, "first"), task("a.y", MAKE, "empty")]


def branch(operator):
    return task("a.pick", operator=operator)


FAULTS = {
    "missing_column": [
        [make, read],
        reading("SELECT tax FROM t"),
        reading("SELECT tax AS tax FROM t"),
        reading("SELECT id FROM t WHERE t.tax > 0"),
        reading("WITH c AS (SELECT tax FROM t) SELECT * FROM c"),
        reading('SELECT "ID" FROM t'),
        reading("UPDATE t SET id = 1 WHERE tax > 0"),
        [task("a.u", "CREATE TABLE u (id int)"), *reading("SELECT t.tax FROM t, u")],
        [task("a.make", "DROP TABLE IF EXISTS t; CREATE TABLE IF NOT EXISTS t (id int)"), read],
        [task("a.make", "CREATE OR REPLACE VIEW t AS SELECT id FROM s"), read],
        [task("a.make", "SELECT id INTO t FROM s"), read],
        [task("a.make", f"{MAKE}; CREATE INDEX i ON t (id); ANALYZE t"), read],
        [make, task("a.fill", ADD, "make"), read],
        reading("WITH c AS (SELECT * FROM t) SELECT tax FROM c"),
        [task("a.make", SWAP), read],
        [built_by("BashOperator"), read],
        [built_by("BashOperator", "SELECT id, tax FROM t"), task("a.py", None, "dbt")],
        [on("dev", "a.make", MAKE), on("prod", "c.make", MAKE), on("prod", "b.read", READ)],
        [make, task("c.alter", "ALTER TABLE t ADD COLUMN other int"), read],
        [make, task("c.alter", "ALTER TABLE t ADD PRIMARY KEY (id)"), read],
        [on("dw", "a.make", MAKE), on("dw", "b.read", READ)],
        [task("a.make", MAKE, schedule=None), read],
        [task("a.py"), task("a.make", MAKE, "py"), read, task("b.py", None, "read")],
        [make, task("a.mail", None, "make", operator="EmailOperator"), read],
    ],
    "missing_join_column": [
        [task("a.u", "CREATE TABLE u (id int)"), *reading("SELECT tax FROM t JOIN u USING (id)")]
    ],
    "dropped_table": [[task("a.drop", "DROP TABLE t"), task("a.use", USE, "drop")]],
    "unordered_read": [
        [write, use],
        [task("a.write", ADD), use],
        [on("dw", "a.write", f"{REFILL} WHERE [id] > 0"), on("dw", "a.use", USE)],
        [write, task("a.view", "CREATE VIEW v AS SELECT id FROM t")],
        [*mapped(MAKE, "DROP TABLE u"), use],
        [task("a.write", ADD), task("a.use", f"{USE} WHERE id > 0")],
        [task("a.write", REFILL), task("a.use", f"{USE} WHERE day = '2025-02-28'")],
        [task("a.s", operator="S3KeySensor"), task("a.write", MAKE, "s"), task("a.use", USE, "s")],
    ],
    "unordered_overwrite": [
        [task("a.one", REFILL), task("a.two", f"DELETE FROM t; {ADD}")],
        pair(MAKE),
        behind_an_empty_task("all_success"),
        pair(f"DELETE FROM t WHERE true; {ADD}"),
        pair("INSERT OVERWRITE INTO t SELECT id FROM s", dialect="snowflake"),
        pair(WORKSPACE, dialect="snowflake"),
        [*pair("TRUNCATE t"), task("a.after_x", ADD, "x"), task("a.after_y", ADD, "y")],
    ],
    "unordered_drop": [
        [write, task("a.use", USE, "write"), task("a.clean", f"{verb} TABLE t", "write")]
        for verb in ("DROP", "TRUNCATE")
    ],
    "unordered_mapped_overwrite": [mapped(REFILL, REFILL), mapped(MAKE, ADD, MAKE)],
    "unordered_mapped_read": [mapped(MAKE, USE)],
    "unwritten_outlet": [[task("a.t", ADD, outlet="other")]],
    "airflow3_removed_key": [templated(template_keys=("ds", "yesterday_ds"))],
    "airflow3_empty_interval": [
        templated(schedule_kind="cron", spans_data_interval=True),
        templated("3.1.0", 0, schedule_kind="duration", spans_data_interval=True),
    ],
    "airflow3_no_logical_date": [dated("assets", "ds_nodash")],
}
SOUND = {
    "outside Airflow": [read],
    "only appended to": [task("a.add", ADD), read],
    "if not exists": [task("a.make", "CREATE TABLE IF NOT EXISTS t (id int)"), read],
    "altered": [make, task("c.alter", "ALTER TABLE t ADD COLUMN tax int"), read],
    "altered at once": [task("a.make", f"{MAKE}; ALTER TABLE t ADD COLUMN tax int"), read],
    "altered in a block": [
        *(make, read),
        task("c.alter", "DO $$ BEGIN EXECUTE 'ALTER TABLE t ADD ' || f(); END $$"),
    ],
    "another creator": [make, task("c.make", "CREATE TABLE t AS SELECT tax FROM s"), read],
    "a creator's star": [make, task("c.make", "CREATE TABLE t AS SELECT * FROM s"), read],
    "a Python writer": [make, task("c.py", outputs="t", namespace="postgres://db:5432"), read],
    "Python between": [make, task("a.py", None, "make"), task("a.read", READ, "py")],
    "inherits": [task("a.make", "CREATE TABLE t (id int) INHERITS (p)"), read],
    "folded case": reading("SELECT ID FROM T"),
    "ignored case": [
        task("a.m", MAKE, dialect="mysql"),
        task("b.r", "SELECT ID FROM t", dialect="mysql"),
    ],
    "another table's": reading("SELECT rate FROM t JOIN u USING (id)"),
    "an unknown table's": reading("SELECT tax FROM t JOIN v USING (id)"),
    "an outer table's": reading("SELECT 1 FROM v WHERE EXISTS (SELECT 1 FROM t WHERE id = tax)"),
    "an alias": reading("SELECT id + 1 AS k, count(*) FROM t GROUP BY k ORDER BY k"),
    "a whole row": reading("SELECT row_to_json(x), ctid, x.xmin, current_user FROM t x"),
    "a CTE of that name": reading("WITH t AS (SELECT tax FROM v) SELECT tax FROM t"),
    "a function's column": reading("SELECT n FROM t, generate_series(1, 3) n"),
    "made again": [task("a.d", "DROP TABLE t"), task("a.m", MAKE, "d"), task("a.use", USE, "m")],
    "made by Python": [
        task("a.d", "DROP TABLE t"),
        task("a.py", None, "d"),
        task("a.u", USE, "py"),
    ],
    "teardown": [write, task("a.use", USE, "write"), task("a.drop", "DROP TABLE t", "use")],
    "through others": [
        write,
        task("a.e", None, "write", operator="EmptyOperator"),
        task("a.use", USE, "e"),
    ],
    "reads first": [use, task("a.write", MAKE, "use")],
    "two DAGs": [write, task("b.use", USE), task("c.write", MAKE)],
    "watermark": [task("a.w", ADD), task("a.x", f"{ADD} WHERE id > (SELECT max(id) FROM t)")],
    "loop": [task("a.w", "INSERT INTO t (id) SELECT x FROM r"), use],
    "yesterday": [
        task("a.w", f"{ADD} WHERE d = '2025-03-01'"),
        task("a.u", f"{USE} WHERE d = '2025-02-28'"),
    ],
    "history": [
        task("a.w", f"{ADD} WHERE d = '2025-03-01'"),
        task("a.u", f"{USE} WHERE d < '2025-03-01'"),
    ],
    "last week": [task("a.w", ADD), task("a.u", f"{USE} WHERE d < now() - interval '7 days'")],
    "own chain": [task("a.eu", ADD), task("a.us", ADD), task("a.use", USE, "eu")],
    "sensor": [
        write,
        task("a.wait", "SELECT 1 FROM t", operator="SqlSensor"),
        task("a.use", USE, "wait"),
    ],
    "branches": [
        branch("BranchPythonOperator"),
        task("a.x", MAKE, "pick"),
        task("a.y", MAKE, "pick"),
    ],
    "on failure": [task("a.x", MAKE), task("a.y", MAKE, settings={"trigger_rule": "one_failed"})],
    "behind a failure": behind_an_empty_task("one_failed"),
    "behind an unknown rule": behind_an_empty_task(None),
    "dbt's models": [built_by("BashOperator", "SELECT id, dbt_valid_to FROM t")],
    "appends": [task("a.x", ADD), task("a.y", ADD)],
    "slices": [task(f"a.t{n}", f"DELETE FROM t WHERE id = {n}; {ADD}") for n in (1, 2)],
    "partitions": [
        task(f"a.t{n}", f"INSERT OVERWRITE TABLE t PARTITION (p={n}) SELECT 1", dialect="hive")
        for n in (1, 2)
    ],
    "written outlet": [task("a.t", ADD, outlet="t")],
    "outlet in another case": [task("a.t", ADD, outlet="shop.public.T")],
    "file outlet": [task("a.t", ADD, outlet=Dataset("s3://b", "done", kind="file"))],
    "signal": [task("a.t", "SELECT 1", outlet="t")],
    "procedure": [task("a.t", f"{ADD}; CALL p()", outlet="other")],
    "announced": [write, task("a.log", "INSERT INTO log VALUES (1)", "write", outlet="t")],
    "timetable": templated(schedule_kind="timetable", spans_data_interval=True),
    "intervals kept": templated("3.1.0", schedule_kind="cron", spans_data_interval=True),
    "scheduled name": dated("cron", "ds"),
    "Python after the creator": [make, task("a.py", None, "make"), read],
    "Python before the reader": [make, task("b.py"), task("b.read", READ, "py")],
    "Python in a DAG that it triggers": [
        *(make, task("c.py")),
        task("a.start", "SELECT 1", "make", triggers=(TaskLink(dag_id="c"),)),
        task("a.read", READ, "start"),
    ],
    "Python in a DAG that it waits for": [
        *(make, task("c.py")),
        task("b.wait", "SELECT 1", waits_for=(TaskLink(dag_id="c"),)),
        task("b.read", READ, "wait"),
    ],
    "filled by a transfer": [built_by("GenericTransfer"), read],
    "made once": [task("a.make", MAKE, schedule="@once"), read],
    "set up by hand": [task("a.make", "CREATE TABLE t (id int)", schedule=None), read],
    "altered in capitals": [make, task("c.alter", ALTER.upper()), read],
    "altered as another user": [
        *(on("app", "a.make", MAKE), on("admin", "c.alter", ALTER), on("app", "b.read", READ))
    ],
    "altered by a shorter name": [
        task("a.make", MAKE.replace(" t ", " m.t ")),
        *(task("c.alter", ALTER), task("b.read", "SELECT tax FROM m.t")),
    ],
    "a routine's parameter": reading(["SELECT f(1)", "SELECT 1 FROM t WHERE id = p_id"]),
    "swapped": [task("a.swap", SWAP), task("a.use", USE, "swap")],
    "made again elsewhere": [
        task("a.d", "DROP TABLE t"),
        task("a.start", "SELECT 1", "d", triggers=(TaskLink(dag_id="c"),)),
        task("a.use", USE, "start"),
    ],
    "only its columns": [
        task("a.w", REFILL),
        task("a.view", "CREATE VIEW v AS SELECT id FROM t"),
        task("a.limit", "CREATE TABLE u AS SELECT * FROM t LIMIT 0"),
        task("a.where", "CREATE TABLE w AS SELECT * FROM t WHERE 1 = 0"),
    ],
    "another shard": [task("a.w", f"{ADD} WHERE n = 12"), task("a.u", f"{USE} WHERE n = 1")],
    "all but today": [task("a.w", f"{ADD} WHERE d = 'x'"), task("a.u", f"{USE} WHERE d <> 'x'")],
    "both read yesterday": [
        task("a.w", "INSERT INTO t (id) SELECT id FROM t WHERE d = 'x'"),
        task("a.u", f"{USE} WHERE d = 'x'"),
    ],
    "the author's branch": [
        task("a.pick", operator="PickMode", operator_module="mine"),
        *pair(MAKE, after="pick"),
    ],
    "Python may skip": [task("a.p"), task("a.q"), task("a.x", MAKE, "p"), task("a.y", MAKE, "q")],
    "a workspace in a pool": pair(WORKSPACE, dialect="snowflake", pool="staging"),
    "a locked workspace": pair(WORKSPACE),
    "emptied twice": [*pair("TRUNCATE t"), task("a.fill", ADD, "x y")],
    "instances append": mapped(ADD, ADD),
    "instances take turns": mapped(
        WORKSPACE, WORKSPACE, dialect="snowflake", settings={"max_active_tis_per_dag": 1}
    ),
    "a shard's outlet": [task("a.t", ADD.replace(" t ", " t_20250301 "), outlet="t")],
    "announced after a sensor": [
        task("a.wait", "SELECT 1", operator="SqlSensor"),
        task("a.log", "INSERT INTO log VALUES (1)", "wait", outlet="t"),
    ],
}
