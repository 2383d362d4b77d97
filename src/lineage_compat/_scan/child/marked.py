"""Keeping markers out of lineage. As a value one costs nothing, and as a name it is a problem."""

from __future__ import annotations

import re
from collections.abc import Iterable

import attrs

from lineage_compat._model.lineage import Dataset, Edge, EdgeKind, Endpoint, Lineage, Problem
from lineage_compat._model.markers import MARKER, has_marker
from lineage_compat._model.merge import combined
from lineage_compat._scan.child.unknowns import labelled, origins_in
from lineage_compat._scan.child.ways import Origin

CODE = "unknown_value"

_TOKEN = re.compile(
    r"""(?P<inert> --[^\n]* | /\*.*?\*/ ) | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `[^`]*`
    | [\w$]+ | \S""",
    re.DOTALL | re.VERBOSE,
)
_BEFORE_A_VALUE = frozenset(
    "= < > + / % LIMIT OFFSET TOP FIRST NEXT LIKE ILIKE BETWEEN IN INTERVAL THEN ELSE".split()  # noqa: SIM905
)
# After these two, `IN (`, a value also follows a comma.
_BEFORE_A_LIST = ("IN", "VALUES", "ARRAY")
_A_VALUE = "0"


def unknown_value(origins: Iterable[Origin], consequence: str, code: str = CODE) -> list[Problem]:
    return [
        Problem(
            code=code,
            message=f"Only a run knows {origin.description}, {consequence}.",
            fix=origin.fix,
            subject=origin.description,
        )
        for origin in origins
    ]


def with_values(sql: str) -> tuple[str, list[Origin]]:
    """The SQL with a number for each marker in a value's place, and those that stand elsewhere.

    A marker in quotes is left as it is. If it is a name after all, the lineage shows that.
    """
    if not has_marker(sql):
        return sql, []
    tokens = [token for token in _TOKEN.finditer(sql) if not token["inert"]]
    words = ["", "", *(token[0].upper() for token in tokens), ""]
    pieces, elsewhere, done = [], [], 0
    in_list = [False]
    for number, token in enumerate(tokens, start=2):
        word, before = words[number], words[number - 1]
        if word in ("(", "["):
            is_next_row = before == "," and words[number - 2] == ")" and in_list[-1]
            in_list.append(before in _BEFORE_A_LIST or is_next_row)
        elif word in (")", "]") and len(in_list) > 1:
            in_list.pop()
        elif word in ("VALUES", "SELECT", ";"):
            in_list[-1] = word == "VALUES"
        if word[0] in "'\"`" or not has_marker(word):
            continue
        is_listed = in_list[-1] and before in ("(", "[", ",", "VALUES")
        if not MARKER.fullmatch(word) or not (is_listed or _is_a_value(words, number)):
            elsewhere += origins_in(word)
            continue
        needs_brackets = before in ("IN", "VALUES")
        pieces += [sql[done : token.start()], f"({_A_VALUE})" if needs_brackets else _A_VALUE]
        done = token.end()
    return "".join([*pieces, sql[done:]]), list(dict.fromkeys(elsewhere))


def _is_a_value(words: list[str], number: int) -> bool:
    before, after = words[number - 1], words[number + 1]
    earlier = words[max(0, number - 8) : number - 1]
    # `SET search_path = …` names a schema, and `THEN` may begin a statement.
    is_a_setting = "SEARCH_PATH" in earlier[-1:] or "CURRENT_SCHEMA" in earlier[-1:]
    if after in (".", "(") or is_a_setting or (before in ("THEN", "ELSE") and after == ";"):
        return False
    if before == "*":
        return earlier[-1] not in ("SELECT", ",", ".")
    if before == "-":
        # Without spaces it is a part of a BigQuery project's name.
        return after != "-"
    if before == "AND":
        return "BETWEEN" in earlier and "AND" not in earlier[earlier.index("BETWEEN") :]
    return before in _BEFORE_A_VALUE


def with_unplaced(lineage: Lineage, origins: list[Origin]) -> Lineage:
    """A marker that became neither a dataset nor a column may stand for any piece of SQL."""
    shown = set(origins_in(" ".join([*_names(lineage), *_columns(lineage)])))
    lost = [origin for origin in origins if origin not in shown]
    if not lost:
        return lineage
    problems = unknown_value(lost, "which is a part of the SQL")
    return combined([Lineage(problems=problems), lineage])


def without_markers(lineage: Lineage) -> Lineage:
    in_names = origins_in(" ".join(_names(lineage)))
    problems = unknown_value(in_names, "which is in a dataset's name")
    if in_names:
        lineage = lineage.with_datasets(lambda d: None if is_marked(d) else d)
    if in_columns := origins_in(" ".join(_columns(lineage))):
        problems += unknown_value(in_columns, "which may name columns", "unresolved_column")
        lineage = attrs.evolve(
            lineage,
            inputs=map(_with_known_columns, lineage.inputs),
            outputs=map(_with_known_columns, lineage.outputs),
            edges=map(_between_known_columns, lineage.edges),
        )
    if not problems and not any(has_marker(problem.message) for problem in lineage.problems):
        return lineage
    problems += (attrs.evolve(p, message=labelled(p.message)) for p in lineage.problems)
    return attrs.evolve(lineage, problems=problems)


def is_marked(dataset: Dataset) -> bool:
    name = f"{dataset.namespace} {dataset.name}"
    return has_marker(name) or bool(origins_in(name))


def _names(lineage: Lineage) -> list[str]:
    return [f"{d.namespace} {d.name}" for d in (*lineage.inputs, *lineage.outputs)]


def _columns(lineage: Lineage) -> list[str]:
    names = [f"{edge.source_path} {edge.target.column}" for edge in lineage.edges]
    for dataset in (*lineage.inputs, *lineage.outputs):
        for columns in (dataset.columns, dataset.columns_read, dataset.columns_written):
            names += columns or ()
    return names


def _with_known_columns(dataset: Dataset) -> Dataset:
    def known(columns: Iterable[str] | None) -> tuple[str, ...] | None:
        return tuple(name for name in columns or () if not has_marker(name)) or None

    types = {k: v for k, v in (dataset.column_types or {}).items() if not has_marker(k)}
    return attrs.evolve(
        dataset,
        columns=dataset.columns if known(dataset.columns) == dataset.columns else None,
        columns_read=known(dataset.columns_read),
        columns_written=known(dataset.columns_written),
        column_types=types or None,
    )


def _between_known_columns(edge: Edge) -> Edge:
    if not has_marker(f"{edge.source_path} {edge.target.column}"):
        return edge
    return Edge(Endpoint(edge.source.dataset), Endpoint(edge.target.dataset), EdgeKind.dataset)
