"""The lineage page in Airflow 2's web server, which alone imports this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import flask

from lineage_compat._airflow.airflow2 import releases
from lineage_compat._airflow.common import page
from lineage_compat._web.urls import Urls

if TYPE_CHECKING:
    from lineage_compat._config.runtime import AirflowRuntime
    from lineage_compat._model.events import TaskEvent

_BLUEPRINT = "lineage_compat"
_FRAME = f"{_BLUEPRINT}.frame"
# The script keeps the selection in the address bar, so that it can be shared.
# The frame is light because Airflow 2's dark theme inverts all colours.
_FRAME_TEMPLATE = """
{% extends appbuilder.base_template %}
{% block content %}
<iframe id="lineage" title="{{ title }}" data-page="{{ url_for('.html') }}"
  style="display: block; border: 0; width: 100%; height: calc(100vh - 150px); min-height: 480px;
    color-scheme: light"></iframe>
<script>
  {
    const frame = document.getElementById("lineage");
    const address = () => frame.dataset.page + location.search + location.hash;
    const keep = ({ target }) => history.replaceState(null, "", target.location.hash || "#");
    frame.addEventListener("load", () => frame.contentWindow.addEventListener("hashchange", keep));
    addEventListener("hashchange", () => frame.contentWindow.location.replace(address()));
    frame.src = address();
  }
</script>
{% endblock %}
"""


def mount(plugin: Any, runtime: AirflowRuntime) -> list[Any]:
    """Gives the plugin's `flask_blueprints`."""
    lineage = page.Page(runtime, _urls)
    blueprint = flask.Blueprint(_BLUEPRINT, __name__, url_prefix=f"/{page.PATH}")
    viewer = _AuthManagerViewer() if releases.HAS_AUTH_MANAGER else _SecurityManagerViewer()

    @blueprint.before_request
    def require_login() -> Any:
        if _is_let_in(viewer):
            return None
        if flask.request.endpoint == f"{_BLUEPRINT}.answer":
            return {"detail": "Not authenticated"}, 401
        return flask.redirect(viewer.login_url(flask.request.url))

    @blueprint.get("/view")
    def frame() -> str:
        values = {"title": page.NAME, "appbuilder": _appbuilder()}
        return flask.render_template_string(_FRAME_TEMPLATE, **values)

    @blueprint.get("/")
    def html() -> Any:
        status, headers, body = lineage.html()
        return body, status, headers

    @blueprint.get("/api/<question>")
    def answer(question: str) -> Any:
        status, headers, body = lineage.answer(question, flask.request.args.to_dict(), viewer)
        return body, status, headers

    if not releases.HAS_DAG_RUN_HOOKS:
        from lineage_compat._airflow.airflow2.retention import Retention

        blueprint.before_app_request(Retention(runtime).on_request)
    blueprint.url_defaults(_select_current_dag)
    # The name is the permission that shows the entry. No role but Admin would have a new one.
    entry = {"name": "DAGs", "label": page.NAME, "href": _FRAME}
    blueprint.record_once(lambda state: state.app.appbuilder.add_link(**entry))
    link = page.TaskInstanceLink(lambda: flask.url_for(_FRAME, dag=None, _external=True))
    plugin.global_operator_extra_links = [link]
    return [blueprint]


def _select_current_dag(endpoint: str, values: dict[str, Any]) -> None:
    """A DAG's page has no place for a plugin, so there the menu's entry leads to that DAG."""
    if endpoint == _FRAME and flask.has_request_context():
        in_path = (flask.request.view_args or {}).get("dag_id")
        values.setdefault("dag", in_path or flask.request.args.get("dag_id") or None)


def _appbuilder() -> Any:
    return flask.current_app.appbuilder  # type: ignore[attr-defined]


def _is_let_in(viewer: page.Viewer) -> bool:
    user = flask.g.get("user")
    if not user:
        return False
    if getattr(user, "is_anonymous", False):
        # With AUTH_ROLE_PUBLIC, Airflow itself shows DAGs without a login.
        return bool(viewer.dag_ids())
    return bool(user.is_active)


class _AuthManagerViewer:
    """The user of the current request."""

    def __init__(self) -> None:
        from airflow.auth.managers.models import resource_details
        from airflow.www.extensions.init_auth_manager import get_auth_manager

        self._details, self._manager = resource_details, get_auth_manager

    def dag_ids(self) -> set[str]:
        listed = self._manager().get_permitted_dag_ids(methods=["GET"], user=flask.g.user)
        # FAB also lists a DAG whose id is the name of another permission, such as Website.
        return {dag_id for dag_id in listed if self.may_read(dag_id, None)}

    def may_read(self, dag_id: str, right: page.Right | None) -> bool:
        return self._manager().is_authorized_dag(
            method="GET",
            access_entity=self._details.DagAccessEntity[right.name] if right else None,
            details=self._details.DagDetails(id=dag_id),
            user=flask.g.user,
        )

    def login_url(self, then: str) -> str:
        return self._manager().get_url_login(next_url=then)


class _SecurityManagerViewer:
    """The same before there were auth managers."""

    def dag_ids(self) -> set[str]:
        manager, user = _appbuilder().sm, flask.g.user
        listed = manager.get_readable_dag_ids(user)
        return {dag_id for dag_id in listed if manager.can_read_dag(dag_id, user)}

    def may_read(self, dag_id: str, right: page.Right) -> bool:
        needed = [("can_read", "DAGs"), ("can_read", right.value)]
        return bool(_appbuilder().sm.check_authorization(needed, dag_id))

    def login_url(self, then: str) -> str:
        return f"{_appbuilder().get_url_for_login}?{page.encoded(next=then)}"


def _urls(event: TaskEvent) -> Urls:
    run, task = event.run, event.task
    grid = f"../dags/{page.segment(run.dag_id)}/grid"
    date = run.logical_date.isoformat() if run.logical_date else None
    # The grid holds only the last few runs up to `base_date`.
    of_run = page.encoded(dag_run_id=run.run_id, base_date=date)
    of_log = page.encoded(
        dag_id=run.dag_id, task_id=task.task_id, execution_date=date, map_index=task.map_index
    )
    return Urls(grid, f"{grid}?{of_run}", f"../log?{of_log}" if date else None)
