"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from auditor.audit import Audit
from auditor.cli.common import FILE, db_option, main, note, say
from auditor.cli.flags import options_of
from auditor.options import ExportKeywords
from auditor.text.wording import plural


@main.command()
@click.argument("file", type=FILE)
@options_of(ExportKeywords)
@db_option
def export(file: Path, db: Path, **options: Any) -> None:
    """Write the audited rows to FILE: .jsonl, .csv or .parquet."""
    with Audit(db, create=False) as audit:
        written = audit.export(file, on_note=note, **options)
    say(f"Wrote {plural(written, 'row')} to {file}.")
