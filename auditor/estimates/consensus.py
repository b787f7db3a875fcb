"""What a rollout's log of labels comes to."""

from typing import NamedTuple

from auditor.stats.readings import UNREAD, consensus
from cot_audit_store.records import IMPORTED, PICKED, Label, Verdict

VERDICT_WORDS: dict[int, Verdict | None] = {1: "sound", 0: "flawed", UNREAD: None}


class Consensus(NamedTuple):
    sound: int
    flawed: int
    unsure: int
    verdict: int  # 1 sound, 0 flawed, or UNREAD
    certain: bool
    sampled: bool

    @property
    def word(self) -> Verdict | None:
        return VERDICT_WORDS[self.verdict]

    @property
    def in_conflict(self) -> bool:
        """Readers disagree, or two of them could not decide."""
        undecided = self.unsure > 1 and self.verdict == UNREAD
        return not self.certain and (bool(self.sound and self.flawed) or undecided)


def current(log: list[Label]) -> dict[str, Label]:
    """Each person's latest entry."""
    return {label.annotator: label for label in log}


def blind(log: list[Label]) -> list[Label]:
    """The log as it stood, for each person, before they saw the votes."""
    return [label for label in log if not label.saw_votes]


def consensus_of(log: list[Label], *, trust_labels: bool = False) -> Consensus | None:
    """None where no label stands. An adjudication outranks imported labels, and they the rest."""
    # An adjudicator who cannot decide leaves the readings as they were.
    counted = [label for label in log if not (label.adjudicated and label.verdict == "unsure")]
    labels = [label for label in current(counted).values() if label.verdict]
    if not labels:
        return None
    words = [label.verdict for label in labels]
    sound, flawed, unsure = words.count("sound"), words.count("flawed"), words.count("unsure")
    decided = [label for label in labels if label.verdict != "unsure"]
    rulings = sorted((label for label in decided if label.adjudicated), key=lambda label: label.at)
    true = {
        label.verdict
        for label in rulings[-1:] or decided
        if label.adjudicated or label.queue == IMPORTED
    }
    verdict = int("sound" in true) if len(true) == 1 else consensus(sound, flawed)
    certain = len(true) == 1 or (trust_labels and verdict != UNREAD)
    sampled = log[0].queue not in (IMPORTED, PICKED, "conflicts")
    return Consensus(sound, flawed, unsure, verdict, certain, sampled)


def steered_by(log: list[Label]) -> dict[str, list[int]]:
    """The votes, by judge, that a queue went by when it chose the rollout."""
    return {} if not log or log[0].queue == "random" else log[0].queue_saw or {}
