"""Find the answer that a response commits to. The gold plays no part."""

import re
from bisect import bisect_left

from cot_audit_judge.answers.prose import conclusion
from cot_audit_judge.answers.run_on import before_end_token, own_end
from cot_audit_judge.answers.statements import Strength, announcements, statements
from cot_audit_judge.markup import Box, after_thinking, boxes, with_plain_tags

_PLACEHOLDER = re.compile(
    r"(?:[\s.?_…<>{}\[\]]|\\(?:[ ,;]|q?quad|[lc]?dots|text|phantom\{\w*+\})"
    r"|your|final|answer|here)*+",
    re.IGNORECASE,
)
_JOINS_BOXES = re.compile(
    r"(?:[\s$,;*&]|\\[()\[\],; \\]|\\q?quad|\\text\{|\}"
    r"|(?:and|or|maybe|perhaps|possibly|else)\b|\\?[A-Za-z]{1,6}(?:_\{?\w\}?)? ?=)*+"
)
_UNBRACED_BOX = re.compile(r"\\boxed +(-?\d[^\s${}]*+|[A-Z]\b)")
_GSM8K_ANSWER = re.compile(r"\nA: (-?[\d,.]++)\s*+\Z")
_READ_AT_MOST = 50  # announcements from either end; bounds the work on a looping response


def final_answer(response: str) -> str | None:
    """The last answer given outside the thinking and before any invented question."""
    reply = _reply(with_plain_tags(before_end_token(response)))
    if reply is None:
        return None
    reply = "\n" + reply  # so that the first line starts like any other
    boxed = [box for box in boxes(reply) if not _PLACEHOLDER.fullmatch(box.content)]
    spans = announcements(reply)
    end = _own_end(reply, boxed, spans)
    boxed = [box for box in boxed if box.end <= end]
    spans = spans[bisect_left(spans, (boxed[-1].end if boxed else 0,)) : bisect_left(spans, (end,))]

    words = None
    for statement in statements(reply, spans[::-1][:_READ_AT_MOST]):
        if statement.strength >= (Strength.BARE_VALUE if boxed else Strength.VALUE_IN_SENTENCE):
            return statement.answer
        words = words or statement.answer
    if boxed:
        return _last_boxes(reply, boxed)
    if unbraced := _UNBRACED_BOX.findall(reply, 0, end):
        return str(unbraced[-1]).removesuffix(".")
    # An empty or unfinished box shows that the answer was still to come.
    return words or (None if r"\boxed" in reply[:end] else conclusion(reply[:end]))


def gold_answer(gold: str) -> str:
    """The gold itself, or its answer where a harness stores the whole reference solution."""
    if "\n" in gold and (last_line := _GSM8K_ANSWER.search(gold)):
        return last_line[1]
    is_solution = r"\boxed" in gold or "\n#### " in gold
    return (is_solution and final_answer(gold)) or gold


def _reply(response: str) -> str | None:
    """The text after the thinking, but not after the thinking about an invented question."""
    _, closed, rest = response.partition("</think>")
    if closed and "think>" in rest:
        first_reply = rest.partition("<think>")[0].partition("</think>")[0]
        if _own_end(first_reply, boxes(first_reply), announcements(first_reply)) < len(first_reply):
            return first_reply
    return after_thinking(rest if closed else response)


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
    return contents[0] if len(set(contents)) == 1 else ", ".join(contents)
