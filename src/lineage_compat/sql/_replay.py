"""Replays a session's journal into lineage, seeing through the tables that don't last."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import attrs

from lineage_compat._model.lineage import (
    Dataset,
    DatasetKind,
    Edge,
    EdgeKind,
    Endpoint,
    Lineage,
    Problem,
    Query,
)
from lineage_compat.sql import _unread, _values
from lineage_compat.sql._analysis import Analysis
from lineage_compat.sql._content import Content
from lineage_compat.sql._deadline import OutOfTime
from lineage_compat.sql._dialects.rules import as_written
from lineage_compat.sql._names import is_template
from lineage_compat.sql._problems import problem, worth_reporting
from lineage_compat.sql._session import ColumnChange, Place, Read, Session, Write
from lineage_compat.sql._spelling import Spellings
from lineage_compat.sql._used_columns import UsedColumns
from lineage_compat.sql._values import (
    Field,
    Item,
    Origin,
    RowSources,
    Sources,
    Table,
    UnknownColumns,
    UnknownSource,
)

_KINDS = {effect: effect.kind for effect in _values.Effect}
_MOST_NAMED = 10
# Past the deadline, the replay and the making of edges each get this long for what was read.
_GRACE_SECONDS = 0.25


def replay(session: Session, queries: list[Query]) -> Analysis:
    state = _Replay(session)
    for entry in session.journal:
        if isinstance(entry, Read):
            state.read(entry.table)
        elif isinstance(entry, Write):
            state.write(entry)
        else:
            state.change_column(entry)
    return state.analysis(queries)


class _Replay:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.contents: dict[Table, Content] = {}
        self.inputs: set[Table] = set()
        self.outputs: dict[Dataset, Table] = {}
        self.named: set[Table] = set()
        self.columns: dict[Dataset, dict[str, Sources]] = {}
        self.row_sources: dict[Dataset, RowSources] = {}
        self.problems: list[Problem] = list(session.problems)
        writes = (entry.table for entry in session.journal if isinstance(entry, Write))
        self.scratch_names = {t.name for t in writes if t.created and t.is_intermediate}
        self.recorded: dict[tuple[Table, int, int], list[Problem]] = {}
        """The problems of each write that would add nothing if repeated."""
        self.first_writes: dict[Dataset, Place] = {}
        self.cut_at: Place | None = None
        """The first write for whose edges there was no time."""
        self.unread = _unread.Unread(session.unread)
        self.spellings = Spellings(())
        self.deadline = session.deadline.extended(_GRACE_SECONDS)

    def read(self, table: Table) -> None:
        if table.dataset and not self._may_not_last(table):
            self.inputs.add(table)

    def _may_not_last(self, table: Table) -> bool:
        """Whether the script makes the table, and then drops or renames it or may do so."""
        return table.created and (table.is_intermediate or self.unread.may_change(table))

    def write(self, write: Write) -> None:
        table = write.table
        if self._is_output(write):
            assert table.dataset is not None
            self.outputs[table.dataset] = table
            self.first_writes.setdefault(table.dataset, write.place)
        if self.cut_at is None:
            try:
                self._follow(write)
            except OutOfTime:
                self.cut_at = write.place

    def _is_output(self, write: Write) -> bool:
        table = write.table
        if table.dataset is None or self._may_not_last(table):
            return False
        if write.is_drop and self.unread.may_change(table):
            return False
        # Dropping a leftover scratch table before making it again changes nothing that lasts.
        return not (write.is_drop and table.name in self.scratch_names and not table.moved)

    def _follow(self, write: Write) -> None:
        """Trace what is written back to lasting tables."""
        self.deadline.check()
        table = write.table
        # A repeated statement's writes share their values with those of its first reading.
        key = (table, id(write.items), id(write.row_sources))
        if (earlier := self.recorded.get(key)) is not None:
            self.problems += [attrs.evolve(found, line=write.place.line) for found in earlier]
            return
        items = self._items(write.items)
        row_sources = self._row_sources(write.row_sources | _reads_of_returned(write))
        if table.is_intermediate:
            self.recorded.clear()
            if write.empties:
                self.contents[table] = Content()
            content = self._content(table)
            content.add(items, overwrites=write.overwrites)
            content.row_sources |= row_sources
        elif table.dataset and self._is_output(write):
            count = len(self.problems)
            self._record(table.dataset, items, row_sources, write.place.line)
            self.recorded[key] = self.problems[count:]

    def change_column(self, change: ColumnChange) -> None:
        """What the script wrote to a column follows it to its new name."""
        table = change.table
        self.recorded.clear()
        if table.is_intermediate and self.cut_at is None:
            content = self._content(table)
            moved = [Field(change.new, content.column(change.old)), Field(change.old, {})]
            content.add(moved, overwrites=True)
        elif table.dataset and change.old in self.columns.get(table.dataset, ()):
            columns = self.columns[table.dataset]
            sources = columns.pop(change.old)
            if change.new:
                columns[change.new] = sources

    def _content(self, table: Table) -> Content:
        if table not in self.contents:
            content = self.contents[table] = Content()
            if table.dataset and not table.created:
                content.unknown_columns.append(UnknownColumns((table,), lacking=(table,)))
                content.row_sources.add((Origin(table, None), EdgeKind.dataset))
        return self.contents[table]

    def _sources(self, sources: Sources) -> Sources:
        lasting: Sources = {}
        for origin, effect in sources.items():
            if isinstance(origin, UnknownSource):
                if origin.subject != _values.RETURNED:
                    _values.add(lasting, {origin: effect})
            elif origin.table.is_intermediate and origin.column:
                self.deadline.check()
                held = self._content(origin.table).column(origin.column)
                _values.add(lasting, origin.taken_from(held), effect)
            else:
                _values.add(lasting, {origin.lasting(): effect})
        return lasting

    def _row_sources(self, row_sources: RowSources) -> RowSources:
        lasting: RowSources = set()
        for origin, kind in row_sources:
            whole = origin.table if isinstance(origin, Origin) and origin.column is None else None
            if whole and whole.is_intermediate:
                self.deadline.check()
                lasting |= self._content(whole).row_sources
            elif isinstance(origin, Origin) and not origin.table.is_intermediate:
                lasting.add((origin.lasting(), kind))
            else:
                sources = self._sources({origin: _values.Effect.identity})
                lasting |= _values.as_row_sources(_unmarked(sources), kind)
        return lasting

    def _items(self, items: Iterable[Item]) -> list[Item]:
        lasting: list[Item] = []
        items = list(items)
        named = [item.name for item in items if isinstance(item, Field) and item.name]
        for item in items:
            if isinstance(item, Field):
                lasting.append(Field(item.name, self._sources(item.sources)))
            else:
                lasting += self._unknown_columns(item.hiding(named))
        return lasting

    def _unknown_columns(self, rest: UnknownColumns) -> list[Item]:
        tables = tuple(table for table in rest.tables if not table.is_intermediate)
        items: list[Item] = []
        shared = self._sources(rest.shared)
        if tables or any(o != _values.BUILT and not _is_returned(o) for o in rest.shared):
            items.append(attrs.evolve(rest, tables=tables, shared=shared))
        for content in (self._content(table) for table in rest.tables if table.is_intermediate):
            names = (name for name in content.columns if name not in rest.hidden)
            for name in names:
                self.deadline.check()
                items.append(Field(name, content.column(name)))
            items += [inner.hiding(rest.hidden) for inner in content.unknown_columns]
        return items

    def _record(
        self, target: Dataset, items: list[Item], row_sources: RowSources, line: int
    ) -> None:
        columns = self.columns.setdefault(target, {})
        into_rows = self.row_sources.setdefault(target, set())
        into_rows |= row_sources
        unknown_sources = [origin for origin, _ in row_sources if isinstance(origin, UnknownSource)]
        for item in items:
            self.deadline.check()
            sources = _unmarked(item.sources if isinstance(item, Field) else item.whole())
            if isinstance(item, UnknownColumns):
                if not any(isinstance(origin, UnknownSource) for origin in sources):
                    unknown_sources.append(UnknownSource((), "*"))
            elif item.name and not is_template(item.name):
                _values.add(columns.setdefault(item.name, {}), sources)
            elif sources:
                self.problems.append(problem("unnamed_column", target.name, line=line))
            unknown_sources += [origin for origin in sources if isinstance(origin, UnknownSource)]
            tables = {origin.table for origin in sources if isinstance(origin, Origin)}
            into_rows |= {(Origin(table, None), EdgeKind.dataset) for table in tables}
        self._explain(unknown_sources, line)

    def _explain(self, unknown_sources: list[UnknownSource], line: int) -> None:
        lacking: set[Table] = set()
        subjects = set()
        for unknown in unknown_sources:
            lacking.update(table for table in unknown.lacking if table.dataset)
            if not unknown.lacking:
                subjects.add(as_written(unknown.subject))
        self.named |= lacking
        if datasets := _in_order(lacking):
            names = _listed([dataset.name for dataset in datasets])
            self.problems.append(problem("unknown_columns", names, line=line, datasets=datasets))
        if subjects:
            self.problems.append(problem("unresolved_column", _listed(sorted(subjects)), line=line))

    def analysis(self, queries: list[Query]) -> Analysis:
        origins: set[Origin | UnknownSource] = set()
        for row_sources in self.row_sources.values():
            origins.update(origin for origin, kind in row_sources if kind is EdgeKind.dataset)
        for origin in origins:
            if isinstance(origin, Origin):
                self.read(origin.table)
        views = {d: _as_view(d) for d, table in self.outputs.items() if table.is_view}
        self.spellings = Spellings([*self.outputs.values(), *self.inputs])
        edges = self._all_edges(views)
        used = UsedColumns(self.session, self._sources, self.columns, self.spellings)
        starred = set(_in_order(self.inputs & _under_a_star(self.session)))
        inputs = [views.get(dataset, dataset) for dataset in _in_order(self.inputs)]
        stops = [place for place in (self.session.stopped_at, self.cut_at) if place]
        if stops:
            self.problems.append(_timeout(min(stops), len(queries)))
        tables = self.inputs | self.named | set(self.outputs.values())
        names = {table.dataset: table.name for table in tables if table.dataset and table.name}
        unplaced, library = self.session.known_tables.unplaced, self.session.library
        return Analysis(
            lineage=Lineage(
                inputs=[
                    used.as_input(dataset, is_starred=dataset in starred) for dataset in inputs
                ],
                outputs=[used.as_output(self._described(views.get(d, d))) for d in self.outputs],
                edges=edges,
                queries=tuple(queries),
                problems=[_with_views(found, views) for found in worth_reporting(self.problems)],
                complete=not self.session.has_unplaced_write,
            ),
            tables={views.get(d, d): names[d] for d in _in_order(tables) if d in names},
            unplaced=tuple(sorted({unplaced[table] for table in tables if table in unplaced})),
            redefined=tuple(self.session.known_tables.redefined),
            undecided=tuple(self.session.known_tables.undecided),
            missing_routines=tuple(library.missing_routines),
            missing_views=tuple(library.missing_views),
            routines=tuple(dict.fromkeys(routine.label for routine in library.added)),
            bodies=tuple(r.source for r in library.has_run if r.is_given and r.source),
            perhaps_redefined=_unread.redefined_in(self.session.unreadable) | self.unread.redefined,
        )

    def _described(self, dataset: Dataset) -> Dataset:
        """An output, with the columns and types that the script leaves it with."""
        table = self.outputs[dataset]
        if table.dropped or self.unread.may_redefine(table):
            return dataset
        names = tuple(item.name for item in table.items if isinstance(item, Field) and item.name)
        is_whole = len(names) == len(table.items) and not any(map(is_template, names))
        columns, types = dataset.columns, dataset.column_types
        if table.defined and names and is_whole:
            columns = tuple(map(as_written, names))
        if table.types and not table.moved:
            types = {self.spellings.column(dataset, n): kind for n, kind in table.types.items()}
        if columns or types:
            return attrs.evolve(dataset, columns=columns, column_types=types)
        return dataset

    def _all_edges(self, views: Mapping[Dataset, Dataset]) -> list[Edge]:
        self.deadline = self.session.deadline.extended(_GRACE_SECONDS)
        edges: list[Edge] = []
        waiting = [d for d in self.columns if not self.unread.may_change(self.outputs[d])]
        for index, target in enumerate(waiting):
            try:
                for edge in self._edges(views.get(target, target), views):
                    self.deadline.check()
                    edges.append(edge)
            except OutOfTime:
                places = [self.first_writes[dataset] for dataset in waiting[index:]]
                self.cut_at = min([*places, self.cut_at or places[0]])
                break
        return edges

    def _edges(self, target: Dataset, views: Mapping[Dataset, Dataset]) -> Iterator[Edge]:
        for column, sources in self.columns[target].items():
            kinds = ((origin, _KINDS[effect]) for origin, effect in sources.items())
            end = Endpoint(target, self.spellings.column(target, column))
            yield from self._edges_into(end, kinds, views)
        yield from self._edges_into(Endpoint(target), self.row_sources[target], views)

    def _edges_into(
        self,
        target: Endpoint,
        sources: Iterable[tuple[Origin | UnknownSource, EdgeKind]],
        views: Mapping[Dataset, Dataset],
    ) -> Iterator[Edge]:
        known = []
        for origin, kind in sources:
            if isinstance(origin, UnknownSource) or self.unread.may_change(origin.table):
                continue
            if dataset := origin.table.dataset:
                column = origin.column or ""
                order = (not column, dataset.name, dataset.namespace)
                known.append((order, column, origin.field, kind, origin.path, dataset))
        # Sorted, since the order of a syntax tree differs between versions of sqlglot.
        for _, column, _, kind, path, dataset in sorted(known):
            name = self.spellings.column(dataset, column) if column else None
            field = self.spellings.field(dataset, column, path) if path else None
            source = views.get(dataset, dataset) if views else dataset
            yield Edge(Endpoint(source, name), target, kind, field=field or None)


def _under_a_star(session: Session) -> set[Table]:
    stars = (o for o in session.used if isinstance(o, UnknownSource) and o.subject == "*")
    return {table for star in stars for table in star.lacking}


def _as_view(dataset: Dataset) -> Dataset:
    return attrs.evolve(dataset, kind=DatasetKind.view)


def _with_views(found: Problem, views: Mapping[Dataset, Dataset]) -> Problem:
    if views.keys().isdisjoint(found.datasets):
        return found
    return attrs.evolve(found, datasets=tuple(views.get(d, d) for d in found.datasets))


def _timeout(place: Place, texts: int) -> Problem:
    where = f"line {place.line}"
    if texts > 1:
        where += f" of statement {place.text:,} (of {texts:,})"
    return problem("timeout", where, line=place.line)


def _unmarked(sources: Sources) -> Sources:
    if _values.BUILT not in sources:
        return sources
    return {origin: effect for origin, effect in sources.items() if origin != _values.BUILT}


def _is_returned(origin: Origin | UnknownSource) -> bool:
    return isinstance(origin, UnknownSource) and origin.subject == _values.RETURNED


def _reads_of_returned(write: Write) -> RowSources:
    """A table that another statement writes is read where the values that it returns are used."""
    used = {origin for origin, _ in write.row_sources}
    for item in write.items:
        used.update(item.sources if isinstance(item, Field) else item.shared)
    reads: RowSources = set()
    for origin in used:
        if isinstance(origin, UnknownSource) and _is_returned(origin):
            reads.update((Origin(table, None), EdgeKind.dataset) for table in origin.lacking)
    return reads


def _in_order(tables: Iterable[Table]) -> tuple[Dataset, ...]:
    datasets = {table.dataset for table in tables if table.dataset}
    return tuple(sorted(datasets, key=lambda dataset: (dataset.name, dataset.namespace)))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
