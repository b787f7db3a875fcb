"""What every harness has in common. A subclass in any file of this folder is found and used."""

import glob
import reprlib
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from auditor.rows.format.columns import (
    COLUMN_ALIASES,
    REFERENCE_ALIASES,
    WEAK_ALIASES,
    dig,
    own_name,
    plain_name,
)
from auditor.rows.format.fields import FLAGS, FieldError
from auditor.rows.importing.files import InputFile, NoRollouts, Record
from auditor.rows.importing.harnesses.columns import is_prose
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.paths import above_eval_folder, without_shard
from auditor.rows.importing.summary import Notes
from cot_audit_store.errors import Option, Part

Values = Mapping[str, Any]
_GRADES = FLAGS | dict.fromkeys(("-1", "-1.0", "fail", "failed", "incorrect", "wrong"), False)
_GRADES |= dict.fromkeys(("pass", "passed", "correct"), True)
LONGEST_DETAIL = 200
UNSEEN = "(unseen)"  # in a draft, what tells its problem from others with the same text


class Harness:
    """Turns one file's records into drafts.

    A draft has the row format's names, but its problem may be messages, and its response a chat
    completion or a list, with `correct`, `reasoning` and `finish_reason` to match.
    """

    name: ClassVar[str] = ""
    keys: ClassVar[frozenset[str]] = frozenset()  # a record that has them all is of this harness
    paths: ClassVar[dict[str, str]] = {}  # our field -> where a record has it
    mixes_benchmarks: ClassVar[bool] = False  # in one file, so that only --problems can tell them
    dataset_row: ClassVar[str] = ""  # where a record has the data set's own row, if not at its top

    def __init__(
        self, file: InputFile, head: Sequence[Values], options: ImportOptions, notes: Notes
    ) -> None:
        self.file, self.options, self.notes = file, options, notes
        self.origin: Path = without_shard(file.path.absolute())  # files of one run share it
        self.variant = ""  # tells apart runs of one origin
        self.benchmark: str | None = None
        self.task: str | None = None  # where the layout makes it plain
        self.problem_count: int | None = None  # where it numbers them from 0
        self.formerly: dict[str, Any] = {}  # see FORMERLY
        self.reads_neighbours = False  # so that the same bytes may give other rows
        self.read_from = dict(self.paths)  # for messages
        self.added = _added_columns(head[0]) if self.name else {}
        self.columns = list(dict.fromkeys(column for record in head for column in record))
        own = self.origin
        self.prepare(head)
        above = above_eval_folder(self.origin, is_folder=self.origin != own)
        if above and "run" not in self.columns:
            self.origin = above[0]
            if self.benchmark is None:
                self.benchmark, self.formerly = above[1], self.formerly | {"benchmark": None}

    @classmethod
    def recognises(cls, record: Values, file: InputFile) -> bool:
        return cls.keys <= record.keys()

    @classmethod
    def in_document(cls, document: Values) -> Iterable[Record] | None:
        """The records of a JSON document, if it is of this harness's own make."""
        return None

    @classmethod
    def in_archive(cls, file: InputFile, archive: Any) -> Iterable[Record] | None:
        """The records of an open zip file, if it is of this harness's own make."""
        return None

    def prepare(self, head: Sequence[Values]) -> None:
        """Learns what the first records, the file's path and its neighbours say."""

    def draft(self, record: Values, place: str) -> dict[str, Any] | None:
        """None for a record that holds no rollout."""
        return self.mapped(record)

    def finish(self) -> None:
        """Says what only the whole file shows."""

    def mapped(self, record: Values, *dropped: str) -> dict[str, Any]:
        """The fields in `paths`, and the harness's other short ones, such as a level."""
        used = {*dropped, *self.paths.values(), *self.keys}
        details = {
            own_name(name): value
            for name, value in record.items()
            if name not in used
            and name not in self.added.values()
            and isinstance(value, str | int | float)
            if len(str(value)) <= LONGEST_DETAIL
        }
        fields = {name: dig(record, path) for name, path in self.paths.items()}
        row = dig(record, self.dataset_row) if self.dataset_row else record
        if isinstance(row, Mapping) and (column := reference_column(row, self.paths.values())):
            fields["reference"] = row[column]
        return details | fields

    def no_cots(self, *why: Part, companion: bool = False) -> NoRollouts:
        return NoRollouts(f"{self.file.title} has no CoTs: ", *why, ".", companion=companion)

    def beside(self, start: str, end: str = "") -> Path | None:
        """A file in the same folder, compressed or not."""
        self.reads_neighbours = True
        pattern = f"{glob.escape(start)}{'*' if end else ''}{glob.escape(end)}*"
        return min(self.file.path.parent.glob(pattern), default=None)

    def failed(self, place: str) -> None:
        self.notes.count(
            "Failed requests, which are not rollouts and so lower G", f"{self.file.title}, {place}"
        )

    def chosen_score(self, scores: Any, place: str) -> Any:
        """The score that `--scorer` names, or else the first."""
        if not isinstance(scores, Mapping) or not scores:
            return None
        name = self.choose(list(scores), "score")
        return self.grade(scores[name], place)

    def choose(self, names: Sequence[str], kind: str) -> str:
        wanted = self.options.scorer
        if wanted and wanted not in names:
            raise FieldError(
                kind, f"has no {wanted!r} for ", Option("scorer"), f". It has: {', '.join(names)}"
            )
        if not wanted and len(names) > 1:
            self.notes.say(
                f"{self.name} gives the {kind}s {', '.join(names)}; `correct` follows"
                f" {names[0]!r}. Use --scorer to choose another."
            )
        return wanted or names[0]

    def grade(self, score: Any, place: str) -> bool | None:
        grade = as_grade(score)
        if grade is None and score is not None:
            self.notes.count(
                "Scores that say neither right nor wrong, so that our answer check decides",
                f"{reprlib.repr(score)} in {self.file.title}, {place}",
            )
        return grade


def reference_column(row: Values, taken: Container[str] = ()) -> str | None:
    """The one with a worked solution, which is more than an answer."""
    for column in _named_like_a_reference(tuple(row)):
        text = row[column] if column not in taken and isinstance(row[column], str) else ""
        if is_prose(text) or (text.strip() and column == "canonical_solution"):  # a line of code
            return column
    return None


@lru_cache(maxsize=1024)
def _named_like_a_reference(columns: tuple[str, ...]) -> list[str]:
    return [one for name in REFERENCE_ALIASES for one in columns if plain_name(one) == name]


def _added_columns(record: Values) -> dict[str, str]:
    """People add to a harness's rows. Where the harness is silent, what they added counts."""
    usual = {
        name: COLUMN_ALIASES[name] for name in ("run", "benchmark", "checkpoint", "problem", "gold")
    }
    usual |= {name: (name,) for name in ("correct", "votes", "labels")}
    return {
        name: column
        for name, columns in usual.items()
        for column in reversed(columns)
        if column in record and column not in WEAK_ALIASES
    }


def as_grade(score: Any) -> bool | None:
    """Rewards give a wrong answer 0 or -1."""
    word = str(score).strip().lower()
    return _GRADES.get(word)
