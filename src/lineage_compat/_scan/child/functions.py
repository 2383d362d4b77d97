"""Python's own functions that would turn what only a run knows into a likely value."""

from __future__ import annotations

import functools
import random
import sys
import time
from collections.abc import Callable
from datetime import date, datetime, timezone
from pathlib import PurePath
from typing import Any

from lineage_compat._model.markers import has_marker
from lineage_compat._safety import patching
from lineage_compat._safety.frames import caller_frame, stack
from lineage_compat._scan.child import callers
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.child.stand_ins import STATE_IT, patches
from lineage_compat._scan.child.unknowns import (
    Unknown,
    made_from,
    origins_in,
    plain,
    some_number,
    unknowns_in,
)
from lineage_compat._scan.child.ways import Origin, current_way

_RANDOM = Origin("a random value", "random", STATE_IT)
_WORKER = Origin("the worker's name or user", "worker", STATE_IT)


def _of(module: str, *names: str) -> list[tuple[str, str]]:
    return [(module, name) for name in names]


_TEXT_PARSERS = [("json", "loads"), ("yaml", "load"), ("ast", "literal_eval")]
_DATE_PARSERS = [
    ("_strptime", "_strptime_datetime"),
    ("dateutil.parser._parser", "parse"),
    ("pendulum.parser", "parse"),
]
_TAKING_APART = [
    *_of("re", "match", "fullmatch", "search", "findall", "split", "sub"),
    *_of("urllib.parse", "urlparse", "urlsplit"),
    *_of("posixpath", "dirname", "split", "splitext"),
]
_ENCODING = [
    *_of("hashlib", "md5", "sha1", "sha256"),
    *_of("base64", "b64encode", "b64decode", "urlsafe_b64encode"),
    ("zlib", "crc32"),
    ("uuid", "uuid5"),
]
_RANDOM_TEXTS = [*_of("uuid", "uuid1", "uuid4"), ("secrets", "token_hex")]
_RANDOM_PICKS = _of("random", "random", "randint", "randrange", "choice", "choices", "sample")
_OF_THE_WORKER = [
    *_of("socket", "gethostname", "getfqdn"),
    ("getpass", "getuser"),
    ("platform", "node"),
]
_LOOKING_FOR_FILES = [*_of("genericpath", "exists", "isfile", "isdir"), ("pathlib", "Path.stat")]
_FILE_EVENTS = frozenset(["open", "os.listdir", "os.scandir", "glob.glob", "pathlib.Path.glob"])


def apply_patches(places: Places, now: datetime) -> None:
    def unknown(origin: Origin, original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
        return Unknown(origin) if places.wrote(caller_frame()) else original(*args, **kwargs)

    def pick(original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
        """The result keeps its type, and differs from way to way."""
        if places.wrote(caller_frame()):
            random.seed(some_number(Unknown(_RANDOM)))
        return original(*args, **kwargs)

    patching.apply(
        [
            *patches(_TEXT_PARSERS, _parse_text),
            *patches(_DATE_PARSERS, _parse_date),
            *patches(_TAKING_APART, _take_apart),
            *patches(_ENCODING, _encode),
            *patches(_RANDOM_TEXTS, functools.partial(unknown, _RANDOM)),
            *patches(_OF_THE_WORKER, functools.partial(unknown, _WORKER)),
            *patches(_RANDOM_PICKS, pick),
        ]
    )
    _parse_iso_dates(date)
    _parse_iso_dates(datetime)
    _watch_paths(places)
    _stop_the_clock(places, now.timestamp())


def _parse_text(original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
    return args[0] if args and isinstance(args[0], Unknown) else original(*args, **kwargs)


def _parse_date(original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
    # Airflow's macros have made a plain text of it by now.
    origins = origins_in(" ".join(plain(text) for text in args[:2] if isinstance(text, str)))
    if not origins:
        return original(*args, **kwargs)
    day = _some_day(origins[0])
    # Only `strptime` has a class, and then the text and its format.
    if isinstance(args[0], type):
        return original(args[0], day.strftime(args[2]), args[2])
    return original(day.isoformat(), *args[1:], **kwargs)


def _parse_iso_dates(kind: type) -> None:
    original = vars(kind)["fromisoformat"]

    def parse(cls: type, text: Any) -> Any:
        origins = origins_in(plain(text)) if isinstance(text, str) else []
        return original(cls, f"{_some_day(origins[0]):%Y-%m-%d}" if origins else text)

    patching.set_method(kind, "fromisoformat", classmethod(parse))


def _some_day(origin: Origin) -> datetime:
    number = some_number(Unknown(origin))
    return datetime(2020 + 5 * number, 1 + number, 1 + number)


def _take_apart(original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
    """The text comes after a pattern and a replacement, and before any flags."""
    text = next((each for each in reversed(args) if isinstance(each, str)), None)
    if isinstance(text, Unknown) and callers.is_authors(caller_frame()):
        return made_from(text, original.__name__, args)
    result = original(*args, **kwargs)
    if result is None and callers.is_authors(caller_frame()):
        # The pattern may match a joined text once that has its real value.
        for unknown in unknowns_in(text or ""):
            return made_from(unknown, original.__name__, args[0])
    return result


def _encode(original: Any, _owner: Any, args: Any, kwargs: Any) -> Any:
    if args and isinstance(args[-1], str | bytes) and callers.is_authors(caller_frame()):
        for origin in origins_in(repr(args[-1])):
            return made_from(Unknown(origin), original.__name__, args)
    return original(*args, **kwargs)


def _watch_paths(places: Places) -> None:
    """No path with a marker in it exists, and the code may then go on without the file."""

    def note(path: object) -> None:
        if not isinstance(path, str | PurePath) or not has_marker(str(path)):
            return
        if places.wrote(callers.calling_python()):
            for origin in origins_in(str(path)):
                current_way().lose_sight(origin)

    def look(original: Any, path: Any, args: Any, kwargs: Any) -> Any:
        note(args[0] if args else path)
        return original(*args, **kwargs)

    patching.apply(patches(_LOOKING_FOR_FILES, look))
    sys.addaudithook(lambda event, given: note(given[0]) if event in _FILE_EVENTS else None)


def _stop_the_clock(places: Places, moment: float) -> None:
    """For DAG code it is the time of the made-up run, so that two scans are equal."""

    def stop(kind: type, name: str, stopped: Callable[..., Any]) -> None:
        original = vars(kind)[name]

        def read(cls: type, *args: Any, **kwargs: Any) -> Any:
            # Most ask through pendulum or Airflow.
            asking = next(filter(callers.is_authors, stack()), None)
            if asking is not None and places.wrote(asking):
                return stopped(cls, *args, **kwargs)
            return original(cls, *args, **kwargs)

        patching.set_method(kind, name, classmethod(read))

    def seconds(original: Any, _owner: Any, _args: Any, _kwargs: Any) -> Any:
        return moment if places.wrote(caller_frame()) else original()

    def text(original: Any, _owner: Any, args: Any, _kwargs: Any) -> Any:
        if len(args) == 1 and places.wrote(caller_frame()):
            return original(args[0], time.localtime(moment))
        return original(*args)

    in_utc = datetime.fromtimestamp(moment, timezone.utc)
    stop(datetime, "now", lambda cls, tz=None: cls.fromtimestamp(moment, tz))
    stop(datetime, "utcnow", lambda cls: cls(*in_utc.timetuple()[:6]))
    stop(date, "today", lambda cls: cls.fromtimestamp(moment))
    patching.apply(
        [*patches(_of("time", "time"), seconds), *patches(_of("time", "strftime"), text)]
    )
