"""Airflow DAGs that are run, so that `check` is held to what real runs store."""

from scenario import python_task, scenario, sql_operator, sql_task

from lineage_compat._scan.airflow3_keys import NEEDING_A_DATE, REMOVED


def print_keys(**context):
    usable = []
    for key in {*context, *REMOVED, *NEEDING_A_DATE}:
        name, _, attribute = key.partition(".")
        if attribute and key in NEEDING_A_DATE:
            is_there = getattr(context[name], attribute) is not None
        elif attribute:
            is_there = attribute in dir(context[name])
        else:
            is_there = name in context
        if is_there:
            usable.append(key)
    print(f"Usable keys: [{' '.join(usable)}]")


with scenario("template_keys"):
    python_task(print_keys)

with scenario("faults"):
    create = sql_task(
        "create",
        [
            "CREATE TABLE staged AS SELECT id, amount FROM orders",
            "CREATE TABLE shared (id)",
            "CREATE TABLE copied (id)",
        ],
    )
    refill = ["DELETE FROM shared", "INSERT INTO shared SELECT id FROM orders WHERE region = 'a'"]
    operator, conn_id = sql_operator("sqlite")
    create >> [
        operator.partial(task_id="refill", **{conn_id: "sqlite"}).expand(sql=[refill, refill]),
        sql_task("too_early", "INSERT INTO copied SELECT id FROM shared"),
        sql_task("lost_column", "INSERT INTO copied SELECT tax FROM staged"),
    ]
