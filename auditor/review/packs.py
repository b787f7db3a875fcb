"""Cases for someone on another machine.

A pack is a small audit file. It holds no votes, runs, ids or reasons: those stay at home.
"""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from auditor.estimates.snapshot import Snapshots
from auditor.files import replacing
from auditor.importing.importer import import_rows
from auditor.review.assigning import Order, serve
from auditor.review.rubric import current_rubric, set_rubric
from cot_audit_store import assignments, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Assignment, Rollout

PACK_SECONDS = 14 * 24 * 3600


def _packed_row(rollout: Rollout) -> dict[str, Any]:
    return {
        "id": f"case-{rollout.number}-{short_id(rollout.id, rollout.digest)}",
        "run": "pack",
        "problem": rollout.problem,
        "gold": rollout.gold,
        "response": rollout.response,
        "steps": rollout.steps,
        "extracted_answer": rollout.answer,
        "answer_check": "correct",
        "correct": True,
        "partial_export": True,
    }


def pack(db: Database, snapshots: Snapshots, path: Path, order: Order, count: int) -> int:
    """Returns the number of cases. They stay reserved for two weeks."""
    if path.exists():
        raise AuditError(f"{path} exists, and may hold someone's labels. Choose another name.")
    if order.queue == "conflicts":
        raise AuditError("Adjudication needs colleagues' labels, which a pack does not hold.")
    with replacing(path) as file, TemporaryDirectory() as folder:
        on_screens = {assignment.rollout for assignment in assignments.held(db)}
        numbers = serve(db, snapshots.current, order, count, on_screens)
        if not numbers:
            raise AuditError(f"The {order.queue} queue has no case for {order.annotator}.")
        with closing(Database(Path(folder) / "pack.db")) as packed:
            import_rows(packed, map(_packed_row, rollouts.by_numbers(db, numbers)), "pack", {})
            set_rubric(packed, current_rubric(db).text)
            packed.set("pack", json.dumps({"annotator": order.annotator, "queue": order.queue}))
            in_order = [
                Assignment(n, order.annotator, "auto", "packed", {})
                for n in range(1, len(numbers) + 1)
            ]
            assignments.hold(packed, in_order, 0)
        file.write(packed.path.read_bytes())
    assignments.renew(db, numbers, order.annotator, PACK_SECONDS)  # only once there is a pack
    return len(numbers)
