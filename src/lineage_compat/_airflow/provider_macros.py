"""Our macros under the names of the provider's, which Airflow drops when the provider is off."""

from __future__ import annotations

import functools
import importlib
import json
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lineage_compat._airflow import dispatch
from lineage_compat._airflow.macros import MACROS
from lineage_compat._config.options import check_options

_PROVIDER = "airflow.providers.openlineage"
# The second is that of openlineage-airflow, which came before the provider.
_PLUGINS = ("OpenLineageProviderPlugin", "OpenLineagePlugin")
_AIRFLOWS_MACROS = {"airflow2": "airflow.macros", "airflow3": "airflow.sdk.execution_time.macros"}
_MODULES = (f"{_PROVIDER}.plugins.macros", "openlineage.airflow.macros")


# Airflow 3 loads its plugins again in each task, which has inherited all this.
@functools.cache
def stand_in_for_the_provider() -> None:
    """An Airflow plugin of the same name would keep the provider's own from loading.

    Airflow adds plugins' macros later on, so those of a provider that is on replace these.
    """
    package = dispatch.package_for(dispatch.airflow_version())
    if package is None:
        return
    macros = importlib.import_module(_AIRFLOWS_MACROS[package])
    for plugin in _PLUGINS:
        if plugin not in vars(macros):
            module = _module(f"{macros.__name__}.{plugin}".lower())
            sys.modules[module.__name__] = module
            setattr(macros, plugin, module)
    options, _complaints = check_options(dispatch.airflow_setting)
    if "openlineage" in map(str.lower, options.plugins):
        from lineage_compat._config.provider import replaces_provider

        if replaces_provider(options, dispatch.airflow_setting):
            _answer_for_imported_functions()


def _module(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module).update({macro.__name__: _with_any_signature(macro) for macro in MACROS})
    vars(module)["__getattr__"] = _newer_macro
    return module


def _with_any_signature(macro: Callable[..., str]) -> Callable[..., str]:
    """Early releases take a run's id or the task first, and the task instance last."""

    @functools.wraps(macro)
    def call(*args: Any, task_instance: Any = None, **_earlier: Any) -> str:
        return macro(*args[-1:]) if task_instance is None else macro(task_instance)

    return call


def _newer_macro(name: str) -> Any:
    """One that the installed provider has and we lack."""
    if name.startswith("lineage_"):
        try:
            return getattr(importlib.import_module(_MODULES[0]), name)
        except ImportError:
            pass
    raise AttributeError(name)


def _answer_for_imported_functions() -> None:
    """Older releases derive other ids than those that we send, so a child would have no parent.

    Templates are rendered before a task's first hook, so this can't wait for that.
    """
    from lineage_compat._safety import patching

    patches = [
        patching.Patch(module, macro.__name__, functools.partial(_ours, macro))
        for module in _MODULES
        for macro in MACROS
    ]
    # These are for what is emitted outside a task's own work, as in a callback.
    patches += [
        patching.Patch(f"{_PROVIDER}.api.core", "is_openlineage_active", _yes),
        patching.Patch(f"{_PROVIDER}.plugins.adapter", "OpenLineageAdapter.emit", _emit),
    ]
    patching.apply(patches)


def _ours(
    macro: Callable[..., str], _original: Any, _instance: None, args: Any, kwargs: Any
) -> str:
    return _with_any_signature(macro)(*args, **kwargs)


def _yes(*_call: Any) -> bool:
    return True


def _emit(original: Any, adapter: Any, args: Any, kwargs: Any) -> Any:
    """With no task's end left to carry the event, the provider's client sends it, masked."""
    from lineage_compat._integrations.activity import extracting, watched_attempt

    if watched_attempt() or extracting.get():
        return original(*args, **kwargs)
    from lineage_compat._extract.openlineage.provider_api import as_json, logged
    from lineage_compat._masking.masker import masker_for

    event = args[0] if args else kwargs.get("event")
    with logged("an OpenLineage event can't be sent"):
        from lineage_compat._sinks.openlineage.child_runs import whole
        from lineage_compat._sinks.openlineage.client import as_event

        masker = masker_for(check_options(dispatch.airflow_setting)[0])
        masked = masker.facets({"childEvents": json.loads(as_json(event))}) or {}
        document = whole(masked["childEvents"])
        # The provider puts the run's `conf` there. The task's own events have the rest.
        document["run"]["facets"].pop("airflow", None)
        adapter.get_or_create_openlineage_client().emit(as_event(document))
    return event
