"""Prompt templates. A name in braces is a placeholder, unless the braces are LaTeX's."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any

from cot_audit_store.errors import AuditError

JUDGE_PROMPT = files(__package__).joinpath("prompt.txt").read_text("utf-8").strip()
SYNONYMS = {"question": "problem", "response": "solution"}
RUBRIC_NAMES = ("rubric", "error_kinds")
OWN_NAMES = ("problem", "solution", "steps", "gold", *RUBRIC_NAMES)
_NAME = r"[^\W\d][\w.-]*\w"  # a single letter is mathematics
_IN_BRACES = re.compile(rf"\{{\{{ ?({_NAME}) ?\}}\}}|\{{({_NAME})\}}")
# What an argument follows: a command, its last argument, a script's mark, or an escape.
_AFTER_COMMAND = re.compile(r"(?:\\[a-zA-Z]+(?:\*|\[[^]\n]*\])?\{?|(?<!_)_|[}^\\])\Z")
_WORDS = re.compile(r"\w\w_\w\w")  # as in ${final_answer}$
_MATHS = re.compile(r"\$\$.+?\$\$|\$(?=\S)[^$\n]*\S\$|\\\(.+?\\\)|\\\[.+?\\\]", re.S)


def _name(match: re.Match[str]) -> str:
    written = match[1] or match[2]
    return SYNONYMS.get(written, written)


@lru_cache(16)
def _parsed(template: str) -> list[re.Match[str]]:
    maths = [range(*found.span()) for found in _MATHS.finditer(template)]
    found: list[re.Match[str]] = []
    for match in _IN_BRACES.finditer(template):
        is_argument = _AFTER_COMMAND.search(
            template, found[-1].end() if found else 0, match.start()
        )
        is_maths = any(match.start() in span for span in maths) and not _WORDS.search(match[0])
        if _name(match) in OWN_NAMES or not (is_argument or is_maths):
            found.append(match)
    return found


def placeholders(template: str) -> set[str]:
    return set(map(_name, _parsed(template)))


def row_fields(template: str) -> list[str]:
    """The placeholders that only a row's own fields can fill."""
    return sorted(placeholders(template) - set(OWN_NAMES))


def require(template: str, *alternatives: str) -> None:
    if not placeholders(template) & set(alternatives):
        wanted = " or ".join(f"{{{name}}}" for name in alternatives)
        raise AuditError(f"The prompt has no {wanted}, so the model would not see that text.")


def from_row(names: Iterable[str], row: Mapping[str, Any], which: str) -> dict[str, str]:
    """The text of each of these fields. A dot leads into an object, as in {doc.hint}."""
    values = {}
    for name in names:
        value: Any = row
        for key in [name] if name in row else name.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is None or value == "":
            filled = ", ".join(f"{{{key}}}" for key, one in row.items() if one not in (None, ""))
            raise AuditError(
                f"The prompt has {{{name}}}, and {which} has no such field. It has {filled:.300}."
                f" If the model is meant to read that word, write <{name}>."
            )
        is_text = isinstance(value, str)
        values[name] = value if is_text else json.dumps(value, ensure_ascii=False, default=str)
    return values


def fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass: a placeholder inside a value stays text."""
    parts, end = [], 0
    for match in _parsed(template):
        parts += [template[end : match.start()], values.get(_name(match), match[0])]
        end = match.end()
    return "".join(parts) + template[end:]
