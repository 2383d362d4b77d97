"""One start and one end for each attempt, with a process for each task and under `dags test`."""

import sqlite3

import attrs
import pytest

from installed import AIRFLOW
from scans import on_both_majors, scan_of, short_of_the_run
from version_exceptions import lacks

SCENARIOS = ["failures", "pauses", "retries", "skips"]


def _in_process_scenarios():
    if not lacks(AIRFLOW, "retries-under-dags-test"):
        return SCENARIOS
    # The command stops at the first failure on these.
    return ["skips"] if AIRFLOW < (2, 6) else ["failures", "skips"]


@pytest.fixture(scope="module")
def sandbox(sandbox_with):
    sandbox = sandbox_with("attempts", *([] if lacks(AIRFLOW, "aliases") else ["alias_dags.py"]))
    sandbox.connect("sqlite", conn_type="sqlite", host=":memory:")
    # The local store is read once for each id, so count deliveries too.
    (sandbox.dags / "tally.py").write_text(
        "import os\nfrom lineage_compat import hookimpl\n\n@hookimpl\ndef on_task_event(event):\n"
        "    with open(os.environ['AIRFLOW_HOME'] + '/delivered', 'a') as file:\n"
        "        print(event.id, file=file)\n"
    )
    sandbox.environment["PYTHONPATH"] = str(sandbox.dags)
    sandbox.environment["AIRFLOW__LINEAGE_COMPAT__PLUGINS"] = "local,tally"
    return sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run()


@pytest.mark.parametrize("scenario", [*SCENARIOS, "aliases"])
def test_golden(scenario, sandbox, outcome, matches_golden):
    if scenario == "aliases" and lacks(AIRFLOW, "aliases"):
        pytest.skip("this Airflow has no aliases")
    matches_golden(outcome.events, scenario, {str(sandbox.home): "/airflow"})


def test_each_event_is_delivered_once(sandbox, outcome):
    delivered = (sandbox.home / "delivered").read_text().split()
    assert sorted(delivered) == sorted(event.id for event in outcome.events)


def test_task_states(outcome):
    assert {key[1]: state for key, state in outcome.states.items() if state != "success"} == {
        "skips": "skipped",
        "skips_before_executing": "skipped",
        "gives_up": "failed",
        "template_error": "failed",
        "sleeps": "failed",
    }


@pytest.mark.skipif(lacks(AIRFLOW, "dag-events"), reason="needs DAG run hooks")
def test_each_run_has_a_start_and_an_end_with_airflows_own_states(outcome):
    ends = [event for event in outcome.dag_events if event.state != "started"]
    assert 2 * len(ends) == len(outcome.dag_events)
    assert {end.dag.dag_id for end in ends if end.state == "failed"} == {"failures", "times_out"}
    results = {(e.dag.dag_id, r.task_id, r.map_index): r.state for e in ends for r in e.results}
    assert results == outcome.states


def test_a_timeout_ends_the_attempt_with_its_datasets(outcome):
    start, end = outcome.of("sleeps")
    assert (start.state, end.state, end.will_retry) == ("started", "failed", False)
    assert end.error.startswith("AirflowTaskTimeout")
    assert [dataset.name for dataset in end.lineage.outputs] == ["out"]


def test_try_history_is_airflows_own(sandbox, outcome):
    if AIRFLOW < (2, 10):
        pytest.skip("this Airflow keeps no try history")
    query = "SELECT try_number, state FROM task_instance_history WHERE dag_id = 'retries'"
    assert sorted(sqlite3.connect(sandbox.database).execute(query)) == [
        (1, "failed"),
        (2, "failed"),
    ]


@pytest.mark.skipif(AIRFLOW >= (3,), reason="the runs above were already in one process")
def test_dags_test_gives_the_same_events(sandbox_with, matches_golden):
    sandbox = sandbox_with("attempts")
    sandbox.connect("sqlite", conn_type="sqlite", host=":memory:")
    outcome = sandbox.run(_in_process_scenarios(), in_process=True)
    for scenario in _in_process_scenarios():
        events = outcome.events
        if lacks(AIRFLOW, "manual-under-dags-test"):
            # 2.4 tests a DAG by backfilling it.
            assert {event.run.run_type for event in events} == {"backfill"}
            events = [attrs.evolve(e, run=attrs.evolve(e.run, run_type="manual")) for e in events]
        matches_golden(events, scenario, {str(sandbox.home): "/airflow"})
    if not lacks(AIRFLOW, "dag-events"):
        start, end = (event for event in outcome.dag_events if event.dag.dag_id == "skips")
        assert [result.state for result in end.results] == ["skipped", "skipped"]
        assert len({event.run.execution_id for event in (start, end, *outcome.of("skips"))}) == 1


@on_both_majors
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    assert short_of_the_run(scan_of(sandbox), outcome.events) == {
        *("aliases.by_outlet_events", "aliases.by_metadata", "pauses.defers")
    }
