"""Shares out the options of `watch` between importing, judging and watching itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from logging import getLogger
from os import PathLike
from typing import Any

from auditor.judging.definition import stored_definition
from auditor.judging.options import JudgeOptions
from auditor.keywords import ignore
from auditor.rows.importing.options import ImportOptions
from auditor.watching.news import WatchSummary
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option

PRECISION = 0.02
# Any of these asks for a judge that votes here, and whose votes are not in the files.
NAME_A_JUDGE = ("model", "servers", "engine", "function", "load")


def never() -> bool:
    return False


@dataclass(frozen=True)
class WatchOptions:
    importing: ImportOptions
    judging: JudgeOptions | None  # None where no model or function is to vote
    once: bool = False
    every: int = 1
    tensorboard: str | PathLike[str] | None = None
    until: Callable[[], bool] = never
    on_news: Callable[[WatchSummary], object] = ignore
    say: Callable[[str], None] = getLogger("cot-audit").warning

    def __post_init__(self) -> None:
        for name, count in (("every", self.every), ("keep", self.importing.keep)):
            if count == 0:
                raise AuditError(Option(name), " is 1 or more, not 0.")


def _fields_of(kind: type, given: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(kind) if field.name in given}


def _has_voter(db: Database, given: Mapping[str, Any]) -> bool:
    is_named = any(given.get(option) for option in NAME_A_JUDGE)
    return is_named or stored_definition(db, given.get("name")) is not None


def _judging(given: Mapping[str, Any], *, has_reward: bool) -> JudgeOptions:
    chosen = {name: value for name, value in given.items() if name != "run"}
    chosen["precision"] = given.get("precision", PRECISION) or None
    if has_reward:
        chosen.pop("threshold", None)
    return JudgeOptions(**_fields_of(JudgeOptions, chosen))


def shared_out(db: Database, given: Mapping[str, Any]) -> WatchOptions:
    """A reward is a judge under its column's name, or under `name` if no other judge takes that."""
    reward = given.get("fields", {}).get("score")
    has_voter = _has_voter(db, given)
    importing = ImportOptions(**_fields_of(ImportOptions, given), is_watched=True)
    importing = replace(importing, on_progress=None)  # which follows the judge
    if not has_voter:
        importing = replace(importing, judge=given.get("name", reward))
    elif reward:
        importing = replace(importing, judge=reward)
    else:
        importing = replace(importing, threshold=None)  # which is then the function's
    judging = _judging(given, has_reward=bool(reward)) if has_voter else None
    return WatchOptions(importing, judging, **_fields_of(WatchOptions, given))
