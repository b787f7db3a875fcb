"""The figures that the review screen's dashboard shows."""

from typing import Any

from auditor.report.analysis import Analysis
from auditor.report.curves import curve_rows
from auditor.report.rates import slice_rates
from auditor.stats.rules import RATE_RULES


def dashboard(analysis: Analysis) -> dict[str, Any]:
    rates = (
        []
        if analysis.column is None
        else slice_rates(analysis, analysis.cells.count > 0, RATE_RULES)
    )
    return {
        "judge": analysis.judge.title if analysis.judge else None,
        "labelled": len(analysis.readings.rollout),
        "curves": curve_rows(analysis, ("majority", "audited")),
        "rates": [{"run": None} | row for row in rates],
    }
