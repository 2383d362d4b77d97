"""A library that we do not watch makes a task incomplete, if the task's code reaches it."""

import contextlib
import pathlib
import sqlite3
import sys

import pytest
from integration_support import module, subjects

from lineage_compat._integrations.activity import current_attempt
from lineage_compat._safety import patching
from lineage_compat.testing import watching


def test_a_library_that_we_do_not_watch_counts_where_the_task_imports_it(tmp_path, monkeypatch):
    (tmp_path / "pyodbc.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pyodbc", raising=False)
    with watching() as watched:
        import pyodbc  # noqa: F401
    assert subjects(watched) == ["the library pyodbc"]
    with watching() as watched:
        pass
    del sys.modules["pyodbc"]
    assert subjects(watched) == []


HELPERS = """
import functools, pyodbc
def load(): pyodbc.connect()
def idle(): return idle.pyodbc
cached = functools.cache(load)
class Base:
    @property
    def connection(self): return pyodbc.connect()
class Loader(Base): pass
"""


def as_the_task(monkeypatch, source, **names):
    dag = module(monkeypatch, "dag_file")
    vars(dag).update(names)
    exec(compile(source, "/dags/dag_file.py", "exec"), vars(dag))
    with watching() as watched:
        current_attempt().operator._operator.python_callable = dag.task
    return subjects(watched)


@pytest.mark.parametrize("folder", ["/dags", "/venv/site-packages"])
@pytest.mark.parametrize(
    ("source", "is_used"),
    [
        ("def task(): acme.etl.load()", True),
        ("def task():\n    from acme.etl import load\n    load()", True),
        ("STEPS = {'a': acme.etl.load}\ndef task(name): STEPS[name]()", True),
        ("def task(step=acme.etl.cached): step()", True),
        ("loader = acme.etl.Loader()\ndef task(): loader.connection", True),
        ("def task(): acme.etl.idle()", False),
        ("import pyodbc\ndef task(settings): settings.pyodbc", False),
    ],
)
def test_a_library_counts_wherever_the_tasks_code_reaches_it(monkeypatch, folder, source, is_used):
    module(monkeypatch, "pyodbc")
    acme, etl = module(monkeypatch, "acme"), module(monkeypatch, "acme.etl")
    acme.etl = etl
    acme.__file__, etl.__file__ = (str(pathlib.Path(folder, "acme", n)) for n in ("x.py", "etl.py"))
    exec(compile(HELPERS, etl.__file__, "exec"), vars(etl))
    assert as_the_task(monkeypatch, source, acme=acme) == ["the library pyodbc"] * is_used


def test_a_drivers_method_that_was_bound_before_its_patch_is_named(monkeypatch):
    patching.undo_all()
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        early = connection.cursor().execute
        (subject,) = as_the_task(monkeypatch, "def task(): run('')", run=early)
        assert subject.startswith("the method Cursor.execute")
        assert as_the_task(monkeypatch, "def task(): pass", run=early) == []
        assert (
            as_the_task(monkeypatch, "def task(): run('')", run=connection.cursor().execute) == []
        )
