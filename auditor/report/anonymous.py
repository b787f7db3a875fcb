"""A report that names nobody. Problems, CoTs and the judge's reasons are data, and stay."""

from typing import Any

from auditor.estimates.analysis import Analysis
from auditor.report.build import with_prose
from auditor.report.types import Report
from auditor.text.aliases import Aliases
from cot_audit_store import exports
from cot_audit_store.database import Database

# The keys whose values users chose. An annotator may be called "majority", or "sound".
CHOSEN_BY_USERS = {"id", "run", "baseline_run", "easy_run", "benchmark", "judge", "model"}
CHOSEN_BY_USERS |= {"settings", "rubric", "rubrics", "beside", "kind", "error_kind", "panel_of"}


def aliases_of(db: Database) -> Aliases:
    """Numbered as in an anonymized export."""
    return Aliases(exports.people(db), "Annotator {}")


def _renamed(value: Any, key: str, aliases: Aliases) -> Any:
    if isinstance(value, list):
        return [_renamed(item, key, aliases) for item in value]
    if isinstance(value, dict) and key == "annotators":
        return dict(sorted((aliases.of(name), count) for name, count in value.items()))
    if isinstance(value, dict) and key != "settings":
        return {name: _renamed(item, name, aliases) for name, item in value.items()}
    if key in ("annotator", "annotators"):
        return aliases.of(value)
    if key in ("note", "sound_means"):
        return aliases.in_note(value)
    return aliases.within(value) if key in CHOSEN_BY_USERS else value


def anonymous(db: Database, analysis: Analysis, report: Report, aliases: Aliases) -> Report:
    """The sentences are written anew, so that a name which is also a word cannot garble them."""
    renamed = _renamed(report, "", aliases)
    renamed["people"].sort(key=lambda person: (len(person["annotator"]), person["annotator"]))
    return with_prose(db, analysis, renamed, lambda name: aliases.within(str(name)))
