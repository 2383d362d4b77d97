"""From a request to its response. Whoever mounts this does the login, and works out the rights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lineage_compat._config.options import Options
from lineage_compat._safety.guard import guarded, log
from lineage_compat._store import opening
from lineage_compat._store.errors import Ambiguous, NotFound, StoreError
from lineage_compat._web import page
from lineage_compat._web.background import Background, NotYet
from lineage_compat._web.columns import ColumnsByDag, read_columns, visible_columns
from lineage_compat._web.parameters import BadRequest, Parameters
from lineage_compat._web.questions import Questions
from lineage_compat._web.rights import Rights
from lineage_compat._web.urls import UrlsOf, stored_urls

OWN_HOST = (
    "This server sees only the events in its own host's lineage directory. Tasks that run on other "
    "hosts are missing, unless they share it. Set store_conn_id to give all hosts one store."
)
SKIPPED = "Some stored lines are not events, and are left out. `lineage-compat events` names them."

_INDEX_SECONDS = 5
_COLUMNS_SECONDS = 600
_QUESTIONS = {
    "api/status": Questions.status,
    "api/names": Questions.names,
    "api/everything": Questions.everything,
    "api/around": Questions.around,
    "api/notices": Questions.notices,
    "api/dag": Questions.dag,
    "api/task": Questions.task,
}
_COLUMNS = "api/columns"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class StoreSource(NamedTuple):
    place: opening.Place
    options: Options | None = None


class App:
    """Keep one for the life of the server. Any number of threads may use it."""

    def __init__(
        self,
        source: Callable[[], StoreSource],
        *,
        urls: UrlsOf = stored_urls,
        token_key: str | None = None,
    ) -> None:
        """`source` is asked on each request's own thread, and may raise `StoreError`.

        With `token_key`, the page sends that item of `localStorage` as a Bearer token.
        """
        self._source, self._urls, self._token_key = source, urls, token_key
        self._index: Background[None] = Background(_INDEX_SECONDS)
        self._columns: Background[ColumnsByDag] = Background(_COLUMNS_SECONDS)
        self._indexed_percent = 0

    def page(self) -> Response:
        """It holds no data, so it needs no rights."""
        headers = {
            **_HEADERS,
            "Content-Type": "text/html; charset=utf-8",
            "Content-Security-Policy": f"{page.policy(is_served=True)}; frame-ancestors 'self'",
        }
        return Response(200, headers, page.served_page(self._token_key).encode())

    def respond(self, path: str, query: Mapping[str, str], rights: Rights) -> Response:
        """To a GET of `path`, which is what follows the page's own URL. It blocks."""
        path = path.strip("/")
        if not path:
            return self.page()
        if path not in _QUESTIONS and path != _COLUMNS:
            return refusal(404, "Not found", "There is no such page.")
        with guarded("answering the lineage page"):
            return self._answer_or_refusal(path, Parameters(query), rights)
        return refusal(500, "Something went wrong", "The web server's log says what.")

    def _answer_or_refusal(self, path: str, asked: Parameters, rights: Rights) -> Response:
        try:
            return _json(200, self._answer(path, asked, rights))
        except NotYet as reason:
            return refusal(202, "One moment", str(reason))
        except BadRequest as error:
            return refusal(400, "This can't be answered", str(error))
        except NotFound as error:
            return refusal(404, "Not found", _sentence(error))
        except Ambiguous as error:
            return refusal(409, "Which one?", str(error))
        except (StoreError, OSError) as error:
            # It names paths, hosts and users, which are not for every viewer.
            log.warning("The lineage page can't read the store: %s", error)
            advice = "The web server's log has the reason, and so does `lineage-compat doctor`."
            return refusal(503, "The lineage store can't be read", advice)

    def _answer(self, path: str, asked: Parameters, rights: Rights) -> dict[str, Any]:
        source = self._source()
        notices = []
        if isinstance(source.place, Path):
            self._index.result(lambda: self._update_index(source), self._index_progress)
            notices.append(OWN_HOST)
        if path == _COLUMNS:
            return {"columns": visible_columns(self._recent_columns(source), rights)}
        with opening.opened(source.place, options=source.options) as store:
            if store.skipped:
                notices.append(SKIPPED)
            return _QUESTIONS[path](Questions(store, rights, asked, self._urls, notices))

    def _recent_columns(self, source: StoreSource) -> ColumnsByDag:
        try:
            return self._columns.result(lambda: _columns(source), lambda: "Reading the columns.")
        except NotYet:
            if self._columns.last is None:
                raise
            return self._columns.last

    def _update_index(self, source: StoreSource) -> None:
        """A large store's first index takes minutes, which no request may wait for."""

        def on_progress(done: int, total: int) -> None:
            self._indexed_percent = min(100 * done // max(total, 1), 99)

        self._indexed_percent = 0
        with opening.opened(source.place, on_progress=on_progress, options=source.options):
            pass

    def _index_progress(self) -> str:
        done = f": {self._indexed_percent}%" if self._indexed_percent else ""
        return f"The stored events are being indexed{done}. The page goes on when that is done."


def refusal(status: int, title: str, message: str) -> Response:
    """The page shows these words."""
    return _json(status, {"title": title, "message": message})


def _columns(source: StoreSource) -> ColumnsByDag:
    with opening.opened(source.place, options=source.options) as store:
        return read_columns(store)


def _json(status: int, values: object) -> Response:
    headers = {
        **_HEADERS,
        "Content-Type": "application/json",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    }
    return Response(status, headers, page.as_json(values).encode())


def _sentence(error: Exception) -> str:
    return str(error)[:1].upper() + str(error)[1:]
