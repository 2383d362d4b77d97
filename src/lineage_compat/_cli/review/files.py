"""Which files have changed, and which of them a DAG file uses. No code is run."""

from __future__ import annotations

import ast
import collections
import filecmp
import functools
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from lineage_compat._cli.review.copies import Copy
from lineage_compat._cli.review.reachable import reachable

_FILE_NAME = re.compile(r"[\w./-]+")
_NAMING_OTHERS = (".py", ".sh", ".sql", ".yml", ".yaml", ".json")
_PROSE = (".md", ".rst")


class Files:
    """Those of one side. Paths are relative to the repository."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy
        self.tree = functools.cache(self._tree)
        self.used_by = functools.cache(self._used_by)
        self.of_dag = functools.cache(self._of_dag)
        self.calls = functools.cache(self._calls)
        self._named = functools.cache(self._named_in)
        self._by_ending: dict[tuple[str, ...], list[Path]] = collections.defaultdict(list)
        for file in copy.files:
            for start in range(len(file.parts)):
                self._by_ending[file.parts[start:]].append(file)

    def _of_dag(self, name: str | None) -> Path:
        """For a name in the DAG folder, which may be a link or lie in an archive."""
        path = self.copy.root / self.copy.dags / (name or "")
        real = next((p for p in (path, *path.parents) if p.is_file()), path).resolve()
        inside = real if real.is_relative_to(self.copy.root) else path
        return inside.relative_to(self.copy.root)

    def _tree(self, file: Path) -> ast.Module | None:
        if file.suffix != ".py":
            return None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse((self.copy.root / file).read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            return None

    def _calls(self, file: Path) -> dict[int, ast.Call]:
        """By line, the outermost call that starts there and has a `task_id`."""
        calls: dict[int, ast.Call] = {}
        for node in ast.walk(self.tree(file) or ast.Pass()):
            if isinstance(node, ast.Call) and any(k.arg == "task_id" for k in node.keywords):
                calls.setdefault(node.lineno, node)
        return calls

    def _used_by(self, file: Path) -> frozenset[Path]:
        """Itself, what it imports or names, and so on."""
        return reachable(file, self._named)

    def _named_in(self, file: Path) -> set[Path]:
        if file.suffix not in _NAMING_OTHERS or file not in self.copy.files:
            return set()
        found: set[Path] = set()
        text = (self.copy.root / file).read_text("utf-8", "replace")
        for name in set(_FILE_NAME.findall(text)):
            # The workers' path to a file may start otherwise than the repository's.
            parts = tuple(name.split("/")) if "." in name else ()
            endings = (parts[start:] for start in range(len(parts)))
            found.update(next(filter(None, map(self._by_ending.get, endings)), ()))
        for *package, module in _imports(self.tree(file), file):
            for ending in ((*package, f"{module}.py"), (*package, module, "__init__.py")):
                found.update(self._by_ending.get(ending, ()))
        return found


def _imports(tree: ast.Module | None, file: Path) -> Iterator[tuple[str, ...]]:
    """The parts of each name that may be a module's, and of its packages' names."""
    for node in ast.walk(tree or ast.Pass()):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        package: tuple[str, ...] = ()
        if isinstance(node, ast.ImportFrom):
            package = file.parts[: -node.level] if node.level else ()
            package += tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            parts = (*package, *alias.name.split("."))
            if parts[0] not in sys.stdlib_module_names:
                yield from (parts[:end] for end in range(1, len(parts) + 1))


def changed_files(old: Files, new: Files) -> set[Path]:
    """Without prose, files that have only moved, and Python whose comments or layout changed."""
    changed = set()
    for file in old.copy.files & new.copy.files:
        is_same = filecmp.cmp(old.copy.root / file, new.copy.root / file, shallow=False)
        if not is_same and _content(old, file) != _content(new, file):
            changed.add(file)
    lost, added = old.copy.files - new.copy.files, new.copy.files - old.copy.files
    changed |= lost | added
    former = {_content(old, file): file for file in lost}
    for file in added:
        if former and (earlier := former.get(_content(new, file))):
            changed -= {earlier, file}
    return {file for file in changed if file.suffix not in _PROSE}


def _content(files: Files, file: Path) -> int:
    tree = files.tree(file)
    return hash(ast.dump(tree) if tree else (files.copy.root / file).read_bytes())
