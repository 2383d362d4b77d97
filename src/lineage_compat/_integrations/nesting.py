"""Which calls count. Layers nest, so the outermost one does, and Airflow's own never do."""

from __future__ import annotations

import contextvars
import functools
import re
import threading
import weakref
from collections.abc import Hashable
from types import FrameType
from typing import Any

from lineage_compat._integrations.activity import NotedCall, current_attempt
from lineage_compat._safety.frames import is_users_file, stack
from lineage_compat._safety.guard import guarded
from lineage_compat._safety.patching import Patch

_WRAPPER_NAMES = ("_watched_call", "_watched_coroutine")
"""The functions in `base` that stand between a watched function and its caller."""

# None of these may ever wrap a task's own call, as the decorators of tracing libraries do.
_NOT_THE_TASKS_WORK = re.compile(
    r"""
    airflow\.(.*\.)?(secrets|log|xcom|metrics|notifications|notifier|configuration)(\.|$)
    | airflow\.sdk\.execution_time\.(context|lazy_sequence)$
    | airflow\.(.*\.)?(models|definitions)\.(connection|variable)$
    | airflow\.(stats|utils\.email|providers\.openlineage\.plugins\.(listener|adapter))$
    | airflow\.providers\.(slack|smtp|pagerduty|opsgenie|discord|telegram|apprise)\.hooks\.
    | lineage_compat\._(delivery|plugins|sinks|tracking)\.
    | (logging|smtplib|sentry_sdk\.transport|opentelemetry\.exporter)(\.|$)
    | ddtrace\.internal\.(writer|telemetry|remoteconfig)\b
    # These ask the host about itself, or fetch credentials.
    | (platform|uuid|ctypes\.util|botocore\.credentials|google\.auth\._default|azure\.identity)\b
    """,
    re.VERBOSE,
)

# Airflow calls these straight from code that also runs the task, and a team may write its own.
_LISTENERS = "on_task_instance_"
_BACKEND_METHODS = ("serialize_value", "deserialize_value", "send_lineage")


class OuterCall:
    """A watched call that is running. The calls inside it count only if it notes nothing."""

    __slots__ = ("inner_calls", "is_running", "owner_id")

    def __init__(self, owner_id: int = 0) -> None:
        self.owner_id = owner_id
        self.is_running = True
        self.inner_calls: dict[Hashable, NotedCall] = {}


innermost: contextvars.ContextVar[OuterCall | None] = contextvars.ContextVar("call", default=None)

# A library hands its work to threads, which don't inherit context variables.
_started_inside: weakref.WeakKeyDictionary[threading.Thread, OuterCall] = (
    weakref.WeakKeyDictionary()
)
_started_by_airflow: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def covering_call() -> OuterCall | None:
    """The watched call inside which this thread is working, or None.

    It is None in the user's own code, such as a generator that feeds `insert_rows`.
    """
    outer = innermost.get()
    if outer is None and _started_inside:
        outer = _started_inside.get(threading.current_thread())
    if outer is None or not outer.is_running:
        return None
    for frame in stack():
        code = frame.f_code
        if is_users_file(code.co_filename):
            return None
        if code.co_name in _WRAPPER_NAMES and frame.f_locals.get("this_call") is outer:
            break
        # Beyond this lies whoever runs the event loop, not whoever made the call.
        if code.co_name == "_run" and frame.f_globals.get("__name__") == "asyncio.events":
            break
    return outer


def is_airflows_own() -> bool:
    """Whether this thread works for logs, XCom storage, secrets, an alert or a listener."""
    # A call that has handed its work to this thread, with its context, is judged where it was made.
    if innermost.get() is None and threading.current_thread() in _started_by_airflow:
        return True
    for frame in stack():
        if _is_not_the_tasks(str(frame.f_globals.get("__name__"))):
            return True
        name = frame.f_code.co_name
        if name.startswith(_LISTENERS) or (name in _BACKEND_METHODS and _has_airflow_called(frame)):
            return True
    return False


def _has_airflow_called(frame: FrameType) -> bool:
    caller = frame.f_back
    return caller is not None and str(caller.f_globals.get("__name__")).startswith("airflow.")


def _start_thread(wrapped: Any, thread: threading.Thread, args: Any, kwargs: Any) -> Any:
    # A subclass that compares by value can't be a key.
    if current_attempt() is not None and type(thread).__hash__ is object.__hash__:
        with guarded("noting a thread"):
            if is_airflows_own():
                _started_by_airflow.add(thread)
            elif outer := covering_call():
                _started_inside[thread] = outer
    return wrapped(*args, **kwargs)


def _submit(wrapped: Any, pool: Any, args: Any, kwargs: Any) -> Any:
    """A pool that Airflow was the first to use, such as asyncio's, may go on to serve the task."""
    if _started_by_airflow and current_attempt() is not None:
        with guarded("noting a pool's job"):
            threads = [t for t in list(vars(pool).get("_threads", ())) if t in _started_by_airflow]
            if threads and not is_airflows_own():
                _started_by_airflow.difference_update(threads)
    return wrapped(*args, **kwargs)


PATCHES = [
    Patch("threading", "Thread.start", _start_thread),
    Patch("concurrent.futures.thread", "ThreadPoolExecutor.submit", _submit),
]


@functools.lru_cache(maxsize=4096)
def _is_not_the_tasks(module: str) -> bool:
    return _NOT_THE_TASKS_WORK.match(module) is not None
