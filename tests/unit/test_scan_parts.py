"""The parts of a scan that need no Airflow."""

import json
import os

import pytest

from lineage_compat._scan import given
from lineage_compat._scan.child.marked import with_values
from lineage_compat._scan.child.rewriting import compiled
from lineage_compat._scan.child.unknowns import Unknown, labelled
from lineage_compat._scan.child.ways import MOST_WAYS, Origin, explore
from lineage_compat._scan.request import ScanError

X = Unknown(Origin("the Variable x", "x", ""))
PRELUDE = """
from __future__ import annotations
import math, os
LIMIT = 7
SCHEMAS = {"envs": {"prod": "mart", "test": "trial"}}
DATABASES, SIZES = {"db_prod": "a", "other": "c"}, {50: "a"}
def above(number: list[int], limit): return "a" if number > limit else "b"
def unset(value): return "a" if value is None else "b"
def matched(text):
    match text:
        case "db_prod": return "a"
    return "b"
"""
BOTH = {"a", "b"}


@pytest.fixture(autouse=True)
def none_inherited(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AIRFLOW_")]:
        monkeypatch.delenv(name)


def results(expression, file):
    file.write_text(f"{PRELUDE}result = {expression}")
    code = compiled(str(file), file.read_bytes())

    def attempt():
        names = {"X": X}
        exec(code, names)
        return names["result"], None

    explored = explore(attempt)
    return None if explored.is_blind else {labelled(str(t.result)) for t in explored.tries}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        *(
            (f"'a' if {condition} else 'b'", BOTH)
            for condition in (
                *("X", "X.lower() in ('true', '1')", "X in {'p', 'q'}", "X['size'] > 5"),
                *("'p' in X", "int(X) > 100", "int(X) < -5", "float(X) * 2 >= 10 * LIMIT"),
                *("len(X) == LIMIT", "int(X) > sum([LIMIT])", "int(X) in {50, 60}"),
                *("math.ceil(int(float(X)) * 1.5) == 99", "X.get('full') is True"),
                *("f'db_{X}' == 'db_prod'", "'db_prod' != 'db_' + X", "'prod' in 'db_%s' % X"),
                *("'db_{}'.format(X).upper() in ('DB_PROD', 'c')", "'db_prod' in [f'db_{X}']"),
                *("f'db_{X}'.startswith('db_p')", "f'{X}.{X.b}'.endswith(('.a', '.b'))"),
                *("f'{X}-01' > '2024-06'", "'STAGE' in os.environ.copy()"),
                "dict(os.environ).get('STAGE') == 'prod'",
            )
        ),
        *(
            (f"'a' if {condition} else 'b'", {"b"})
            for condition in (
                *("X == 'p' and X == 'q'", "f'db_{X}' == 'other'", "f'{X}.sql'.endswith('.py')"),
                *("X == 'test' and f'db_{X}' == 'db_prod'", "'FROM' not in f'FROM {X}'"),
                *("X.get('schema', 'mart') is None", "{'HOME': 'a'}.get('STAGE')"),
            )
        ),
        *((call, BOTH) for call in ("above(int(X), 100)", "unset(X.schema)", "matched(f'db_{X}')")),
        ("DATABASES.get(f'db_{X}', 'b')", BOTH),
        ("SIZES.get(int(X), 'b')", BOTH),
        ("SCHEMAS['envs'].get(X, 'other')", {"mart", "trial", "other"}),
        ("len({X: 1})", {"1"}),
        ("[f'{a}.{b}' for a, b in X.items()][0]", {"<x.key>.<x.value>"}),
        ("','.join(X)", {"<x.0>"}),
        ("os.environ.copy().get('STAGE', 'dev')", {"<STAGE>"}),
        ("{**os.environ, 'OWN': 'a'}['OWN'] + {**os.environ}['STAGE']", {"a<STAGE>"}),
        ("above.__annotations__['number']", {"list[int]"}),
        ("dict(SCHEMAS).get('envs').copy().get(X)", None),
        ("{**SCHEMAS, **X}['envs']", None),
    ],
)
def test_each_way_is_tried_or_nothing_is_claimed(expression, expected, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_CONFIG", "airflow.cfg")
    monkeypatch.delenv("STAGE", raising=False)
    assert results(expression, tmp_path / "dag.py") == expected


def test_a_long_chain_of_operators_still_compiles():
    names = {}
    exec(compiled("dag.py", b"a = 0\nb = " + b" >> ".join([b"a"] * 1200)), names)
    assert names["b"] == 0


def test_an_unknown_number_uses_up_no_ways():
    assert explore(lambda: ([int(X), *(bool(X[n]) for n in range(4))], None)).is_whole


@pytest.mark.parametrize(
    ("error", "is_blind"),
    [("ValueError: no such stage", False), ("ModuleNotFoundError: No module named 'prod'", True)],
)
def test_a_way_that_may_work_on_a_worker_is_not_passed_over(error, is_blind):
    assert explore(lambda: (None, error if X == "prod" else None)).is_blind == is_blind


def test_many_flags_are_each_tried_within_the_bound():
    few = explore(lambda: ([bool(X[n]) for n in range(8)], None))
    assert (len(few.tries), few.is_whole, few.is_blind) == (MOST_WAYS, False, False)
    assert explore(lambda: ([bool(X[n]) for n in range(40)], None)).is_blind


@pytest.mark.parametrize(
    ("sql", "is_a_value"),
    [
        *((f"SELECT a FROM t WHERE {c}", True) for c in ("a >= ?", "a IN ?", "a IN (1, ?)")),
        *((f"SELECT a FROM t WHERE {c}", True) for c in ("a = 'it''s ?'", "a < b - ? /* ? */")),
        ("INSERT INTO t VALUES (1, ?), (?, 2)", True),
        ("SELECT a * ? FROM t LIMIT ? OFFSET ?", True),
        *((f"SELECT a FROM t WHERE {c}", False) for c in ("?", "a = 1 AND ?", "a = ?.b")),
        ("SELECT a FROM t WHERE a IN (SELECT b, ? FROM u)", False),
        ("SELECT * ? FROM t", False),
        ("SELECT a FROM t ?", False),
        ("SELECT a FROM acme-?.d.t", False),
        ("SET search_path = ?", False),
    ],
)
def test_the_place_of_a_marker(sql, is_a_value):
    assert (with_values(sql.replace("?", X))[1] == []) == is_a_value


FIELDS = {"conn_type": "postgres", "host": "db", "schema": "shop", "password": "hunter2"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", json.dumps({"pg": {**FIELDS, "extra": '{"sslpassword": "hunter2"}'}}, indent=2)),
        ("c.YAML", "pg:\n  conn_type: postgres\n  host: db\n  schema: shop\n  password: hunter2\n"),
        ("c.env", "# ours\n\npg=postgres://me:hunter2@db/shop?api_key=hunter2\n"),
        ("c.env", f"PG={json.dumps(FIELDS)}\n"),
        ("c.env", "airflow_conn_pg=Postgres://me:hunter2@db/shop\n"),
        (".env", "TOKEN=x\nexport AIRFLOW_CONN_PG = 'postgres://me:hunter2@db/shop' \n"),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_connections_are_read_without_their_secrets(name, text, saved, tmp_path):
    if name.endswith("YAML"):
        pytest.importorskip("yaml")
    (tmp_path / name).write_text(saved(text), "utf-8", newline="")
    ((key, found),) = given.read_connections([tmp_path / name]).items()
    assert (key, found.conn_type, found.host, found.schema) == ("PG", "postgres", "db", "shop")
    assert "hunter2" not in f"{found.password} {found.extra}"


def test_secrets_in_hosts_key_files_and_variables(monkeypatch, tmp_path):
    key_file = json.dumps({"project_id": "acme", "private_key": "hunter2"})
    fields = {"host": "jdbc:sqlserver://db;password=hunter2", "extra": {"keyfile_dict": key_file}}
    settings = {"schema": "mart", "api": {"token": "hunter2"}}
    (tmp_path / "c.json").write_text(json.dumps({"a": fields}))
    (tmp_path / "v.json").write_text(json.dumps({"db_password": "hunter2", "settings": settings}))
    monkeypatch.setenv("AIRFLOW_VAR_PAGER", "hunter2")
    found = given.read_connections([tmp_path / "c.json"])["A"]
    variables = given.read_variables([tmp_path / "v.json"])
    assert found.extra == {"keyfile_dict": {"project_id": "acme"}}
    assert json.loads(variables["SETTINGS"])["schema"] == "mart"
    assert "hunter2" not in f"{found.host} {variables}"


def test_only_the_host_of_a_web_service_is_inherited(monkeypatch):
    fields = {"host": "https://chat.example.com/hooks/hunter2", "login": "hunter2"}
    fields.update(conn_type="http", extra={"X-Acme": "hunter2"})
    monkeypatch.setenv("AIRFLOW_CONN_CHAT", json.dumps(fields))
    found = given.read_connections([])["CHAT"]
    assert found.host.startswith("https://chat.example.com/")
    assert "hunter2" not in f"{found.host} {found.login} {found.extra}"


@pytest.mark.parametrize("text", ["[1]", '{"pg": "hunter2"}', '{"pg": hunter2', '{"pg": 5}'])
def test_a_bad_file_is_named_and_never_quoted(text, tmp_path):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(ScanError, match=r"c\.json") as raised:
        given.read_connections([tmp_path / "c.json"])
    assert "hunter2" not in str(raised.value)
