"""Prompts and replies as chat APIs hold them, and prompts that a row spreads over columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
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
    """Puts the thinking before the answer, unless the answer has it already."""
    answer = answer or ""
    thoughts = (reasoning or "").strip().removeprefix("<think>").removesuffix("</think>").strip()
    if not thoughts or thoughts in answer:
        return answer
    if not answer:
        return f"<think>\n{thoughts}"  # it was cut off, so its tag stays open
    return f"<think>\n{thoughts}\n</think>\n\n{answer}"


def _role(message: Any) -> str | None:
    if not isinstance(message, Mapping):
        return None
    role = message.get("role", message.get("from"))
    if not role:
        return None
    word = str(role).lower()
    return _SPEAKERS.get(word, word)


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_role, value))


def _said(message: Mapping[str, Any]) -> str:
    """Returns a message's text, with its thinking."""
    content = message.get("content", message.get("value", message.get("text")))
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    if isinstance(content, list):
        parts = [kinds.mapping(part) for part in content]
        reasoning = _joined(map(_thought_in, parts)) or reasoning
        content = _joined(part.get("text") for part in parts)
    return with_reasoning(kinds.text(reasoning or ""), kinds.text(content or ""))


def _thought_in(part: Mapping[str, Any]) -> Any:
    if part.get("type") not in ("reasoning", "thinking"):
        return None
    if part.get("redacted"):
        return part.get("summary")
    return part.get(part["type"])


def _joined(texts: Iterable[Any]) -> str:
    return "\n".join(kinds.texts([text for text in texts if text]))


def prompt_text(value: Any) -> str:
    """Reads text, or the question of a list of messages."""
    messages = unpacked(value) if isinstance(value, str) and _PACKED.match(value) else value
    if _is_conversation(messages):
        return from_turns([(str(_role(message)), _said(message)) for message in messages])
    if not isinstance(value, str):
        raise ValueError("text or a list of messages")
    return kinds.text(value)


def has_reply(value: Any) -> bool:
    messages = unpacked(value)
    return _is_conversation(messages) and _role(messages[-1]) == "assistant"


def opening(messages: Sequence[Any]) -> list[Any]:
    """Returns the messages that come before the model's first."""
    return list(takewhile(lambda message: _role(message) != "assistant", messages))


def last_reply(messages: Sequence[Any]) -> str:
    """Returns the model's last message. What a tool or an environment said is no part of it."""
    own = [message for message in messages if _role(message) == "assistant"]
    return kinds.converted("response", own[-1], _said) if own else ""


def replies(value: Any, *, packed: bool = False) -> list[Reply]:
    """Reads text, a message, a whole completion, or a list of those, which may be `packed` text."""
    if isinstance(value, str):
        if packed and _PACKED.match(value):
            inner = unpacked(value)
            if isinstance(inner, list) or (isinstance(inner, dict) and "choices" in inner):
                return replies(inner)
        return [Reply(value)]
    if value is None:
        return [Reply("")]
    if isinstance(value, list | tuple):
        return _replies_in_list(value)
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


def _replies_in_list(items: Sequence[Any]) -> list[Reply]:
    """A conversation has one reply, which is all that follows its last question."""
    if _is_conversation(items):
        asked = [index for index, message in enumerate(items) if _role(message) == "user"]
        if asked:
            answers = items[asked[-1] + 1 :]
            return [Reply("\n\n".join(map(_said, answers)))]
    return [reply for item in items for reply in replies(item)]


def _overlap(problem: str, other: str) -> bool:
    """Says whether either text holds the other, white space aside."""
    problem = "".join(prompt_text(problem).split())
    other = "".join(prompt_text(other).split())
    return bool(problem) and (problem in other or other in problem)


def with_input(problem: Any, column: str, row: Mapping[str, Any]) -> Any:
    """Joins an instruction and the `input` that it applies to, as Alpaca's tables have them."""
    other = row.get("instruction" if column == "input" else "input")
    if not (isinstance(other, str) and other.strip() and isinstance(problem, str | None)):
        return problem
    if not problem:
        return other
    if _overlap(problem, other):  # one is the other inside a template
        return problem
    if column == "input":
        return f"{other}\n\n{problem}"
    return f"{problem}\n\n{other}"


def with_passage(question: Any, row: Mapping[str, Any]) -> Any:
    passage = row.get("context") or row.get("passage")
    if isinstance(question, str) and isinstance(passage, str) and passage not in question:
        return f"{passage}\n\n{question}"
    return question
