"""Getting events to plugins, through an outbox on disk."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable

from lineage_compat import collector
from lineage_compat.delivery.channel import Channel
from lineage_compat.delivery.entries import new_entry
from lineage_compat.delivery.plugins import Plugin
from lineage_compat.delivery.reasons import Reasons
from lineage_compat.delivery.relay import Relay, allows_relay, wait_for_relay
from lineage_compat.delivery.setup import preload, prepare
from lineage_compat.guard import caught, guarded, log
from lineage_compat.host import Metrics
from lineage_compat.model.events import Event
from lineage_compat.plugin_api import ConnectionUnavailable, SetupContext

__all__ = ["Delivery", "Relay", "preload"]

# With a handover store, the rest of `timeout` is kept for writing to it.
_SENDING_SHARE = 0.5
# A parent sends one event at a time. When it lags, a task must still have time to send for itself.
_RELAY_SECONDS = 0.25
_RELAY_SHARE = 0.25


class Delivery:
    """Hands one process's events to every plugin. Call it on the main thread."""

    def __init__(
        self, context: SetupContext, metrics: Metrics | None = None, relay: Relay | None = None
    ) -> None:
        """`relay` is what `offer_relay` gave in the process that this one was forked from."""
        self._context = context
        self._options = context.options
        self._metrics = metrics or Metrics()
        self._relay = relay
        self._reasons = Reasons()
        self._serving = False
        self._unfinished = False
        self._refused: set[str] = set()
        self.plugins: list[Plugin] = []
        offered = [self._new_channel(name) for name in (relay.plugins() if relay else ())]
        # It may be the parent's settings that fail, so in an outage tasks try with their own.
        self._relayed = {c.name: c for c in offered if not c.is_failing()}
        self._channels = dict(self._relayed)
        self._set_up(lambda name: name not in self._relayed)

    def publish(self, event: Event, *, wake: bool = True) -> None:
        """Put an event on disk. With `wake` false, nothing is sent and no thread starts."""
        if not self._channels:
            return
        self._unfinished = True
        name, content = new_entry(event)
        answers = {plugin: c.add(name, content, event) for plugin, c in self._channels.items()}
        refusals = {plugin: error for plugin, error in answers.items() if error}
        self._warn_of(refusals)
        self._take_over(refusals)
        for channel in map(self._channels.__getitem__, refusals):
            if channel.plugin is None:
                channel.pending.log(channel.pending.in_memory())
        if wake:
            for channel in self._channels.values():
                channel.send_inline()
            self.wake()
        if self._serving:
            self._report()

    def wake(self) -> None:
        """Start sending whatever is waiting."""
        self._unfinished = True
        self._ask_relay(is_urgent=False)
        for channel in self._channels.values():
            channel.wake()

    def serve(self) -> None:
        """Keep sending in the background for as long as this process lives."""
        self._serving = True
        self._take_over(self._channels)
        for channel in self._channels.values():
            channel.serve()

    def offer_relay(self) -> Relay | None:
        """For a process that serves, and is about to fork the ones that run tasks."""
        if self._options.inline or not self._options.relay:
            return None
        return Relay.offer({n: c for n, c in self._channels.items() if allows_relay(c.plugin)})

    def finish(self, at_most: float = math.inf) -> None:
        """Wait `timeout` at most, then leave a copy of what is unsent: the process may exit."""
        if not self._unfinished:
            return
        self._unfinished = False
        began, timeout = time.monotonic(), min(self._options.timeout, at_most)
        try:
            # A short task's sender imports its client only now.
            with collector.paused():
                self._send_within(began, timeout)
        finally:
            # Also when Airflow stops the task in mid-wait.
            for channel in self._channels.values():
                channel.start_handover()
            for channel in self._channels.values():
                channel.end_handover(began + timeout)
        self._report(waited=time.monotonic() - began)

    def _send_within(self, began: float, timeout: float) -> None:
        patience = timeout * (_SENDING_SHARE if self._options.handover_url else 1)

        def hurry(channels: Iterable[Channel]) -> None:
            for channel in channels:
                with guarded(f"sending to plugin {channel.name!r}"):
                    channel.hurry(patience)

        self._ask_relay(is_urgent=True)
        hurry(self._channels.values())
        wait_for_relay(self._relayed.values(), min(_RELAY_SECONDS, patience * _RELAY_SHARE))
        late = {name: c for name, c in self._relayed.items() if c.pending.unsent()}
        self._take_over(late)
        hurry(late.values())
        for channel in self._channels.values():
            channel.wait(began, had_its_time=timeout == self._options.timeout)

    def _new_channel(self, name: str) -> Channel:
        return Channel(name, self._options, self._reasons)

    def _set_up(self, is_wanted: Callable[[str], bool]) -> None:
        prepared = prepare(self._context, is_wanted, self._reasons)
        self.plugins += prepared.ready
        plugins = {plugin.name: plugin for plugin in prepared.ready}
        for name in (*plugins, *prepared.failed):
            if name not in prepared.extractors_only:
                self._channels[name] = self._channels.get(name) or self._new_channel(name)
                if name in plugins:
                    self._channels[name].use(plugins[name])
        for name, error in prepared.failed.items():
            log.log(
                logging.WARNING if isinstance(error, ConnectionUnavailable) else logging.ERROR,
                "lineage-compat: plugin %r can't be used in this process (%s). Its events wait in "
                "the outbox for a task or `lineage-compat flush` that can use it.",
                name,
                self._reasons.of(error),
            )

    def _ask_relay(self, *, is_urgent: bool) -> None:
        if relay := self._relay:
            asked = self._relayed.items()
            self._take_over([n for n, c in asked if not relay.ask(c, is_urgent=is_urgent)])

    def _take_over(self, names: Iterable[str]) -> None:
        """From now on, send to these plugins from this process."""
        if taken := {name for name in names if self._relayed.pop(name, None)}:
            self._set_up(taken.__contains__)

    def _warn_of(self, refusals: dict[str, OSError]) -> None:
        new = [plugin for plugin in refusals if plugin not in self._refused]
        self._refused = set(refusals)
        if new:
            log.warning(
                "lineage-compat: the outbox under %s can't take events for %s: %s. They are sent "
                "directly, and written to this log if that fails. Make room, run `lineage-compat "
                "flush`, or set [lineage_compat] directory to a place that can be written.",
                self._options.directory,
                ", ".join(new),
                refusals[new[0]].strerror or refusals[new[0]],
            )

    def _report(self, waited: float | None = None) -> None:
        with caught() as outcome:
            for channel in self._channels.values():
                channel.report(self._metrics)
            if waited is not None:
                self._metrics.timing("delivery.waited", waited)
        if outcome.error:
            log.debug("lineage-compat: metrics were not reported: %r", outcome.error)
