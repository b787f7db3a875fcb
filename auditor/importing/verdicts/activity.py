"""What people did on an export's rollouts besides labelling them."""

from auditor.importing.rows import Row
from cot_audit_store import corrections, labels
from cot_audit_store.database import Database
from cot_audit_store.records import Rollout


class Activity:
    """These tables cannot hide an unfinished import's rows, so the rows wait here for its end."""

    def __init__(self) -> None:
        self._reports: list[corrections.Correction] = []
        self._sightings: list[tuple[int, str, str]] = []

    def add(self, row: Row, rollout: int) -> None:
        self._reports += [one._replace(rollout=rollout) for one in row.answer_reports or ()]
        self._sightings += [(rollout, *one) for one in row.sightings or ()]

    def add_correction(self, entry: corrections.Correction, rollout: Rollout) -> None:
        self._reports.append(entry._replace(rollout=rollout.number, correct_after=rollout.correct))

    def store(self, db: Database) -> None:
        """Reports are only logged: the row's own gold and `correct` are those after them."""
        with db.write():
            corrections.log(db, self._reports)
            labels.add_vote_views(db, self._sightings)
