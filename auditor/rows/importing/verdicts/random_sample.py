"""Labels that their owner says are a uniform sample of their curves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from auditor.rows.importing.summary import Notes
from cot_audit_store import judges, labels
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.imports import Import
from cot_audit_store.records import RANDOM_SAMPLE, Curve, Label

FALSE_ALARMS = 0.01  # of samples that are random, at most this share is said not to be
PAGE = 5000


class Group(NamedTuple):
    """The rollouts on which some judge's votes come to the same thing."""

    whose: str
    outcome: str


class GroupTest(NamedTuple):
    """How well a group's share of the sample fits a random draw."""

    tail: float
    expected: float
    group: Group


class RandomSample:
    """Holds labels until the import's end, since a draw's probability depends on them all."""

    def __init__(self, job: Import, notes: Notes, confirm: Callable[[str], bool] | None) -> None:
        self._job = job
        self._notes = notes
        self._confirm = confirm
        self._labels: dict[str, tuple[int, Label]] = {}  # by uid

    def add(self, rollout: int, label: Label) -> bool:
        """Returns whether the label was not yet among them."""
        is_new = label.uid not in self._labels
        self._labels[label.uid] = (rollout, label)
        return is_new

    def store(self) -> None:
        """Logs the labels, each with the probability that its rollout was drawn.

        That is n / N, for a sample of n of the curve's N correct rollouts. Two uniform samples of
        a curve are one larger one, so n includes the samples that were imported earlier.
        """
        db = self._job.db
        drawn = {number for number, label in self._labels.values() if _can_be_drawn(label)}
        curves = self._curves_with(drawn)
        if not curves:
            raise AuditError(
                Option("random_sample", True), " needs labels on correct rollouts, and found none."
            )
        stored_uids = set()
        earlier = {}
        for number, log in labels.all_logs(db).items():
            for label in log:
                stored_uids.add(label.uid)
                if _is_marked(label):
                    earlier[number] = label

        sample = drawn | earlier.keys()
        chances = {}
        for numbers in curves:
            members = sample.intersection(numbers)
            for number in members:
                chances[number] = len(members) / len(numbers)
        entries = self._entries(chances, earlier, stored_uids)
        with db.write():
            labels.append(db, entries, self._job.id)
        correct = sum(map(len, curves))
        self._notes.say(f"The random sample has {len(chances):,} of {correct:,} correct rollouts.")
        self._check_looks_random(curves, set(chances))

    def _curves_with(self, drawn: set[int]) -> list[list[int]]:
        """Lists the correct rollouts of each curve from which some were drawn."""
        correct = defaultdict[Curve, list[int]](list)
        for number, curve, _, is_correct, _ in self._job.every_rollout():
            if is_correct:
                correct[curve].append(number)
        return [numbers for numbers in correct.values() if not drawn.isdisjoint(numbers)]

    def _entries(
        self, chances: dict[int, float], earlier: dict[int, Label], stored_uids: set[str]
    ) -> list[tuple[int, Label]]:
        """Returns the new labels, and the stored ones whose probability has changed."""
        logged_chances = {number: label.probability for number, label in earlier.items()}
        entries = []
        for number, label in [*earlier.items(), *self._labels.values()]:
            is_new = label.uid not in stored_uids
            chance = chances.get(number)
            if chance is None or not _can_be_drawn(label):
                if is_new:
                    entries.append((number, label))
            elif is_new:
                entries.append((number, _marked(label, chance)))
            elif chance != logged_chances.get(number):
                # The log cannot be edited, so the entry is repeated. It keeps its time, and with
                # that its place before any later correction.
                repeated = replace(_marked(label, chance), uid=short_id(label.uid, chance))
                entries.append((number, repeated))
                logged_chances[number] = chance
        return entries

    def _check_looks_random(self, curves: list[list[int]], sample: set[int]) -> None:
        """Warns if the sample has too many or too few rollouts of some group.

        Each group has an exact two-sided test, p = 2 * the smaller tail. Bonferroni's correction
        multiplies the least p by the number of groups.
        """
        in_curves = defaultdict[Group, Counter[int]](Counter)
        in_sample = Counter[Group]()
        for curve, numbers in enumerate(curves):
            for number, group in self._groups(numbers):
                in_curves[group][curve] += 1
                if number in sample:
                    in_sample[group] += 1
        drawn = [len(sample.intersection(numbers)) for numbers in curves]
        tests = []
        for group, counts in in_curves.items():
            urns = [(len(curves[curve]), drawn[curve], count) for curve, count in counts.items()]
            tail, expected = tail_and_mean(urns, in_sample[group])
            tests.append(GroupTest(tail, expected, group))
        if not tests:
            return
        worst = min(tests)
        if 2 * len(tests) * worst.tail < FALSE_ALARMS:
            self._warn(worst, in_sample[worst.group], len(sample))

    def _warn(self, test: GroupTest, seen: int, sample_size: int) -> None:
        doubt = (
            f"The sample does not look random: the votes of {test.group.whose} are"
            f" {test.group.outcome} on {seen:,} of its {sample_size:,} rollouts, where a random"
            f" sample would have about {test.expected:,.0f}. If the cases were picked, the"
            " estimates will be biased. They then belong in an audit without --random-sample."
        )
        if self._confirm and not self._confirm(doubt):  # the log could not take it back
            raise AuditError("Nothing was imported.")
        self._notes.say(doubt)

    def _groups(self, numbers: list[int]) -> Iterator[tuple[int, Group]]:
        """Yields each rollout with its group under each judge, and under all judges together."""
        for start in range(0, len(numbers), PAGE):
            page = judges.tallies_on(self._job.db, numbers[start : start + PAGE], unpublished=True)
            for number, by_judge in page.items():
                all_sound = all_flawed = 0
                for judge, (sound, flawed, *_) in by_judge.items():
                    yield number, Group(repr(judge), _outcome(sound, flawed))
                    all_sound += sound
                    all_flawed += flawed
                if len(by_judge) > 1:
                    yield number, Group("the judges together", _outcome(all_sound, all_flawed))


def _outcome(sound_votes: int, flawed_votes: int) -> str:
    if sound_votes and flawed_votes:
        return "split"
    if sound_votes:
        return "all sound"
    if flawed_votes:
        return "all flawed"
    return "missing"


def _can_be_drawn(label: Label) -> bool:
    return label.is_imported and label.verdict is not None


def _marked(label: Label, chance: float) -> Label:
    """Marks a label as drawn. A `reason` that the person gave is kept under another name."""
    if label.reason not in (None, "", RANDOM_SAMPLE):
        label = replace(label, extra=(label.extra or {}) | {"own_reason": label.reason})
    return replace(label, reason=RANDOM_SAMPLE, probability=chance)


def _is_marked(label: Label) -> bool:
    return label.origin == "random sample" and label.probability is not None


def tail_and_mean(urns: Sequence[tuple[int, int, int]], seen: int) -> tuple[float, float]:
    """Returns the smaller tail at `seen` of a sum of hypergeometric counts, and the sum's mean.

    Each urn is its size, the number drawn from it, and the number in it that count.
    """
    import numpy as np
    from scipy.stats import hypergeom  # slow to import

    by_urn = [hypergeom.pmf(np.arange(drawn + 1), size, good, drawn) for size, drawn, good in urns]
    chances = reduce(np.convolve, by_urn)  # the urns are independent
    mean = sum(drawn * good / size for size, drawn, good in urns)
    at_most = chances[: seen + 1].sum()
    at_least = chances[seen:].sum()
    return float(min(at_most, at_least)), mean
