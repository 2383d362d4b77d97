from pathlib import Path

import attrs
import pytest
from tools_support import HOSTILE, day, store

from lineage_compat import Lineage, Problem, TaskEvent
from lineage_compat.testing import dag_event, golden_events, task_event

EDGES = ["orders.id -> totals.id", "orders.amount -> totals.sum (aggregation)"]
DB = "postgres://db:5432"


@pytest.fixture
def diff(cli, tmp_path):
    def run(old, new, *options):
        return cli("diff", store(tmp_path / "old", *old), store(tmp_path / "new", *new), *options)

    return run


@pytest.fixture
def found(diff):
    def run(old, new, *options):
        answer = diff(old, new, "--json", *options)
        assert answer.status == bool(answer.json["differences"])
        return [(d["kind"], d["task_id"], *d["values"]) for d in answer.json["differences"]]

    return run


def load(state="succeeded", **fields):
    return task_event("d.load", state, **{"edges": EDGES, **fields})


def test_ids_times_and_urls_are_ignored(diff):
    old = golden_events()
    new = [
        attrs.evolve(e, id=f"x{e.id}", time=day(9), deployment="new", airflow_version="3.3.0")
        for e in old
    ]
    found = {(d["kind"], d["task_id"]) for d in diff(old, new, "--json").json["differences"]}
    not_seen_whole = ("template_error", "method_raises", "method_stalls")
    failed = {e.task.task_id for e in old if isinstance(e, TaskEvent) and e.state == "failed"}
    failed -= {e.task.task_id for e in old if isinstance(e, TaskEvent) and e.state == "succeeded"}
    assert found == {
        *(("unknown_on_both", task_id) for task_id in not_seen_whole),
        *(("failed_on_both", task_id) for task_id in (*failed, "after_failure")),
    }


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"run_id": "other", "log_url": "http://x", "try_number": 3, "edges": EDGES[::-1]}, []),
        ({"edges": EDGES[:1]}, [("lost_edge", "orders.amount", "totals.sum", "aggregation")]),
        (
            {"edges": [*EDGES, "orders.day -> totals (filter)"]},
            [("new_edge", "orders.day", "totals", "filter")],
        ),
        (
            {"edges": [EDGES[0], "orders.amount -> totals.sum (window)"]},
            [("changed_edge", "orders.amount", "totals.sum", "aggregation", "window")],
        ),
        (
            {"edges": [EDGES[0], "orders.amount -> totals.total (aggregation)"]},
            [("renamed_column", "totals.sum", "totals.total")],
        ),
        ({"inputs": "rates"}, [("new_input", f"{DB}/rates")]),
        ({"outputs": "s3://lake/x"}, [("new_output", "s3://lake/x")]),
        (
            {"edges": [edge.replace("totals", "sums") for edge in EDGES]},
            [("renamed_dataset", f"{DB}/totals", f"{DB}/sums")],
        ),
        ({"state": "failed"}, [("changed_outcome", "succeeded", "failed")]),
        ({"state": "skipped", "edges": []}, [("changed_outcome", "succeeded", "skipped")]),
    ],
)
def test_each_change_is_one_finding(found, new, expected):
    assert found([load()], [load(**new)]) == [(kind, "load", *rest) for kind, *rest in expected]


def test_another_table_of_the_schema_is_no_rename(found):
    old, new = (
        task_event("d.t", inputs=f"warehouse.public.{name}") for name in ("orders", "users")
    )
    assert [kind for kind, *_ in found([old], [new])] == ["lost_input", "new_input"]


def test_lost_new_and_renamed_tasks(found):
    old = [load(), task_event("d.gone", outputs="a")]
    new = [task_event("d.group.fill", edges=EDGES[:1]), task_event("d.fresh", outputs="b")]
    assert found(old, new) == [
        ("new_task", "fresh"),
        ("lost_task", "gone"),
        ("renamed_task", "group.fill", "d.load", "d.group.fill"),
        ("lost_edge", "group.fill", "orders.amount", "totals.sum", "aggregation"),
    ]


def test_a_tie_is_no_rename(found):
    new = [task_event(f"d.load_{letter}", edges=EDGES) for letter in "ab"]
    assert [kind for kind, *_ in found([load()], new)] == ["lost_task", "new_task", "new_task"]


@pytest.mark.parametrize("mapping", [f"{DB}=postgres://copy:5432", "DB = copy", "a=b, db=copy"])
def test_a_namespace_differs_until_it_is_mapped(found, mapping):
    old, new = [load()], [load(namespace="postgres://copy:5432")]
    assert found(old, new)[0] == ("moved_dataset", "load", "orders", DB, "postgres://copy:5432")
    assert found(old, new, "--map-namespace", mapping) == []


def test_ignored_datasets_and_dags(found):
    old, new = [load(outputs="tmp_1"), task_event("other.t")], [load()]
    assert found(old, new, "--ignore-dataset", "TMP_*", "--dag", "d") == []


def test_a_lost_logical_date_is_told_once_for_the_dag(found):
    old, new = ([task_event(f"d.{t}", logical_date=date) for t in "ab"] for date in (day(1), None))
    assert [finding[:2] for finding in found(old, new)] == [("logical_date_gone", None)]


@pytest.mark.parametrize(("end", "kind"), [(day(2), "collapsed"), (None, "gone")])
def test_a_data_interval_that_collapsed(found, end, kind):
    old = load(data_interval_start=day(1), data_interval_end=day(2))
    new = load(data_interval_start=end, data_interval_end=end)
    assert [finding[:3] for finding in found([old], [new])] == [
        (f"data_interval_{kind}", None, "1 day")
    ]


def test_the_latest_finished_run_counts(found):
    new = [
        load(logical_date=day(1), edges=[]),
        load("failed", logical_date=day(2), will_retry=True),
        load(logical_date=day(2), try_number=2, time=day(2, 1)),
        load("failed", logical_date=day(3), will_retry=True, edges=[]),
        load("started", logical_date=day(4), edges=[]),
    ]
    assert found([load()], new) == []


def test_a_try_that_was_closed_late_does_not_hide_the_next(found):
    new = [load(try_number=2), load("failed", will_retry=True, time=day(1, 1))]
    assert found([load()], new) == []


def test_a_task_that_never_finished_is_not_called_lost(found):
    other = task_event("d.other")
    assert found([load(), other], [load("started"), other]) == [("unfinished", "load", "new")]


@pytest.mark.parametrize("date", ["2025-03-01", " 2025-03-01t00:00:00z", "2025-03-01 01:00+01:00"])
def test_one_logical_date(diff, date):
    old = [task_event("d.t", outputs=f"s3://lake/day={n}", logical_date=day(n)) for n in (1, 2)]
    assert "compare one day with --logical-date" in diff(old, old[:1]).out
    assert diff(old, old[:1], "--logical-date", date).status == 0
    assert diff(old, old[:1], "--logical-date", "2025-03-02").status == 2


def test_a_mapped_task_is_the_sum_of_its_instances(found):
    old, new = (
        [task_event("d.t", map_index=i, outputs=t) for i, t in enumerate(o)] for o in ("abc", "ba")
    )
    running = [
        dag_event("d", "started", logical_date=day(2)),
        task_event("d.t", map_index=0, logical_date=day(2)),
    ]
    assert found(old, new + running) == [("lost_output", "t", f"{DB}/c")]


def test_unknown_lineage_is_not_called_lost(found):
    kinds = {finding[:3] for finding in found([load()], [load(edges=[], unknown=True)])}
    assert kinds == {("unconfirmed", "load", "new")}


def test_an_end_that_is_blind_takes_the_starts_datasets(found):
    blind = attrs.evolve(load(), lineage=Lineage(unknown=True))
    assert found([load()], [load("started"), blind]) == []


def test_tasks_that_fire_no_hook_come_from_the_dags_results(found):
    old = [load(), dag_event("d", results={"load": "success", "join": "success"})]
    states = {"load": "upstream_failed", "join": "success"}
    new = [load(), dag_event("d", "failed", logical_date=day(2), results=states)]
    assert found(old, new) == [("changed_outcome", "load", "succeeded", "upstream_failed")]


def test_a_side_with_no_dag_events_gains_no_false_task(diff):
    answer = diff(
        [load()], [load(), dag_event("d", results={"load": "success", "join": "success"})]
    )
    assert answer.status == 0
    assert "not compared: it fires no hook" in answer.out


def test_a_task_that_left_the_dag_long_ago_is_not_lost(found):
    now = [
        load(logical_date=day(5)),
        dag_event("d", logical_date=day(5), results={"load": "success"}),
    ]
    assert found([task_event("d.retired", outputs="x"), *now], now) == []


def test_a_task_that_ran_with_no_event_is_not_called_the_same(found):
    end = dag_event("d", results={"load": "success"})
    assert found([load(), end], [end]) == [("no_events", "load", "new")]


@pytest.mark.parametrize("content", [None, "no file", "", "torn\n", load("started").to_json()])
def test_an_empty_or_missing_side_is_an_error(cli, content):
    store(Path("full"), load())
    if content is not None:
        Path("empty/events").mkdir(parents=True)
    if content not in (None, "no file"):
        Path("empty/events/a.jsonl").write_text(content)
    for sides in (("full", "empty"), ("empty", "full"), ("empty", "empty")):
        answer = cli("diff", *sides)
        assert (answer.status, answer.out) == (2, "")
        assert "empty" in answer.err


def test_a_directory_is_not_compared_with_itself(cli):
    assert cli("diff", store(Path("one"), load()), "./one/events").status == 2


def test_names_stay_text(diff):
    new = [load(inputs=HOSTILE, problems=[Problem(code="x", message="<b>")])]
    assert "[red]`a` **b** @all \\x1b[2J\\n" in diff([load()], new, "--markdown", "out/pr.md").out
    markdown = Path("out/pr.md").read_text("utf-8")
    assert markdown == diff([load()], new, "--markdown").out
    # rich brings one or the other, by its version.
    try:
        from markdown_it import MarkdownIt

        html = MarkdownIt().render(markdown)
    except ImportError:
        from commonmark import commonmark

        html = commonmark(markdown)
    assert "<code>postgres://db:5432/&lt;/script&gt;&lt;img" in html
    assert not any(tag in html for tag in ("<img", "<b>", "<strong>"))


def test_markdown_fits_in_a_comment(diff):
    markdown = diff([load()], [load(inputs=[f"table_{n}" for n in range(3000)])], "--markdown").out
    assert len(markdown) < 65_536
    assert "3,000 differences" in markdown
    assert "The rest is left out" in markdown


def test_a_task_that_both_sides_skipped_gets_a_note(diff):
    answer = diff([load("skipped", edges=[])], [dag_event("d", results={"load": "skipped"})])
    assert answer.status == 0
    assert "it is skipped on both sides, so what it writes is not compared" in answer.out
