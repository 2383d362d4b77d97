"""A toy library and its integration, and an attempt that needs no Airflow."""

import contextlib
import importlib.metadata
import sqlite3
import sys
import types

import pytest

from lineage_compat import Dataset, Lineage, Options, Run, State, Task
from lineage_compat._config import packages
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._extract.extraction import Extraction
from lineage_compat._integrations.activity import set_current_attempt
from lineage_compat._integrations.registry import GROUP, registry
from lineage_compat._safety import patching
from lineage_compat.integrations import (
    Integration,
    OperatorView,
    Watch,
    sql_watch,
    to_dataset,
)

ORDERS, TOTALS = Dataset("dwh://a", "orders"), Dataset("dwh://a", "totals")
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


def module(monkeypatch, name, source=""):
    made = types.ModuleType(name)
    exec(source, vars(made))
    monkeypatch.setitem(sys.modules, name, made)
    return made


def subjects(watched):
    assert watched.lineage.complete == (not watched.lineage.problems)
    assert {problem.code for problem in watched.lineage.problems} <= {"unobserved"}
    return [problem.subject for problem in watched.lineage.problems]
