"""Each way in which our OpenLineage events differ from the provider's, and why.

tests/airflow/test_provider_differential.py checks the list, and docs/openlineage-differences.md is
generated from it. A finding is a job, an event type, the path of a field, and what is wrong.
"""

from differences import Difference


def of_the_task(*fields):
    return tuple(f"* run.facets.airflow.task.{field} missing" for field in fields)


DIFFERENCES = [
    Difference(
        "`sourceCode` of Python and Bash tasks, and `errorMessage.stackTrace`",
        "Not sent. Code and command lines may hold [secrets](secrets.md).",
        ("* job.facets.sourceCode.* missing", "* run.facets.errorMessage.stackTrace missing"),
    ),
    Difference(
        "The run's `conf`, an operator's arguments, `owner_links` and an asset's URI and `extra`",
        "Not sent, since they may hold secrets. A parent in `conf` is in the `parent` facet. A "
        "check's limits are in its results. Inlets and outlets are in `inputs` and `outputs`.",
        (
            "* run.facets.airflow*.dagRun.conf.* missing",
            "* run.facets.airflow*.dag.owner_links.* missing",
            "* run.facets.jobDependencies.*.asset_uri missing",
            *of_the_task("column_mapping.*", "pass_value", "inlets", "outlets"),
            *of_the_task("m??_threshold", "follow_*"),
            "3:* run.facets.airflow.task.external_dates_filter missing",
            "3:* run.facets.airflow.task.logical_date missing",
        ),
    ),
    Difference(
        "SQL, errors and checks with their values",
        "Values are [removed](secrets.md), unless you set `sql_text` and `error_text` to `full`. "
        "An error starts with its type. SQL keeps its own layout.",
        (
            "* job.facets.sql.query is *'[*][*][*]'*",
            "shop.load.archive.script * job.facets.sql.query is *;*",
            "habits.upsert * job.facets.sql.query is *; INSERT*",
            "troubles.* FAIL run.facets.errorMessage.message is '*: *",
        ),
    ),
    Difference(
        "A job `DAG.TASK.query.N` for each statement that a hook ran",
        "Sent only for a query that has an id, as on Snowflake. The tables, columns and SQL of "
        "the others are on the task itself.",
        ("*.query.? START missing", "*.query.? COMPLETE missing"),
    ),
    Difference(
        "Edges into columns that the table does not have",
        "Not sent. For `INSERT INTO t (total) SELECT sum(x)`, we name the column `total`, and the "
        "provider names it `_0`. It also gives each output of a script the edges of all outputs.",
        (
            "shop.load.totals * outputs(*).facets.columnLineage.fields._0.* missing",
            "shop.load.totals * outputs(*).facets.columnLineage.fields.name.* missing",
            "shop.load.archive.script * outputs(*.ledger).facets.columnLineage.*(*.paid:*missing",
        ),
    ),
    Difference(
        "A task's outputs on `START`",
        "Only the end has them. [Marquez](openlineage.md#backends) stores a version of an output "
        "for each event's list of columns, and could show the start's empty one.",
        ("* START outputs(* missing",),
    ),
    Difference(
        "`schema` on `START` and `FAIL`, and the source of `S3CopyObjectOperator` on `START`",
        "`COMPLETE` has them. We look columns up once, after the task has succeeded, and we see "
        "such an operator's files as it copies them.",
        (
            "* START inputs(*).facets.schema.* missing",
            "* FAIL *puts(*).facets.schema.* missing",
            "shop.copy START inputs(*).name* missing",
        ),
    ),
    Difference(
        "`dag.timetable` and `dag.schedule_interval`",
        "Not sent, since their form changes with each Airflow. `timetable_summary` has the "
        "schedule, if there is one, in Airflow 3's words. `jobDependencies` has the jobs whose "
        "assets started a run.",
        (
            "* run.facets.airflow*.dag.timetable.* missing",
            "2:* run.facets.airflow*.dag.schedule_interval missing",
            "2:consumer* run.facets.airflow*.dag.timetable_summary is 'Asset', not 'Dataset'",
            "child* run.facets.airflow*.dag.timetable_summary missing",
            "troubles* run.facets.airflow*.dag.timetable_summary missing",
        ),
    ),
    Difference(
        "How Airflow draws the graph: colours, labels, tooltips and the arrows between groups",
        "Not sent. Each task's group, the nesting of groups and the dependencies are still sent.",
        (
            "* job.facets.airflow.task*.ui_* missing",
            *of_the_task("task_group.*stream_*_ids", "task_group.tooltip"),
            *of_the_task("task_group.prefix_group_id"),
        ),
    ),
    Difference(
        "Airflow's own bookkeeping, such as row ids, version numbers, notes and `queued_dttm`",
        "Not sent. They say nothing of a run's data, and some would cost a task a query.",
        (
            "* run.facets.jobDependencies.*.asset_*id missing",
            "2:* run.facets.airflow*.dagRun.external_trigger missing",
            "3:* run.facets.airflowDagRun.dagRun.dag_version_number missing",
            *of_the_task("operator_provider_version"),
        ),
    ),
    Difference(
        "A SQL check's `description`",
        "Not sent. It is a stock sentence that older releases of common.sql lack. The check's "
        "type and what it expected are sent.",
        ("*.dataQualityAssertions.*.description missing", "*.test.tests(*).description missing"),
    ),
    Difference(
        "`unknownSourceAttribute`",
        "Not sent. The provider has deprecated it, and `airflow.task` has the same fields.",
        ("* run.facets.unknownSourceAttribute.* missing",),
    ),
    Difference(
        "A DAG's `doc_md`, up to 64 KiB",
        "Cut at 10,000 characters, because every stored event of the run repeats it.",
        ("troubles* job.facets.documentation.description is '# Troubles*",),
    ),
    Difference(
        "Its own name and version, as `producer` and `openlineageAdapterVersion`",
        "`producer` is `pkg:pypi/lineage-compat`.",
        (
            "* producer is 'pkg:pypi/lineage-compat', not *",
            "* run.facets.processing_engine.openlineageAdapterVersion missing",
        ),
    ),
]
