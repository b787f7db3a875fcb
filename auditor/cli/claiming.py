"""The `claim` command."""

from pathlib import Path
from typing import Any

import click

from auditor.audit import Audit
from auditor.cli.common import db_option, main, say
from auditor.cli.flags import options_of
from auditor.options import ClaimKeywords
from auditor.report.claim_states import claim_sentence


@main.command()
@click.argument("run")
@click.option("--beats", required=True, metavar="RUN", help="The run that it is to beat.")
@options_of(ClaimKeywords)
@click.option("--withdraw", is_flag=True, help="Take this claim back.")
@db_option
def claim(run: str, beats: str, withdraw: bool, db: Path, **options: Any) -> None:
    """Record that RUN is to beat another run, and say where that claim stands.

    The queue and the judge then aim at it. A run may be NAME@CHECKPOINT. Without a checkpoint,
    it means its latest.
    """
    with Audit(db, create=False) as audit:
        if withdraw:
            say(f"Withdrew the claim that {audit.withdraw_claim(run, beats, **options)}.")
        else:
            say(claim_sentence(audit.claim(run, beats, **options)))
