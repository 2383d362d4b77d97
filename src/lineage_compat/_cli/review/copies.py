"""The two sides of a change, each as a folder that can be scanned."""

from __future__ import annotations

import collections
import os
import shutil
from pathlib import Path

import attrs

from lineage_compat._cli.review.revisions import Repository

# git usually ignores these, and a scan or Cosmos reads them.
_OF_DBT = ("*/manifest.json", "*/run_results.json", "profiles.yml", "dbt_packages")


@attrs.frozen
class Copy:
    root: Path
    dags: Path
    """The DAG folder, relative to `root`."""
    files: frozenset[Path]
    """The revision's own, relative to `root`."""

    @property
    def dbt_projects(self) -> list[Path]:
        return [file.parent for file in self.files if file.name == "dbt_project.yml"]


def copy_both(
    repository: Repository, base: str | None, head: str, dags: Path, place: Path
) -> tuple[Copy, Copy, list[Path]]:
    """Last come the submodules that are left out. Without a `base`, the old side is empty."""
    roots = [place / side / repository.root.name for side in ("old", "new")]
    missing = set()
    for revision, root in zip((base, head), roots, strict=True):
        root.mkdir(parents=True)
        if revision:
            missing.update(repository.copy(revision, root))
    for root in roots:
        # With a submodule on one side only, its DAGs would seem new or removed.
        for submodule in missing:
            shutil.rmtree(root / submodule, ignore_errors=True)
    old, new = (Copy(root, dags, _files(root, repository.root)) for root in roots)
    if not (old.root / dags).is_dir():
        old = attrs.evolve(old, dags=_former_folder(old, new))
    for copy in (old, new):
        _add_compiled_dbt(copy, repository.root)
    return old, new, sorted(missing)


def _files(root: Path, checkout: Path) -> frozenset[Path]:
    found = set()
    for path in list(root.rglob("*")):
        if path.is_symlink():
            _point_again(path, root, checkout)
        elif path.is_file():
            found.add(path.relative_to(root))
    return frozenset(found)


def _point_again(link: Path, root: Path, checkout: Path) -> None:
    """A link within the repository stays within its copy. Any other leads where it did."""
    folder = checkout / link.parent.relative_to(root)
    target = Path(os.path.normpath(folder / link.readlink()))
    if target.is_relative_to(checkout):
        target = root / target.relative_to(checkout)
    link.unlink()
    link.symlink_to(target)


def _former_folder(old: Copy, new: Copy) -> Path:
    """The folder that has lost most of the Python files that the DAG folder now has."""
    inside = {f.relative_to(new.dags) for f in new.files if f.is_relative_to(new.dags)}
    votes = collections.Counter(
        folder
        for file in sorted(old.files - new.files)
        for folder in file.parents
        if file.relative_to(folder) in inside and file.suffix == ".py" and file.stem != "__init__"
    )
    return votes.most_common(1)[0][0] if votes else new.dags


def _add_compiled_dbt(copy: Copy, checkout: Path) -> None:
    """Both sides get the one manifest. A scan leaves out each model that differs from it."""
    for project in copy.dbt_projects:
        for source in (path for name in _OF_DBT for path in (checkout / project).glob(name)):
            target = copy.root / source.relative_to(checkout)
            if os.path.lexists(target):
                continue
            target.parent.mkdir(exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy(source, target)
