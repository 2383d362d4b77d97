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
from lineage_compat.delivery.plugins import Plugin, as_plugin
from lineage_compat.delivery.reasons import Reasons
from lineage_compat.guard import caught, log
from lineage_compat.plugin_api import SetupContext

# A parent sends one event at a time. When it lags, a task must still have time to send for itself.
_LAG_SECONDS = 0.25
_SHARE_OF_PATIENCE = 0.25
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
    """Made in the parent, and inherited by its forks."""

    def __init__(
        self, served: Mapping[str, Channel], spares: Mapping[str, Plugin], reasons: Reasons
    ) -> None:
        self._served = served
        self.spares = spares
        """Set up and never used, for a task that must send after all, and has no time to set up."""
        self.reasons = reasons
        self._environment = _environment()
        # In Linux's abstract namespace, where it leaves no file and ends with its process.
        self._address = f"\0lineage-compat-{os.urandom(16).hex()}"

    def suits_this_process(self) -> bool:
        """Not if a DAG file has set a variable, by which a client may be steered."""
        return _environment() == self._environment

    def ask(self, channel: Channel, *, is_urgent: bool) -> bool:
        """False if the parent is gone, or lags."""
        if self._served[channel.name].busy_seconds() > _LAG_SECONDS:
            return False
        request = [channel.name, list(channel.pending.events)[-_MOST_NAMES:], is_urgent]
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.setblocking(False)
            line.sendto(json.dumps(request).encode("ascii"), self._address)
            return True
        return False

    def open(self) -> None:
        with contextlib.ExitStack() as on_failure:
            inbox = on_failure.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            # A default timeout would end the thread at the first quiet moment.
            inbox.setblocking(True)
            inbox.bind(self._address)
            name = "lineage-relay"
            threading.Thread(target=self._listen, args=(inbox,), name=name, daemon=True).start()
            on_failure.pop_all()
        # Or a fork that outlived the parent would keep the address alive.
        os.register_at_fork(after_in_child=inbox.close)

    def _listen(self, inbox: socket.socket) -> None:
        with contextlib.suppress(OSError), inbox:
            while True:
                message = inbox.recv(_LONGEST_MESSAGE)
                with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                    plugin, names, is_urgent = json.loads(message)
                    names = list(filter(NAME.fullmatch, names))
                    self._served[plugin].send_for_a_task(names, is_urgent)


def offer(context: SetupContext, channels: Collection[Channel]) -> Relay | None:
    """A relay for those of a serving process's plugins that allow one, if any do."""
    if context.options.inline or not context.options.relay:
        return None
    reasons = Reasons()
    watched = reasons.watching(context)
    spares = {c.name: spare for c in channels if c.plugin and (spare := _spare(c.plugin, watched))}
    if not spares:
        return None
    relay = Relay({c.name: c for c in channels if c.name in spares}, spares, reasons)
    try:
        relay.open()
    except (OSError, RuntimeError) as error:
        log.debug("lineage-compat: tasks will send for themselves: %r", error)
        return None
    return relay


def _spare(plugin: Plugin, context: SetupContext) -> Plugin | None:
    """A second instance, which shares no client with the first, if the plugin allows a relay."""
    # One that extracts is needed in the task anyway.
    if plugin.made_from is None or plugin.implements("extract_lineage"):
        return None
    with caught() as outcome:
        if plugin.implements("on_task_event") and plugin.call("allows_relay") is True:
            spare = as_plugin(plugin.name, plugin.made_from)
            spare.call("setup", context=context)
            return spare
    if outcome.error:
        log.debug("lineage-compat: plugin %r is not relayed", plugin.name, exc_info=outcome.error)
    return None


def wait_for_relay(channels: Collection[Channel], patience: float) -> None:
    """Until each one's events have left the outbox, its backend has failed, or the parent lags."""
    deadline = time.monotonic() + min(_LAG_SECONDS, patience * _SHARE_OF_PATIENCE)
    pause = _FIRST_POLL_SECONDS
    while (left := deadline - time.monotonic()) > 0 and any(
        channel.pending.unsent() and not channel.is_failing() for channel in channels
    ):
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)


def _environment() -> dict[bytes, bytes]:
    return {k: v for k, v in os.environb.items() if not k.startswith(_SET_FOR_EACH_TASK)}
