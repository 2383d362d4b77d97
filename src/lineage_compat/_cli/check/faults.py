"""All of the checks."""

from __future__ import annotations

from lineage_compat._cli.check import airflow3, columns, outlets, races, tables
from lineage_compat._cli.check.dropped_columns import dropped_columns, undefined_columns
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import Project


def faults(project: Project, before: Project | None = None) -> list[Finding]:
    """`before` is an earlier state of the same DAGs, which shows what used to be made."""
    found = [
        *(
            Finding("failed_file", None, (f.file, f.error), f.file, f.line)
            for f in project.failed_files
        ),
        *columns.missing_columns(project, before),
        *tables.missing_tables(project, before),
        *tables.dropped_tables(project),
        *races.races(project),
        *outlets.unwritten_outlets(project),
        *airflow3.not_ready(project),
    ]
    if before:
        found += dropped_columns(project, before)
        found += undefined_columns(project, before)
    once = {finding.entry.id: finding for finding in found}
    return sorted(once.values(), key=lambda f: (f.file or "", f.line or 0, f.subject, f.values))
