"""An Airflow DAG whose tasks each choose their database in another way, and make a table there."""

from airflow.providers.postgres.hooks.postgres import PostgresHook
from scenario import python_task, scenario, sql_task

from lineage_compat.shims import SQLExecuteQueryOperator


def create(table):
    return f"CREATE TABLE public.{table} AS SELECT id FROM public.origin"


def hook_with_its_own_connection():
    connection = PostgresHook.get_connection("usual")
    connection.schema = "chosen"
    PostgresHook("usual", connection=connection).run(create("hook_with_its_own_connection"))


def hook_with_a_database():
    PostgresHook("usual", database="chosen").run(create("hook_with_a_database"))


with scenario("chosen_database"):
    for name in ("usual", "dbname_extra"):
        sql_task(f"by_{name}", create(f"by_{name}"), "postgres", name)
    sql_task("by_argument", create("by_argument"), "postgres", "usual", database="chosen")
    for name in ("schema", "database"):
        SQLExecuteQueryOperator(
            task_id=f"by_hook_{name}",
            sql=create(f"by_hook_{name}"),
            conn_id="usual",
            hook_params={name: "chosen"},
        )
    python_task(hook_with_its_own_connection)
    python_task(hook_with_a_database)
