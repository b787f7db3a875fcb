"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from auditor.audit import Audit
from auditor.cli.common import FILE, db_option, judge_option, main, note, say
from auditor.text.wording import plural


@main.command()
@click.argument("file", type=FILE)
@click.option(
    "--layout",
    type=click.Choice(["rollouts", "labels", "processbench"]),
    help="What a row is. Default: rollouts, which `import` reads back.",
)
@click.option(
    "--only",
    type=click.Choice(["reviewed", "false-positives", "false-negatives"]),
    help="Keep only these rollouts. The export is marked partial.",
)
@click.option("--run", "runs", multiple=True, help="Keep only this run. May be repeated.")
@click.option("--anonymize", is_flag=True, help="Replace annotators' names with annotator-1 ...")
@judge_option
@db_option
def export(file: Path, db: Path, runs: tuple[str, ...], **options: Any) -> None:
    """Write the audited rows to FILE: .jsonl, .csv or .parquet."""
    with Audit(db, create=False) as audit:
        written = audit.export(file, runs=runs or None, on_note=note, **options)
    say(f"Wrote {plural(written, 'row')} to {file}.")
