"""Which labels count, and what they come to. Every figure, export and view goes by this rule."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from cot_audit_store.records import Label, Verdict


def _last_entries(log: Iterable[Label]) -> list[Label]:
    """The last entry of each reading by each person. It has no verdict if it was undone."""
    return list({(label.annotator, label.reading): label for label in log}.values())


def _standing(log: Iterable[Label]) -> list[Label]:
    return [label for label in _last_entries(log) if label.verdict]


class Consensus:
    """What one log of labels comes to. The log is that of a rollout, or of a CoT (see `merged`).

    Entries become a verdict in four steps, each of which is a property: `standing`, `counted`,
    `deciding` and `verdict`.
    """

    def __init__(self, log: Sequence[Label]) -> None:
        self.log = log  # from the oldest entry

    @property
    def last_entries(self) -> list[Label]:
        return _last_entries(self.log)

    @cached_property
    def standing(self) -> list[Label]:
        """The labels that nobody has changed or undone: at most one for each person's reading."""
        return _standing(self.log)

    @cached_property
    def counted(self) -> list[Label]:
        """Those that stand, except that an unsure adjudication changes nothing."""
        return _standing(
            label for label in self.log if not (label.adjudicated and label.verdict == "unsure")
        )

    @cached_property
    def deciding(self) -> list[Label]:
        """Those that count, except that a second look replaces its person's other readings.

        A second look that ends unsure replaces nothing, and is left out if there is anything else.
        A repeat counts beside the first reading, so a person can be in conflict with themselves.
        """
        counted = self.counted
        revised = {
            label.annotator
            for label in counted
            if label.role == "second look" and label.verdict != "unsure"
        }
        deciding = []
        for label in counted:
            if label.role == "adjudication":
                deciding.append(label)
            elif label.role == "second look":
                if label.annotator in revised:
                    deciding.append(label)
            elif label.annotator not in revised:
                deciding.append(label)
        return deciding or counted

    @cached_property
    def truth(self) -> Verdict | None:
        """The verdict that is taken as true, if there is one.

        That is the latest adjudication's or, without one, that of imported labels which agree.
        """
        decided = [label for label in self.deciding if label.verdict != "unsure"]
        adjudications = [label for label in decided if label.role == "adjudication"]
        if adjudications:
            authorities = sorted(adjudications, key=lambda label: label.at)[-1:]
        else:
            authorities = [label for label in decided if label.is_imported]
        verdicts = {label.verdict for label in authorities}
        if len(verdicts) != 1:
            return None
        return "sound" if "sound" in verdicts else "flawed"

    @property
    def verdict(self) -> Verdict | None:
        """The truth, or else what most of the deciding labels say. A tie is no verdict."""
        if self.truth:
            return self.truth
        lead = self.count("sound") - self.count("flawed")
        if lead == 0:
            return None
        return "sound" if lead > 0 else "flawed"

    def count(self, verdict: str) -> int:
        return sum(label.verdict == verdict for label in self.deciding)

    @property
    def is_labelled(self) -> bool:
        return bool(self.deciding)

    @property
    def in_conflict(self) -> bool:
        """Whether it needs an adjudicator: readers disagree, or two of them could not decide."""
        if self.truth:
            return False
        if self.count("sound") and self.count("flawed"):
            return True
        return self.verdict is None and self.count("unsure") > 1

    # How the CoT came to be read

    @cached_property
    def first_entry(self) -> Label:
        """The earliest entry, unless its label was wholly undone. The log must not be empty."""
        # A merged log is not in the order of time, so this goes by places in the log.
        undone_at = {
            (label.annotator, label.reading): place
            for place, label in enumerate(self.log)
            if not label.verdict
        }
        kept = [
            label
            for place, label in enumerate(self.log)
            if place > undone_at.get((label.annotator, label.reading), -1)
        ]
        return min(kept or self.log, key=lambda label: label.at)

    @property
    def is_in_random_sample(self) -> bool:
        return any(label.origin == "random sample" for label in self.log)

    @property
    def is_sampled(self) -> bool:
        """Whether it was chosen in a way that we know, so that it speaks for unread CoTs too."""
        first = self.first_entry
        return (first.origin == "queue" and first.queue != "conflicts") or self.is_in_random_sample

    @property
    def steered_by(self) -> dict[str, list[int]]:
        """The votes, by judge, that a queue went by when it chose the rollout."""
        if not self.log:
            return {}
        first = self.first_entry
        if first.queue == "random":
            return {}
        return first.queue_saw or {}

    # Before the votes were seen

    @property
    def blind_log(self) -> list[Label]:
        """The log as it stood, for each person, before they saw the votes."""
        return [label for label in self.log if not label.saw_votes]

    @property
    def independent(self) -> list[Label]:
        """The verdicts that people reached before they saw the votes or each other's labels."""
        alone = (label for label in self.blind_log if label.role in ("first", "repeat"))
        return [label for label in _standing(alone) if label.verdict != "unsure"]


def merged(logs_of_copies: Iterable[list[Label]]) -> list[Label]:
    """One log from those of rollouts that have the same CoT.

    Readings that were undone come first. Otherwise an undo on one rollout would cancel the same
    person's label on another.
    """
    logs = list(logs_of_copies)
    if len(logs) == 1:
        return logs[0]
    undone = []
    kept = []
    for log in logs:
        standing = {(label.annotator, label.reading) for label in _standing(log)}
        for label in log:
            if (label.annotator, label.reading) in standing:
                kept.append(label)
            else:
                undone.append(label)
    undone.sort(key=lambda label: label.at)
    kept.sort(key=lambda label: label.at)
    return undone + kept


def deciding_log(own: list[Label], shared: list[Label]) -> list[Label]:
    """The log that gives a rollout its verdict: its CoT's, unless its own holds a truth."""
    if len(own) < len(shared) and Consensus(own).truth:
        return own
    return shared
