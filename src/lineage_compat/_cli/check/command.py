"""`lineage-compat check`."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterable, Iterator

from rich.text import Text

from lineage_compat._cli import accepted
from lineage_compat._cli import arguments as shared
from lineage_compat._cli.check.faults import faults
from lineage_compat._cli.check.findings import WORDINGS, Finding
from lineage_compat._cli.check.project import Project
from lineage_compat._cli.open_store import located, open_store
from lineage_compat._cli.output import UsageError, counted, plain, print_json, print_lines
from lineage_compat._store import opening
from lineage_compat._store.history import History
from lineage_compat._store.scans import failed_files, is_scan

DESCRIPTION = """\
Find faults across DAGs, in a scan or in real runs: columns and tables that are no longer made,
missing dependencies, wrong outlets, and templates that fail on Airflow 3.
Python's own imports and arguments are left to ruff's AIR rules. The status is 1 for a finding."""

EXAMPLES = """\
  lineage-compat check planned
  lineage-compat check planned --before /airflow/lineage --ignore 'airflow3_*'
  lineage-compat check planned --accepted lineage-accepted.txt"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "a scan, or a store of real runs (default: as the options say)"
    parser.add_argument("place", nargs="?", type=shared.place, metavar="DIRECTORY", help=text)
    text = "an earlier scan or real runs, which show what used to be made"
    parser.add_argument("--before", type=shared.place, metavar="PLACE", help=text)
    add_finding_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_finding_options(parser: argparse.ArgumentParser) -> None:
    shared.add_patterns(parser, "--ignore", "leave out the findings with these codes")
    accepted.add_arguments(parser)


def ignored_codes(patterns: list[str]) -> set[str]:
    codes = set()
    for pattern in patterns:
        matching = set(filter(shared.matcher([pattern]), WORDINGS))
        if not matching:
            raise UsageError(f"--ignore {pattern} matches no code of {', '.join(WORDINGS)}.")
        codes |= matching
    return codes


@contextlib.contextmanager
def open_project(given: shared.Place | None) -> Iterator[Project]:
    place = located(given)
    # A scan has no events if none of its files loaded.
    with opening.opened(place) if is_scan(place) else open_store(place) as store:
        yield Project(History(store), failed_files(place))


def run(arguments: argparse.Namespace) -> int:
    ignored = ignored_codes(arguments.ignore)
    with contextlib.ExitStack() as stack:
        project = stack.enter_context(open_project(arguments.place))
        before = stack.enter_context(open_project(arguments.before)) if arguments.before else None
        if not project.tasks and not project.failed_files:
            raise UsageError(f"{project.history.store.name} holds no task to check.")
        found = faults(project, before)
    # An entry for an ignored finding is not stale.
    entries = [finding.entry for finding in found]
    review = accepted.review(arguments, "check", entries)
    found = [finding for finding in found if finding.code not in ignored]
    passed = [finding for finding in found if finding.entry.id in review.accepted]
    found = [finding for finding in found if finding.entry.id not in review.accepted]
    if arguments.json:
        print_json(
            {
                "tasks": len(project.tasks),
                "not_seen_whole": [key._asdict() for key in project.unseen],
                "findings": [finding.as_values() for finding in found],
                "accepted": [finding.as_values() for finding in passed],
                "stale_entries": [entry._asdict() for entry in review.stale],
            }
        )
        return int(bool(found))
    lines = list(finding_lines(found))
    if review.stale:
        lines.append(plain("Accepted, but no longer found. These lines can be deleted:", "bold"))
        lines += (plain(f"  {entry.line}", "dim") for entry in review.stale)
    summary = f"{counted(len(found), 'finding')} in {counted(len(project.tasks), 'task')}"
    summary += f", and {len(passed):,} accepted." if passed else "."
    if project.unseen:
        summary += f" Not seen whole, so not fully checked: {len(project.unseen):,}."
    lines.append(plain(summary, "bold"))
    if not any(task.plan for task in project.tasks.values()):
        lines.append(plain("Templates are checked for Airflow 3 only in a scan.", "dim"))
    if any(finding.code.startswith("airflow3") for finding in found):
        lines.append(plain("For Python's imports and arguments: ruff check --select AIR", "dim"))
    print_lines(lines)
    return int(bool(found))


def finding_lines(findings: Iterable[Finding]) -> Iterator[Text]:
    """No line starts with a user's text, which a CI runner could take for a command."""
    for finding in findings:
        message, evidence, fix = finding.words()
        yield plain(f"{finding.code} {finding.place}".rstrip(), "bold red")
        yield plain(f"  Task {finding.task} {message}." if finding.task else f"  File {message}.")
        yield plain(f"  Evidence: {evidence}")
        yield plain(f"  Fix: {fix}")
        yield plain(f"  Id: {finding.entry.id}", "dim")
