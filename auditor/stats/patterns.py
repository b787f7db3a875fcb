"""Whether the judge errs more often on the CoTs that have some trait.

Take false positives. The flawed CoTs fall into four cells, by whether they have the trait and
whether the judge accepted them, and a pattern is an odds ratio above 1. Queues do not choose at
random, so the labelled CoTs cannot simply be counted. But every CoT's cell is known, and only its
truth is not. So each cell's CoTs keep the log-odds that the model gives them, which hold all that
the queues went by, and the cell's own labels move them up or down together.

The test is the likelihood ratio against the best account in which the odds ratio is 1.
docs/statistics.md has the equations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from auditor.stats.arrays import Flags, Floats, Integers, chunks, sigmoid
from auditor.stats.population import Columns

# What a cell's labels may add to its log-odds. The grid is finest near 0, where large cells lie.
SHIFTS = 0.25 * np.sinh(np.linspace(-4.2, 4.2, 85))
USUAL_SHIFT = 2.0  # steadies the rates that are quoted, and has no part in the test
MULTIPLIERS = np.geomspace(0.05, 5000, 60)  # of Lagrange, for the condition on the odds ratio
AGAINST = 0.25  # CoTs that are added to each cell which speaks against a pattern
NO_LABEL = -1
TINY = 1e-12
BANDS = 3  # of the model's log-odds, within which labelled CoTs stand for unread ones


@dataclass(frozen=True)
class Cots(Columns):
    """CoTs as they bear on one error. For false positives, those at risk are the flawed ones."""

    would_err: Flags  # the judge's verdict is the error, if the CoT is at risk
    odds: Floats  # that it is at risk, before its own label. Infinite if the model has no say
    label: Integers  # 1 if at risk, 0 if not, or NO_LABEL
    weight: Floats  # the CoTs that it stands for
    problem: Integers

    @property
    def teaches(self) -> Flags:
        """Whether its label says something of the unread CoTs."""
        return np.asarray((self.label != NO_LABEL) & np.isfinite(self.odds))

    @property
    def at_risk(self) -> Floats:
        """The CoTs at risk that each one stands for, as far as that is known."""
        return np.asarray(
            self.weight * np.where(self.label == NO_LABEL, sigmoid(self.odds), self.label)
        )


class Evidence(NamedTuple):
    """Each has a value for each trait."""

    p: Floats  # one-sided
    rate: Floats  # of the error, among the CoTs at risk that have the trait
    other_rate: Floats  # among those that do not


class _Cell(NamedTuple):
    """One cell of every trait's table."""

    sign: int  # with which its logarithm enters the log odds ratio
    deviance: Floats  # of its labels: traits x shifts
    total: Floats  # its CoTs at risk: traits x shifts
    estimate: Floats  # of that total
    squares: Floats  # the variance of that total, from which CoTs happen to be in the cell


def _cell(cots: Cots, members: Flags, sign: int) -> _Cell:
    inside = members.astype(np.float64)
    odds = cots.odds[:, None] + SHIFTS
    mass = cots.weight[:, None] * sigmoid(odds)
    teaches = cots.teaches
    odds_of_label = np.where(cots.label[teaches, None] == 1, odds[teaches], -odds[teaches])
    deviance = inside[:, teaches] @ (2 * np.logaddexp(0, -odds_of_label))
    deviance -= deviance.min(axis=1, keepdims=True)

    # Without this, an empty cell would prove an infinite odds ratio.
    added = AGAINST if sign < 0 else TINY
    unit = cots.weight.max(initial=1)
    total = inside @ mass + added * unit
    squares = inside @ mass**2 + added * unit**2
    best = np.argmin(deviance + (SHIFTS / USUAL_SHIFT) ** 2, axis=1)
    traits = np.arange(len(members))
    return _Cell(sign, deviance, total, total[traits, best], squares[traits, best])


def _least_cost(cell: _Cell, inflation: Floats) -> Floats:
    """Returns the cell's part of the Lagrangian at its minimum: traits x multipliers."""
    pull = cell.sign * MULTIPLIERS
    log_total = np.log(cell.total)[:, None]
    of_labels = (cell.deviance[:, None] + 2 * pull[:, None] * log_total).min(axis=2)

    # The cell's size is a Poisson count, whose minimum has a closed form.
    count = (cell.estimate**2 / cell.squares / inflation)[:, None]
    left = np.maximum(1 - pull / count, TINY)
    of_size = 2 * ((pull - count) * np.log(left) - pull)
    return np.asarray(of_labels + np.where(pull < count, of_size, -np.inf))


def _shared_variance(cots: Cots, has: Flags) -> Floats:
    """Returns what each trait's variance gains because the judge errs alike within a problem.

    It is relative to the variance from the cells' sizes. This is Moulton's factor, minus 1.
    """
    _, problem = np.unique(cots.problem, return_inverse=True)
    of_problem = sparse.csr_array((np.ones(len(problem)), (np.arange(len(problem)), problem)))

    def over_pairs(values: Floats) -> Floats:
        """Sums the products of all pairs of CoTs that share a problem."""
        return np.asarray(((values @ of_problem) ** 2).sum(axis=-1) - (values**2).sum(axis=-1))

    mass = cots.at_risk
    rate = mass @ cots.would_err / mass.sum()
    alike = over_pairs(mass * (cots.would_err - rate))
    correlation = np.clip(alike / (rate * (1 - rate) * over_pairs(mass) + TINY), 0, 1)
    centred = has - (has @ mass / mass.sum())[:, None]
    shared = correlation * np.maximum(over_pairs(mass * centred), 0)
    own = (cots.weight * sigmoid(cots.odds) * centred) ** 2
    return np.asarray(shared / (own.sum(axis=1) + TINY))


def _evidence(cots: Cots, has: Flags) -> Evidence:
    errs = cots.would_err
    with_error = _cell(cots[errs], has[:, errs], +1)
    without_error = _cell(cots[~errs], has[:, ~errs], -1)
    others_with = _cell(cots[errs], ~has[:, errs], -1)
    others_without = _cell(cots[~errs], ~has[:, ~errs], +1)

    inflation = 1 + _shared_variance(cots, has)
    cells = (with_error, without_error, others_with, others_without)
    lagrangian = np.sum([_least_cost(cell, inflation) for cell in cells], axis=0)
    ratio = lagrangian.max(axis=1).clip(0)
    return Evidence(
        ndtr(-np.sqrt(ratio)),
        with_error.estimate / (with_error.estimate + without_error.estimate),
        others_with.estimate / (others_with.estimate + others_without.estimate),
    )


def evidence(cots: Cots, has: Flags) -> Evidence:
    """Tests each trait. `has` is traits x CoTs, and some labelled CoT must be at risk."""
    width = max(len(cots.label), len(SHIFTS) * len(MULTIPLIERS))
    parts = [_evidence(cots, has[rows]) for rows in chunks(len(has), width)]
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def standing_for_unread(cots: Cots) -> Cots:
    """Returns the CoTs that are labelled as at risk, weighted to stand for the unread ones too.

    This is for traits that only a label tells. Each stands for those that the judge treated alike
    and that the model thinks about as likely to be at risk, since queues choose by just that.
    """
    weight = cots.weight.astype(np.float64)
    is_named = cots.label == 1
    for side in (cots.would_err, ~cots.would_err):
        sample = side & is_named & cots.teaches
        if not sample.any():
            continue
        cuts = np.quantile(cots.odds[sample], np.arange(1, BANDS) / BANDS, method="lower")
        cuts = np.unique(cuts[cuts < cots.odds[sample].max()])  # so that no band is empty
        band = np.searchsorted(cuts, cots.odds)
        unread = side & (cots.label == NO_LABEL)
        owed = np.bincount(band[unread], cots.at_risk[unread], minlength=len(cuts) + 1)
        weight[sample] += (owed / np.bincount(band[sample]))[band[sample]]
    known = np.full(len(weight), np.inf)
    return Cots(cots.would_err, known, cots.label, weight, cots.problem)[is_named]


def plain_scores(with_error: Integers, holders: Integers, errors: int, cots: int) -> Floats:
    """Returns z-scores from counts of labelled CoTs. They rank traits, and confirm nothing."""
    rate = errors / cots
    variance = holders * (1 - holders / cots) * rate * (1 - rate)
    return np.asarray((with_error - holders * rate) / np.sqrt(variance + TINY))
