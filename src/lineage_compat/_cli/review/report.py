"""What a change does, as text, JSON and GitHub's annotations."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
from rich.text import Text

from lineage_compat._cli.check.command import finding_lines
from lineage_compat._cli.check.findings import Finding, Quote
from lineage_compat._cli.output import counted, plain, printable
from lineage_compat._cli.review.affected import Affected
from lineage_compat._cli.review.changes import Change
from lineage_compat._cli.review.unseen import Unseen
from lineage_compat._store.records import TaskKey

_MOST_NAMES = 5
_MOST_CHANGES_OF_A_TASK = 10


@attrs.frozen(kw_only=True)
class Report:
    base: str | None
    head: str | None
    """Commits, where the sides are any."""
    breaks: list[Finding]
    accepted: list[Finding]
    changes: list[Change]
    affected: list[Affected]
    links: list[tuple[TaskKey, TaskKey]]
    unseen: Unseen

    def summary(self) -> str:
        changed = counted(len({change.task for change in self.changes}), "task")
        sure = sum(task.is_sure for task in self.affected)
        text = f"{counted(len(self.breaks), 'break')}, {changed} changed, {sure:,} affected"
        if len(self.affected) > sure:
            text += f", {len(self.affected) - sure:,} may be"
        if self.accepted:
            text += f", {len(self.accepted):,} accepted"
        return f"{text}. Not everything was seen" if self.not_seen(str) else text

    def sections(self, quote: Quote) -> dict[str, list[str]]:
        """All but the breaks."""
        sections = {
            "What changed": list(_changed(self.changes, quote)),
            "Affected": [_affected(task, quote) for task in self.affected if task.is_sure],
            "May be affected": [_affected(t, quote) for t in self.affected if not t.is_sure],
            "Not seen": self.not_seen(quote),
        }
        return {title: items for title, items in sections.items() if items}

    def not_seen(self, quote: Quote) -> list[str]:
        unseen = self.unseen
        lists: dict[str, Sequence[object]] = {
            "Changed, with an effect that is not known": unseen.changed_files,
            "Not read, as git ignores them": unseen.ignored_files,
            "Not read, as these submodules are not checked out or fetched": unseen.submodules,
            "An outlet is gone, and may be what starts these DAGs": unseen.asset_dags,
            "May use more than is seen": unseen.tasks,
        }
        lines = [f"{title}: {listed(names, quote)}" for title, names in lists.items() if names]
        if unseen.newer_base:
            base = quote(unseen.newer_base)
            lines.append(f"The DAGs of {base} have changed since. Merge it to check those too")
        failed = unseen.failed_files.items()
        return lines + [f"{quote(file)} did not load: {quote(error)}" for file, error in failed]


def listed(names: Iterable[object], quote: Quote, most: int = _MOST_NAMES) -> str:
    texts = list(map(str, names))
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + more


def owned(task: TaskKey, owners: tuple[str, ...], quote: Quote) -> str:
    return quote(str(task)) + (f" (owned by {listed(owners, quote)})" if owners else "")


def _changed(changes: list[Change], quote: Quote) -> Iterator[str]:
    for task, group in itertools.groupby(changes, lambda change: change.task):
        said = [change.sentence(quote) for change in group]
        if more := said[_MOST_CHANGES_OF_A_TASK:]:
            said[_MOST_CHANGES_OF_A_TASK:] = [f"has {counted(len(more), 'more change')}"]
        yield from (f"{quote(str(task))}: {sentence}" for sentence in said)


def _affected(task: Affected, quote: Quote) -> str:
    uses = (("reads", task.reads), ("writes", task.writes))
    said = [f"{verb} {listed(sorted(names), quote)}" for verb, names in uses if names]
    if task.needs:
        said.append(f"depends on {listed(sorted(task.needs), quote)}, which is gone")
    if task.runs_after:
        said.append(f"runs after {quote(str(task.runs_after))}, and is not seen whole")
    return f"{owned(task.task, task.owners, quote)} {' and '.join(said)}".rstrip()


def as_lines(report: Report) -> Iterator[Text]:
    lines = list(finding_lines(report.breaks))
    for title, items in report.sections(str).items():
        lines += [plain(title, "bold"), *(plain(f"  - {item}") for item in items)]
    for line in (*lines, plain(f"{report.summary()}.", "bold")):
        # GitHub's runner obeys its older commands anywhere in a line.
        yield Text(line.plain.replace("##[", "## ["), line.style)


def as_values(report: Report) -> dict[str, Any]:
    tasks = [key._asdict() for key in report.unseen.tasks]
    return {
        "base": report.base,
        "head": report.head,
        "breaks": [finding.as_values() for finding in report.breaks],
        "accepted": [finding.as_values() for finding in report.accepted],
        "changes": [
            {**c.task._asdict(), "kind": c.kind, "values": c.values, "message": c.sentence()}
            for c in report.changes
        ],
        "affected": list(map(_affected_values, report.affected)),
        "not_seen": attrs.asdict(report.unseen, recurse=False) | {"tasks": tasks},
    }


def _affected_values(task: Affected) -> dict[str, Any]:
    return {
        **task.task._asdict(),
        "sure": task.is_sure,
        "owners": task.owners,
        "reads": sorted(task.reads),
        "writes": sorted(task.writes),
        "needs": sorted(task.needs),
        "runs_after": task.runs_after and task.runs_after._asdict(),
    }


def as_annotations(report: Report) -> Iterator[str]:
    for finding in report.breaks:
        message, evidence, fix = finding.words()
        given = {"file": finding.file, "line": finding.line, "title": finding.code}
        properties = ",".join(
            f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for name, value in given.items()
            if value
        )
        text = f"{finding.task or ''} {message}. {evidence} {fix}".strip()
        yield f"::error {properties}::{_escaped(text)}"
    # A green check alone would say that these files are fine.
    if files := [*report.unseen.changed_files, *report.unseen.failed_files]:
        text = f"The effect on lineage is not known for {listed(files, str)}."
        yield f"::warning title=not_seen::{_escaped(text)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
