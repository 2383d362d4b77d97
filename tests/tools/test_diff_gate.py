"""`diff` as a gate: what it can't confirm, what is accepted, and an upgrade in place."""

from pathlib import Path

import pytest
from impact_support import operator, parsed, with_lineage
from tools_support import HOSTILE, day, store

from lineage_compat import Problem, TaskOutline
from lineage_compat.testing import dag_event, task_event

FILE = Path("accepted.txt")
LOAD = "INSERT INTO b (n) SELECT qty FROM a"


@pytest.fixture
def diff(cli, tmp_path_factory):
    def run(old, new, *options):
        sides = (store(tmp_path_factory.mktemp("side"), *events) for events in (old, new))
        return cli("diff", *sides, *options)

    return run


def kinds(answer, part="differences"):
    return [finding["kind"] for finding in answer.json[part]]


def blind(code="unobserved", subject="the program perl", **fields):
    return task_event("d.t", problems=[Problem(code=code, message="", subject=subject)], **fields)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (blind(), blind(), "unknown_on_both"),
        (blind(inputs="a"), blind(inputs="a"), "unknown_on_both"),
        (task_event("d.t", unknown=True), task_event("d.t", unknown=True), "unknown_on_both"),
        (task_event("d.t", inputs="a"), blind(inputs="a"), "unknown_on_one"),
        (task_event("d.t", inputs="a"), blind("procedure_call"), "unconfirmed"),
        (blind("dynamic_sql"), task_event("d.t", inputs="a"), "unconfirmed"),
        (
            operator("d.t", LOAD),
            operator("d.t", "INSERT INTO b (n) SELECT * FROM a"),
            "unconfirmed",
        ),
    ],
)
def test_what_a_side_cant_see_is_unconfirmed(diff, old, new, expected):
    answer = diff([old], [new], "--json")
    assert (answer.status, kinds(answer)) == (1, [expected])


def test_a_task_that_left_no_event_on_either_side(diff):
    outlines = TaskOutline(task_id="excluded"), TaskOutline(task_id="join", is_noop=True)
    events = [
        dag_event("d", "started", tasks=outlines),
        dag_event("d", results={"excluded": "success", "join": "success"}),
    ]
    assert diff(events, events).out.splitlines()[::3] == [
        "d.excluded",
        "1 unconfirmed (2 tasks on both sides).",
    ]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([task_event("d.t", "failed")], ["failed_on_both"]),
        ([task_event("d.t", "failed", inputs="a")], ["failed_on_both"]),
        (
            [task_event("d.t", map_index=0), task_event("d.t", "failed", map_index=1)],
            ["failed_on_both"],
        ),
        ([dag_event("d", "failed", results={"t": "upstream_failed"})], ["failed_on_both"]),
        ([dag_event("d", results={"t": "skipped"})], []),
    ],
)
def test_to_fail_on_both_sides_confirms_nothing(diff, events, expected):
    answer = diff(events, events, "--json")
    assert (answer.status, kinds(answer)) == (len(expected), expected)


def test_a_views_definition(diff):
    def reading(definition):
        return [with_lineage("d.t", parsed("SELECT n FROM v", "operator", definitions=definition))]

    old, new = (reading(f"CREATE VIEW v AS SELECT {name} AS n FROM a") for name in "xy")
    assert kinds(diff(old, new, "--json")) == ["view_lost_edge", "view_new_edge"]
    assert diff(reading(()), new).status == 0


@pytest.mark.parametrize(
    ("old", "new", "is_noted"),
    [
        ("SELECT qty * 2 FROM a", "SELECT qty * 3 FROM a", True),
        ("SELECT sum(qty) FROM a", "SELECT avg(qty) FROM a", True),
        (
            "SELECT x FROM (SELECT qty + 1 x FROM a) q",
            "SELECT x FROM (SELECT qty - 1 x FROM a) q",
            True,
        ),
        ("SELECT qty * 2 FROM a", "select\n  (o.QTY*2) as n -- twice\nfrom a o", False),
        ("SELECT at - '2025-03-01' FROM a", "SELECT at - '2025-03-02' FROM a", False),
        ("SELECT qty || 'x' FROM a", "SELECT qty || '***' FROM a", False),
        ("SELECT qty * 2 FROM a", "SELECT price * 3 FROM a", False),
    ],
)
def test_an_expression_that_changed_gets_a_note(diff, old, new, is_noted):
    sides = ([operator("d.t", f"INSERT INTO b (n) {query}")] for query in (old, new))
    answer = diff(*sides, "--json")
    assert kinds(answer, "notes") == ["changed_expression"] * is_noted
    assert answer.status == ("price" in new)


def test_an_upgrade_in_place(cli, home):
    def run(on_day, column):
        sql = f"CREATE TABLE b_2025030{on_day} AS SELECT {column} AS n FROM a"
        return operator("d.t", sql, on_day)

    store(home, run(1, "qty"), run(2, "units"), run(3, "qty"))
    assert cli("diff", home, "--until=2025-03-02", "--since=2025-03-03").status == 0
    for options in (["--since=2025-03-03"], [home, "--until=2025-03-03"]):
        assert kinds(cli("diff", home, *options, "--json")) == ["lost_edge", "new_edge"]
    assert "overlap" in cli("diff", home, "--until=2025-03-03", "--since=2025-03-02").err
    assert "--since" in cli("diff", home, "--since=2026-01-01").err
    assert "give its time with --since" in cli("diff", home).err


def reads(*names, on_day=1, task="d.t"):
    return [task_event(task, inputs=["a", *names], logical_date=day(on_day))]


def test_an_accepted_difference_passes_on_any_day_and_no_other_does(diff):
    accepted = "--accepted", FILE
    assert "--accept-all" in diff(reads(), reads("x"), *accepted).err
    assert diff(reads(), reads("x_20250301", HOSTILE), *accepted, "--accept-all").status == 0
    later = diff(reads(on_day=20), reads("x_20250320", HOSTILE, on_day=20), *accepted)
    assert (later.status, later.out) == (0, "No differences (1 task on both sides, 2 accepted).\n")
    for old, new in (([], ["y_20250301"]), (["x_20250301"], []), ([], ["x_20240101"])):
        assert diff(reads(*old), reads(*new), *accepted).status == 1


def test_accepting_one_blind_spot_accepts_no_other(diff):
    assert diff([blind()], [blind()], "--accepted", FILE, "--accept-all").status == 0
    other = [blind(subject="the program ruby")]
    assert diff(other, other, "--accepted", FILE).status == 1


def test_stale_entries_are_reported_and_comments_are_kept(diff):
    old, both = reads() + reads(task="e.t"), reads("x") + reads("y", task="e.t")
    diff(old, both, "--accepted", FILE, "--accept-all")
    *_, of_d, of_e = FILE.read_text().splitlines()
    of_check = "check:0123456789ab d.t: something"
    text = f"# Ours\n\n# Agreed\n  {of_d}  \n# Gone soon\n{of_e}\n\n{of_check}"
    FILE.write_text(text, "utf-8-sig", newline="\r\n")
    new = reads("x") + reads(task="e.t")
    answer = diff(old, new, "--accepted", FILE, "--markdown", "pr.md")
    assert answer.status == 0
    assert of_e in answer.out
    assert of_e in Path("pr.md").read_text("utf-8")
    assert diff(old, new, "--accepted", FILE, "--dag=d", "--json").json["stale_entries"] == []
    diff(old, new, "--accepted", FILE, "--accept-all")
    assert FILE.read_text() == f"# Ours\n\n# Agreed\n  {of_d}  \n\n{of_check}\n"


def test_a_line_that_is_no_entry_is_refused(diff):
    FILE.write_text("# fine\n<<<<<<< HEAD\n")
    answer = diff(reads(), reads("x"), "--accepted", FILE, "--accept-all")
    assert (answer.status, FILE.read_text()) == (2, "# fine\n<<<<<<< HEAD\n")
    assert "line 2" in answer.err


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("SELECT min(x) FROM a", "SELECT min(y) FROM a", ["no longer reads a.x", "now reads a.y"]),
        ("UPDATE a SET x = 1, y = 2", "UPDATE a SET x = 1", ["no longer writes a.y"]),
        ("INSERT INTO o SELECT x FROM a", "INSERT INTO o SELECT x, y FROM a", ["now reads a.y"]),
        ("SELECT x, y FROM a", "SELECT Y, X FROM a", []),
        ("SELECT x FROM a", "SELECT * FROM a", []),
    ],
)
def test_columns_that_have_no_edge(diff, old, new, expected):
    answer = diff([operator("d.t", old)], [operator("d.t", new)], "--json")
    assert [finding["message"] for finding in answer.json["differences"]] == expected


def test_columns_of_one_name_that_change_places(diff):
    old, new, same = (
        [operator("d.t", f"INSERT INTO o (n) SELECT {text}")]
        for text in ("a.x - b.x FROM a, b", "b.x - a.x FROM a, b", "p.x - q.x FROM a p, b q")
    )
    assert kinds(diff(old, new, "--json"), "notes") == ["changed_expression"]
    assert kinds(diff(old, same, "--json"), "notes") == []
