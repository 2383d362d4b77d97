"""Compiling the project's code so that a scan sees each value that it compares or looks up.

Python makes a plain text of `f"db_{stage}"`, a plain number of `int(size)` and a plain dictionary
of `os.environ.copy()`, and no object can see `is None`. So the operands pass through us first.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib.machinery
import re
import sys
import zipimport
from types import CodeType, SimpleNamespace
from typing import Any

from lineage_compat._safety.frames import is_users_file
from lineage_compat._scan.child import callers
from lineage_compat._scan.child.derived import JoinedText, is_derived_number, number_from
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.child.stand_ins import EnvironmentCopy, is_environment_copy
from lineage_compat._scan.child.unknowns import Unknown, as_tested, unknowns_in

OPERAND = "__scan_operand__"
_TABLE = "__scan_table__"
_PATTERN = "__scan_pattern__"
_TESTED = "__scan_tested__"
_CONVERTED = "__scan_converted__"
_MATCHING = ("match", "fullmatch", "search")
# Walking a long list for each comparison would make a loop over it many times slower.
_LONGEST_LIST = 100


def apply_patches(places: Places) -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def code_of(self: Any, name: str) -> Any:
        is_elsewhere = is_users_file(self.path) and not callers.is_plumbing(name)
        if places.holds(self.path) or is_elsewhere:
            return compiled(self.path, self.get_data(self.path))
        return get_code(self, name)

    loader.get_code = code_of
    vars(zipimport)["_compile_source"] = compiled


@functools.lru_cache(maxsize=256)
def compiled(path: str, source: bytes) -> CodeType:
    tree = ast.parse(source, path)
    # The innermost first, and with no recursion, since `a + b + …` may be very deep.
    for node in reversed(_nodes(tree)):
        _rewrite(node)
    # Python compiles a text that is nested three times as deep as a tree may be.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(3 * limit)
    try:
        return compile(tree, path, "exec", dont_inherit=True)
    finally:
        sys.setrecursionlimit(limit)


def _nodes(tree: ast.AST) -> list[ast.AST]:
    """Without annotations, which Python may keep as text."""
    nodes = [tree]
    for node in nodes:
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        nodes += [child for child in ast.iter_child_nodes(node) if child is not annotation]
    return nodes


def _rewrite(node: ast.AST) -> None:
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
        if isinstance(constant := node.comparators[0], ast.Constant):
            node.left = _through(_TESTED, node.left, constant)
    elif isinstance(node, ast.Compare):
        node.left, *node.comparators = (_operand(each) for each in (node.left, *node.comparators))
    elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        node.value, node.slice = _through(_TABLE, node.value), _operand(node.slice)
    elif isinstance(node, ast.Match):
        node.subject = _operand(node.subject)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in ("get", "startswith", "endswith"):
            node.func.value = _operand(node.func.value)
            node.args[:1] = map(_operand, node.args[:1])
        elif node.func.attr in _MATCHING and len(node.args) == 1 and not node.keywords:
            node.func.value = _through(_PATTERN, node.func.value)
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("int", "float", "len"):
        node.args.insert(0, node.func)
        node.func = ast.copy_location(ast.Name(_CONVERTED, ast.Load()), node.func)


def _operand(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Constant | ast.Slice | ast.Starred):
        return node
    if isinstance(node, ast.Tuple) and any(isinstance(each, ast.Slice) for each in node.elts):
        return node
    return _through(OPERAND, node)


def _through(function: str, *arguments: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(function, ast.Load()), arguments[0])
    return ast.copy_location(ast.Call(name, list(arguments), []), arguments[0])


def _is_joined(value: object) -> bool:
    return type(value) is str and bool(unknowns_in(value))


def _as_operand(value: Any) -> Any:
    kind = type(value)
    if _is_joined(value):
        return JoinedText(value)
    if (kind is list or kind is tuple) and len(value) <= _LONGEST_LIST:
        return kind(map(_as_operand, value)) if any(map(_is_joined, value)) else value
    return _as_table(value)


def _as_table(value: Any) -> Any:
    is_a_copy = type(value) is dict and is_environment_copy(value)
    return EnvironmentCopy(value) if is_a_copy else value


def _as_pattern(value: Any) -> Any:
    """A scan sees the functions of `re`, but not the methods of a compiled pattern."""
    if type(value) is not re.Pattern:
        return value
    return SimpleNamespace(**{n: functools.partial(getattr(re, n), value) for n in _MATCHING})


def _converted(function: Any, /, *arguments: Any, **named: Any) -> Any:
    value = arguments[0] if arguments else None
    is_unknown = type(value) is Unknown or (is_derived_number(value) and function is not len)
    if is_unknown and function in (int, float, len):
        return number_from(value, float if function is float else int, function.__name__)
    return function(*arguments, **named)


vars(builtins).update(
    {
        OPERAND: _as_operand,
        _TABLE: _as_table,
        _PATTERN: _as_pattern,
        _TESTED: as_tested,
        _CONVERTED: _converted,
    }
)
