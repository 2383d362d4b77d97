"""A real parent that sends for the tasks it forks, and every way in which it can let them down."""

import collections
import subprocess
import sys

import pytest

from delivery_support import FOR_EVER, python, waiting

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there is a relay only on Linux")

PRELUDE = """
import os, signal, socket, sys, threading, time, warnings
from pathlib import Path
from delivery_support import context_for, eventually, task_event, waiting
from lineage_compat import hookimpl
from lineage_compat.delivery import Delivery, channel, relay as relaying

warnings.filterwarnings("ignore", "This process .* is multi-threaded")
directory, PARENT = Path(sys.argv[1]), os.getpid()
# A busy machine must not look like a parent that lags, nor its routine look like the relay.
relaying._LAG_SECONDS = channel._SERVE_EVERY_SECONDS = 600

def say(*words):
    who = "parent" if os.getpid() == PARENT else "task"
    os.write(1, (" ".join([who, *words]) + "\\n").encode())

class Plain:
    misbehave = staticmethod(lambda event: None)

    @hookimpl
    def setup(self, context):
        say("setup")

    @hookimpl
    def on_task_event(self, event):
        self.misbehave(event)
        say(event.task.task_id, event.state.value)

class Relayed(Plain):
    @hookimpl
    def allows_relay(self):
        return True

def serve(plugin="Relayed", **options):
    global context, relay
    context = context_for(directory, f"__main__:{plugin}", **options)
    parent = Delivery(context)
    parent.serve()
    (served,) = parent._channels
    # Until its first look at the backlog is over, and the next is far off.
    eventually(lambda: 100 < served._sender._due - time.monotonic() <= 600)
    relay = parent.offer_relay()
    say("serves")

def fork(task_id="load", before=lambda: None, meanwhile=lambda: None, after=lambda: None):
    if pid := os.fork():
        return pid
    before()
    own = Delivery(context, relay=relay)
    own.publish(task_event(task_id, "started"))
    meanwhile()
    own.publish(task_event(task_id, "succeeded"))
    own.finish()
    after()
    os._exit(0)

def run_task(*arguments, **keywords):
    assert os.waitpid(fork(*arguments, **keywords), 0)[1] == 0
"""
BY_THE_PARENT = ["parent load started", "parent load succeeded"]
BY_THE_TASK = ["task load started", "task load succeeded"]


def run(code, directory):
    """What was said once the parent was serving, and the log."""
    with python(
        PRELUDE + code, directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as parent:
        try:
            said, log = parent.communicate(timeout=FOR_EVER)
        finally:
            parent.kill()
    assert "Traceback" not in log, log
    return said.split("parent serves\n")[1].splitlines(), log


def test_a_task_loads_no_plugin_starts_no_thread_and_waits_until_its_events_have_left(tmp_path):
    code = """
Plain.misbehave = staticmethod(lambda event: time.sleep(0.2))
serve()
run_task(after=lambda: say(f"{waiting(directory)} waiting, {threading.active_count()} thread"))
"""
    assert run(code, tmp_path) == ([*BY_THE_PARENT, "task 0 waiting, 1 thread"], "")


def test_a_start_is_sent_while_the_task_runs(tmp_path):
    code = """
serve()
run_task(meanwhile=lambda: eventually(lambda: waiting(directory) == 0) or say("works"))
"""
    assert run(code, tmp_path)[0] == ["parent load started", "task works", "parent load succeeded"]


@pytest.mark.parametrize(
    "code",
    [
        "serve('Plain'); run_task()",
        "an_instance = Relayed(); serve('an_instance'); run_task()",
        "serve(relay=False); run_task()",
        "serve(inline=True); run_task()",
        "serve(); run_task(before=lambda: os.environ.update(OPENLINEAGE_URL='elsewhere'))",
        "Relayed.extract_lineage = hookimpl(lambda self, task: None); serve(); run_task()",
        "Relayed.allows_relay = hookimpl(lambda self: 1 / 0); serve(); run_task()",
    ],
)
def test_a_task_sends_for_itself_unless_everything_allows_the_relay(tmp_path, code):
    assert run(code, tmp_path) == (["task setup", *BY_THE_TASK], "")


def test_what_airflow_sets_for_each_task_does_not_stop_the_relay(tmp_path):
    code = """
serve()
names = ["_AIRFLOW_PARSING_CONTEXT_DAG_ID", "AIRFLOW_CTX_DAG_ID", "AIRFLOW__CORE__SQL_ALCHEMY_CONN"]
run_task(before=lambda: os.environ.update(dict.fromkeys(names, "x")))
"""
    assert run(code, tmp_path)[0] == BY_THE_PARENT


def test_a_task_whose_parent_is_killed_sends_for_itself(tmp_path):
    code = """
def kill_the_parent():
    eventually(lambda: waiting(directory) == 0)
    os.kill(PARENT, signal.SIGKILL)
    eventually(lambda: os.getppid() != PARENT)

serve()
run_task(meanwhile=kill_the_parent)
"""
    assert run(code, tmp_path) == (["parent load started", "task load succeeded"], "")
    assert waiting(tmp_path) == 0


HANGS = """
serve()
stuck = threading.Event()
Plain.misbehave = staticmethod(
    lambda event: event.task.task_id == "stuck" and (stuck.set() or time.sleep(600))
)
Delivery(context, relay=relay).publish(task_event("stuck", "started"))
stuck.wait()
"""


def test_a_task_takes_over_when_its_events_have_waited_too_long(tmp_path):
    code = HANGS + "relaying._SHARE_OF_PATIENCE = 0.001; run_task()"
    assert run(code, tmp_path) == (BY_THE_TASK, "")


def test_a_start_does_not_queue_behind_an_event_on_which_the_parent_hangs(tmp_path):
    code = """
relaying._LAG_SECONDS = 0
run_task(meanwhile=lambda: eventually(lambda: waiting(directory) == 1) or say("works"))
"""
    said = run(HANGS + code, tmp_path)[0]
    assert said == ["task load started", "task works", "task load succeeded"]


def test_when_the_backend_fails_the_task_leaves_a_copy_in_its_own_log(tmp_path):
    code = """
serve()
Plain.misbehave = staticmethod(lambda event: 1 / 0)
run_task(after=lambda: say(f"{waiting(directory)} waiting"))
"""
    said, log = run(code, tmp_path)
    assert said == ["task 2 waiting"]
    assert log.count("has not reached plugin") == 2


def test_a_task_does_not_send_what_the_backend_asked_the_parent_to_hold(tmp_path):
    code = """
from lineage_compat import RetryLater
from lineage_compat.delivery import rounds

class Clock:
    def sleep(seconds):
        (directory / "holds").touch()
        eventually((directory / "took over").exists)
        time.sleep(0.3)
        say("waited")

def refuse_once(event):
    if not (directory / "holds").exists():
        raise RetryLater("429", 1)

def take_over():
    eventually((directory / "holds").exists)
    relaying._LAG_SECONDS = 0
    (directory / "took over").touch()

serve()
rounds.time, Plain.misbehave = Clock, staticmethod(refuse_once)
run_task(meanwhile=take_over)
"""
    said = [line.partition(" ")[2] for line in run(code, tmp_path)[0]]
    assert said == ["waited", "load started", "load succeeded"]


def test_the_backlog_is_sent_while_tasks_keep_asking(tmp_path):
    code = """
from lineage_compat.delivery.backlog import enqueue

serve()
(served,) = relay._served.values()
enqueue(directory, served.name, [task_event("old")])
run_task("early")
served._backlog_due = time.monotonic()
run_task("late")
eventually(lambda: waiting(directory) == 0)
"""
    said = run(code, tmp_path)[0]
    assert said.index("parent old succeeded") > said.index("parent early succeeded")


def test_an_event_that_the_disk_refuses_is_sent_by_the_task(tmp_path):
    code = """
from lineage_compat.delivery.outbox import Outbox

def refuse(*_):
    raise OSError(28, "No space left on device")

serve()
run_task(before=lambda: setattr(Outbox, "add", refuse))
"""
    said, log = run(code, tmp_path)
    assert said == BY_THE_TASK
    assert "has not reached" not in log


def test_the_relay_outlasts_stray_datagrams_and_a_default_timeout(tmp_path):
    code = """
socket.setdefaulttimeout(0.01)
serve()
time.sleep(0.1)
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
    line.setblocking(True)
    for stray in (b"", b"\\xff", b"[1, 2, 3]", b"[" * 9000, b'["__main__:Relayed", [1], true]'):
        line.sendto(stray, relay._address)
run_task()
"""
    assert run(code, tmp_path) == (BY_THE_PARENT, "")


def test_many_tasks_at_once_have_each_event_sent_once_and_in_order(tmp_path):
    code = """
serve()
# So that some lose patience, and the parent and tasks contend for the same events.
relaying._LAG_SECONDS = 0.02
Plain.misbehave = staticmethod(lambda event: time.sleep(0.002))
for wave in range(10):
    for pid in [fork(f"{wave}-{number}") for number in range(16)]:
        assert os.waitpid(pid, 0)[1] == 0
"""
    said, log = run(code, tmp_path)
    states = collections.defaultdict(list)
    for _, task_id, state in (line.split() for line in said):
        states[task_id].append(state)
    assert len(states) == 160
    assert all(told == ["started", "succeeded"] for told in states.values())
    assert (waiting(tmp_path), log) == (0, "")
