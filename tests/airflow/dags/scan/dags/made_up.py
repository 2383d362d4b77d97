"""An Airflow DAG whose Python would make likely names of what only a run knows."""

import hashlib
import os
import re
import socket
import time
import uuid
from datetime import date, datetime, timedelta
from urllib.parse import urlparse

import pendulum
from airflow.configuration import conf
from scenario import scenario
from steps import Variable, pg

TEXT = Variable.get("text")
DAYS = Variable.get("days", deserialize_json=True)


def by_size(size):
    return "large" if size > 100 else "small"


with scenario("made_up"):
    for name, ending in {
        "start": f"a_{TEXT}"[:14],
        "end": f"a_{TEXT}"[-8:],
        "hash": hashlib.md5(f"a_{TEXT}".encode()).hexdigest()[:8],
        "replaced": re.sub("[^a-z]", "_", TEXT),
        "host": urlparse(TEXT).netloc,
        "folder": os.path.dirname(TEXT),
        "uuid": uuid.uuid4().hex,
        "uuid_macro": "{{ macros.uuid.uuid4().hex }}",
        "random_macro": "{{ (macros.random() * 1000) | int }}",
        "joined": "a" if f"db_{TEXT}" == "db_prod" else "b",
        "joined_in_a_template": "{{ 'a' if 'db_' ~ var.value.text == 'db_prod' else 'b' }}",
        "searched": "a" if re.search("prod", f"db_{TEXT}") else "b",
        "matched": "a" if re.compile("prod").match(TEXT) else "b",
        "day": date.fromisoformat(TEXT).year,
        "duration": by_size(timedelta(days=DAYS) and DAYS),
        "passed_on": by_size(int(TEXT)),
        "copied": os.environ.copy().get("STAGE", "dev"),
        "worker": socket.gethostname(),
        "setting": conf.get("acme", "stage", fallback="dev"),
    }.items():
        pg(name, f"DELETE FROM mart.copy_{ending}")
    days = datetime.now().year, date.today().year, pendulum.now("UTC").year, time.strftime("%Y")
    pg("clock", f"DELETE FROM mart.copy_{'_'.join(map(str, days))}")
