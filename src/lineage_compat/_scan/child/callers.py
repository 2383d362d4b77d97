"""The code that is using an unknown value: whose it is, and what it is about to do."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import itertools
import linecache
import re
import sys
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from lineage_compat._safety.frames import is_users_file, stack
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


def tested_with_is(frame: FrameType) -> list[bool | None]:
    """What the code tests this line's value with, as in `is None`, which no object can see."""
    found = []
    for node, other in _comparisons_of(frame):
        if isinstance(node.ops[0], ast.Is | ast.IsNot) and isinstance(other, ast.Constant):
            found.append(other.value)
    return [value for value in (None, True, False) if value in found]


def compared_numbers(frame: FrameType) -> list[float] | None:
    """What the code compares this line's number with. None if that can't be told."""
    numbers = []
    for node, other in _comparisons_of(frame):
        if isinstance(node.ops[0], ast.Is | ast.IsNot):
            continue
        with caught() as outcome:
            value = _value_of(other, {**frame.f_globals, **frame.f_locals})
            values = value if isinstance(value, tuple | list | set) else [value]
            numbers += [each for each in values if type(each) in (int, float)]
        if outcome.error is not None:
            return None
    return numbers


def _comparisons_of(frame: FrameType) -> Iterator[tuple[ast.Compare, ast.expr]]:
    """Each with its other side: those on this line, and those of the name that the line sets.

    The name is also looked for in the files that are importing this one.
    """
    own = _source(frame)
    assigned = re.match(r"\s*[\w.]*?(\w+)\s*(?::[^=]*)?=[^=]", line_of(frame))
    sources = {own}
    if assigned:
        sources.update(_source(f) for f in stack() if is_users_file(f.f_code.co_filename))
    for source in sorted(sources):
        index = _comparisons(source)
        yield from index.get(frame.f_lineno, ()) if source == own else ()
        yield from index.get(assigned[1], ()) if assigned else ()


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
def _comparisons(source: str) -> dict[int | str, list[tuple[ast.Compare, ast.expr]]]:
    """By each name in one side, and by the line of each call or look-up in it."""
    found: dict[int | str, list[tuple[ast.Compare, ast.expr]]] = {}
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Compare):
            continue
        for side, other in itertools.permutations([node.left, *node.comparators], 2):
            for part in ast.walk(side):
                if isinstance(part, ast.Call | ast.Subscript):
                    found.setdefault(part.lineno, []).append((node, other))
                elif isinstance(part, ast.Name):
                    found.setdefault(part.id, []).append((node, other))
                elif isinstance(part, ast.Attribute):
                    found.setdefault(part.attr, []).append((node, other))
    return found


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
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _value_of(node.left, names) * _value_of(node.right, names)
    return ast.literal_eval(node)
