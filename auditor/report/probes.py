"""The report's rows on probes: how often the majority accepts a CoT with a planted error."""

from typing import Any

import numpy as np

from auditor.report.analysis import Analysis
from auditor.stats.figures import interval_around
from auditor.stats.rules import UNDECIDED, decide
from judge.probes import CLEAN, PROBES
from store import judges
from store.database import Database

SAMPLES = 4000


def probe_rows(db: Database, analysis: Analysis) -> list[dict[str, Any]]:
    """For each kind of error, over the CoTs where the majority decided both versions."""
    judge = analysis.judge
    if judge is None:
        return []
    clean, rows = judges.tallies_of(db, judge.probe_name(CLEAN)), []
    for kind in PROBES:
        planted = judges.tallies_of(db, judge.probe_name(kind))
        if not (shared := sorted(clean.keys() & planted.keys())):
            continue
        pairs = decide(
            "majority", np.array([[clean[number], planted[number]] for number in shared])
        )
        pairs = pairs[(pairs != UNDECIDED).all(axis=1)]
        table = np.bincount(2 * pairs[:, 0] + pairs[:, 1], minlength=4)
        # Jeffreys' prior on the four outcomes of a pair.
        shares = analysis.population.rng("probes").dirichlet(table + 0.5, SAMPLES)
        row = {"kind": kind, "pairs": len(pairs), "undecided": len(shared) - len(pairs)}
        measures = {"clean": [0, 0, 1, 1], "corrupted": [0, 1, 0, 1], "drop": [0, -1, 1, 0]}
        figures = {
            name: interval_around(float(table @ weights) / len(pairs), shares @ weights)
            if len(pairs)
            else None
            for name, weights in measures.items()
        }
        rows.append(row | figures)
    return rows
