"""Who says what in a message, whichever API or harness wrote it.

These are OpenAI's chat messages and the items of its Responses API, Anthropic's blocks, ShareGPT's
roles, and the variants that Inspect, verifiers and ATIF have.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import unpacked

Message = Mapping[str, Any]

_PACKED = re.compile(r"""\s*(?:\[\s*){0,2}(?:\[\s*["']|\{\s*["'])""")
_ROLES = {
    "system": "system developer",
    "user": "user human",
    "model": "assistant model agent gpt bot ai",
    "call": "call function_call tool_call",
    "tool": "tool function observation environment ipython tool_response function_response",
}
_SPEAKERS = {role: speaker for speaker, roles in _ROLES.items() for role in roles.split()}
_CALL_ENDINGS = ("_call", "tool_use")  # of a type, such as `function_call` or `server_tool_use`
_RESULT_ENDINGS = ("_call_output", "tool_result")
_THINKING = ("reasoning", "thinking")
_MEDIA = ("image", "image_url", "input_image", "audio", "video", "document", "input_file")
# What the Responses API says of any item. The rest of a built-in tool's call is its arguments.
_NO_ARGUMENTS = ("type", "id", "call_id", "status", "container_id", "outputs", "results", "result")


class Utterance(NamedTuple):
    """A message has several if it holds calls or their results."""

    speaker: str  # "system", "user", "model", "call" or "tool", or else a role that we do not know
    text: str
    thinking: str = ""


def unpacked_json(value: Any) -> Any:
    """Returns the objects or texts that a cell holds. A list of numbers may be a model's answer."""
    is_prose = isinstance(value, str) and not _PACKED.match(value)
    return value if is_prose else unpacked(value)


def as_message(value: Any) -> Message | None:
    """Returns the value if it is a message. Tables hold some as JSON text."""
    message = unpacked_json(value)
    if not isinstance(message, Mapping):
        return None
    kind = _type_of(message)
    is_item = kind == "reasoning" or kind.endswith((*_CALL_ENDINGS, *_RESULT_ENDINGS))
    return message if is_item or _role_of(message) else None


def as_messages(value: Any) -> list[Message] | None:
    """Returns the value's messages, if it is a list of nothing else."""
    items = unpacked_json(value)
    if not isinstance(items, list | tuple):
        return None
    messages = []
    for item in items:
        message = as_message(item)
        if message is None:
            return None
        messages.append(message)
    return messages or None


def speaker_of(message: Message) -> str:
    """Returns who sent a message. The model sends the calls."""
    role = _role_of(message)
    if not role:
        return "tool" if _type_of(message).endswith(_RESULT_ENDINGS) else "model"
    speaker = _SPEAKERS.get(role, role)
    if speaker == "call":
        return "model"
    if speaker == "user" and _carries_results(_content_of(message)):
        return "tool"
    return speaker


def uses_a_tool(message: Message) -> bool:
    """Says whether the message holds a call or a result."""
    if message.get("tool_calls") or message.get("function_call") or _is_about_a_tool(message):
        return True
    if _SPEAKERS.get(_role_of(message)) == "call" or speaker_of(message) == "tool":
        return True
    content = _content_of(message)
    parts = content if isinstance(content, list) else []
    return any(isinstance(part, Mapping) and _is_about_a_tool(part) for part in parts)


def utterances(message: Message) -> list[Utterance]:
    """Raises ValueError if something that should be text is not."""
    role = _role_of(message)
    if not role and as_message(message):
        return list(_of_item(message))
    content = _content_of(message)
    if _SPEAKERS.get(role) == "call":
        return [_call(call) for call in _listed(content)]
    speaker = speaker_of(message)
    if speaker == "tool" and not _carries_results(content):
        return [_result(content, message.get("error"))]
    calls = message.get("tool_calls") or message.get("function_call") or []
    return _words_in(message, speaker) + [_call(call) for call in _listed(calls)]


def _words_in(message: Message, speaker: str) -> list[Utterance]:
    """Reads a message's content, after any thinking that it keeps beside that."""
    content = _content_of(message)
    if isinstance(content, list):
        said = list(_of_parts(speaker, content))
    else:
        said = [Utterance(speaker, kinds.text(content or message.get("refusal") or ""))]
    thinking = _first_of(message, "reasoning", "reasoning_content", "thinking")
    if thinking and not any(utterance.thinking for utterance in said):
        said.insert(0, Utterance(speaker, "", kinds.text(thinking)))
    return said


def _role_of(message: Message) -> str:
    return str(_first_of(message, "role", "from") or "").strip().lower()


def _type_of(item: Message) -> str:
    return str(item.get("type") or "")


def _content_of(message: Message) -> Any:
    return _first_of(message, "content", "value", "text")


def _first_of(values: Message, *names: str) -> Any:
    """Parquet gives every object all the keys that any has, so a null is as good as no key."""
    return next((values[name] for name in names if values.get(name) is not None), None)


def _listed(value: Any) -> Sequence[Any]:
    value = unpacked(value)
    return value if isinstance(value, list | tuple) else [value]


def _carries_results(content: Any) -> bool:
    """Anthropic's API and Qwen's template send a tool's reply in the name of the user."""
    if isinstance(content, str):
        return content.lstrip().startswith("<tool_response>")
    return isinstance(content, list) and any(map(_is_result, content))


def _is_result(part: Any) -> bool:
    return isinstance(part, Mapping) and _type_of(part).endswith(_RESULT_ENDINGS)


def _is_about_a_tool(part: Message) -> bool:
    return _type_of(part).endswith((*_CALL_ENDINGS, *_RESULT_ENDINGS))


def _of_parts(speaker: str, content: list[Any]) -> Iterator[Utterance]:
    """Joins the texts and the thoughts that stand between one call or result and the next."""
    parts = [{"text": part} if isinstance(part, str) else kinds.mapping(part) for part in content]
    if speaker == "tool":  # beside the blocks with the results, the user's own words
        speaker = "user"
    for are_about_tools, group in groupby(parts, _is_about_a_tool):
        stretch = list(group)
        if are_about_tools:
            for part in stretch:
                yield from _of_item(part)
            continue
        texts = [_first_of(part, "text", "refusal") for part in stretch]
        thoughts = [_thought_in(part) for part in stretch]
        yield Utterance(speaker, _joined(texts), _joined(thoughts))


def _thought_in(part: Message) -> Any:
    if _type_of(part) not in _THINKING:
        return None
    return part.get("summary" if part.get("redacted") else _type_of(part))


def _joined(texts: Sequence[Any]) -> str:
    return "\n".join(kinds.texts([text for text in texts if text]))


def _of_item(item: Message) -> Iterator[Utterance]:
    """Reads what has a type and no role: the model's thinking, a call, or a call's result."""
    kind = _type_of(item)
    if kind == "reasoning":
        yield Utterance("model", "", _result_text(item.get("content") or item.get("summary")))
    elif kind.endswith(_RESULT_ENDINGS):
        yield _result(_first_of(item, "output", "content"))
    else:
        yield _call(item)
        # A tool that the provider ran has its result in the call.
        result = _first_of(item, "output", "outputs", "result", "results")
        if result or item.get("error"):
            yield _result(result, item.get("error"))


def _call(value: Any) -> Utterance:
    call = unpacked(value)
    if not isinstance(call, Mapping):
        return _written_call("", call)
    details = unpacked(_first_of(call, "function", "custom"))
    if isinstance(details, Mapping):
        call = details
    name = _first_of(call, "name", "function", "function_name")
    if name is None:
        given = {key: item for key, item in call.items() if key not in _NO_ARGUMENTS and item}
        return _written_call(_type_of(call).removesuffix("_call"), given)
    arguments = _first_of(call, "arguments", "input", "args", "parameters")
    return _written_call(str(name), {} if arguments is None else arguments)


def _written_call(name: str, arguments: Any) -> Utterance:
    parsed = unpacked(arguments)
    call = {"name": name, "arguments": parsed if isinstance(parsed, dict) else arguments}
    return Utterance("call", _as_json(call))


def _result(content: Any, error: Any = None) -> Utterance:
    if isinstance(error, Mapping):
        error = error.get("message")
    return Utterance("tool", _joined([_result_text(content), _result_text(error)]))


def _result_text(content: Any) -> str:
    """A tool may return anything. What is not text is kept as JSON, and a picture is only named."""
    if content is None:
        return ""
    if isinstance(content, str):
        return kinds.text(content)
    if isinstance(content, Mapping):
        if _type_of(content) in _MEDIA:
            return f"[{_type_of(content)}]"
        text = _first_of(content, "text", "logs")
        if _type_of(content) and isinstance(text, str):
            return kinds.text(text)
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        return _joined([_result_text(part) for part in content])
    return _as_json(content)


def _as_json(value: Any) -> str:
    try:
        return kinds.text(json.dumps(value, ensure_ascii=False, default=str))
    except TypeError:  # a key that JSON cannot have, from a cell that Python printed
        raise ValueError("JSON") from None
