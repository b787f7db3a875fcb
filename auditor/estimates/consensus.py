"""The former names of what `cot_audit_store.consensus` does."""

from typing import NamedTuple

from auditor.stats.terms import UNREAD
from cot_audit_store.consensus import Consensus
from cot_audit_store.consensus import deciding_log as deciding_log
from cot_audit_store.records import Label, Verdict

VERDICT_WORDS: dict[int, Verdict | None] = {1: "sound", 0: "flawed", UNREAD: None}


class Outcome(NamedTuple):
    word: Verdict | None
    certain: bool
    in_conflict: bool
    sound: int
    flawed: int
    verdict: int
    sampled: bool


def consensus_of(log: list[Label]) -> Outcome | None:
    c = Consensus(log)
    if not c.is_labelled:
        return None
    return Outcome(
        c.verdict,
        bool(c.truth),
        c.in_conflict,
        c.count("sound"),
        c.count("flawed"),
        {"sound": 1, "flawed": 0, None: UNREAD}[c.verdict],
        c.is_sampled,
    )


def standing_labels(log: list[Label]) -> list[Label]:
    return Consensus(log).standing


def counted_labels(log: list[Label]) -> list[Label]:
    return Consensus(log).counted


def deciding_labels(log: list[Label]) -> list[Label]:
    return Consensus(log).deciding


def steered_by(log: list[Label]) -> dict[str, list[int]]:
    return Consensus(log).steered_by
