"""The sandbox's side that runs inside Airflow. Its one argument is an order, as JSON."""

from __future__ import annotations

import json
import os
import sys
from datetime import datetime

from lineage_compat._airflow import dispatch
from lineage_compat._safety import gc


def main(dag_ids: list[str] | None, logical_date: str | None, in_process: bool) -> None:
    # Airflow 3 adds this only in the processes that its own services start.
    sys.path.append(os.path.join(os.environ["AIRFLOW_HOME"], "dags"))
    # Collecting among Airflow's modules, here and in each fork, took a seventh of a run's time.
    with gc.paused():
        runner = dispatch.implementation().test_runner()
        bag = runner.load_dags()
        gc.freeze()
    for path, error in bag.import_errors.items():
        sys.exit(f"{path} does not load:\n{error}")
    if missing := set(dag_ids or ()) - set(bag.dags):
        sys.exit(f"No DAG is called {min(missing)!r}. These are: {', '.join(sorted(bag.dags))}")
    date = datetime.fromisoformat(logical_date) if logical_date else None
    run = runner.run_in_process if in_process else runner.run
    if dag_ids is None:
        dag_ids = sorted(bag.dags)
    for dag_id in dag_ids:
        run(bag.dags[dag_id], date)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
