"""Prompts and replies as chat APIs hold them, and prompts that a row spreads over columns."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import unpacked
from auditor.rows.format.fields import Unexpected
from auditor.rows.importing.prompts.chat import from_turns
from cot_audit_store.errors import Option

_SPEAKERS = {"human": "user", "gpt": "assistant", "bot": "assistant"}
_PACKED = re.compile(r"""\s*(?:\[\s*["'{]|\{\s*["'])""")


class Reply(NamedTuple):
    text: str
    finish_reason: Any = None


def with_reasoning(reasoning: str | None, answer: str | None) -> str:
    """Thinking that no answer follows was cut off, so its tag stays open."""
    thoughts = (reasoning or "").strip().removeprefix("<think>").removesuffix("</think>").strip()
    if not thoughts or thoughts in (answer or ""):
        return answer or ""
    return f"<think>\n{thoughts}" + (f"\n</think>\n\n{answer}" if answer else "")


def _role(message: Any) -> str | None:
    role = message.get("role", message.get("from")) if isinstance(message, Mapping) else None
    return _SPEAKERS.get(str(role).lower(), str(role).lower()) if role else None


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_role, value))


def _said(message: Mapping[str, Any]) -> str:
    content = message.get("content", message.get("value", message.get("text")))
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    if isinstance(content, list):
        parts = [kinds.mapping(part) for part in content]
        thoughts = [
            part.get("summary") if part.get("redacted") else part.get(str(part["type"]))
            for part in parts
            if part.get("type") in ("reasoning", "thinking")
        ]
        reasoning = "\n".join(kinds.texts(list(filter(None, thoughts)))) or reasoning
        content = "\n".join(kinds.texts([part["text"] for part in parts if part.get("text")]))
    return with_reasoning(kinds.text(reasoning or ""), kinds.text(content or ""))


def prompt_text(value: Any) -> str:
    """Text, or the question of a list of messages."""
    messages = unpacked(value) if isinstance(value, str) and _PACKED.match(value) else value
    if _is_conversation(messages):
        return from_turns([(str(_role(message)), _said(message)) for message in messages])
    if not isinstance(value, str):
        raise ValueError("text or a list of messages")
    return kinds.text(value)


def has_reply(value: Any) -> bool:
    messages = unpacked(value)
    return _is_conversation(messages) and _role(messages[-1]) == "assistant"


def replies(value: Any, *, packed: bool = False) -> list[Reply]:
    """From text, a message, a whole completion, or a list of those, which may be `packed` text."""
    if isinstance(value, str):
        inner = unpacked(value) if packed and _PACKED.match(value) else None
        if isinstance(inner, list) or (isinstance(inner, dict) and "choices" in inner):
            return replies(inner)
        return [Reply(value)]
    if value is None:
        return [Reply("")]
    if _is_conversation(value) and (
        asked := [n for n, m in enumerate(value) if _role(m) == "user"]
    ):
        return [Reply("\n\n".join(map(_said, value[asked[-1] + 1 :])))]
    if isinstance(value, list | tuple):
        return [reply for item in value for reply in replies(item)]
    if isinstance(value, Mapping):
        if isinstance(value.get("choices"), list):
            return replies(value["choices"])
        message = value.get("message") or value
        if isinstance(message, Mapping) and ("content" in message or "text" in message):
            return [Reply(_said(message), value.get("finish_reason") or value.get("stop_reason"))]
    raise Unexpected(
        "text, a chat completion or a list",
        "Reach inside it with ",
        Option("fields", {"response": "a.b"}),
    )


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
