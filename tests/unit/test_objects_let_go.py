"""No patch, note or snapshot keeps an object of the task's alive."""

import collections
import contextlib
import dataclasses
import enum
import gc
import sqlite3
import threading
import types
import weakref
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy
from integration_support import codes, end, read_path

from lineage_compat import report
from lineage_compat._extract.extraction import all_patches
from lineage_compat.integrations import (
    HookSnapshot,
    Integration,
    Watch,
)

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
