"""The estimates behind a report or a queue, each computed once and only if asked for."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.estimates.labelled import Labelled
from auditor.estimates.snapshot import Snapshot
from auditor.stats.arrays import Flags, Floats, Integers, distinct_rows
from auditor.stats.curves import Successes
from auditor.stats.population import Labels, Population, Readings
from auditor.stats.rates import ByVotes
from auditor.stats.soundness import SoundnessDraws, panel
from auditor.stats.soundness.design import Design
from auditor.stats.terms import PANEL, Measure
from auditor.stats.votes.imputation import Cells, curves_with_a_verdict, judged_successes
from cot_audit_store import judges
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.labels import Logs
from cot_audit_store.records import Judge

FEWEST_FOR_PANEL = 20
# A judge seems to have been given the labelled cases if it has voted on this many sampled ones,
# and if this share of the rollouts that it voted on were chosen for reading before it did.
FEWEST_CHOSEN = 10
MOSTLY = 0.9
# What an analysis works out at length, and is the same whichever judge is audited.
OF_NO_JUDGE = ("labelled", "following", "soundness", "panel_chance", "_panel_soundness")


def judge_named(db: Database, name: str | None) -> Judge | None:
    """The same as the store's, but it knows the panel. A stored judge of that name comes first."""
    if name == PANEL and all(judge.name != PANEL for judge in judges.listed(db)):
        return Judge(PANEL, votes=1, role="panel")
    return judges.named(db, name)


def is_panel(judge: Judge | None) -> bool:
    return judge is not None and judge.method == "panel"


@dataclass
class Analysis:
    """Arrays have a row for each correct rollout, and a judge's place in them is its column."""

    snapshot: Snapshot
    logs: Logs
    judge: Judge | None  # the one that is audited
    trust_labels: bool

    @property
    def population(self) -> Population:
        return self.snapshot.population

    def of_judge(self, judge: Judge | None) -> "Analysis":
        """The analysis of another judge, with the fits that this one has made so far."""
        other = replace(self, judge=judge)
        vars(other).update({name: vars(self)[name] for name in OF_NO_JUDGE if name in vars(self)})
        return other

    # Labels

    @cached_property
    def labelled(self) -> Labelled:
        return Labelled(self.snapshot, self.logs, self.trust_labels)

    @property
    def readings(self) -> Readings:
        return self.labelled.readings

    @property
    def readers(self) -> list[str]:
        return self.labelled.readers

    @property
    def labels(self) -> Labels:
        return self.labelled.labels

    @cached_property
    def labelled_cots(self) -> Integers:
        """The position of one rollout for each labelled CoT of each curve."""
        population = self.population
        read = np.flatnonzero(self.labels.read)
        distinct, _ = distinct_rows(
            np.column_stack([population.curve[read], population.original[read]])
        )
        return read[distinct]

    @cached_property
    def labels_by_curve(self) -> Integers:
        """How many different CoTs of each curve have a label."""
        curves = self.population.curve[self.labelled_cots]
        return np.bincount(curves, minlength=len(self.snapshot.curves))

    @cached_property
    def is_unread(self) -> Flags:
        """For each curve, whether it has correct rollouts and no label on any of them."""
        correct = np.bincount(self.population.curve, minlength=len(self.snapshot.curves))
        return np.asarray((correct > 0) & (self.labels_by_curve == 0))

    # The model of soundness

    def _came_after_labels(self, column: int, voted_first: int) -> bool:
        """Whether the judge has voted on little else than cases that were already labelled.

        `voted_first` is the number of cases that had its votes before they were chosen.
        """
        labels = self.labels
        voted = self.population.votes[:, column].any(axis=1)
        if (voted & labels.sampled).sum() < FEWEST_CHOSEN:
            return False
        chosen_before_it_voted = (voted & labels.read).sum() - voted_first
        if chosen_before_it_voted < MOSTLY * voted.sum():
            return False
        # Where nearly all of a curve is labelled, any judge's votes lie on labelled cases.
        curve = self.population.curve
        passed_over = ~voted & np.isin(curve, curve[voted])
        passed_over_and_labelled = passed_over & labels.read
        return bool(passed_over_and_labelled.sum() < passed_over.sum() / 2)

    @cached_property
    def following(self) -> Flags:
        """For each judge, whether it was given labelled cases alone.

        Its votes are then no sample of the rollouts, and say nothing of the unread ones.
        """
        voted_first: Counter[str] = Counter()
        for consensus in self.labelled.by_cot.values():
            voted_first.update((consensus.first_entry.queue_saw or {}).keys())
        following = []
        for column, judge in enumerate(self.snapshot.voters):
            if judge.model and judge.scope == "labelled":
                has_judged_all = self.population.votes[:, column].any(axis=1).all()
                following.append(not has_judged_all)
            elif judge.model and judge.taught_by is None:  # we chose its rollouts at random
                following.append(False)
            else:  # it was imported, or began as a trial on labelled cases: only its votes can tell
                name = judge.former_name or judge.name
                following.append(self._came_after_labels(column, voted_first[name]))
        return np.array(following, bool)

    @property
    def design(self) -> Design:
        return self.snapshot.design(self.following)

    @cached_property
    def soundness(self) -> SoundnessDraws | None:
        """None where nothing is labelled."""
        if not len(self.readings.rollout):
            return None
        return SoundnessDraws(self.design, self.readings, self.labels, self.snapshot.disputed)

    @cached_property
    def reader_errors(self) -> dict[str, Floats]:
        """By annotator: draws of the share of flaws missed, and of sound CoTs rejected."""
        readers = self.readers
        if self.soundness is None or self.trust_labels or not readers:
            return {}
        return dict(zip(readers, self.soundness.posterior.reader_errors, strict=True))

    # The panel

    @cached_property
    def _panel_readings(self) -> Readings:
        """Labels teach the panel if they are a sample, or leave no rollout of their curve out."""
        curves = self.snapshot.curves
        curve_of = self.population.curve
        unread = np.bincount(curve_of[~self.labels.read], minlength=len(curves))
        is_whole = np.array([curve not in self.snapshot.partial for curve in curves], bool)
        is_census = (unread == 0) & is_whole
        readings = self.readings
        return replace(readings, sampled=readings.sampled | is_census[curve_of[readings.rollout]])

    @cached_property
    def panel_chance(self) -> Floats:
        """The chance that each correct rollout is sound, by a fit that never saw its own label."""
        readings = self._panel_readings
        teaching = int(readings.sampled.sum())
        if self.soundness is None or teaching < FEWEST_FOR_PANEL:
            raise AuditError(
                f"The panel learns from labels, and needs {FEWEST_FOR_PANEL} or more from"
                " `cot-audit review` or from a random sample."
            )
        is_same_fit = teaching == self.readings.sampled.sum() and not self.soundness.unsampled.any()
        if is_same_fit:  # so the unread rollouts need no fit of their own
            return panel.held_out_chances(self.design, readings, self.soundness.chance)
        return panel.held_out_chances(self.design, readings)

    @cached_property
    def _panel_soundness(self) -> SoundnessDraws:
        design = panel.design_for_rates(self.design, self.panel_chance)
        return SoundnessDraws(design, self.readings, self.labels, self.snapshot.disputed)

    # Any judge

    def votes_of(self, judge: Judge | None) -> Integers:
        """Its sound, flawed and missing votes on each correct rollout."""
        if is_panel(judge):
            return panel.as_votes(self.panel_chance)
        return self.population.votes_of(self.snapshot.column_of(judge))

    def rated_votes_of(self, judge: Judge | None) -> Integers:
        """The same, without its votes on the problems that could have taught it."""
        column = self.snapshot.column_of(judge)
        if column is None:
            return self.votes_of(judge)
        return self.population.held_out_votes(column)

    def soundness_for(self, judge: Judge | None) -> SoundnessDraws | None:
        """The draws to score a judge against. The panel may not be scored by its own fit."""
        return self._panel_soundness if is_panel(judge) else self.soundness

    def follows(self, judge: Judge | None) -> bool:
        """Whether this judge was given labelled cases alone."""
        column = self.snapshot.column_of(judge)
        return column is not None and bool(self.following[column])

    # The audited judge

    @property
    def follows_labels(self) -> bool:
        return self.follows(self.judge)

    @cached_property
    def column(self) -> int | None:
        """None for the panel, and where the judge has no votes that figures can rest on."""
        return None if self.follows_labels else self.snapshot.column_of(self.judge)

    @property
    def has_judge(self) -> bool:
        return is_panel(self.judge) or self.column is not None

    @cached_property
    def votes(self) -> Integers:
        return self.votes_of(self.judge if self.has_judge else None)

    @cached_property
    def rated_votes(self) -> Integers:
        is_taught = self.column in self.population.taught
        return self.rated_votes_of(self.judge) if is_taught else self.votes

    @property
    def _has_stopping_rule(self) -> bool:
        return bool(self.judge and self.judge.rule)

    @property
    def stopped_early(self) -> bool:
        """Whether votes were left uncast once a majority was decided.

        Only split rollouts then have all their votes, so a count of votes would lean to those.
        """
        return self._has_stopping_rule and bool(self.votes[:, 2].any())

    @cached_property
    def scores(self) -> Floats:
        """The judge's mean score on each correct rollout, or NaN."""
        if is_panel(self.judge):
            return self.panel_chance
        if self.column is None:
            return np.full(len(self.votes), np.nan)
        return self.population.scores[:, self.column]

    @cached_property
    def can_rate(self) -> bool:
        """Whether there are both verdicts of the judge and labels to hold them against."""
        return bool(self.rated_votes[:, :2].any()) and self.soundness is not None

    def by_votes(self, rows: Flags | None = None) -> ByVotes | None:
        """The chosen correct rollouts, summed by the judge's tally."""
        soundness = self.soundness_for(self.judge)
        if soundness is None:
            return None
        return ByVotes.of(soundness, self.rated_votes, rows, self._has_stopping_rule)

    @cached_property
    def pooled(self) -> ByVotes | None:
        return self.by_votes()

    # Curves. A group is the rollouts of one curve on one problem.

    def in_groups(self, chosen: Flags) -> Integers:
        """How many of the chosen correct rollouts each group has."""
        groups = len(self.population.groups.size)
        return np.bincount(self.population.group[chosen], minlength=groups)

    @cached_property
    def _cells(self) -> Cells:
        return Cells.of(self.population, self.votes, self.labels.verdict)

    @cached_property
    def _judged(self) -> dict[Measure, Successes]:
        return judged_successes(self.population, self._cells)

    @cached_property
    def _audited(self) -> Successes | None:
        return Successes.sound(self.soundness) if self.soundness else None

    @cached_property
    def _has_verdict(self) -> Flags:
        return curves_with_a_verdict(self.population, self._cells)

    def successes_in(self, curve: int, measure: Measure) -> Successes | None:
        """The sound rollouts of each group. None where there is nothing to estimate them from."""
        groups = self.population.curve_groups[curve]
        if measure == "audited":
            return None if self._audited is None else self._audited[groups]
        successes = self._judged[measure][groups]
        is_known = (successes.least == successes.most).all()  # as where no answer is correct
        return successes if is_known or self._has_verdict[curve] else None
