"""The rubric that people and judges both answer to. Its version is a digest of its text."""

import re
from typing import NamedTuple

from cot_audit_judge.tasks import DEFAULT_TASK, task_named
from cot_audit_store import labels
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError

TASKS_OWN = "default"  # in place of a version, where each task has its built-in rubric
_FLAWED_HEADING = re.compile(r"\W*flawed\b", re.I)
_KINDS_HEADING = re.compile(r"\W*(?:(?:kinds?|types?) of errors?|error (?:kind|type)s?)", re.I)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")
# A name of up to three words, which ends its item or is followed by its meaning.
_KIND = re.compile(
    r"[*_`]*(?P<name>\w[\w-]*(?: [\w-]+){0,2}?)[*_`]*"
    r"(?:(?P<before_meaning>:| [-\u2013\u2014] )|\.?$)"
)


class Rubric(NamedTuple):
    version: str
    text: str
    error_kinds: tuple[str, ...]

    @classmethod
    def of(cls, text: str, task: str = DEFAULT_TASK) -> "Rubric":
        """Makes a rubric with the task's kinds of error, unless its text lists its own."""
        kinds = listed_kinds(text) or listed_kinds(task_named(task).rubric)
        distinct_kinds = tuple(dict.fromkeys([*kinds, "other"]))
        text = text.strip()
        return cls(short_id(text)[-8:], text, distinct_kinds)


def _sections(text: str) -> list[tuple[str, list[str]]]:
    """Returns each line that is neither indented nor a bullet, with the bullets under it."""
    sections: list[tuple[str, list[str]]] = []
    for line in text.splitlines():
        bullet = _BULLET.match(line)
        if bullet:
            if sections:
                _, bullets = sections[-1]
                bullets.append(bullet[1])
        elif line and not line[0].isspace():
            sections.append((line, []))
    return sections


def _kinds_in(items: list[str], *, needs_meaning: bool) -> list[str]:
    kinds = []
    for item in items:
        match = _KIND.match(item.strip(" *"))
        if match and (match["before_meaning"] or not needs_meaning):
            kinds.append(match["name"].lower())
    return kinds


def listed_kinds(text: str) -> list[str]:
    """Returns the kinds of error that a rubric names.

    They are the `- name: meaning` items under FLAWED, and those after or under "Kinds of error:".
    """
    kinds = []
    for heading, bullets in _sections(text):
        if _FLAWED_HEADING.match(heading):
            kinds += _kinds_in(bullets, needs_meaning=True)
        elif _KINDS_HEADING.match(heading):
            on_its_line = heading.partition(":")[2].split(",")
            kinds += _kinds_in(on_its_line + bullets, needs_meaning=False)
    return kinds


def stored_rubric(db: Database, version: str | None, task: str) -> Rubric:
    if version is None or version == TASKS_OWN:
        return Rubric.of(task_named(task).rubric, task)
    text = labels.rubrics(db).get(str(version))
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
