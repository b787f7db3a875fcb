"""The files that an export must not replace, since they hold what the audit does not."""

from contextlib import closing, suppress
from pathlib import Path

from auditor.rows.format.columns import is_export
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.files import InputFile, read_table
from auditor.rows.importing.rows import read_row
from auditor.rows.importing.sources import source_name
from auditor.rows.importing.verdicts.filled_sheets import is_filled_in
from cot_audit_store import exports, imports
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError


def _is_ours(file: InputFile) -> bool:
    with suppress(AuditError), closing(read_table(file)) as records:
        _, first = next(records, ("", None))
        return isinstance(first, dict) and is_export(first)
    return False


def _is_filled_in(db: Database, file: InputFile) -> bool:
    with file.opened() as stream:
        start = stream.peek()
    if b"Sound? (yes, no or unsure)" in start:  # a pack, which may be filled in yet
        return True
    if b"human_verdict" not in start:
        return False
    own = exports.own_fields(db, "rollouts")
    try:
        with closing(read_table(file)) as records:
            return any(
                is_filled_in(read_row(row), own)
                for _, row in records
                if "history" not in row  # not the labels layout
            )
    except (AuditError, FieldError):  # we did not write it so
        return True


def check_replaceable(db: Database, path: Path) -> None:
    if path.samefile(db.location):
        raise AuditError(f"{path} is the audit itself. Choose another name.")
    file = InputFile(path, str(path))
    imported = imports.files(db)
    if source_name(path, db.location) in dict(imported) and not _is_ours(file):
        raise AuditError(f"{path} is one of this audit's input files. Choose another name.")
    if path.suffix.lower() != ".csv" or not _is_filled_in(db, file):
        return
    if file.digest() not in {digest for _, digest in imported}:
        raise AuditError(
            f"Someone has edited {path}, and it may hold verdicts that the audit lacks."
            " Import it first, or choose another name."
        )
