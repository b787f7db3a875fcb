"""An audit with simulated annotators, on the product's queues and estimator but with no file."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from auditor.planning.queues import Request, model_picks, random_picks
from auditor.stats.arrays import Flags, Floats
from auditor.stats.curves import Successes, curve_figures
from auditor.stats.design import Design
from auditor.stats.figures import Figure, summarise
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Groups, Population, Readings
from auditor.stats.rates import Confusion
from auditor.stats.readings import consensus
from auditor.stats.truth import Truth
from benchmarks.worlds import Group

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
    population = Population(groups, group, tally[:, None], runs, np.zeros_like(runs), seed)
    return population, np.concatenate([group.sound for group in world])


@dataclass(frozen=True)
class Score:
    """Each row is a figure's estimate, low, high and true value. NaN stands for null."""

    curves: Floats  # curves x K x 4
    fpr: Floats
    fnr: Floats
    sound_share: Floats | None = None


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
        slip: float = 0,
        unsure: tuple[float, float] = (0, 0),  # on a flawed CoT, and on a sound one
        annotators: int = 1,
        judge: int = 0,
    ) -> None:
        self.population, self.sound, self.design = population, sound, Design.of(population)
        self.trust, self.slip, self.unsure, self.judge = trust, slip, unsure, judge
        self.rng = population.rng("annotators")
        self.tallies: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
        self.read_by: list[list[int]] = [[] for _ in range(annotators)]
        self.batches = 0

    @property
    def spent(self) -> int:
        return sum(map(len, self.read_by))

    def readings(self, trust: bool) -> Readings:
        rows = []
        for rollout, tally in self.tallies.items():
            verdict = consensus(*tally[:2])
            rows.append((rollout, *tally, verdict, trust and verdict >= 0, True))
        return Readings.of(rows)

    def read(self, rollout: int, annotator: int = 0) -> None:
        says_sound = self.sound[rollout] != (self.rng.random() < self.slip)
        is_unsure = self.rng.random() < self.unsure[int(self.sound[rollout])]
        self.tallies[rollout][2 if is_unsure else 0 if says_sound else 1] += 1
        self.read_by[annotator].append(rollout)

    def label(self, queue: str, total: int, batch: int = BATCH) -> None:
        """Reads on until `total` labels are given, or the queue is empty."""
        while self.spent < total:
            annotator = self.batches % len(self.read_by)
            self.batches += 1
            count = total - self.spent if queue == "random" else min(batch, total - self.spent)
            request = Request(
                count, self.judge, self.trust, self.spent, [], self.read_by[annotator]
            )
            readings = self.readings(self.trust)
            if queue == "random":
                picks = random_picks(self.population, readings, request)
            else:
                picks = model_picks(queue, self.population, self.design, readings, request)
            if not picks:
                return
            for pick in picks:
                self.read(pick.rollout, annotator)

    def label_by_simple_rule(self, total: int) -> None:
        """Each problem's best-voted rollouts until one is sound, and a quarter at random."""
        population, order = self.population, self.population.draw_order
        best_first = order[
            np.argsort(-population.patterns[population.pattern[order], 0, 0], kind="stable")
        ]
        waiting: dict[int, list[int]] = defaultdict(list)
        for rollout in best_first[::-1]:
            waiting[int(population.group[rollout])].append(int(rollout))
        at_random = (int(r) for r in self.rng.permutation(len(order)) if r not in self.tallies)
        turns = sorted(waiting, key=lambda group: len(waiting[group]))
        solved: set[int] = set()
        while self.spent < total:
            if self.spent % 4 == 3 or not turns:
                rollout = next(at_random)
            else:
                group = turns.pop(0)
                if group in solved or not waiting[group]:
                    continue
                turns.append(group)
                if (rollout := waiting[group].pop()) in self.tallies:
                    continue
            self.read(rollout)
            if self.tallies[rollout][0]:
                solved.add(int(population.group[rollout]))

    def true_rates(self, rollouts: list[int] | slice = slice(None)) -> Confusion:
        votes = self.population.patterns[self.population.pattern[rollouts], self.judge]
        sound = self.sound[rollouts].astype(int)
        return Confusion.of("majority", votes, np.ones_like(sound), sound[:, None])

    def score(self, trust: bool | None = None) -> Score:
        population = self.population
        cells, _ = population.cells(self.readings(self.trust if trust is None else trust))
        truth = Truth(population, self.design, cells)
        successes = Successes.sound(truth)
        sound = np.bincount(population.group[self.sound], minlength=len(population.groups.size))
        curves = []
        for span in population.curve_groups:
            figures = curve_figures(population.groups[span], successes[span])
            true = PassAtK(population.groups.size[span]).mean(sound[span, None])[:, 0]
            curves.append([beside(*pair) for pair in zip(figures.values(), true, strict=True)])
        pooled, rates = truth.by_pattern(), self.true_rates()
        return Score(
            np.array(curves),
            np.array(beside(pooled.figure("majority", self.judge, lambda c: c.fpr), rates.fpr[0])),
            np.array(beside(pooled.figure("majority", self.judge, lambda c: c.fnr), rates.fnr[0])),
            np.array(
                beside(
                    summarise(pooled.sound.sum(axis=0) / len(self.sound), 0, 1), self.sound.mean()
                )
            ),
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
