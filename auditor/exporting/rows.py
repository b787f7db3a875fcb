"""Writing the row format."""

from dataclasses import fields
from typing import Any

from auditor.estimates.consensus import current
from auditor.exporting.records import Record
from auditor.rowformat.exported import TALLY
from cot_audit_store.corrections import Correction
from cot_audit_store.records import Label, Rollout, Vote

BARE_VOTE = {"judge": "text", "slot": "integer", "verdict": "text", "outcome": "text"}


def _write_entry(label: Label) -> dict[str, Any]:
    values = {field.name: getattr(label, field.name) for field in fields(label)}
    values["queue_saw"] = [
        {"judge": judge, **dict(zip(TALLY, tally, strict=True))}
        for judge, tally in (label.queue_saw or {}).items()
    ]
    extra = values.pop("extra") or {}
    if label.probability is None:
        del values["probability"]
    return {"annotator": label.annotator, "verdict": label.verdict} | extra | values


def write_labels(log: list[Label]) -> list[dict[str, Any]]:
    """Each annotator's label as it stands, with the entries before it as its history."""
    written = []
    for annotator, latest in current(log).items():
        earlier = [entry for entry in log if entry.annotator == annotator and entry is not latest]
        history = [_write_entry(entry) for entry in earlier]
        for entry in history:
            del entry["annotator"]
        written.append(_write_entry(latest) | {"history": history})
    return written


def write_activity(record: Record) -> dict[str, Any]:
    """Only the lists that are not empty, as most are."""
    written: dict[str, Any] = {}
    if record.removed_votes:
        written["removed_votes"] = [
            {name: getattr(vote, name) for name in BARE_VOTE} for vote in record.removed_votes
        ]
    if record.answer_reports:
        written["answer_reports"] = list(map(_write_report, record.answer_reports))
    if record.sightings:
        written["sightings"] = [vote_view._asdict() for vote_view in record.sightings]
    return written


def _write_report(report: Correction) -> dict[str, Any]:
    return {
        name: bool(value) if name.startswith("correct") and value is not None else value
        for name, value in report._asdict().items()
        if name != "rollout"
    }


def write_rollout(rollout: Rollout) -> dict[str, Any]:
    return {
        "id": rollout.id,
        "run": rollout.curve.run,
        "benchmark": rollout.curve.benchmark,
        "checkpoint": rollout.curve.checkpoint,
        "problem_id": rollout.problem_id,
        "problem": rollout.problem,
        "gold": rollout.gold,
        "response": rollout.response,
        **({"steps": rollout.steps} if rollout.steps else {}),
        "correct": rollout.correct,
        "extracted_answer": rollout.answer,
        "answer_check": rollout.answer_check,
    }


def write_votes(votes: list[Vote], simulated: set[str]) -> list[dict[str, Any]]:
    return [
        {
            "judge": vote.judge,
            "verdict": vote.verdict,
            "text": vote.text,
            "slot": vote.slot,
            "outcome": vote.outcome,
            "tokens": vote.tokens,
            "simulated": vote.judge in simulated,
        }
        | vote.extra
        for vote in votes
    ]
