"""Jinja's filters and tests, for a value that only a run knows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from lineage_compat._scan.child.derived import is_derived_number, number_from
from lineage_compat._scan.child.rewriting import OPERAND
from lineage_compat._scan.child.unknowns import Unknown, decide, made_from

_DATE_FILTERS = ("ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz")
_JOINING = ("Concat", "Add", "Mod", "Filter")
_TESTS_OF_TYPES = (
    *("true", "false", "boolean", "number", "integer", "float"),
    *("string", "mapping", "sequence", "iterable", "sameas"),
)


def prepare(environment: Any) -> None:
    environment.code_generator_class = _seeing_joins(environment.code_generator_class)
    for name, kind in (("int", int), ("float", float), ("length", int), ("count", int)):
        environment.filters[name] = functools.partial(_filter, environment.filters[name], kind)
    for name in environment.filters.keys() & _DATE_FILTERS:
        environment.filters[name] = functools.partial(_format, environment.filters[name], name)
    for name, if_set in (("none", False), ("defined", True), ("undefined", False)):
        environment.tests[name] = functools.partial(_test_if_set, environment.tests[name], if_set)
    for name in _TESTS_OF_TYPES:
        environment.tests[name] = functools.partial(_test, environment.tests[name], name)


@functools.cache
def _seeing_joins(generator: type) -> type:
    """As in the project's Python, a text that is joined from an unknown stays unknown."""

    def visitor(name: str) -> Callable[..., None]:
        def visit(self: Any, node: Any, frame: Any) -> None:
            self.write(f"{OPERAND}(")
            getattr(generator, name)(self, node, frame)
            self.write(")")

        return visit

    members = {f"visit_{kind}": visitor(f"visit_{kind}") for kind in _JOINING}
    return type(generator.__name__, (generator,), members)


def _filter(original: Any, kind: type, value: Any, *arguments: Any, **named: Any) -> Any:
    if isinstance(value, Unknown) or is_derived_number(value):
        return number_from(value, kind, original.__name__)
    return original(value, *arguments, **named)


def _format(original: Any, name: str, value: Any) -> Any:
    return made_from(value, name, ()) if isinstance(value, Unknown) else original(value)


def _test_if_set(original: Callable[[Any], bool], if_set: bool, value: Any) -> bool:
    if isinstance(value, Unknown):
        return decide(value, "is set") == if_set
    return original(value)


def _test(original: Callable[..., bool], name: str, value: Any, *others: Any) -> bool:
    if isinstance(value, Unknown):
        return decide(value, f"is {name} {others!r}")
    return original(value, *others)
