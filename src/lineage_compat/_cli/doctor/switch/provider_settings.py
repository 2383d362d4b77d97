"""Each `[openlineage]` setting of the provider's, and what becomes of it."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator

from lineage_compat._cli.doctor.checks import Check, fault
from lineage_compat._config.context import SetupContext
from lineage_compat._config.packages import version_of
from lineage_compat._config.provider import PROVIDER, has_transport, is_true
from lineage_compat._config.sources import Settings
from lineage_compat._safety.guard import caught
from lineage_compat._sinks.openlineage.config import OpenLineageOptions
from lineage_compat._sinks.openlineage.policy import Policy

FULL_TASK_INFO = "events carry only some of an operator's attributes, since any may hold a secret"
ADD_A_FACET = "Send those that you need with [openlineage] custom_run_facets, and remove this."

_SECTION = "openlineage"
_OLDER_PACKAGE = "openlineage-airflow"
_FOR_SPARK = ("spark_inject_parent_job_info", "spark_inject_transport_info")
CARRIED_OVER = (
    *("config_conn_id", "config_path", "custom_run_facets", "disable_source_code", "disabled"),
    *("disabled_for_operators", "emission_policy", "extractors", "namespace", "selective_enable"),
    *("transport", *_FOR_SPARK),
)
# Each with its default, and what follows where it has another value.
NOT_READ = {
    "dag_state_change_process_pool_size": ("1", "a scheduler sends from one thread"),
    "debug_mode": ("false", "no `debug` facet is sent"),
    "execute_in_thread": ("false", "a task is never forked to send its events"),
    "execution_timeout": ("10", "the limits are [lineage_compat] extraction_timeout and timeout"),
    "include_full_task_info": ("false", FULL_TASK_INFO),
}
_CARRIED_VARIABLES = (
    *("OPENLINEAGE_AIRFLOW_DISABLE_SOURCE_CODE", "OPENLINEAGE_API_KEY", "OPENLINEAGE_CLIENT"),
    *("OPENLINEAGE_CONFIG", "OPENLINEAGE_ENDPOINT", "OPENLINEAGE_EXTRACTOR", "OPENLINEAGE_URL"),
    *("OPENLINEAGE_NAMESPACE", "OPENLINEAGE__"),
)


def check(context: SetupContext, settings: Settings, is_before: bool) -> Iterator[Check]:
    defaults = {key: default for key, (default, _) in NOT_READ.items()} | providers_defaults()
    # Airflow writes every default into a new airflow.cfg.
    changed = [
        key
        for key in dict.fromkeys([*CARRIED_OVER, *defaults])
        if _plain(context.setting(_SECTION, key)) not in ("false", "", _plain(defaults.get(key)))
    ]
    kept = [f"[{_SECTION}] {key}" for key in changed if key in CARRIED_OVER and key != "disabled"]
    kept += sorted(name for name in os.environ if name.startswith(_CARRIED_VARIABLES))
    if version_of(PROVIDER) is None:
        for key in filter(changed.__contains__, _FOR_SPARK):
            kept.remove(f"[{_SECTION}] {key}")
            text = f"[{_SECTION}] {key} does nothing without the provider's code"
            yield fault("setting", text, f"Install {PROVIDER}, with [{_SECTION}] disabled = true.")
    if kept:
        yield Check("carried over", ", ".join(kept))
    for key in changed:
        if key not in CARRIED_OVER:
            yield _not_read(key, settings.keys(_SECTION).get(key))
    yield from _check_policy(context, is_before)
    if is_before and any(
        is_true(context.setting("metrics", f"{k}_on")) for k in ("statsd", "otel")
    ):
        yield Check("metrics", "the provider's `ol.*` metrics stop. Ours are `lineage_compat.*`")


def _plain(value: str | None) -> str:
    plain = (value or "").strip().lower()
    if plain in ("f", "0"):
        return "false"
    return "" if plain in ("{}", "[]") else plain


def providers_defaults() -> dict[str, str]:
    """By the installed provider's own list, which may be longer than ours."""
    if version_of(PROVIDER) is not None:
        with caught():
            module = importlib.import_module("airflow.providers.openlineage.get_provider_info")
            options = module.get_provider_info()["config"][_SECTION]["options"]
            return {key: option["default"] or "" for key, option in options.items()}
    return {}


def _not_read(key: str, origin: str | None) -> Check:
    setting = f"[{_SECTION}] {key}, in {origin}," if origin else f"[{_SECTION}] {key}"
    if key not in NOT_READ:
        fix = "See the provider's manual for what you would lose, and then remove it."
        return fault("setting", f"{setting} is newer than lineage-compat, and is not read", fix)
    text = f"{setting} is not read: {NOT_READ[key][1]}"
    return fault("setting", text, ADD_A_FACET) if FULL_TASK_INFO in text else Check("setting", text)


def _check_policy(context: SetupContext, is_before: bool) -> Iterator[Check]:
    try:
        options = context.read_options(OpenLineageOptions)
        Policy(options)
    except ValueError as error:
        # Where the plugin is listed, its own setup says this.
        if is_before and "openlineage" not in map(str.lower, context.options.plugins):
            yield fault("setting", f"the openlineage plugin would not start: {error}", None)
        return
    if any(rule["controls"].get("include_full_task_info") for rule in options.emission_policy):
        text = f"include_full_task_info, in [{_SECTION}] emission_policy, is not read"
        yield fault("setting", f"{text}: {FULL_TASK_INFO}", ADD_A_FACET)


def check_older_tools(context: SetupContext) -> Iterator[Check]:
    """Neither `[openlineage] disabled` nor `[datahub] enabled` stops these."""
    plugins = set(map(str.lower, context.options.plugins))
    backend = (context.setting("lineage", "backend") or "").strip()
    for plugin in ("openlineage", "datahub"):
        if backend.startswith(plugin):
            text = f"[lineage] backend = {backend} sends lineage too"
            yield _sends_too(text, "Remove that setting.", plugin in plugins)
    is_off = is_true(os.getenv("OPENLINEAGE_DISABLED")) or version_of(PROVIDER) is not None
    if version_of(_OLDER_PACKAGE) and has_transport(context.setting) and not is_off:
        text = (
            f"{_OLDER_PACKAGE} sends events too, and OPENLINEAGE_DISABLED would stop ours as well"
        )
        yield _sends_too(text, f"Uninstall {_OLDER_PACKAGE}.", "openlineage" in plugins)


def _sends_too(text: str, fix: str, is_switched: bool) -> Check:
    return (
        fault("setting", text, fix)
        if is_switched
        else Check("setting", f"{text}. To switch: {fix}")
    )
