"""What release 0.1.0 wrote opens whole. test_manual.py runs the same pipeline on real Airflow."""

import json
from pathlib import Path

import attrs
import pytest
from tools_support import FIRST_RELEASE, store

from lineage_compat import DagEvent, Dataset, Lineage, Problem, event_from_json
from lineage_compat._masking.masker import Masker
from lineage_compat._store.reader import read_events
from lineage_compat.testing import dag_event, edge, task_event

STORE = FIRST_RELEASE / "events.jsonl"


@pytest.fixture(autouse=True)
def compare_only(request, monkeypatch):
    monkeypatch.setattr(request.config.option, "update_goldens", False)


def described(dataset):
    table = dataset.name.rpartition(".")[2]
    types = {"found_by": "TEXT"}
    return attrs.evolve(dataset, kind="table", table=table, column_types=types, found_by=("hooks",))


def as_today(event):
    """With every attribute that was added since, and edges from two sources in turn."""
    if isinstance(event, DagEvent):
        run = attrs.evolve(event.run, bundle_name="dags-folder")
        states = {"load": "success", "total": "success", "export": "success", "fail": "failed"}
        return attrs.evolve(event, run=run, results=dag_event(results=states).results)
    sources = ("operator", "hooks")
    edges = [attrs.evolve(e, found_by=sources[n % 2]) for n, e in enumerate(event.lineage.edges)]
    lineage = attrs.evolve(event.lineage.with_datasets(described), edges=edges)
    return attrs.evolve(
        event,
        lineage=Masker().lineage(lineage),
        error=event.error and Masker().error(event.error),
        task=attrs.evolve(event.task, openlineage_params={"kind": True}),
        dag=attrs.evolve(event.dag, schedule="@daily", doc_md="Sums up the orders."),
    )


def changed(events, task_id, **lineage):
    return [
        attrs.evolve(event, lineage=attrs.evolve(event.lineage, **lineage))
        if not isinstance(event, DagEvent) and event.task.task_id == task_id
        else event
        for event in events
    ]


@pytest.fixture
def today():
    return [as_today(event) for event in read_events(STORE)]


def test_the_store_opens_whole():
    lines = STORE.read_text().splitlines()
    assert [event.to_dict() for event in read_events(STORE)] == list(map(json.loads, lines))
    assert len(lines) == 9


def test_a_golden_file_opens_whole():
    for document in json.loads((FIRST_RELEASE / "golden.json").read_text()):
        assert event_from_json(json.dumps(document)).to_dict() == document


def test_the_commands_see_no_difference_from_todays_events(cli, today, tmp_path):
    new = store(tmp_path / "new", *today)
    answer = cli("diff", STORE, new, "--json").json
    kinds = [finding["kind"] for finding in answer["differences"] + answer["notes"]]
    assert (answer["compared"], kinds) == (4, ["failed_on_both"])
    for question in (["main.totals"], ["totals.gross", "--json"], ["orders.net"]):
        answers = [cli("show", *question, "--directory", side) for side in (STORE, new)]
        assert answers[0] == answers[1]
        assert "total" in answers[0].out
    assert "main.orders.net" in cli("why", "shop", "total", "--directory", STORE).out


def test_old_and_new_events_in_one_store_name_one_dataset(cli, today, home):
    store(home, *read_events(STORE)[:2], *today[2:])
    assert "task shop.load" in cli("show", "main.totals").out


@pytest.mark.parametrize("sql_text", ["redacted", "full"])
def test_its_golden_files_pass(assert_golden, assert_lineage, today, sql_text):
    if sql_text == "full":
        today[:-1] = [
            attrs.evolve(new, lineage=attrs.evolve(new.lineage, queries=old.lineage.queries))
            for new, old in zip(today[:-1], read_events(STORE), strict=False)
        ]
    today.append(attrs.evolve(today[-1], id="a new start", state="started"))
    assert_golden(today, FIRST_RELEASE / "golden.json")
    assert_lineage(today, FIRST_RELEASE / "lineage.json")


@pytest.mark.parametrize(
    "change",
    [
        {"edges": []},
        {"inputs": [Dataset("x", "y")]},
        {"problems": [Problem(code="timeout", message="Late.")]},
    ],
)
def test_its_golden_files_fail_on_other_lineage(assert_golden, assert_lineage, today, change):
    for check, name in ((assert_golden, "golden.json"), (assert_lineage, "lineage.json")):
        with pytest.raises(pytest.fail.Exception, match=r"differs: shop\.total"):
            check(changed(today, "total", **change), FIRST_RELEASE / name)


def test_its_golden_file_fails_on_other_sql(assert_golden, today):
    queries = task_event(sql="SELECT 1").lineage.queries
    with pytest.raises(pytest.fail.Exception, match="SELECT 1"):
        assert_golden(changed(today, "total", queries=queries), FIRST_RELEASE / "golden.json")


@pytest.fixture
def write(request, monkeypatch, tmp_path):
    def update(check, events):
        with monkeypatch.context() as updating:
            updating.setattr(request.config.option, "update_goldens", True)
            check(events, tmp_path / "new.json")
        return tmp_path / "new.json"

    return update


def test_a_lineage_file_is_still_written_as_it_was(write, assert_lineage, today):
    assert write(assert_lineage, today).read_text() == (FIRST_RELEASE / "lineage.json").read_text()


def test_a_new_golden_file_has_the_descriptions_but_not_who_found_them(write, assert_golden):
    edges = [attrs.evolve(edge(f"a.{n} -> b.{n}"), found_by=n) for n in ("x", "y")]
    event = task_event(lineage=Lineage(outputs=[described(Dataset("x", "b"))], edges=edges))
    lineage = json.loads(Path(write(assert_golden, [event])).read_text())[0]["lineage"]
    assert lineage["outputs"] == [
        {
            "namespace": "x",
            "name": "b",
            "kind": "table",
            "table": "b",
            "column_types": {"found_by": "TEXT"},
        }
    ]
    (group,) = lineage["edges"]
    assert (list(group), len(group["columns"])) == (["source", "target", "columns"], 2)


@pytest.mark.parametrize("change", [{"schedule": "@daily"}, {"error": "ValueError: other"}])
def test_a_new_golden_file_is_compared_in_full(write, assert_golden, change):
    fields = {"error": "ValueError: no"}
    path = write(assert_golden, [task_event(**fields)])
    with pytest.raises(pytest.fail.Exception, match="differs"):
        assert_golden([task_event(**fields | change)], path)
