"""The `export` command."""

from pathlib import Path

import click

from auditor.audit import Audit
from auditor.cli.common import FILE, db_option, judge_option, main, say
from auditor.report.wording import plural


@main.command()
@click.argument("file", type=FILE)
@judge_option
@db_option
def export(file: Path, judge: str | None, db: Path) -> None:
    """Write the audited rows to FILE: .jsonl or .csv."""
    with Audit(db, create=False) as audit:
        say(f"Wrote {plural(audit.export(file, judge=judge), 'row')} to {file}.")
