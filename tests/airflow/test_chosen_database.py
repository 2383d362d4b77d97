"""Providers' releases disagree on which setting chooses the database, so the server judges."""

import pytest

from installed import AIRFLOW

pytestmark = pytest.mark.skipif(AIRFLOW < (2, 5), reason="2.4 has no SQLExecuteQueryOperator")

DATABASES = ("usual", "chosen")
MADE = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'origin'"


def test_a_table_is_named_after_the_database_in_which_it_was_made(sandbox_with, postgres):
    for database in DATABASES:
        postgres.create(database, "CREATE TABLE origin (id int)")
    sandbox = sandbox_with("chosen_database.py")
    sandbox.connect("usual", **postgres.connection("usual"))
    sandbox.connect("dbname_extra", **postgres.connection("usual", extra={"dbname": "chosen"}))

    outcome = sandbox.run()

    made = {
        table: [f"{database}.public.{table}"]
        for database in DATABASES
        for table in postgres.run(MADE, database).split()
    }
    told = {
        task_id: [dataset.name for dataset in outcome.of(task_id)[-1].lineage.outputs]
        for _, task_id, _ in outcome.states
    }
    assert told == made
    assert {names[0].partition(".")[0] for names in made.values()} == set(DATABASES)
