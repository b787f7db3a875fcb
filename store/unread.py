"""The curves that nobody has read, found without loading the rollouts, for the status."""

import json

from cot_audit_store import rollouts
from cot_audit_store.database import EACH, PUBLISHED, Database
from cot_audit_store.labels import FIRST_READINGS
from cot_audit_store.records import Curve


def curves(db: Database) -> list[Curve]:
    """The whole curves that have correct rollouts, and no label on any of those CoTs.

    The list is empty in a file with no label at all, where no figure passes for an audited one.
    """
    labelled = {number for (number,) in db.rows(f"SELECT DISTINCT r.curve_id {FIRST_READINGS}")}
    every = rollouts.curves(db, db.setting("published"))
    partial = rollouts.partial_curves(db)
    others = [number for number in every if number not in labelled and every[number] not in partial]
    if not labelled or not others:
        return []
    # A label also counts for the same CoT on another curve.
    sql = (
        f"SELECT curve_id FROM rollouts WHERE curve_id IN {EACH} AND correct"
        f" AND import_id <= {PUBLISHED} GROUP BY curve_id"
        f" HAVING NOT max(digest IN (SELECT l.digest {FIRST_READINGS})) ORDER BY curve_id"
    )
    return [every[number] for (number,) in db.rows(sql, json.dumps(others))]
