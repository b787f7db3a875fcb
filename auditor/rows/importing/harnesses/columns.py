"""Telling a table's columns by what they hold, and showing the user those that remain in doubt."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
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
ENDING = 2000  # the characters of a text in which to look for the gold
_STARTS_OF_GRADES = ("0.", "-1", "[", "correct", "in")  # rewards, lists, and "incorrect"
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
    """Returns the row's `task`, unless that is no name of ours and so means something else."""
    name = str(row.get("task")).strip().lower()
    return name if name in TASKS else None


def whole_solution(gold: str | None, answer: str | None) -> str | None:
    """Returns the gold as it was written, if it is a worked solution that ends in the answer."""
    return gold if gold != answer and is_prose(gold) else None


def holds_golds(head: Head, column: str) -> bool:
    """Says whether most of a column's values are no grades. Some scripts call golds `correct`."""
    items = []
    for row in head:
        value = row.get(column)
        if isinstance(value, list):
            items += value
        elif value not in (None, ""):
            items.append(value)
    words = [str(item).strip().lower() for item in items]
    grades = [word for word in words if word in FLAGS or word.startswith(_STARTS_OF_GRADES)]
    return 2 * len(grades) < len(words)


def _paths(row: Mapping[str, Any], depth: int = 2) -> Iterator[str]:
    for key, value in row.items():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and depth:
            yield from (f"{key}.{path}" for path in _paths(inner, depth - 1))
        elif first_text(value):
            yield str(key)


def text_columns(head: Head, taken: Iterable[str]) -> list[str]:
    """Lists the columns that are not taken and may hold sentences, also inside objects."""
    paths = dict.fromkeys(chain.from_iterable(map(_paths, head)))
    return [path for path in paths if path not in taken and _may_hold_prose(head, path)]


def _may_hold_prose(head: Head, path: str) -> bool:
    name = plain_name(path.rpartition(".")[2])
    return name in DOUBTFUL or any(is_prose(dig(row, path)) for row in head)


def _has_the_gold(head: Head, path: str, gold_column: str) -> bool:
    """Says whether nearly every text of a column ends with its row's gold."""
    count = 0
    for row in head:
        gold = dig(row, gold_column)
        if isinstance(gold, list) and gold:
            gold = gold[0]
        answer = gold_answer(str(gold))
        ending = first_text(dig(row, path))[-ENDING:]
        if spelling(normalise(answer)) in spelling(normalise(ending)):
            count += 1
    return count >= LIKE_A_REFERENCE * len(head)


def shown(head: Head, paths: Iterable[str], marked: Iterable[str] = ()) -> str:
    """Returns a line for each column, with the start of its text."""
    lines = []
    for path in paths:
        values = filter(None, (dig(row, path) for row in head))
        value = next(values, "")
        text = " ".join((first_text(value) or str(value)).split())
        if len(text) > SHOWN:
            text = f"{text[:SHOWN]}…"
        line = f"\n  {path!r:.60}: {text!r}"
        if path in marked:
            line += " (has the gold answer, as a reference solution would)"
        lines.append(line)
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
    marked = []
    if field == "response" and taken.get("gold"):
        marked = [path for path in paths if _has_the_gold(head, path, taken["gold"])]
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
