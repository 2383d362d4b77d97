"""DAGs of Airflow's real SQL operators and hooks, on real PostgreSQL and MariaDB servers."""

import copy

from airflow.providers.common.sql.operators.sql import (
    SQLCheckOperator,
    SQLThresholdCheckOperator,
    SQLValueCheckOperator,
)
from airflow.providers.mysql.hooks.mysql import MySqlHook
from airflow.providers.postgres.hooks.postgres import PostgresHook
from scenario import do_nothing, python_task, scenario, sql_task

from lineage_compat import Dataset, Edge, report
from lineage_compat.shims import Asset, File, GenericTransfer, chain

with scenario("postgres"):
    sql_task(
        "explicit",
        "INSERT INTO mart.totals (amount, region) SELECT sum(amount), region FROM raw.orders "
        "GROUP BY region",
        "postgres",
        "explicit",
    )
    # `orders` is in three schemas. The role's search path is mart, public.
    sql_task(
        "bare_names",
        'INSERT INTO totals SELECT o."Zone", o.total FROM orders o',
        "postgres",
        "bare_names",
    )
    sql_task("stars", "CREATE TABLE mart.copy AS SELECT * FROM raw.big_orders", "postgres", "stars")
    sql_task(
        "search_path_option", "CREATE TABLE ids AS SELECT id FROM orders", "postgres", "archive"
    )
    sql_task(
        "script",
        """CREATE TEMP TABLE work AS SELECT region, amount FROM raw.orders WHERE id > 0;
        INSERT INTO mart.totals (region, amount)
        SELECT w.region, w.amount * r.rate FROM work w JOIN raw.rates r ON r.region = w.region;""",
        "postgres",
        outlets=[Asset("postgres://warehouse/shop/mart/totals")],
    )
    SQLCheckOperator(task_id="check", conn_id="postgres", sql="SELECT count(*) FROM raw.orders")
    SQLThresholdCheckOperator(
        task_id="threshold_check",
        conn_id="postgres",
        sql="SELECT count(*) FROM raw.orders",
        min_threshold="SELECT count(*) FROM archive.orders",
        max_threshold=9,
    )
    SQLValueCheckOperator(
        task_id="value_check",
        conn_id="postgres",
        sql="SELECT max(rate) FROM raw.rates",
        pass_value=2,
    )

with scenario("mysql"):
    sql_task("by_position", "INSERT INTO Totals SELECT city, 1 + units FROM stock", "mysql")
    sql_task(
        "other_database",
        "REPLACE INTO shop.Totals (place) SELECT name FROM cities",
        "mysql",
        database="geo",
    )

with scenario("transfer"):
    ends = {"source_conn_id": "postgres", "destination_conn_id": "mysql"}
    GenericTransfer(
        task_id="by_position",
        sql="SELECT upper(region), amount FROM raw.orders WHERE id > 0",
        destination_table="Totals",
        preoperator="DELETE FROM Totals",
        **ends,
    )
    GenericTransfer(
        task_id="by_target_fields",
        sql="SELECT id, region FROM raw.orders",
        destination_table="stock",
        insert_args={"target_fields": ["units", "city"]},
        **ends,
    )
    GenericTransfer(
        task_id="table_made_anew",
        sql="SELECT id, amount FROM raw.orders",
        destination_table="swapped",
        preoperator=["DROP TABLE swapped", "CREATE TABLE swapped (b int, a int)"],
        **ends,
    )


def runs_sql():
    hook = PostgresHook("hooks")
    for _ in range(3):
        hook.run(
            "INSERT INTO mart.totals (region) SELECT region FROM raw.orders WHERE id = %s",
            parameters=[2031749586],
        )
    rows = hook.get_records("SELECT region, rate FROM raw.rates")
    MySqlHook("mysql").insert_rows("stock", rows)
    try:
        hook.run("INSERT INTO mart.never (id) SELECT id FROM archive.orders")
    except Exception as error:  # noqa: BLE001  # each driver has its own
        print("carrying on after", type(error))


def reports():
    frame = Dataset("s3://lake", "frames/orders")
    totals = Dataset("postgresql://warehouse", "shop.mart.totals")
    PostgresHook("postgres").run("INSERT INTO mart.totals (region) SELECT region FROM raw.rates")
    report(inputs=["gs://drop/orders.csv"])
    report(
        edges=[
            Edge(frame.column("price"), totals.column("amount"), "aggregation"),
            Edge(frame.column("wrong"), totals.column("region"), "identity"),
        ]
    )


def declares_late(task):
    task.outlets.append(File(url="s3://lake/late.csv"))


def changes_tables():
    """By the end, `scratch` is gone and `shifting` has other columns than it had."""
    hook = PostgresHook("postgres")
    hook.run("CREATE TABLE raw.scratch AS SELECT region, rate FROM raw.rates")
    hook.run("INSERT INTO mart.totals SELECT * FROM raw.scratch")
    hook.run("DROP TABLE raw.scratch")
    hook.run("INSERT INTO archive.totals SELECT * FROM raw.shifting")
    hook.run("ALTER TABLE raw.shifting DROP COLUMN a, ADD COLUMN z int")


def streams_rows():
    def rows():
        yield from PostgresHook("postgres").get_records("SELECT region, rate FROM raw.rates")

    MySqlHook("mysql").insert_rows("stock", rows())
    copy.deepcopy(PostgresHook("postgres").run)("SELECT 1 FROM archive.orders")


def fails_halfway():
    statements = ["INSERT INTO mart.totals (amount) SELECT id FROM raw.orders", "SELECT 1 / 0"]
    PostgresHook("postgres").run(statements, autocommit=True)


def audits(_context):
    PostgresHook("postgres").run("DELETE FROM archive.totals")


with scenario("hooks"):
    chain(*map(python_task, [runs_sql, do_nothing, reports, declares_late, changes_tables]))
    python_task(streams_rows, on_success_callback=audits)
    python_task(fails_halfway, on_failure_callback=audits)


def leaks_through_a_cursor():
    cursor = PostgresHook("weak").get_conn().cursor()
    cursor.execute("SELECT CAST(%s AS integer)", ["cursor-parameter-5521"])


def raises_the_password():
    password = PostgresHook.get_connection("strong").password
    raise RuntimeError(f"no luck with {password} at https://bot:url-password-77@example.com/x")


with scenario("secrets"):
    # This connection's password is "postgres": its scheme, its database and a table, too.
    sql_task(
        "password_is_a_name",
        "CREATE TABLE public.postgres_copy AS SELECT id FROM public.postgres",
        "postgres",
        "weak",
    )
    sql_task(
        "secret_in_sql",
        "INSERT INTO mart.totals (region) SELECT region FROM raw.orders "
        "WHERE region = '{{ conn.strong.password }}' OR region = '{{ var.value.api_key }}'",
        "postgres",
        "strong",
    )
    sql_task("credential_clause", "ALTER ROLE loader PASSWORD 'clause-password-9' oops", "postgres")
    sql_task(
        "bind_parameter",
        "INSERT INTO raw.orders (id) VALUES (%(id)s)",
        "postgres",
        parameters={"id": "bound-parameter-4412"},
    )
    python_task(leaks_through_a_cursor)
    python_task(raises_the_password)
    python_task(
        do_nothing,
        task_id="secret_in_a_url",
        inlets=[
            File(url="https://bot:url-password-77@files.example.com/a.csv?sig=url-signature-3")
        ],
    )
    python_task(
        do_nothing,
        task_id="secret_in_a_name",
        outlets=[File(url="https://hooks.example.com/{{ var.value.api_key }}/in")],
    )
