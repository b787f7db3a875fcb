"""Rows that nest what they hold: a list of attempts, or the steps of one or several CoTs."""

from collections.abc import Generator, Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

from auditor.rows.format.columns import (
    COLUMN_ALIASES,
    CONVERSATIONS,
    WEAK_ALIASES,
    dig,
    plain_name,
    sounds_like_response,
)
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.conversations.messages import as_messages
from auditor.rows.importing.conversations.replies import is_one_rollout
from auditor.rows.importing.files import Record
from auditor.rows.importing.harnesses.unread import what_scores_need
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.summary import Notes
from cot_audit_store.errors import Option
from cot_audit_store.rollouts import STEP_BREAK

ATTEMPT_LISTS = ("attempts", "samples", "trials", "runs", "results", "solutions", "candidates")
TEXT_KEYS = ("text", "content", "solution", "reasoning")
STEP_PARTS = ("step", "step_text", "reasoning", "thought", "action", "observation", "result")
_RESPONSES = frozenset(COLUMN_ALIASES["response"])
_FLAGS = frozenset(COLUMN_ALIASES["correct"])
_SCORES = frozenset(["score", "reward"])
_OF_THE_PROBLEM = frozenset(["id", *COLUMN_ALIASES["gold"], *COLUMN_ALIASES["problem"]])


def _text_key(item: Mapping[str, Any]) -> str | None:
    texts = {plain_name(key): key for key, value in item.items() if isinstance(value, str)}
    return next((texts[name] for name in TEXT_KEYS if name in texts), None)


class _Attempts(NamedTuple):
    """Where a row keeps its attempts."""

    column: str
    text_key: str | None  # where each has its text, unless that has a response's usual name


def _is_one_conversation(items: list[Any]) -> bool:
    messages = as_messages(items)
    return messages is not None and is_one_rollout(messages)


def _attempts_in(row: Any) -> _Attempts | None:
    if not isinstance(row, dict):
        return None
    columns = {plain_name(column): column for column in row}
    if any(isinstance(row[columns[name]], list) for name in _FLAGS & columns.keys()):
        return None  # the results are listed beside the responses
    for name, column in columns.items():
        if name not in ATTEMPT_LISTS and name not in _RESPONSES:
            continue
        items = row[column]
        lists_objects = isinstance(items, list) and items and isinstance(items[0], dict)
        has_other_response = _RESPONSES & (columns.keys() - {name})
        if has_other_response or not lists_objects or _is_one_conversation(items):
            continue
        attempts = _as_attempts(column, items[0])
        if attempts:
            return attempts
    return None


def _as_attempts(column: str, first: dict[str, Any]) -> _Attempts | None:
    """Tells from a list's first object whether the list holds attempts."""
    keys = set(map(plain_name, first))
    if keys & {*_RESPONSES, *CONVERSATIONS, "steps"} or any(map(sounds_like_response, keys)):
        return _Attempts(column, None)
    # Without a result of its own, an item of `responses` is only a message.
    has_result = keys & (_FLAGS | _SCORES)
    text_key = _text_key(first)
    if text_key and (plain_name(column) in ATTEMPT_LISTS or has_result):
        return _Attempts(column, text_key)
    return None


def one_for_each_attempt(
    records: Iterable[Record], options: ImportOptions, notes: Notes
) -> Generator[Record, None, None]:
    """Yields each attempt as a record. The first row shows whether there are any."""
    records = iter(records)
    first = next(records, None)
    if first is None:
        return
    records = chain([first], records)
    attempts = _attempts_in(first[1])
    if attempts is None or _is_read_by_field(first[1], attempts.column, options):
        yield from records
        return
    notes.say(f"Each item of {attempts.column!r} is a rollout.")
    if not (options.judge or "correct" in options.fields):
        for key, value in first[1][attempts.column][0].items():
            if plain_name(key) in _SCORES and not isinstance(value, bool):
                notes.say(what_scores_need(key))
    for place, row in records:
        if not (isinstance(row, dict) and isinstance(row.get(attempts.column), list)):
            yield place, row
            continue
        if not row[attempts.column]:
            notes.count("Problems with no attempt, which are left out", place)
        shared = _shared_fields(row, attempts.column)
        for number, attempt in enumerate(row[attempts.column], 1):
            fields = _attempt_fields(attempt, shared, attempts.text_key)
            yield f"{place}, attempt {number}", shared | fields


def _is_read_by_field(row: dict[str, Any], column: str, options: ImportOptions) -> bool:
    """Says whether --field names a path in the row as it is, and not in one of its attempts."""
    if dig(row, options.fields.get("response", "")) is not None:
        return True
    return any(path.startswith(f"{column}.") for path in options.fields.values())


def _shared_fields(row: dict[str, Any], attempts_column: str) -> dict[str, Any]:
    """Returns what a row says of all its attempts. Its `id` and `correct` are the problem's."""
    shared = {
        column: value
        for column, value in row.items()
        if column != attempts_column and plain_name(column) not in _FLAGS
    }
    if "id" in shared:
        field = "source_id" if "problem_id" in shared else "problem_id"
        shared[field] = shared.pop("id")
    return shared


def _attempt_fields(attempt: Any, shared: dict[str, Any], text_key: str | None) -> dict[str, Any]:
    """Renames an attempt's fields. Its `answer` is the model's, and must not pass for the gold."""
    if not isinstance(attempt, dict):
        return {}
    fields = {}
    for key, value in attempt.items():
        name = plain_name(key)
        is_taken = name in _OF_THE_PROBLEM and (key in shared or key == "id")
        if key == text_key:
            fields["response"] = value
        elif is_taken or name in WEAK_ALIASES:
            fields[f"attempt_{key}"] = value
        else:
            fields[key] = value
    return fields


def settle_steps(draft: dict[str, Any], notes: Notes) -> None:
    """Makes texts of steps that are objects, and a list of responses of several lists of steps."""
    steps = draft["steps"]
    labels = draft.get("labels")
    has_bare_labels = isinstance(labels, list) and labels and not isinstance(labels[0], dict)
    if has_bare_labels:  # ours are objects
        draft["source_labels"] = draft.pop("labels")
    if draft.get("response") is not None or not steps or isinstance(steps[0], str):
        return
    has_several_cots = all(isinstance(item, list) for item in steps)
    cots = steps if has_several_cots else [steps]
    texts = [list(map(_step_text, cot)) for cot in cots]
    if texts != cots:
        draft["source_steps"] = cots
    draft["steps"] = texts
    draft["response"] = list(map(STEP_BREAK.join, texts))
    is_ungraded = draft.get("correct") is None and draft.get("gold") is None
    if has_bare_labels and has_several_cots and is_ungraded:
        draft["correct"] = draft.pop("source_labels")
        notes.say("Read 'labels' as correct, since it has one value for each list of steps.")


def _step_text(step: Any) -> Any:
    if not isinstance(step, dict):
        return step
    text = step.get("text", step.get("content"))
    if isinstance(text, str):
        return text
    texts = {key: value for key, value in step.items() if isinstance(value, str)}
    # As a thought and its result. Somebody's verdict on the step is no part of the CoT.
    parts = [text for key, text in texts.items() if plain_name(key) in STEP_PARTS]
    if parts:
        return "\n".join(parts)
    for text in texts.values():
        if " " in text.strip():
            return text
    raise FieldError(
        "steps",
        "holds an object with no text. Name it with ",
        Option("fields", {"steps": "steps.KEY"}),
    )
