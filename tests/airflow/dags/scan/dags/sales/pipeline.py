"""An Airflow DAG with a helper module beside it."""

import os
import sys

from scenario import scenario
from steps import pg

sys.path.insert(0, os.path.dirname(__file__))
import team_settings

os.environ.setdefault("TEAM", "sales")

with scenario("sales"):
    pg("own", f"DELETE FROM {team_settings.SCHEMA}.old")
    pg("defaulted", f"DELETE FROM {os.environ['TEAM']}.old")
