"""The arms of the benchmark, and the environment that each runs in."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Airflow's version, and after it the executor unless that is LocalExecutor.
SETUPS = ("3.3", "3.3-celery", "2.10")

_CELERY = ["apache-airflow-providers-celery", "redis"]
_AIRFLOW = ["apache-airflow", "apache-airflow-providers-postgres", "pytest"]
# An installed plugin is imported even when it is off, and each task reads the metadata of every
# installed package. So an arm has what its user would install, and no more.
PACKAGES = {
    "none": _AIRFLOW,
    "ours": [*_AIRFLOW, str(ROOT)],
    "ours-openlineage": [*_AIRFLOW, f"{ROOT}[openlineage]"],
    "ours-datahub": [*_AIRFLOW, f"{ROOT}[datahub]"],
    "provider": [*_AIRFLOW, "apache-airflow-providers-openlineage"],
    "datahub": [*_AIRFLOW, "acryl-datahub-airflow-plugin", "apache-airflow-providers-openlineage"],
}
PLUGIN_MODULES = {
    "ours": "lineage_compat._airflow.plugin",
    "provider": "airflow.providers.openlineage.plugins.openlineage",
    "datahub": "datahub_airflow_plugin.datahub_plugin",
}


@dataclass(frozen=True)
class Arm:
    environment: str
    settings: dict = field(default_factory=dict)
    """`{url}` stands for the receiver, and `{store}` for an empty PostgreSQL database."""
    works: tuple = ("sql", "no_op", "library", "cold")
    sends: bool = True


_TRANSPORT = {"openlineage.transport": '{"type": "http", "url": "{url}"}'}
_OPENLINEAGE = {**_TRANSPORT, "lineage_compat.plugins": "openlineage"}
_PROVIDER = {**_TRANSPORT, "openlineage.disabled": False}
_LOCAL = {"lineage_compat.plugins": "local"}
ARMS = {
    "no lineage": Arm("none", sends=False),
    "ours, local": Arm("ours", _LOCAL, sends=False),
    "ours, local in PostgreSQL": Arm(
        "ours", {**_LOCAL, "lineage_compat.store_url": "{store}"}, ("sql",), sends=False
    ),
    "ours, openlineage": Arm("ours-openlineage", _OPENLINEAGE),
    "ours, datahub": Arm("ours-datahub", {"lineage_compat.plugins": "datahub"}),
    "provider": Arm("provider", _PROVIDER),
    "provider, in thread": Arm(
        "provider",
        {**_PROVIDER, "openlineage.execute_in_thread": True},
        ("sql", "no_op", "library"),
    ),
    "DataHub's plugin": Arm("datahub", {"datahub.enabled": True, "openlineage.disabled": False}),
}


def prefix(setup, environment):
    return ROOT / ".tox" / "bench" / f"{setup}-{environment}"


def install(setup):
    version, _, executor = setup.partition("-")
    pins = ROOT / "benchmarks" / "pins" / f"{version}.txt"
    for environment, packages in PACKAGES.items():
        where = prefix(setup, environment)
        wanted = [*packages, *_CELERY] if executor else packages
        subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", "3.11", where], check=True)
        options = ["-q", "--compile-bytecode", "-p", where, "--constraints", pins, "--exact"]
        options += ["--reinstall-package", "lineage-compat"]
        subprocess.run(["uv", "pip", "install", *options, *wanted], check=True)
