"""Watched calls, the budget and the merging of sources, with no Airflow."""

import asyncio
import collections
import contextlib
import dataclasses
import enum
import gc
import importlib.metadata
import sqlite3
import sys
import threading
import time
import tracemalloc
import types
import weakref
from datetime import datetime, timedelta, timezone
from pathlib import Path

import attrs
import pytest
import sqlalchemy

from lineage_compat import Dataset, Edge, Lineage, Options, Problem, Query, Run, State, Task, report
from lineage_compat._config import packages
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._extract.extraction import Extraction, all_patches
from lineage_compat._integrations.activity import MAX_SQL_NOTES, set_current_attempt
from lineage_compat._integrations.registry import GROUP, registry
from lineage_compat._model.codec import decode, encode
from lineage_compat._safety import patching
from lineage_compat.integrations import (
    HookSnapshot,
    Integration,
    OperatorView,
    Watch,
    sql_watch,
    to_dataset,
)

LIBRARY = """
class Hook:
    conn_name_attr = "conn_id"

    def __init__(self, conn_id="shop"):
        self.conn_id = conn_id

    def run(self, sql, parameters=None):
        if "fails" in sql:
            raise ValueError("no")

    def get_first(self, sql):
        self.run("SELECT 1 FROM inner_detail")

class Loader:
    pass

def save(frame, path):
    return "saved"

async def upload(path):
    return 1 / path.count("good")
"""


class Loader:
    """An operator that no integration knows."""


def note_path(call):
    return {"path": call.arguments["path"]}


def read_path(note, _context):
    return Lineage(outputs=[to_dataset(note["path"])])


TOY = Integration(
    name="toy",
    operators={
        "toy:Loader": lambda op, context: context.analyze(context.database("shop"), op.field("sql"))
    },
    watches=[
        Watch("toy:save", note_path, read_path),
        Watch("toy:upload", note_path, read_path),
        sql_watch("toy:Hook.run"),
        sql_watch("toy:Hook.get_first"),
    ],
)


@pytest.fixture
def install(monkeypatch):
    """Installs integrations as entry points would, and gives a library for them to watch."""

    def install(**integrations):
        toy = types.ModuleType("toy")
        exec(LIBRARY, vars(toy))
        vars(toy).update(integrations)
        monkeypatch.setitem(sys.modules, "toy", toy)
        points = [importlib.metadata.EntryPoint(n, f"toy:{n}", GROUP) for n in integrations]
        monkeypatch.setattr(packages, "entry_points", lambda group: points * (group == GROUP))
        registry.cache_clear()
        return toy

    yield install
    set_current_attempt(None)
    patching.undo_all()
    registry.cache_clear()


@pytest.fixture
def toy(install):
    return install(TOY=TOY)


@pytest.fixture
def attempt(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id INTEGER, note TEXT)")
    fields = dict.fromkeys(["port", "schema", "login", "password", "extra"])
    connection = types.SimpleNamespace(
        conn_id="shop", conn_type="sqlite", host=str(tmp_path / "shop.db"), **fields
    )

    def start(operator=None, limit=None, end_date=None, **options):
        runtime = AirflowRuntime(
            version="3.3.0",
            setting=lambda section, key: None,
            airflow_connection={"shop": connection}.__getitem__,
            variable={}.__getitem__,
            secret_patterns=tuple,
            seconds_after_task=lambda: limit,
        )
        task = Task(dag_id="d", task_id="t", run_id="r", operator="Toy", end_date=end_date)
        run = Run(dag_id="d", run_id="r")
        view = OperatorView(operator or Loader(), task, run, {}, None, True, False)
        extraction = Extraction(runtime, Options(**{"extraction_timeout": 60, **options}), view)
        extraction.watch()
        return extraction

    start.connection = connection
    return start


def end(extraction, state=State.succeeded, **plugins):
    extraction.stop_watching()
    return extraction.at_end(state, plugins, None, lambda lineage: None).lineage


def names(datasets):
    return [dataset.name for dataset in datasets]


def codes(lineage):
    return [problem.code for problem in lineage.problems]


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


ALIVE = weakref.WeakSet()


class Held:
    """Stands for a connection, a cursor, a row or a frame."""

    conn_name_attr = "conn_id"
    conn_id = "shop"
    dialect = types.SimpleNamespace(name="sqlite", driver="pysqlite")
    url = sqlalchemy.engine.make_url("sqlite://")

    def __init__(self):
        ALIVE.add(self)

    @property
    def dbapi_connection(self):
        return self


@contextlib.contextmanager
def collector_off():
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


ARGUMENTS = {
    "plain": lambda: {"sql": "SELECT 1", "table": "t", "uri": "s3://a/b", "configuration": {}},
    "objects": lambda: {name: Held() for name in ("sql", "table", "uri", "configuration")},
    "nested": lambda: {
        "sql": [Held()],
        "configuration": {"query": {"query": "SELECT 1", "labels": Held()}},
        **{name: {"key": [Held()]} for name in ("asset_kwargs", "dataset_kwargs", "query_context")},
    },
}


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("shape", ARGUMENTS)
def test_no_patch_keeps_anything_of_the_tasks_alive(install, attempt, shape, fails):
    install()
    extraction = attempt()
    patches = all_patches(extraction._context.runtime)
    assert len(patches) > 50

    def original(self, *args, **kwargs):
        if fails:
            raise ValueError("the task's own error")
        return Held()

    def call(patch):
        instance = Held()
        instance.conn, instance.rows = Held(), [Held()]
        arguments = {"context": Held(), "parameters": [Held()], "rows": [(Held(),)]}
        arguments.update(ARGUMENTS[shape]())
        with contextlib.suppress(ValueError):
            if patch.makes_method:
                patch.wrapper(original)(instance, **arguments)
            else:
                patch.wrapper(types.MethodType(original, instance), instance, (), arguments)

    with collector_off():
        for patch in patches:
            call(patch)
            assert not ALIVE, patch.attribute
    assert fails or extraction._activity.calls


def test_report_keeps_nothing_alive_even_of_a_wrong_call(install, attempt):
    install()
    extraction = attempt()
    with collector_off():
        frame = Held()
        alive = weakref.ref(frame)
        report(inputs=[frame], outputs=frame, edges=[frame])
        del frame
        assert alive() is None
    assert set(codes(end(extraction))) == {"unreadable_declaration"}


def test_the_operator_is_let_go_at_the_end(install, attempt):
    install()
    with collector_off():
        operator = Held()
        alive = weakref.ref(operator)
        extraction = attempt(operator)
        end(extraction)
        del operator, extraction
        assert alive() is None


def test_a_note_that_holds_an_object_is_a_problem(install, attempt):
    careless = Watch("toy:save", lambda call: dict(call.arguments), read_path)
    toy = install(CARELESS=Integration(name="careless", watches=[careless]))
    extraction = attempt()
    assert toy.save(Held(), "/data/a.csv") == "saved"
    lineage = end(extraction)
    assert (codes(lineage), lineage.unknown) == (["source_failed"], True)
    assert "holds a Held" in lineage.problems[0].message


def test_a_snapshot_makes_a_new_hook_with_the_settings_and_none_of_the_objects(toy, attempt):
    hook = toy.Hook()
    hook.options, hook.conn, hook.rows = {"ssl": True}, Held(), list(range(10_000))
    hook._connection = attempt.connection
    snapshot = HookSnapshot.of(hook)
    del hook.conn
    new = snapshot.new_hook()
    assert (new.conn_id, new.options, new.conn, new.rows) == ("shop", {"ssl": True}, None, None)
    assert new._connection is not hook._connection
    assert new._connection.host == hook._connection.host


Stage = enum.Enum("Stage", ["test", "live"])
Tenant = dataclasses.make_dataclass("Tenant", ["name", "stage"])
Address = collections.namedtuple("Address", ["host", "port"])


@pytest.mark.parametrize(
    "value",
    [Stage.live, Tenant("a", [Stage.live]), Address("db", 1), Path("/a"), {1}, timedelta(1), len],
    ids=lambda value: type(value).__name__,
)
def test_a_new_hooks_settings_have_their_own_types(toy, value):
    hook = toy.Hook()
    hook.setting = value
    new = HookSnapshot.of(hook).new_hook()
    assert (type(new.setting), new.setting) == (type(value), value)


def test_a_new_hook_shares_what_still_lives_but_no_connection_or_lock(toy):
    hook, vault = toy.Hook(), Held()
    hook.vault, hook.lock, hook.tenant = vault, threading.Lock(), Tenant("a", None)
    hook.nested, hook.payload = Tenant("a", Held()), "x" * 1_000_000
    hook.conn = sqlite3.connect(":memory:", factory=Connection)
    with contextlib.closing(hook.conn), hook.lock, collector_off():
        snapshot = HookSnapshot.of(hook)
        hook.tenant.name = "changed later"
        del hook.nested
        new = snapshot.new_hook()
        assert not new.lock.locked()
    assert (new.vault, new.tenant.name) == (vault, "a")
    assert (new.conn, new.nested, new.payload) == (None, None, None)


class Connection(sqlite3.Connection):
    """Unlike its base, it can be weakly referred to."""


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


ORDERS, TOTALS = Dataset("dwh://a", "orders"), Dataset("dwh://a", "totals")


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
