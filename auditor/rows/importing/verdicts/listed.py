"""The votes and labels that a row lists, and what an export adds to them."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import lru_cache
from typing import Any, get_args

from auditor.rows.format import fields as kinds
from auditor.rows.format.exported import GRADINGS, TALLY, Grading, VoteView
from auditor.rows.format.fields import Fields, each_object, own_fields
from auditor.rows.format.header import MOST_VOTES
from auditor.rows.importing.verdicts.scores import is_gap, number, read_scores
from cot_audit_judge.verdicts import parse_verdict
from cot_audit_store.corrections import Correction
from cot_audit_store.digests import short_id
from cot_audit_store.records import IMPORTED, PICKED, QUEUES, RANDOM_SAMPLE, Label, Outcome, Vote

Votes = tuple[Sequence[Vote], Set[str]]  # and those of their judges that are simulated
NO_VOTES: Votes = ((), frozenset())


def _read_tallies(items: Any) -> dict[str, list[int]] | None:
    return {
        values.required("judge", kinds.name): [values.required(n, kinds.whole) for n in TALLY]
        for values in each_object(items, "queue_saw")
    } or None


def _read_step(value: Any) -> int | None:
    """Also as a sheet numbers them, `[3]`, or as "Step 3"."""
    typed = re.fullmatch(r"\s*(?:step)?[ #\[(]*(\d+)[\]). ]*", str(value), re.IGNORECASE)
    return None if is_gap(value) else kinds.step(typed[1] if typed else value)


def _read_seconds(value: Any) -> float | None:
    if is_gap(value):
        return None
    if isinstance(value, str):  # as every cell of a CSV file is
        value = number(re.sub(r"[,\s](?=\d{3}\b)|s$", "", value.strip()))
    return kinds.duration(value)


def _read_probability(value: Any) -> float:
    if not 0 < (probability := number(value)) <= 1:
        raise ValueError("above 0, and at most 1")
    return probability


_OF_A_VOTE: kinds.Readers = {
    "verdict": kinds.verdict,
    "text": kinds.text,
    "slot": kinds.whole,
    "outcome": kinds.word_among(get_args(Outcome)),
    "tokens": kinds.whole,
    "simulated": kinds.flag,
}
_OF_A_BARE_VOTE = frozenset({"judge", "verdict", "simulated"})
_OF_A_LABEL: kinds.Readers = {
    **dict.fromkeys(("uid", "rubric"), kinds.name),
    **dict.fromkeys(("reason", "note", "error_quote"), kinds.text),
    **dict.fromkeys(("saw_votes", "saw_arithmetic", "adjudicated", "undo"), kinds.flag),
    "verdict": kinds.label_verdict,
    "at": kinds.moment,
    "queue": kinds.word_among((*QUEUES, IMPORTED, PICKED)),
    "queue_saw": _read_tallies,
    "error_step": _read_step,
    "error_kind": kinds.scalar,
    "seconds": _read_seconds,
}


def read_votes(row: Fields) -> Votes:
    """Most rows repeat one of a few lists of bare verdicts, so those are read once."""
    if "removed_votes" in row.rest:
        return _read_each_vote(row)
    if "votes" not in row.rest:
        return NO_VOTES
    listed = row.rest["votes"]
    try:
        bare = tuple([tuple(vote.items()) for vote in listed if vote.keys() <= _OF_A_BARE_VOTE])
        found = (
            _read_bare_votes(bare) if type(listed) is list and len(bare) == len(listed) else None
        )
    except (AttributeError, TypeError):
        found = None
    if found is None:
        return _read_each_vote(row)
    del row.rest["votes"]
    return found


@lru_cache(maxsize=1024)
def _read_bare_votes(votes: tuple[tuple[tuple[str, Any], ...], ...]) -> Votes:
    return _read_each_vote(Fields({"votes": list(map(dict, votes))}))


def _read_each_vote(row: Fields) -> Votes:
    votes: dict[tuple[str, int], Vote] = {}
    next_slots: dict[str, int] = {}
    simulated = set()
    for values in [*row.objects("votes"), *row.objects("removed_votes")]:
        judge, has_verdict = values.required("judge", kinds.name), "verdict" in values.rest
        given = values.present(_OF_A_VOTE)
        slot, verdict, text = given.get("slot"), given.get("verdict"), given.get("text")
        is_scored = "score" in values.rest or "step_scores" in values.rest
        if not (has_verdict or is_scored or text is not None):
            raise values.error("verdict", "is missing. Write null for a vote with no verdict")
        if not has_verdict and text is not None:
            verdict = parse_verdict(text)
        is_settled = bool(verdict or "outcome" in given)
        scores = read_scores(values, has_verdict=is_settled) if is_scored else (None, None)
        slot = next_slots.get(judge, 0) if slot is None else slot
        if (judge, slot) in votes or slot >= MOST_VOTES:
            raise values.error("slot", f"must differ for each vote, and be below {MOST_VOTES}")
        next_slots[judge] = slot + 1
        # A score without a verdict waits for its judge's threshold.
        is_blank = not verdict and scores[0] is None
        outcome: Outcome | None = given.get("outcome") or ("no verdict" if is_blank else None)
        if outcome and (outcome == "recovered") != bool(verdict):
            raise values.error("outcome", f"is {outcome!r}, but the verdict is {verdict!r}")
        if given.get("simulated"):
            simulated.add(judge)
        tokens, own = given.get("tokens"), own_fields(values)
        votes[judge, slot] = Vote(judge, slot, verdict, text, outcome, tokens, own, *scores)
    return list(votes.values()), simulated


def read_label(values: Fields, annotator: str) -> Label:
    """One log entry. An empty `uid` or `at` is for the importer to fill."""
    given = values.present(_OF_A_LABEL)
    is_drawn = given.get("queue", IMPORTED) != IMPORTED or given.get("reason") == RANDOM_SAMPLE
    if is_drawn:  # else a `probability` is the user's own, such as a confidence
        given |= values.present({"probability": _read_probability})
    if not (given.get("verdict") or given.get("undo")):
        raise values.error("verdict", "is missing")
    if "error_kind" in given and "uid" not in given:  # typed, and a spreadsheet adds a capital
        given["error_kind"] = given["error_kind"].lower()
    given = {"uid": "", "at": "", "verdict": None} | given
    return Label(annotator=annotator, extra=own_fields(values) or None, **given)


def read_labels(row: Fields) -> list[Label]:
    labels = []
    for values in row.objects("labels"):
        annotator = values.required("annotator", kinds.name)
        labels += [read_label(entry, annotator) for entry in [*values.objects("history"), values]]
    return labels


def content_of(label: Label) -> tuple[object, ...]:
    """What a person's cells say."""
    kind = label.error_kind and label.error_kind.lower()
    return label.verdict, label.error_step, kind, label.note or None


def stamped(labels: list[Label], rollout_id: str, now: str, seen: Counter[str]) -> list[Label]:
    """Gives each label that lacks them a time, and a uid that a second import would repeat."""
    result = []
    for label in labels:
        content = short_id(rollout_id, label.annotator, label.verdict, label.error_step, label.note)
        seen[content] += 1
        uid = label.uid or short_id(content, label.at, seen[content])
        result.append(replace(label, uid=uid, at=label.at or now))
    return result


def read_sightings(items: Any) -> list[VoteView]:
    return [
        VoteView(values.required("annotator", kinds.name), values.required("at", kinds.moment))
        for values in each_object(items, "sightings")
    ]


def read_gradings(items: Any) -> list[Grading]:
    return [
        Grading(
            item.required("by", kinds.word_among(["harness", "person"])),
            item.optional("gold", kinds.gold),
            item.optional("correct", kinds.flag),
        )
        for item in each_object(items, GRADINGS)
    ]


def read_answer_reports(items: Any) -> list[Correction]:
    """Their `rollout` is for the importer to fill."""
    return [
        Correction(
            0,
            values.required("annotator", kinds.name),
            values.required("at", kinds.moment),
            values.optional("note", kinds.text),
            values.optional("gold_before", kinds.text),
            values.optional("gold_after", kinds.text),
            values.optional("correct_before", kinds.flag),
            values.optional("correct_after", kinds.flag),
        )
        for values in each_object(items, "answer_reports")
    ]
