"""Ways through a long CoT: where it turns, where its numbers come from, and its sentences."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from auditor.text.steps import Span, step_at, thinking_steps

_OPENINGS = re.compile(
    r"\W{0,3}(?:<think>\s*)?(?:(?:but|hmm+|oh|no|ok|okay|so|now)\W{1,3}){0,2}(?:"
    r"(?P<doubt>wait|hold on|actually|hang on)"
    r"|(?P<way>alternatively|another (?:way|approach|idea|method)|let(?: me|'s) try|instead)"
    r"|(?P<check>(?:let(?: me|'s)|(?:just )?to) (?:just )?(?:double.|re-?)?"
    r"(?:check|verify|confirm))"
    r")\b",
    re.I,
)
_ANSWER = re.compile(r"\\boxed\s*\{|answer(?: is| (?:would|should|must|might) be|\W{0,2}:)", re.I)
_KINDS = {"doubt": "doubt", "way": "other way", "check": "check"}
_NUMBER = re.compile(r"(?<![\d_.])(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?")
_SENTENCE_END = re.compile(r"(?<=[.?!:;])[ \t]+(?=[A-Z])|(?<=[。？！])|\s*\n\s*(?![\s\\$])")
_EXCERPT = 200


class Turn(NamedTuple):
    step: int
    kind: str
    text: str


def turns(text: str, spans: Sequence[Span]) -> list[Turn]:
    """A run of steps that open in the same way is one turn."""
    found, before, thinking = [], None, thinking_steps(text, spans)
    for step, (start, end) in enumerate(spans, 1):
        opening, shown_from = _OPENINGS.match(text, start, end), start
        kind = _KINDS[opening.lastgroup or ""] if opening else None
        if thinking and step == thinking.stop:
            kind = "reply"
        elif answer := _ANSWER.search(text, start, end):
            kind = "answer"
            shown_from = max(s for s, _ in sentences(text, (start, end)) if s <= answer.start())
        if kind and (kind != before or kind == "answer"):
            found.append(Turn(step, kind, text[shown_from : min(end, shown_from + _EXCERPT)]))
        before = kind
    return found


def sentences(text: str, span: Span) -> Iterator[Span]:
    start, end = span
    for gap in _SENTENCE_END.finditer(text, start, end):
        if text[start : gap.start()].strip():
            yield start, gap.start()
            start = gap.end()
    if start < end:
        yield start, end


def number_pattern(number: str) -> re.Pattern[str]:
    """Finds 1234 in `1,234` and `1234.0`, but not in `51234` or `1234.5`."""
    whole, _, decimals = number.replace(",", "").partition(".")
    digits, decimals = whole.lstrip("0") or "0", decimals.rstrip("0")
    grouped = re.sub(r"\B(?=(?:\d{3})+$)", "\0", digits).replace("\0", r"(?:,|\{,\}|,\\!)?")
    ending = rf"\.{decimals}0*" if decimals else r"(?:\.0+)?"
    return re.compile(rf"(?<![\d_])(?<!\d\.){grouped}{ending}(?!\.?\d)")


def as_number(answer: str) -> str | None:
    found = _NUMBER.fullmatch(answer.strip(" $").lstrip("-"))
    return found[0] if found else None


def first_result(text: str, spans: Sequence[Span], number: str) -> int | None:
    """The first step that ends on the number. Its first appearance may be a coincidence."""
    ends = r"[ $}]*(?:\\[)\]])?(?:[.,;](?!\d)|$)"
    found = re.search(
        rf"(?:=|\bis|\bbe|boxed\{{) ?{number_pattern(number).pattern}{ends}", text, re.M
    )
    return step_at(spans, found.end() - 1) if found else None


def borrowed_number(
    text: str, spans: Sequence[Span], step: int, problem: str
) -> tuple[str, int] | None:
    """A number that the step takes from an earlier one, and that step: the nearest such.

    A number comes from where it last ended an equation, or else from where it first appears.
    Those of the problem need no tracing, and a single digit is everywhere.
    """
    start, end = spans[step - 1]
    origins = {}
    for number in dict.fromkeys(_NUMBER.findall(text, start, end)[:50]):
        pattern = number_pattern(number)
        if len(number) > 1 and not pattern.search(problem):
            places = [found.start() for found in pattern.finditer(text, 0, start)]
            computed = [at for at in places if text[max(0, at - 3) : at].rstrip().endswith("=")]
            origins.update(dict.fromkeys(computed[-1:] or places[:1], number))
    return (origins[max(origins)], step_at(spans, max(origins))) if origins else None
