"""Airflow DAGs for what a scan records beside lineage."""

import os
from datetime import timedelta

import airflow
from scenario import do_nothing, python_task, scenario, sql_operator
from steps import pg, task, task_group

from lineage_compat import exclude
from lineage_compat.shims import Asset, BashOperator, EmptyOperator

PSQL = "psql -h db -d shop -c 'INSERT INTO mart.copy (id) SELECT id FROM raw.sales'"

with scenario("plans", schedule="0 6 * * *", template_searchpath="/opt/airflow/include"):
    pg("file", "sql/daily.sql") >> EmptyOperator(task_id="done")
    pg("removed_key", "DELETE FROM raw.day_{{ yesterday_ds_nodash }}")
    pg("dated_value", "DELETE FROM raw.sales WHERE day = '{{ ds }}'")
    python_task(do_nothing, op_kwargs={"day": "{{ execution_date }}"}, outlets=[Asset("s3://b/k")])
    python_task(do_nothing, task_id="bare")
    exclude(pg("marked", "DELETE FROM raw.sales"))
    pg("tmp_by_option", "DELETE FROM raw.sales")

with (
    scenario("hourly", schedule=timedelta(hours=1)),
    scenario("assets", schedule=[Asset("s3://b/k")]),
):
    pass

with scenario("bash"):
    for name, command in {
        "psql": PSQL,
        "script": "psql -h db -d shop -f $AIRFLOW_HOME/include/audit.sql ",
        "no_host": PSQL.replace("-h db", ""),
        "variable_host": PSQL.replace("-h db", '-h "${DB_HOST:-db}"'),
        "passed_host": PSQL.replace("-h db", "-h $PASSED_HOST"),
        "branch": 'if [ "{{ var.value.stage }}" = prod ]; then ' + PSQL + "; fi",
        "python": "python load.py",
        "copy": f"aws s3 cp s3://b/in.csv {os.environ['AIRFLOW_HOME']}/data/in.csv",
        "housekeeping": "echo hello && mkdir -p /tmp/x",
    }.items():
        BashOperator(task_id=name, bash_command=command)
    command = PSQL.replace("-h db", '-h "${DB_HOST:-db}"')
    BashOperator(task_id="copied_environment", bash_command=command, env={**os.environ, "A": "b"})

with scenario("mapped", params={"table": "a"}):
    operator, field = sql_operator("sqlite")

    @task
    def statements():
        return ["DELETE FROM raw.sales"]

    @task
    def double(number):
        return 2 * number

    @task_group
    def each(statement):
        pg("run", statement)

    double.expand(number=[1, 2])
    operator.partial(task_id="params", **{field: "pg"}).expand(
        sql=["DELETE FROM raw.{{ params.table }}", "DELETE FROM raw.b"]
    )
    operator.partial(task_id="rows", **{field: "pg"}).expand_kwargs([{"sql": "DELETE FROM raw.c"}])
    operator.partial(task_id="xcom", **{field: "pg"}).expand(sql=statements())
    some = operator.partial(task_id="any_argument", sql="DELETE FROM raw.a", **{field: "pg"})
    some.expand_kwargs(statements.override(task_id="arguments")())
    if not airflow.__version__.startswith("2.4."):
        each.expand(statement=["DELETE FROM raw.d", "DELETE FROM raw.e"])
