"""The confirmed patterns in the majority's errors."""

from collections.abc import Iterator
from typing import TypedDict

from auditor.estimates import patterns
from auditor.estimates.analysis import is_panel
from auditor.estimates.patterns import Error
from auditor.estimates.traits import By
from auditor.report.blocks import Table
from auditor.report.section import (
    Chapter,
    Conclusion,
    Method,
    Place,
    Section,
    Sentence,
    Source,
    Topic,
    View,
)
from auditor.report.sections import counts, provenance
from auditor.report.sections.provenance import decider
from auditor.report.wording import words_for
from auditor.stats.figures import DECIMALS

CAPTION = (
    "Each pattern passed a test that allows for all that were searched. Its rates are rough, and"
    " it may go together with the cause without being it."
)
METHOD = (
    "Patterns in the errors were confirmed by likelihood-ratio tests that allow for the choice of"
    " cases and for errors that a problem's rollouts share, with a Bonferroni correction at 5% over"
    " all the traits that were searched."
)


class Mistake(TypedDict):
    description: str
    error: Error
    by: By
    value: str
    rate: float
    other_rate: float
    p: float
    cases: list[str]


Figures = list[Mistake]


class Part(provenance.Part, counts.Part):
    mistakes: Figures


def figures(source: Source) -> Figures:
    who = "panel" if is_panel(source.analysis.judge) else "judge"
    cot = words_for(list(source.tasks.values())).cot
    return [
        {
            "description": pattern.sentence(who, cot),
            "error": pattern.error,
            "by": pattern.by,
            "value": pattern.value,
            "rate": round(pattern.rate, DECIMALS),
            "other_rate": round(pattern.other_rate, DECIMALS),
            "p": round(pattern.p, DECIMALS),
            "cases": pattern.cases,
        }
        for pattern in patterns.find(source.db, source.analysis)
    ]


def table(report: Part) -> Iterator[Table]:
    rows = [[row["description"], len(row["cases"])] for row in report["mistakes"]]
    yield Table(f"Where the {decider(report)} errs most", ["pattern", "cases"], rows, CAPTION)


def sentences(report: Part, source: Source) -> Iterator[Sentence]:
    if report["mistakes"]:
        yield Conclusion(Topic.JUDGE, findings=[report["mistakes"][0]["description"]])
        yield Method(Topic.ERRORS, METHOD)


SECTION = Section(
    figures, Chapter.ERRORS, [View("mistakes", table, Place.TERMINAL | Place.PAGE)], sentences
)
