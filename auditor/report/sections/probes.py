"""How often the majority accepts a CoT before and after an error is planted in it."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.blocks import UNITS, Table
from auditor.report.section import Chapter, Section, Source, View
from auditor.report.wording import shown
from auditor.stats.arrays import Integers
from auditor.stats.figures import interval_around
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, Figure
from cot_audit_judge.probes import CLEAN
from cot_audit_store import probes
from cot_audit_store.database import Database

DRAWS = 4000
JEFFREYS = 0.5  # the prior count of each outcome


class ProbeResult(TypedDict):
    kind: str
    pairs: int
    undecided: int
    clean: Figure | None
    corrupted: Figure | None
    drop: Figure | None


Figures = list[ProbeResult]


class Part(TypedDict):
    probes: Figures


def _result(kind: str, pairs: Integers, rng: np.random.Generator) -> ProbeResult:
    """`pairs` has the majority's decisions on each CoT: first clean, and then corrupted."""
    decided = pairs[(pairs != UNDECIDED).all(axis=1)]
    # The outcomes are that it accepted neither, only the corrupted, only the clean, or both.
    outcomes = np.bincount(2 * decided[:, 0] + decided[:, 1], minlength=4)
    shares = rng.dirichlet(outcomes + JEFFREYS, DRAWS)

    def mean_of(by_outcome: list[int]) -> Figure | None:
        if not len(decided):
            return None
        return interval_around(float(outcomes @ by_outcome) / len(decided), shares @ by_outcome)

    return {
        "kind": kind,
        "pairs": len(decided),
        "undecided": len(pairs) - len(decided),
        "clean": mean_of([0, 0, 1, 1]),
        "corrupted": mean_of([0, 1, 0, 1]),
        "drop": mean_of([0, -1, 1, 0]),
    }


def probe_results(db: Database, analysis: Analysis) -> Figures:
    if analysis.judge is None:
        return []
    tallies = probes.tallies(db, analysis.judge)
    clean = tallies.pop(CLEAN, {})
    results = []
    for kind, corrupted in sorted(tallies.items()):
        both = [[clean[number], corrupted[number]] for number in sorted(clean.keys() & corrupted)]
        if both:
            pairs = decide(MAJORITY, np.array(both))
            results.append(_result(kind, pairs, analysis.population.rng("probes")))
    return results


def figures(source: Source) -> Figures:
    return probe_results(source.db, source.analysis)


def probe_table(results: Figures) -> Table:
    return Table(
        "Probes",
        ["planted error", "pairs", "clean", "corrupted", "drop"],
        [
            [
                row["kind"],
                row["pairs"],
                shown(row["clean"]),
                shown(row["corrupted"]),
                shown(row["drop"]),
            ]
            for row in results
        ],
        f"How often the majority accepts, before and after the error is planted. {UNITS}",
    )


def table(report: Part) -> Iterator[Table]:
    yield probe_table(report["probes"])


SECTION = Section(figures, Chapter.PROBES, [View("probes", table)])
