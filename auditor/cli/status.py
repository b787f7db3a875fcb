"""The `status` command."""

from pathlib import Path
from typing import Any

import click

from auditor.audit import Audit
from auditor.cli.common import (
    db_option,
    json_option,
    judge_option,
    main,
    show,
    show_json,
    trust_option,
)


@main.command()
@judge_option
@trust_option
@click.option(
    "--width", type=float, help="Say how many labels this interval width needs, e.g. 0.02."
)
@json_option
@db_option
def status(as_json: bool, db: Path, **options: Any) -> None:
    """Show what is in the file, and the next useful command."""
    from auditor.report.status_text import render_status

    with Audit(db, create=False) as audit:
        found = audit.status(**options)
    if as_json:
        show_json(found)
    else:
        show(render_status(found))
