"""Rows that nest what they hold: a list of attempts, or the steps of one or several CoTs."""

from collections.abc import Generator, Iterable, Mapping
from itertools import chain
from typing import Any

from auditor.rows.format.columns import (
    COLUMN_ALIASES,
    WEAK_ALIASES,
    plain_name,
    sounds_like_response,
)
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.files import Record
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.summary import Notes
from cot_audit_store.errors import Option
from cot_audit_store.rollouts import STEP_BREAK

ATTEMPT_LISTS = ("attempts", "samples", "trials", "runs", "results", "solutions", "candidates")
TEXT_KEYS = ("text", "content", "solution", "reasoning")
STEP_PARTS = ("step", "step_text", "reasoning", "thought", "action", "observation", "result")
_RESPONSES, _FLAGS = frozenset(COLUMN_ALIASES["response"]), frozenset(COLUMN_ALIASES["correct"])
_OF_THE_PROBLEM = frozenset(["id", *COLUMN_ALIASES["gold"], *COLUMN_ALIASES["problem"]])


def _text_key(item: Mapping[str, Any]) -> str | None:
    texts = {plain_name(key): key for key, value in item.items() if isinstance(value, str)}
    return next((texts[name] for name in TEXT_KEYS if name in texts), None)


def _attempts_in(row: Any) -> tuple[str, str | None] | None:
    """The column that lists them, and the key of their text if it does not explain itself."""
    if not isinstance(row, dict):
        return None
    names = {plain_name(column): column for column in row}
    if any(isinstance(row[names[name]], list) for name in _FLAGS & names.keys()):
        return None
    for name, column in names.items():
        first = row[column][0] if isinstance(row[column], list) and row[column] else None
        is_named = name in ATTEMPT_LISTS or name in _RESPONSES
        if not (is_named and isinstance(first, dict)) or _RESPONSES & (names.keys() - {name}):
            continue
        keys = set(map(plain_name, first))
        if keys & {*_RESPONSES, "steps"} or any(map(sounds_like_response, keys)):
            return column, None
        # Without a result of its own, an item of `responses` is only a message.
        if (key := _text_key(first)) and (name in ATTEMPT_LISTS or keys & _FLAGS):
            return column, key
    return None


def one_for_each_attempt(
    records: Iterable[Record], options: ImportOptions, notes: Notes
) -> Generator[Record, None, None]:
    """Each attempt, with what its row says of the problem. The first row shows if there are any."""
    records = iter(records)
    if (first := next(records, None)) is None:
        return
    found = None if "response" in options.fields else _attempts_in(first[1])
    if found is None or any(path.startswith(f"{found[0]}.") for path in options.fields.values()):
        yield from chain([first], records)
        return
    column, text_key = found
    notes.say(f"Each item of {column!r} is a rollout.")
    for place, row in chain([first], records):
        if not (isinstance(row, dict) and isinstance(row.get(column), list)):
            yield place, row
            continue
        shared = {k: v for k, v in row.items() if k != column and plain_name(k) not in _FLAGS}
        if "id" in shared:
            shared["source_id" if "problem_id" in shared else "problem_id"] = shared.pop("id")
        if not row[column]:
            notes.count("Problems with no attempt, which are left out", place)
        for number, attempt in enumerate(row[column], 1):
            own = _own(attempt, shared, text_key) if isinstance(attempt, dict) else {}
            yield f"{place}, attempt {number}", shared | own


def _own(attempt: dict[str, Any], row: dict[str, Any], text_key: str | None) -> dict[str, Any]:
    """An attempt's `answer` is the model's, and must not pass for the gold."""

    def name(key: str) -> str:
        is_taken = plain_name(key) in _OF_THE_PROBLEM and (key in row or key == "id")
        return f"attempt_{key}" if is_taken or plain_name(key) in WEAK_ALIASES else key

    return {"response" if key == text_key else name(key): value for key, value in attempt.items()}


def settle_steps(draft: dict[str, Any], notes: Notes) -> None:
    """Makes texts of steps that are objects, and a list of responses of several lists of steps."""
    steps, labels = draft["steps"], draft.get("labels")
    has_bare_labels = isinstance(labels, list) and labels and not isinstance(labels[0], dict)
    if has_bare_labels:  # ours are objects
        draft["source_labels"] = draft.pop("labels")
    if draft.get("response") is not None or not steps or isinstance(steps[0], str):
        return
    samples = steps if all(isinstance(sample, list) for sample in steps) else [steps]
    texts = [[_step_text(step) for step in sample] for sample in samples]
    if texts != samples:
        draft["source_steps"] = samples
    draft["steps"], draft["response"] = texts, list(map(STEP_BREAK.join, texts))
    are_flags = has_bare_labels and samples is steps and isinstance(labels, list)
    if are_flags and draft.get("correct") is None and draft.get("gold") is None:
        draft["correct"] = draft.pop("source_labels")
        notes.say("Read 'labels' as correct, since it has one value for each list of steps.")


def _step_text(step: Any) -> Any:
    if not isinstance(step, dict):
        return step
    if isinstance(text := step.get("text", step.get("content")), str):
        return text
    # As a thought and its result. Somebody's verdict on the step is no part of the CoT.
    texts = [v for k, v in step.items() if isinstance(v, str) and plain_name(k) in STEP_PARTS]
    texts = texts or [v for v in step.values() if isinstance(v, str) and " " in v.strip()][:1]
    if texts:
        return "\n".join(texts)
    raise FieldError(
        "steps",
        "holds an object with no text. Name it with ",
        Option("fields", {"steps": "steps.KEY"}),
    )
