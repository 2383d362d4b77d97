"""From what a person typed to the dataset, column or field that was meant."""

from __future__ import annotations

import contextlib
import difflib

from lineage_compat._model.column_names import column_key
from lineage_compat._model.locations import location_dataset
from lineage_compat._store import search as names
from lineage_compat._store.errors import NotFound
from lineage_compat._store.history import TaskRun
from lineage_compat._store.impact import dates, queries, rules
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.links import ANY, Node, dataset_node
from lineage_compat._store.names import full_name, name_of_uri

_LIKE_A_SLIP = 0.8


def find(graph: Graph, typed: str) -> Node:
    """A dataset's name or the end of one, perhaps with a namespace, a column and a field.

    Raises `NotFound` or `Ambiguous`.
    """
    try:
        return _find(graph, typed)
    except NotFound:
        if "://" in typed:
            with contextlib.suppress(NotFound, ValueError):
                return _find(graph, name_of_uri(typed))
        if place := _unnamed_place(graph, typed):
            return place
        raise


def _find(graph: Graph, typed: str) -> Node:
    typed, store = names.unquoted(typed), graph.history.store
    possible = names.possible_datasets(typed)
    users = [user for name in possible for user in store.users_by_name(name)]
    graph.load(user.key for user in users)
    if dates.placeholders(typed):
        words = [part for part in dates.fixed_parts(possible[-1]) if isinstance(part, str)]
        graph.load(use.key for use in queries.datasets_with(store, words, 1000))
    for declared, keys in graph.declared.items():
        if any(names.matching([declared.dataset], name) for name in possible):
            graph.load(keys)
    with contextlib.suppress(NotFound):
        return _among_loaded(graph, possible, hints=False)

    def mentions_it(run: TaskRun) -> bool:
        datasets = [*rules.read_by(run.lineage), *rules.written_by(run.lineage)]
        return any(names.matching(datasets, name) for name in possible)

    for user in users:
        earlier = graph.history.during(user.period).best_run(user.key, mentions_it)
        if earlier and user.key in graph.tasks:
            graph.add_earlier(earlier)
    return _among_loaded(graph, possible, hints=True)


def _unnamed_place(graph: Graph, typed: str) -> Node | None:
    """A folder of known files, or a file in a known folder, that no task names itself."""
    if "://" not in typed and not typed.strip().startswith("/"):
        return None
    node = dataset_node(location_dataset(typed))
    graph.describe(node)
    if not any(join.is_sure or join.node.name != "/" for join in graph.joins(node)):
        return None
    graph.add_dataset(node)
    return node


def search(graph: Graph, text: str, most: int = 1000) -> list[Node]:
    """The datasets whose namespace or name holds every word, the shortest names first."""
    words = text.split()
    found: dict[Node, None] = {}
    for use in queries.datasets_with(graph.history.store, words, most):
        days = frozenset([use.period.start.date(), use.period.end.date()])
        found[rules.node_of(use.dataset, days)] = None
    for node in graph.declared:
        if all(word.casefold() in full_name(node.dataset).casefold() for word in words):
            found[node] = None
    return list(found)[:most]


def _among_loaded(graph: Graph, possible: list[str], *, hints: bool) -> Node:
    """`sales.total` may be a table, and a column of another. Then neither is picked."""
    typed, known = possible[0], [node.dataset for node in graph.datasets]
    found: dict[str, Node] = {}
    lacking: list[tuple[Node, str]] = []
    for name in possible:
        datasets = names.matching(known, name) or names.matching(known, dates.pattern(name))
        column = typed[len(name) + 1 :]
        for dataset in map(dataset_node, datasets):
            nodes = _columns(graph, dataset, column) if column not in ("", ANY) else [dataset]
            found |= {_label(graph, node): node for node in nodes}
            lacking.append((dataset, column))
    if typed in found:
        return found[typed]
    if found:
        return names.the_one(typed, found)
    if lacking:
        return _unnamed_column(graph, typed, lacking)
    others = graph.history.store.some_datasets() if hints else []
    raise NotFound(f"no dataset is called {typed}.{names.near_datasets(others, typed)}")


def _columns(graph: Graph, node: Node, typed: str) -> list[Node]:
    columns, platform = graph.describe(node).columns, node.dataset.platform
    for join in graph.joins(node):
        columns = graph.datasets[join.node].columns | columns
    for column in names.possible_datasets(typed):
        field = column_key(platform, typed[len(column) + 1 :]) or None
        for fold in (str, str.casefold):
            if keys := [key for key, name in columns.items() if fold(name) == fold(column)]:
                return [node._replace(column=key, field=field) for key in keys]
    return []


def _unnamed_column(graph: Graph, typed: str, places: list[tuple[Node, str]]) -> Node:
    """No task names the column, but one that reads a `*` would still be affected."""
    possible = {}
    for node, column in places:
        named = [node, *(join.node for join in graph.joins(node))]
        is_starred = any(graph.links(each.at(ANY), upstream=False) for each in named)
        if is_starred and not graph.describe(node).has_all_columns:
            end = node.at(column_key(node.dataset.platform, column))
            possible[_label(graph, end)] = end
    node, column = places[0]
    columns = list(graph.describe(node).columns.values())
    if possible and not difflib.get_close_matches(column, columns, cutoff=_LIKE_A_SLIP):
        return names.the_one(typed, possible)
    listed = f" These are: {', '.join(columns[:30])}." if columns else ""
    hint = names.did_you_mean(column, columns) or listed
    if possible:
        hint += " If not, ask for the table: some tasks read columns of it that are not known."
    raise NotFound(f"no column {column} of {node.name} is known.{hint}")


def _label(graph: Graph, node: Node) -> str:
    return ".".join(filter(None, (names.sure_name(node.dataset), graph.spelled(node), node.field)))
