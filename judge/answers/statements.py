"""Answers announced in words or tags: `Answer: 78`, "the answer is 78", `#### 78`, `<answer>`."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from cot_audit_judge.answers.prose import (
    LONGEST_SENTENCE,
    bare_value,
    count_words,
    opening_sentence,
    value_within,
)

# Each pattern starts with a literal, which the regex engine finds many times faster than a choice.
_ANSWER_WORDS = (re.compile("nswer(?<=[Aa]nswer)"), re.compile("ANSWER"), re.compile("答案"))
# Matches the start of a line such as "#### 78" or "A: 78 eggs".
_GSM8K_LINE = re.compile(r"\n(?:####|A:) *+(?=[-$]*+\.?\d\S*+(?: [a-z]++)?[ \t\r]*+(?:\n|$))")
# Matches what follows the word in "<answer>", "**Answer**:", "# Answer" and "the answer is".
_ANNOUNCES = re.compile(
    r"(?P<tag>>)|(?P<label>[ *}]{0,3}[:：](?: ?\})?)|(?P<heading>[ *]{0,3}\r?\n)|[是为][:：]?"
    r"|(?: to (?:the|this) (?:problem|question))? (?:is|should be|must be|would be|will be)\b"
    r"|s(?: are\b|\*{0,2}:)"
)
_HEADING_START = re.compile(r"(?:^|\n)[ #*]*+(?:(?:Final|FINAL) )?[Aa]?$")
# Matches a clause that only supposes an answer, such as "if the" or "my previous".
_HYPOTHETICAL = re.compile(
    r"\b(?:if|whether|suppose|assume|assuming|unless|maybe|perhaps|wrong|incorrect|previous"
    r"|earlier|thought|guess)\b[^.,;:\n]*+$",
    re.IGNORECASE,
)
_FEW_WORDS = re.compile(r"[^\W\d_][\w']*+(?: [^\W\d_][\w']*+){0,2}")
_OPTION = re.compile(r"\(?[A-J]\)")
_NUMBERED_LIST = re.compile(r"[:* \r]*+\n\s*+1[.)] \S")
_CODE = re.compile(r"""["'][,)]""")  # the end of a string, as in print("Answer:", total)
_VARIABLE = re.compile(r"(?:\$|\\\()[K-Za-z](?:\$|\\\))")  # A to J may be choices
_APPROVALS = ("correct", "right", "reasonable", "consistent", "verified", "confirmed")
_ORDINAL = re.compile(r"the (\d++(?:st|nd|rd|th) [a-z]++)")
_LOOK_BACK = 60


class Strength(IntEnum):
    WORDS = auto()  # "The answer is odd", but also "The answer is unique"
    VALUE_IN_SENTENCE = auto()  # "Answer: She has 18 eggs left"
    BARE_VALUE = auto()  # "Answer: 18", the only kind that overrules an earlier box


class Statement(NamedTuple):
    start: int
    answer: str
    strength: Strength


def announcements(text: str) -> list[tuple[int, int]]:
    """Returns the spans of the words that may announce an answer, in order."""
    patterns = (*_ANSWER_WORDS, _GSM8K_LINE)
    return sorted(match.span() for pattern in patterns for match in pattern.finditer(text))


def statements(text: str, spans: list[tuple[int, int]]) -> Iterator[Statement]:
    """Yields the answers announced at `spans`, read only as they are asked for."""
    for start, end in spans:
        statement = _read(text, start, end)
        if statement is not None:
            yield statement


def _read(text: str, start: int, end: int) -> Statement | None:
    if text[start] == "\n":
        return _from_sentence(start, opening_sentence(text[end : end + LONGEST_SENTENCE]))
    link = _ANNOUNCES.match(text, end)
    if link is None:
        return None
    before = text[max(0, start - _LOOK_BACK) : start]
    after = text[link.end() : link.end() + LONGEST_SENTENCE]
    if link["tag"]:
        content, closed, _ = after.partition("</")
        is_tag = closed and before.lower().endswith(("<a", "<"))
        return _from_sentence(start, content.strip().removesuffix(".")) if is_tag else None
    if link["heading"] and not _HEADING_START.search(before):
        return None
    if _HYPOTHETICAL.search(before) or _NUMBERED_LIST.match(link[0][-1] + after):
        return None
    return _from_sentence(start, opening_sentence(after))


def _from_sentence(start: int, sentence: str) -> Statement | None:
    if "boxed" in sentence or "fbox" in sentence:  # the box speaks for itself, if it is whole
        return None
    if _CODE.search(sentence) or sentence.lower() in _APPROVALS:
        return None
    value = bare_value(sentence)
    if value:
        return Statement(start, value, _strength(value))
    if _OPTION.match(sentence) or _FEW_WORDS.fullmatch(sentence):
        return Statement(start, sentence, Strength.WORDS)
    ordinal = _ORDINAL.fullmatch(sentence)
    value = ordinal[1] if ordinal else value_within(sentence)
    if value:
        return Statement(start, value, Strength.VALUE_IN_SENTENCE)
    return None


def _strength(value: str) -> Strength:
    if re.fullmatch("[A-Za-z]{2,}", value):
        return Strength.WORDS
    is_bare = count_words(value) < 2 and not _VARIABLE.fullmatch(value)
    return Strength.BARE_VALUE if is_bare else Strength.VALUE_IN_SENTENCE
