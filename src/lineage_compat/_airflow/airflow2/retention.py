"""Starting a database's retention from the web server, where the scheduler fires no hook.

That is Airflow 2.4, whose scheduler never loads us. A task won't do, since its pod may end first.
"""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from lineage_compat._config.options import read_options
from lineage_compat._safety.guard import caught, guarded, log
from lineage_compat._store import address
from lineage_compat._store.upkeep import Upkeep

if TYPE_CHECKING:
    from lineage_compat._config.runtime import AirflowRuntime

_LOOK_EVERY_SECONDS = 3600


class Retention:
    def __init__(self, runtime: AirflowRuntime) -> None:
        self._runtime, self._options = runtime, read_options(runtime.setting)
        self._upkeep: Upkeep | None = None
        self._next_look = 0.0

    def on_request(self) -> None:
        """On a thread, so that reading the connection takes neither its time nor its session."""
        if self._options.retention_days and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_EVERY_SECONDS
            with guarded("starting the retention"):
                threading.Thread(target=self._look, name="lineage-compat", daemon=True).start()

    def _look(self) -> None:
        with caught() as outcome:
            if self._upkeep is None:
                database = address.configured(self._options, self._runtime.connection)
                self._upkeep = Upkeep(self._options, database) if database else None
            if self._upkeep:
                self._upkeep.start_if_due(for_dag=True)
        if outcome.error:
            message = "lineage-compat can't apply retention_days (%s). Run `lineage-compat doctor`."
            log.warning(message, type(outcome.error).__name__)
