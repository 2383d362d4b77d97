"""What makes a task incomplete, what does not, and which of several nested calls counts."""

import asyncio
import concurrent.futures
import contextlib
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading

import attrs
import pytest
from integration_support import module, subjects

from lineage_compat import Dataset, Lineage, Options, Problem, State, event_from_json, report
from lineage_compat._extract.sources import xcoms
from lineage_compat._integrations import triggers
from lineage_compat._integrations.activity import current_attempt, set_current_attempt
from lineage_compat._integrations.registry import registry
from lineage_compat._safety import patching
from lineage_compat._tracking.summary import summary
from lineage_compat.integrations import Integration, Watch, location_of, to_dataset
from lineage_compat.testing import task_event, watching

LIBRARY = """
import concurrent.futures, socket
__version__ = "1.4.0"

def put(path, address=None):
    if address:
        socket.create_connection(address).close()

def upload(path, rows=(), address=None):
    list(rows)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        pool.submit(put, "s3://lake/inner-part", address).result()

def ping(address):
    socket.create_connection(address).close()

async def fetch(path):
    import asyncio
    await asyncio.gather(asyncio.to_thread(put, "s3://lake/inner-part"), _later())

async def _later():
    put("s3://lake/other-part")
"""


def note_path(call):
    path = location_of(call.arguments["path"])
    return {"path": path} if path else None


def read_path(note, _context):
    return Lineage(outputs=[to_dataset(note["path"])])


@pytest.fixture
def store(monkeypatch):
    registry.cache_clear()
    watches = [Watch(f"store:{name}", note_path, read_path) for name in ("put", "upload", "fetch")]
    watches.append(Watch("store:ping", lambda call: {}, read_path))
    registry().add(Integration(name="store", watches=watches, libraries={"store": ">=1,<2"}))
    yield module(monkeypatch, "store", LIBRARY)
    set_current_attempt(None)
    patching.undo_all()
    registry.cache_clear()


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0), backlog=100) as listener:
        yield listener.getsockname()


def outputs(watched):
    return [dataset.name for dataset in watched.lineage.outputs]


def test_a_task_that_touches_no_data_is_complete_and_empty(tmp_path):
    with watching() as watched:
        print("hello")
        subprocess.run(["mkdir", tmp_path / "new"], check=True)
    assert watched.lineage == Lineage()
    assert watched.lineage.complete


@pytest.mark.parametrize(
    "start",
    [
        lambda: subprocess.run(["perl", "-e", "1 # hunter2"], check=True),
        lambda: os.waitpid(os.posix_spawnp("perl", ["perl", "-e", "1 # hunter2"], os.environ), 0),
    ],
)
def test_a_program_is_named_without_its_arguments(start):
    with watching() as watched:
        start()
    assert subjects(watched) == ["the program perl"]
    assert "the program perl" in watched.lineage.problems[0].message
    assert "hunter2" not in repr(watched.lineage)


def test_a_host_is_named_as_the_task_knows_it_from_any_thread_or_coroutine(server):
    async def connect():
        _, writer = await asyncio.open_connection("localhost", server[1], family=socket.AF_INET)
        writer.close()

    def in_thread():
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(lambda: socket.create_connection(("localhost", server[1])).close()).result()

    for run in (in_thread, lambda: asyncio.run(connect())):
        # On a thread of its own, which has looked up no name before.
        with watching() as watched, concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(run).result()
        assert subjects(watched) == [f"the host localhost:{server[1]}"]


def test_a_command_line_in_place_of_a_program_is_not_quoted():
    with watching() as watched, contextlib.suppress(OSError):
        os.execvp("no-such-client -phunter2", ["x"])
    assert subjects(watched) == []


def test_an_address_does_not_take_the_name_of_an_earlier_host(server):
    with watching(ignore_hosts=("localhost",)) as watched, socket.socket() as client:
        socket.create_connection(("localhost", server[1])).close()
        sys.audit("socket.connect", client, ("127.0.0.2", server[1]))
    assert subjects(watched) == [f"the host 127.0.0.2:{server[1]}"]


@pytest.mark.parametrize(
    ("typed", "host"),
    [
        ("https://user@Alerts.example.com/hook?a=1", "alerts.example.com"),
        (".example.com", "alerts.example.com"),
        ("other.example.com alerts.example.com.", "alerts.example.com"),
        ("[::1]:8443", "::1"),
    ],
)
def test_hosts_to_ignore_as_people_type_them(typed, host):
    with watching(ignore_hosts=(typed,)) as watched, socket.socket() as client:
        for name in (host, "::2"):
            sys.audit("socket.connect", client, (name, 8443))
    assert subjects(watched) == ["the host [::2]:8443"]


def test_listed_hosts_and_programs_move_no_data(server):
    with watching(ignore_hosts=("LocalHost",), ignore_programs=("per*",)) as watched:
        socket.create_connection(("localhost", server[1])).close()
        subprocess.run(["perl", "-e", "1"], check=True)
        with socket.socket(type=socket.SOCK_DGRAM) as metrics:
            metrics.connect(server)
    assert subjects(watched) == []


@pytest.mark.parametrize(("typed", "is_ignored"), [("cat, load", True), ("notify-*", False)])
def test_watching_reads_an_option_as_airflow_cfg_would(tmp_path, typed, is_ignored):
    (tmp_path / "load").symlink_to(shutil.which("true"))
    with watching(ignore_programs=typed) as watched:
        subprocess.run([tmp_path / "load"], check=False)
    assert subjects(watched) == ([] if is_ignored else ["the program load"])


def test_watching_takes_each_options_own_value():
    with watching(**vars(Options())) as watched:
        pass
    assert watched.lineage.complete


@pytest.mark.parametrize("wrong", [{"sql_text": "all"}, {"ignore_program": "cat"}])
def test_watching_refuses_a_wrong_option(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))), watching(**wrong):
        pass


def test_logs_secrets_and_xcom_storage_never_count(store, server, monkeypatch):
    class Shipper(logging.Handler):
        def emit(self, record):
            store.upload("s3://logs/task.log", address=server)

    logger = logging.Logger("shipped")
    logger.addHandler(Shipper())
    call = "def call(function, *args, **kwargs): function(*args, **kwargs)"
    with watching() as watched:
        logger.error("a line")
        for name in ("airflow.providers.hashicorp.secrets.vault", "airflow.sdk.bases.xcom"):
            module(monkeypatch, name, call).call(store.upload, "s3://xcom/1", address=server)
    assert watched.lineage == Lineage()


@pytest.mark.parametrize(
    ("caller", "method", "is_the_tasks"),
    [
        ("airflow.models.taskinstance", "deserialize_value", False),
        ("airflow.lineage", "send_lineage", False),
        ("airflow.sdk.execution_time.context", "get_variable", False),
        ("airflow.sdk.bases.notifier", "notify", False),
        ("airflow.configuration", "run", False),
        ("pipeline", "deserialize_value", True),
        ("airflow.models.taskinstance", "execute", True),
    ],
)
def test_a_teams_own_backends_never_count(store, monkeypatch, caller, method, is_the_tasks):
    backend = module(monkeypatch, "backend", f"def {method}(store): store.put('s3://lake/a')")
    call = module(monkeypatch, caller, "def call(function, *args): function(*args)").call
    with watching() as watched:
        call(getattr(backend, method), store)
    assert outputs(watched) == ["a"] * is_the_tasks


def test_a_pool_that_airflow_used_first_still_serves_the_task(store, monkeypatch):
    source = "def get(pool, *job): pool.submit(*job).result()"
    secrets = module(monkeypatch, "airflow.secrets.vault", source)
    with watching() as watched, concurrent.futures.ThreadPoolExecutor(1) as pool:
        secrets.get(pool, store.put, "s3://vault/first")
        secrets.get(pool, store.put, "s3://vault/second")
        pool.submit(store.put, "s3://lake/a").result()
    assert outputs(watched) == ["a"]


@pytest.mark.parametrize(
    ("home", "name", "method", "is_named"),
    [
        ("pipeline", "Loads", None, True),
        ("airflow.triggers.temporal", "TimeDeltaTrigger", None, False),
        ("airflow.providers.http.triggers.http", "HttpTrigger", "get", False),
        ("airflow.providers.http.triggers.http", "HttpTrigger", "POST", True),
    ],
)
def test_a_trigger_that_may_move_data_is_named(home, name, method, is_named):
    trigger = type(name, (), {"__module__": home})()
    trigger.method = method
    with watching() as watched:
        triggers.PATCHES[0].wrapper(lambda trigger: None, object(), (), {"trigger": trigger})
    assert subjects(watched) == [f"the trigger {name}"] * is_named


@pytest.mark.parametrize(
    "tracer",
    [
        *("airflow.sentry", "airflow.sdk.execution_time.sentry.configured", "statsd.client.timer"),
        *("sentry_sdk.integrations.stdlib", "opentelemetry.instrumentation.requests"),
        *("ddtrace.contrib.internal.botocore.patch", "airflow.observability.trace"),
    ],
)
def test_a_tracers_wrapper_around_the_task_hides_nothing(store, monkeypatch, tracer):
    wrapper = module(monkeypatch, tracer, "def call(function, *args): function(*args)")
    with watching() as watched:
        wrapper.call(store.put, "s3://lake/a")
    assert outputs(watched) == ["a"]


@pytest.mark.parametrize(
    ("home", "name", "attributes", "only_waits"),
    [
        ("airflow.providers.sftp.sensors.sftp", "SFTPSensor", {}, True),
        ("airflow.providers.sftp.sensors.sftp", "SFTPSensor", {"python_callable": print}, False),
        ("airflow.providers.amazon.aws.sensors.sqs", "SqsSensor", {}, False),
        ("airflow.providers.standard.sensors.bash", "BashSensor", {}, False),
        ("pipeline", "OwnSensor", {}, False),
    ],
)
def test_a_providers_sensor_only_waits(server, home, name, attributes, only_waits):
    base = type("BaseSensorOperator", (), {"__module__": "airflow.sensors.base", "execute": print})
    sensor = type(name, (base,), {"__module__": home, "poke": print})()
    vars(sensor).update(attributes)
    with watching() as watched:
        current_attempt().operator = attrs.evolve(current_attempt().operator, operator=sensor)
        socket.create_connection(server).close()
    assert (subjects(watched) == []) is only_waits


def test_the_log_does_not_say_that_a_failed_task_wrote():
    lineage = Lineage(outputs=[Dataset("db", "t")])
    assert summary(lineage, State.succeeded) == "Lineage: wrote t."
    assert summary(lineage, State.failed) == "Lineage: wrote or was to write t."


def test_report_settles_what_was_not_seen():
    with watching() as watched:
        subprocess.run(["perl", "-e", "1"], check=True)
        report(outputs=["s3://lake/out"])
    assert (subjects(watched), outputs(watched)) == ([], ["out"])
    with watching() as watched:
        subprocess.run(["perl", "-e", "1"], check=True)
        report()
    assert watched.lineage == Lineage()


def test_a_crawler_gives_few_problems():
    with watching() as watched:
        for _ in range(40):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                socket.create_connection(listener.getsockname()).close()
    assert len(subjects(watched)) == 20
    assert subjects(watched)[-1].endswith("more hosts and programs")


def test_the_outermost_call_stands_for_its_threads_and_hosts(store, server):
    with watching() as watched:
        store.upload("s3://lake/whole", address=server)
        store.ping(server)
        asyncio.run(store.fetch("s3://lake/fetched"))
    assert (subjects(watched), outputs(watched)) == ([], ["whole", "fetched"])


def test_a_call_with_no_note_leaves_it_to_those_inside(store):
    with watching() as watched:
        store.upload(None)
    assert outputs(watched) == ["inner-part"]


def test_the_users_code_inside_a_watched_call_still_counts(store, server):
    def rows():
        store.put("s3://lake/from-generator")
        socket.create_connection(server).close()
        yield 1

    with watching() as watched:
        store.upload("s3://lake/whole", rows())
    assert outputs(watched) == ["from-generator", "whole"]
    assert subjects(watched) == [f"the host 127.0.0.1:{server[1]}"]


def test_a_thread_that_outlives_its_call_is_no_longer_covered(store):
    go = threading.Event()
    source = "def later(go):\n    go.wait()\n    put('s3://lake/later')"
    exec(source, vars(store))
    thread = threading.Thread(target=store.later, args=[go])
    with watching() as watched:
        store.upload("s3://lake/whole", map(threading.Thread.start, [thread]))
        go.set()
        thread.join()
    assert outputs(watched) == ["whole", "later"]


def test_an_unknown_version_keeps_what_it_saw_and_is_incomplete(store):
    store.__version__ = "2.0.0rc1"
    with watching() as watched:
        pass
    assert subjects(watched) == []
    with watching() as watched:
        store.put("s3://lake/a")
    assert (subjects(watched), outputs(watched)) == (["the library store 2.0.0rc1"], ["a"])


def test_an_integration_that_is_switched_off_patches_nothing_and_says_so(store):
    with watching(disable_integrations=("Store",)) as watched:
        store.put("s3://lake/a")
    assert not hasattr(store.put, "__wrapped__")
    assert (subjects(watched), outputs(watched)) == (["the library store"], [])


def test_a_name_that_switches_nothing_off_is_pointed_out(store, caplog):
    with watching(disable_integrations=("boto3", "Botocore")):
        pass
    (warning,) = caplog.messages
    assert "names 'boto3', but they are: " in warning
    assert " botocore, " in warning


def test_each_constant_pull_of_a_template_counts():
    template = """{{ ti.xcom_pull(key='k') }} {{ ti.xcom_pull(task_ids=params.name) }}
        {{ ti.xcom_pull(task_ids=('a', 'b'), key='k') | max }} {{ ti.xcom_pull('c', 'other') }}
        {{ ti.xcom_pull(task_ids='d', key=name(1)) }}"""
    assert list(xcoms._references(template)) == [
        (None, "a"),
        (None, "b"),
        ("other", "c"),
        (None, "d"),
    ]


@pytest.mark.parametrize(
    ("code", "complete"),
    [("unknown_columns", True), ("procedure_call", False), ("a_plugins_own", False)],
)
def test_a_problem_that_may_hide_a_dataset_makes_lineage_incomplete(code, complete):
    lineage = Lineage(inputs=[Dataset("db", "t")], problems=[Problem(code=code, message="")])
    assert lineage.complete is complete
    assert Lineage().merged_with(lineage).complete is complete


def test_a_stored_event_that_does_not_say_is_not_taken_for_complete():
    text = task_event().to_json()
    assert event_from_json(text).lineage.complete
    assert not event_from_json(text.replace(',"complete":true', "")).lineage.complete
