"""The keys that Airflow 3 may lack, and that a task's templates name but can do without.

`{{ logical_date if logical_date is defined else execution_date }}` is one of many ways to guard a
key. So no rule reads the template: it is rendered without the key.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from lineage_compat._model.context import Run
from lineage_compat._scan.airflow3_keys import NEEDING_A_DATE, REMOVED
from lineage_compat._scan.child.templates import Instance, Renderer
from lineage_compat._scan.child.ways import Way, following

Case = tuple[Renderer, Instance, Way]

# Any other error comes from a value that a scan lacks, such as the one to fall back on.
_OF_SOMETHING_LACKING = re.compile("Undefined|None")


def spare_keys(keys: set[str], cases: Sequence[Case], run: Run, may_lack_a_date: bool) -> set[str]:
    groups = [frozenset(keys & REMOVED.keys())]
    if may_lack_a_date:
        groups.append(NEEDING_A_DATE & keys)
    # A scheduled run has no conf, so `dag_run.conf.get("day", yesterday_ds)` needs its default.
    confs = {frozenset[str](), frozenset(keys & {"dag_run.conf"})}
    spare: set[str] = set()
    for group in filter(None, groups):
        needed = (_needed(group, case, run, conf) for case in cases for conf in confs)
        spare |= group.difference(*needed)
    return spare


def _needed(group: frozenset[str], case: Case, run: Run, conf: frozenset[str]) -> frozenset[str]:
    renderer, instance, way = case

    @functools.cache
    def faults_without(lacking: frozenset[str]) -> tuple[str | None, int]:
        with following(Way(dict(way.answers), way.assumed)):
            _, error = renderer.render(instance, run, lacking | conf)
        return error if error and _OF_SOMETHING_LACKING.search(error) else None, renderer.blanks

    usual = faults_without(frozenset())
    if faults_without(group) == usual:
        return frozenset()
    needed = frozenset(key for key in group if faults_without(frozenset([key])) != usual)
    # Each may fall back on another that is lacking too.
    return needed or group
