"""The command for the person who runs an audit."""

import sys
from functools import partial
from pathlib import Path

from auditor.cli import review
from auditor.cli.common import annotator_option, db_option, judge_option, main, note, trust_option
from auditor.text.wording import plural


@main.command()
@annotator_option
@judge_option
@trust_option
@db_option
def dashboard(db: Path, annotator: str | None, judge: str | None, trust_labels: bool) -> None:
    """Run the audit: see its figures, open the cases behind them, and start any queue."""
    with review.open_when_free(db) as audit:
        audit._find_judge(judge)
        review.need_terminal()
        from auditor.tui.app import run_review

        lead = review.when_free(db, partial(audit._lead, annotator, judge, trust_labels))
        exit_status = run_review(lead)
    if exit_status:
        sys.exit(exit_status)
    if lead.session:
        note(f"You have labelled {plural(lead.session.labelled, 'case')} in {db}.")
