"""What `review` says of a change."""

import re
from pathlib import Path

import pytest
from review_support import (  # noqa: F401
    DAGS,
    TOTALS,
    WITHOUT_TAX,
    affected,
    breaks,
    changes,
    commit,
    git,
    put,
    repository,
    review,
    write,
)

OF_TAX = {"finance": True, "legal": True}
ALL = dict.fromkeys(["finance", "legal", "old", "ops"], True)
MAY_ALL = dict.fromkeys(ALL, False)
CREATE = "CREATE TABLE totals AS "
FILTERED = f"{TOTALS} WHERE state = 'paid'"
NESTED = TOTALS.replace("sales", "(SELECT id, price + 1 AS cost FROM sales) s")
UNION = f"{TOTALS} UNION SELECT id, cost * 5, cost FROM more"
GROUPED = f"{CREATE}SELECT id / 10 AS id, sum(a) AS tax, sum(b) AS cost FROM sales GROUP BY 1"
DISTINCT = TOTALS.replace("SELECT", "SELECT DISTINCT")
TWO = f"{TOTALS}; DELETE FROM log WHERE id > 1"
DEFINED = "CREATE TABLE totals (id int, tax int, cost int)"


def with_more(sql):
    return sql.replace("AS tax,", "AS tax, 1 AS one,")


def test_only_what_the_change_brings_is_a_break(cli):
    write("sales.totals", WITHOUT_TAX)
    answer = review(cli)
    assert (answer.status, breaks(answer)) == (1, [("missing_column", "report")])
    assert answer.json["breaks"][0]["file"] == "etl/dags/finance.py"
    assert changes(answer) == ["totals no longer makes the column tax of totals"]
    assert affected(answer) == OF_TAX
    assert answer.json["affected"][1]["owners"] == ["@legal"]
    assert "affected: `@finance`, `@legal`\n" in cli("review", DAGS, "--markdown").out
    assert review(cli, "--accepted", "ok.txt", "--accept-all").status == 0


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (TOTALS, f"-- Why.\n{TOTALS.lower()}", {}),
        (FILTERED, FILTERED.replace("WHERE ", "s WHERE s."), {}),
        (TOTALS, with_more(TOTALS), {}),
        (TOTALS, TOTALS.replace("* 2", "* 3"), OF_TAX),
        (TOTALS, TOTALS.replace("cost * 2", "(cost * 2)::text"), OF_TAX),
        (DEFINED, DEFINED.replace("tax int", "tax text"), OF_TAX),
        (DEFINED, DEFINED.replace("id int", "id int, note text"), {}),
        (TOTALS, f"{TOTALS} LIMIT 5", ALL),
        (FILTERED, FILTERED.replace("paid", "open"), ALL),
        (TOTALS, f"{TOTALS}; ANALYZE totals", MAY_ALL),
        (TWO, TWO.replace("> 1", "> 2"), {}),
        (NESTED, NESTED.replace("+ 1", "+ 2"), {"ops": True, "finance": False, "legal": False}),
        (UNION, with_more(UNION).replace("* 5,", "* 6, 1,"), MAY_ALL),
        (UNION.replace("* 5", "* 5 AS a"), UNION.replace("* 5", "* 6 AS b"), MAY_ALL),
        (UNION, UNION.replace("UNION", "UNION ALL"), ALL),
        (GROUPED, GROUPED.replace("/ 10", "/ 100"), ALL),
        (DISTINCT, DISTINCT.replace("id,", "id, day,"), ALL),
        (TOTALS, with_more(TOTALS).replace("TABLE", "TABLE IF NOT EXISTS"), MAY_ALL),
    ],
)
def test_what_a_change_affects(cli, old, new, expected):
    if old != TOTALS:
        write("sales.totals", old)
        commit()
    write("sales.totals", new)
    answer = review(cli)
    assert (answer.status, affected(answer)) == (0, expected)
    assert not re.search("paid|open", answer.out)


def test_a_column_that_is_renamed_with_its_reader(cli):
    write("sales.totals", TOTALS.replace("tax", "vat"))
    assert changes(review(cli)) == ["totals column likely renamed from totals.tax to totals.vat"]
    write("finance.report", "INSERT INTO report (due) SELECT sum(vat) FROM totals")
    answer = review(cli)
    assert (answer.status, answer.json["affected"][0]["reads"]) == (0, ["totals.vat"])


def test_a_check_that_reads_another_column(cli):
    write("old.broken", "SELECT id FROM totals")
    assert "broken no longer reads totals.never_there" in changes(review(cli))


def test_a_renamed_task_affects_only_those_that_wait_for_it(cli):
    write("bi.wait", '-- waits_for=(TaskLink(dag_id="sales", task_id="totals"),)\nSELECT 1')
    write("go.start", '-- triggers=(TaskLink(dag_id="old"),)\nSELECT 2')
    commit()
    git("mv", DAGS / "sales.totals.sql", DAGS / "sales.build.sql")
    git("mv", DAGS / "old.broken.sql", DAGS / "older.broken.sql")
    answer = review(cli)
    assert breaks(answer) == [("missing_task", "wait"), ("missing_task", "start")]
    assert [c["kind"] for c in answer.json["changes"]] == ["renamed_task"] * 2
    assert [task["needs"] for task in answer.json["affected"]] == [["sales.totals"], ["old"]]


def test_a_removed_task(cli):
    (DAGS / "sales.totals.sql").unlink()
    answer = review(cli)
    assert (answer.status, affected(answer)) == (1, ALL)


def test_a_removed_outlet_may_start_a_dag_whose_assets_are_not_known(cli):
    write("bi.refresh", '-- schedule="assets"\nSELECT 1')
    write("sales.totals", f'-- outlet="totals"\n{TOTALS}')
    commit()
    assert review(cli).json["not_seen"]["asset_dags"] == []
    write("sales.totals", TOTALS)
    assert review(cli).json["not_seen"]["asset_dags"] == ["bi"]


@pytest.mark.parametrize(
    ("now", "expected", "doubted"),
    [
        ({"sales.totals": TOTALS}, [("missing_outlet", "refresh")], []),
        ({"sales.totals": TOTALS, "sales.tell": '-- outlet="totals"\nSELECT 1'}, [], []),
        ({"sales.totals": f'-- planned={{"has_alias_outlet": True}}\n{TOTALS}'}, [], ["bi"]),
    ],
)
def test_a_removed_outlet_that_starts_a_dag(cli, now, expected, doubted):
    for dag_id, name in (("bi", "totals"), ("other", "from_outside")):
        plan = f'{{"schedule_assets": (Dataset("postgres://db:5432", "{name}"),)}}'
        write(f"{dag_id}.refresh", f'-- schedule="assets", planned={plan}\nSELECT 1')
    write("sales.totals", f'-- outlet="totals"\n{TOTALS}')
    commit()
    for name, sql in now.items():
        write(name, sql)
    answer = review(cli)
    assert (breaks(answer), answer.json["not_seen"]["asset_dags"]) == (expected, doubted)


def test_a_file_that_stops_loading(cli):
    put(DAGS / "sales.py", "raise")
    answer = review(cli)
    assert (breaks(answer), affected(answer)) == ([("failed_file", None)], MAY_ALL)
    assert answer.json["not_seen"]["failed_files"] == {
        "etl/dags/sales.py": f"Error in {DAGS.resolve()}/sales.py"
    }
    commit()
    answer = cli("review", DAGS, "--markdown")
    assert answer.status == 0
    assert answer.out.splitlines()[0].endswith("Not everything was seen")
    put(DAGS / "sales.py", "raise SystemExit")
    assert review(cli).status == 1


def test_a_review_in_which_nothing_loads_does_not_pass(cli):
    for dag_id in ("sales", *ALL):
        put(DAGS / f"{dag_id}.py", "raise")
    commit()
    assert review(cli).status == 1


@pytest.mark.parametrize(
    ("file", "text", "is_used"),
    [
        ("etl/dags/api.py", "from lib import client\nx = 2", True),
        ("etl/dags/api.py", "from lib import client  # Why.", False),
        ("src/lib/client.py", "x = 2", True),
        ("src/lib/paging.py", "x = 2", True),
        ("etl/include/fetch.sh", "exit 1", True),
        ("src/lib/other.py", "x = 2", False),
    ],
)
def test_a_python_task_may_change_with_what_its_file_uses(cli, file, text, is_used):
    write("api.fetch", '-- outputs=[Dataset("postgres://db:5432", "report")]\n')
    put(DAGS / "api.py", "from lib import client")
    put("src/lib/client.py", "from .paging import pages")
    put("src/lib/paging.py", "run('/opt/airflow/include/fetch.sh')")
    put("etl/include/fetch.sh", "exit 0")
    commit()
    put(file, text)
    answer = review(cli)
    assert [change["values"] for change in answer.json["changes"]] == [[file]] * is_used
    assert affected(answer) == ({"legal": False} if is_used else {})
    assert answer.json["not_seen"]["changed_files"] == []


def test_a_python_task_that_runs_after_the_change_may_be_affected(cli):
    write("sales.export", '-- after="totals"\n')
    write("sales.apart", "")
    write("bi.wait", '-- waits_for=(TaskLink(dag_id="sales", task_id="totals"),)\nSELECT 1')
    write("bi.refresh", '-- after="wait"\n')
    commit()
    write("sales.totals", WITHOUT_TAX)
    doubtful = [task["task_id"] for task in review(cli).json["affected"] if not task["sure"]]
    assert doubtful == ["refresh", "export"]


def test_a_task_that_only_the_new_side_sees(cli):
    write("sales.totals", "")
    commit()
    write("sales.totals", TOTALS)
    answer = review(cli)
    assert affected(answer) == MAY_ALL
    assert [change["kind"] for change in answer.json["changes"]].count("unconfirmed") == 1
    assert answer.json["not_seen"]["tasks"] == [{"dag_id": "sales", "task_id": "totals"}]


def test_an_argument_that_no_event_holds(cli):
    def call(arguments):
        put(DAGS / "finance.py", "\n" * 6 + f"Sql(task_id='report', {arguments})")

    call("parameters={'n': 1}")
    commit()
    call("parameters={'n': 2}")
    answer = review(cli)
    assert changes(answer) == ["report has other arguments: parameters"]
    assert affected(answer) == {"legal": False}
    call("parameters={'n': 1}, retries=3")
    assert changes(review(cli)) == []


def test_a_changed_file_with_no_effect_that_is_seen_is_named(cli):
    for name in ("etl/dags/settings.yaml", "etl/dags/README.md", "ddl/V2.sql", "web/app.py"):
        put(name, f"'{name}'")
    lines = cli("review", DAGS, "--annotations").out.splitlines()
    assert lines[1].endswith("not known: ddl/V2.sql, etl/dags/settings.yaml")
    assert lines[2] == "0 breaks, 0 tasks changed, 0 affected. Not everything was seen."
    assert lines[3].startswith("::warning ")


def test_names_stay_text(cli):
    name = "`@all <img src=x> [a](b) | %0A\n::warning::x ##[error]"
    write("x,y:z.@`b\n", "SELECT tax FROM totals")
    write("sales.totals", WITHOUT_TAX)
    write("x,y:z.a<b>", f'SELECT tax, "{name}" FROM totals')
    lines = cli("review", DAGS, "--annotations", "--markdown", "out.md").out.splitlines()
    commands = [line for line in lines if line.lstrip().startswith("::")]
    assert len(commands) == 4
    start = "::error file=etl/dags/x%2Cy%3Az.py,line=7,title=missing_column::"
    assert commands[2].startswith(start)
    assert "%250A" in commands[2]
    assert not any("##[" in line for line in lines if line not in commands)
    markdown = Path("out.md").read_text("utf-8")
    graph = re.search(r"(?s)```mermaid\n(.*?)```", markdown)
    assert "a#60;b#62;" in graph[1]
    outside = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown.replace(graph[0], ""))
    assert not set("@<[`") & set(outside)


def test_a_large_change_fits_in_a_comment(cli):
    for number in range(60):
        write(f"{'🙂' * 30}{number}.{'🙂' * 30}", "SELECT tax FROM totals")
    write("sales.totals", WITHOUT_TAX)
    markdown = cli("review", DAGS, "--markdown").out
    assert len(markdown.encode()) < 65_536
    assert "61 breaks" in markdown
    assert "The graph shows 19 of 62 links." in markdown
    assert "more. `--json`" in markdown.partition("#### Affected")[2]
