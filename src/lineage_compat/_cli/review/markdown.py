"""A review as a comment on GitHub."""

from __future__ import annotations

import collections
from collections.abc import Iterator

from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.diff.markdown import as_code
from lineage_compat._cli.graph.formats import mermaid_label
from lineage_compat._cli.output import printable
from lineage_compat._cli.review.report import Report, listed, owned
from lineage_compat._store.records import TaskKey

# GitHub refuses a comment of more than 65,536 characters. There are five sections, a line of
# owners of up to 4,000 characters, and a graph of up to 13,000.
_SECTION_BYTES = 9_000
_MOST_OWNERS = 30
_LONGEST_NAME = 200
_MOST_DRAWN = 20
_LONGEST_LABEL = 60


def as_markdown(report: Report) -> str:
    lines = [f"### Lineage: {report.summary()}"]
    owners = {owner for finding in report.breaks for owner in finding.owners}
    owners.update(owner for task in report.affected for owner in task.owners)
    if owners:
        named = listed(sorted(owners), lambda name: _quoted(name, 40), _MOST_OWNERS)
        lines += ["", f"Owners of what is or may be affected: {named}"]
    if report.breaks:
        lines += _section("What breaks", list(map(_broken, report.breaks)))
    if report.links:
        lines += _graph(report)
    for title, items in report.sections(_quoted).items():
        lines += _section(title, items)
    return "\n".join(lines) + "\n"


def _short(text: str, longest: int) -> str:
    """Names differ at their end as often as at their start."""
    text = printable(text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[-longest // 2 :]}"


def _quoted(text: str, longest: int = _LONGEST_NAME) -> str:
    return as_code(_short(text, longest))


def _broken(finding: Finding) -> str:
    message, evidence, fix = finding.words(_quoted)
    who = f"{owned(finding.task, finding.owners, _quoted)} " if finding.task else ""
    where = f"{_quoted(finding.place)}, {_quoted(finding.entry.id)}"
    return f"{who}{message}.\n  - {evidence}\n  - Fix: {fix}\n  - {where}"


def _section(title: str, items: list[str]) -> Iterator[str]:
    yield from ("", f"#### {title}", "")
    room = _SECTION_BYTES
    for place, item in enumerate(items):
        room -= len(item.encode()) + 3
        if room < 0:
            yield f"- And {len(items) - place:,} more. `--json` gives them all."
            return
        yield f"- {item}"


def _graph(report: Report) -> Iterator[str]:
    states = {task.task: "affected" if task.is_sure else "may be" for task in report.affected}
    doubtful = {key for key, state in states.items() if state == "may be"}
    states |= {change.task: "changed" for change in report.changes}
    states |= {finding.task: "breaks" for finding in report.breaks if finding.task}
    links = _nearest(report.links, states)
    ids = {
        key: f"t{n}" for n, key in enumerate(dict.fromkeys(key for link in links for key in link))
    }
    yield from ("", "```mermaid", "flowchart LR")
    for key, node in ids.items():
        yield f"  {node}[{mermaid_label(f'{_short(str(key), _LONGEST_LABEL)}, {states[key]}')}]"
        if states[key] == "breaks":
            yield f"  style {node} stroke:#d1242f,stroke-width:3px"
    for writer, reader in links:
        yield f"  {ids[writer]} {'-.->' if reader in doubtful else '-->'} {ids[reader]}"
    yield "```"
    if len(links) < len(report.links):
        yield from ("", f"The graph shows {len(links)} of {len(report.links):,} links.")


def _nearest(
    links: list[tuple[TaskKey, TaskKey]], states: dict[TaskKey, str]
) -> list[tuple[TaskKey, TaskKey]]:
    """Those that fit: first the links to breaks, and then outwards from what has changed."""
    readers = collections.defaultdict(list)
    for writer, reader in links:
        readers[writer].append(reader)
    in_order = [link for link in links if states[link[1]] == "breaks"]
    writers = [key for key in readers if states[key] == "changed"] + [r for _, r in in_order]
    # This also walks the tasks that it appends.
    for writer in writers:
        for reader in readers.pop(writer, ()):
            in_order.append((writer, reader))
            writers.append(reader)
    kept: list[tuple[TaskKey, TaskKey]] = []
    drawn: set[TaskKey] = set()
    for link in dict.fromkeys([*in_order, *links]):
        if len(drawn.union(link)) <= _MOST_DRAWN and len(kept) < 3 * _MOST_DRAWN:
            drawn.update(link)
            kept.append(link)
    return kept
