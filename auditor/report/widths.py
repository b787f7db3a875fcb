"""How wide the audited intervals are, from a fit of the model."""

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.planning.queues import unanimous_wanted
from auditor.report.next_step import Widths
from auditor.report.sections import curves, people, rates
from auditor.report.selection import shown_curves
from auditor.stats.terms import MAJORITY


def widths_of(analysis: Analysis, points: curves.Figures | None = None) -> Widths | None:
    """None without labels, or without a whole curve. A caller may have all the `points` already."""
    if points is None:
        points = list(curves.points(analysis, shown_curves(analysis), only=("audited",)))
    figures = [point["cot_pass_at_k"]["audited"] for point in points]
    widths = [figure["high"] - figure["low"] for figure in figures if figure]
    if analysis.soundness is None or not widths:
        return None
    errors = rates.error_rates(analysis.pooled, MAJORITY)
    return {
        "mean_width": sum(widths) / len(widths),
        "widest": max(widths),
        "fpr": errors["fpr"],
        "fnr": errors["fnr"],
        "ranges_only": bool(analysis.soundness.unsampled.any()),
        "sampled": int(analysis.readings.sampled.sum()),
        "unread": int(np.count_nonzero(analysis.population.copies[~analysis.labels.read])),
        "unanimous_wanted": unanimous_wanted(analysis.readings, analysis.snapshot.disputed),
        "seconds_per_label": people.seconds_per_label(analysis),
        "people": people.people_in(analysis),
    }
