"""One attempt's lineage, from every source, merged with the more exact first."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from datetime import datetime, timezone

import attrs

from lineage_compat._config.options import Options
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._databases.names import as_configured
from lineage_compat._extract.completeness import settled, with_few_unobserved
from lineage_compat._extract.facts import with_query_ids, with_row_counts, with_symlinks
from lineage_compat._extract.files import with_files_folded
from lineage_compat._extract.openlineage import provider_api
from lineage_compat._extract.openlineage.parser_patch import parser_patches
from lineage_compat._extract.sources import checks, children, declared, xcoms
from lineage_compat._extract.sources.custom import CustomExtractors, PluginExtractors
from lineage_compat._extract.sources.datahub_entities import with_one_name
from lineage_compat._extract.sources.hooks import CallsRead, read_calls
from lineage_compat._extract.sources.operator import read_operator, reader_for
from lineage_compat._extract.sources.run_facets import custom_run_facets
from lineage_compat._extract.views import with_views
from lineage_compat._integrations import audit, nesting
from lineage_compat._integrations.activity import Activity, attempt_state, set_current_attempt
from lineage_compat._integrations.context import ExtractionContext
from lineage_compat._integrations.operator import OperatorView
from lineage_compat._integrations.plain import leaves
from lineage_compat._integrations.registry import registry
from lineage_compat._masking.masker import Masker, masker_for
from lineage_compat._model import sources
from lineage_compat._model.events import Source, State
from lineage_compat._model.lineage import Lineage
from lineage_compat._model.merge import combined, credited, ranked, with_described_ends
from lineage_compat._safety import patching
from lineage_compat._safety.attributes import is_row, text
from lineage_compat._safety.deadline import gateway
from lineage_compat._safety.guard import guarded

_Found = Mapping[str, Lineage | None]
"""What each source gave, by its name."""

# The rest is kept for the end, which has more to read.
_SHARE_FOR_THE_START = 0.75
# Plugins' extractors come last, and a slow source must not leave them nothing.
_SHARE_FOR_PLUGINS = 0.2
_OF_OTHER_PROCESSES = (sources.CHILDREN, sources.BEFORE_PAUSING)
_FINAL_STATES = ("success", "failed", "skipped", "up_for_retry")


def all_patches(runtime: AirflowRuntime) -> list[patching.Patch]:
    gateways = [patching.Patch(*target, gateway) for target in runtime.gateways]
    ours = [*nesting.PATCHES, *declared.PATCHES, *xcoms.PATCHES, *checks.PATCHES]
    return [*gateways, *registry().patches, *parser_patches(), *provider_api.PATCHES, *ours]


def apply_patches(runtime: AirflowRuntime, options: Options) -> None:
    registry().switch_off(options.disable_integrations)
    patching.apply(all_patches(runtime))
    registry().load_on_import()


@attrs.frozen
class Extracted:
    """Named and masked, ready for an event."""

    lineage: Lineage
    sources: tuple[Source, ...] = ()


class Extraction:
    """Lives from an attempt's start to its end, in the process that runs it."""

    def __init__(self, runtime: AirflowRuntime, options: Options, operator: OperatorView) -> None:
        self._context = ExtractionContext(runtime, options, registry().hooks)
        self._activity = Activity(self._context, operator)
        self.raw_queries: list[str] = []
        """Unmasked, so that a value in one can be masked in the task's error too."""
        apply_patches(runtime, options)

    @property
    def operator(self) -> OperatorView:
        return self._activity.operator

    @operator.setter
    def operator(self, operator: OperatorView) -> None:
        self._activity.operator = operator

    @property
    def reads_operator(self) -> bool:
        return reader_for(self.operator, self._context) is not None

    def watch(self) -> None:
        """From now on, note what the task does."""
        instance = self.operator.task_instance
        # Airflow 3 runs callbacks before the end hook and Airflow 2 after it, so neither's count.
        # Airflow 2's attempt is no longer watched once its state is set.
        if is_row(instance):
            self._activity.is_watching = lambda: True
        else:
            self._activity.is_watching = lambda: text(instance, "state") not in _FINAL_STATES
        set_current_attempt(self._activity)
        audit.listen()
        children.expect_children(self._activity)

    def stop_watching(self) -> None:
        self._activity.is_watching = bool
        children.stop_expecting_children(self._activity)
        # The provider's listener, which follows ours, needs the attempt to enrich its end event.
        if not self._context.options.enrich_openlineage:
            set_current_attempt(None)

    def at_start(self) -> Extracted:
        seconds = self._context.budget.total * _SHARE_FOR_THE_START
        with self._activity.extracting(seconds, has_run=False):
            found = {
                sources.OPERATOR: read_operator(self.operator, self._context),
                sources.DECLARED: declared.read_declared(self._activity),
            }
            facets = custom_run_facets(self._activity, State.started)
        named = with_files_folded(with_one_name(self._named(found), self._context.runtime.setting))
        lineage = ranked(named.values())
        # What any other task reads and writes shows only as it runs.
        if sources.OPERATOR not in named:
            lineage = attrs.evolve(lineage, complete=False)
        return self._extracted(_with_run_facets(lineage, facets), named)

    def at_end(
        self,
        state: State,
        plugins: PluginExtractors,
        earlier: Lineage | None,
        keep: Callable[[Lineage], None],
    ) -> Extracted:
        """`earlier` is what `so_far` gave before the task last paused.

        `keep` is given what is known before other people's code runs, which may never return.
        """
        with self._in_use_after_running():
            with self._context.budget.keeping_back(_SHARE_FOR_PLUGINS if plugins else 0):
                known = read_operator(self.operator, self._context)
                ours = self._named(
                    {
                        sources.OPERATOR: known,
                        sources.DECLARED: declared.read_declared(self._activity),
                        sources.HOOKS: read_calls(self._activity, known, state is State.failed),
                        sources.CHILDREN: children.read_children(self._activity),
                        sources.REPORT: self._reports(),
                        sources.BEFORE_PAUSING: earlier,
                    }
                )
                keep_once = functools.cache(lambda: keep(self._masked(self._merged(ours)[0])))
                custom = CustomExtractors(self.operator, self._context, state, keep_once)
                theirs = self._named(
                    {
                        sources.EXTRACTOR: custom.extractors(),
                        sources.OPERATOR_METHODS: custom.own_methods(stock_too=known is None),
                    }
                )
            lineage, named = self._merged({**ours, **theirs})
            lineage = with_symlinks(self._with_emitted(lineage, earlier, is_final=True))
            if state is State.succeeded:
                lineage = self._with_row_counts(lineage, known, named)
            lineage = with_views(lineage, self._context, state)
            self._keep_raw_queries(lineage)
            for plugin, extract in plugins.items():
                answer, has_failed = custom.plugin(plugin, extract, self._masked(lineage))
                for name, part in self._named({f"{sources.PLUGIN} {plugin}": answer}).items():
                    lineage = combined([part, lineage]) if has_failed else part
                    named = {name: part, **named}
            facets = custom_run_facets(self._activity, state, keep_once)
        return self._extracted(_with_run_facets(lineage, facets), named)

    def so_far(self, earlier: Lineage | None = None) -> Lineage:
        """What this process knows, added to `earlier`, for the one that resumes the task."""
        with self._in_use_after_running():
            known = read_operator(self.operator, self._context)
            found = {
                sources.HOOKS: read_calls(self._activity, known, task_failed=False),
                sources.CHILDREN: children.read_children(self._activity),
                sources.REPORT: self._reports(),
            }
            facts = self._with_emitted(Lineage(), earlier, is_final=False)
        named = self._named(found)
        if self._activity.has_reported:
            named = settled(named, self._activity)
        lineage = ranked([*with_files_folded(named).values(), facts])
        lineage = self._masked(with_few_unobserved(self._with_xcom_pulls(lineage)))
        if earlier is None:
            return lineage
        # The newer facets have the earlier ones' queries and events in them.
        return _with_run_facets(combined([earlier, lineage]), lineage.run_facets or {})

    def masker(self) -> Masker:
        parameters = [*self._activity.failed_parameters, *leaves(self.operator.raw("parameters"))]
        return masker_for(self._context.options, parameters)

    def _in_use_after_running(self) -> contextlib.AbstractContextManager[None]:
        """Airflow 3 kills a process soon after its task has ended, and callbacks came first."""
        seconds = self._context.runtime.seconds_after_task() or math.inf
        if ended := self.operator.task.end_date:
            seconds -= max(0, (datetime.now(timezone.utc) - ended).total_seconds())
        # The other half is for storing and sending the end. A little is always tried.
        return self._activity.extracting(max(seconds / 2, 0.5), has_run=True)

    def _merged(self, found: Mapping[str, Lineage]) -> tuple[Lineage, dict[str, Lineage]]:
        """The task's lineage, and each source's share of it."""
        found = with_one_name(found, self._context.runtime.setting)
        if not any(part.outputs for part in found.values()):
            found = {name: _without_web_hosts(name, part) for name, part in found.items()}
        named = _most_exact_first(with_files_folded(settled(found, self._activity)))
        return with_few_unobserved(self._with_xcom_pulls(ranked(named.values()))), named

    def _with_emitted(
        self, lineage: Lineage, earlier: Lineage | None, *, is_final: bool
    ) -> Lineage:
        if emitted := provider_api.emitted(earlier):
            lineage = combined([emitted, lineage])
        return with_query_ids(lineage, self._activity, earlier, is_final=is_final)

    def _with_row_counts(
        self, lineage: Lineage, known: Lineage | None, named: Mapping[str, Lineage]
    ) -> Lineage:
        parts = [*filter(None, [known]), *attempt_state(CallsRead)]
        elsewhere = [named[name] for name in named.keys() & _OF_OTHER_PROCESSES]
        return with_row_counts(lineage, self._activity, parts, combined(elsewhere).outputs)

    def _with_xcom_pulls(self, lineage: Lineage) -> Lineage:
        pulls = xcoms.read_xcom_pulls(self._activity)
        return attrs.evolve(lineage, xcom_pulls=[*lineage.xcom_pulls, *pulls]) if pulls else lineage

    def _reports(self) -> Lineage | None:
        return combined(self._activity.reports.values()) if self._activity.reports else None

    def _named(self, found: _Found) -> dict[str, Lineage]:
        """Before merging, so that two sources that reach one table by two hosts agree."""
        rename = functools.partial(as_configured, options=self._context.options)
        named = {}
        for name, lineage in found.items():
            if lineage is None:
                continue
            for correct in self._context.corrections:
                with guarded("correcting a source's lineage"):
                    lineage = correct(name, lineage)
            named[name] = credited(lineage.with_datasets(rename), name)
        return _most_exact_first(named)

    def _masked(self, lineage: Lineage) -> Lineage:
        return with_described_ends(self.masker().lineage(lineage))

    def _keep_raw_queries(self, lineage: Lineage) -> None:
        self.raw_queries += [query.text for query in lineage.queries]
        if self._activity.last_failed:
            self.raw_queries += self._activity.last_failed.sql

    def _extracted(self, lineage: Lineage, named: Mapping[str, Lineage]) -> Extracted:
        counts = [
            Source(name=name, inputs=len(p.inputs), outputs=len(p.outputs), edges=len(p.edges))
            for name, p in named.items()
        ]
        if lineage.problems and not lineage.inputs and not lineage.outputs:
            lineage = attrs.evolve(lineage, unknown=True)
        return Extracted(self._masked(lineage), tuple(counts))


def _with_run_facets(lineage: Lineage, facets: Mapping[str, object]) -> Lineage:
    if not facets:
        return lineage
    return attrs.evolve(lineage, run_facets={**(lineage.run_facets or {}), **facets})


def _without_web_hosts(source: str, lineage: Lineage) -> Lineage:
    """In a task that writes nothing, a GET may only have checked that a service is up."""
    if source not in (sources.HOOKS, sources.CHILDREN, sources.BEFORE_PAUSING):
        return lineage
    hosts = {d for d in lineage.inputs if d.platform in ("http", "https") and d.name == "/"}
    if not hosts:
        return lineage
    return lineage.with_datasets(lambda dataset: None if dataset in hosts else dataset)


def _most_exact_first(named: Mapping[str, Lineage]) -> dict[str, Lineage]:
    order = list(sources.SOURCES)
    names = sorted(named, key=lambda name: order.index(name) if name in order else 0)
    return {name: named[name] for name in names}
