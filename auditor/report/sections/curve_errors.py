"""Each curve's labels, and how the judge errs on that curve alone."""

from auditor.estimates.analysis import Analysis
from auditor.report.curve_rows import CurveRow, row_for
from auditor.report.section import Chapter, Section, Source
from auditor.report.sections import rates
from auditor.stats.rates import ByVotes
from auditor.stats.terms import MAJORITY, Figure


class CurveErrors(CurveRow, rates.Rates):
    labels: int
    flawed_of_accepted: Figure | None


Figures = list[CurveErrors]


class Part(rates.Part):
    curve_errors: Figures


def _by_votes(analysis: Analysis) -> dict[int, ByVotes]:
    """Returns each curve's rollouts by their tally, with the votes that `rates` rests on."""
    soundness = analysis.soundness_for(analysis.judge)
    if soundness is None or not analysis.has_judge:
        return {}
    return ByVotes.of_each_curve(soundness, analysis.rated_votes, analysis.stopped_early)


def figures(source: Source) -> Figures:
    analysis = source.analysis
    if analysis.soundness is None:
        return []
    by_curve = _by_votes(analysis)
    rows: Figures = []
    for shown in source.curves:
        by_votes = by_curve.get(shown.number)
        rows.append(
            {
                **row_for(analysis, shown.number),
                "labels": int(analysis.labels_by_curve[shown.number]),
                **rates.error_rates(by_votes, MAJORITY),
                "flawed_of_accepted": rates.rate_figure(by_votes, MAJORITY, "flawed_of_accepted"),
            }
        )
    return rows


SECTION = Section(figures, Chapter.ERRORS)
