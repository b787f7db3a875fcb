"""The report as tables of text, which the terminal, the page and LaTeX each set their own way."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from auditor.report.lookup import decider, words_of
from auditor.report.types import Report
from auditor.report.write.tables import curves, errors, labels
from auditor.report.write.tables.errors import confusion_of, probes_of, rates_of, sliced_rates
from auditor.report.write.tables.table import Table, without
from auditor.stats.terms import MAJORITY

__all__ = [
    "MAKERS",
    "Table",
    "confusion_of",
    "marked",
    "probes_of",
    "rates_of",
    "sliced_rates",
    "tables",
]

PLAIN = {"overridden": "majority,\nlabels put in"}
MAKERS: dict[str, Callable[[Report], Iterable[Table]]] = {
    "overview": curves.overview,
    "curves": curves.by_rule,
    "related": curves.related,
    "robustness": curves.robustness,
    "model-free": curves.model_free,
    "differences": curves.differences,
    "differences-by-k": curves.differences_by_k,
    "rates": errors.rates,
    "confusion": errors.confusion,
    "reliability": errors.reliability,
    "scores": errors.scores,
    "slices": errors.slices,
    "vote-counts": errors.vote_counts,
    "missing-votes": errors.missing_votes,
    "probes": lambda report: [probes_of(report["probes"])],
    "agreement": labels.agreement,
    "annotators": labels.annotators,
    "rubrics": labels.rubrics,
    "difficulty": curves.difficulty,
    "theorem": curves.theorem,
}
# For the terminal, which is narrow.
BRIEF: dict[str, Callable[[Report], Iterable[Table]]] = {
    "related-brief": partial(curves.related, every_k=False),
    "robustness-brief": partial(curves.robustness, every_k=False),
    "theorem-brief": partial(curves.theorem, intervals=False),
}


def marked(report: Report, title: str) -> str:
    """A table or a figure may be copied alone, so each says if the votes are simulated."""
    return f"{title} (simulated votes)" if report["simulated"] else title


def _fitted(report: Report, table: Table) -> Table:
    """With the panel in the majority's place, and no Pass@K where there are no answers."""
    who, rows = decider(report), table.rows
    if table.columns[0] == "rule":
        rows = [[who if row[0] == MAJORITY else row[0], *row[1:]] for row in rows]
    title = table.title.replace("The majority's", f"The {who}'s")
    columns = [PLAIN.get(name, name).replace(MAJORITY, who) for name in table.columns]
    table = replace(table, title=title, columns=columns, rows=rows)
    idle = [name for name in columns if name.startswith("Pass@K")]
    return table if words_of(report).has_answers else without(table, *idle)


def tables(report: Report, *names: str) -> list[Table]:
    """Those that have rows."""
    return [
        _fitted(
            report,
            table if name == "agreement" else replace(table, title=marked(report, table.title)),
        )
        for name in names
        for table in (MAKERS | BRIEF)[name](report)
        if table.rows
    ]
