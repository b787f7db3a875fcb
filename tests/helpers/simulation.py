"""An audit with simulated annotators, on the product's queues and estimator but with no file."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from auditor.planning.queues import REPEAT_AFTER, Request, model_picks, random_picks
from auditor.review.assigning import OVERLAP
from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.curves import Successes, curve_figures
from auditor.stats.figures import summarise
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Groups, Labels, Population, Readings
from auditor.stats.rates import ByVotes, Confusion
from auditor.stats.rules import disputed
from auditor.stats.soundness import SoundnessDraws
from auditor.stats.soundness.design import Design
from auditor.stats.terms import MAJORITY, UNREAD, Figure
from tests.helpers.worlds import Group

BATCH = 20


def population_of(world: list[Group], samples: int, seed: int) -> tuple[Population, Flags]:
    """The world as the estimator sees it, and the truth of its correct rollouts."""
    curves = sorted({(group.run, group.checkpoint) for group in world})
    correct = np.array([len(group.sound) for group in world])
    groups = Groups(
        np.array([curves.index((group.run, group.checkpoint)) for group in world]),
        np.array([group.problem for group in world]),
        np.full(len(world), samples),
        correct,
        np.zeros_like(correct),
    )
    votes = np.vstack([group.votes for group in world])
    tally = np.column_stack([votes.sum(1), (~votes).sum(1), np.zeros(len(votes), int)])
    runs = np.array([run != "base" for run, _ in curves], int)
    group = np.repeat(np.arange(len(world)), correct)
    unknown = np.full((len(group), 1), np.nan), np.ones_like(group), np.arange(len(group))
    steps = np.array([checkpoint for _, checkpoint in curves])
    population = Population(groups, runs, 0 * runs, steps, seed, group, tally[:, None], *unknown)
    return population, np.concatenate([group.sound for group in world])


@dataclass(frozen=True)
class Score:
    """Each row is a figure's estimate, low, high and true value. NaN stands for null."""

    curves: Floats  # a row for each curve and K
    fpr: Floats
    fnr: Floats
    sound_share: Floats
    ks: Integers


def beside(figure: Figure | None, truth: float) -> list[float]:
    if figure is None:
        return [np.nan, np.nan, np.nan, truth]
    estimate = figure["estimate"]
    return [np.nan if estimate is None else estimate, figure["low"], figure["high"], truth]


class Simulation:
    def __init__(
        self,
        population: Population,
        sound: Flags,
        *,
        trust: bool = False,
        errors: tuple[tuple[float, float], ...] = ((0, 0),),  # each reader's, on flawed and sound
        unsure: tuple[float, float] = (0, 0),  # on a flawed CoT, and on a sound one
    ) -> None:
        self.population, self.sound, self.design = population, sound, Design(population)
        self.trust, self.errors, self.unsure = trust, errors, unsure
        self.rng, self.disputed = population.rng("annotators"), disputed(population.votes)
        self.log: list[tuple[int, int, int, bool]] = []  # rollout, reader, said, as disputed
        self.batches = 0

    def readings(self) -> Readings:
        read, reader, said, as_disputed = np.array(self.log, int).reshape(-1, 4).T
        rollout, first, row = np.unique(read, return_index=True, return_inverse=True)
        shape = (len(rollout), 3 * len(self.errors) + 3)
        table = sparse.csr_array((np.ones_like(row), (row, 3 * reader + said)), shape)
        lead = np.bincount(row, np.array([-1, 1, 0])[said], len(rollout))
        verdict, sampled = np.where(lead == 0, UNREAD, lead > 0), np.ones(len(rollout), bool)
        certain = (verdict >= 0) & self.trust
        return Readings(rollout, table, verdict, certain, sampled, as_disputed[first] > 0)

    def read(self, rollout: int, reader: int = 0, queue: str = "auto") -> None:
        truth = int(self.sound[rollout])
        said = truth != (self.rng.random() < self.errors[reader][truth])
        is_unsure = self.rng.random() < self.unsure[truth]
        self.log.append((rollout, reader, 2 if is_unsure else said, queue == "disagreements"))

    def label(self, queue: str, total: int, batch: int = BATCH) -> None:
        """Reads on until `total` labels are given, or the queue is empty."""
        while (spent := len(self.log)) < total:
            reader = self.batches % len(self.errors)
            self.batches += 1
            own = [entry[0] for entry in self.log if entry[1] == reader]
            alone = len(self.errors) == 1 and not self.trust
            count = total - spent if queue == "random" else min(batch, total - spent)
            request = Request(
                count, 0, reader, spent, [], own, own[:-REPEAT_AFTER] * alone, OVERLAP
            )
            if queue == "random":
                picks = random_picks(self.population, self.readings(), request)
            else:
                picks = model_picks(queue, self.design, self.readings(), self.disputed, request)
            if not picks:
                return
            for pick in picks:
                self.read(pick.rollout, reader, queue)

    def true_rates(self, rollouts: list[int] | slice = slice(None)) -> Confusion:
        sound = self.sound[rollouts].astype(int)
        votes = self.population.votes[rollouts, 0]
        return Confusion.of(MAJORITY, votes, np.ones_like(sound), sound[:, None])

    def soundness(self) -> SoundnessDraws:
        readings = self.readings()
        labels = Labels.of(self.population, readings)
        return SoundnessDraws(self.design, readings, labels, self.disputed)

    def score(self) -> Score:
        population, soundness = self.population, self.soundness()
        successes = Successes.sound(soundness)
        sound = np.bincount(population.group[self.sound], minlength=len(population.groups.size))
        curves, ks = [], list[int]()
        for span in population.curve_groups:
            figures = curve_figures(population.groups[span], successes[span])
            true = PassAtK(population.groups.size[span]).mean(sound[span, None])[:, 0]
            curves += [beside(*pair) for pair in zip(figures.values(), true, strict=True)]
            ks += figures
        pooled, rates = ByVotes.of(soundness, population.votes[:, 0]), self.true_rates()
        share = summarise(successes.drawn.sum(axis=0) / len(self.sound), 0, 1)
        return Score(
            np.array(curves),
            np.array(beside(pooled.figure(MAJORITY, lambda c: c.fpr), rates.fpr[0])),
            np.array(beside(pooled.figure(MAJORITY, lambda c: c.fnr), rates.fnr[0])),
            np.array(beside(share, self.sound.mean())),
            np.array(ks),
        )


def error(rows: Floats) -> float:
    """Root mean square, over the figures that have an estimate."""
    misses = (rows[..., 0] - rows[..., 3]).ravel()
    misses = misses[~np.isnan(misses)]
    return float(np.sqrt(np.mean(misses**2))) if len(misses) else np.nan


def covered(rows: Floats) -> Flags:
    result: Flags = (rows[..., 1] - 1e-9 <= rows[..., 3]) & (rows[..., 3] <= rows[..., 2] + 1e-9)
    return result


def width(rows: Floats) -> float:
    return float(np.nanmean(rows[..., 2] - rows[..., 1]))
