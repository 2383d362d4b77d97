"""Airflow DAGs for `check`. A task's id starts with `sound`, or with the fault that it has."""

from datetime import timedelta

import jinja2
from airflow.timetables.interval import CronDataIntervalTimetable
from scenario import do_nothing, python_task, scenario, sql_task

from lineage_compat import shims

SPAN = "SELECT 1 FROM x WHERE t >= '{{ data_interval_start }}' AND t < '{{ data_interval_end }}'"
REFILL = "TRUNCATE t; INSERT INTO t (id) SELECT id FROM s"


def sql(name, text, conn_id="pg", **arguments):
    return sql_task(name, text, "postgres", conn_id, **arguments)


def values(**templates):
    for name, template in templates.items():
        sql(name, f"SELECT 1 FROM x WHERE d = '{template}'")


def mapped(name, **arguments):
    return shims.SQLExecuteQueryOperator.partial(task_id=name, conn_id="pg", **arguments)


class WaitForLoad(shims.BaseOperator):
    def execute(self, context):
        pass


with scenario("keys", params={"yesterday_ds": "x", "legacy": False}):
    values(
        sound_raw="{% raw %}{{ execution_date }}{% endraw %}",
        sound_comment="{# {{ execution_date }} #}",
        sound_default="{{ execution_date | default(logical_date) }}",
        sound_fallback="{{ logical_date if logical_date is defined else execution_date }}",
        sound_if_defined="{{ next_ds if next_ds is defined }}",
        sound_param="{{ params.yesterday_ds }}",
        sound_off="{% if params.legacy %}{{ prev_ds }}{% endif %}",
        sound_attribute="{{ dag_run.execution_date | default(logical_date) }}",
        key_one_of_two="{{ macros.ds_add(tomorrow_ds, 1) }}{{ prev_ds | default('') }}",
        key_chain="{{ next_ds | default(tomorrow_ds) }}",
        key_default="{{ dag_run.conf.get('day', yesterday_ds) }}",
        key_branch="{% if var.value.late %}{{ yesterday_ds }}{% endif %}",
        key_test_mode="{% if test_mode %}x{% endif %}",
        key_attribute="{{ task_instance.execution_date.year }}",
    )
    sql("sound_set", "{% set execution_date = logical_date %}{% include 'sql/dated.sql' %}")
    sql("key_file", "sql/dated.sql")

with scenario("own_macro", user_defined_macros={"yesterday_ds": "x"}):
    values(sound="{{ yesterday_ds }}")

with scenario("native", render_template_as_native_obj=True):
    python_task(do_nothing, task_id="key", op_args=["{{ execution_date }}"])
    python_task(do_nothing, task_id="sound", op_args=["{{ execution_date | default(None) }}"])

with scenario("lenient", template_undefined=jinja2.Undefined):
    values(key="{{ yesterday_ds }}", sound="{{ yesterday_ds or ds }}")

with scenario("on_assets", schedule=[shims.Asset("s3://lake/in")]):
    sql("date_name", "CREATE TABLE g_{{ dag_run.logical_date | ds_nodash }} (id int)")
    values(
        date_value="{{ ds }}",
        sound_default="{{ ds | default('latest') }}",
        sound_run_after="{{ (dag_run.logical_date or dag_run.run_after) | ds }}",
        sound_branch="{% if dag_run.logical_date %}{{ ds }}{% endif %}",
    )

with scenario("hourly", schedule=timedelta(hours=1)):
    sql("interval", SPAN)
    sql("sound_comment", "-- {{ data_interval_start }} to {{ data_interval_end }}\nSELECT 1 FROM x")
    sql("interval_from_ts", SPAN.replace("data_interval_start", "ts"))
    sql("sound_today_so_far", SPAN.replace("data_interval_start", "ds"))
    sql("widened", SPAN.replace("_start", "_start.subtract(hours=1)"))

with scenario("timetable", schedule=CronDataIntervalTimetable("0 0 * * *", "UTC")):
    sql("sound", SPAN)

with scenario("no_connection"):
    sql("sound", "DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT id FROM s", "unknown")
    sql("column_read", "INSERT INTO r (x) SELECT tax FROM t", "unknown")

with scenario("redacted", schedule="@daily"):
    sql("sound_add", "INSERT INTO t (day) SELECT day FROM s WHERE day = '{{ ds }}'")
    sql("sound_yesterday", "SELECT 1 FROM t WHERE day = '{{ macros.ds_add(ds, -1) }}'")
    sql("read_today", "SELECT 1 FROM t WHERE day = '{{ ds }}'")

with scenario("own_sensor"):
    sql("sound_fill", REFILL)
    WaitForLoad(task_id="sound_wait") >> sql("sound_read", "SELECT id FROM t")

with scenario("on_failure"):
    validate = sql("sound_validate", "SELECT 1")
    validate >> sql("sound_publish", REFILL)
    failed = shims.EmptyOperator(task_id="failed", trigger_rule="one_failed")
    validate >> failed >> sql("sound_restore", REFILL)

with scenario("behind_empty"):
    first = sql("sound_first", "SELECT 1")
    first >> sql("sound_fill", REFILL)
    first >> shims.EmptyOperator(task_id="join") >> sql("read", "SELECT id FROM t")

with scenario("mapped"):
    mapped("overwrite", sql=REFILL).expand(parameters=[{"n": 1}, {"n": 2}])
    own = REFILL.replace(" t", " t{{ params.n }}")
    mapped("sound", sql=own).expand(params=[{"n": 1}, {"n": 2}])
