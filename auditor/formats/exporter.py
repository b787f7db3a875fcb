"""The audit as rows, one rollout each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from auditor.formats.csv_writer import write_csv
from auditor.formats.files import replacing
from auditor.formats.jsonl_writer import write_jsonl
from auditor.formats.row_writer import write_header, write_labels, write_rollout, write_votes
from auditor.formats.rows import HEADER, Header
from auditor.labelling.log import VERDICT_WORDS, standing
from auditor.stats.rules import decide
from store import judges, labels, rollouts
from store.database import Database
from store.errors import AuditError

COLUMNS = (
    *("id", "run", "benchmark", "checkpoint", "problem_id", "problem", "gold", "response", "steps"),
    *("correct", "extracted_answer", "answer_check", "human_verdict", "judge_verdict"),
    *("votes", "labels", "partial_export"),
)


class ExportOptions(TypedDict, total=False):
    judge: str | None


def export_rows(db: Database, judge_name: str | None = None) -> Iterator[dict[str, Any]]:
    judge, primary, known = judges.named(db, judge_name), judges.named(db, None), judges.listed(db)
    simulated = {one.name for one in known if one.simulated}
    header = {
        HEADER: write_header(Header(known, primary.name if primary else None, labels.rubrics(db)))
    }
    partial = rollouts.partial_curves(db)
    for page in rollouts.pages(db):
        numbers = [rollout.number for rollout in page]
        votes, logs = judges.votes_on(db, numbers), labels.logs_of(db, numbers)
        tallies = judges.tallies_on(db, numbers)
        own = [tallies[number].get(judge.name if judge else "", [0, 0, 0]) for number in numbers]
        for rollout, decision in zip(page, decide("majority", np.array(own)), strict=True):
            found = standing(logs[rollout.number])
            row = write_rollout(rollout) | {
                "human_verdict": found.word if found else None,
                "judge_verdict": VERDICT_WORDS[decision],
                "votes": write_votes(votes[rollout.number], simulated),
                "labels": write_labels(logs[rollout.number]),
            }
            if rollout.curve in partial:
                row["partial_export"] = True
            yield row | rollout.extra | header
            header = {}


def export(db: Database, path: Path, options: ExportOptions) -> int:
    """Returns the number of rows written."""
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".csv"):
        raise AuditError(f"Cannot tell the format of {path}. End its name in .jsonl or .csv.")
    if path.resolve() == db.path.resolve():
        raise AuditError(f"{path} is the audit itself. Choose another name.")
    written = 0

    def counted() -> Iterator[dict[str, Any]]:
        nonlocal written
        for row in export_rows(db, options.get("judge")):
            written += 1
            yield row

    with replacing(path) as file:
        if suffix == ".csv":
            columns = dict.fromkeys([*COLUMNS, *rollouts.extra_fields(db), HEADER])
            write_csv(counted(), list(columns), file)
        else:
            write_jsonl(counted(), file)
    return written
