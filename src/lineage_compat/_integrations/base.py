"""What an integration is, and how the calls that it watches are noted."""

from __future__ import annotations

import functools
import inspect
import itertools
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from lineage_compat._integrations import nesting
from lineage_compat._integrations.activity import (
    MAX_OTHER_NOTES,
    Activity,
    Call,
    Note,
    NotedCall,
    NoteReader,
    extracting,
    watched_attempt,
)
from lineage_compat._integrations.plain import (
    hashable,
    leaves,
    plain_copy,
    shape_of,
    weak_reference,
)
from lineage_compat._model.lineage import Lineage
from lineage_compat._safety import patching
from lineage_compat._safety.deadline import in_side_thread
from lineage_compat._safety.frames import hidden_from_warnings
from lineage_compat._safety.guard import caught, guarded
from lineage_compat._safety.patching import Patch

if TYPE_CHECKING:
    from lineage_compat._integrations.context import ExtractionContext, HookReader
    from lineage_compat._integrations.operator import OperatorView
    from lineage_compat._integrations.programs import ProgramReader

OperatorReader = Callable[["OperatorView", "ExtractionContext"], Lineage | None]

_MAX_PARAMETERS = 1_000
_FAILED: Any = object()


def _names_a_class_or_function(_owner: object, field: Any, targets: Any) -> None:
    if isinstance(targets, str):
        targets = [targets]
    for target in targets:
        if not isinstance(target, str) or target.count(":") != 1:
            raise ValueError(f"write {field.name} as 'dotted.module:Name', not {target!r}")


def _is_a_function(_owner: object, field: Any, function: Any) -> None:
    if not callable(function):
        raise TypeError(f"{field.name} takes a function, not {function!r}")


def _maps_classes_to_functions(owner: object, field: Any, readers: object) -> None:
    if not isinstance(readers, Mapping):
        raise TypeError(f"write {field.name} as {{'dotted.module:Name': function}}")
    _names_a_class_or_function(owner, field, readers)
    for read in readers.values():
        _is_a_function(owner, field, read)


@attrs.frozen
class Watch:
    """A function or a method whose calls give lineage. It is patched when the task imports it."""

    target: str = attrs.field(validator=_names_a_class_or_function)
    """`dotted.module:function` or `dotted.module:Class.method`."""
    note: Callable[[Call], Note | None] = attrs.field(validator=_is_a_function)
    """Runs in the task after each call, so it must be quick. If it returns a note, the watched
    calls and the hosts inside this call don't count. `{}` says that no data moved. With None, those
    inside do count."""
    read: NoteReader = attrs.field(validator=_is_a_function)
    """`read(note, context)` runs at the task's end, once for each different note."""


def without_data(*targets: str) -> list[Watch]:
    """Watches for functions that move no data, or none that another watch does not note.

    The hosts and the programs that they use then leave the task complete.
    """
    return [Watch(target, lambda _call: {}, lambda _note, _context: None) for target in targets]


@attrs.frozen(kw_only=True)
class Integration:
    """The operators and the calls of one provider or library.

    A class is named as `package:Class`. That matches the class wherever it is defined in that
    package, and its subclasses.
    """

    name: str
    operators: Mapping[str, OperatorReader] = attrs.field(
        factory=dict, validator=_maps_classes_to_functions
    )
    """For each class, `read(operator, context)`. It runs at the task's start and at its end."""
    watches: Sequence[Watch] = attrs.field(
        default=(),
        validator=attrs.validators.deep_iterable(attrs.validators.instance_of(Watch)),
    )
    hooks: Mapping[str, HookReader] = attrs.field(
        factory=dict, validator=_maps_classes_to_functions
    )
    """For a hook class whose connection does not say where its SQL runs: `read(note, context)`,
    which gives the `Database` of a call that `sql_watch` noted."""
    programs: Mapping[str, ProgramReader] = attrs.field(factory=dict)
    """For the name of a program that a task may start, `read(command, context)`."""
    libraries: Mapping[str, str] = attrs.field(factory=dict)
    """The versions that it knows of each module that it watches, as `{"pandas": ">=1.5,<4"}`.
    A task that uses another is incomplete. Write `module:attribute` if the version is not in
    `__version__`."""
    patches: Sequence[Patch] = ()
    """For what a `Watch` can't express. Such a patch notes a call with `record`."""
    openlineage_operators: Sequence[str] = attrs.field(
        default=(), validator=_names_a_class_or_function
    )
    """The operators, as `dotted.module:Class`, whose `get_openlineage_facets_on_complete` gives
    the answer of `operators` when a subclass calls it for us."""


@functools.cache
def patch_for(watch: Watch) -> Patch:
    module, _, attribute = watch.target.partition(":")
    return Patch(module, attribute, functools.partial(_watched_call, watch))


def apply_patches(patches: Iterable[Patch | Watch]) -> None:
    """Apply these too, as for a class that shows up only while the task runs."""
    patching.apply(patch_for(each) if isinstance(each, Watch) else each for each in patches)


def record(watch: Watch, call: Call) -> None:
    """Note a call as `watch` would. Outside a task's own work this does nothing. Never raises."""
    if activity := _activity_for(call.instance):
        with guarded(f"noting a call of {watch.target}"):
            _record(activity, watch, call)


def is_watching() -> bool:
    """Whether what this thread does is a task's own work, so that `record` would note it."""
    return watched_attempt() is not None and not in_side_thread()


def is_extracting() -> bool:
    """Whether this thread is working out lineage, so that what it does is not the task's work."""
    return extracting.get() is not None or in_side_thread()


def _activity_for(owner: object) -> Activity | None:
    """None inside another watched call of the same object, which stands for all that it does."""
    activity = watched_attempt()
    if activity is None or in_side_thread():
        return None
    outer = nesting.innermost.get()
    if outer is not None and outer.owner_id == id(owner) and outer.is_running:
        return None
    return activity


def _watched_call(watch: Watch, wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
    owner = wrapped if instance is None else instance
    activity = _activity_for(owner)
    if activity is None:
        return wrapped(*args, **kwargs)
    if inspect.iscoroutinefunction(wrapped):
        return _watched_coroutine(activity, watch, wrapped, instance, args, kwargs)
    this_call = nesting.OuterCall(id(owner))
    token = nesting.innermost.set(this_call)
    result = _FAILED
    try:
        result = wrapped(*args, **kwargs)
        return result
    finally:
        nesting.innermost.reset(token)
        _note_call(activity, watch, this_call, wrapped, instance, args, kwargs, result)


@hidden_from_warnings
async def _watched_coroutine(
    activity: Activity, watch: Watch, wrapped: Any, instance: Any, args: Any, kwargs: Any
) -> Any:
    # No owner: it may start other calls of the same object that run beside it.
    this_call = nesting.OuterCall()
    before = nesting.innermost.get()
    nesting.innermost.set(this_call)
    result = _FAILED
    try:
        result = await wrapped(*args, **kwargs)
        return result
    finally:
        # Not `reset`, which raises if the coroutine is closed from another context.
        nesting.innermost.set(before)
        _note_call(activity, watch, this_call, wrapped, instance, args, kwargs, result)


def _note_call(
    activity: Activity,
    watch: Watch,
    ended: nesting.OuterCall,
    wrapped: Any,
    instance: Any,
    args: Any,
    kwargs: Any,
    result: Any,
) -> None:
    ended.is_running = False
    with guarded(f"noting a call of {watch.target}"):
        name = watch.target.rpartition(":")[2].rpartition(".")[2]
        function = getattr(wrapped, "__func__", wrapped)
        if instance is not None and function is wrapped:
            # A method that is written in C is bound to its object, which the cache must not keep.
            function = getattr(type(instance), name)
        names = _parameter_names(function, is_method=instance is not None)
        arguments = {**dict(zip(names, args, strict=False)), **kwargs}
        failed = result is _FAILED
        call = Call(name, instance, arguments, failed, None if failed else result)
        has_note = _record(activity, watch, call)
        if not has_note and ended.inner_calls and not nesting.is_airflows_own():
            for key, noted in list(ended.inner_calls.items()):
                _add(activity, key, noted)
        ended.inner_calls.clear()


@functools.cache
def _parameter_names(function: Callable[..., Any], *, is_method: bool) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        # Many functions that are written in C have no signature.
        return []
    positional = itertools.takewhile(lambda p: p.kind is not p.VAR_POSITIONAL, parameters)
    names = [parameter.name for parameter in positional]
    return names[1:] if is_method else names


def _record(activity: Activity, watch: Watch, call: Call) -> bool:
    """Whether the call had a note."""
    read = watch.read
    with caught() as outcome:
        note = plain_copy(watch.note(call))
        if note is None:
            return False
        if not note:
            if not activity.has_watched_calls:
                activity.has_watched_calls = not nesting.is_airflows_own()
            return True
        key = _key(note)
    if outcome.error is not None:
        note = {"kind": type(outcome.error), "message": str(outcome.error)}
        key, read = (watch, note["kind"]), _raise_again
        # Its traceback holds the call's arguments, and this frame holds it in a cycle.
        outcome.error = None
    if not call.failed and (read, key) in activity.calls:
        activity.noted_at[read, key] = time.monotonic()
        return True
    if nesting.is_airflows_own():
        return True
    owner = "" if call.instance is None else f"{type(call.instance).__name__}."
    package = watch.target.partition(":")[0].partition(".")[0]
    noted = NotedCall(owner + call.name, note, read, weak_reference(call.instance), package)
    if not call.failed:
        _add(activity, (read, key), noted)
    elif ("sql" in note or "table" in note) and not nesting.covering_call():
        _record_failure(activity, noted, call)
    return True


def _add(activity: Activity, key: Hashable, noted: NotedCall) -> None:
    outer = nesting.covering_call()
    if outer is None:
        activity.add(key, noted)
    elif len(outer.inner_calls) <= MAX_OTHER_NOTES:
        outer.inner_calls.setdefault(key, noted)


def _key(note: dict[str, Any]) -> object:
    """Statements that differ in nothing but values have one lineage, and so one key."""
    sql = note.get("sql")
    if sql:
        texts = [sql] if isinstance(sql, str) else sql
        note = {**note, "sql": list(map(shape_of, texts))}
    return hashable(note)


def _raise_again(note: Note, _context: ExtractionContext) -> Lineage:
    """At the task's end, where an error becomes a problem."""
    raise ValueError(f"the call could not be noted ({note['kind'].__name__}: {note['message']})")


def _record_failure(activity: Activity, noted: NotedCall, call: Call) -> None:
    activity.last_failed = noted
    has_several = len(noted.sql) > 1 or ";" in "".join(noted.sql).strip("; \r\n")
    if has_several and call.arguments.get("autocommit"):
        activity.failed_halfway = True
    values = leaves([call.arguments.get("parameters"), call.arguments.get("rows")])
    scalars = (str(value) for value in values if isinstance(value, str | int | float))
    if len(activity.failed_parameters) > 10 * _MAX_PARAMETERS:
        # It is the latest failure that a task's error echoes.
        activity.failed_parameters.clear()
    activity.failed_parameters.update(itertools.islice(scalars, _MAX_PARAMETERS))
