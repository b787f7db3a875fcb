"""What the audited figures lose if all readers miss the same flaws."""

from functools import cached_property
from typing import Literal

from auditor.estimates.analysis import Analysis
from auditor.report.curve_rows import (
    Baseline,
    as_baseline,
    by_curve,
)
from auditor.report.section import (
    Source,
)
from auditor.report.sections import differences
from auditor.report.selection import ShownCurve
from auditor.stats.arrays import Floats, Integers
from auditor.stats.leads import shared_rows
from auditor.stats.referee import hidden_flaws, loss_to_misses, some_draws
from auditor.stats.rules import REJECT, decide
from auditor.stats.soundness import SoundCounts, SoundnessDraws
from auditor.stats.terms import MAJORITY

Missing = Literal["missing_10_percent", "missing_25_percent"]
MISSED: dict[Missing, float] = {"missing_10_percent": 0.1, "missing_25_percent": 0.25}
Losses = dict[Missing, Floats]  # each is K x problems


class Shift(Baseline):
    """The curve minus its baseline, if readers miss a share of the flaws that the judge accepts."""

    estimate: float
    missing_10_percent: float
    missing_25_percent: float


def losses_of(
    analysis: Analysis, curve: ShownCurve, exposed: Integers, passing: Integers
) -> Losses:
    """Readers can miss a flaw in the `exposed` CoTs. Of those, the `passing` pass for sound."""
    successes = analysis.successes_in(curve.number, "audited")
    assert successes is not None  # only an audited curve has anything to lose
    curves = len(analysis.snapshot.curves)
    sound = some_draws(successes.drawn, curves)
    passing = some_draws(passing, curves)
    metric = curve.metric
    rng = analysis.population.rng("referee", curve.number)
    return {
        name: loss_to_misses(metric, sound, hidden_flaws(exposed, passing, share, rng))
        for name, share in MISSED.items()
    }


class Shifts:
    """What missed flaws do to differences, if they lie only among the CoTs that the judge accepts.

    That is the case that matters, since a run with more accepted flaws then loses more.
    """

    def __init__(self, source: Source, soundness: SoundnessDraws) -> None:
        self._analysis = source.analysis
        self._soundness = soundness
        self._baselines = {own.number: base for own, base in differences.compared(source)}
        self._differences = by_curve(source.once(differences.figures))
        self._known: dict[int, Losses] = {}

    @cached_property
    def _accepted(self) -> SoundCounts:
        """A rollout that the judge has not decided counts too, as nothing has caught its flaws."""
        population = self._analysis.population
        not_rejected = decide(MAJORITY, self._analysis.votes) != REJECT
        return self._soundness.total_by(population.group, len(population.groups.size), not_rejected)

    def _losses(self, curve: ShownCurve) -> Losses:
        if curve.number not in self._known:
            accepted = self._accepted[self._analysis.population.curve_groups[curve.number]]
            losses = losses_of(self._analysis, curve, accepted.count, accepted.sound)
            self._known[curve.number] = losses
        return self._known[curve.number]

    def _mean_losses(self, curve: ShownCurve, rows: Integers) -> dict[Missing, dict[int, float]]:
        """Returns what the curve loses on these of its problems, by K."""
        return {
            name: dict(zip(curve.ks, losses[:, rows].mean(axis=1).tolist(), strict=True))
            for name, losses in self._losses(curve).items()
        }

    def of(self, own: ShownCurve) -> dict[int, Shift]:
        """Returns the shifts by K. The baseline itself has none."""
        if own.curve not in self._differences:
            return {}
        base = self._baselines[own.number]
        if self._differences[own.curve][0]["cot_pass_at_k"]["audited"] is None:
            return {}
        own_rows, base_rows = shared_rows(own.groups, base.groups)
        own_losses = self._mean_losses(own, own_rows)
        base_losses = self._mean_losses(base, base_rows)
        shifts: dict[int, Shift] = {}
        for row in self._differences[own.curve]:
            audited = differences.widest_doubt(row["cot_pass_at_k"]["audited"])
            if audited is None or audited["estimate"] is None:
                continue
            k = row["k"]
            moved = {}
            for name in MISSED:
                loss = own_losses[name][k] - base_losses[name][k]
                moved[name] = round(audited["estimate"] - loss, 6)
            shifts[k] = {
                **as_baseline(self._analysis, base.number),
                "estimate": audited["estimate"],
                "missing_10_percent": moved["missing_10_percent"],
                "missing_25_percent": moved["missing_25_percent"],
            }
        return shifts
