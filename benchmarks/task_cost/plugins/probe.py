"""An Airflow plugin, the same in every arm, that writes what each process spent."""

import functools
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import airflow
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

IS_3 = airflow.__version__ >= "3"


def _is_the(service):
    """Its forks have its command line too, and run this file again."""
    return service in sys.argv and str(os.getppid()) == os.environ.get("BENCH_PID")


def _note(**facts):
    with Path(os.environ["AIRFLOW_HOME"], "probe.jsonl").open("a") as file:
        file.write(json.dumps({"pid": os.getpid(), "parent": os.getppid(), **facts}) + "\n")


def _note_memory(kind):
    """Only pages of its own: what a fork shares with the scheduler costs a task nothing."""
    began = time.thread_time()
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    kilobytes = next(int(line.split()[1]) for line in lines if "Private_Dirty" in line)
    _note(kind=kind, kilobytes=kilobytes, probes_seconds=time.thread_time() - began)


def _exit_noting_memory(status, original=os._exit):
    _note_memory("fork_memory")
    original(status)


def _freeze(**_):
    """We freeze the heap of the tasks' parent, so every arm does: that saving is not lineage's."""
    gc.collect()
    gc.freeze()


@hookimpl(hookwrapper=True)
def on_starting():
    yield
    if _is_the("scheduler"):
        _freeze()


@hookimpl(hookwrapper=True)
def on_task_instance_running():
    os._exit = _exit_noting_memory
    began = time.perf_counter()
    yield
    _note(kind="delay", seconds=time.perf_counter() - began)


@hookimpl(hookwrapper=True)
def on_task_instance_success():
    began = time.perf_counter()
    yield
    _note(kind="end_delay", seconds=time.perf_counter() - began)
    _note_memory("task_memory")


def _in_the_schedulers_loop():
    began = time.thread_time()
    yield
    _note(kind="scheduler_hook", seconds=time.thread_time() - began)


@hookimpl(hookwrapper=True)
def on_dag_run_running():
    yield from _in_the_schedulers_loop()


@hookimpl(hookwrapper=True)
def on_dag_run_success():
    yield from _in_the_schedulers_loop()


def _cpu_so_far():
    """Of this worker, the processes that it has waited for, and the API server."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Linux's id for the CPU clock of another process.
    clocks = [~int(pid) << 3 | 2 for pid in os.environ["BENCH_API_PIDS"].split()]
    api = sum(map(time.clock_gettime, clocks))
    return time.process_time() + children.ru_utime + children.ru_stime + api


def _counted(run_task):
    @functools.wraps(run_task)
    def counted(*arguments, **keywords):
        before = _cpu_so_far()
        try:
            return run_task(*arguments, **keywords)
        finally:
            _note(kind="task", seconds=_cpu_so_far() - before)

    return counted


def _run_as_in_a_pod(command):
    """A new interpreter, with a disk of its own."""
    with tempfile.TemporaryDirectory() as directory:
        variables = os.environ | {"AIRFLOW__LINEAGE_COMPAT__DIRECTORY": directory}
        return subprocess.run(command, env=variables, check=True).returncode


def _count_tasks_on_3():
    from airflow.executors.base_executor import BaseExecutor

    def run(workload, in_a_fork=BaseExecutor.run_workload, **keywords):
        if workload.ti.dag_id != "cold":
            return in_a_fork(workload, **keywords)
        module = "airflow.sdk.execution_time.execute_workload"
        order = workload.model_dump_json()
        return _run_as_in_a_pod([sys.executable, "-m", module, "--json-string", order])

    BaseExecutor.run_workload = staticmethod(_counted(run))


def _count_tasks_on_2():
    from airflow.executors.local_executor import LocalWorkerBase
    from airflow.utils.state import TaskInstanceState

    def run(worker, command, in_a_fork=LocalWorkerBase._execute_work_in_fork):
        if command[3] != "cold":
            return in_a_fork(worker, command)
        _run_as_in_a_pod(command)
        return TaskInstanceState.SUCCESS

    LocalWorkerBase._execute_work_in_fork = _counted(run)


if _is_the("scheduler") or _is_the("worker"):
    (_count_tasks_on_3 if IS_3 else _count_tasks_on_2)()
if _is_the("worker"):
    from celery.signals import worker_init

    worker_init.connect(_freeze)


class Probe(AirflowPlugin):
    name = "probe"
    listeners = (sys.modules[__name__],)
