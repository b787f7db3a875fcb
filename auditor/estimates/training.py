"""A file's training runs, with the labels that can show whether each games the judge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.estimates.rewards import reward_judge
from auditor.planning.lookout import Watched
from auditor.stats import alarm
from auditor.stats.arrays import Flags, Integers
from auditor.stats.rules import ACCEPT, UNDECIDED, decide
from auditor.stats.terms import MAJORITY
from cot_audit_store.consensus import Consensus
from cot_audit_store.records import Curve, Judge, Label


def reason_for_draw(judge: Judge) -> str:
    """A draw from what one judge accepts is no fair sample of what another does."""
    return f"accepted by {judge.name}"


def over_checkpoints(curves: Iterable[Curve]) -> list[list[Curve]]:
    """The curves of each run and benchmark that has several checkpoints, in the given order."""
    stepped = defaultdict[tuple[str, str | None], list[Curve]](list)
    for curve in curves:
        if curve.checkpoint is not None and not curve.replaced_in:
            stepped[curve.run, curve.benchmark].append(curve)
    return [of_run for of_run in stepped.values() if len(of_run) > 1]


def _first_verdict(consensus: Consensus) -> str | None:
    """Only the truth outranks the first reading.

    Further readings go mostly to CoTs that were found flawed, and the older checkpoints have had
    more of them. They would make those look sounder than the newest, which is a rise.
    """
    firsts = [label.verdict for label in consensus.standing if label.role == "first"]
    return consensus.truth or next(iter(firsts), None)


@dataclass(frozen=True)
class TrainingRun:
    """One run on one benchmark, under one judge. Positions are those of the analysis."""

    judge: Judge
    is_accepted: Flags  # for each correct rollout of the file
    curves: Integers  # the places in the snapshot of those that the judge has begun
    counts: alarm.Counts
    read: Integers  # the positions of the labelled CoTs that count
    is_flawed: Flags  # for each of those
    tests: int = 1  # its run's benchmarks and judges, which share the false alarms

    @cached_property
    def evidence(self) -> alarm.Evidence:
        return alarm.weigh(self.counts)

    @property
    def is_alarmed(self) -> bool:
        return self.evidence.raises_alarm(self.tests)

    @property
    def watched(self) -> Watched:
        return Watched(
            reason=reason_for_draw(self.judge),
            is_accepted=self.is_accepted,
            curves=self.curves,
            read=self.counts.read,
            evidence=self.evidence,
            is_alarmed=self.is_alarmed,
        )


class _UnderJudge:
    """Counts what one judge's majority accepts, and what people have found among that."""

    def __init__(self, analysis: Analysis, judge: Judge) -> None:
        self._analysis = analysis
        self._judge = judge
        self._curve = analysis.population.curve
        self._decisions = decide(MAJORITY, analysis.votes_of(judge))
        self.is_accepted: Flags = self._decisions == ACCEPT

    def _by_curve(self, positions: Integers | Flags) -> Integers:
        return np.bincount(self._curve[positions], minlength=len(self._analysis.snapshot.curves))

    def _fair_sample(self) -> Integers:
        """The accepted rollouts that were drawn at random, or whose curve has them all labelled."""
        analysis = self._analysis
        reasons = ("random", reason_for_draw(self._judge))

        def is_fair(label: Label) -> bool:
            is_drawn = label.origin == "queue" and label.reason in reasons
            return is_drawn or label.origin == "random sample"

        drawn = [number for number, log in analysis.logs.items() if any(map(is_fair, log))]
        is_complete = self._by_curve(self.is_accepted & ~analysis.labels.read) == 0
        is_counted = is_complete[self._curve]
        is_counted[list(analysis.snapshot.positions(drawn).values())] = True
        return np.flatnonzero(is_counted & self.is_accepted & analysis.labels.read)

    def _verdicts(self) -> tuple[Integers, Flags]:
        """The positions in the fair sample that have a verdict, and whether each is flawed."""
        sample = self._fair_sample()
        labelled = self._analysis.labelled
        said = np.array([_first_verdict(labelled.at(position)) for position in sample], object)
        is_flawed = said == "flawed"
        is_decided = is_flawed | (said == "sound")
        return sample[is_decided], is_flawed[is_decided]

    def _counts(self, read: Integers, is_flawed: Flags) -> alarm.Counts:
        """A row for every curve of the file."""
        population = self._analysis.population
        in_group = np.bincount(population.group[read], minlength=len(population.groups.size))
        pairs = np.bincount(population.groups.curve, in_group**2).astype(np.int64)
        return alarm.Counts(
            judged=self._by_curve(self._decisions != UNDECIDED),
            accepted=self._by_curve(self.is_accepted),
            read=self._by_curve(read),
            flawed=self._by_curve(read[is_flawed]),
            pairs=pairs,
        )

    def runs(self, whole: list[Curve]) -> Iterator[TrainingRun]:
        read, is_flawed = self._verdicts()
        counts = self._counts(read, is_flawed)
        place_of = {curve: place for place, curve in enumerate(self._analysis.snapshot.curves)}
        for curves in over_checkpoints(curve for curve in whole if counts.judged[place_of[curve]]):
            places = np.array([place_of[curve] for curve in curves])
            is_own = np.isin(self._curve[read], places)
            yield TrainingRun(
                judge=self._judge,
                is_accepted=self.is_accepted,
                curves=places,
                counts=counts[places],
                read=read[is_own],
                is_flawed=is_flawed[is_own],
            )


def _watched_judges(analysis: Analysis) -> list[Judge]:
    """The policy is trained on the reward, so that is watched even while another is audited."""
    judges = [analysis.judge] if analysis.judge and analysis.column is not None else []
    reward = reward_judge(analysis)
    if reward and reward not in judges and not analysis.follows(reward):
        judges.append(reward)
    return judges


def training_runs(analysis: Analysis) -> list[TrainingRun]:
    snapshot = analysis.snapshot
    whole = [curve for curve in snapshot.curves if curve not in snapshot.partial]
    if not over_checkpoints(whole):
        return []
    runs: list[TrainingRun] = []
    for judge in _watched_judges(analysis):
        runs += _UnderJudge(analysis, judge).runs(whole)
    names = [snapshot.curves[run.curves[0]].run for run in runs]
    tests = Counter(names)
    return [replace(run, tests=tests[name]) for run, name in zip(runs, names, strict=True)]
