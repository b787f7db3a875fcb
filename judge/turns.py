"""A response that is a conversation: who said what, and which words are the model's own.

The turns are the authority. Nothing here looks for a speaker in the text, so a tool's reply cannot
pass for the model's words, whatever it holds.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from operator import attrgetter
from typing import get_args

from cot_audit_judge.markup import after_thinking, thinking_spans
from cot_audit_store.rollouts import STEP_BREAK
from cot_audit_store.turns import Speaker, Turn, Turns

Span = tuple[int, int]
Message = tuple[Speaker, str]

SPEAKERS: tuple[Speaker, ...] = get_args(Speaker)
# Matches the "[tool] " that starts a turn.
LABEL = re.compile(rf"^(?P<brackets>\[++)(?P<speaker>{'|'.join(SPEAKERS)})\]++ ?", re.MULTILINE)

# Matches the markup that ends a turn, as against the markup that starts the next.
_CLOSING = re.compile(r"(?:\s*+```(?!\w))?(?:\s*+(?:</\w++>|<\|(?:im_end|call|end)\|>))*+\s*+")
# Matches the end of the markup before a new message. After other markup the model only goes on.
_NEW_MESSAGE = re.compile(r"(?:\]|assistant|\A\n)\s*+\Z")
_FILLER = "·"


def written(messages: Sequence[Message]) -> tuple[str, Turns]:
    """Returns the messages as one text, each after its speaker's label, and their turns in it.

    If a message has a line that starts like a label, the real labels get more brackets.
    """
    taken = {len(label["brackets"]) for _, text in messages for label in LABEL.finditer(text)}
    brackets = next(number for number in count(1) if number not in taken)
    parts = []
    turns = []
    position = 0
    for speaker, text in messages:
        label = f"{'[' * brackets}{speaker}{']' * brackets} "
        start = position + len(label)
        parts.append(label + text)
        turns.append(Turn(speaker, start, start + len(text)))
        position = start + len(text) + len(STEP_BREAK)
    return STEP_BREAK.join(parts), tuple(turns)


def messages_of(response: str, turns: Turns) -> list[Message]:
    return [(speaker, response[start:end]) for speaker, start, end in turns]


def turn_at(turns: Turns, offset: int) -> Turn:
    """Returns the last turn that starts at or before a character, or else the first."""
    return turns[bisect_right(turns, offset, lo=1, key=attrgetter("start")) - 1]


def extents(response: str, turns: Turns) -> list[Span]:
    """Returns the span of each turn with its markup. Together they cover the response."""
    starts = [0]
    for turn, following in pairwise(turns):
        closing = _CLOSING.match(response[turn.end : following.start])
        assert closing is not None  # it matches the empty text
        starts.append(turn.end + closing.end())
    return list(pairwise([*starts, len(response)]))


def as_steps(response: str, turns: Turns) -> list[str]:
    """Returns a step for each turn. They make up the response, with or without blank lines."""
    *steps, last = (response[start:end] for start, end in extents(response, turns))
    if all(step.endswith(STEP_BREAK) for step in steps):
        steps = [step.removesuffix(STEP_BREAK) for step in steps]
    return [*steps, last]


def spans_of(response: str, steps: Sequence[str]) -> list[Span]:
    """Finds steps in their response, which has them in order with only white space between."""
    spans = []
    done = 0
    for step in map(str.rstrip, steps):
        start = response.index(step, done)
        done = start + len(step)
        spans.append((start, done))
    return spans


def masked(response: str, turns: Turns) -> str:
    """Returns a text of the same length, in which only the model's words can be read."""
    if not turns:
        return response
    parts = []
    done = 0
    for speaker, start, end in turns:
        if speaker == "model":
            parts += [_FILLER * (start - done), response[start:end]]
            done = end
    return "".join(parts).ljust(len(response), _FILLER)


def own_spans(response: str, turns: Turns) -> list[Span]:
    """Returns the spans of the model's words. A response without turns is all its own."""
    if not turns:
        return [(0, len(response))]
    return [(start, end) for speaker, start, end in turns if speaker == "model"]


def within(spans: Sequence[Span], windows: Sequence[Span]) -> Iterator[list[Span]]:
    """Yields, for each window, the parts of the spans that lie in it. Both are in order."""
    first = 0
    for window_start, window_end in windows:
        while first < len(spans) and spans[first][1] <= window_start:
            first += 1
        parts = []
        index = first
        while index < len(spans) and spans[index][0] < window_end:
            start, end = spans[index]
            parts.append((max(start, window_start), min(end, window_end)))
            index += 1
        yield parts


def _generations(response: str, turns: Turns) -> list[Span]:
    """Returns each stretch that the model wrote as one message, with any replies inside it."""
    spans: list[Span] = []
    markup_start = 0
    for speaker, start, end in turns:
        if speaker == "model":
            if spans and not _NEW_MESSAGE.search(response[markup_start:start]):
                start, _ = spans.pop()
            spans.append((start, end))
        markup_start = end
    return spans


def own_thinking(response: str, turns: Turns) -> list[Span]:
    """Returns the model's thinking. Where it calls a tool in mid-thought, that is two spans."""
    text = masked(response, turns)
    thinking = []
    for start, end in _generations(response, turns):
        for opens, closes in thinking_spans(text[start:end]):
            thinking.append((start + opens, start + closes))
    return [span for spans in within(thinking, own_spans(response, turns)) for span in spans]


def last_words(response: str, turns: Turns) -> str:
    """Returns the model's last turn, in which its answer is to be sought."""
    if not turns:
        return response
    spans = own_spans(response, turns)
    if not spans:
        return ""
    words = response[slice(*spans[-1])]
    start, end = _generations(response, turns)[-1]
    if after_thinking(masked(response, turns)[start:end]) is None:
        return f"<think>{words}"  # an earlier turn may have opened the thinking
    return words


def own_words(response: str, turns: Turns) -> str:
    """Returns all that the model wrote, without its calls."""
    return STEP_BREAK.join(response[start:end] for start, end in own_spans(response, turns))


def closing_calls(response: str, turns: Turns) -> list[str]:
    """Returns the calls that come after the model's last words. One may hand in the answer."""
    calls: list[str] = []
    for speaker, text in messages_of(response, turns):
        if speaker == "model":
            calls = []
        elif speaker == "call":
            calls.append(text)
    return calls


def said_aloud(response: str, turns: Turns) -> str:
    """Returns the model's words outside its thinking, and then its closing calls."""
    spans = own_spans(response, turns)
    thoughts = within(own_thinking(response, turns), spans)
    texts = []
    for (done, end), thinking in zip(spans, thoughts, strict=True):
        for opens, closes in thinking:
            texts.append(response[done:opens])
            done = closes
        texts.append(response[done:end])
    texts += closing_calls(response, turns)
    return STEP_BREAK.join(filter(None, map(str.strip, texts)))


def own_steps(response: str, steps: list[str], turns: Turns) -> list[str]:
    """Returns the model's words in each step. A step that has none is empty."""
    if not turns:
        return steps
    in_steps = within(own_spans(response, turns), spans_of(response, steps))
    return [STEP_BREAK.join(response[start:end] for start, end in parts) for parts in in_steps]
