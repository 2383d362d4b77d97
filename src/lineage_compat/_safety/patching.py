"""Patches to other people's code, described as data: applied once, and reversible."""

from __future__ import annotations

import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

import attrs
import wrapt

from lineage_compat._safety.frames import hidden_from_warnings, is_users_file
from lineage_compat._safety.guard import guarded, log
from lineage_compat._safety.in_place import can_redirect, redirect

Wrapper = Callable[[Callable[..., Any], Any, tuple[Any, ...], dict[str, Any]], Any]


@attrs.frozen(cache_hash=True)
class Patch:
    """Wraps one function or method of another package, once somebody imports its module.

    `wrapper(original, instance, args, kwargs)` runs in its place, and returns what
    `original(*args, **kwargs)` does. For a method, `original` is bound to `instance`. For a
    function, `instance` is None. A function that the installed version lacks is skipped. Names
    that were bound earlier, as by `from pandas import read_csv`, reach the wrapper too.
    """

    module: str
    attribute: str
    """A function's name, or `Class.method`. A property counts as a method with no arguments."""
    wrapper: Callable[..., Any]
    makes_method: bool = attrs.field(default=False, kw_only=True)
    """For a method in a hot loop. `wrapper(original)` then gives the function that takes its
    place, which saves a call."""


_IMMUTABLE_TYPE = 1 << 8

_wanted: set[Patch] = set()
_awaiting_import: set[Patch] = set()
_undo: dict[Patch, Callable[[], None]] = {}


def apply(patches: Iterable[Patch]) -> None:
    """Patch each module now if it is loaded, or else when someone imports it. Imports nothing."""
    for patch in patches:
        if patch in _wanted:
            continue
        _wanted.add(patch)
        if patch not in _awaiting_import:
            _awaiting_import.add(patch)
            hook = functools.partial(_on_import, patch, was_loaded=patch.module in sys.modules)
            wrapt.register_post_import_hook(hook, patch.module)


def undo_all() -> None:
    """Put back every original."""
    _wanted.clear()
    while _undo:
        _undo.popitem()[1]()


def applied() -> list[Patch]:
    return list(_undo)


def _on_import(patch: Patch, module: ModuleType, *, was_loaded: bool) -> None:
    _awaiting_import.discard(patch)
    # An error here would break the user's import.
    with guarded(f"patching {patch.module}"):
        if patch in _wanted:
            _wrap(patch, module, was_loaded)


def _wrap(patch: Patch, module: ModuleType, was_loaded: bool) -> None:
    class_name, _, name = patch.attribute.rpartition(".")
    # vars(), because a module's __getattr__ warns of deprecated names and imports their new homes.
    owner: Any = vars(module).get(class_name) if class_name else module
    original: Any = inspect.getattr_static(owner, name, None)
    # `inspect` doesn't know the functions that nanobind makes, such as DuckDB's.
    is_function = inspect.isroutine(original) or type(original).__name__ == "nb_func"
    if owner is None or not (is_function or isinstance(original, property)):
        log.debug("lineage-compat: this %s has no %s to patch", patch.module, patch.attribute)
        return
    wrapper = hidden_from_warnings(patch.wrapper)
    if not class_name and can_redirect(original) and _is_part_of(patch.module, original):
        _undo[patch] = redirect(original, wrapper)
        return
    if patch.makes_method:
        replacement: Any = functools.wraps(original)(hidden_from_warnings(wrapper(original)))
    else:
        replacement = _replacement(original, wrapper, bool(class_name))
    if class_name:
        if inspect.ismethoddescriptor(original) and isinstance(replacement, FunctionType):
            # A method that is written in C has no module, and pickle needs one.
            replacement.__module__ = patch.module
        if name in vars(owner):
            set_method(owner, name, replacement)
            _undo[patch] = lambda: set_method(owner, name, original)
        elif not owner.__flags__ & _IMMUTABLE_TYPE:
            setattr(owner, name, replacement)
            _undo[patch] = lambda: delattr(owner, name)
        return
    # This is where pickle will look for it.
    replacement.__module__, replacement.__qualname__ = patch.module, name
    places = [(vars(module), name)]
    if was_loaded and not isinstance(original, FunctionType):
        places += _other_names(original, name)
    _bind(places, replacement)
    _undo[patch] = functools.partial(_bind, places, original)


def set_method(owner: type, name: str, method: object) -> None:
    """Also on a class that is written in C, where a subclass or a proxy would change types."""
    if not owner.__flags__ & _IMMUTABLE_TYPE:
        setattr(owner, name, method)
        return
    import ctypes

    (methods,) = gc.get_referents(vars(owner))
    clear_caches = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))
    # The interpreter's caches borrow the old method, so it must live until they are cleared.
    _old, methods[name] = methods[name], method
    clear_caches(owner)


def _is_part_of(module: str, function: FunctionType) -> bool:
    """A function that a module only imports from another package is patched for it alone."""
    return f"{function.__module__}.".startswith(f"{module}.")


def _other_names(function: Any, name: str) -> list[tuple[dict[str, Any], str]]:
    """Where modules have imported a function that is written in C, and so can't be changed."""
    places = []
    for module_name, module in list(sys.modules.items()):
        # Pickle finds the original in its own module.
        if module_name == function.__module__ or not issubclass(type(module), ModuleType):
            continue
        # Asking a lazy module for any attribute would load it.
        names = object.__getattribute__(module, "__dict__")
        if is_users_file(names.get("__file__") or ""):
            places += [(names, alias) for alias, value in list(names.items()) if value is function]
        elif names.get(name) is function:
            places.append((names, name))
    return places


def _bind(places: list[tuple[dict[str, Any], str]], value: object) -> None:
    for names, name in places:
        names[name] = value


def _replacement(original: Any, wrapper: Wrapper, is_method: bool) -> Any:
    """A plain function. wrapt's proxies can't be pickled or copied, as tasks do with methods."""
    if isinstance(original, property):
        return original.getter(_replacement(original.fget, wrapper, is_method=True))
    is_class_method = isinstance(original, classmethod)

    @hidden_from_warnings
    def function(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, None, args, kwargs)

    @hidden_from_warnings
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_class_method:
            return wrapper(original.__get__(None, self), self, args, kwargs)
        # Without the type, a method that is written in C crashes some releases of Python.
        return wrapper(original.__get__(self, type(self)), self, args, kwargs)

    plain = getattr(original, "__func__", original)

    def described(replacement: Any) -> Any:
        # Libraries ask `iscoroutinefunction` before they decide how to call.
        if inspect.iscoroutinefunction(plain):
            replacement = _as_coroutine_function(replacement)
        return functools.wraps(plain)(replacement)

    if isinstance(original, staticmethod):
        return staticmethod(described(function))
    if is_class_method:
        return classmethod(described(method))
    return described(method if is_method else function)


def _as_coroutine_function(function: Callable[..., Any]) -> Callable[..., Any]:
    @hidden_from_warnings
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    return awaited
