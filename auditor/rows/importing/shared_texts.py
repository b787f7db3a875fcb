"""Keeping apart problems that have one text, as when each comes with its own picture.

A data set may also list one problem many times under new ids. So a text belongs to several
problems only if two of its ids have different golds. The first id then keeps the text, and the
others have their id added to it.
"""

from auditor.rows.importing.hindsight import Hindsight
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.rows import Row
from auditor.rows.importing.summary import Notes
from cot_audit_judge.grading import golds_differ
from cot_audit_store import rollouts
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve


class SharedTexts:
    def __init__(self, job: Import, notes: Notes, hindsight: Hindsight) -> None:
        self._job = job
        self._notes = notes
        self._hindsight = hindsight
        self._stored_curves = job.curves()
        self._owners: dict[int, str | None] = {}  # by a text's key: the id that keeps the text
        self._firsts: dict[int, tuple[str, str | None]] = {}  # its first id and gold in the source
        self._pooled: set[int] = set()  # texts of which a second id was taken for the first

    def start_source(self) -> None:
        self._firsts = {}

    def problem_of(self, row: Row, gold: str | None, curve: Curve) -> tuple[str, int]:
        """Returns the row's problem as people will see it, and its key."""
        assert row.problem is not None
        text, key = identify(row.problem)
        if row.problem_id is None or row.exported:
            return text, key
        is_shared = self._is_shared(key, row.problem_id, gold, curve)
        if row.problem_id == self._owner(key, row.problem_id):
            return text, key
        own_text, own_key = identify(f"{text}\n\n[problem {row.problem_id}]")
        if not (is_shared or self._job.has_problem(own_key)):
            self._pooled.add(key)
            return text, key
        self._notes.say(
            "Some problems have the same text but their own ids and golds, as when their pictures"
            " differ. They count as different problems."
        )
        return own_text, own_key

    def _owner(self, key: int, problem_id: str) -> str | None:
        if key not in self._owners:
            is_stored = self._job.has_problem(key)
            self._owners[key] = self._job.first_problem_id(key) if is_stored else problem_id
        return self._owners[key]

    def _is_shared(self, key: int, problem_id: str, gold: str | None, curve: Curve) -> bool:
        if key in self._hindsight.shared_texts:
            return True
        if key in self._firsts:
            first_id, first_gold = self._firsts[key]
            is_shared = problem_id != first_id and golds_differ(gold, first_gold)
        else:
            self._firsts[key] = (problem_id, gold)
            is_shared = self._curve_has_another(key, problem_id, gold, curve)
        if is_shared:
            self._hindsight.shared_texts.add(key)
            self._hindsight.must_read_again |= key in self._pooled
            self._point_out_stored(key, curve)
        return is_shared

    def _point_out_stored(self, key: int, curve: Curve) -> None:
        if curve in self._stored_curves and len(rollouts.problem_ids(self._job.db, key, curve)) > 1:
            self._notes.say(
                f"An earlier import took several of the ids that share a text in {curve} for one"
                " problem. To part them, import all its files together with --update."
            )

    def _curve_has_another(self, key: int, problem_id: str, gold: str | None, curve: Curve) -> bool:
        """Other curves say nothing, since each harness has its own ids and its own slips."""
        job = self._job
        if not job.has_problem(key) or not golds_differ(gold, job.first_gold(key)):
            return False
        if curve not in job.curves() or self._owner(key, problem_id) in (None, problem_id):
            return False
        stored_ids = rollouts.problem_ids(job.db, key, curve)
        return bool(stored_ids) and problem_id not in stored_ids
