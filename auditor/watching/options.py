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
from cot_audit_store import cache, judges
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


def _judging(given: Mapping[str, Any], reward: str | None) -> JudgeOptions:
    """`reward` is the name of the judge whose votes come with the steps, if there is one."""
    chosen = {name: value for name, value in given.items() if name != "run"}
    chosen["precision"] = given.get("precision", PRECISION) or None
    if reward:
        chosen.pop("threshold", None)
    if reward == given.get("name"):
        chosen.pop("name", None)
    return JudgeOptions(**_fields_of(JudgeOptions, chosen))


def _reward_name(db: Database, column: str, given: Mapping[str, Any]) -> str:
    """It is the `name`, unless that is a model's. A column keeps the name that it last had."""
    name = given.get("name")
    imported = [judge.name for judge in judges.listed(db) if judge.method == "imported"]
    cached_as = f"reward in {column}"
    if name and (name in imported or not _has_voter(db, given)):
        cache.put(db, cached_as, None, name)
        return str(name)
    earlier = cache.get(db, cached_as, None)
    return str(earlier) if earlier in imported else column


def shared_out(db: Database, given: Mapping[str, Any]) -> WatchOptions:
    reward = given.get("fields", {}).get("score")
    has_voter = _has_voter(db, given)
    importing = ImportOptions(**_fields_of(ImportOptions, given), is_watched=True)
    importing = replace(importing, on_progress=None)  # which follows the judge
    if reward:
        importing = replace(importing, judge=_reward_name(db, reward, given))
    elif has_voter:
        importing = replace(importing, threshold=None)  # which is then the function's
    else:
        importing = replace(importing, judge=given.get("name"))
    judging = _judging(given, importing.judge) if has_voter else None
    return WatchOptions(importing, judging, **_fields_of(WatchOptions, given))
