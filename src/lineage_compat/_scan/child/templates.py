"""Rendering a task's templates for a made-up run."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import attrs
import jinja2

from lineage_compat._airflow.common import planning
from lineage_compat._integrations.plain import leaves
from lineage_compat._model.context import Run
from lineage_compat._safety import patching
from lineage_compat._safety.attributes import items, peek, text
from lineage_compat._safety.guard import caught
from lineage_compat._scan.airflow3_keys import NEEDING_A_DATE
from lineage_compat._scan.child import jinja
from lineage_compat._scan.child.stand_ins import (
    ALL_ARGUMENTS,
    NO_DEFAULT,
    STATE_IT,
    StandIns,
    patches,
    xcom,
)
from lineage_compat._scan.child.unknowns import Unknown, labelled, origins_in
from lineage_compat._scan.child.ways import Origin, current_way

CONF = Origin("the run's conf", "conf", STATE_IT)
_OF_EARLIER_RUNS = (
    *("prev_data_interval_start_success", "prev_data_interval_end_success"),
    *("prev_start_date_success", "prev_end_date_success", "prev_execution_date_success"),
)
_ONLY_IN_A_RUN = (
    *_OF_EARLIER_RUNS,
    *("run_id", "task_instance_key_str", "conf", "expanded_ti_count", "task_reschedule_count"),
    *("triggering_asset_events", "triggering_dataset_events", "inlet_events", "outlet_events"),
    *("partition_key", "partition_date", "task_state_store", "asset_state_store"),
)
_RUN_DATES = ("logical_date", "execution_date", "data_interval_start", "data_interval_end")
_NULL_DATES = frozenset(key for key in NEEDING_A_DATE if key.startswith("dag_run."))
_WHEN_LACKING: dict[str, Any] = {**dict.fromkeys(_NULL_DATES), "dag_run.conf": {}}
_GROUP_ARGUMENTS = "lineage_compat_group_arguments"
_IN_A_TEMPLATE = re.compile(r"\{[{%](.*?)[%}]\}", re.DOTALL)


@attrs.frozen
class Instance:
    """A task, or one instance of a mapped one."""

    task: Any
    map_index: int | None = None
    arguments: Mapping[str, Any] = attrs.field(factory=dict)
    """What its own expansion, or else its group's, gives it."""


def instances_of(task: Any) -> list[Instance]:
    """An XCom stands for one item, since its length is not known."""
    expansion = _own_expansion(task)
    group = peek(task, "task_group")
    while expansion is None and group is not None:
        expansion, group = peek(group, "_expand_input"), peek(group, "parent_group")
    if expansion is None:
        return [Instance(task)]
    given = expansion.value
    if isinstance(given, Mapping):
        combinations = itertools.product(*map(_members, given.values()))
        rows = (dict(zip(given, values, strict=True)) for values in combinations)
    else:
        rows = (dict(r) if isinstance(r, Mapping) else {ALL_ARGUMENTS: r} for r in _members(given))
    return [Instance(task, index, row) for index, row in enumerate(rows)]


def _own_expansion(task: object) -> Any:
    find = peek(task, "_get_specified_expand_input")
    return find() if find else None


def _members(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.items())
    # An XComArg or a group's argument is resolved with the templates.
    return [value] if hasattr(type(value), "resolve") else list(value)


class Renderer:
    """For the tasks of one DAG."""

    def __init__(self, dag: Any, macros: Any, stand_ins: StandIns) -> None:
        self.dag = dag
        self.keys: set[str] = set()
        """Those of Airflow's that the last task's templates used."""
        self.blanks = 0
        """How often they printed what is lacking, which is not always an error."""
        self._lacking: frozenset[str] = frozenset()
        self._macros = macros
        self._stand_ins = stand_ins
        self._own_keys = set(peek(dag, "user_defined_macros") or ())
        self._environment = self._new_environment()

    def render(
        self, instance: Instance, run: Run, lacking: frozenset[str] = frozenset()
    ) -> tuple[Any, str | None]:
        """A copy of the operator, rendered as far as possible, and the error."""
        operator = task = instance.task
        self.keys, self.blanks, self._lacking = set(), 0, lacking
        context: dict[str, Any] = {}
        with caught() as outcome:
            if _own_expansion(task) is not None:
                operator = task.unmap(_unmap_arguments(instance))
            operator = operator.prepare_for_execution()
            context = self._context(operator, instance, run)
            operator.render_template_fields(context, self._environment)
        declared = _words_in_templates([*items(task, "inlets"), *items(task, "outlets")])
        self.blanks += len(declared & lacking)
        self.keys |= declared
        self.keys = {key for key in self.keys if key.partition(".")[0] in context}
        if outcome.error is None:
            return operator, None
        return operator, labelled(f"{type(outcome.error).__name__}: {outcome.error}")

    def _new_environment(self) -> Any:
        environment = self.dag.get_template_env()
        renderer = self

        class NotingContext(environment.context_class):  # type: ignore[name-defined,misc]
            def resolve_or_missing(self, key: str) -> Any:
                renderer.keys.add(key)
                return super().resolve_or_missing(key)

        environment.context_class = NotingContext
        environment.finalize = environment.finalize or self._printed
        # A template is rendered for each way and for a second date, and compiling costs most.
        environment.from_string = functools.lru_cache(64)(environment.from_string)
        jinja.prepare(environment)
        return environment

    def _printed(self, value: Any) -> Any:
        is_undefined = isinstance(value, jinja2.Undefined) and value._undefined_name
        if is_undefined or (value is None and self._lacking & _NULL_DATES):
            self.blanks += 1
        return value

    def _context(self, operator: Any, instance: Instance, run: Run) -> dict[str, Any]:
        dates = _dates(run)
        conf = Unknown(CONF)
        of_run = {name: dates[name] for name in _RUN_DATES}
        of_run["run_after"] = dates["data_interval_end"]
        dag_run = self._noting("dag_run", conf=conf, dag_id=run.dag_id, **of_run)
        task_instance = self._noting(
            "ti",
            task=operator,
            dag_id=run.dag_id,
            task_id=operator.task_id,
            map_index=-1 if instance.map_index is None else instance.map_index,
            execution_date=dates["logical_date"],
            logical_date=dates["logical_date"],
            dag_run=dag_run,
            xcom_pull=_xcom_pull,
        )
        variable = self._stand_ins.variable
        context = {
            **{name: _of_the_run(name) for name in _ONLY_IN_A_RUN},
            **dates,
            **dict.fromkeys(("ti", "task_instance"), task_instance),
            "dag": self.dag,
            "dag_run": dag_run,
            "task": operator,
            "inlets": operator.inlets,
            "outlets": operator.outlets,
            "macros": self._macros,
            "params": _params(self.dag, operator),
            "test_mode": False,
            "conn": _Accessor(self._stand_ins.connection),
            "var": {
                "value": _Accessor(variable),
                "json": _Accessor(functools.partial(variable, deserialize_json=True)),
            },
            _GROUP_ARGUMENTS: instance.arguments,
        }
        # A DAG may define a key itself, to replace one that Airflow 3 has removed.
        absent = self._own_keys | self._lacking
        return {key: value for key, value in context.items() if key not in absent}

    def _noting(self, name: str, **attributes: Any) -> Any:
        def read(attribute: str, _default: object = None) -> Any:
            key = f"{name}.{attribute}"
            self.keys.add(key)
            if key in self._lacking:
                return _WHEN_LACKING.get(key, self._environment.undefined(name=key))
            if attribute in attributes:
                return attributes[attribute]
            return _of_the_run(key)

        return _Accessor(read)


class _Accessor:
    def __init__(self, read: Callable[..., Any]) -> None:
        self._read = read

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._read(name)

    def __getitem__(self, name: str) -> Any:
        return self._read(name)

    def get(self, name: str, default: Any = NO_DEFAULT, **named: Any) -> Any:
        return self._read(name, next(iter(named.values()), default))


@functools.cache
def _of_the_run(name: str) -> Unknown:
    return Unknown(Origin(f"the run's {name}", name, STATE_IT))


def _xcom_pull(task_ids: object = "another task", *_: object, **named: object) -> Any:
    return xcom(task_ids)[str(named.get("key", "return_value"))]


@functools.lru_cache(maxsize=64)
def _dates_of(logical: Any, start: Any, end: Any) -> dict[str, Any]:
    import pendulum

    date, start, end = map(pendulum.instance, (logical, start, end))
    # Where a schedule has no interval, those of a daily one at least differ as a run's do.
    step = timedelta(seconds=end.timestamp() - start.timestamp()) or timedelta(days=1)
    days = {"": date, "yesterday_": date - timedelta(1), "tomorrow_": date + timedelta(1)}
    days.update(prev_=date - step, next_=date + step)
    return {
        **{f"{name}ds": day.strftime("%Y-%m-%d") for name, day in days.items()},
        **{f"{name}ds_nodash": day.strftime("%Y%m%d") for name, day in days.items()},
        "ts": date.isoformat(),
        "ts_nodash": date.strftime("%Y%m%dT%H%M%S"),
        "ts_nodash_with_tz": date.isoformat().replace("-", "").replace(":", ""),
        "logical_date": date,
        "execution_date": date,
        "prev_execution_date": days["prev_"],
        "next_execution_date": days["next_"],
        "data_interval_start": start,
        "data_interval_end": end,
    }


def _dates(run: Run) -> dict[str, Any]:
    """With those that Airflow 3 has removed, so that such a task still shows its lineage."""
    return _dates_of(run.logical_date, run.data_interval_start, run.data_interval_end)


def _params(dag: object, operator: object) -> dict[str, Any]:
    """Their defaults. Whoever triggers the run gives those of the DAG's that have none."""
    values: dict[str, Any] = {}
    for owner in (dag, operator):
        params = peek(owner, "params") or {}
        for name in params:
            param = params.get_param(name) if hasattr(params, "get_param") else params[name]
            value = getattr(param, "value", param)
            is_open = value is None and (owner is dag or isinstance(values.get(name), Unknown))
            if is_open or type(value).__name__ == "ArgNotSet":
                value = Unknown(Origin(f"the param {name}", f"params.{name}", "Give it a default."))
            values[name] = value
    return values


def _unmap_arguments(instance: Instance) -> dict[str, Any]:
    arguments = dict(instance.arguments)
    if peek(instance.task, "op_kwargs_expand_input") is not None:
        arguments.pop(ALL_ARGUMENTS, None)
        return {"op_kwargs": arguments}
    # Either may replace anything that `partial` or `default_args` gave.
    for name in (ALL_ARGUMENTS, "params"):
        value = arguments.get(name)
        if hasattr(type(value), "iter_references"):
            value = arguments[name].resolve({})
        if isinstance(value, Unknown):
            del arguments[name]
            current_way().lose_sight(origins_in(value)[0])
    return arguments


def with_plugins_unseen(macros: Any, deciding: Sequence[Origin]) -> Any:
    """Airflow imports its plugins only once, so a branch in them was taken only one way."""

    def read(name: str) -> Any:
        value = getattr(macros, name)
        is_a_plugins = "macros." in getattr(value, "__name__", "")
        if is_a_plugins:
            for origin in deciding:
                current_way().lose_sight(origin)
        return value

    return _Accessor(read) if deciding else macros


def _words_in_templates(declared: list[Any]) -> set[str]:
    """Airflow does not render inlets and outlets, and we do."""
    texts = [text(item, "uri", "url", "name") or item for item in declared]
    written = " ".join(leaf for leaf in leaves(texts) if isinstance(leaf, str))
    return set(re.findall(r"(?<![\w.])\w+", " ".join(_IN_A_TEMPLATE.findall(written))))


def apply_patches() -> None:
    patching.apply(
        [
            *patches(planning.RESOLVE_GROUP_ARGUMENT, _resolve_group_argument),
            *patches(planning.RESOLVE_PARAM, _resolve_param),
        ]
    )


def _resolve_group_argument(_original: Any, argument: Any, args: Any, kwargs: Any) -> Any:
    context = args[0] if args else kwargs["context"]
    value = context[_GROUP_ARGUMENTS].get(argument._key, xcom("another task")[argument._key])
    return value.resolve(context) if hasattr(type(value), "iter_references") else value


def _resolve_param(original: Any, _param: Any, args: Any, kwargs: Any) -> Any:
    """An argument of a `@dag` function has its default, like any other param."""
    context = args[0] if args else kwargs["context"]
    return original({**context, "dag_run": SimpleNamespace(conf={})})
