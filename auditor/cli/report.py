"""The `report` command."""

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
    "--baseline", metavar="RUN", help="The run that others are compared with. Default: the first."
)
@json_option
@db_option
def report(as_json: bool, db: Path, **options: Any) -> None:
    """Show Pass@K, CoT-Pass@K and the judge's error rates."""
    from auditor.report.terminal import render_report

    with Audit(db, create=False) as audit:
        found = audit.report(**options)
    if as_json:
        show_json(found)
    else:
        show(render_report(found))
