"""`doctor` on real Airflow."""

import json

import pytest

from installed import AIRFLOW, has_provider

DOCTOR = """
import contextlib, sys
from lineage_compat._cli.main import main

with open("report.json", "w") as report, contextlib.redirect_stdout(report):
    print("status", main(["doctor", "--json"]), file=sys.stderr)
"""


WAITING = (
    b"\xef\xbb\xbfraise SystemExit  # end_from_trigger=True\r\n"
    b"Sensor(end_from_trigger=False)\r\n"
    b"Sensor(end_from_trigger = True)\r\n"
    b"default_args = {'end_from_trigger': True, **others}\r\n"
)

LISTENER = """
import types
from airflow.plugins_manager import AirflowPlugin

class Plugin(AirflowPlugin):
    name = "audit"
    listeners = [types.ModuleType("audit")]
"""


@pytest.mark.skipif(AIRFLOW < (2, 10), reason="no operator has end_from_trigger yet")
def test_end_from_trigger_is_found_where_another_listener_forbids_it(airflow_sandbox):
    home = airflow_sandbox.home
    (airflow_sandbox.dags / "team").mkdir()
    (airflow_sandbox.dags / "team" / "wait.py").write_bytes(WAITING)
    (airflow_sandbox.dags / "broken.py").write_text("end_from_trigger = (")
    (home / "plugins").mkdir()
    (home / "plugins" / "audit.py").write_text(LISTENER)
    airflow_sandbox.python("-c", DOCTOR, timeout=120)
    conflicts = json.loads((home / "report.json").read_text())["conflicts"]
    places = [check["text"].partition(":")[0].removeprefix(str(home)) for check in conflicts]
    assert places == ["/dags/team/wait.py, line 3", "/dags/team/wait.py, line 4"]
    assert all("the listener audit" in check["text"] and not check["ok"] for check in conflicts)


def test_doctor(airflow_sandbox):
    (airflow_sandbox.dags / "wait.py").write_bytes(WAITING)
    (airflow_sandbox.home / "airflow.cfg").write_text("[lineage_compat]\ntimeout = 9\nplugin = x\n")
    output = airflow_sandbox.python("-c", DOCTOR + 'main(["doctor"])', timeout=120)
    report = json.loads((airflow_sandbox.home / "report.json").read_text())
    assert (report.pop("ok"), "status 1" in output) == (False, True)
    checks = {check["name"]: check for checks in report.values() for check in checks}
    assert checks["implementation"]["text"] == f"airflow{AIRFLOW[0]}"
    assert checks["timeout"]["text"].startswith("9.0")
    assert checks["local"]["ok"]
    patched = checks["available"]["text"].split(", ")
    assert "DbApiHook" in patched
    assert f"  {len(patched)} of the classes" in output
    assert "DbApiHook" not in output
    assert ("SQLParser" in patched) == has_provider("openlineage")
    faults = {name for name, check in checks.items() if not check["ok"]}
    assert faults == {"misspelt"}


BEFORE_THE_SWITCH = """
from airflow.models.connection import Connection
from airflow.utils.session import create_session
from lineage_compat._cli.doctor.switch import provider_settings as ours

with create_session() as session:
    host = "shop.abc123.eu-west-1.redshift.amazonaws.com"
    session.add(Connection("dwh", conn_type="postgres", host=host, port=5439, schema="dwh"))
theirs = ours.providers_defaults()
assert "transport" in theirs and theirs.keys() <= {*ours.CARRIED_OVER, *ours.NOT_READ}, theirs
"""


@pytest.mark.skipif(AIRFLOW not in [(2, 7), (3, 3)], reason="the oldest and the newest provider")
def test_before_a_switch_a_stored_connections_new_name_is_the_one_fault(airflow_sandbox):
    del airflow_sandbox.environment["OPENLINEAGE_DISABLED"]
    airflow_sandbox.environment["AIRFLOW__OPENLINEAGE__DISABLED"] = "false"
    airflow_sandbox.environment["AIRFLOW__OPENLINEAGE__TRANSPORT"] = '{"type": "console"}'
    airflow_sandbox.python("-c", BEFORE_THE_SWITCH + DOCTOR, timeout=120)
    kept, renamed = json.loads((airflow_sandbox.home / "report.json").read_text())["switch"]
    assert (kept["ok"], kept["text"]) == (True, "[openlineage] transport")
    assert (renamed["ok"], renamed["text"].partition(":")[0]) == (False, "connection dwh")
