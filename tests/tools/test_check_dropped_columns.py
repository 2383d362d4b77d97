"""Columns that a change takes away with ALTER, or from the definitions."""

import attrs
import pytest
from check_cases import READ, USE
from check_support import scanned, task

DROP = "ALTER TABLE t DROP COLUMN tax"
FULL, SHORT = {"t": ["id", "tax"], "u": ["id"]}, {"t": ["id"], "u": ["id"]}
read, drop = task("b.read", READ), task("m.drop", DROP)


def defined(sql, schemas):
    """A scan gives each table the columns that its definition has."""
    event = task("b.read", sql, schemas=schemas)
    inputs = [attrs.evolve(d, columns=schemas[d.name]) for d in event.lineage.inputs]
    return attrs.evolve(event, lineage=attrs.evolve(event.lineage, inputs=inputs))


@pytest.fixture
def codes(cli, tmp_path):
    def check(before, now):
        before, now = scanned(tmp_path / "before", *before), scanned(tmp_path / "now", *now)
        return [f["code"] for f in cli("check", now, "--before", before, "--json").json["findings"]]

    return check


@pytest.mark.parametrize(
    "now",
    [
        [read, drop],
        [read, task("m.drop", "ALTER TABLE t RENAME COLUMN TAX TO vat")],
        [read, task("m.drop", "ALTER TABLE t DROP COLUMN a, DROP COLUMN IF EXISTS tax CASCADE")],
        [task("b.write", "INSERT INTO t (id, tax) VALUES (1, 2)"), drop],
        [task("b.update", "UPDATE t SET tax = 0"), drop],
        [read, drop, task("c.other", "ALTER TABLE t ADD COLUMN note text")],
        [read, drop, task("c.setup", "CREATE TABLE IF NOT EXISTS t (id int, tax int)")],
        [task("m.make", "CREATE TABLE t (id int, tax int)"), task("m.drop", DROP, "make"), read],
    ],
)
def test_a_new_alter_breaks_a_task(codes, now):
    assert codes([read], now) == ["dropped_column"]


@pytest.mark.parametrize(
    "now",
    [
        [task("b.use", USE), drop],
        [task("b.backfill", READ, schedule="@once"), drop],
        [task("b.star", "INSERT INTO r SELECT * FROM t", schemas=FULL), drop],
        [task("b.join", "SELECT tax FROM t JOIN v USING (id)"), drop],
        [task("m.copy", READ), task("m.drop", DROP, "copy")],
        [read, task("m.drop", f"{DROP}; ALTER TABLE t ADD COLUMN tax bigint")],
        [read, task("m.drop", f"{DROP}; ALTER TABLE t RENAME COLUMN new_tax TO tax")],
        [read, drop, task("m.add", "ALTER TABLE t ADD COLUMN tax bigint", "drop")],
        [read, drop, task("m.python", None, "drop")],
        [read, drop, task("c.rebuild", "CREATE TABLE t AS SELECT id, tax FROM s")],
        [read, task("m.drop", "ALTER TABLE u DROP COLUMN tax; ALTER TABLE t DROP CONSTRAINT tax")],
    ],
)
def test_a_new_alter_breaks_nothing(codes, now):
    assert codes([read], now) == []


def test_an_old_alter_proves_nothing(codes):
    assert codes([drop], [read, drop]) == []


@pytest.mark.parametrize(
    ("sql", "others", "is_broken"),
    [
        (READ, [], True),
        ("SELECT tax FROM t JOIN u USING (id)", [], True),
        (READ, [task("c.load", "INSERT INTO t (id) VALUES (1)")], True),
        (READ, [task("c.add", "ALTER TABLE t ADD COLUMN tax int")], False),
        ("INSERT INTO r SELECT * FROM t", [], False),
        (USE, [], False),
    ],
)
def test_a_column_leaves_the_definitions(codes, sql, others, is_broken):
    before, now = (defined(sql, schemas) for schemas in (FULL, SHORT))
    assert codes([before], [now, *others]) == ["undefined_column"] * is_broken
