"""The measurements of one Airflow version and executor. Runs in the `ours` environment."""

import collections
import contextlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from arms import ARMS, PLUGIN_MODULES, prefix

import servers
from delivery_receiver import Receiver
from deployments import IS_3, Deployment, as_variables

HERE = Path(__file__).parent
SHOP = """
CREATE SCHEMA raw; CREATE SCHEMA mart;
CREATE TABLE raw.orders (region text, amount int); CREATE TABLE raw.rates (region text, rate int);
CREATE TABLE mart.totals (region text, amount int);
ALTER DATABASE shop SET log_statement = 'all';
"""
TIME_AN_IMPORT = """
import importlib, sys, time
import airflow.listeners.listener, airflow.plugins_manager
import airflow.{runner}
began = time.process_time()
importlib.import_module(sys.argv[1])
print("SECONDS", time.process_time() - began)
""".format(runner="sdk.execution_time.task_runner" if IS_3 else "models.taskinstance")


COLD_TASKS = 4


class Benchmark:
    def __init__(self, setup, deployment, receiver):
        self.setup = setup
        self.deployment = deployment
        self.receiver = receiver
        self.runs = collections.Counter()
        self.probe = deployment.home / "probe.jsonl"

    def switch_to(self, name):
        arm, api = ARMS[name], self.deployment.api_server
        settings = self.settings_of(arm)
        self.deployment.prefix = prefix(self.setup, arm.environment)
        self.deployment.restart_execution(
            **as_variables(settings | {"lineage_compat.enabled": True}),
            OPENLINEAGE_DISABLED="false",
            BENCH_PID=str(os.getpid()),
            BENCH_API_PIDS=" ".join(str(p.pid) for p in _family(api.pid)) if api else "",
        )
        self.run("warm_up", 1)

    def settings_of(self, arm):
        store = f"postgresql://postgres@127.0.0.1:{self.deployment.postgres.port}/store"
        return {
            name: str(value).replace("{url}", self.receiver.url).replace("{store}", store)
            for name, value in arm.settings.items()
        }

    def run(self, dag_id, tasks):
        self.probe.write_text("")
        self.runs[dag_id] += 1
        date = f"2025-03-01T{self.runs[dag_id] // 60:02}:{self.runs[dag_id] % 60:02}:00+00:00"
        self.deployment.trigger(dag_id, f"run{self.runs[dag_id]}", date)
        self.deployment.wait_for_runs(dag_id, self.runs[dag_id])
        assert self.deployment.sql("SELECT 1 FROM dag_run WHERE state = 'failed'") == []
        servers.wait_until(lambda: self.probe.read_text().count('"task"') == tasks, "the tasks")
        # Until every background sender has finished.
        before = None
        while before != (before := (self.probe.stat().st_size, self.receiver.requests)):
            time.sleep(0.6)

    def counters(self):
        log = self.deployment.postgres.log.read_text().splitlines()
        statements = (line for line in log if "statement:" in line or "execute " in line)
        return collections.Counter(
            queries=sum(not line.endswith(("BEGIN", "COMMIT", "ROLLBACK")) for line in statements),
            requests=self.receiver.requests,
            sent=sum(len(json.dumps(request.body)) for request in self.receiver.taken),
            stored=sum(map(len, self._stored())),
            seen=self._messages_naming("mart.totals"),
        )

    def beside_the_loop(self):
        """By pid, the CPU of the scheduler's other threads, its children and Celery's parent."""
        scheduler, *children = _family(self.deployment.scheduler.pid)
        loop = Path(f"/proc/{scheduler.pid}/task/{scheduler.pid}/schedstat").read_text()
        spent = collections.Counter({scheduler.pid: _cpu(scheduler) - int(loop.split()[0]) / 1e9})
        for child in children + self._workers():
            with contextlib.suppress(psutil.Error, OSError):
                if "DagFileProcessor" not in " ".join(child.cmdline()):
                    spent[child.pid] = _cpu(child)
        return spent

    def measure(self, dag_id, tasks):
        counted_before, spent_before = self.counters(), self.beside_the_loop()
        self.run(dag_id, tasks)
        counted, spent = self.counters() - counted_before, self.beside_the_loop() - spent_before
        notes = collections.defaultdict(list)
        probes_own = 0
        for note in map(json.loads, self.probe.read_text().splitlines()):
            # Measuring memory takes longer the more of it there is, and is no cost of lineage.
            probes_own += note.get("probes_seconds", 0)
            if note["kind"] == "task":
                note["seconds"] -= probes_own
                probes_own = 0
            notes[note["kind"]].append(note)
        # The worker has counted its own.
        del spent[notes["task"][0]["pid"]]
        shared = (spent.total() + sum(note["seconds"] for note in notes["scheduler_hook"])) / tasks
        parent = next(iter(self._workers()), psutil.Process(self.deployment.scheduler.pid))
        return {
            "cpu": [note["seconds"] + shared for note in notes["task"]],
            "delay": [note["seconds"] for note in notes["delay"]],
            "end_delay": [note["seconds"] for note in notes["end_delay"]],
            "parent_memory": [parent.memory_info().rss / 2**20],
            "memory": [_peak(task, notes) / 1024 for task in notes["task_memory"]],
            **{name: [counted[name] / tasks] for name in counted_before},
        }

    def _workers(self):
        return [psutil.Process(self.deployment.pid_of(name)) for name in self.deployment.workers]

    def _messages_naming(self, table):
        sent = [json.dumps(request.body) for request in self.receiver.taken]
        return sum(table in message for message in sent + self._stored())

    def _stored(self):
        files = self.deployment.home.glob("lineage*/events/*")
        lines = itertools.chain.from_iterable(path.read_text().splitlines() for path in files)
        return [line for line in lines if '"type":"task"' in line]

    def import_time(self, environment):
        python = prefix(self.setup, environment) / "bin" / "python"
        settings = {"lineage_compat.enabled": True, "datahub.enabled": True}
        settings |= self.settings_of(ARMS["provider"])
        variables = self.deployment.sandbox.environment | as_variables(settings)
        command = [python, "-c", TIME_AN_IMPORT, PLUGIN_MODULES[environment]]
        printed = subprocess.check_output(
            command,
            env=variables | {"OPENLINEAGE_DISABLED": "false"},
            text=True,
            stderr=subprocess.DEVNULL,
        )
        return float(printed.partition("SECONDS")[2].split()[0])


def _family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def _cpu(process):
    """With that of the children it has waited for. Its own comes from Linux's exact clock."""
    return time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])


def _peak(task, notes):
    """A task's own pages, and those of its largest fork, which lives beside it."""
    forks = [fork["kilobytes"] for fork in notes["fork_memory"] if fork["parent"] == task["pid"]]
    return task["kilobytes"] + max(forks, default=0)


def main(setup, output, repeats, tasks, only):
    names = [name for name in ARMS if not only or name in only]
    # The provider that Airflow 2.10 can have lacks this option.
    names = [name for name in names if IS_3 or name != "provider, in thread"]
    is_celery = setup.endswith("celery")
    executor = "CeleryExecutor" if is_celery else "LocalExecutor"
    rows = []
    with (
        tempfile.TemporaryDirectory() as home,
        servers.postgres() as postgres,
        Receiver() as receiver,
        Deployment(Path(home), postgres, executor) as deployment,
    ):
        receiver.answer = json.dumps({"noCode": "true"})
        postgres.create("shop", SHOP)
        postgres.create("store")
        deployment.workers = deployment.workers[:1]
        deployment.tasks_per_worker = 1
        deployment.sandbox.add(HERE / "dags")
        (deployment.home / "plugins").symlink_to(HERE / "plugins")
        deployment.sandbox.connect(
            "datahub_rest_default", conn_type="datahub_rest", host=receiver.url
        )
        steady = {
            "core.parallelism": 1,
            "lineage_compat.enabled": False,
            "scheduler.job_heartbeat_sec": 5,
            # A Celery worker's main process loads no Airflow plugin.
            "celery.extra_celery_config": json.dumps({"imports": ["probe"]}),
        }
        steady |= {"workers.min_heartbeat_interval": 5, "workers.socket_cleanup_timeout": 60}
        deployment.sandbox.environment |= as_variables(steady)
        deployment.sandbox.environment.update(
            BENCH_TASKS=str(tasks), BENCH_COLD_TASKS=str(COLD_TASKS), BENCH_PORT=str(postgres.port)
        )
        deployment.start(["sql", "no_op", "library"], triggerer=False)
        deployment.api(
            "POST", "/connections", {"connection_id": "shop", **postgres.connection("shop")}
        )
        bench = Benchmark(setup, deployment, receiver)
        for repeat in range(repeats):
            # Another order each time, so that no arm always follows the same one.
            for name in random.Random(repeat).sample(names, len(names)):
                bench.switch_to(name)
                works = ["sql"] if is_celery else ARMS[name].works
                for work in works:
                    row = bench.measure(work, COLD_TASKS if work == "cold" else tasks)
                    rows.append({"repeat": repeat, "arm": name, "work": work, **row})
                    assert (row["requests"][0] >= 1) == ARMS[name].sends, f"{name} is not at work"
                    assert not any(deployment.home.glob("lineage*/outbox/*/*/*/*.jsonl"))
                    print(setup, repeat, name, work, f"{min(row['cpu']):.3f} s", file=sys.stderr)
            rows += (
                {"repeat": repeat, "arm": e, "work": "import", "cpu": [bench.import_time(e)]}
                for e in PLUGIN_MODULES
            )
        if "ours, local in PostgreSQL" in names:
            assert int(postgres.run("SELECT count(*) FROM lineage_compat_events", "store")) > tasks
        assert deployment.internal_errors() == []
    Path(output).write_text(json.dumps(rows))


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    main(**json.loads(sys.argv[1]))
