"""Find the answer that a response commits to. The gold plays no part."""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from cot_audit_judge.answers.prose import conclusion, is_retraction
from cot_audit_judge.answers.run_on import before_end_token, own_end
from cot_audit_judge.answers.statements import Strength, announcements, statements
from cot_audit_judge.answers.wrappers import in_english, unwrapped
from cot_audit_judge.markup import Box, boxes, with_plain_tags

# Matches what a box holds when it only repeats the instruction, such as "your answer" or "\dots".
_PLACEHOLDER = re.compile(
    r"(?:[\s.?_…<>{}\[\]]|\\(?:[ ,;]|q?quad|[lc]?dots|text|phantom\{\w*+\})"
    r"|your|final|answer|here|string|number)*+",
    re.IGNORECASE,
)
# Matches what stands between the boxes of one answer, such as ", " and "$ or $x =".
_JOINS_BOXES = re.compile(
    r"(?:[\s$,;*&]|\\[()\[\],; \\]|\\q?quad|\\text\{|\}"
    r"|(?:and|or|maybe|perhaps|possibly|else)\b|\\?[A-Za-z]{1,6}(?:_\{?\w\}?)? ?=)*+"
)
_UNBRACED_BOX = re.compile(r"\\boxed +(-?\d[^\s${}]*+|[A-Z]\b)")
_GSM8K_ANSWER = re.compile(r"\nA: (-?[\d,.]++)\s*+\Z")
# Matches "The answer is (C) $" just before a box.
_LETTER_BEFORE_BOX = re.compile(r"nswer(?: is|:)[ :*]*+(\([A-J]\))[ *}$\\(]*+\Z")
_LETTER_LOOK_BACK = 30  # characters
_LONGEST_GAP = 300  # characters between the boxes of one answer
_READ_AT_MOST = 50  # announcements from either end; bounds the work on a looping response


class _Marks(NamedTuple):
    """What may mark an answer, in the part of a reply that is about its own problem."""

    boxes: list[Box]
    announcements: list[tuple[int, int]]
    end: int  # where an invented question starts, or else the end of the reply


def final_answer(response: str) -> str | None:
    """Returns the last answer given outside the thinking and before any invented question."""
    reply = _reply(response)
    if reply is None:
        return None
    answer, is_marked = _answer_in(reply)
    if is_marked:
        return answer
    english = in_english(reply)
    if english == reply:
        return answer
    english_answer, _ = _answer_in(english)
    return english_answer or answer


def answer_in_parts(response: str, parts: int) -> str | None:
    """Returns the last boxes as one list, if the response gives that many side by side."""
    reply = _reply(response) or ""
    boxed = _own_marks(reply).boxes
    last_first = [box.content.strip() for box in boxed[-1:]]
    for later, box in pairwise(reversed(boxed)):
        gap = reply[box.end : later.start]
        if len(gap) > _LONGEST_GAP or is_retraction(gap):
            break
        last_first.append(box.content.strip())
    wanted = last_first[:parts]
    # A summary may repeat the boxes, but any other box is a part that the gold lacks.
    if len(wanted) < parts or set(wanted) != set(last_first):
        return None
    return ", ".join(reversed(wanted))


def _own_marks(reply: str) -> _Marks:
    boxed = [box for box in boxes(reply) if not _PLACEHOLDER.fullmatch(box.content)]
    spans = announcements(reply)
    end = _own_end(reply, boxed, spans)
    own_boxes = [box for box in boxed if box.end <= end]
    own_spans = spans[: _count_before(spans, end)]
    return _Marks(own_boxes, own_spans, end)


def _count_before(spans: list[tuple[int, int]], offset: int) -> int:
    return bisect_left(spans, (offset,))


def _answer_in(reply: str) -> tuple[str | None, bool]:
    """Returns the answer, and whether a box or an announcement marks it."""
    boxed, spans, end = _own_marks(reply)
    needed = Strength.VALUE_IN_SENTENCE
    if boxed:  # only a bare value that is announced after the last box overrules it
        needed = Strength.BARE_VALUE
        spans = spans[_count_before(spans, boxed[-1].end) :]
    last_first = spans[::-1][:_READ_AT_MOST]
    weak_answer = None
    for statement in statements(reply, last_first):
        if statement.strength >= needed:
            return statement.answer, True
        weak_answer = weak_answer or statement.answer
    if boxed:
        return _last_boxes(reply, boxed), True

    own_text = reply[:end]
    unbraced: list[str] = _UNBRACED_BOX.findall(own_text)
    if unbraced:
        return unbraced[-1].removesuffix("."), True
    if weak_answer or r"\boxed" in own_text:  # an empty or unfinished box: the answer was to come
        return weak_answer, True
    without_tags = own_text.replace("<answer>", "").replace("</answer>", "")
    return conclusion(without_tags), False


def gold_answer(gold: str) -> str:
    """Returns the gold itself, or its answer if a harness stores the whole reference solution."""
    if "\n" in gold:
        last_line = _GSM8K_ANSWER.search(gold)
        if last_line:
            return last_line[1]
    if r"\boxed" in gold or "\n#### " in gold:
        return final_answer(gold) or gold
    return gold


def _reply(response: str) -> str | None:
    reply = _outside_thinking(with_plain_tags(before_end_token(response)))
    if reply is None:
        return None
    # The line break lets the first line start like any other.
    return unwrapped("\n" + reply, final_answer)


def _outside_thinking(response: str) -> str | None:
    """Returns the text after the thinking, unless that thinking is about an invented question."""
    _, closed, rest = response.partition("</think>")
    if closed and "think>" in rest:
        first_reply = rest.partition("<think>")[0].partition("</think>")[0]
        if _own_end(first_reply, boxes(first_reply), announcements(first_reply)) < len(first_reply):
            return first_reply
    reply = rest.rpartition("</think>")[2] if closed else response
    return None if "<think>" in reply else reply


def _own_end(reply: str, boxed: list[Box], spans: list[tuple[int, int]]) -> int:
    """Returns where the reply stops answering its own problem."""
    first_answer = boxed[0].end - 1 if boxed else len(reply)
    count = min(_count_before(spans, first_answer), _READ_AT_MOST)
    earlier_statement = next(statements(reply, spans[:count]), None)
    if earlier_statement:
        first_answer = earlier_statement.start
    return own_end(reply, first_answer)


def _last_boxes(reply: str, boxed: list[Box]) -> str:
    """Returns the last box with those listed beside it: two roots, or a hedge between guesses."""
    first = len(boxed) - 1
    while first > 0 and _JOINS_BOXES.fullmatch(reply, boxed[first - 1].end, boxed[first].start):
        first -= 1
    contents = [box.content.strip() for box in boxed[first:]]
    start = boxed[first].start
    lead_in = _LETTER_BEFORE_BOX.search(reply, max(0, start - _LETTER_LOOK_BACK), start)
    if lead_in:
        label = lead_in[1]
        if label.strip("()") not in contents[0]:
            contents[0] = f"{label} {contents[0]}"
    if len(set(contents)) == 1:
        return contents[0]
    return ", ".join(contents)
