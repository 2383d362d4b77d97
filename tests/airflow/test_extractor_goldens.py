"""Plugins' extractors, OpenLineage extractors and operators' own methods.

The matrix has environments with the provider, with legacy openlineage-airflow and with neither,
and the same extractor is built on whichever is there.
"""

import pytest

from scans import on_both_majors, scan_of, short_of_the_run


@pytest.fixture(scope="module")
def sandbox(sandbox_with):
    sandbox = sandbox_with("sources")
    sandbox.connect("sqlite", conn_type="sqlite", host=":memory:")
    sandbox.environment.update(
        PYTHONPATH=str(sandbox.dags),
        OPENLINEAGE_EXTRACTORS=" my_lineage.CopyExtractor",
        AIRFLOW_VAR_TABLE="done",
        AIRFLOW__LINEAGE_COMPAT__PLUGINS="local, my_lineage:Plugin",
        AIRFLOW__LINEAGE_COMPAT__EXTRACTION_TIMEOUT="3",
    )
    return sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run()


def test_golden(sandbox, outcome, matches_golden):
    matches_golden(outcome.events, "extractors", {str(sandbox.home): "/airflow"})


def test_no_lineage_code_changes_a_tasks_state(outcome):
    failed = [key[1] for key, state in outcome.states.items() if state != "success"]
    assert failed == ["by_failure_method"]


@on_both_majors
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    scanned = scan_of(sandbox, "--env", "AIRFLOW_VAR_TABLE")
    assert short_of_the_run(scanned, outcome.events) == {
        f"extractors.by_{way}" for way in ("own_method", "extractor", "plugin", "failure_method")
    }
