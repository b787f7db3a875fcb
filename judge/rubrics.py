"""The rubric that people and judges both answer to. Its version is a digest of its text."""

import re
from typing import NamedTuple

from cot_audit_judge.tasks import DEFAULT_TASK, task_named
from cot_audit_store import labels
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError

TASKS_OWN = "default"  # in place of a version, where each task has its built-in rubric
_HEADING = re.compile(r"\W*(?:flawed\b|((?:kinds?|types?) of errors?|error (?:kind|type)s?))", re.I)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")
_KIND = re.compile(r"[*_`]*(\w[\w-]*(?: [\w-]+){0,2}?)[*_`]*(:| [-\u2013\u2014] |\.?$)")


class Rubric(NamedTuple):
    version: str
    text: str
    error_kinds: tuple[str, ...]

    @classmethod
    def of(cls, text: str, task: str = DEFAULT_TASK) -> "Rubric":
        """With the task's kinds of error, unless it lists its own."""
        kinds = listed_kinds(text) or listed_kinds(task_named(task).rubric)
        return cls(short_id(text.strip())[-8:], text.strip(), (*dict.fromkeys([*kinds, "other"]),))


def listed_kinds(text: str) -> list[str]:
    """The `- name: meaning` items under FLAWED, or the names after or under "Kinds of error:"."""
    kinds, heading = list[str](), None
    for line in text.splitlines():
        items = []
        if bullet := _BULLET.match(line):
            items = [bullet[1]]
        elif line.strip() and not line[0].isspace():
            heading = _HEADING.match(line)
            items = line.partition(":")[2].split(",") if heading and heading[1] else []
        for found in filter(None, (_KIND.match(item.strip(" *")) for item in items)):
            if heading and (heading[1] or found[2].strip(".")):
                kinds.append(found[1].lower())
    return kinds


def stored_rubric(db: Database, version: str | None, task: str) -> Rubric:
    is_own = version in (None, TASKS_OWN)
    text = task_named(task).rubric if is_own else labels.rubrics(db).get(str(version))
    if text is None:
        raise AuditError(f"This file does not hold the text of the rubric {version}.")
    return Rubric.of(text, task)


def current_rubric(db: Database, task: str = DEFAULT_TASK) -> Rubric:
    return stored_rubric(db, db.setting("rubric"), task)


def set_rubric(db: Database, text: str) -> Rubric:
    rubric = Rubric.of(text)
    with db.write():
        labels.save_rubric(db, rubric.version, rubric.text)
        db.set("rubric", rubric.version)
    return rubric
