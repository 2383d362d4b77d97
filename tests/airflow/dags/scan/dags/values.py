"""Airflow DAGs whose templates use what only a run knows."""

import json
import os
from datetime import datetime, timedelta

from scenario import scenario
from steps import BaseHook, Variable, pg, task

COPY = "INSERT INTO mart.copy (id) SELECT id FROM raw.sales"
SETTINGS = json.loads(Variable.get("settings"))
DAY = datetime.strptime(Variable.get("first_day"), "%Y-%m-%d")


@task
def pick():
    return "raw.sales"


with scenario(
    "values",
    schedule=Variable.get("schedule"),
    start_date=DAY,
    end_date=datetime.fromisoformat(Variable.get("last_day")),
    dagrun_timeout=timedelta(hours=SETTINGS["hours"], minutes=2 * SETTINGS.get("minutes", 5)),
    max_active_runs=Variable.get("runs"),
    default_args={"retries": int(Variable.get("retries", 3))},
    params={"given": "mart", "asked": None},
    user_defined_macros={"suffixed": lambda name: f"{name}_v2"},
    user_defined_filters={"in_raw": lambda name: f"raw.{name}"},
):
    picked = pick()
    pg("plain", COPY)
    pg("quoted", COPY + " WHERE day = '{{ var.value.day }}' -- {{ run_id }}")
    pg("compared", COPY + " WHERE id > {{ ti.xcom_pull(task_ids='pick') }}")
    pg("listed", COPY + " WHERE id IN ({{ var.json.ids | join(', ') }}, {{ dag_run.conf.id }})")
    pg("between", COPY + " WHERE id BETWEEN {{ var.value.a }} AND {{ var.json.b.c + 1 }}")
    pg("limited", COPY + " LIMIT {{ var.value.get('most', 10) | int }}")
    pg("loaded", f"{COPY} WHERE id < {SETTINGS['limits']['id']} AND day > '{DAY:%F}'")
    pg("earlier", COPY + " WHERE day > '{{ prev_start_date_success.isoformat() }}'")
    pg("shifted", COPY + " WHERE day = '{{ macros.ds_add(dag_run.conf.get('day', ds), -1) }}'")
    pg("days", COPY + " WHERE day < '{{ macros.ds_add(ds, -(var.value.kept | int)) }}'")
    pg("filtered", COPY + " WHERE day > '{{ prev_start_date_success | ds }}'")
    pg("run_after", COPY + " WHERE day > '{{ dag_run.run_after | ds }}'")
    pg("both_ways", COPY + "{% if var.value.strict == 'yes' %} LIMIT 1{% endif %}")
    pg("macros", "INSERT INTO {{ params.given }}.{{ suffixed('t') }} TABLE {{ 'a' | in_raw }}")
    pg("plugin", "DELETE FROM {{ macros.ours.audit_table() }}")
    pg("given", "DELETE FROM {{ var.value.known_schema }}.{{ var.json.known_json.table }}")

    for name, target in {
        "variable": "{{ var.value.target }}.copy",
        "default": "{{ var.value.get('target', 'mart') }}.copy",
        "changed": "mart.copy_{{ var.value.target.split('_')[0] | upper }}",
        "number": "mart.copy_{{ var.value.target | int }}",
        "at_load": Variable.get("target", "mart")[:4].lower() + ".copy",
        "json": f"{SETTINGS.get('schema', 'mart')}.copy",
        "xcom": f"{picked}",
        "conf": "{{ dag_run.conf.get('table', 'mart.copy') }}",
        "param": "mart.{{ params.asked }}",
        "connection": "{{ conn.other.schema }}.copy",
        "hook": f"{BaseHook.get_connection('other').extra_dejson['schema']}.copy",
        "environment": os.getenv("TARGET_SCHEMA", "mart") + ".copy",
        "secret": "mart.{{ conn.pg.password }}{{ var.value.api_token }}",
        "branch": "{% if var.value.target %}mart.a{% else %}mart.b{% endif %}",
        "key": "{{ {'x': 'mart.a'}.get(var.value.target, 'mart.b') }}",
        "large": "{{ 'mart.a' if var.value.target | int > 100 else 'mart.b' }}",
        "share": "{{ 'mart.a' if (var.value.target | float * 2) | round == 9 else 'mart.b' }}",
        "long": "{{ 'mart.a' if var.json.target | length >= 10 else 'mart.b' }}",
        "true": "{{ 'mart.a' if var.json.target.full is true else 'mart.b' }}",
        "inherited": "{{ var.value.target_url }}.copy",
        "unset": "{{ 'mart.a' if dag_run.conf.get('x') is none else 'mart.b' }}",
    }.items():
        pg(f"name_{name}", f"INSERT INTO {target} (id) SELECT id FROM raw.sales")

    pg("whole", picked)
    pg("clause", COPY + " {{ var.value.more }}")
    pg("columns", "CREATE TABLE mart.some AS SELECT id, {{ var.value.columns }} FROM raw.sales")
    pg("broken_template", COPY + " WHERE id = {{ misspelt }}")
