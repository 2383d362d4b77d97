"""Copies of a git repository's revisions. The user's checkout and index are only read."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from lineage_compat._cli.output import UsageError

WORKING_TREE, INDEX = "the working tree", "the index"

# A git hook sets these for its own repository and working directory.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# Writing a temporary index must leave no shared part in the repository, and start nothing.
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", f"core.hooksPath={os.devnull}")
_DEEPEN = "This clone is shallow. Run `git fetch --unshallow`, or check out with fetch-depth: 0."
_SUBMODULE = "160000"


class _Entry(NamedTuple):
    mode: str
    object: str
    name: str


class Repository:
    def __init__(self, inside: Path) -> None:
        self.root = next(path for path in (inside, *inside.parents) if path.is_dir())
        self.root = Path(self._git("rev-parse", "--show-toplevel").removesuffix("\n")).resolve()

    def find(self, revision: str) -> str | None:
        words = ("--verify", "--quiet", "--end-of-options", f"{revision.strip()}^{{commit}}")
        return self._git("rev-parse", *words, may_fail=True).strip() or None

    def commit(self, revision: str) -> str:
        found = self.find(revision)
        if not found:
            advice = _DEEPEN if self._is_shallow() else "Check its name, or run `git fetch`."
            raise UsageError(f"git has no revision {revision}. {advice}")
        return found

    def fork_point(self, base: str, head: str) -> str:
        """What the base has gained since is no part of the change."""
        commits = self.commit(base), self.commit(head)
        found = self._git("merge-base", *commits, may_fail=True).strip()
        if not found:
            advice = _DEEPEN if self._is_shallow() else "Name the branch that this one came from."
            raise UsageError(f"{base} and {head} have no commit in common. {advice}")
        return found

    def differs(self, one: str, other: str, folder: Path) -> bool:
        """Whether two commits differ within the folder."""
        return bool(self._names("diff-tree", "-r", "--name-only", one, other, "--", str(folder)))

    def ignored(self, folder: Path) -> list[str]:
        return self._names(
            "ls-files", "--others", "--ignored", "--exclude-standard", "--", str(folder)
        )

    def copy(self, revision: str, target: Path) -> list[Path]:
        """Of a commit, `INDEX` or `WORKING_TREE`. Returns the submodules that are not at hand."""
        target.mkdir(parents=True, exist_ok=True)
        entries = self._entries(revision)
        if revision == WORKING_TREE:
            self._copy_files(entries, target)
        else:
            self._check_out(entries, target)
        missing: list[Path] = []
        for entry in entries:
            if entry.mode != _SUBMODULE:
                continue
            wanted = WORKING_TREE if revision == WORKING_TREE else entry.object
            folder = self.root / entry.name
            inner = Repository(folder) if (folder / ".git").exists() else None
            if inner and (wanted == WORKING_TREE or inner.find(wanted)):
                missing += (Path(entry.name, m) for m in inner.copy(wanted, target / entry.name))
            else:
                missing.append(Path(entry.name))
        return missing

    def _entries(self, revision: str) -> list[_Entry]:
        is_commit = revision not in (WORKING_TREE, INDEX)
        if not is_commit:
            # `git commit --all` gives its hooks an index of their own.
            index = os.environ.get("GIT_INDEX_FILE") if revision == INDEX else None
            lines = self._names("ls-files", "--stage", index=index)
        else:
            lines = self._names("ls-tree", "-r", revision)
        entries = []
        for line in lines:
            facts, _, name = line.partition("\t")
            mode, second, third = facts.split()
            if revision == INDEX and third != "0":
                raise UsageError(f"{name} has a conflict. Resolve it, and stage it.")
            entries.append(_Entry(mode, third if is_commit else second, name))
        return entries

    def _check_out(self, entries: list[_Entry], target: Path) -> None:
        """`git archive` would leave out the files that are marked export-ignore."""
        lines = "".join(f"{entry.mode} {entry.object}\t{entry.name}\0" for entry in entries)
        with tempfile.TemporaryDirectory(prefix="lineage-index-") as folder:
            index = os.path.join(folder, "index")
            self._git("update-index", "-z", "--index-info", index=index, given=lines)
            self._git("checkout-index", "--all", f"--prefix={target}/", index=index)

    def _copy_files(self, entries: list[_Entry], target: Path) -> None:
        # What a sparse checkout leaves out has not been deleted.
        tagged = self._names("ls-files", "-t")
        sparse = {line[2:] for line in tagged if line[0] == "S"}
        absent = [
            e for e in entries if e.name in sparse and not os.path.lexists(self.root / e.name)
        ]
        self._check_out(absent, target)
        untracked = self._names("ls-files", "--others", "--exclude-standard")
        # A file that is only reached through a new link to a folder is no longer the repository's.
        links = {Path(name) for name in untracked if (self.root / name).is_symlink()}
        for name in {*(entry.name for entry in entries), *untracked}:
            source = self.root / name
            if links.isdisjoint(Path(name).parents) and (source.is_symlink() or source.is_file()):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target / name, follow_symlinks=False)

    def _is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == "true"

    def _names(self, command: str, *words: str, index: str | None = None) -> list[str]:
        return self._git(command, "-z", *words, index=index).split("\0")[:-1]

    def _git(
        self, *words: str, index: str | None = None, given: str = "", may_fail: bool = False
    ) -> str:
        environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
        environment |= {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_LITERAL_PATHSPECS": "1"}
        if index:
            environment["GIT_INDEX_FILE"] = os.path.abspath(index)
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", *settings, *words],
                cwd=self.root,
                env=environment,
                input=os.fsencode(given),
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            raise UsageError("git is not installed, or is not on the PATH.") from None
        if done.returncode and not may_fail:
            raise UsageError(f"git failed in {self.root}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)
