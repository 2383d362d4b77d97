"""The code that is using an unknown value: whose it is, and what it is about to do."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import itertools
import linecache
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from lineage_compat._safety.frames import stack
from lineage_compat._safety.guard import caught

# They check and store a value, whatever it is. A branch of theirs changes no lineage.
_PLUMBING = frozenset(
    [
        *sys.stdlib_module_names,
        *("airflow", "lineage_compat", "attr", "attrs", "croniter", "dateutil", "jsonschema"),
        *("pendulum", "pydantic", "sqlalchemy", "sqlglot", "structlog", "wrapt", "yaml"),
    ]
)
_ON_THE_AUTHORS_BEHALF = ("strtobool", "to_boolean")
_COLLECTIONS = (Mapping, set, frozenset)


def is_authors(frame: FrameType) -> bool:
    """Whether this is a DAG's code, a template, or a library that builds DAGs."""
    return _package(frame) not in _PLUMBING or frame.f_code.co_name in _ON_THE_AUTHORS_BEHALF


def is_plumbing(module: str) -> bool:
    return module.partition(".")[0] in _PLUMBING


def calling_python() -> FrameType:
    """Inside a hook of ours, the frame that called into Python's own library."""
    outside = itertools.dropwhile(lambda frame: _package(frame) == "lineage_compat", stack())
    for frame in outside:
        is_a_wrapper = "(wrapper" in frame.f_code.co_filename
        if _package(frame) not in sys.stdlib_module_names and not is_a_wrapper:
            return frame
    return sys._getframe()


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def unpacked_count(frame: FrameType) -> int:
    """For `a, b = value`, 2."""
    operation, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return argument if dis.opname[operation] == "UNPACK_SEQUENCE" else 1


def is_template(frame: FrameType) -> bool:
    return "__jinja_template__" in frame.f_globals


def line_of(frame: FrameType) -> str:
    """Empty for a template, whose frames count the lines of the Python that Jinja made of it."""
    if is_template(frame):
        return ""
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno, frame.f_globals)


def keys_looked_among(frame: FrameType) -> list[Any] | None:
    """The keys of the dictionaries and sets in which this line looks something up.

    Empty if it looks nothing up, as when it makes a set. None if they can't be told.
    """
    if str(frame.f_globals.get("__name__")).startswith("jinja2."):
        held = [getattr(value, "__self__", value) for value in frame.f_locals.values()]
        tables = [value for value in held if type(value) in (dict, set, frozenset)]
        return _plain_keys(tables[:1]) if tables else None
    source = _source(frame)
    if not source:
        return None
    tables, has_failed = [], False
    for expression in _look_ups(source).get(frame.f_lineno, ()):
        with caught() as outcome:
            tables.append(_value_of(expression, {**frame.f_globals, **frame.f_locals}))
        has_failed = has_failed or outcome.error is not None
    keys = _plain_keys([table for table in tables if isinstance(table, _COLLECTIONS)])
    return None if has_failed and not keys else keys


def _plain_keys(tables: list[Any]) -> list[Any]:
    keys = {key for table in tables for key in table if type(key) in (str, int, bool)}
    return sorted(keys, key=repr)


def _source(frame: FrameType) -> str:
    if is_template(frame):
        return ""
    return "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))


@functools.lru_cache(maxsize=16)
def _look_ups(source: str) -> dict[int, list[ast.expr]]:
    """For each line, the `table` of each `table[key]`, `table.get(key)` and `key in table`."""
    found: dict[int, list[ast.expr]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            table, key = node.value, node.slice
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            table, key = node.comparators[0], node.left
        elif isinstance(node, ast.Call) and node.args and isinstance(node.func, ast.Attribute):
            if node.func.attr not in ("get", "pop"):
                continue
            table, key = node.func.value, node.args[0]
        else:
            continue
        if not isinstance(key, ast.Constant):
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                found.setdefault(line, []).append(table)
    return found


def _value_of(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Raises for anything that would run the author's code a second time."""
    if isinstance(node, ast.Name):
        return names[node.id]
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value_of(node.value, names), node.attr)
    if isinstance(node, ast.Subscript):
        return _value_of(node.value, names)[_value_of(node.slice, names)]
    if isinstance(node, ast.Dict):
        return {_value_of(key, names) for key in node.keys if key is not None}
    return ast.literal_eval(node)
