"""What each release of Airflow 2 can do. No other module compares releases."""

from airflow import __version__
from packaging.version import Version

_RELEASE = Version(__version__).release[:2]

HAS_DAG_RUN_HOOKS = _RELEASE >= (2, 5)
HOOKS_FIRE_IN_A_FLUSH = _RELEASE < (2, 6)
"""And the start hook fires in the job's process, before that forks the task."""
JOBS_HAVE_RUNNERS = _RELEASE >= (2, 6)
STARTS_BEFORE_RENDERING = _RELEASE < (2, 7)
PROVIDERS_HAVE_SETTINGS = _RELEASE >= (2, 7)
RUNS_FOR_INLETS = False
"""Whether an empty task is run because it has inlets."""
HAS_AUTH_MANAGER = _RELEASE >= (2, 8)
COUNTS_TRIES_WHEN_SCHEDULED = _RELEASE >= (2, 10)
"""And keeps their history. Before, a try is counted by its worker, and given back as it pauses."""
TRIGGERS_CAN_END_TASKS = _RELEASE >= (2, 10)
