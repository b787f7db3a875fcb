"""The estimates behind a report or a queue, each computed once and only if asked for."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from auditor.estimates.consensus import consensus_of, counted_labels, first_entry, standing_labels
from auditor.estimates.snapshot import Snapshot
from auditor.stats.arrays import Flags, Floats, Integers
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
from cot_audit_store.labels import Logs, merged
from cot_audit_store.records import IMPORTED, SECOND_LOOK, Judge, Label

PANEL_JUDGE = Judge(PANEL, votes=1, number=-1)
FEWEST_FOR_PANEL = 20
FEWEST_CHOSEN = 10
SAID = ("flawed", "sound", "unsure")


def judge_named(db: Database, name: str | None) -> Judge | None:
    """The same as the store's, but it knows the panel. A stored judge of that name comes first."""
    if name == PANEL and all(judge.name != PANEL for judge in judges.listed(db)):
        return PANEL_JUDGE
    return judges.named(db, name)


@dataclass
class Analysis:
    snapshot: Snapshot
    logs: Logs
    judge: Judge | None
    trust_labels: bool

    @property
    def population(self) -> Population:
        return self.snapshot.population

    # Labels

    @cached_property
    def _positions(self) -> dict[int, int]:
        return self.snapshot.positions(sorted(n for n, log in self.logs.items() if log))

    @cached_property
    def shared_logs(self) -> dict[int, list[Label]]:
        """By the position of its original: the entries on each CoT, whichever copy they are on."""
        found, original = defaultdict[int, list[list[Label]]](list), self.population.original
        for number, position in self._positions.items():
            found[int(original[position])].append(self.logs[number])
        return {at: merged(logs) if logs[1:] else logs[0] for at, logs in sorted(found.items())}

    @cached_property
    def _read(self) -> tuple[Readings, list[str]]:
        unexplained = self.snapshot.positions(self.snapshot.unexplained(self.logs)).values()
        picked = set(self.population.original[list(unexplained)].tolist())
        rows, entries, readers = list[tuple[int, ...]](), [], dict[str, int]()
        for position, log in self.shared_logs.items():
            if not (found := consensus_of(log, trust_labels=self.trust_labels)):
                continue
            for label in counted_labels(log):
                # What is taken as true is no reading, and says nothing of who gave it.
                is_truth = found.certain and (label.adjudicated or label.queue == IMPORTED)
                said = SAID.index(label.verdict or "")
                if label.reason == SECOND_LOOK:
                    entries.append((len(rows), said - 3))
                elif not is_truth:
                    reader = readers.setdefault(label.annotator, len(readers))
                    entries.append((len(rows), 3 * reader + said))
            sampled = found.sampled and position not in picked
            as_disputed = first_entry(log).queue == "disagreements"
            rows.append((position, found.verdict, found.certain, sampled, as_disputed))
        table, width = np.array(rows, np.int64).reshape(-1, 5), 3 * len(readers) + 3
        row, column = np.array(entries, np.int64).reshape(-1, 2).T
        counts = sparse.csr_array((np.ones_like(row), (row, column % width)), (len(rows), width))
        return Readings(table[:, 0], counts, table[:, 1], *(table[:, 2:].T > 0)), list(readers)

    @property
    def readings(self) -> Readings:
        return self._read[0]

    @property
    def readers(self) -> list[str]:
        return self._read[1]

    @cached_property
    def labels(self) -> Labels:
        """A rollout keeps a label of its own that is taken as true, whatever its duplicates got."""
        found, population = Labels.of(self.population, self.readings), self.population
        for number, at in self._positions.items():
            if population.copies[population.original[at]] > 1:
                own = consensus_of(self.logs[number])
                if own and own.certain:
                    found.verdict[at], found.certain[at] = own.verdict, True
        return found

    @cached_property
    def first_labels(self) -> list[tuple[int, Label]]:
        """Each person's first reading of a correct CoT, with the position of its original."""
        return [
            (position, label)
            for position, log in self.shared_logs.items()
            for label in standing_labels(log)
            if not label.reading
        ]

    def deciding_log(self, position: int) -> list[Label]:
        own = self.logs.get(int(self.snapshot.numbers[position]), [])
        shared = self.shared_logs[int(self.population.original[position])]
        return own if standing_labels(own) and self.labels.certain[position] else shared

    @property
    def stopped_early(self) -> bool:
        return bool(self.judge and self.judge.rule and self.votes[:, 2].any())

    # The model

    def _came_after_labels(self, column: int, voted_first: int) -> bool:
        """The judge has voted on little else than cases that queues had already chosen.

        Its votes are then no sample of the rollouts, and say nothing of the unread ones. On
        `voted_first` of the cases, they came before the choice.
        """
        labels, curve = self.labels, self.population.curve
        voted = self.population.votes[:, column].any(axis=1)
        if (voted & labels.sampled).sum() < FEWEST_CHOSEN:
            return False
        if (voted & labels.read).sum() - voted_first < 0.9 * voted.sum():
            return False
        passed_over = ~voted & np.isin(curve, curve[voted])
        return bool(2 * (passed_over & labels.read).sum() < passed_over.sum())

    @cached_property
    def following(self) -> Flags:
        """For each judge: it was given labelled cases alone, as we know or as its votes show."""
        logs = self.shared_logs.values()
        seen = Counter(name for log in logs for name in first_entry(log).queue_saw or ())
        found = [
            judge.labelled_only and not self.population.votes[:, column].any(axis=1).all()
            # We chose what it judged, unless it is adopted and has not yet judged the rest.
            if judge.model and (judge.labelled_only or column not in self.population.taught)
            else self._came_after_labels(column, seen[judge.former_name or judge.name])
            for column, judge in enumerate(self.snapshot.voters)
        ]
        return np.array(found, bool)

    @property
    def design(self) -> Design:
        return self.snapshot.design(self.following)

    @cached_property
    def soundness(self) -> SoundnessDraws | None:
        if not len(self.readings.rollout):
            return None
        return SoundnessDraws(self.design, self.readings, self.labels, self.snapshot.disputed)

    @cached_property
    def reader_errors(self) -> dict[str, Floats]:
        """By annotator: draws of the share of flaws missed, and of sound CoTs rejected."""
        if self.soundness is None or self.trust_labels or not self.readers:
            return {}
        return dict(zip(self.readers, self.soundness.posterior.parameters.errors[:-1], strict=True))

    # The panel

    @cached_property
    def _panel_readings(self) -> Readings:
        """Labels teach the panel if they are a sample, or leave no rollout of their curve out."""
        curve, curves = self.population.curve, self.snapshot.curves
        census = np.bincount(curve[~self.labels.read], minlength=len(curves)) == 0
        census &= [one not in self.snapshot.partial for one in curves]
        readings = self.readings
        return replace(readings, sampled=readings.sampled | census[curve[readings.rollout]])

    @cached_property
    def panel_chance(self) -> Floats:
        """That each correct rollout is sound, by a fit that never saw its own label."""
        readings, soundness = self._panel_readings, self.soundness
        if soundness is None or (taught := int(readings.sampled.sum())) < FEWEST_FOR_PANEL:
            raise AuditError(
                f"The panel learns from labels, and needs {FEWEST_FOR_PANEL} or more from"
                " `cot-audit review` or from a random sample."
            )
        if taught == self.readings.sampled.sum() and not soundness.unsampled.any():
            return panel.held_out_chances(self.design, readings, soundness.chance)
        return panel.held_out_chances(self.design, readings)

    @cached_property
    def _panel_soundness(self) -> SoundnessDraws:
        design = panel.design_for_rates(self.design, self.panel_chance)
        return SoundnessDraws(design, self.readings, self.labels, self.snapshot.disputed)

    # Judges

    def votes_of(self, judge: Judge | None) -> Integers:
        """Its tally on each correct rollout."""
        if judge is PANEL_JUDGE:
            return panel.as_votes(self.panel_chance)
        return self.population.votes_of(self.snapshot.column_of(judge))

    def rated_votes_of(self, judge: Judge | None) -> Integers:
        """Those that its error rates may rest on."""
        column = self.snapshot.column_of(judge)
        return self.votes_of(judge) if column is None else self.population.held_out_votes(column)

    def soundness_for(self, judge: Judge | None) -> SoundnessDraws | None:
        """The draws to score a judge against. The panel may not be scored by its own fit."""
        return self._panel_soundness if judge is PANEL_JUDGE else self.soundness

    @cached_property
    def follows_labels(self) -> bool:
        column = self.snapshot.column_of(self.judge)
        return column is not None and bool(self.following[column])

    @cached_property
    def column(self) -> int | None:
        """None for the panel, and where the judge has no votes that figures can rest on."""
        return None if self.follows_labels else self.snapshot.column_of(self.judge)

    @property
    def has_judge(self) -> bool:
        return self.judge is PANEL_JUDGE or self.column is not None

    @cached_property
    def votes(self) -> Integers:
        return self.votes_of(self.judge if self.has_judge else None)

    @cached_property
    def rated_votes(self) -> Integers:
        is_taught = self.column in self.population.taught
        return self.rated_votes_of(self.judge) if is_taught else self.votes

    @cached_property
    def scores(self) -> Floats:
        """The judge's mean score on each correct rollout, or NaN."""
        if self.judge is PANEL_JUDGE:
            return self.panel_chance
        if self.column is None:
            return np.full(len(self.votes), np.nan)
        return self.population.scores[:, self.column]

    @cached_property
    def can_rate(self) -> bool:
        """There are both verdicts of the judge and labels to hold them against."""
        return bool(self.rated_votes[:, :2].any()) and self.soundness is not None

    def by_votes(self, rows: Flags | None = None) -> ByVotes | None:
        """The chosen correct rollouts, summed by the judge's tally."""
        soundness = self.soundness_for(self.judge)
        stops_early = bool(self.judge and self.judge.rule)
        return ByVotes.of(soundness, self.rated_votes, rows, stops_early) if soundness else None

    @cached_property
    def pooled(self) -> ByVotes | None:
        return self.by_votes()

    # Curves

    def in_groups(self, chosen: Flags) -> Integers:
        """How many of the chosen correct rollouts each group has."""
        return np.bincount(
            self.population.group[chosen], minlength=len(self.population.groups.size)
        )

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

    def successes_in(self, curve: int, name: Measure) -> Successes | None:
        """None where there is nothing to estimate them from."""
        span = self.population.curve_groups[curve]
        if name == "audited":
            return None if self._audited is None else self._audited[span]
        found = self._judged[name][span]
        return None if not self._has_verdict[curve] and (found.least != found.most).any() else found
