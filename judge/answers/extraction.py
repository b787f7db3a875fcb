"""Find the answer that a response commits to. The gold plays no part."""

import re
from bisect import bisect_left
from itertools import pairwise

from cot_audit_judge.answers.prose import conclusion, is_retraction
from cot_audit_judge.answers.run_on import before_end_token, own_end
from cot_audit_judge.answers.statements import Strength, announcements, statements
from cot_audit_judge.answers.wrappers import in_english, unwrapped
from cot_audit_judge.markup import Box, boxes, with_plain_tags

_PLACEHOLDER = re.compile(
    r"(?:[\s.?_…<>{}\[\]]|\\(?:[ ,;]|q?quad|[lc]?dots|text|phantom\{\w*+\})"
    r"|your|final|answer|here|string|number)*+",
    re.IGNORECASE,
)
_JOINS_BOXES = re.compile(
    r"(?:[\s$,;*&]|\\[()\[\],; \\]|\\q?quad|\\text\{|\}"
    r"|(?:and|or|maybe|perhaps|possibly|else)\b|\\?[A-Za-z]{1,6}(?:_\{?\w\}?)? ?=)*+"
)
_UNBRACED_BOX = re.compile(r"\\boxed +(-?\d[^\s${}]*+|[A-Z]\b)")
_GSM8K_ANSWER = re.compile(r"\nA: (-?[\d,.]++)\s*+\Z")
_LETTER_BEFORE_BOX = re.compile(r"nswer(?: is|:)[ :*]*+(\([A-J]\))[ *}$\\(]*+\Z")
_LONGEST_GAP = 300  # characters between the boxes of one answer
_READ_AT_MOST = 50  # announcements from either end; bounds the work on a looping response


def final_answer(response: str) -> str | None:
    """The last answer given outside the thinking and before any invented question."""
    reply = _reply(response)
    if reply is None:
        return None
    answer, is_marked = _answer_in(reply)
    if not is_marked and (english := in_english(reply)) != reply:
        return _answer_in(english)[0] or answer
    return answer


def answer_in_parts(response: str, parts: int) -> str | None:
    """The last boxes as one list, if the response gives that many side by side."""
    reply = _reply(response) or ""
    boxed = _own_boxes(reply)[0]
    listed = [box.content.strip() for box in boxed[-1:]]
    for after, one in pairwise(reversed(boxed)):
        gap = reply[one.end : after.start]
        if len(gap) > _LONGEST_GAP or is_retraction(gap):
            break
        listed.append(one.content.strip())
    # A summary may repeat the boxes, but any other box is a part that the gold lacks.
    is_whole = len(listed) >= parts and set(listed) == set(listed[:parts])
    return ", ".join(reversed(listed[:parts])) if is_whole else None


def _own_boxes(reply: str) -> tuple[list[Box], list[tuple[int, int]], int]:
    """The boxes and announcements before any invented question, and where that starts."""
    boxed = [box for box in boxes(reply) if not _PLACEHOLDER.fullmatch(box.content)]
    spans = announcements(reply)
    end = _own_end(reply, boxed, spans)
    return [box for box in boxed if box.end <= end], spans[: bisect_left(spans, (end,))], end


def _answer_in(reply: str) -> tuple[str | None, bool]:
    """The answer, and whether a box or an announcement marks it."""
    boxed, spans, end = _own_boxes(reply)
    spans = spans[bisect_left(spans, (boxed[-1].end if boxed else 0,)) :]
    words = None
    for statement in statements(reply, spans[::-1][:_READ_AT_MOST]):
        if statement.strength >= (Strength.BARE_VALUE if boxed else Strength.VALUE_IN_SENTENCE):
            return statement.answer, True
        words = words or statement.answer
    if boxed:
        return _last_boxes(reply, boxed), True
    if unbraced := _UNBRACED_BOX.findall(reply, 0, end):
        return str(unbraced[-1]).removesuffix("."), True
    if words or r"\boxed" in reply[:end]:  # an empty or unfinished box: the answer was to come
        return words, True
    return conclusion(reply[:end].replace("<answer>", "").replace("</answer>", "")), False


def gold_answer(gold: str) -> str:
    """The gold itself, or its answer where a harness stores the whole reference solution."""
    if "\n" in gold and (last_line := _GSM8K_ANSWER.search(gold)):
        return last_line[1]
    is_solution = r"\boxed" in gold or "\n#### " in gold
    return (is_solution and final_answer(gold)) or gold


def _reply(response: str) -> str | None:
    reply = _outside_thinking(with_plain_tags(before_end_token(response)))
    # The line break lets the first line start like any other.
    return None if reply is None else unwrapped("\n" + reply, final_answer)


def _outside_thinking(response: str) -> str | None:
    """The text after the thinking, but not after the thinking about an invented question."""
    _, closed, rest = response.partition("</think>")
    if closed and "think>" in rest:
        first_reply = rest.partition("<think>")[0].partition("</think>")[0]
        if _own_end(first_reply, boxes(first_reply), announcements(first_reply)) < len(first_reply):
            return first_reply
    reply = rest.rpartition("</think>")[2] if closed else response
    return None if "<think>" in reply else reply


def _own_end(reply: str, boxed: list[Box], spans: list[tuple[int, int]]) -> int:
    answered = boxed[0].end - 1 if boxed else len(reply)
    earlier = spans[: min(bisect_left(spans, (answered,)), _READ_AT_MOST)]
    if first := next(statements(reply, earlier), None):
        answered = first.start
    return own_end(reply, answered)


def _last_boxes(reply: str, boxed: list[Box]) -> str:
    """The last box, with those that it is listed beside: two roots, or a hedge between guesses."""
    first = len(boxed) - 1
    while first and _JOINS_BOXES.fullmatch(reply, boxed[first - 1].end, boxed[first].start):
        first -= 1
    contents = [box.content.strip() for box in boxed[first:]]
    start = boxed[first].start
    if letter := _LETTER_BEFORE_BOX.search(reply, max(0, start - 30), start):
        contents[0] = contents[0] if letter[1][1] in contents[0] else f"{letter[1]} {contents[0]}"
    return contents[0] if len(set(contents)) == 1 else ", ".join(contents)
