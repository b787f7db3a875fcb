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
    on_file,
    say,
    show_json,
    trust_option,
)
from auditor.report.write.facts import status_text


@main.command()
@judge_option
@click.option(
    "--refresh", is_flag=True, help="Work out the intervals anew, if the file has changed."
)
@trust_option
@click.option(
    "--width", type=float, help="Say how many labels this interval width needs, e.g. 0.02."
)
@json_option
@db_option
def status(as_json: bool, db: Path, **options: Any) -> None:
    """Show what is in the file, and the next useful command."""
    with Audit(db, create=False) as audit:
        found = audit.status(**options)
    if as_json:
        show_json(found)
    else:
        probe = found["probe_first"] and on_file(found["probe_first"], db)
        say(status_text({**found, "probe_first": probe, "next": on_file(found["next"], db)}))
