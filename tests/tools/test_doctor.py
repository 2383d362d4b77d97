"""What `doctor` finds with no Airflow. tests/airflow/test_doctor_on_airflow.py has the rest."""

import sys

import pytest

from lineage_compat._databases import registry
from lineage_compat._delivery.backlog import enqueue
from lineage_compat._sinks import datahub
from lineage_compat.databases import DatabaseType
from lineage_compat.testing import task_event

PREFIX = "AIRFLOW__LINEAGE_COMPAT__"


@pytest.fixture
def faults(cli):
    def run(topic, *options):
        answer = cli("doctor", "--json", *options)
        assert answer.status == (not answer.json["ok"])
        return [
            f"{check['text']} | {check['fix']}" for check in answer.json[topic] if not check["ok"]
        ]

    return run


def test_a_sound_installation_is_left_untouched(cli, tmp_path):
    answer = cli("doctor")
    assert (answer.status, answer.out.splitlines()[-1]) == (0, "Nothing to mend.")
    assert "local  setup, batch_size, on_task_event, on_dag_event" in answer.out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        (f"{PREFIX}PLUGIN", "local", "Write plugins."),
        ("AIRFLOW__LINEAGE_COMPAT_TIMEOUT", "1", f"Write {PREFIX}TIMEOUT."),
        ("AIRFLOW__LINEAGECOMPAT__TIMEOUT", "1", f"Write {PREFIX}TIMEOUT."),
        (f"{PREFIX}timeout", "1", f"Write {PREFIX}TIMEOUT."),
        (f"{PREFIX}TIMEOUT", "soon", "write a number of seconds"),
        (f"{PREFIX}ENABLED", "false", "enabled to true"),
    ],
)
def test_a_setting_that_does_not_do_what_was_meant(faults, monkeypatch, variable, value, said):
    monkeypatch.setenv("AIRFLOW__LINEAGE__BACKEND", "airflows.own.Section")
    monkeypatch.setenv(variable, value)
    (fault,) = faults("settings")
    assert said in fault


def test_misspellings_in_the_file(faults, home):
    home.parent.mkdir()
    text = "[lineage]\n[lineage-compat]\n[lineage_compat]\nexclude_dag = a\n"
    (home.parent / "airflow.cfg").write_text(text)
    fixes = [fault.partition(" | ")[2] for fault in faults("settings")]
    assert fixes == ["Write exclude_dags.", "Write [lineage_compat]."]


@pytest.mark.parametrize(
    "url", ["sftp://me:hunter2@host/x", "me:hunter2@host", "az://b?sig=hunter2"]
)
def test_secrets_are_hidden(cli, monkeypatch, url):
    # With fsspec, `doctor` would try to reach these.
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    monkeypatch.setenv(f"{PREFIX}HANDOVER_URL", url)
    monkeypatch.setenv(f"{PREFIX}PLUGINS", "openlineage, datahub")
    monkeypatch.setenv("AIRFLOW__OPENLINEAGE__TRANSPORT", '{"auth": {"apiKey": "hunter2"}}')
    monkeypatch.setenv("AIRFLOW__DATAHUB__TOKEN", "hunter2")
    answer = cli("doctor")
    assert "[datahub] token" in answer.out
    assert "hunter2" not in answer.out + answer.err


@pytest.mark.parametrize(("plugins", "said"), [("locl", "Did you mean local?"), ("", "Add local")])
def test_plugins_that_take_nothing(faults, monkeypatch, plugins, said):
    monkeypatch.setenv(f"{PREFIX}PLUGINS", plugins)
    assert said in faults("plugins")[0]


def test_an_old_backlog(faults, home):
    enqueue(home, "catalog", [task_event()])
    assert faults("storage") == []
    (entry,) = home.glob("outbox/**/*.jsonl")
    entry.rename(entry.with_name(f"{10**18:020d}{entry.name[20:]}"))
    assert faults("storage") == [
        "1 waiting, since 2001-09-09 01:46:40 UTC | Run `lineage-compat flush`."
    ]


def test_a_database_in_place_of_the_directory_is_a_usage_error(cli):
    answer = cli("doctor", "--directory", "postgresql://me@127.0.0.1:9/lineage")
    assert (answer.status, "write a path, not a URL" in answer.err) == (2, True)


def test_a_directory_that_cannot_be_written(faults, home):
    home.parent.write_text("a file")
    assert "is not a directory that this user can write" in faults("storage")[0]


def test_other_tools_that_send_the_same_events(faults, monkeypatch):
    monkeypatch.setenv(f"{PREFIX}PLUGINS", "OpenLineage, datahub")
    monkeypatch.setenv("AIRFLOW__OPENLINEAGE__TRANSPORT", '{"type": "console"}')
    monkeypatch.setattr("lineage_compat._config.provider.version_of", lambda _package: "2.20.3")
    monkeypatch.setattr(datahub, "is_installed", lambda _package: True)
    provider, plugin = faults("conflicts")
    assert "[openlineage] disabled = true" in provider
    assert "[datahub] enabled = false" in plugin
    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW__OPENLINEAGE__DISABLED", "True ")
        patch.setenv("AIRFLOW__DATAHUB__ENABLED", "n")
        assert faults("conflicts") == []
    monkeypatch.setattr("lineage_compat._config.provider.version_of", lambda _package: None)
    monkeypatch.setattr(datahub, "is_installed", lambda _package: False)
    assert faults("conflicts") == []


CATALOG = """
from lineage_compat import Check, OptionSection, hookimpl, option

class CatalogOptions(OptionSection, section="catalog"):
    url: str = option("The server's address.")
    licence: str = option("What you paid for.", default="", secret=True)
    retries: int = option("How often to try.", default=3)

class Catalog:
    @hookimpl
    def setup(self, context):
        self.team = context.setting("catalog", "team")
        self.options = context.read_options(CatalogOptions)

    @hookimpl
    def on_task_event(self, event):
        pass

    @hookimpl
    def doctor_checks(self):
        yield Check("server", f"{self.options.url} took {self.options.licence}")
        if self.team == "none":
            yield Check("team", "does not exist", ok=False, fix="Create it.")
        if self.team == "odd":
            yield "a line"
"""


@pytest.fixture
def catalog(monkeypatch, tmp_path):
    """Loads a plugin, and sets variables after AIRFLOW__."""
    (tmp_path / "doctored.py").write_text(CATALOG)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(f"{PREFIX}PLUGINS", "doctored:Catalog")

    def configure(**variables):
        for name, value in {"CATALOG__URL": "https://catalog.test", **variables}.items():
            monkeypatch.setenv(f"AIRFLOW__{name}", value)

    return configure


def test_a_plugins_options_and_checks_are_shown(cli, catalog):
    catalog(CATALOG__LICENCE="gold-plated", CATALOG__TEAM="data")
    answer = cli("doctor", "--json")
    shown = {c["name"]: c["text"] for c in answer.json["settings"] + answer.json["plugins"]}
    assert shown["[catalog] url"] == "https://catalog.test  (from AIRFLOW__CATALOG__URL)"
    assert shown["[catalog] retries"] == "3"
    assert shown["doctored:Catalog: server"] == "https://catalog.test took ***"
    assert "gold-plated" not in answer.out + answer.err
    assert answer.status == 0


@pytest.mark.parametrize(
    ("variables", "topic", "said"),
    [
        ({"CATALOG__URL": ""}, "plugins", "[catalog] url is required: set it in airflow.cfg"),
        ({"CATALOG__RETRIES": "few"}, "plugins", "retries is 'few': write a whole number"),
        ({"CATALOG__TEAM": "none"}, "plugins", "does not exist | Create it."),
        ({"CATALOG__TEAM": "odd"}, "plugins", "expected a lineage_compat.Check, got str"),
        ({"CATALOG__RETRYS": "5"}, "settings", "Write retries."),
        ({"CATALOG__COLOUR": "red"}, "settings", "Remove it."),
        ({"CATALOGUE__URL": "x"}, "settings", "Write AIRFLOW__CATALOG__URL."),
    ],
)
def test_what_is_wrong_with_a_plugin(faults, catalog, variables, topic, said):
    catalog(**variables)
    (fault,) = faults(topic)
    assert said in fault


def test_a_section_shared_with_another_tool(cli, faults, monkeypatch):
    monkeypatch.setenv(f"{PREFIX}PLUGINS", "openlineage")
    for key in ("EXTRACTORS", "DEBUG_MODE", "SELECTIVE_ENABLED"):
        monkeypatch.setenv(f"AIRFLOW__OPENLINEAGE__{key}", "true")
    (fault,) = faults("settings")
    assert fault.endswith("Write selective_enable.")
    assert "debug_mode" in cli("doctor").out


@pytest.mark.parametrize(
    ("dialect", "said"), [("mysql", "name_parts must be 2"), ("msyql", "unknown SQL dialect")]
)
def test_a_database_that_does_not_fit_its_dialect(faults, monkeypatch, dialect, said):
    types = (*registry.database_types(), DatabaseType(scheme="acme", dialect=dialect))
    monkeypatch.setattr(registry, "database_types", lambda: types)
    (fault,) = faults("plugins")
    assert said in fault
