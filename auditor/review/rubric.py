"""The rubric that annotators label by. Its version is a digest of its text."""

from importlib.resources import files
from typing import NamedTuple

from cot_audit_store import labels
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id

ERROR_KINDS = ("calculation", "logical", "conceptual", "omission", "guess", "other")


class Rubric(NamedTuple):
    version: str
    text: str

    @classmethod
    def of(cls, text: str) -> "Rubric":
        return cls(short_id(text.strip())[-8:], text.strip())


DEFAULT = Rubric.of(files(__package__).joinpath("rubric.md").read_text("utf-8"))


def current_rubric(db: Database) -> Rubric:
    version = db.setting("rubric")
    return DEFAULT if version is None else Rubric(version, labels.rubrics(db)[version])


def set_rubric(db: Database, text: str) -> Rubric:
    rubric = Rubric.of(text)
    with db.write():
        labels.save_rubric(db, *rubric)
        db.set("rubric", rubric.version)
    return rubric
