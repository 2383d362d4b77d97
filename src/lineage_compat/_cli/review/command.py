"""`lineage-compat review`."""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from pathlib import Path

import attrs

from lineage_compat._cli import accepted
from lineage_compat._cli import arguments as shared
from lineage_compat._cli.check.command import add_finding_options, ignored_codes, open_project
from lineage_compat._cli.check.faults import faults
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.output import UsageError, print_json, print_lines, write_file
from lineage_compat._cli.review import report as reports
from lineage_compat._cli.review.affected import affected_by, missing_tasks, task_links
from lineage_compat._cli.review.assets import lost_assets
from lineage_compat._cli.review.changes import Changes, Side
from lineage_compat._cli.review.copies import copy_both
from lineage_compat._cli.review.files import Files
from lineage_compat._cli.review.markdown import as_markdown
from lineage_compat._cli.review.revisions import INDEX, WORKING_TREE, Repository
from lineage_compat._cli.review.scanning import scan_copy
from lineage_compat._cli.review.unseen import (
    Unseen,
    failed_files,
    unexplained_files,
    unseen_tasks,
)
from lineage_compat._cli.scan import add_scan_options
from lineage_compat._scan.output import write_scan
from lineage_compat._scan.request import ScanError

DESCRIPTION = """\
Compare the DAGs of two git revisions: what changed, what breaks, and what is downstream.
Both are copied and scanned, so their DAG files' top-level code runs. The checkout is only read.
The status is 1 if the change breaks something."""

EXAMPLES = """\
  lineage-compat review dags
  lineage-compat review dags --base origin/main --markdown comment.md --annotations
  lineage-compat review dags --base v1.4 --head v1.5 --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dags", type=shared.path, metavar="DAGS", help="a DAG folder in a git repository")
    text = "what the change is to be merged into (default: HEAD)"
    add("--base", default="HEAD", metavar="REVISION", help=text)
    change = parser.add_mutually_exclusive_group().add_argument
    change("--head", metavar="REVISION", help="the change (default: the working tree)")
    change("--staged", action="store_true", help="take what is staged for the change")
    add_scan_options(parser)
    add_finding_options(parser)
    text = "print Markdown for a pull request, or write it to a file as well"
    add("--markdown", nargs="?", type=shared.path, const=Path("-"), metavar="FILE", help=text)
    add("--annotations", action="store_true", help="also print annotations for GitHub Actions")
    add("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    prints_markdown = arguments.markdown == Path("-")
    if prints_markdown + arguments.json + arguments.annotations > 1:
        raise UsageError(
            "only one of --json, --annotations and --markdown can print. Give --markdown a file."
        )
    try:
        report = _review(arguments)
    except (ScanError, OSError) as error:
        raise UsageError(str(error)) from None
    if prints_markdown:
        print(as_markdown(report), end="")
    elif arguments.json:
        print_json(reports.as_values(report))
    else:
        print_lines(reports.as_lines(report))
    if arguments.annotations:
        for line in reports.as_annotations(report):
            print(line)
    if arguments.markdown and not prints_markdown:
        write_file(arguments.markdown, as_markdown(report))
    return int(bool(report.breaks))


def _review(arguments: argparse.Namespace) -> reports.Report:
    ignored = ignored_codes(arguments.ignore)
    dags: Path = arguments.dags.resolve()
    if dags.is_file():
        raise UsageError(f"{arguments.dags} is a file. Name the folder that holds the DAG files.")
    repository = Repository(dags)
    folder = dags.relative_to(repository.root)
    base, head = _revisions(repository, arguments)
    with contextlib.ExitStack() as stack:
        temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="lineage-review-"))
        old, new, submodules = copy_both(repository, base, head, folder, Path(temporary).resolve())
        if not (new.root / folder).is_dir():
            raise UsageError(
                f"{arguments.head or head} has no folder {folder}. Check the path, and that git "
                "does not ignore it."
            )
        sides = []
        for copy in (old, new):
            files, output = Files(copy), copy.root.parent.with_suffix(".scan")
            write_scan(scan_copy(copy, repository.root, arguments), output)
            sides.append(Side(stack.enter_context(open_project(output)), files))
        if not any(side.project.tasks or side.project.failed_files for side in sides):
            raise UsageError(
                f"Airflow finds no DAG in {folder}. Check the path and .airflowignore."
            )
        changes = Changes(*sides)
        affected = affected_by(changes)
        unstarted, asset_dags = lost_assets(changes.old.project, changes.new.project)
        found = [f for f in (*_new_faults(changes), *unstarted) if f.code not in ignored]
        has_moved = base and repository.differs(base, repository.commit(arguments.base), old.dags)
        left_out = [name for name in repository.ignored(folder) if name.endswith((".py", ".zip"))]
        unseen = Unseen(
            failed_files=failed_files(changes),
            changed_files=unexplained_files(changes),
            ignored_files=[name for name in left_out if not (new.root / name).exists()],
            submodules=list(map(str, submodules)),
            newer_base=arguments.base if has_moved else None,
            asset_dags=asset_dags,
            tasks=unseen_tasks(changes),
        )
    # The file's other entries are for faults that this change does not bring.
    review = accepted.review(arguments, "check", [f.entry for f in found], lambda _: False)
    found = [attrs.evolve(finding, file=str(folder / (finding.file or ""))) for finding in found]
    return reports.Report(
        base=base,
        head=None if head in (WORKING_TREE, INDEX) else head,
        breaks=[finding for finding in found if finding.entry.id not in review.accepted],
        accepted=[finding for finding in found if finding.entry.id in review.accepted],
        changes=changes.found,
        affected=affected,
        links=task_links(changes, affected),
        unseen=unseen,
    )


def _revisions(repository: Repository, arguments: argparse.Namespace) -> tuple[str | None, str]:
    """Before the first commit, there is no base."""
    if arguments.head:
        base = repository.fork_point(arguments.base, arguments.head)
        return base, repository.commit(arguments.head)
    head = INDEX if arguments.staged else WORKING_TREE
    if arguments.base == "HEAD" and not repository.find("HEAD"):
        return None, head
    return repository.fork_point(arguments.base, "HEAD"), head


def _new_faults(changes: Changes) -> list[Finding]:
    old, new = changes.old.project, changes.new.project
    names = {str(before): str(after) for before, after in changes.renamed.items()}
    known = set()
    for finding in faults(old):
        if finding.task:
            values = tuple(names.get(value, value) for value in finding.values)
            task = changes.renamed.get(finding.task, finding.task)
            known.add(attrs.evolve(finding, task=task, values=values).entry.id)
        # A file that fails on both sides passes only if the review does not depend on it.
        elif new.tasks and changes.new.files.of_dag(finding.file) not in changes.files:
            known.add(finding.entry.id)
    found = [finding for finding in faults(new, old) if finding.entry.id not in known]
    for key, name in dict.fromkeys(missing_tasks(old, new)):
        found.append(new.tasks[key].finding("missing_task", name))
    return found
