"""Airflow's real services on PostgreSQL, driven through the REST API."""

import base64
import contextlib
import json
import signal
import sys
import urllib.error
import urllib.request
from urllib.parse import quote

import psutil

from installed import AIRFLOW
from lineage_compat import DagEvent, TaskEvent, event_from_json
from lineage_compat._safety.guard import INTERNAL_ERROR
from lineage_compat._sandbox.sandbox import Sandbox
from requirements import program
from servers import accepts_connections, free_port, service, wait_until

DATE = "2025-03-01T00:00:00+00:00"
LONG_AGO = "now() - interval '2 hours'"
IS_3 = AIRFLOW >= (3,)

_SETTINGS = {
    "core.dags_are_paused_at_creation": False,
    "core.parallelism": 4,
    "scheduler.scheduler_idle_sleep_time": 0.3,
    "scheduler.job_heartbeat_sec": 1,
    "scheduler.scheduler_heartbeat_sec": 1,
}
_SETTINGS_OF_2 = {
    "api.auth_backends": "airflow.api.auth.backend.basic_auth",
    "scheduler.min_file_process_interval": 600,
    "scheduler.scheduler_zombie_task_threshold": 1800,
    "webserver.web_server_host": "127.0.0.1",
    "webserver.workers": 1,
}
_SETTINGS_OF_3 = {
    "api.workers": 1,
    "api_auth.jwt_secret": "one-long-string-that-all-the-services-share-" * 2,
    "core.simple_auth_manager_all_admins": True,
    "dag_processor.min_file_process_interval": 600,
    "scheduler.task_instance_heartbeat_timeout": 1800,
    "scheduler.task_instance_heartbeat_timeout_detection_interval": 2,
    "workers.min_heartbeat_interval": 1,
    "workers.socket_cleanup_timeout": 2,
}


def as_variables(settings):
    return {f"AIRFLOW__{name.replace('.', '__').upper()}": str(v) for name, v in settings.items()}


def _signal_each(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Deployment(contextlib.ExitStack):
    def __init__(self, home, postgres, executor="LocalExecutor"):
        super().__init__()
        self.sandbox = Sandbox(home)
        self.home = home
        self.postgres = postgres
        self.is_celery = executor == "CeleryExecutor"
        self.database = f"airflow_{free_port()}"
        self.scheduler = self.api_server = None
        self.prefix = sys.exec_prefix
        """The Python environment of the services that start from now on."""
        self.workers = ["worker1", "worker2"] if self.is_celery else []
        self.tasks_per_worker = 4
        self._port = free_port()
        self._services = {}
        self._authorization = None
        url = f"http://127.0.0.1:{self._port}"
        server = f"postgresql+psycopg2://postgres@127.0.0.1:{postgres.port}/{self.database}"
        settings = {**_SETTINGS, "core.executor": executor, "database.sql_alchemy_conn": server}
        if IS_3:
            settings |= {**_SETTINGS_OF_3, "api.port": self._port, "api.base_url": url}
            settings["core.execution_api_server_url"] = f"{url}/execution/"
        else:
            settings |= {**_SETTINGS_OF_2, "webserver.web_server_port": self._port}
        self.sandbox.environment.update(as_variables(settings), PYTHONPATH=str(self.sandbox.dags))

    def start(self, dag_ids, *, triggerer=True, connections=None):
        """`connections` go into Airflow's database."""
        self.postgres.create(self.database)
        self.sandbox.migrate()
        for conn_id, fields in (connections or {}).items():
            self.store_connection(conn_id, **fields)
        if self.is_celery:
            self._start_broker()
        if IS_3:
            self.api_server = self._service("api-server", "api-server")
            self._service("dag-processor", "dag-processor")
        else:
            person = ["-f", "A", "-l", "B", "-e", "admin@example.com", "-r", "Admin"]
            self.sandbox.python(
                "-m", "airflow", "users", "create", "-u", "admin", "-p", "pw", *person
            )
            self._service("webserver", "webserver")
        if triggerer:
            self._service("triggerer", "triggerer", "--skip-serve-logs")
        if IS_3:
            # A task that is scheduled before the API answers fails.
            wait_until(self._execution_api_answers, "the execution API", 240)
        self.restart_execution()
        wait_until(lambda: accepts_connections(self._port), "the API", 240)
        stored = "SELECT dag_id FROM serialized_dag"
        wait_until(lambda: set(dag_ids) <= set(self.sql(stored)), "the DAGs", 240)

    def _execution_api_answers(self):
        with contextlib.suppress(OSError):
            return self._request("GET", "/execution/health")
        return False

    def restart_execution(self, **variables):
        """Start the scheduler and any workers afresh, with these variables on top."""
        self.start_scheduler(**variables)
        for name in self.workers:
            self.start_worker(name, **variables)

    def start_scheduler(self, **variables):
        self.scheduler = self._service("scheduler", "scheduler", "--skip-serve-logs", **variables)

    def start_worker(self, name, **variables):
        """It takes the default queue, and one with its own name."""
        pid_file = self.home / f"{name}.pid"
        pid_file.unlink(missing_ok=True)
        options = ["--skip-serve-logs", "--without-mingle", "--without-gossip"]
        options += ["-c", self.tasks_per_worker]
        options += ["-H", name, "--pid", pid_file, "--queues", f"default,{name}"]
        self._service(name, "celery", "worker", *options, **variables)

    def pid_of(self, name):
        return self._services[name][1].pid

    def kill(self, name):
        """As when its host fails: none of its processes gets to see another die."""
        stack, process = self._services.pop(name)
        root, stopped = psutil.Process(process.pid), set()
        while running := {root, *root.children(recursive=True)} - stopped:
            stopped |= running
            _signal_each(running, signal.SIGSTOP)
        _signal_each(stopped, signal.SIGKILL)
        stack.close()

    def wait_until(self, condition, what):
        """It gives up at once if a service has died."""

        def is_met():
            dead = [name for name, (_, process) in self._services.items() if process.poll()]
            assert not dead, f"{dead} died while we waited for {what}"
            return condition()

        wait_until(is_met, what, 300, 0.5)

    def __exit__(self, *error):
        for name in list(self._services):
            with contextlib.suppress(psutil.NoSuchProcess):
                self.kill(name)
        return super().__exit__(*error)

    def time_out_heartbeats(self, where):
        """Have the scheduler fail these task instances now, and not after its timeout."""
        where += " AND state = 'running'"
        backdate = f"UPDATE task_instance SET last_heartbeat_at = {LONG_AGO} WHERE {where}"
        if not IS_3:
            jobs = f"SELECT job_id FROM task_instance WHERE {where}"
            backdate = f"UPDATE job SET latest_heartbeat = {LONG_AGO} WHERE id IN ({jobs})"
        # Each time anew, since a last heartbeat may have been on its way.
        query = f"{backdate}; SELECT 1 FROM task_instance WHERE {where}"
        self.wait_until(lambda: not self.sql(query), "the scheduler to notice")

    def is_idle(self, worker):
        """Whether no process of its pool has a task."""
        pool = psutil.Process(self.pid_of(worker)).children()
        with contextlib.suppress(psutil.NoSuchProcess):
            return not any(process.children() for process in pool)
        return False

    def directory_of(self, name):
        """With Celery each service stands for a host, and has a directory of its own."""
        return self.home / f"lineage-{name}" if self.is_celery else self.sandbox.directory

    def _start_broker(self):
        port = free_port()
        command = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
        self.enter_context(service(command, self.home / "redis.txt", cwd=self.home))
        url = f"redis://127.0.0.1:{port}/0"
        self.sandbox.environment |= as_variables({"celery.broker_url": url})

    def _service(self, name, *arguments, **variables):
        if name in self._services:
            self._services.pop(name)[0].close()
        command = [f"{self.prefix}/bin/airflow", *arguments]
        environment = self.environment_of(name) | variables
        stack = self.enter_context(contextlib.ExitStack())
        started = service(command, self.home / f"{name}.txt", env=environment, cwd=self.home)
        self._services[name] = stack, stack.enter_context(started)
        return self._services[name][1]

    def environment_of(self, name):
        environment = dict(self.sandbox.environment)
        if self.is_celery:
            environment["AIRFLOW__LINEAGE_COMPAT__DIRECTORY"] = str(self.directory_of(name))
        # Airflow 2 runs `airflow` by name.
        environment["PATH"] = f"{self.prefix}/bin:{environment['PATH']}"
        return environment

    def store_connection(self, conn_id, **fields):
        fields |= {"conn_id": conn_id, "is_encrypted": False, "is_extra_encrypted": False}
        values = ", ".join(f"'{value}'" for value in fields.values())
        self.sql(f"INSERT INTO connection ({', '.join(fields)}) VALUES ({values})")

    def sql(self, query):
        return self.postgres.run(query, self.database).splitlines()

    def api(self, method, path, body=None):
        if self._authorization is None:
            self._authorization = "Basic " + base64.b64encode(b"admin:pw").decode()
            if IS_3:
                self._authorization = (
                    "Bearer " + self._request("GET", "/auth/token")["access_token"]
                )
        return self._request(method, f"/api/v{1 + IS_3}{path}", body)

    def _request(self, method, path, body=None):
        headers = {"Content-Type": "application/json", "Authorization": self._authorization or ""}
        data = None if body is None else json.dumps(body).encode()
        url = f"http://127.0.0.1:{self._port}{path}"
        request = urllib.request.Request(url, data, headers, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=120
            ) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{method} {path}: {error.code} {error.read()!r}") from None

    def trigger(self, dag_id, run_id="first", logical_date=DATE, **fields):
        body = {"dag_run_id": run_id, "logical_date": logical_date, **fields}
        self.api("POST", f"/dags/{dag_id}/dagRuns", body)

    def set_run_state(self, dag_id, state, run_id="first"):
        self.api("PATCH", f"/dags/{dag_id}/dagRuns/{quote(run_id)}", {"state": state})

    def set_task_state(self, dag_id, task_id, state, run_id="first"):
        body = {"new_state": state, **({} if IS_3 else {"dry_run": False})}
        self.api("PATCH", f"/dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}", body)

    def clear(self, dag_id, run_id="first"):
        self.api("POST", f"/dags/{dag_id}/dagRuns/{quote(run_id)}/clear", {"dry_run": False})

    def task_states(self, dag_id, run_id="first"):
        where = f"dag_id = '{dag_id}' AND run_id = '{run_id}'"
        rows = self.sql(f"SELECT task_id, state FROM task_instance WHERE {where}")
        return dict(row.split("|") for row in rows)

    def wait_for_runs(self, dag_id, count=1):
        query = (
            f"SELECT 1 FROM dag_run WHERE dag_id = '{dag_id}' AND state IN ('success', 'failed')"
        )
        self.wait_until(lambda: len(self.sql(query)) >= count, f"{count} run(s) of {dag_id}")

    def deliveries(self):
        """Every line of every host's store, repeats included."""
        files = sorted(self.home.glob("lineage*/events/*.jsonl"))
        lines = [line for path in files for line in path.read_bytes().splitlines(keepends=True)]
        return [event_from_json(line) for line in lines if line.endswith(b"\n")]

    def events(self, dag_id, run_id=None):
        """Once each. An event that knows its datasets outranks one that does not."""
        found = [
            e
            for e in self.deliveries()
            if e.run.dag_id == dag_id and run_id in (None, e.run.run_id)
        ]
        found.sort(key=lambda event: not (isinstance(event, TaskEvent) and event.lineage.unknown))
        return sorted({event.id: event for event in found}.values(), key=lambda event: event.time)

    def settled_events(self, dag_id, run_id=None, runs=1, *, run_ends=True):
        """The events, once these many runs have ended and each start has its end."""

        def settled():
            events = self.events(dag_id, run_id)
            tasks = [event for event in events if isinstance(event, TaskEvent)]
            ends = [e for e in events if isinstance(e, DagEvent) and e.state != "started"]
            paired = len(tasks) == 2 * len({event.task.attempt_id for event in tasks})
            return events if paired and (len(ends) >= runs or not run_ends) else None

        self.wait_for_runs(dag_id)
        return wait_until(settled, f"an end for each start in {dag_id}", 120, 0.5)

    def internal_errors(self):
        logs = [*self.home.glob("*.txt"), *self.home.glob("logs/**/*.log")]
        texts = (path.read_text(errors="replace") for path in logs if path.is_file())
        return [
            text[text.index(INTERNAL_ERROR) :][:3000] for text in texts if INTERNAL_ERROR in text
        ]
