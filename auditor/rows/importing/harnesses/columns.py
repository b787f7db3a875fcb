"""Telling a table's columns by what they hold, and showing the user those that remain in doubt."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from auditor.rows.format.columns import COLUMN_ALIASES, dig, plain_name, some_columns
from auditor.rows.format.fields import FLAGS
from cot_audit_judge.answers import gold_answer
from cot_audit_judge.answers.notation import normalise, spelling
from cot_audit_judge.tasks import TASKS
from cot_audit_store.errors import Option, Part

Head = Sequence[Mapping[str, Any]]
FEWEST_WORDS = 3  # in a text that is more than an answer or a name
SHOWN = 60  # characters of each column
LIKE_A_REFERENCE = 0.85  # the share of rows in which it has the gold
# These are as often the reference, the prompt or a bare answer as they are a CoT.
DOUBTFUL = ("solution", "solutions", "text", "content", "rationale", *COLUMN_ALIASES["reasoning"])


def first_text(value: Any) -> str:
    while isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, str) else ""


def is_prose(value: Any) -> bool:
    return len(first_text(value).split(None, FEWEST_WORDS)) >= FEWEST_WORDS


def task_in(row: Mapping[str, Any]) -> str | None:
    """Its `task`, unless that is no name of ours and so means something else."""
    name = str(row.get("task")).strip().lower()
    return name if name in TASKS else None


def whole_solution(gold: str | None, answer: str | None) -> str | None:
    """The gold as it was written, if it is a worked solution that ends in the answer."""
    return gold if gold != answer and is_prose(gold) else None


def holds_golds(head: Head, column: str) -> bool:
    """Some scripts call the gold `correct`."""
    values = [row.get(column) for row in head if row.get(column) not in (None, "", [])]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    words = [str(item).strip().lower() for item in items]
    is_grade = [
        word in FLAGS or word.startswith(("0.", "-1", "[", "correct", "in")) for word in words
    ]
    return 2 * sum(is_grade) < len(words)


def _paths(row: Mapping[str, Any], depth: int = 2) -> Iterator[str]:
    for key, value in row.items():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and depth:
            yield from (f"{key}.{path}" for path in _paths(inner, depth - 1))
        elif first_text(value):
            yield str(key)


def text_columns(head: Head, taken: Iterable[str]) -> list[str]:
    """Those not taken that hold sentences, also inside objects."""
    return [
        path
        for path in dict.fromkeys(path for row in head for path in _paths(row))
        if path not in taken
        if plain_name(path.rpartition(".")[2]) in DOUBTFUL
        or any(is_prose(dig(row, path)) for row in head)
    ]


def _has_the_gold(head: Head, path: str, gold_column: str | None) -> bool:
    def has_it(row: Mapping[str, Any]) -> bool:
        gold = dig(row, gold_column or "")
        gold = gold_answer(str(gold[0] if isinstance(gold, list) and gold else gold))
        return spelling(normalise(gold)) in spelling(normalise(first_text(dig(row, path))[-2000:]))

    return bool(gold_column) and sum(map(has_it, head)) >= LIKE_A_REFERENCE * len(head)


def shown(head: Head, paths: Iterable[str], marked: Iterable[str] = ()) -> str:
    """A line for each column, with the start of its text."""
    lines = []
    for path in paths:
        values = (dig(row, path) for row in head)
        text = " ".join(next((first_text(v) or str(v) for v in values if v), "").split())
        remark = " (has the gold answer, as a reference solution would)" * (path in marked)
        lines.append(f"\n  {path!r:.60}: {text[:SHOWN] + '…' * (len(text) > SHOWN)!r}{remark}")
    return "".join(lines)


def advice(field: str, head: Head, taken: Mapping[str, str]) -> list[Part]:
    """Names a column only if there is one, and nothing suggests that it is the reference."""
    paths = text_columns(head, taken.values())
    whose = "the model's reasoning" if field == "response" else "the problem"
    if not paths:
        return [
            f"There are {some_columns(head[0])}. Name its column with ",
            Option("fields", {field: "COLUMN"}),
            ".",
        ]
    marked = [p for p in paths if field == "response" and _has_the_gold(head, p, taken.get("gold"))]
    if len(paths) == 1 and not marked and paths[0].replace(".", "").isidentifier():
        ask: list[Part] = [
            f"If this column holds {whose}, give ",
            Option("fields", {field: paths[0]}),
            " to import it:",
        ]
    else:
        ask = [
            f"If one of these columns holds {whose}, give ",
            Option("fields", {field: "COLUMN"}),
            " to import it:",
        ]
    return [*ask, shown(head, paths, marked)]
