"""Where a claim stands, as a row and as a sentence. It loads no numpy, so the status can use it."""

from typing import Literal, TypedDict

from auditor.report.wording import in_points
from auditor.stats.terms import Figure
from auditor.text.wording import listing, plural
from cot_audit_store.records import Claim

State = Literal["shown", "refuted", "open", "needs_problems"]
Reason = Literal[
    "not_worked_out",  # only in the status
    "unread",
    "ranges",
    "few_labels",
    "no_curves",
    "k_too_large",
    "few_shared",
    "all_read",
    "few_problems",
]

STATES: dict[State, str] = {
    "shown": "shown",
    "refuted": "refuted",
    "open": "open",
    "needs_problems": "needs more problems",
}
REASONS: dict[Reason, str] = {
    "not_worked_out": "Its difference is not worked out yet.",
    "ranges": "The labels so far give only a range.",
    "no_curves": "The file no longer has whole curves of both on one benchmark.",
    "k_too_large": "Some of its problems have fewer than K rollouts.",
    "few_shared": "On some benchmark, the two share fewer than 2 problems.",
    "all_read": "All of its CoTs have been read.",
    "few_problems": "Even reading everything is unlikely to settle it.",
}


class ClaimRow(TypedDict):
    claim: str  # in words
    run: str
    checkpoint: int | None
    beaten_run: str
    beaten_checkpoint: int | None
    benchmark: str | None
    k: int
    state: State
    reason: Reason | None  # why it is neither shown nor refuted
    difference: Figure | None
    unaudited: float | None  # the judge's difference, while there is no audited one
    curves: list[str]
    unread: list[str]
    shared_problems: int
    timed_out: int
    labels: int
    choices: int | None
    labels_needed: int | None
    problems_needed: int | None


def blank_row(claim: Claim) -> ClaimRow:
    """Returns the row of a claim about which nothing has been worked out."""
    return {
        "claim": str(claim),
        "run": claim.run,
        "checkpoint": claim.checkpoint,
        "beaten_run": claim.beaten_run,
        "beaten_checkpoint": claim.beaten_checkpoint,
        "benchmark": claim.benchmark,
        "k": claim.k,
        "state": "open",
        "reason": "not_worked_out",
        "difference": None,
        "unaudited": None,
        "curves": [],
        "unread": [],
        "shared_problems": 0,
        "timed_out": 0,
        "labels": 0,
        "choices": None,
        "labels_needed": None,
        "problems_needed": None,
    }


def claim_sentence(row: ClaimRow) -> str:
    """Says the claim, its state, and what would settle it."""
    opening = f"{row['claim']}: {STATES[row['state']]}"
    if row["difference"]:
        opening += f", with a difference of {in_points(row['difference'])}"
    parts = [f"{opening}."]
    if row["unread"]:
        parts.append(f"Nobody has read {listing(row['unread'])}.")
    if row["unaudited"] is not None:
        parts.append(f"The judge's unaudited difference is {100 * row['unaudited']:+z.1f} points.")
    if row["reason"] in REASONS:
        parts.append(REASONS[row["reason"]])
    if row["reason"] and row["timed_out"]:
        checks = plural(row["timed_out"], "answer check")
        parts.append(f"{checks} timed out, and could go either way.")
    if row["labels_needed"] and row["reason"] == "few_labels":
        parts.append(f"About {plural(row['labels_needed'], 'more label')} may settle it.")
    elif row["labels_needed"]:
        parts.append(f"Start with {plural(row['labels_needed'], 'label')}.")
    if row["problems_needed"]:
        parts.append(
            f"If the difference stays as it is, about {row['problems_needed']:,} problems would do,"
            f" in place of {row['shared_problems']:,}."
        )
    return " ".join(parts)
