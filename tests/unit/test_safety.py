"""The guard, deadlines and patches."""

import asyncio
import copy
import inspect
import logging
import os
import pickle
import re
import signal
import sys
import threading
import time
import types

import pytest

from lineage_compat._airflow.dispatch import package_for
from lineage_compat._safety import deadline, guard, patching
from lineage_compat._safety.attributes import moment, peek
from lineage_compat._safety.deadline import Budget


def test_an_internal_error_is_logged_and_raised_only_under_test(monkeypatch, caplog):
    with pytest.raises(KeyError), guard.guarded("testing"):
        raise KeyError
    monkeypatch.delenv(guard.RAISE_ERRORS_VARIABLE)
    with guard.guarded("testing"):
        sys.exit(1)
    assert caplog.text.count("internal error while testing") == 2


def test_a_kill_that_arrives_inside_our_code_is_not_swallowed():
    def stop_the_task(number, frame):
        raise RuntimeError("Task received SIGTERM signal")

    earlier = signal.signal(signal.SIGTERM, stop_the_task)
    try:
        with pytest.raises(RuntimeError), guard.caught():
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, earlier)


def ask_airflow(call):
    return deadline.gateway(call, None, (), {})


def test_a_side_thread_reaches_airflow_only_through_the_main_thread():
    thread = deadline.SideThread()
    own, served = thread.run(lambda: (threading.get_ident(), ask_airflow(threading.get_ident)), 60)
    assert own != served == threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        thread.run(lambda: ask_airflow(lambda: 1 / 0), 60)
    thread.stop(print, 60)


def test_an_abandoned_thread_cannot_reach_airflow_and_still_cleans_up():
    thread, late, closed = deadline.SideThread(), threading.Event(), threading.Event()
    reached = []
    with pytest.raises(TimeoutError):
        thread.run(lambda: late.wait() and ask_airflow(lambda: reached.append(True)), 0.05)
    thread.stop(closed.set, 60)
    late.set()
    assert closed.wait(60)
    assert reached == []


def test_the_main_thread_is_not_interrupted_in_the_middle_of_a_request():
    answers = []

    def stalls():
        answers.append(ask_airflow(lambda: time.sleep(0.3) or "whole answer"))
        time.sleep(600)

    with pytest.raises(TimeoutError), deadline.interrupted_after(0.15):
        stalls()
    assert answers == ["whole answer"]


def test_a_deadline_gives_back_the_tasks_own_alarm():
    def timeout(number, frame):
        pass

    earlier = signal.signal(signal.SIGALRM, timeout)
    signal.setitimer(signal.ITIMER_REAL, 500)
    try:
        with deadline.interrupted_after(60):
            pass
        assert signal.getsignal(signal.SIGALRM) is timeout
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 400
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def test_patches_import_nothing_apply_once_tolerate_change_and_can_be_undone(tmp_path, monkeypatch):
    name = f"provider_{os.getpid()}"
    source = "class Base:\n def run(self): return 'run'\nclass Hook(Base): pass\n"
    (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    def shout(wrapped, instance, args, kwargs):
        return wrapped(*args, **kwargs) + "!"

    targets = [(name, "Hook.run"), (name, "Hook.gone"), (name, "Gone.run"), ("not_installed", "f")]
    patches = [patching.Patch(*target, shout) for target in targets]
    patching.apply(patches)
    patching.apply(patches)
    assert name not in sys.modules
    provider = __import__(name)
    patching.apply(patches)
    assert (provider.Hook().run(), provider.Base().run()) == ("run!", "run")
    for copy_of in (copy.deepcopy, lambda method: pickle.loads(pickle.dumps(method))):
        assert copy_of(provider.Hook().run)() == "run!"
    patching.undo_all()
    assert "run" not in vars(provider.Hook)
    patching.apply(patches)
    assert provider.Hook().run() == "run!"
    patching.undo_all()


def test_a_patched_coroutine_function_is_still_one(monkeypatch):
    class Client:
        async def get(self, key):
            return key

    def double(wrapped, instance, args, kwargs):
        return wrapped(args[0] * 2)

    monkeypatch.setitem(sys.modules, "async_client", types.SimpleNamespace(Client=Client))
    patching.apply([patching.Patch("async_client", "Client.get", double)])
    assert inspect.iscoroutinefunction(Client().get)
    assert asyncio.run(Client().get("a")) == "aa"
    patching.undo_all()


def test_an_attribute_that_raises_or_has_another_type_is_none():
    class Renamed:
        start_date = "yesterday"
        other = 0

        @property
        def lazy(self):
            raise RuntimeError("detached")

    assert peek(Renamed(), "absent", "lazy") is None
    assert peek(Renamed(), "lazy", "other") == 0
    assert moment(Renamed(), "start_date") is None


@pytest.mark.parametrize(
    ("version", "package"),
    [
        ("2.3.4", None),
        ("2.4.0rc1", "airflow2"),
        ("2.10.5+composer", "airflow2"),
        ("3.0.0.dev0", "airflow3"),
        ("3.9.1", "airflow3"),
        ("4.0.0b1", None),
        ("unknown", None),
        (None, None),
    ],
)
def test_which_package_serves_which_airflow(version, package):
    assert package_for(version) == package


def test_a_small_share_of_a_large_budget_still_leaves_time_to_wait():
    budget = Budget(600)
    with budget.stage(600), budget.keeping_back(0.9):
        assert 40 < budget.seconds_for_waiting() <= 48


def test_a_dropped_error_is_logged_for_debugging_without_its_text(caplog):
    with caplog.at_level(logging.DEBUG, "lineage_compat"), guard.caught():
        raise KeyError("hunter")
    assert re.fullmatch(r"lineage-compat caught KeyError at .*safety\.py:\d+", caplog.messages[0])
