"""The columns of a table of verdicts, as people head them and fill them in."""

import re
from collections.abc import Generator, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import COLUMN_ALIASES, VERDICT_ROW, is_export, plain_name
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.files.input_file import InputFile, NoRollouts, Record
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.verdicts.table_rows import SCORES
from cot_audit_store.errors import Option
from cot_audit_store.records import LabelVerdict

PACKED_CASE = re.compile(r"case-[\w-]+-[0-9a-f]{16}/[\w-]+/\w+/.")  # in a sheet from `pack`
_HEADERS = {
    "id": "id rollout_id rollout case_id case cot_id",
    "annotator": "annotator annotator_name annotator_id reviewer reviewer_name reviewer_id rater"
    " rater_id reader labeller labeler reviewed_by labelled_by labeled_by annotated_by checked_by",
    "error_step": "error_step first_error_step first_wrong_step wrong_step",
    "error_kind": "error_kind error_type kind_of_error type_of_error error_category",
    "note": "note notes comment comments remark remarks",
    "seconds": "seconds secs time_s time_seconds seconds_spent",
    "score": "score reward",
    "step_scores": "step_scores step_rewards",
}
_COTS = frozenset([*COLUMN_ALIASES["response"], "steps"])
_READ_ELSEWHERE = _COTS.union(COLUMN_ALIASES["problem"], ("votes", "labels", "text", "verdict"))
_FIELD_OF = {name: field for field, names in _HEADERS.items() for name in names.split()}

# The words of a header that asks for a verdict. Any other word makes it another question.
_WORDS = {
    "sound": "sound ok okay valid good fine accept accepted acceptable logical",
    "flawed": "flawed flaw flaws unsound invalid bad error errors mistake mistakes faulty reject"
    " rejected",
    "sound if reasoning": "correct right pass passes",  # alone, these may be about the answer
    "flawed if reasoning": "incorrect wrong fail fails",
    "not": "not no without free",
    "reasoning": "reasoning cot chain thought logic steps process argument proof",
    "verdict": "verdict label judgement judgment decision assessment",
    "filler": "is are the it this of in a an any has have does contain contains found logically"
    " my your human final",
}
_MEANING = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_HINT = re.compile(r"\(.*\)|\[.*\]|\by(?:es)? ?(?:/|or) ?no?\b|\b[01]/[01]\b", re.IGNORECASE)

_MOST_COLUMNS_OF_SCORES = 3  # in a table that is taken to hold nothing but ids and scores

_VERDICTS: dict[str, LabelVerdict] = {"sound": "sound", "flawed": "flawed", "unsound": "flawed"}
_VERDICTS |= dict.fromkeys(("unsure", "s", "?", "not sure", "maybe", "unclear"), "unsure")
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


class Question(NamedTuple):
    """What a column of verdicts asks."""

    column: str
    yes_is_sound: bool | None  # None: the header does not say, and so it is no column of verdicts
    takes_numbers: bool = False  # under a bare "label", 1 may be either

    def answer(self, cell: Any) -> LabelVerdict | None:
        """Returns the verdict that a cell of this column gives, or None if the cell is empty."""
        word = str(cell).strip().lower().removesuffix(".")
        is_nan = cell != cell
        if cell is None or is_nan or not word:
            return None
        if word in _VERDICTS:
            return _VERDICTS[word]
        is_yes = _YES_OR_NO.get(word, kinds.FLAGS.get(word))
        if is_yes is None:
            raise FieldError(
                self.column, f"must be 'sound' or 'flawed' or 'unsure', or yes or no, not {cell!r}"
            )
        is_clear = self.takes_numbers or word in _YES_OR_NO
        if self.yes_is_sound is None or not is_clear:
            raise FieldError(
                self.column,
                f"must be 'sound' or 'flawed': its name does not say which of them {cell!r} means."
                " Or rename the column to 'Sound?' or 'Flawed?'",
            )
        return "sound" if is_yes == self.yes_is_sound else "flawed"


def _without_hints(column: str) -> str:
    return plain_name(_HINT.sub(" ", normalize("NFKC", column)))


@lru_cache(maxsize=1024)
def question(column: str) -> Question:
    """Works out from a header's words whether it asks for a verdict, and what a yes means."""
    if "=" in str(column):  # a legend, such as "1 = flawed", may reverse the words
        return Question(column, yes_is_sound=None)
    words = _without_hints(str(column)).split("_")
    meanings = [_MEANING.get(word, "unknown") for word in words]
    if "reasoning" in meanings:
        meanings = [meaning.removesuffix(" if reasoning") for meaning in meanings]
    negations = meanings.count("not")
    asked = set(meanings) - {"not", "reasoning", "filler"}
    if asked == {"verdict"} and negations == 0:
        return Question(column, yes_is_sound=True)
    asked.discard("verdict")
    if asked not in ({"sound"}, {"flawed"}):
        return Question(column, yes_is_sound=None)
    yes_is_sound = "sound" in asked
    if negations % 2 == 1:
        yes_is_sound = not yes_is_sound
    return Question(column, yes_is_sound, takes_numbers=True)


def field_of(column: object) -> str | None:
    """Returns the field of a label or vote that a header names, if any."""
    if question(column).yes_is_sound is not None:
        return "verdict"
    return _FIELD_OF.get(plain_name(column)) or _FIELD_OF.get(_without_hints(str(column)))


def columns_by_field(columns: Iterable[str]) -> dict[str, list[str]]:
    """Lists the columns that may hold each field. One with the field's own name wins outright."""
    candidates: dict[str, list[str]] = {}
    for column in columns:
        field = field_of(column)
        if field:
            candidates.setdefault(field, []).append(column)
    for field, of_field in candidates.items():
        namesakes = [column for column in of_field if plain_name(column) == field]
        if namesakes:
            candidates[field] = namesakes[:1]
    return candidates


def only_question(columns: list[str]) -> Question:
    """Returns what the column of verdicts asks. Several such columns are an error."""
    if len(columns) > 1:
        raise FieldError(
            "verdict",
            f"could be {' or '.join(map(repr, columns))}. Delete or rename all but one",
        )
    return question(columns[0])


class _Plan(NamedTuple):
    """How to read every row of a table of verdicts."""

    column_of: dict[str, str]  # for each field that the table calls something else
    question: Question | None  # None if no column of verdicts needs translating


class _Headers:
    """What the headers of a table and the options say about its verdicts."""

    def __init__(self, record: Mapping[str, Any], options: ImportOptions) -> None:
        self._record = record
        self._options = options
        self._names = set(map(plain_name, record))
        given = options.fields
        self._chosen = plain_name(given.get("verdict") or given.get("human_verdict") or "")
        self._has_cots = "response" in given or not self._names.isdisjoint(_COTS)
        self._candidates = {
            field: columns
            for field, columns in columns_by_field(record).items()
            if field not in given
        }

    def plan(self) -> _Plan | None:
        """Returns None for a table that is not about verdicts."""
        if not self._may_be_about_verdicts():
            return None
        verdict_columns = self._verdict_columns()
        details = self._detail_columns()
        has_scores = not details.keys().isdisjoint(SCORES)
        if not (verdict_columns or has_scores or "human_verdict" in self._names):
            return None
        column_of = {field: column for field, column in details.items() if column != field}
        if not verdict_columns:
            return _Plan(column_of, None)
        asked = only_question(verdict_columns)
        if not self._chosen and asked.column != "verdict":
            column_of["verdict"] = asked.column
        return _Plan(column_of, asked)

    def _may_be_about_verdicts(self) -> bool:
        if self._chosen:
            return True
        if is_export(self._record):
            return False
        if self._options.annotator or self._options.judge or self._options.attach:
            return True
        if self._has_cots:
            return "annotator" in self._candidates
        return "id" in self._candidates

    def _verdict_columns(self) -> list[str]:
        if self._chosen:
            return [column for column in self._record if plain_name(column) == self._chosen]
        if "human_verdict" in self._names:
            return []
        options = self._options
        says_whose = options.annotator or options.judge or "annotator" in self._candidates
        if self._names & {"votes", "labels"} and not says_whose:
            return []
        columns = self._candidates.get("verdict", [])
        if self._has_cots:  # beside a CoT, a `label` is as often the gold
            return [column for column in columns if plain_name(column) != "label"]
        return columns

    def _detail_columns(self) -> dict[str, str]:
        """Returns the column of each field but the verdict. Only a table of votes has scores."""
        left_out = {"verdict"}
        names_judge = self._options.judge or "judge" in self._names
        if self._has_cots or not names_judge:
            left_out.update(SCORES)
        return {
            field: columns[0]
            for field, columns in self._candidates.items()
            if field not in left_out
        }


def _check_has_verdicts(file: InputFile, record: Mapping[str, Any], options: ImportOptions) -> None:
    """Refuses a table of labels whose verdicts were not found, before it is asked for CoTs."""
    fields = set(map(field_of, record))
    names = {*map(plain_name, record), *options.fields}
    if "id" not in fields or names & _READ_ELSEWHERE or options.fields.keys() & SCORES:
        return
    is_table_of_scores = not fields.isdisjoint(SCORES) and len(record) <= _MOST_COLUMNS_OF_SCORES
    if is_table_of_scores and not options.annotator:
        raise NoRollouts(
            f"{file.title} has scores. Say with ", Option("judge", "NAME"), " whose they are."
        )
    says_whose = "annotator" in fields or options.annotator or options.judge
    is_flat = not any(isinstance(value, dict | list) for value in record.values())
    if says_whose and is_flat:
        unknown = ", ".join(repr(str(column)) for column in record if not field_of(column))
        raise NoRollouts(
            f"{file.title}: cannot tell which column holds the verdicts"
            f" ({unknown or 'none left'}). Name it 'Sound?' or 'Flawed?' if it holds yes and no,"
            " or give ",
            Option("fields", {"verdict": "COLUMN"}),
            ".",
        )


def with_plain_headers(
    file: InputFile, records: Iterable[Record], options: ImportOptions, notes: Notes
) -> Generator[Record, None, None]:
    """Gives a table of verdicts our names and words. The first row says whether it is one."""
    records = iter(records)
    first = next(records, None)
    if first is None:
        return
    place, first_row = first
    records = chain([first], records)
    if not isinstance(first_row, dict):
        yield from records
        return
    if PACKED_CASE.match(str(first_row.get("Case"))):
        raise NoRollouts(f"{file.title} is a pack. Take its labels back with `cot-audit merge`.")
    if is_export(first_row) and options.annotator:
        records = map(_marked, records)
    try:
        plan = _Headers(first_row, options).plan()
        if plan is None:
            _check_has_verdicts(file, first_row, options)
            yield from records
            return
        _tell(plan, notes)
        for place, row in records:
            yield place, _renamed(row, plan)
    except FieldError as error:
        raise file.error(place, *error.parts) from None


def _marked(record: Record) -> Record:
    """Marks a row as one person's verdict, which each row of an export is under --annotator."""
    place, row = record
    if isinstance(row, dict):
        row = type(row)(row | {VERDICT_ROW: True})
    return place, row


def _tell(plan: _Plan, notes: Notes) -> None:
    renamings = [f"{column!r} as {field}" for field, column in plan.column_of.items()]
    if renamings:
        notes.say(f"Read {', '.join(renamings)}. Use --field to change that.")
    if plan.question and plan.question.takes_numbers:
        meaning = "sound" if plan.question.yes_is_sound else "flawed"
        notes.say(f"A yes under {plan.question.column!r} means {meaning}.")


def _renamed(record: Any, plan: _Plan) -> Any:
    if not isinstance(record, dict):
        return record
    row = type(record)(record)  # a row of a sheet stays one
    if plan.question and plan.question.column in row:
        row[plan.question.column] = plan.question.answer(row[plan.question.column])
    for field, column in plan.column_of.items():
        if column not in row or field in row:
            continue
        row[field] = row[column]
        if field != "note":  # comments also stay under their own name, as a user's fields do
            del row[column]
    return row
