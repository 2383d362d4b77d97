"""Letting a long-lived parent send for the tasks that it forks, with a client that it built once.

The events still go through the outbox, and a task still waits until they have left it. A datagram
only tells the parent to look now, so one that is lost, stray or repeated does no harm.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
import time
from collections.abc import Collection, Mapping

from lineage_compat.delivery.channel import Channel
from lineage_compat.delivery.entries import NAME
from lineage_compat.delivery.plugins import Plugin
from lineage_compat.guard import caught, log

_MOST_NAMES = 64
_LONGEST_MESSAGE = 16_384
_FIRST_POLL_SECONDS = 0.004
_LONGEST_POLL_SECONDS = 0.02
_SET_FOR_EACH_TASK = (
    b"_AIRFLOW_",
    b"AIRFLOW_CTX_",
    b"AIRFLOW__CORE__SQL_ALCHEMY_CONN",
    b"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN",
)


class Relay:
    """Made in the parent. Its forks inherit it, and nothing else knows its address."""

    def __init__(self, channels: Mapping[str, Channel]) -> None:
        self._plugins = frozenset(channels)
        self._environment = _environment()
        # In Linux's abstract namespace, where it leaves no file and ends with its process.
        self._address = f"\0lineage-compat-{os.urandom(16).hex()}"
        inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            inbox.bind(self._address)
            threading.Thread(
                target=_listen, args=(inbox, channels), name="lineage-relay", daemon=True
            ).start()
        except (OSError, RuntimeError):
            inbox.close()
            raise
        # Or a fork that outlived the parent would keep the address alive.
        os.register_at_fork(after_in_child=inbox.close)

    @classmethod
    def offer(cls, channels: Mapping[str, Channel]) -> Relay | None:
        try:
            return cls(channels) if channels else None
        except (OSError, RuntimeError) as error:
            log.debug("lineage-compat: tasks will send for themselves: %r", error)
            return None

    def plugins(self) -> frozenset[str]:
        """None for a task whose DAG file has set a variable, by which a client may be steered."""
        return self._plugins if _environment() == self._environment else frozenset()

    def ask(self, channel: Channel, *, is_urgent: bool) -> bool:
        """False if the parent is gone, or has too many requests waiting."""
        request = [channel.name, list(channel.pending.events)[-_MOST_NAMES:], is_urgent]
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.setblocking(False)
            line.sendto(json.dumps(request).encode("ascii"), self._address)
            return True
        return False


def allows_relay(plugin: Plugin | None) -> bool:
    """A plugin that extracts is needed in the task anyway."""
    if plugin is None or plugin.implements("extract_lineage"):
        return False
    with caught():
        return plugin.implements("on_task_event") and plugin.call("allows_relay") is True
    return False


def wait_for_relay(channels: Collection[Channel], seconds: float) -> None:
    """Until each one's events have left the outbox, or its backend has failed."""
    deadline, pause = time.monotonic() + seconds, _FIRST_POLL_SECONDS
    while (left := deadline - time.monotonic()) > 0 and any(
        channel.pending.unsent() and not channel.is_failing() for channel in channels
    ):
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)


def _listen(inbox: socket.socket, channels: Mapping[str, Channel]) -> None:
    with contextlib.suppress(OSError):
        # `socket.setdefaulttimeout` would end this thread at the first quiet moment.
        inbox.setblocking(True)
        while True:
            message = inbox.recv(_LONGEST_MESSAGE)
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                plugin, names, is_urgent = json.loads(message)
                channels[plugin].send_for_a_task(list(filter(NAME.fullmatch, names)), is_urgent)
    inbox.close()


def _environment() -> dict[bytes, bytes]:
    return {k: v for k, v in os.environb.items() if not k.startswith(_SET_FOR_EACH_TASK)}
