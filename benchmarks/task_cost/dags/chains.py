"""Airflow DAGs of small tasks, one after another."""

import os
from datetime import datetime

import airflow
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

if airflow.__version__ < "3":
    from airflow import DAG
    from airflow.models.baseoperator import chain
    from airflow.operators.python import PythonOperator
else:
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.sdk import DAG, chain

SQL = """INSERT INTO mart.totals (region, amount)
SELECT o.region, sum(o.amount * r.rate)
FROM raw.orders o JOIN raw.rates r ON r.region = o.region GROUP BY o.region"""


def nothing():
    pass


def load_with_psycopg2():
    import psycopg2

    port = os.environ["BENCH_PORT"]
    connection = psycopg2.connect(host="127.0.0.1", port=port, user="postgres", dbname="shop")
    with connection, connection.cursor() as cursor:
        cursor.execute("DELETE FROM raw.rates")
        for rate in range(100):
            cursor.execute("INSERT INTO raw.rates (region, rate) VALUES (%s, %s)", ("north", rate))
        cursor.execute(SQL)
    connection.close()


def tasks(count):
    return [f"task{number}" for number in range(count)]


LENGTH = int(os.environ["BENCH_TASKS"])
EVERY = {"start_date": datetime(2025, 1, 1), "schedule": None}

for name, length in (
    ("sql", LENGTH),
    ("warm_up", 1),
    ("cold", int(os.environ["BENCH_COLD_TASKS"])),
):
    with DAG(name, **EVERY):
        chain(*(SQLExecuteQueryOperator(task_id=t, conn_id="shop", sql=SQL) for t in tasks(length)))

for name, function in (("no_op", nothing), ("library", load_with_psycopg2)):
    with DAG(name, **EVERY):
        chain(*(PythonOperator(task_id=t, python_callable=function) for t in tasks(LENGTH)))
