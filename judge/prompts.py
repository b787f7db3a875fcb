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
    """Returns the placeholders in order. One of our own names counts even inside LaTeX."""
    formulas = [range(*formula.span()) for formula in _MATHS.finditer(template)]
    matches = []
    last_end = 0
    for match in _IN_BRACES.finditer(template):
        is_argument = _AFTER_COMMAND.search(template, last_end, match.start())
        in_formula = any(match.start() in formula for formula in formulas)
        is_latex = is_argument or (in_formula and not _WORDS.search(match[0]))
        if _name(match) in OWN_NAMES or not is_latex:
            matches.append(match)
            last_end = match.end()
    return matches


def placeholders(template: str) -> set[str]:
    return set(map(_name, _parsed(template)))


def row_fields(template: str) -> list[str]:
    """Returns the placeholders that only a row's own fields can fill."""
    return sorted(placeholders(template) - set(OWN_NAMES))


def settings_for(template: str, rubric: str) -> dict[str, Any]:
    """Returns the settings that say what fills a judge's prompt, given its rubric's version."""
    settings: dict[str, Any] = {}
    if placeholders(template) & {*RUBRIC_NAMES}:
        settings["rubric"] = rubric
    fields = row_fields(template)
    if fields:
        settings["fields"] = fields
    return settings


def require(template: str, *alternatives: str) -> None:
    if not placeholders(template) & set(alternatives):
        wanted = " or ".join(f"{{{name}}}" for name in alternatives)
        raise AuditError(f"The prompt has no {wanted}, so the model would not see that text.")


def _look_up(row: Mapping[str, Any], name: str) -> Any:
    """Returns the field, or None. A dot leads into an object, as in {doc.hint}."""
    if name in row:
        return row[name]
    value: Any = row
    for key in name.split("."):
        if not isinstance(value, Mapping):
            return None
        value = value.get(key)
    return value


def from_row(names: Iterable[str], row: Mapping[str, Any], which: str) -> dict[str, str]:
    """Returns the text of each of these fields. `which` names the row in an error."""
    texts = {}
    for name in names:
        value = _look_up(row, name)
        if value is None or value == "":
            filled = ", ".join(f"{{{key}}}" for key in row if row[key] not in (None, ""))
            raise AuditError(
                f"The prompt has {{{name}}}, and {which} has no such field. It has {filled:.300}."
                f" If the model is meant to read that word, write <{name}>."
            )
        if isinstance(value, str):
            texts[name] = value
        else:
            texts[name] = json.dumps(value, ensure_ascii=False, default=str)
    return texts


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fills the placeholders in one pass, so that one inside a value stays text."""
    parts = []
    end = 0
    for match in _parsed(template):
        parts += [template[end : match.start()], values.get(_name(match), match[0])]
        end = match.end()
    return "".join(parts) + template[end:]
