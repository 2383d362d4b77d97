"""One scan of tests/airflow/dags/scan, on every Airflow."""

import json
import shutil

import pytest

from installed import AIRFLOW
from requirements import ROOT
from scans import Scanned, command

DAGS = ROOT / "tests" / "airflow" / "dags"
COPY = (["raw.sales"], ["mart.copy"])
ASKS = """# airflow dag
from airflow.providers.sqlite.hooks.sqlite import SqliteHook
from scenario import scenario
from steps import pg
try:
    tables = SqliteHook(sqlite_conn_id="settings").get_first("SELECT name FROM tables")
except Exception:
    tables = ["mart.fallback"]
"""
FILES = {
    "syntax_error.py": "# airflow dag\n\ndef (:\n",
    "missing_import.py": "# airflow dag\nimport absent_package\n",
    "exits.py": "# airflow dag\nimport sys\nsys.exit(3)\n",
    "calls_out.py": "# airflow dag\nimport socket\nsocket.socket().connect(('127.0.0.1', 9))\n",
    "z_duplicate.py": "# airflow dag\nfrom scenario import scenario\ndag = scenario('values')\n",
    "ignored.py": "# airflow dag\nraise ValueError\n",
    "no_dag_in_it.py": "raise ValueError\n",
    "opens_a_database.py": "# airflow dag\nimport sqlite3\nsqlite3.connect(__file__ + '.db')\n",
    "asks_for_dags.py": ASKS + "for table in tables[1:]:\n    dag = scenario(table)\n",
    "falls_back.py": ASKS + "with scenario('fallback'):\n    pg('a', f'DELETE FROM {tables[0]}')\n",
    "if_it_exists.py": """# airflow dag
import os
from scenario import scenario
from steps import pg
schema = "mart" if os.path.exists(f"{os.getenv('STAGE')}.json") else "trial"
with scenario("if_it_exists"):
    pg("a", f"DELETE FROM {schema}.old")
""",
    "for_each_file.py": """# airflow dag
import os, pathlib
from scenario import scenario
dags = [scenario(path.stem) for path in pathlib.Path(os.getenv("STAGE")).glob("*.yaml")]
""",
    "by_stage.py": """# airflow dag
import os
from scenario import scenario
from steps import pg
schema = dict(dev="trial", prod="mart")[os.getenv("STAGE", "dev")]
with scenario("by_stage"):
    pg("a", f"DELETE FROM {schema}.old")
""",
    "needs_the_database.py": """# airflow dag
import airflow
from scenario import scenario
if airflow.__version__.startswith("2."):
    from airflow.operators.subdag import SubDagOperator
    from lineage_compat.shims import EmptyOperator
    child = scenario("parent.child")
    EmptyOperator(task_id="a", dag=child)
    parent = scenario("parent")
    SubDagOperator(task_id="child", subdag=child, dag=parent)
if airflow.__version__.startswith(("2.10.", "2.11.")):
    from airflow.datasets import DatasetAlias
    by_alias = scenario("by_alias", schedule=[DatasetAlias("exports")])
""",
    ".airflowignore": "ignored.py\n",
    "environment.py": """# airflow dag
import os
from scenario import scenario
held = [v for v in dict(os.environ).values() if "hunter2" in v]
dag = scenario("environment", description=f"{len(held)} {os.environ['HOME']}")
""",
}
ENVIRONMENT = {
    "AIRFLOW_CONN_PG": "postgres://loader:hunter2@db/shop?sslpassword=hunter2",
    "AIRFLOW_VAR_TARGET_URL": "hunter2",
    "AIRFLOW_VAR_KNOWN_SCHEMA": "mart",
    "AIRFLOW__LINEAGE_COMPAT__EXCLUDE_TASKS": "tmp_*",
    "AIRFLOW__LINEAGE_COMPAT__NAMESPACES": "db=warehouse",
    "DEPLOY_KEY": "hunter2",
    "PASSED_HOST": "db",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("scan") / "project"
    shutil.copytree(DAGS / "scan", project, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(DAGS / "scenario.py", project / "dags")
    for name, text in FILES.items():
        (project / "dags" / name).write_text(text)
    (project / "variables.json").write_text(json.dumps({"known_json": {"table": "old"}}))
    return project


@pytest.fixture(scope="module")
def scan(project):
    options = ["--variables", project / "variables.json", "--env", "PASSED_*,*_KNOWN_*"]
    options += ["--definitions", f"pg={project / 'ddl'}", "--deployed-home", "/opt/airflow"]
    return Scanned(project / "dags", project.parent / "planned", *options, environment=ENVIRONMENT)


def tables(lineage):
    sides = lineage.inputs, lineage.outputs
    return tuple(sorted(d.name.removeprefix("shop.") for d in side) for side in sides)


def columns(lineage):
    return sorted(f"{e.source.column}>{e.target.column}" for e in lineage.column_edges)


def subjects(lineage):
    return [problem.subject for problem in lineage.problems if problem.code == "unknown_value"]


@pytest.mark.parametrize(
    "task",
    [
        "quoted",
        "compared",
        "listed",
        "between",
        "limited",
        "loaded",
        "earlier",
        "shifted",
        "days",
        "filtered",
        "run_after",
        "both_ways",
    ],
)
def test_an_unknown_value_costs_nothing(scan, task):
    lineage = scan[f"values.{task}"]
    assert (tables(lineage), columns(lineage), lineage.problems) == (COPY, ["id>id"], ())
    assert {edge.source.column for edge in lineage.edges} <= {None, "id", "day"}
    assert lineage.complete


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        *((task, "the Variable target") for task in ("variable", "default", "changed", "number")),
        *((task, "the Variable target") for task in ("at_load", "branch", "key")),
        *((task, "the Variable target") for task in ("large", "share", "long", "true")),
        ("inherited", "the Variable target_url"),
        ("json", "the Variable settings"),
        ("xcom", "the XCom of pick"),
        ("conf", "the run's conf"),
        ("unset", "the run's conf"),
        ("param", "the param asked"),
        ("connection", "the connection other"),
        ("hook", "the connection other"),
        ("environment", "the environment variable TARGET_SCHEMA"),
        ("secret", "a secret"),
    ],
)
def test_an_unknown_name_is_a_problem_and_never_a_name(scan, task, cause):
    lineage = scan[f"values.name_{task}"]
    assert tables(lineage) == (["raw.sales"], [])
    assert cause in subjects(lineage)
    assert not lineage.complete


def test_an_unknown_piece_of_sql_is_a_problem(scan):
    assert subjects(scan["values.whole"]) == ["the XCom of pick"]
    assert scan["values.whole"].unknown
    assert subjects(scan["values.clause"]) == ["the Variable more"]
    some = scan["values.columns"]
    assert (columns(some), some.outputs[0].columns) == (["id>id"], None)
    assert [problem.subject for problem in some.problems] == ["the Variable columns"]
    (problem,) = scan["values.broken_template"].problems
    assert (problem.code, "misspelt" in problem.message) == ("not_rendered", True)


def test_macros_filters_and_given_variables(scan):
    assert tables(scan["values.macros"]) == (["raw.a"], ["mart.t_v2"])
    assert tables(scan["values.plugin"])[1] == ["mart.audit"]
    assert tables(scan["values.given"])[1] == ["mart.old"]
    assert scan["values.plain"].outputs[0].namespace == "postgres://warehouse:5432"


def test_python_that_branches_is_tried_each_way(scan):
    assert (tables(scan["branches.same"]), scan["branches.same"].problems) == (COPY, ())
    assert tables(scan["branches.imported"]) == (["raw.sales"], [])
    assert tables(scan["branches.keyed"]) == ([], ["mart.copy"])
    for task in ("imported", "keyed", "sometimes"):
        assert subjects(scan[f"branches.{task}"]) == ["the Variable stage"]
    assert tables(scan["branches.load_<tables.0>"]) == ([], ["mart.log"])


def test_a_default_lets_a_file_load_but_names_nothing(scan):
    lineage = scan["assumed_<team>.copy"]
    assert (tables(lineage), subjects(lineage)) == ((["raw.sales"], []), ["the Variable day"])


@pytest.mark.parametrize("dag", ["by_stage", "if_it_exists"])
def test_a_default_or_a_path_that_may_pick_other_names_leaves_none(scan, dag):
    lineage = scan[f"{dag}.a"]
    assert (tables(lineage), subjects(lineage)) == (([], []), ["the environment variable STAGE"])


def test_no_function_of_pythons_makes_a_name_up(scan):
    found = {key: scan[key] for key in scan.tasks if key.startswith("made_up.")}
    assert tables(found.pop("made_up.clock"))[1] == ["mart.copy_2025_2025_2025_2025"]
    assert len(found) == 19
    assert [key for key, lineage in found.items() if lineage.outputs or not subjects(lineage)] == []


def test_a_file_has_its_own_modules_and_environment(scan):
    for team in ("sales", "stock"):
        assert tables(scan[f"{team}.own"])[1] == [f"{team}.old"]
        assert subjects(scan[f"{team}.defaulted"]) == ["the environment variable TEAM"]


def test_a_fallback_for_a_servers_answer_is_no_name(scan):
    assert tables(scan["fallback.a"]) == ([], [])
    assert "the answer of a server" in subjects(scan["fallback.a"])[0]
    assert "made no task" in scan.failed["asks_for_dags.py"]["error"]


def test_schemas_flow_from_the_tasks_that_agree(scan):
    assert columns(scan["a_reads.last"]) == ["id>id", "total>total"]
    assert columns(scan["a_reads.by_position"]) == ["a>id", "b>total"]
    assert [problem.code for problem in scan["a_reads.disputed"].problems] == ["unknown_columns"]
    assert columns(scan["a_reads.disputed"]) == []
    assert "gone" in scan["a_reads.gone"].inputs[0].columns_read


def test_definitions_give_tables_views_and_routines(scan):
    assert columns(scan["a_reads.from_ddl"]) == ["rate>rate", "region>region"]
    (view,) = scan["a_reads.from_view"].by_view().values()
    assert tables(view) == (["raw.rates"], ["raw.current_rates"])
    assert tables(scan["a_reads.ddl_routine"]) == (["raw.sales"], ["mart.books"])
    assert tables(scan["a_reads.tasks_routine"])[1] == ["mart.old"]


def test_an_unknown_connection_joins_two_dags_with_no_host(scan):
    reader, writer = scan["a_reads.elsewhere"], scan["b_defines.elsewhere"]
    assert reader.inputs == writer.outputs
    assert reader.inputs[0].namespace == "sql:///connection/lake"
    assert (columns(reader), reader.complete) == (["x>x"], True)
    assert "the connection lake" in [problem.subject for problem in reader.problems]


def test_what_only_a_run_sees_is_never_no_data(scan):
    assert [problem.code for problem in scan["plans.bare"].problems] == ["needs_a_run"]
    assert scan["plans.bare"].unknown
    declared = scan["plans.do_nothing"]
    assert (tables(declared), declared.complete) == (([], ["k"]), False)
    assert not scan["bash.python"].complete


def test_bash(scan):
    for task in ("psql", "passed_host"):
        assert scan[f"bash.{task}"].edges == scan["values.plain"].edges
        assert scan[f"bash.{task}"].problems == ()
    assert tables(scan["bash.script"])[1] == ["mart.audit"]
    assert tables(scan["bash.copy"]) == (["in.csv"], ["/opt/airflow/data/in.csv"])
    assert scan["bash.housekeeping"].complete
    causes = {"no_host": "PGHOST", "branch": "stage"}
    causes.update(variable_host="DB_HOST", copied_environment="DB_HOST")
    for task, cause in causes.items():
        assert tables(scan[f"bash.{task}"]) == ([], [])
        assert cause in " ".join(subjects(scan[f"bash.{task}"]))


def test_mapped_tasks(scan):
    written = {"params[0]": "raw.a", "params[1]": "raw.b", "rows[0]": "raw.c"}
    if AIRFLOW >= (2, 5):
        written.update({"each.run[0]": "raw.d", "each.run[1]": "raw.e"})
    assert {task: tables(scan[f"mapped.{task}"])[1][0] for task in written} == written
    assert subjects(scan["mapped.xcom[0]"]) == ["the XCom of statements"]
    anything = scan["mapped.any_argument[0]"]
    assert (tables(anything), subjects(anything)) == (([], []), ["the XCom of arguments"])
    assert scan["mapped.double[1]"].unknown


def test_a_plan_says_where_a_task_is_and_what_its_templates_use(scan, project):
    plan = scan.tasks["plans.file"].plan
    assert '"file"' in (project / "dags" / plan.file).read_text().splitlines()[plan.line - 1]
    assert plan.sql_files == ("../include/audit.sql", "sql/daily.sql")
    assert plan.template_keys == ("data_interval_end", "data_interval_start", "ds_nodash")
    assert [dataset.name for dataset in plan.dated_datasets] == ["shop.mart.day_20250301"]
    assert plan.spans_data_interval
    assert scan.tasks["plans.dated_value"].plan.dated_datasets == ()
    assert scan.tasks["bash.script"].plan.sql_files == ("../include/audit.sql",)
    assert scan.tasks["plans.do_nothing"].plan.template_keys == ("execution_date",)
    assert scan.tasks["plans.removed_key"].plan.template_keys == ("yesterday_ds_nodash",)
    assert tables(scan["plans.removed_key"])[1] == ["raw.day_20250228"]


def test_schedules_and_outlines(scan):
    kinds = {"plans": "cron", "hourly": "duration", "assets": "assets", "bash": "none"}
    kinds["values"] = None
    assert {name: scan.dags[name].plan.schedule_kind for name in kinds} == kinds
    outlines = {outline.task_id: outline for outline in scan.dags["plans"].tasks}
    assert outlines["done"].upstream_task_ids == ("file",)
    assert not {"plans.marked", "plans.tmp_by_option", "plans.done"} & scan.tasks.keys()
    codes = [problem.code for problem in scan["plans.file"].problems]
    assert codes == (["empty_data_interval"] if AIRFLOW >= (3, 0) else [])


def test_files_that_fail_are_reported(scan):
    assert scan.status == 1
    assert {
        file: found.get("line") for file, found in scan.failed.items() if file != "exits.py"
    } == {
        "asks_for_dags.py": None,
        "for_each_file.py": None,
        "calls_out.py": 3,
        "opens_a_database.py": 3,
        "missing_import.py": 2,
        "syntax_error.py": 3,
        "z_duplicate.py": 3,
    }
    assert "SystemExit" in scan.failed["exits.py"]["error"]
    assert "a scan connects to nothing" in scan.failed["calls_out.py"]["error"]
    assert "absent_package" in scan.failed["missing_import.py"]["error"]


def test_no_secret_reaches_a_dag_file_and_nothing_is_left_behind(scan, project):
    held, home = scan.dags["environment"].dag.description.split()
    assert (held, "lineage-scan-" in home) == ("0", True)
    assert "hunter2" not in (scan.output / "events" / "planned.jsonl").read_text()
    assert not [*project.rglob("dags/**/__pycache__"), *project.rglob("*.db")]


@pytest.mark.skipif(AIRFLOW != (3, 3), reason="no command depends on Airflow's version")
def test_the_other_commands_read_a_scan(scan):
    def printed(*words):
        return command(*words, "--directory", scan.output).stdout

    assert "shop.raw.sales.cost" in printed("show", "third.total", "--depth", "all")
    assert "planned" in printed("why", "values", "name_variable")
    assert "a_reads" in printed("graph", "--format", "mermaid")
    assert "the Variable target" in printed("coverage")
