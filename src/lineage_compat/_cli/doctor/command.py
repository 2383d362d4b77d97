"""`lineage-compat doctor`."""

from __future__ import annotations

import argparse
import contextlib
import sys

import attrs

from lineage_compat._cli import arguments as shared
from lineage_compat._cli.doctor.checks import Check
from lineage_compat._cli.doctor.examine import examine
from lineage_compat._cli.doctor.patches import in_brief
from lineage_compat._cli.output import Progress, UsageError, counted, plain, print_json, print_lines
from lineage_compat._config.sources import SettingsError

DESCRIPTION = """\
Check this installation: versions, plugins, patches, settings, the outbox, known conflicts, and
what a switch from the OpenLineage provider or DataHub's plugin changes.
Run it where Airflow runs, as its user. It sends no event, runs no DAG file, and hides secrets.
The status is 1 if anything needs mending."""

EXAMPLES = """\
  lineage-compat doctor
  lineage-compat doctor --dags ~/src/pipelines --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dags",
        type=shared.path,
        action="append",
        default=[],
        metavar="PATH",
        help="where the DAG files are (default: Airflow's own folders); may be repeated",
    )
    parser.add_argument(
        "--directory",
        type=shared.path,
        metavar="PATH",
        help="check this directory (default: the `directory` option)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    for path in [*arguments.dags, arguments.directory]:
        if path and not path.exists():
            raise UsageError(f"{path} does not exist. Check the path.")
    progress = Progress(at_once=True)
    progress.show("Loading Airflow and the plugins")
    try:
        # Airflow, and some plugins, log to standard output.
        with contextlib.redirect_stdout(sys.stderr):
            topics = examine(arguments.directory and arguments.directory.absolute(), arguments.dags)
    except SettingsError as error:
        raise UsageError(f"{error}. Correct it: Airflow can't read it either.") from None
    finally:
        progress.clear()
    faults = sum(not check.ok for checks in topics.values() for check in checks)
    if arguments.json:
        values = {topic: list(map(attrs.asdict, checks)) for topic, checks in topics.items()}
        print_json({"ok": not faults, **values})
    else:
        _print({**topics, "patches": list(map(in_brief, topics["patches"]))}, faults)
    return int(bool(faults))


def _print(topics: dict[str, list[Check]], faults: int) -> None:
    lines = []
    for topic, checks in topics.items():
        lines.append(plain(topic.capitalize(), "bold"))
        width = max((len(check.name) for check in checks), default=0)
        for check in checks:
            mark, style = (" ", "") if check.ok else ("!", "red")
            lines.append(plain(f"{mark} {check.name:{width}}  {check.text}", style))
            if check.fix:
                lines.append(plain(f"  {'':{width}}  Fix: {check.fix}"))
        if not checks:
            lines.append(plain("  none"))
        lines.append(plain(""))
    verdict = f"{counted(faults, 'thing')} to mend, marked with !" if faults else "Nothing to mend."
    print_lines([*lines, plain(verdict, "bold")])
