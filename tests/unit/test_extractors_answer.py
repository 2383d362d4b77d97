"""A plugin's extractor sees what the other sources found, and replaces or amends it."""

import attrs
import pytest
from integration_support import ORDERS, TOTALS, end, names

from lineage_compat import Edge, Lineage, Problem, report
from lineage_compat._model.codec import encode


def edge(source, target):
    return Edge(ORDERS.column(source), TOTALS.column(target), "identity")


def extracted(attempt, **plugins):
    extraction = attempt()
    report(edges=[edge("a", "x"), edge("b", "y")], inputs=["s3://lake/seen"])
    return end(extraction, **plugins)


def described(lineage):
    return sorted((e.source.column, e.target.column, e.found_by) for e in lineage.edges)


def test_an_extractors_answer_replaces_what_was_found(toy, attempt):
    lineage = extracted(attempt, mine=lambda task: Lineage(edges=[edge("c", "x")]))
    assert described(lineage) == [("c", "x", "plugin mine")]
    assert [(d.name, d.found_by) for d in lineage.inputs] == [("orders", ("plugin mine",))]


def test_an_extractor_can_amend_it_and_the_next_sees_that(toy, attempt):
    def amends(task):
        return task.lineage.merged_with(Lineage(edges=[edge("c", "x")]))

    def drops_files(task):
        return task.lineage.with_datasets(lambda d: None if d.kind == "file" else d)

    lineage = extracted(attempt, first=amends, second=drops_files)
    assert described(lineage) == [("b", "y", "report"), ("c", "x", "plugin first")]
    assert names(lineage.inputs) == ["orders"]


@pytest.mark.parametrize("settles", [False, True])
def test_adding_a_table_settles_unseen_work_only_if_the_extractor_says_so(toy, attempt, settles):
    codes = ["unobserved", "dynamic_sql", "unknown_columns"]
    problems = [Problem(code=code, message="") for code in codes]

    def adds(task):
        found = task.lineage.settled() if settles else task.lineage
        return found.merged_with(Lineage(outputs=[TOTALS]))

    seen = Lineage(inputs=[ORDERS], problems=problems)
    lineage = end(attempt(), first=lambda task: seen, second=adds)
    assert (lineage.inputs, lineage.outputs, lineage.complete) == ((ORDERS,), (TOTALS,), settles)
    assert [problem.code for problem in lineage.problems] == (codes[2:] if settles else codes)


def test_settling_leaves_a_task_incomplete_whose_sql_could_not_be_read():
    problems = [Problem(code=code, message="") for code in ("unobserved", "timeout")]
    lineage = Lineage(problems=problems, unknown=True).settled()
    assert (lineage.problems, lineage.unknown, lineage.complete) == ((problems[1],), True, False)


@pytest.mark.parametrize("extract", [lambda task: None, lambda task: 1 / 0, lambda task: "text"])
def test_an_extractor_with_no_answer_changes_nothing_but_problems(toy, attempt, extract):
    lineage = extracted(attempt, mine=extract)
    assert attrs.evolve(lineage, problems=(), complete=True) == extracted(attempt)


def test_an_extractor_is_shown_no_values(toy, attempt):
    extraction, shown = attempt(), []
    toy.Hook().run("DELETE FROM orders WHERE note = 'canary'")
    end(extraction, mine=lambda task: shown.extend(task.lineage.queries))
    assert "DELETE FROM orders" in shown[0].text
    assert "canary" not in shown[0].text


@pytest.mark.parametrize(
    ("conn_type", "sql"),
    [
        ("sqlite", "UPDATE orders SET note = 'x' WHERE id = 1"),
        ("postgres", 'INSERT INTO shop.public."Totals" ("Id") SELECT id FROM shop.raw."Orders"'),
        ("snowflake", 'INSERT INTO shop.mart."totals" (id) SELECT id FROM shop.raw."v1.2"'),
    ],
)
def test_what_an_extractor_passes_on_stays_as_it_was(toy, attempt, conn_type, sql):
    attempt.connection.conn_type = conn_type

    def found(**plugins):
        extraction = attempt()
        toy.Hook().run(sql)
        return encode(end(extraction, **plugins))

    assert found()["edges"]
    assert found(mine=lambda task: task.lineage) == found()


@pytest.mark.parametrize(("namespace", "table"), [("sqlite:///a.db", "new"), ("acme://h", None)])
def test_a_renamed_table_does_not_keep_its_old_parts(toy, attempt, namespace, table):
    def rename(dataset):
        return attrs.evolve(dataset, namespace=namespace, name="main.new")

    extraction = attempt()
    toy.Hook().run("DELETE FROM orders")
    (output,) = end(extraction, mine=lambda task: task.lineage.with_datasets(rename)).outputs
    assert (output.name, output.table) == ("main.new", table)
