"""Bash tasks that run the real psql, in one run."""

import pytest

from installed import AIRFLOW, has_provider
from scans import on_both_majors, scan_of, short_of_the_run

pytestmark = pytest.mark.skipif(not has_provider("postgres"), reason="needs the Postgres provider")


@pytest.fixture(scope="module")
def sandbox(sandbox_with, postgres):
    postgres.create("shell", "CREATE TABLE sales (id int); CREATE TABLE ledger (id int)")
    sandbox = sandbox_with("shell_dags.py", "shell_load.sh")
    sandbox.connect("postgres", **postgres.connection("shell"))
    sandbox.environment["SHELL_TEST_PORT"] = str(postgres.port)
    return sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run()


@pytest.fixture(scope="module")
def lineages(outcome):
    assert [key[1] for key, state in outcome.states.items() if state != "success"] == ["fails"]
    return {task_id: outcome.of(task_id)[-1].lineage for _, task_id, _ in outcome.states}


def test_psql_gives_the_names_and_edges_that_an_operator_does(lineages):
    assert len(lineages["operator"].column_edges) == 1
    tasks = ["inline", "templated_file", "from_python"]
    for task in tasks + (["decorated"] if AIRFLOW >= (2, 9) else []):
        assert lineages[task].edges == lineages["operator"].edges, task
        assert lineages[task].complete, task
    assert "hunter2" not in repr(lineages)


def test_the_operators_temporary_folder_holds_no_datasets(lineages):
    found = lineages["through_its_folder"]
    assert (found.inputs, found.outputs) == (
        lineages["operator"].inputs,
        lineages["operator"].outputs,
    )
    assert len(found.edges) == 1
    assert (lineages["housekeeping"].complete, lineages["housekeeping"].outputs) == (True, ())


def test_a_task_that_fails_on_psql_has_its_tables(lineages):
    assert lineages["fails"].outputs == lineages["operator"].outputs


def test_a_command_that_may_not_have_run_is_not_stated(lineages):
    assert lineages["not_run"].outputs == ()
    assert [problem.subject for problem in lineages["not_run"].problems] == ["the program psql"]


@on_both_majors
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    ddl = sandbox.home / "shell.sql"
    ddl.write_text("CREATE TABLE sales (id int); CREATE TABLE ledger (id int)")
    scanned = scan_of(sandbox, "--env", "SHELL_TEST_PORT", "--definitions", ddl)
    assert short_of_the_run(scanned, outcome.events) == {"shell.from_python", "shell.decorated"}
