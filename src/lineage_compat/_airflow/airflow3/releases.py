"""What each release of Airflow 3 can do, and where it keeps things.

No other module compares releases.
"""

from airflow import __version__
from packaging.version import Version

_RELEASE = Version(__version__).release[:2]


def _moved(release: tuple[int, int], before: str, since: str) -> str:
    return f"airflow.{before}" if release > _RELEASE else f"airflow.{since}"


BASE_HOOK_MODULE = _moved((3, 1), "hooks.base", "sdk")
TRIGGER_RULE_MODULE = _moved((3, 1), "utils.trigger_rule", "sdk")
DAG_BAG_MODULE = _moved((3, 2), "models.dagbag", "dag_processing.dagbag")
EXCEPTIONS_MODULE = _moved((3, 2), "exceptions", "sdk.exceptions")
LISTENERS_PACKAGE = _moved((3, 2), "listeners", "_shared.listeners")
STATS_MODULE = _moved((3, 2), "stats", "sdk.observability.stats")
TIMETABLES_PACKAGE = _moved((3, 2), "timetables", "sdk.definitions.timetables")
# From 3.1 the core and the SDK each carry a masker of their own.
MASKER_MODULES = {
    _moved((3, 1), "sdk.execution_time.secrets_masker", "sdk._shared.secrets_masker"),
    _moved((3, 1), "sdk.execution_time.secrets_masker", "_shared.secrets_masker"),
}

HEARTBEAT_TELLS_DELETED_FROM_RETRIED = _RELEASE >= (3, 3)
"""The answers are 404 and 410. Earlier releases may give 404 for both."""
RUNS_FOR_INLETS = True
"""Whether an empty task is run because it has inlets."""
HAS_EXTERNAL_VIEWS = _RELEASE >= (3, 1)
TEST_STORES_ITS_DAG = _RELEASE >= (3, 1)
TEST_REUSES_ITS_API_SERVER = _RELEASE >= (3, 3)
STATS_ARE_FUNCTIONS = _RELEASE >= (3, 3)
