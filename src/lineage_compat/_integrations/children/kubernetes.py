"""`KubernetesPodOperator` and its subclasses, whose pod reports through its log."""

from __future__ import annotations

import sys
import time
import weakref
from collections.abc import Iterator
from typing import Any

from lineage_compat._integrations.children._lines import Scanner
from lineage_compat._integrations.children._remote import (
    Remote,
    expecting_reports,
    running,
)
from lineage_compat._integrations.children._state import Children
from lineage_compat._integrations.children._variables import OUTPUT_VARIABLE
from lineage_compat.integrations import (
    Integration,
    Patch,
    attempt_state,
    caught,
    guarded,
    without_data,
)

_MODULE = "airflow.providers.cncf.kubernetes.operators.pod"
_OPERATOR = f"{_MODULE}:KubernetesPodOperator"
_METHODS = [f"{_OPERATOR}.{name}" for name in ("execute", "trigger_reentry", "execute_complete")]
# Airflow 2's `dags test` runs the pod's trigger in the task's process.
_INLINE_TRIGGER = "airflow.models.dag:_run_inline_trigger"
_XCOM_SIDECAR = "airflow-xcom-sidecar"
_CHUNK_BYTES = 1 << 16


def _build_pod(original: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    pod = original(*args, **kwargs)
    remote = running.get()
    if remote is not None and operator.get_logs:
        with guarded("asking a pod to report"):
            container = _base_container(operator, pod)
            variables = container.env or []
            names = [v.get("name") if isinstance(v, dict) else v.name for v in variables]
            if OUTPUT_VARIABLE not in names:
                kind = sys.modules["kubernetes.client"].V1EnvVar
                # A new list, since the operator's own `env_vars` may be this one.
                container.env = [*variables, kind(name=OUTPUT_VARIABLE, value=remote.setting())]
    return pod


def _base_container(operator: Any, pod: Any) -> Any:
    named = [found for found in pod.spec.containers if found.name == operator.base_container_name]
    return (named or pod.spec.containers)[0]


def _describe(operator: Any, remote: Remote) -> None:
    # The request has none of the containers that a cluster adds to every pod.
    pod = operator.pod_request_obj or operator.pod
    base = _base_container(operator, pod)
    remote.commands.append([*(base.command or ()), *(base.args or ())])
    for container in (*(pod.spec.init_containers or ()), *pod.spec.containers):
        name = container.get("name") if isinstance(container, dict) else container.name
        if container is not base and name != _XCOM_SIDECAR:
            remote.other_containers.append(str(name))


def _read_log(original: Any, _client: Any, args: Any, kwargs: Any) -> Any:
    """The bytes are read as they come, before Airflow's masker or log level can change a line."""
    response = original(*args, **kwargs)
    remote = running.get()
    if remote is not None and hasattr(response, "stream"):
        with guarded("reading a pod's log"):
            # Weak, or the response would hold itself, and its connection would stay open.
            stream, scanner = weakref.WeakMethod(response.stream), remote.scanner()
            response.stream = lambda *a, **k: _scanned(stream()(*a, **k), scanner)  # type: ignore[misc]
    return response


def _scanned(chunks: Iterator[bytes], scanner: Scanner) -> Iterator[bytes]:
    for chunk in chunks:
        with guarded("reading a pod's log"):
            scanner.read(chunk)
        yield chunk


def _write_logs(original: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    if running.get() is not None and kwargs.get("since_time"):
        with guarded("reading a pod's log"):
            _read_from_the_start(operator)
    return result


def _read_from_the_start(operator: Any) -> None:
    """With `logging_interval`, the triggerer reads a part of the log in the task's place."""
    children = attempt_state(Children)
    seconds = children.options.extraction_timeout if children.options else 0
    deadline = time.monotonic() + seconds
    with caught():
        response = operator.client.read_namespaced_pod_log(
            name=operator.pod.metadata.name,
            namespace=operator.pod.metadata.namespace,
            container=operator.base_container_name,
            _preload_content=False,
            _request_timeout=(seconds, seconds),
        )
        with response:
            if all(time.monotonic() < deadline for _ in response.stream(_CHUNK_BYTES)):
                return
    children.unseen["the start of the pod's log"] = "Raise [lineage_compat] extraction_timeout."


INTEGRATION = Integration(
    name="kubernetes",
    # All that it does is in the pod's log, so nothing is lost if it resumes on another host.
    operators={_OPERATOR: lambda _operator, _context: None},
    # The host through which the operator starts its program is no dataset.
    watches=without_data(*_METHODS, _INLINE_TRIGGER),
    patches=[
        *(expecting_reports(method, _describe) for method in _METHODS),
        Patch(_MODULE, "KubernetesPodOperator.build_pod_request_obj", _build_pod),
        Patch(_MODULE, "KubernetesPodOperator._write_logs", _write_logs),
        Patch("kubernetes.client.api.core_v1_api", "CoreV1Api.read_namespaced_pod_log", _read_log),
    ],
)
