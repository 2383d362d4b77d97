"""`lineage-compat events`."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterable, Iterator

import attrs

from lineage_compat._cli import arguments as shared
from lineage_compat._cli.open_store import open_store
from lineage_compat._cli.output import (
    Progress,
    UsageError,
    clock,
    counted,
    print_json,
    printable,
    task_name,
    warn,
)
from lineage_compat._config.sources import SettingsError
from lineage_compat._model.events import Event, State, TaskEvent
from lineage_compat._store import search
from lineage_compat._store.entries import Entry
from lineage_compat._store.errors import DamagedIndex, NotFound
from lineage_compat._store.filters import Filter
from lineage_compat._store.names import lineage_today
from lineage_compat._store.store import Store
from lineage_compat._store.times import Period

DESCRIPTION = """\
List stored events, oldest first, or send them to a plugin again with their first ids.
The status is 1 if no event matches, or the plugin did not take them all."""

EXAMPLES = """\
  lineage-compat events --dag sales --state failed --since 7d
  lineage-compat events --dataset orders --last 10
  lineage-compat events --json | jq .lineage.problems
  lineage-compat events --since 2025-03-01 --send-to openlineage"""

_AIRFLOWS_WORDS = {"success": "succeeded", "running": "started"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_patterns(parser, "--dag", "of these DAGs")
    shared.add_patterns(parser, "--task", "of these tasks")
    add("--run", dest="run_id", type=str.strip, metavar="RUN_ID", help="of this run")
    add("--state", type=_states, action="extend", default=[], help=", ".join(State))
    add("--type", type=str.lower, choices=("task", "dag"), help="only tasks' or only DAGs' events")
    add("--dataset", type=str.strip, metavar="NAME", help="that read or write this dataset")
    add("--since", type=shared.moment, metavar="WHEN", help="a date or time (UTC), or an age: 7d")
    add("--until", type=shared.moment, metavar="WHEN", help="before this date, time or age")
    shared.add_logical_date(parser)
    add("--last", "--limit", type=shared.count, metavar="N", help="only the latest N")
    plugins = "a built-in name, an entry point's name or module:attribute"
    add("--send-to", type=str.strip, metavar="PLUGIN", help=plugins)
    shared.add_directory(parser)
    add("--json", action="store_true", help="print each event as one line of JSON")


def run(arguments: argparse.Namespace) -> int:
    has_begun = False
    try:
        with open_store(arguments.directory) as store:
            if arguments.send_to is not None:
                total = sum(1 for _ in _chosen(store, arguments))
                if total:
                    chosen = itertools.islice(_chosen(store, arguments), total)
                    return _send(store.events(chosen), total, arguments)
            for event in store.events(_chosen(store, arguments)):
                has_begun = True
                print(event.to_json() if arguments.json else printable(_line(event)))
    except DamagedIndex as error:
        # To start again would print some events twice.
        raise (UsageError(str(error)) if has_begun else error) from None
    if not has_begun:
        raise NotFound(f"no event in {store.name} matches. Try fewer filters.")
    return 0


def _states(text: str) -> list[State]:
    try:
        return [State(_AIRFLOWS_WORDS.get(word, word)) for word in shared.items(text.lower())]
    except ValueError:
        raise argparse.ArgumentTypeError(f"write one of {', '.join(State)}") from None


def _chosen(store: Store, arguments: argparse.Namespace) -> Iterable[Entry]:
    where = Filter(
        dates=arguments.logical_date,
        since=arguments.since,
        until=arguments.until,
        run_id=arguments.run_id,
        states=tuple(arguments.state),
    )
    keys = None
    if arguments.dataset:
        users = store.users_by_name(search.unquoted(arguments.dataset))
        if not users:
            return []
        keys = [user.key for user in users]
        starts, ends = zip(*(user.period for user in users), strict=True)
        where = where.during(Period(min(starts), max(ends)))
    if arguments.dag or arguments.task or arguments.type:
        dags, tasks = shared.matcher(arguments.dag), shared.matcher(arguments.task)
        keys = [
            key
            for key in keys or store.tasks()
            if dags(key.dag_id)
            and tasks(key.task_id or None)
            and arguments.type in (None, "task" if key.task_id else "dag")
        ]
    entries = store.entries(where, keys, latest_first=bool(arguments.last))
    if arguments.dataset:
        entries = _touching(store, entries, arguments.dataset)
    if arguments.last:
        return list(itertools.islice(entries, min(arguments.last, sys.maxsize)))[::-1]
    return entries


def _touching(store: Store, entries: Iterable[Entry], typed: str) -> Iterator[Entry]:
    for entry, event in store.with_events(entries):
        if isinstance(event, TaskEvent):
            lineage = lineage_today(event, store.options)
            if search.matching(lineage.inputs + lineage.outputs, typed):
                yield entry


def _line(event: Event) -> str:
    subject, facts = event.run.dag_id, [f"run {event.run.run_id}"]
    if isinstance(event, TaskEvent):
        task, lineage = event.task, event.lineage
        subject = task_name(task)
        facts.append(f"try {task.try_number}")
        known = f"{len(lineage.inputs)} in, {len(lineage.outputs)} out"
        facts.append("datasets unknown" if lineage.unknown else known)
        if lineage.problems:
            facts.append(counted(len(lineage.problems), "problem"))
    return f"{clock(event.time)}  {event.state.value:9}  {subject}  {', '.join(facts)}"


def _send(events: Iterable[Event], total: int, arguments: argparse.Namespace) -> int:
    # Listing events needs none of these.
    from lineage_compat._airflow.dispatch import setup_context
    from lineage_compat._delivery.drain import resend
    from lineage_compat._plugins.loading import PluginError

    progress = Progress()
    try:
        # Airflow logs to standard output.
        with contextlib.redirect_stdout(sys.stderr):
            context = setup_context()
        # Plugins may print, and with --json standard output is for the summary alone.
        with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
            result = resend(
                events, arguments.send_to, context, lambda n: progress.show(f"{n:,} of {total:,}")
            )
    except (PluginError, SettingsError, OSError) as error:
        raise UsageError(str(error)) from None
    finally:
        progress.clear()
    resume_at = result.resume_at and result.resume_at.isoformat()
    if arguments.json:
        print_json({**attrs.asdict(result), "resume_at": resume_at, "total": total})
    else:
        print(printable(f"Sent {result.sent:,} of {counted(total, 'event')} to {result.plugin}."))
    for reason, count in result.rejected.items():
        warn(f"{counted(count, 'event')} rejected: {reason}")
    if result.error:
        warn(f"stopped: {result.error}. Mend that, then run this again with --since {resume_at}")
    return int(result.sent < total)
