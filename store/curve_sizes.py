"""What each curve holds, an unfinished import's rollouts included, for the import's summary.

SQLite hands over a page's column as one JSON list, which costs far less than a tuple a row.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from cot_audit_store import rollouts
from cot_audit_store.database import EACH
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve

PAGE = 50_000


@dataclass
class Contents:
    problems: Counter[int] = field(default_factory=Counter)  # the rollouts of each
    digests: set[int] = field(default_factory=set)
    correct: int = 0


def _pages(
    job: Import, curves: Collection[Curve], columns: str, first: int = 1
) -> Iterator[tuple[Curve, Any]]:
    wanted = {n: curve for n, curve in rollouts.curves(job.db, job.id).items() if curve in curves}
    sql = (
        f"SELECT curve_id, {columns} FROM rollouts WHERE id > ? AND id <= ? AND curve_id IN {EACH}"
        " GROUP BY curve_id"
    )
    for span in job.db.spans("rollouts", PAGE, first) if wanted else ():
        for number, *values in job.db.rows(sql, *span, json.dumps(list(wanted))):
            yield wanted[number], values


def contents(job: Import, curves: Collection[Curve], first: int = 1) -> dict[Curve, Contents]:
    """Of the rollouts whose numbers are `first` or more."""
    by_curve = {curve: Contents() for curve in curves}
    columns = "json_group_array(problem_id), json_group_array(digest), total(correct)"
    for curve, (problems, digests, correct) in _pages(job, curves, columns, first):
        by_curve[curve].problems.update(json.loads(problems))
        by_curve[curve].digests.update(json.loads(digests))
        by_curve[curve].correct += int(correct)
    return by_curve


def problems(job: Import, curves: Collection[Curve]) -> dict[Curve, set[int]]:
    by_curve = defaultdict[Curve, set[int]](set)
    for curve, (numbers,) in _pages(job, curves, "json_group_array(problem_id)"):
        by_curve[curve].update(json.loads(numbers))
    return by_curve
