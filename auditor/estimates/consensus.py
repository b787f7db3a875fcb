"""What a rollout's log of labels comes to."""

from typing import NamedTuple

from auditor.stats.terms import UNREAD
from cot_audit_store.records import IMPORTED, PICKED, RANDOM_SAMPLE, SECOND_LOOK, Label, Verdict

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


def standing_labels(log: list[Label]) -> list[Label]:
    """The latest entry of each reading, if it has a verdict."""
    latest = {(label.annotator, label.reading): label for label in log}
    return [label for label in latest.values() if label.verdict]


def counted_labels(log: list[Label]) -> list[Label]:
    """An adjudicator who cannot decide leaves the readings as they were."""
    return standing_labels([e for e in log if not (e.adjudicated and e.verdict == "unsure")])


def deciding_labels(log: list[Label]) -> list[Label]:
    """What a person decides at a second look is their word, in place of their earlier readings."""
    labels = counted_labels(log)
    revised = {e.annotator for e in labels if e.reading == SECOND_LOOK and e.verdict != "unsure"}
    return [
        label
        for label in labels
        if (label.reading == SECOND_LOOK) == (label.annotator in revised) or label.adjudicated
    ] or labels


def first_entry(log: list[Label]) -> Label:
    """The one that says how the CoT came to be read. A label that was undone says nothing."""
    # In a merged log, a withdrawal on one copy comes before the entries that stand on another.
    undone = {(e.annotator, e.reading): place for place, e in enumerate(log) if not e.verdict}
    kept = [e for place, e in enumerate(log) if place > undone.get((e.annotator, e.reading), -1)]
    return min(kept or log, key=lambda label: label.at)


def blind(log: list[Label]) -> list[Label]:
    """The log as it stood, for each person, before they saw the votes."""
    return [label for label in log if not label.saw_votes]


def consensus_of(log: list[Label], *, trust_labels: bool = False) -> Consensus | None:
    """None where no label stands. An adjudication outranks imported labels, and they the rest."""
    if not (labels := deciding_labels(log)):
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
    verdict = UNREAD if sound == flawed else int(sound > flawed)
    verdict = int("sound" in true) if len(true) == 1 else verdict
    certain = len(true) == 1 or (trust_labels and verdict != UNREAD)
    sampled = first_entry(log).queue not in (IMPORTED, PICKED, "conflicts")
    sampled |= any(label.reason == RANDOM_SAMPLE for label in log)
    return Consensus(sound, flawed, unsure, verdict, certain, sampled)


def deciding_log(own: list[Label], shared: list[Label]) -> list[Label]:
    """A rollout keeps a verdict of its own that is taken as true, whatever its duplicates got."""
    found = consensus_of(own) if len(own) < len(shared) else None
    return own if found and found.certain else shared


def steered_by(log: list[Label]) -> dict[str, list[int]]:
    """The votes, by judge, that a queue went by when it chose the rollout."""
    first = first_entry(log) if log else None
    return {} if not first or first.queue == "random" else first.queue_saw or {}


def independent_labels(log: list[Label]) -> list[Label]:
    """The verdicts that people reached before they saw the votes or each other's labels."""
    alone = [one for one in blind(log) if not one.adjudicated and one.reading != SECOND_LOOK]
    return [one for one in standing_labels(alone) if one.verdict != "unsure"]
