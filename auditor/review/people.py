"""Who is labelling."""

import getpass
import json

from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError


def annotator_name(db: Database, given: str | None) -> str:
    if given is None and (pack := db.setting("pack")):
        given = json.loads(pack)["annotator"]
    try:
        name = (getpass.getuser() if given is None else str(given)).strip()
    except (KeyError, OSError):  # a container whose user has no name
        name = ""
    if not name:
        raise AuditError("The annotator needs a name. Give one with --annotator.")
    return name
