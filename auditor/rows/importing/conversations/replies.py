"""From messages to what a row holds: the text of its prompt, and its response or its turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import dig
from auditor.rows.format.fields import Unexpected
from auditor.rows.importing.conversations.messages import (
    Message,
    Utterance,
    as_message,
    as_messages,
    speaker_of,
    unpacked_json,
    uses_a_tool,
    utterances,
)
from auditor.rows.importing.prompts.chat import from_turns
from cot_audit_judge.turns import SPEAKERS
from cot_audit_store.errors import Option

FINISHED = ("stop", "end_turn", "eos", "completed")  # finish reasons


@dataclass(frozen=True)
class Reply:
    """All that follows the problem in one rollout."""

    said: Sequence[Utterance]
    finish_reason: Any = None

    @classmethod
    def of_text(cls, text: str) -> "Reply":
        return cls([Utterance("model", text)])

    @property
    def has_turns(self) -> bool:
        return any(utterance.speaker != "model" for utterance in self.said)

    @property
    def ended_in_reasoning(self) -> bool:
        """Says whether the model came to its own end, with all its words filed as thinking.

        A server that looks for `</think>` does that to a model which never writes it.
        """
        if self.finish_reason not in FINISHED or self.has_turns:
            return False
        has_thinking = any(utterance.thinking for utterance in self.said)
        return has_thinking and not any(utterance.text for utterance in self.said)

    def with_thinking(self, thinking: str) -> "Reply":
        if any(_bare(thinking) in utterance.text for utterance in self.said):
            return self
        return replace(self, said=[Utterance("model", "", thinking), *self.said])

    def text(self) -> str:
        """Returns the response of a reply that has no turns."""
        if len(self.said) == 1 and not self.said[0].thinking:  # as nearly all are
            return self.said[0].text
        if self.ended_in_reasoning:
            return "\n\n".join(_bare(said.thinking) for said in self.said if said.thinking)
        return "\n\n".join(turn["text"] for turn in self.turns())

    def turns(self) -> list[dict[str, str]]:
        said = _with_thoughts_attached(self.said)
        turns = []
        for number, (speaker, text, thinking) in enumerate(said, 1):
            is_last = number == len(said)
            whole = with_reasoning(thinking, text, may_be_cut=is_last)
            if whole or speaker == "tool":  # that a tool said nothing is worth knowing
                turns.append({"speaker": speaker, "text": whole})
        return turns


def _with_thoughts_attached(said: Sequence[Utterance]) -> list[Utterance]:
    """Joins thinking that came by itself to the model's words that follow it."""
    attached: list[Utterance] = []
    for utterance in said:
        last = attached[-1] if attached else None
        if last and last.speaker == utterance.speaker == "model" and not last.text:
            thoughts = dict.fromkeys(filter(None, [last.thinking, utterance.thinking]))
            attached[-1] = utterance._replace(thinking="\n\n".join(thoughts))
        else:
            attached.append(utterance)
    return attached


def _bare(reasoning: str) -> str:
    return reasoning.strip().removeprefix("<think>").removesuffix("</think>").strip()


def with_reasoning(reasoning: str, answer: str, *, may_be_cut: bool = True) -> str:
    """Puts the thinking before the answer, unless the answer has it already."""
    thoughts = _bare(reasoning)
    if not thoughts or thoughts in answer:
        return answer
    if answer:
        return f"<think>\n{thoughts}\n</think>\n\n{answer}"
    if may_be_cut:
        return f"<think>\n{thoughts}"
    return f"<think>\n{thoughts}\n</think>"


def prompt_text(value: Any) -> str:
    """Reads text, or the question in one message or several."""
    messages = as_messages(value) or as_messages([value])
    if messages is None or (isinstance(value, str) and not is_conversation(messages)):
        if not isinstance(value, str):
            raise ValueError("text or a list of messages")
        return kinds.text(value)
    said = [utterance for message in messages for utterance in utterances(message)]
    spoken = [
        utterance for utterance in _with_thoughts_attached(said) if utterance.speaker != "call"
    ]
    return from_turns([(who, with_reasoning(thinking, text)) for who, text, thinking in spoken])


def is_conversation(messages: Sequence[Message]) -> bool:
    """Other JSON may have a `role` or a `from` too, and a model may write a bare call."""
    are_known = all(speaker_of(message) in ("system", *SPEAKERS) for message in messages)
    return are_known and any("role" in message or "from" in message for message in messages)


def holds_conversation(value: Any) -> bool:
    messages = as_messages(value)
    return messages is not None and is_conversation(messages)


def has_reply(value: Any) -> bool:
    """Says whether the value is a conversation in which the model speaks."""
    return any(speaker_of(message) == "model" for message in as_messages(value) or [])


def reply_of(messages: Sequence[Message], finish_reason: Any = None) -> Reply:
    """Reads the messages that follow the problem."""
    said = []
    for message in messages:
        for utterance in utterances(message):
            role = utterance.speaker
            if role == "system":  # a harness's word in mid-run, such as a warning
                role = "user"
            if role not in SPEAKERS:
                raise ValueError(
                    f"a conversation with known roles. Call {role!r:.40} assistant, user or tool"
                )
            said.append(utterance._replace(speaker=role))
    return Reply(said, finish_reason)


def replies(value: Any, *, packed: bool = False) -> list[Reply]:
    """Reads text, messages, what an API returned, or a list of those, which may be `packed` text.

    A request that failed gives no reply, and neither does a prompt without an answer.
    """
    if isinstance(value, Reply):
        return [value]
    if value is None:
        return [Reply.of_text("")]
    if isinstance(value, str):
        inner = unpacked_json(value)
        is_list = packed and isinstance(inner, list)
        return replies(inner) if is_list or _is_saved_reply(inner) else [Reply.of_text(value)]
    if isinstance(value, list | tuple):
        messages = as_messages(value)
        if messages and is_one_rollout(messages):
            return [reply_of(messages)] if has_reply(messages) else []
        return [reply for item in value for reply in replies(item)]
    if isinstance(value, Mapping):
        return _replies_in_object(value)
    raise _not_a_reply()


def _is_saved_reply(value: Any) -> bool:
    """Tells what a program saved as JSON text from JSON that a model wrote."""
    if isinstance(value, dict):
        is_completion = isinstance(dig(value, "choices.0"), dict) and "model" in value
        has_message = as_message(dig(value, "choices.0.message")) is not None
        is_message = value.get("role") == "assistant"
        return is_completion or has_message or is_message or value.get("object") == "response"
    return isinstance(value, list) and holds_conversation(value)


def is_one_rollout(messages: Sequence[Message]) -> bool:
    """A list of nothing but the model's plain messages has a draw in each."""
    for message in messages:
        if speaker_of(message) != "model" or message.get("type") == "reasoning":
            return True
        if uses_a_tool(message):
            return True
    return False


def _replies_in_object(value: Mapping[str, Any]) -> list[Reply]:
    if isinstance(value.get("choices"), list):
        return [reply for choice in value["choices"] for reply in replies(choice)]
    if value.get("object") == "response" or as_messages(value.get("output")):
        return _of_responses_api(value)
    message = value.get("message") or value
    if not isinstance(message, Mapping):
        raise _not_a_reply()
    if as_message(message) is None:
        if "content" not in message and "text" not in message:
            raise _not_a_reply()
        message = {**message, "role": "assistant"}
    if speaker_of(message) != "model":
        return []
    return [reply_of([message], value.get("finish_reason") or value.get("stop_reason"))]


def _of_responses_api(response: Mapping[str, Any]) -> list[Reply]:
    reason = dig(response, "incomplete_details.reason")
    has_ended = response.get("status") in (None, "completed", "incomplete")
    if response.get("error") or reason == "content_filter" or not has_ended:
        return []
    items = map(as_message, kinds.listed(response.get("output") or []))
    messages = [item for item in items if item]  # the rest are notices, such as a list of tools
    return [reply_of(messages, "length" if reason == "max_output_tokens" else None)]


def _not_a_reply() -> Unexpected:
    return Unexpected(
        "text, messages, a chat completion or a list",
        "Reach inside it with ",
        Option("fields", {"response": "PATH"}),
    )
