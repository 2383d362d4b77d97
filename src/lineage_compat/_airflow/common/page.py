"""The lineage page in Airflow's web server: what a viewer may see, and which store answers."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import quote, urlencode

from lineage_compat._config.connections import ConnectionUnavailable
from lineage_compat._config.options import read_options
from lineage_compat._safety.guard import guarded

if TYPE_CHECKING:
    from lineage_compat._config.runtime import AirflowRuntime
    from lineage_compat._web.app import App, Response, StoreSource
    from lineage_compat._web.urls import UrlsOf

NAME = "Lineage"
PATH = "lineage-compat"
"""Below Airflow's base URL. The page is at `PATH/`, so `../` leads back under any prefix."""


class Right(enum.Enum):
    """The names are those of Airflow's `DagAccessEntity`, and the values FAB's resources."""

    TASK_INSTANCE = "Task Instances"
    CODE = "DAG Code"
    TASK_LOGS = "Task Logs"


class Viewer(Protocol):
    def dag_ids(self) -> set[str]: ...
    def may_read(self, dag_id: str, right: Right) -> bool: ...


class Page:
    """One for the process. The store's code is loaded by the first request."""

    def __init__(self, runtime: AirflowRuntime, urls: UrlsOf, token_key: str | None = None) -> None:
        self._runtime, self._urls, self._token_key = runtime, urls, token_key
        self._options = read_options(runtime.setting)
        self._lock = threading.Lock()
        self._app: App | None = None

    def html(self) -> Response:
        """It holds no data."""
        return self._loaded().page()

    def answer(self, question: str, query: Mapping[str, str], viewer: Viewer) -> Response:
        from lineage_compat._web.app import refusal
        from lineage_compat._web.rights import Rights

        with guarded("working out what a viewer of the lineage page may see"):
            # Always a list, since no auth manager has a way to say "every DAG, known or not".
            dags = viewer.dag_ids()
            asked = dags & {query.get("dag", "")}
            # Like Airflow's own list of task instances, a question across DAGs needs this for one.
            if dags and not any(viewer.may_read(dag, Right.TASK_INSTANCE) for dag in asked or dags):
                message = "Lineage shows tasks' runs. Ask for the right to read task instances."
                return refusal(403, "Not allowed", message)
            with_text = asked if question == "task" else ()
            rights = Rights(
                dags=dags,
                code=[dag for dag in with_text if viewer.may_read(dag, Right.CODE)],
                logs=[dag for dag in with_text if viewer.may_read(dag, Right.TASK_LOGS)],
            )
            return self._loaded().respond(f"api/{question}", query, rights)
        return refusal(500, "Your rights can't be checked", "The web server's log says why.")

    def _loaded(self) -> App:
        from lineage_compat._web.app import App

        with self._lock:
            if self._app is None:
                self._app = App(self._source, urls=self._urls, token_key=self._token_key)
            return self._app

    def _source(self) -> StoreSource:
        from lineage_compat._store import address
        from lineage_compat._store.errors import StoreError
        from lineage_compat._web.app import StoreSource

        try:
            place = address.configured(self._options, self._runtime.connection)
        except ConnectionUnavailable as error:
            raise StoreError(str(error)) from None
        return StoreSource(place or self._options.directory, self._options)


class TaskInstanceLink:
    """An operator extra link, for the versions that have no tab for a plugin.

    Only the web server gets it, so it is in no serialized DAG and no task.
    """

    name = NAME

    def __init__(self, page_url: Callable[[], str]) -> None:
        self._page_url = page_url

    def get_link(self, _operator: object, *, ti_key: Any) -> str:
        query = encoded(
            dag=ti_key.dag_id, task=ti_key.task_id, run=ti_key.run_id, map_index=ti_key.map_index
        )
        return f"{self._page_url()}?{query}"


def encoded(**values: object) -> str:
    """A query of the values that are not None."""
    given = {name: value for name, value in values.items() if value is not None}
    return urlencode(given, quote_via=quote, errors="replace")


def segment(text: str) -> str:
    return quote(text, safe="", errors="replace")
