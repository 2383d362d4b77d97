"""Watched calls, readers and their time budget, with no Airflow."""

import asyncio
import contextlib
import time
import tracemalloc
from datetime import datetime, timedelta, timezone
from pathlib import Path

import attrs
import pytest
from integration_support import TOTALS, TOY, codes, end, names, note_path, read_path

from lineage_compat import Dataset, Lineage, Problem, Query, report
from lineage_compat._integrations.activity import MAX_SQL_NOTES
from lineage_compat._model.codec import decode, encode
from lineage_compat.integrations import (
    Integration,
    Watch,
    to_dataset,
)


def test_a_watched_function_gives_lineage_and_keeps_its_result(toy, attempt):
    extraction = attempt()
    assert toy.save(None, Path("/data/a.csv")) == "saved"
    toy.save(None, path="/data/a.csv")
    (output,) = end(extraction).outputs
    assert (output.name, output.kind, output.found_by) == ("/data/a.csv", "file", ("hooks",))


def test_an_async_call_counts_once_it_has_succeeded(toy, attempt):
    extraction = attempt()
    assert asyncio.run(toy.upload("/good")) == 1
    toy.upload("/good/but/never/awaited").close()
    with pytest.raises(ZeroDivisionError):
        asyncio.run(toy.upload("/bad"))
    assert names(end(extraction).outputs) == ["/good"]


def test_only_the_outer_call_of_one_object_counts(toy, attempt):
    extraction = attempt()
    toy.Hook().get_first("SELECT id FROM orders")
    assert names(end(extraction).inputs) == ["main.orders"]


def test_a_look_up_gives_columns_and_their_types(toy, attempt):
    extraction = attempt()
    toy.Hook().run("CREATE TABLE copy AS SELECT * FROM orders")
    lineage = end(extraction)
    assert [edge.target.column for edge in lineage.column_edges] == ["id", "note"]
    assert lineage.inputs[0].column_types == {"id": "INTEGER", "note": "TEXT"}


def test_statements_that_differ_only_in_values_are_one_note(toy, attempt):
    extraction = attempt()
    for number in range(MAX_SQL_NOTES + 5):
        toy.Hook().run(f"DELETE FROM orders WHERE id = {number} AND note = 'n{number}'")
    toy.Hook().run("DELETE FROM last")
    lineage = end(extraction)
    assert (names(lineage.outputs), codes(lineage)) == (["main.orders", "main.last"], [])
    assert len(lineage.queries) == 2


def test_noting_a_huge_statement_takes_next_to_no_memory(toy, attempt):
    extraction, hook = attempt(), toy.Hook()
    hook.run("SELECT 1")
    sql = "INSERT INTO orders (id, note) VALUES " + ", ".join(["(1, 'a')"] * 110_000)
    tracemalloc.start()
    try:
        hook.run(sql)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * len(sql)
    assert names(end(extraction).outputs) == ["main.orders"]


def test_a_hook_that_remembers_its_last_call_still_repeats_itself(toy, attempt):
    extraction, hook = attempt(), toy.Hook()
    for number in range(3):
        hook.last_sql, hook.query_id = f"DELETE FROM orders WHERE id = {number}", f"q{number}"
        hook.run(hook.last_sql)
    assert len(end(extraction).queries) == 1


def test_report_counts_a_repeat_once_and_has_a_limit(install, attempt, monkeypatch):
    install()
    monkeypatch.setattr("lineage_compat._extract.sources.declared.MAX_REPORTED", 2)
    extraction = attempt()
    for key in "abc":
        report(inputs=["s3://lake/a"], outputs=[attrs.evolve(TOTALS, partitions=(key,))])
    assert not extraction._activity.overflowed
    report(inputs=["s3://lake/b"])
    lineage = end(extraction)
    assert (names(lineage.inputs), lineage.outputs[0].partitions) == (["a"], ("a", "b", "c"))
    assert (codes(lineage), lineage.unknown) == (["too_many_hook_calls"], True)


@pytest.mark.parametrize("value", [None, "text"])
def test_a_broken_entry_point_is_named_and_costs_only_itself(install, attempt, caplog, value):
    toy = install(BROKEN=value, TOY=TOY)
    extraction = attempt()
    toy.save(None, "/data/a.csv")
    assert names(end(extraction).outputs) == ["/data/a.csv"]
    assert "'BROKEN' can't be used" in caplog.text


@pytest.mark.parametrize(
    "make",
    [
        lambda: Watch("toy.save", note_path, read_path),
        lambda: Integration(name="x", operators={"Loader": read_path}),
    ],
)
def test_a_target_with_no_module_is_refused(make):
    with pytest.raises(ValueError, match="dotted"):
        make()


def sleeps_through_errors(*_arguments, **_keywords):
    while True:
        with contextlib.suppress(Exception):
            time.sleep(600)


def test_when_the_budget_is_spent_the_rest_is_one_problem(install, attempt):
    def read(note, context):
        return sleeps_through_errors() if note["path"] == "/2" else read_path(note, context)

    toy = install(SLOW=Integration(name="slow", watches=[Watch("toy:save", note_path, read)]))
    extraction = attempt(extraction_timeout=0.3)
    for number in range(1, 6):
        toy.save(None, f"/{number}")
    report(inputs=["s3://lake/stated"])
    lineage = end(extraction, waits=sleeps_through_errors)
    assert (names(lineage.inputs), names(lineage.outputs)) == (["stated"], ["/1"])
    assert (set(codes(lineage)), lineage.unknown) == ({"timeout"}, True)
    assert any("last 3 different" in problem.message for problem in lineage.problems)


def seconds_given(install, attempt, spent_at_start=0, **settings):
    """The seconds that a reader had at the start and at the end."""
    given = []

    def read(_operator, context):
        given.append(context.budget.seconds_left())
        context.budget.deadline -= spent_at_start

    toy = install(TIMED=Integration(name="timed", operators={"toy:Loader": read}))
    extraction = attempt(toy.Loader(), **settings)
    extraction.at_start()
    end(extraction)
    return given


def test_the_start_and_the_end_share_one_budget(install, attempt):
    given = seconds_given(install, attempt, spent_at_start=300, extraction_timeout=1000)
    assert given == pytest.approx([750, 700], abs=30)


def test_a_start_that_overruns_leaves_the_end_its_share(install, attempt):
    given = seconds_given(install, attempt, spent_at_start=5000, extraction_timeout=1000)
    assert given[1] == pytest.approx(250, abs=30)


def test_the_end_keeps_within_what_is_left_of_airflows_limit(install, attempt):
    ended = datetime.now(timezone.utc) - timedelta(seconds=400)
    given = seconds_given(install, attempt, limit=1000, end_date=ended, extraction_timeout=9000)
    assert given[1] == pytest.approx(300, abs=30)


def test_an_operators_sql_past_the_budget_is_a_problem(toy, attempt):
    operator = toy.Loader()
    operator.sql = [f"INSERT INTO t{n} (a) SELECT b + c FROM s{n}" for n in range(19_000)]
    lineage = end(attempt(operator, extraction_timeout=0.05))
    assert ("timeout" in codes(lineage), lineage.unknown) == (True, True)


def test_an_edges_ends_are_described_alike_in_memory_and_after_json(toy, attempt):
    extraction = attempt()
    toy.Hook().run('CREATE TABLE "v1.2" AS SELECT * FROM orders')
    lineage = end(extraction)
    for found in (lineage, decode(Lineage, encode(lineage))):
        source, target = found.column_edges[0].source.dataset, found.column_edges[0].target.dataset
        assert (source.column_types["id"], source.found_by) == ("INTEGER", ("hooks",))
        assert (target.database, target.table, target.kind) == ("main", "v1.2", "table")
        assert found.column_edges[0].found_by == "hooks"


@pytest.mark.parametrize(
    "read",
    [
        lambda context: context.table(context.database("shop"), None, written=True),
        lambda context: Lineage(outputs=[Dataset("file", "/a", columns=[0, 1])]),
        lambda context: Lineage(outputs=[Dataset("file", "/a", columns="id")]),
        lambda context: Lineage(outputs=[Dataset("file", "/a", column_types={"id": int})]),
        lambda context: Lineage(problems=[Problem(code="mine", message=ValueError("no"))]),
        lambda context: Lineage(queries=[Query(text=None)]),
        lambda context: Lineage(outputs=[to_dataset("/a")]).with_datasets(lambda d: d.name),
    ],
)
def test_a_readers_wrong_value_costs_only_its_own_lineage(install, attempt, read):
    toy = install(X=Integration(name="x", operators={"toy:Loader": lambda _, c: read(c)}))
    extraction = attempt(toy.Loader())
    report(outputs=["/reported"])
    lineage = end(extraction)
    assert (names(lineage.outputs), codes(lineage)) == (["/reported"], ["source_failed"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Watch("toy:save", None, read_path),
        lambda: Integration(name="x", operators=["toy:Loader"]),
        lambda: Integration(name="x", operators={"toy:Loader": "read_path"}),
    ],
)
def test_a_reader_that_is_no_function_is_refused(make):
    with pytest.raises(TypeError, match="function"):
        make()
