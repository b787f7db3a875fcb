"""The cases behind the dashboard's numbers.

A count lists exactly what it counts. An estimate is of unread rollouts too, so it lists the
labelled cases that it rests on, and its title says so.
"""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.panes import Cases, Span
from auditor.report.wording import shown
from auditor.stats.arrays import Flags, Integers
from auditor.stats.rules import acceptances
from auditor.stats.terms import MAJORITY, Figure, RateRule
from cot_audit_store import rollouts
from cot_audit_store.database import Database

Rate = Literal["fpr", "fnr"]
RATES: tuple[Rate, ...] = get_args(Rate)
Outcome = Literal["sound_accepted", "sound_rejected", "flawed_accepted", "flawed_rejected"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


def labelled_outcomes(analysis: Analysis, rule: RateRule) -> dict[Outcome, Integers]:
    """The positions of the labelled rollouts in each cell of the confusion matrix.

    Under the rule `vote`, a rollout is there once for each of its votes.
    """
    verdict = analysis.labels.verdict
    outcomes: list[Integers] = []
    for labelled in (np.flatnonzero(verdict == 1), np.flatnonzero(verdict == 0)):
        accepted, rejected = acceptances(rule, analysis.rated_votes[labelled])
        outcomes += [np.repeat(labelled, accepted), np.repeat(labelled, rejected)]
    return dict(zip(OUTCOMES, outcomes, strict=True))


class Behind:
    """Positions and flags are those of the analysis, with a row for each correct rollout."""

    def __init__(self, db: Database, analysis: Analysis) -> None:
        self._analysis = analysis
        self._labelled = np.flatnonzero(analysis.labels.read)
        numbers = analysis.snapshot.numbers[self._labelled].tolist()
        ids = rollouts.ids_of(db, numbers)
        self._id_at = {
            position: ids[number]
            for position, number in zip(self._labelled.tolist(), numbers, strict=True)
        }

    def exactly(self, title: str, positions: Iterable[int], judge: str | None = None) -> Cases:
        """These labelled rollouts, in this order."""
        return Cases(title, [self._id_at[position] for position in positions], judge)

    def count(self, title: str, positions: Iterable[int]) -> Span:
        """The number of these labelled rollouts, which opens them."""
        cases = self.exactly(title, positions)
        return Span(f"{len(cases.ids):,}", cases)

    def estimate(self, what: str, chosen: Flags | None = None, judge: str | None = None) -> Cases:
        """The labelled rollouts among the chosen ones. `what` names the figure."""
        positions = self._labelled if chosen is None else self._labelled[chosen[self._labelled]]
        return self._behind(what, positions, judge)

    def _behind(self, what: str, positions: Integers, judge: str | None = None) -> Cases:
        return self.exactly(f"Labelled cases behind {what}", positions.tolist(), judge)

    def on_curves(self, what: str, curves: Iterable[int]) -> Cases:
        is_on_them = np.isin(self._analysis.population.curve[self._labelled], list(curves))
        return self._behind(what, self._labelled[is_on_them])

    def rate(
        self,
        rate: Rate,
        where: str = "",
        chosen: Flags | None = None,
        *,
        rule: RateRule = MAJORITY,
        votes: Integers | None = None,
        judge: str | None = None,
    ) -> Cases:
        """The labelled rollouts that an error rate is a share of, with the errors first."""
        analysis = self._analysis
        truth = 0 if rate == "fpr" else 1
        positions = self._labelled[analysis.labels.verdict[self._labelled] == truth]
        if chosen is not None:
            positions = positions[chosen[positions]]
        tally = (analysis.rated_votes if votes is None else votes)[positions]
        accepted, rejected = acceptances(rule, tally)
        is_error = (accepted if rate == "fpr" else rejected) > 0
        has_verdict = tally[:, :2].any(axis=1)
        ordered = [*positions[is_error].tolist(), *positions[has_verdict & ~is_error].tolist()]
        name = f"{rate.upper()} {where}".strip()
        return self.exactly(f"Labelled cases behind the {name}, errors first", ordered, judge)


def figure_span(figure: Figure | None, cases: Cases, text: str | None = None) -> Span:
    """A figure that opens its cases. A null one opens nothing."""
    if figure is None:
        return Span(shown(None), tone="quiet")
    return Span(text or shown(figure), cases)
