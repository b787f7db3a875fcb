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

_VERDICTS: dict[str, LabelVerdict] = {"sound": "sound", "flawed": "flawed", "unsound": "flawed"}
_VERDICTS |= dict.fromkeys(("unsure", "s", "?", "not sure", "maybe", "unclear"), "unsure")
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


class Question(NamedTuple):
    """What a column of verdicts asks."""

    column: str
    yes_is_sound: bool | None  # None: the header does not say, and so it is no column of verdicts
    takes_numbers: bool = False  # under a bare "label", 1 may be either

    def answer(self, cell: Any) -> LabelVerdict | None:
        word = str(cell).strip().lower().removesuffix(".")
        if cell is None or cell != cell or not word:
            return None
        if word in _VERDICTS:
            return _VERDICTS[word]
        yes = _YES_OR_NO.get(word, kinds.FLAGS.get(word))
        if yes is None:
            raise FieldError(
                self.column, f"must be 'sound' or 'flawed' or 'unsure', or yes or no, not {cell!r}"
            )
        if self.yes_is_sound is None or not (self.takes_numbers or word in _YES_OR_NO):
            raise FieldError(
                self.column,
                f"must be 'sound' or 'flawed': its name does not say which of them {cell!r} means."
                " Or rename the column to 'Sound?' or 'Flawed?'",
            )
        return "sound" if yes == self.yes_is_sound else "flawed"


def _without_hints(column: str) -> str:
    return plain_name(_HINT.sub(" ", normalize("NFKC", column)))


@lru_cache(maxsize=1024)
def question(column: str) -> Question:
    words = _without_hints(str(column)).split("_")
    meanings = [_MEANING.get(word, "unknown") for word in words]
    if "reasoning" in meanings:
        meanings = [meaning.removesuffix(" if reasoning") for meaning in meanings]
    asked = set(meanings) - {"not", "reasoning", "filler"}
    if asked == {"verdict"} and "not" not in meanings and "=" not in str(column):
        return Question(column, True)
    if asked - {"verdict"} in ({"sound"}, {"flawed"}) and "=" not in str(column):
        return Question(column, ("sound" in asked) != bool(meanings.count("not") % 2), True)
    return Question(column, None)


def field_of(column: object) -> str | None:
    """The field of a label or vote that a header names."""
    if question(column).yes_is_sound is not None:
        return "verdict"
    return _FIELD_OF.get(plain_name(column)) or _FIELD_OF.get(_without_hints(str(column)))


def columns_by_field(columns: Iterable[str]) -> dict[str, list[str]]:
    """A column with the field's own name puts the other candidates aside."""
    found: dict[str, list[str]] = {}
    for column in columns:
        if field := field_of(column):
            found.setdefault(field, []).append(column)
    return {
        field: [one for one in each if plain_name(one) == field][:1] or each
        for field, each in found.items()
    }


def only_question(columns: list[str]) -> Question:
    if len(columns) > 1:
        raise FieldError(
            "verdict",
            f"could be {' or '.join(map(repr, columns))}. Delete or rename all but one",
        )
    return question(columns[0])


class _Plan(NamedTuple):
    copied: dict[str, str]  # our field, and its column
    asked: Question | None


def _plan(record: Mapping[str, Any], options: ImportOptions) -> _Plan | None:
    """None for rows that are not about verdicts."""
    given, names = options.fields, set(map(plain_name, record))
    chosen = plain_name(given.get("verdict") or given.get("human_verdict") or "")
    found = {f: each for f, each in columns_by_field(record).items() if f not in given}
    has_cots = "response" in given or bool(names & _COTS)
    is_asked_for = chosen or options.annotator or options.judge or options.attach
    if has_cots and not is_asked_for:
        is_asked_for = "annotator" in found
    if not (is_asked_for or ("id" in found and not has_cots)):
        return None
    says_whose = options.annotator or options.judge or "annotator" in found
    if "human_verdict" in names or (names & {"votes", "labels"} and not says_whose):
        found = {field: each for field, each in found.items() if field != "verdict"}
    candidates = found.pop("verdict", [])
    if chosen:
        candidates = [column for column in record if plain_name(column) == chosen]
    elif has_cots:  # beside a CoT, a `label` is as often the gold
        candidates = [column for column in candidates if plain_name(column) != "label"]
    if has_cots or not (options.judge or "judge" in names):
        found = {field: each for field, each in found.items() if field not in SCORES}
    has_verdicts = candidates or "human_verdict" in names or found.keys() & SCORES
    if (is_export(record) and not chosen) or not has_verdicts:
        return None
    copied = {field: each[0] for field, each in found.items() if each[0] != field}
    if candidates and not chosen and candidates[0] != "verdict":
        copied["verdict"] = candidates[0]
    return _Plan(copied, only_question(candidates) if candidates else None)


def _check_has_verdicts(file: InputFile, record: Mapping[str, Any], options: ImportOptions) -> None:
    """Without this, a table of labels would be asked for its CoTs."""
    given, fields = options.fields, set(map(field_of, record))
    names = {*map(plain_name, record), *given}
    if "id" not in fields or names & _READ_ELSEWHERE or given.keys() & SCORES:
        return
    if fields & {*SCORES} and len(record) <= 3 and not options.annotator:
        raise NoRollouts(
            f"{file.title} has scores. Say with ", Option("judge", "NAME"), " whose they are."
        )
    is_whose = "annotator" in fields or options.annotator or options.judge
    if is_whose and not any(isinstance(value, dict | list) for value in record.values()):
        columns = ", ".join(repr(str(one)) for one in record if not field_of(one))
        raise NoRollouts(
            f"{file.title}: cannot tell which column holds the verdicts"
            f" ({columns or 'none left'}). Name it 'Sound?' or 'Flawed?' if it holds yes and no,"
            " or give ",
            Option("fields", {"verdict": "COLUMN"}),
            ".",
        )


def with_plain_headers(
    file: InputFile, records: Iterable[Record], options: ImportOptions, notes: Notes
) -> Generator[Record, None, None]:
    """Gives a table of verdicts our names and words. The first row says whether it is one."""
    records = iter(records)
    if (first := next(records, None)) is None:
        return
    place, record = first
    if isinstance(record, dict) and PACKED_CASE.match(str(record.get("Case"))):
        raise NoRollouts(f"{file.title} is a pack. Take its labels back with `cot-audit merge`.")
    if isinstance(record, dict) and is_export(record) and options.annotator:
        records = map(_marked, records)
        first = _marked(first)
    try:
        plan = _plan(record, options) if isinstance(record, dict) else None
        if plan is None:
            if isinstance(record, dict):
                _check_has_verdicts(file, record, options)
            yield first
            yield from records
            return
        _tell(plan, notes)
        for place, record in chain([first], records):
            yield place, _renamed(record, plan) if isinstance(record, dict) else record
    except FieldError as error:
        raise file.error(place, *error.parts) from None


def _marked(record: Record) -> Record:
    """With --annotator, an export is a table of that person's verdicts."""
    place, row = record
    if isinstance(row, dict):
        row = type(row)(row | {VERDICT_ROW: True})
    return place, row


def _tell(plan: _Plan, notes: Notes) -> None:
    read = [f"{column!r} as {field}" for field, column in plan.copied.items()]
    if read:
        notes.say(f"Read {', '.join(read)}. Use --field to change that.")
    if plan.asked and plan.asked.takes_numbers:
        meaning = "sound" if plan.asked.yes_is_sound else "flawed"
        notes.say(f"A yes under {plan.asked.column!r} means {meaning}.")


def _renamed(record: dict[str, Any], plan: _Plan) -> dict[str, Any]:
    row = type(record)(record)
    if plan.asked and plan.asked.column in row:
        row[plan.asked.column] = plan.asked.answer(row[plan.asked.column])
    for field, column in plan.copied.items():
        if column in row and field not in row:
            # Comments also stay under their own name, as any field of the user's does.
            row[field] = row[column] if field == "note" else row.pop(column)
    return row
