"""A library's own file needs no more of the core than an outside package can have."""

import ast
import importlib
from pathlib import Path

import pytest

from lineage_compat import _integrations
from lineage_compat._integrations.registry import _ALWAYS, _GROUPS

PACKAGE = _integrations.__name__
FOLDER = Path(_integrations.__file__).parent
# Integrations may build on one another, as the files of one package do.
SHARED = {f"{PACKAGE}.{name}" for name in (*_ALWAYS, *_GROUPS)}
# These are about lineage-compat itself: its children, its own plugin and one of its sources.
EXCEPTIONS = {
    "children/parent_run": {"current_attempt", "replaces_provider"},
    "children/python": {"matches"},
    "transfers/teradata": {"HOOKS"},
}


def files():
    found = set(_ALWAYS)
    for group in _GROUPS:
        module = importlib.import_module(f"{PACKAGE}.{group}")
        for table in ("ON_IMPORT", "ON_PROGRAM"):
            found.update(f"{group}/{name}" for name in getattr(module, table, ()))
    return sorted(found)


def is_private(module):
    is_shared = ".".join(module.split(".")[:3]) in SHARED
    return module.startswith("lineage_compat.") and "._" in module and not is_shared


@pytest.mark.parametrize("name", files())
def test_a_built_in_integration_uses_only_the_public_api(name):
    path = FOLDER / name / "__init__.py" if (FOLDER / name).is_dir() else FOLDER / f"{name}.py"
    private = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and is_private(node.module):
            private.update(alias.name for alias in node.names)
    assert private <= EXCEPTIONS.get(name, set())
