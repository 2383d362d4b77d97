"""`SSHOperator`, whose command reports through its output."""

from __future__ import annotations

from typing import Any

from lineage_compat._integrations.children._lines import PartRemover
from lineage_compat._integrations.children._remote import expecting_reports, running
from lineage_compat.integrations import Integration, Patch, guarded, without_data

_EXECUTE = "airflow.providers.ssh.operators.ssh:SSHOperator.execute"


def _run_command(original: Any, _hook: Any, args: Any, kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    remote = running.get()
    if remote is None:
        return result
    with guarded("reading a command's output"):
        remote.commands.append(["sh", "-c", args[1] if args[1:] else kwargs["command"]])
        status, *streams = result
        kept = []
        for stream in streams:
            remote.scanner().read(stream)
            # With a terminal, our lines are in the standard output, which is the task's XCom.
            remover = PartRemover()
            kept.append(remover.without_parts(stream) + remover.held)
        return (status, *kept)
    return result


INTEGRATION = Integration(
    name="ssh",
    # The host through which the operator starts its program is no dataset.
    watches=without_data(_EXECUTE),
    patches=[
        expecting_reports(_EXECUTE),
        Patch("airflow.providers.ssh.hooks.ssh", "SSHHook.exec_ssh_client_command", _run_command),
    ],
)
