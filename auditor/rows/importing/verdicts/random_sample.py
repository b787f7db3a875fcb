"""Labels that their owner says are a uniform sample of their curves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from auditor.rows.importing.summary import Notes
from cot_audit_store import judges, labels
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.imports import Import
from cot_audit_store.records import IMPORTED, RANDOM_SAMPLE, Curve, Label

FALSE_ALARMS = 0.01  # of samples that are random, at most this share is said not to be
PAGE = 5000
_OUTCOMES = {
    (True, False): "all sound",
    (False, True): "all flawed",
    (True, True): "split",
    (False, False): "missing",
}

Group = tuple[str, str]  # whose votes, and what they come to


class RandomSample:
    """Its labels wait for the import's end, since a draw's probability depends on them all."""

    def __init__(self, job: Import, notes: Notes, confirm: Callable[[str], bool] | None) -> None:
        self._job, self._notes, self._confirm = job, notes, confirm
        self._labels: dict[str, tuple[int, Label]] = {}  # by uid

    def add(self, rollout: int, label: Label) -> bool:
        """Returns whether the label was not yet among them."""
        is_new = label.uid not in self._labels
        self._labels[label.uid] = rollout, label
        return is_new

    def store(self) -> None:
        db, logs = self._job.db, labels.all_logs(self._job.db)
        drawn = {n for n, label in self._labels.values() if _can_be_drawn(label)}
        # Two uniform samples of a curve are one larger one.
        earlier = {n: label for n, log in logs.items() for label in log if _is_marked(label)}
        correct = defaultdict[Curve, list[int]](list)
        for number, curve, _, is_correct, _ in self._job.every_rollout():
            if is_correct:
                correct[curve].append(number)
        curves = [numbers for numbers in correct.values() if not drawn.isdisjoint(numbers)]
        if not curves:
            raise AuditError(
                Option("random_sample", True), " needs labels on correct rollouts, and found none."
            )
        sample, chances = drawn | earlier.keys(), dict[int, float]()
        for numbers in curves:
            members = sample.intersection(numbers)
            chances |= dict.fromkeys(members, len(members) / len(numbers))
        stored = {label.uid for log in logs.values() for label in log}
        entries = []
        for number, label in [*earlier.items(), *self._labels.values()]:
            chance = chances.get(number) if _can_be_drawn(label) else None
            marked = _marked(label, chance)
            if label.uid not in stored:
                entries.append((number, marked if chance else label))
            elif chance and chance != getattr(earlier.get(number), "probability", None):
                # The log cannot be edited, so the entry is repeated. It keeps its time, and with
                # that its place before any later correction.
                uid = short_id(label.uid, chance)
                earlier[number] = replace(marked, uid=uid)
                entries.append((number, earlier[number]))
        with db.write():
            labels.append(db, entries, self._job.id)
        self._notes.say(
            f"The random sample has {len(chances):,} of {sum(map(len, curves)):,} correct rollouts."
        )
        self._check(curves, set(chances))

    def _check(self, curves: list[list[int]], sample: set[int]) -> None:
        """Tests each group's share of the sample exactly, with Bonferroni's correction."""
        in_curves, in_sample = defaultdict[Group, Counter[int]](Counter), Counter[Group]()
        for curve, numbers in enumerate(curves):
            for number, group in self._groups(numbers):
                in_curves[group][curve] += 1
                in_sample[group] += number in sample
        sizes = [(len(numbers), len(sample.intersection(numbers))) for numbers in curves]
        tests = [
            (*tail_and_mean([(*sizes[c], n) for c, n in counts.items()], in_sample[group]), group)
            for group, counts in in_curves.items()
        ]
        if tests and 2 * len(tests) * min(tests)[0] < FALSE_ALARMS:
            _, mean, (whose, outcome) = min(tests)
            doubt = (
                f"The sample does not look random: the votes of {whose} are {outcome} on"
                f" {in_sample[whose, outcome]:,} of its {len(sample):,} rollouts, where a random"
                f" sample would have about {mean:,.0f}. If the cases were picked, the estimates"
                " will be biased. They then belong in an audit without --random-sample."
            )
            if self._confirm and not self._confirm(doubt):  # the log could not take it back
                raise AuditError("Nothing was imported.")
            self._notes.say(doubt)

    def _groups(self, numbers: list[int]) -> Iterator[tuple[int, Group]]:
        for start in range(0, len(numbers), PAGE):
            page = judges.tallies_on(self._job.db, numbers[start : start + PAGE], unpublished=True)
            for number, by_judge in page.items():
                voters = {repr(judge): tally[:2] for judge, tally in by_judge.items()}
                if len(voters) > 1:
                    voters["the judges together"] = list(
                        map(sum, zip(*voters.values(), strict=True))
                    )
                for whose, (sound, flawed) in voters.items():
                    yield number, (whose, _OUTCOMES[sound > 0, flawed > 0])


def _can_be_drawn(label: Label) -> bool:
    return label.queue == IMPORTED and label.verdict is not None


def _marked(label: Label, chance: float | None) -> Label:
    """A table's own column `reason` is the person's, and is kept under another name."""
    if label.reason not in (None, "", RANDOM_SAMPLE):
        label = replace(label, extra=(label.extra or {}) | {"own_reason": label.reason})
    return replace(label, reason=RANDOM_SAMPLE, probability=chance)


def _is_marked(label: Label) -> bool:
    return label.reason == RANDOM_SAMPLE and label.probability is not None


def tail_and_mean(urns: Sequence[tuple[int, int, int]], seen: int) -> tuple[float, float]:
    """The smaller tail at `seen` of a sum of hypergeometric counts, and the sum's mean.

    Each urn is its size, the number drawn from it, and the number in it that count.
    """
    import numpy as np
    from scipy.stats import hypergeom  # slow to import

    each = [hypergeom.pmf(np.arange(drawn + 1), size, good, drawn) for size, drawn, good in urns]
    chances = reduce(np.convolve, each)
    mean = sum(drawn * good / size for size, drawn, good in urns)
    return float(min(chances[: seen + 1].sum(), chances[seen:].sum())), mean
