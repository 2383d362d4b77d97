"""What `doctor` says of a switch from the provider, whose presence is made up here."""

import importlib.metadata
import json
import zipfile

import attrs
import pytest

from lineage_compat._cli.doctor import examine

PROVIDER = "apache-airflow-providers-openlineage"
PREFIX = "AIRFLOW__OPENLINEAGE__"
MACRO = "{{ macros.OpenLineageProviderPlugin.lineage_run_id(ti) }}"


@pytest.fixture
def installed(monkeypatch):
    versions, real = {PROVIDER: "2.20.3"}, importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata, "version", lambda name: versions.get(name) or real(name)
    )
    context = examine._context
    # A release that we don't serve, so that nothing imports Airflow.
    monkeypatch.setattr(
        examine, "_context", lambda: (attrs.evolve(context()[0], airflow_version="9.0"), [])
    )
    return versions


@pytest.fixture
def dags(tmp_path):
    (tmp_path / "dags").mkdir()
    return tmp_path / "dags"


@pytest.fixture
def switch(cli, dags, installed, monkeypatch):
    """Gives the faults and the notes, with the provider on unless the settings say otherwise."""

    def run(*, after=False, **settings):
        settings = {"transport": '{"type": "console"}', "disabled": str(after), **settings}
        for key, value in settings.items():
            monkeypatch.setenv(PREFIX + key.upper(), value)
        monkeypatch.setenv("AIRFLOW__LINEAGE_COMPAT__PLUGINS", "openlineage" if after else "local")
        checks = cli("doctor", "--json", "--dags", str(dags)).json["switch"]
        texts = [(check["ok"], check["text"].replace(f"{dags}/", "")) for check in checks]
        return [text for ok, text in texts if not ok], [text for ok, text in texts if ok]

    return run


def test_nothing_is_said_where_no_peer_is_in_use(switch, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_A", "postgres://u@a.b1.eu-west-1.redshift.amazonaws.com/d")
    assert switch(transport="", include_full_task_info="true") == ([], [])


def test_defaults_that_airflow_wrote_are_no_changes(switch):
    settings = {"execution_timeout": "10", "debug_mode": "False", "extractors": ""}
    assert switch(**settings) == ([], ["[openlineage] transport"])


@pytest.mark.parametrize("after", [False, True])
def test_settings_are_carried_over_or_named(switch, monkeypatch, after):
    monkeypatch.setenv("OPENLINEAGE_NAMESPACE", "shop")
    faults, (kept, timeout) = switch(
        after=after, custom_run_facets="a.b", execution_timeout="60", include_full_task_info="TRUE "
    )
    assert kept == "[openlineage] custom_run_facets, [openlineage] transport, OPENLINEAGE_NAMESPACE"
    assert f"in {PREFIX}EXECUTION_TIMEOUT, is not read" in timeout
    assert [text.partition(",")[0] for text in faults] == ["[openlineage] include_full_task_info"]


@pytest.mark.parametrize(
    ("controls", "said"),
    [({"emit": "no"}, "would not start"), ({"include_full_task_info": True}, "is not read")],
)
def test_a_policy_that_would_not_carry_over(switch, controls, said):
    (fault,), _ = switch(emission_policy=json.dumps([{"scope": {}, "controls": controls}]))
    assert said in fault


def test_macros_are_found_in_every_kind_of_file_and_are_no_faults(switch, dags):
    (dags / "a.py").write_bytes(f'\ufeffraise SystemExit\r\n# {MACRO}\r\nx = "{MACRO}"'.encode())
    (dags / "sql").mkdir()
    (dags / "sql" / "b.sql.j2").write_text(f"\n{MACRO}")
    (dags / "sql" / "loop").symlink_to(dags)
    (dags / "a.pyc").write_bytes(b"\0" + MACRO.encode())
    (dags / "broken.zip").write_text("no archive")
    with zipfile.ZipFile(dags / "team.zip", "w") as archive:
        archive.writestr("c.sh", "{{ macros['OpenLineageProviderPlugin'].lineage_run_id(ti) }}")
    faults, notes = switch()
    places = "a.py, line 3; sql/b.sql.j2, line 2; team.zip/c.sh, line 1"
    assert faults == []
    assert notes[-1] == f"macros.OpenLineageProviderPlugin.lineage_run_id keeps working: {places}"


def test_a_macro_that_nobody_has(switch, dags):
    (dags / "a.yaml").write_text("x: '{{ macros.OpenLineagePlugin.lineage_runid(ti) }}'")
    assert switch()[0] == ["a.yaml, line 1: macros.OpenLineagePlugin.lineage_runid does not exist"]


IMPORTS = """\
from airflow.providers.openlineage.api import emit_dataset_lineage
try:
    import airflow.providers.openlineage.extractors
except ImportError:
    from openlineage.client import OpenLineageClient
if typing.TYPE_CHECKING:
    from airflow.providers import openlineage
from .openlineage.airflow import ours
"""


def test_imports_work_while_the_provider_is_installed(switch, dags, installed):
    (dags / "a.py").write_text(IMPORTS)
    faults, notes = switch(after=True)
    assert (faults, notes[-1].count("a.py, line")) == ([], 3)
    del installed[PROVIDER]
    faults, _ = switch(after=True, spark_inject_parent_job_info="true")
    assert [fault.partition(" needs")[0] for fault in faults] == [
        "[openlineage] spark_inject_parent_job_info does nothing without the provider's code",
        "a.py, line 1: airflow.providers.openlineage.api.emit_dataset_lineage",
    ]


def test_code_whose_meaning_changes(switch, dags):
    (dags / "a.py").write_text(
        "from airflow.providers.openlineage import conf\n"
        "if not conf.is_disabled():\n"
        "    extend_global_openlineage_emission_policy(dag, include_full_task_info=True)\n"
        "from datahub_airflow_plugin.entities import Urn\n"
    )
    places = sorted(fault.partition(":")[0] for fault in switch()[0])
    assert places == ["a.py, line 2", "a.py, line 3", "a.py, line 4"]


def test_names_that_change_are_faults_only_beforehand(switch, dags, monkeypatch):
    host = "shop.abc123.eu-west-1.redshift.amazonaws.com"
    monkeypatch.setenv("AIRFLOW_CONN_DWH", f"postgres://etl:hunter2@{host}:5439/dwh")
    monkeypatch.setenv("AIRFLOW_CONN_PLAIN", "postgres://etl:hunter2@db:5432/shop")
    (dags / "a.py").write_text('URI = "teradata://td:1025/Db/Tab"\nAsset(URI)\nAsset("s3://b/k")')
    (dags / "b.py").write_text('Dataset("teradata://td:1025/Db/Other", "name")')
    (connection, asset), _ = switch()
    assert connection.startswith(f"connection dwh: postgres://{host}:5439 becomes redshift://shop.")
    assert asset.startswith("a.py, line 2: ")
    faults, notes = switch(after=True)
    assert (faults, sum(" became " in note for note in notes)) == ([], 2)


@pytest.mark.parametrize(
    ("server", "change"),
    [
        ("C:9000", "clickhouse://c:9000 becomes clickhouse://c:8123"),
        ("c", "clickhouse://c:9000 becomes clickhouse://c:8123"),
        ("c:9440", "clickhouse://c:9440 becomes clickhouse://c:8443"),
        ("c:8123", None),
        ("c:19000", None),
    ],
)
def test_clickhouses_native_port_is_renamed(switch, monkeypatch, server, change):
    monkeypatch.setenv("AIRFLOW_CONN_CLICKS", f"clickhouse://etl:hunter2@{server}/shop")
    told = [fault.partition(". One server")[0] for fault in switch()[0]]
    assert told == ([f"connection clicks: {change}"] if change else [])


def test_tools_that_the_switch_does_not_stop(switch, installed, monkeypatch):
    del installed[PROVIDER]
    installed["openlineage-airflow"] = "1.41.0"
    monkeypatch.setenv(
        "AIRFLOW__LINEAGE__BACKEND", "openlineage.lineage_backend.OpenLineageBackend"
    )
    assert list(map(len, switch())) == [0, 2]
    assert len(switch(after=True)[0]) == 2
