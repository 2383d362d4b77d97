"""An Airflow DAG that can't load with a marker."""

from decimal import Decimal

from scenario import scenario
from steps import Variable, pg

DAY = Decimal(Variable.get("day", "20240506"))

with scenario(f"assumed_{Variable.get('team')}"):
    pg("copy", f'INSERT INTO mart."{DAY}" (id) SELECT id FROM raw.sales')
