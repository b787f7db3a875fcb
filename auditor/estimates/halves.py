"""The two halves of the problems: one to tune a prompt on, and one to test it."""

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.stats.arrays import Flags
from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import HALVES, half_of


def in_half(db: Database, analysis: Analysis, half: str | None) -> Flags:
    """Whether each correct rollout is in that half. Halves go by a digest of the problem."""
    population = analysis.population
    if half is None:
        return np.ones(len(population.group), bool)
    if half not in HALVES:
        raise AuditError(f"The half is 'tune' or 'test', not {half!r}.")
    keys = rollouts.problem_keys(db)
    problems = analysis.snapshot.problem_numbers[population.groups.problem].tolist()
    of_groups = np.array([half_of(keys[problem]) == half for problem in problems], bool)
    return of_groups[population.group]
