"""The majority's error rates by benchmark, CoT length and kind of flaw."""

from collections import Counter

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.estimates.flaws import flaw
from auditor.report.rates import audited_figure, error_rates
from auditor.report.types import BenchmarkSlice, KindSlice, LengthSlice, Slice, Slices
from auditor.stats.arrays import Flags, Integers
from auditor.stats.flaws import kinds_among
from auditor.stats.imputation import ACCURACY_BANDS
from auditor.stats.lengths import length_bands, truth_by_band
from auditor.stats.rates import ratio
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.sums import total_by
from auditor.stats.terms import MAJORITY
from auditor.stats.truth import Truth
from cot_audit_store import columns
from cot_audit_store.database import Database

MOST_KINDS = 12
RARE_KINDS = "(rarer kinds)"


def _slice(analysis: Analysis, truth: Truth, chosen: Flags) -> Slice:
    cells, judge = truth.cells, analysis.column or 0
    decided = decide(MAJORITY, analysis.population.patterns[:, judge]) != UNDECIDED
    count = cells.count * (chosen & decided[cells.pattern])
    return {
        "rollouts": int(count.sum()),
        "labelled": int(count[cells.verdict >= 0].sum()),
        **error_rates(analysis, truth.by_pattern(chosen), MAJORITY),
    }


def _by_benchmark(analysis: Analysis, truth: Truth) -> list[BenchmarkSlice]:
    population = analysis.population
    number = population.curve_benchmark[population.groups.curve[analysis.cells.group]]
    names = dict.fromkeys(curve.benchmark for curve in analysis.snapshot.curves)
    return [
        {"benchmark": name, **_slice(analysis, truth, number == place)}
        for place, name in enumerate(names)
    ]


def _by_length(db: Database, analysis: Analysis) -> list[LengthSlice]:
    snapshot = analysis.snapshot
    _, lengths = columns.texts(db, snapshot.numbers.astype(np.int64))
    bands = length_bands(lengths)
    truth, band = truth_by_band(analysis.population, analysis.design, analysis.readings, bands)
    return [
        {
            "shortest": int(lengths[bands == place].min()),
            "longest": int(lengths[bands == place].max()),
            **_slice(analysis, truth, band == place),
        }
        for place in range(bands.max() + 1)
    ]


def _strata(analysis: Analysis) -> tuple[Integers, int]:
    """For each cell, how often its problem is answered right: what queues weigh beside votes."""
    groups = analysis.population.groups
    band = np.digitize(groups.correct / groups.size, ACCURACY_BANDS)
    return band[analysis.cells.group], len(ACCURACY_BANDS) + 1


def _by_kind(analysis: Analysis, truth: Truth) -> list[KindSlice]:
    cells, readings, side = analysis.cells, analysis.readings, decide(MAJORITY, analysis.votes)
    cell = analysis.cell_of_reading
    named = np.flatnonzero((readings.verdict == 0) & (side[cell] != UNDECIDED))
    numbers, cell = analysis.snapshot.numbers[readings.rollout[named]], cell[named]
    given = [flaw(analysis.logs[number]).kind for number in numbers.tolist()]
    frequency = Counter(sorted(filter(None, given)))
    if not frequency:
        return []
    common = [kind for kind, _ in frequency.most_common(MOST_KINDS)]
    given = [kind if kind is None or kind in common else RARE_KINDS for kind in given]
    kinds = [*common, *(kind for kind in (RARE_KINDS, None) if kind in given)]
    kind = np.array([kinds.index(name) for name in given])

    stratum, strata = _strata(analysis)
    place, shape = side * strata + stratum, (2, strata, -1)
    others = (side != UNDECIDED) & (cells.verdict != 0)
    unnamed = total_by(place, 2 * strata, cells.count, others)[:, None]
    unnamed = (unnamed - total_by(place, 2 * strata, truth.sound, others)).reshape(shape)
    # A label may be mistaken, so each counts as flawed only in the draws that have it so.
    is_flawed = 1 - truth.sound[cell] / cells.count[cell, None]
    labelled, sampled = np.zeros((2, *unnamed.shape, len(kinds)))
    for total, weight in [(labelled, is_flawed), (sampled, is_flawed * cells.sampled[cell, None])]:
        np.add.at(np.moveaxis(total, 2, 3), (side[cell], stratum[cell], kind), weight)

    dealt = kinds_among(unnamed, sampled, analysis.population.rng("kinds"))
    rejected, accepted = labelled.sum(axis=1) + dealt
    flawed = accepted + rejected
    exact = bool(cells.certain[side != UNDECIDED].all())
    estimable = not truth.unreached[others].any() and (sampled.any() or not unnamed.any())
    share, fpr = (
        [audited_figure(draws, exact=exact) if estimable else None for draws in values.T]
        for values in (ratio(flawed, flawed.sum(axis=1, keepdims=True)), ratio(accepted, flawed))
    )
    return [
        {"kind": name, "labelled": int((kind == at).sum()), "share": share[at], "fpr": fpr[at]}
        for at, name in enumerate(kinds)
    ]


def slices(db: Database, analysis: Analysis) -> Slices:
    truth = analysis.truth if analysis.can_rate else None
    return {
        "benchmark": _by_benchmark(analysis, truth) if truth else [],
        "length": _by_length(db, analysis) if truth else [],
        "kind": _by_kind(analysis, truth) if truth else [],
    }
