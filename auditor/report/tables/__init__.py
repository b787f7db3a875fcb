"""The report as tables of text, which the terminal, the page and LaTeX each set their own way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from auditor.report.reading import Report
from auditor.report.tables import curves, errors, theorem
from auditor.report.tables.table import Table

MAKERS: dict[str, Callable[[Report], Iterator[Table]]] = {
    "overview": curves.overview,
    "curves": curves.curves,
    "differences": curves.difference_overview,
    "differences-by-k": curves.differences,
    "rates": errors.rates,
    "confusion": errors.confusion,
    "reliability": errors.reliability,
    "slices": errors.slices,
    "vote-counts": errors.vote_counts,
    "missing-votes": errors.missing_votes,
    "probes": errors.probes,
    "agreement": errors.agreement,
    "difficulty": curves.difficulty,
    "theorem": theorem.theorem,
    "theorem-brief": theorem.brief_theorem,
}


def marked(report: Report, title: str) -> str:
    """A table or a figure may be copied alone, so each says if the votes are simulated."""
    return f"{title} (simulated votes)" if report["simulated"] else title


def tables(report: Report, *names: str) -> list[Table]:
    """Those that have rows."""
    return [
        table if name == "agreement" else replace(table, title=marked(report, table.title))
        for name in names
        for table in MAKERS[name](report)
        if table.rows
    ]
