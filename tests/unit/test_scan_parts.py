"""The parts of a scan that need no Airflow."""

import json
import os

import pytest

from lineage_compat._scan import given
from lineage_compat._scan.child.marked import with_values
from lineage_compat._scan.child.unknowns import Unknown, labelled
from lineage_compat._scan.child.ways import MOST_WAYS, Origin, explore
from lineage_compat._scan.request import ScanError

X = Unknown(Origin("the Variable x", "x", ""))
LIMIT = 7
SCHEMAS = {"envs": {"prod": "mart", "test": "trial"}}


@pytest.fixture(autouse=True)
def none_inherited(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AIRFLOW_")]:
        monkeypatch.delenv(name)


def by_size():
    size = int(X)
    return "a" if size < -5 else "b"


def results(code):
    explored = explore(lambda: (code(), None))
    return None if explored.is_blind else {labelled(f"{t.result}"[:]) for t in explored.tries}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (lambda: "a" if X else "b", {"a", "b"}),
        (lambda: "a" if X.lower() in ("true", "1") else "b", {"a", "b"}),
        (lambda: "a" if X in {"p", "q"} else "b", {"a", "b"}),
        (lambda: "a" if X["size"] > 5 else "b", {"a", "b"}),
        (lambda: "a" if "p" in X else "b", {"a", "b"}),
        (lambda: (X == "p") and (X == "q"), {"False"}),
        (lambda: SCHEMAS["envs"].get(X, "other"), {"mart", "trial", "other"}),
        (lambda: len({X: 1}), {"1"}),
        (lambda: [f"{a}.{b}" for a, b in X.items()][0], {"<x.key>.<x.value>"}),  # noqa: RUF015
        (lambda: ",".join(X), {"<x.0>"}),
        (lambda: dict(SCHEMAS).get("envs").copy().get(X), None),
        (lambda: "a" if int(X) > 100 else "b", {"a", "b"}),
        (lambda: "a" if float(X) * 2 >= 10 * LIMIT else "b", {"a", "b"}),
        (lambda: "a" if len(X) == LIMIT else "b", {"a", "b"}),
        (lambda: "a" if int(X) > sum([LIMIT]) else "b", None),
        (lambda: "a" if X.get("full") is True else "b", {"a", "b"}),
        (lambda: "a" if X.get("schema") is None else "b", {"a", "b"}),
        (lambda: by_size(), {"a", "b"}),
        (lambda: {**SCHEMAS, **X}["envs"], None),
    ],
)
def test_each_way_is_tried_or_nothing_is_claimed(code, expected):
    assert results(code) == expected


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
