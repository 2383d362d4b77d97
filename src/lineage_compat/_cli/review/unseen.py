"""What a review could not see, so that "nothing found" is never taken for "safe"."""

from __future__ import annotations

from pathlib import Path

import attrs

from lineage_compat._cli.review.changes import Changes
from lineage_compat._store.records import TaskKey

_BESIDE_THE_DAGS = ("plugins", "include")


@attrs.frozen(kw_only=True)
class Unseen:
    """Paths are relative to the repository."""

    failed_files: dict[str, str]
    """Each with its error."""
    changed_files: list[str]
    """Those that tasks may use, though no task is seen to change with them."""
    ignored_files: list[str]
    submodules: list[str]
    newer_base: str | None
    """The base, if its DAGs have changed since the change left it."""
    asset_dags: list[str]
    """Those that an outlet which is gone may have started, where that is not proven."""
    tasks: list[TaskKey]


def failed_files(changes: Changes) -> dict[str, str]:
    files, project = changes.new.files, changes.new.project
    return {str(files.copy.dags / failed.file): failed.error for failed in project.failed_files}


def unseen_tasks(changes: Changes) -> list[TaskKey]:
    """What a task no longer does is not known if only its new side is seen whole."""
    return sorted({*changes.old.project.unseen, *changes.new.project.unseen})


def unexplained_files(changes: Changes) -> list[str]:
    changed = {change.task for change in changes.found} | changes.renamed.keys()
    in_reach: set[Path] = set()
    explained: set[Path] = set()
    for side in (changes.old, changes.new):
        copy = side.files.copy
        folders = {copy.dags, *copy.dbt_projects, *map(copy.dags.parent.joinpath, _BESIDE_THE_DAGS)}
        in_reach.update(f for f in changes.files if f.suffix == ".sql" or folders & set(f.parents))
        explained.update(side.files.of_dag(failed.file) for failed in side.project.failed_files)
        for key, task in side.project.tasks.items():
            (explained if key in changed else in_reach).update(changes.files_of(side, task))
    for key, after in changes.new.project.tasks.items():
        before = changes.old.project.tasks.get(key)
        # What was edited has been compared, unlike a branch of a template that is not taken.
        if before and before.script.text != after.script.text:
            explained.update(changes.new.sql_files(after))
    return sorted(map(str, in_reach - explained))
