"""The project's files: where they are here, and where they are on a worker."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import attrs

from lineage_compat._model.lineage import Dataset
from lineage_compat._scan.request import Request

_SQL_ENDINGS = (".sql", ".hql", ".ddl", ".psql", ".sql.j2", ".sql.jinja", ".sql.jinja2")


def _is_a_folder(names: dict[str, Any]) -> bool:
    return type(names.get("__path__")).__name__ == "_NamespacePath"


class Places:
    def __init__(self, request: Request) -> None:
        self.folder = str(request.folder)
        self.home = os.environ["AIRFLOW_HOME"]
        has_siblings = request.folder.name == "dags"
        self._project = str(request.folder.parent) if has_siblings else self.folder
        self._deployed = request.deployed_home
        home = request.deployed_home or str(request.folder.parent)
        folder = f"{home}/{request.folder.name}" if request.deployed_home else self.folder
        self._on_a_worker = {
            f"{self.home}/dags": folder,
            self.home: home,
            self.folder: folder,
            str(request.folder.parent): home,
        }
        self._other_modules: set[str] = set()
        self._opened: set[str] | None = None
        self._sql_by_text: dict[str, set[str]] = {}
        sys.addaudithook(self._note_open)

    def holds(self, path: str | None) -> bool:
        """Whether a file is the project's own. Its virtual environment may lie in it too."""
        if not path or "-packages/" in path or path.startswith(f"{sys.base_prefix}/lib/"):
            return False
        return path.startswith((f"{self._project}/", f"{self.home}/"))

    def wrote(self, frame: FrameType) -> bool:
        """Whether this is the project's own code, or a template's call."""
        is_template = frame.f_globals.get("__name__") == "jinja2.runtime"
        return is_template or self.holds(frame.f_code.co_filename)

    def relative(self, path: str) -> str:
        """To the scanned folder."""
        if path.startswith(f"{self.home}/"):
            name, _, rest = path.removeprefix(f"{self.home}/").partition("/")
            path = os.path.join(os.path.realpath(f"{self.home}/{name}"), rest)
        return os.path.relpath(path, self.folder)

    def without_paths(self, error: str) -> str:
        """So that it reads the same in two scans, and in two checkouts."""
        return error.replace(self.home, "$AIRFLOW_HOME").replace(self.folder, "$AIRFLOW_HOME/dags")

    def search_path(self, path: str) -> str:
        """`/opt/airflow/dags/sql` is `dags/sql` here."""
        parts = Path(path).parts
        if os.path.isdir(path):
            return path
        for start in range(1, len(parts)):
            if Path(self.home, *parts[start:]).is_dir():
                return str(Path(self.home, *parts[start:]))
        return path

    def here(self, text: str) -> str:
        """A command with the project's paths on a worker replaced by those here."""
        if self._deployed is None:
            return text
        deployed = rf"(?<![\w./-]){re.escape(self._deployed)}(?![\w.-])"
        return re.sub(deployed, lambda _: os.path.dirname(self.folder), text)

    def on_a_worker(self, dataset: Dataset) -> Dataset:
        """So that no name holds the temporary home, or the folder of one checkout."""
        if dataset.namespace == "file":
            return attrs.evolve(dataset, name=self._moved(dataset.name))
        scheme, separator, path = dataset.namespace.partition("://")
        if not path.startswith("/"):
            return dataset
        return attrs.evolve(dataset, namespace=scheme + separator + self._moved(path))

    def forget_modules(self) -> None:
        """The project's modules are run again by the next file that imports them."""
        for name in sys.modules.keys() - self._other_modules:
            module = sys.modules[name]
            is_ours = name == "__main__" or name.startswith("lineage_compat")
            # Asking a lazy module for any attribute would load it.
            is_module = issubclass(type(module), ModuleType)
            names = object.__getattribute__(module, "__dict__") if is_module else {}
            # A folder with no `__init__.py` has only a path, and holds on to its modules.
            folders = vars(names["__path__"]).get("_path", ()) if _is_a_folder(names) else ()
            if not is_ours and any(map(self.holds, [names.get("__file__"), *folders])):
                del sys.modules[name]
            else:
                self._other_modules.add(name)

    @contextlib.contextmanager
    def noting_sql_files(self) -> Iterator[set[str]]:
        before, self._opened = self._opened, set()
        try:
            yield self._opened
        finally:
            self._opened = before

    def remember(self, sql_files: set[str]) -> None:
        """Airflow puts a file's text in the place of its name, and so may a DAG's own code."""
        for path in sql_files:
            with contextlib.suppress(OSError, ValueError):
                text = Path(path).read_text("utf-8").strip()
                self._sql_by_text.setdefault(text, set()).add(path)

    def sql_files_with(self, text: str) -> set[str]:
        return self._sql_by_text.get(text.strip(), set())

    def _moved(self, path: str) -> str:
        for here, there in self._on_a_worker.items():
            if f"{path}/".startswith(f"{here}/"):
                return there + path.removeprefix(here)
        return path

    def _note_open(self, event: str, arguments: Any) -> None:
        if event == "open" and self._opened is not None and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if path.lower().endswith(_SQL_ENDINGS) and os.path.isfile(path):
                self._opened.add(os.path.abspath(path))
