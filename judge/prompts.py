"""Prompt templates. Only known names in braces are filled, so LaTeX needs no escaping."""

import re
from collections.abc import Mapping
from importlib.resources import files

from store.errors import AuditError

JUDGE_PROMPT = files(__package__).joinpath("prompt.txt").read_text("utf-8").strip()
CHAT_PROMPT = "{problem}\n\nReason step by step, and put your final answer in \\boxed{}."
BASE_PROMPT = f"Problem: {CHAT_PROMPT}\n\nSolution:"

SYNONYMS = {"question": "problem", "response": "solution"}
_NAMES = "problem|question|solution|response|steps|gold"
_PLACEHOLDER = re.compile(rf"\{{\{{ ?({_NAMES}) ?\}}\}}|\{{({_NAMES})\}}")


def _name(match: re.Match[str]) -> str:
    written = match[1] or match[2]
    return SYNONYMS.get(written, written)


def placeholders(template: str) -> set[str]:
    return {_name(match) for match in _PLACEHOLDER.finditer(template)}


def require(template: str, *alternatives: str) -> None:
    if not placeholders(template) & set(alternatives):
        wanted = " or ".join(f"{{{name}}}" for name in alternatives)
        raise AuditError(f"The prompt has no {wanted}, so the model would not see that text.")


def fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass: a placeholder inside a value stays text."""
    return _PLACEHOLDER.sub(lambda match: values.get(_name(match), match[0]), template)
