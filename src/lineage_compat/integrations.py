"""Add lineage for a provider's operators or for a library. Ours are written against this too."""

from lineage_compat._integrations.activity import (
    Call,
    Note,
    attempt_state,
    has_attempt,
    on_attempt_change,
)
from lineage_compat._integrations.audit import on_audit_event
from lineage_compat._integrations.base import (
    Integration,
    Watch,
    apply_patches,
    is_extracting,
    is_watching,
    record,
    without_data,
)
from lineage_compat._integrations.context import ExtractionContext
from lineage_compat._integrations.facets import with_row_count, with_symlink
from lineage_compat._integrations.hook_snapshot import HookSnapshot
from lineage_compat._integrations.nesting import covering_call, is_airflows_own
from lineage_compat._integrations.operator import NotRendered, OperatorView
from lineage_compat._integrations.programs import Command
from lineage_compat._integrations.query_ids import note_query_failed, note_query_id
from lineage_compat._integrations.registry import read_command
from lineage_compat._integrations.sql_calls import column_names, sql_watch, statements
from lineage_compat._integrations.to_dataset import location_of, temporary_dataset, to_dataset
from lineage_compat._model.merge import combined, linked
from lineage_compat._safety.frames import caller_frame, hidden_from_warnings
from lineage_compat._safety.guard import caught, guarded
from lineage_compat._safety.patching import Patch

__all__ = [
    "Call",
    "Command",
    "ExtractionContext",
    "HookSnapshot",
    "Integration",
    "NotRendered",
    "Note",
    "OperatorView",
    "Patch",
    "Watch",
    "apply_patches",
    "attempt_state",
    "caller_frame",
    "caught",
    "column_names",
    "combined",
    "covering_call",
    "guarded",
    "has_attempt",
    "hidden_from_warnings",
    "is_airflows_own",
    "is_extracting",
    "is_watching",
    "linked",
    "location_of",
    "note_query_failed",
    "note_query_id",
    "on_attempt_change",
    "on_audit_event",
    "read_command",
    "record",
    "sql_watch",
    "statements",
    "temporary_dataset",
    "to_dataset",
    "with_row_count",
    "with_symlink",
    "without_data",
]
