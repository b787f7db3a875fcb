"""A problem that a row spreads over several columns. Two problems may differ in only one."""

from collections.abc import Mapping
from typing import Any

from auditor.importing.messages import prompt_text


def _overlap(one: str, other: str) -> bool:
    one, other = ("".join(prompt_text(text).split()) for text in (one, other))
    return bool(one) and (one in other or other in one)


def with_input(problem: Any, column: str, row: Mapping[str, Any]) -> Any:
    """Alpaca's tables have an instruction, and in `input` what it applies to."""
    other = row.get("instruction" if column == "input" else "input")
    if not (isinstance(other, str) and other.strip() and isinstance(problem, str | None)):
        return problem
    if problem and _overlap(problem, other):  # one is the other inside a template
        return problem
    return "\n\n".join(filter(None, (other, problem) if column == "input" else (problem, other)))


def with_passage(question: Any, row: Mapping[str, Any]) -> Any:
    passage = row.get("context") or row.get("passage")
    lacks_it = isinstance(question, str) and isinstance(passage, str) and passage not in question
    return f"{passage}\n\n{question}" if lacks_it else question
