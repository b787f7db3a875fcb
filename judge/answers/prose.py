"""Read an answer out of a sentence."""

import re

from cot_audit_judge.answers.notation import normalise
from cot_audit_judge.answers.quantities import quantity

LONGEST_SENTENCE = 500

_SENTENCE_END = re.compile(r"(?<!\b[ap]\.m)(?<!\\right)\.(?:\*\*)?(?:\s|$)|\n|。")
_DISPLAY = re.compile(r"\\\[(.*?)\\\]|\$\$(.*?)\$\$", re.DOTALL)
_NUMBER = r"(?<![\w.^])-?\d++(?:,\d{3})*+(?:[./:]\d++)?(?:\\?%| (?:thousand|[mb]illion))?(?!\w)"
_VALUE = re.compile(rf"\\\((.+?)\\\)|(?<!\\)\$(?!\d[\d,.]*+ [a-z]{{2}})([^$]+)\$|({_NUMBER})")
_LATEX_WORD = re.compile(r"\\(?:text\w*+|mathrm|mbox|begin|end)\s*+\{[^{}]*+\}|\\[A-Za-z]++")
_WORD = re.compile(r"(?<![^\W\d_])(?!(?:and|or|sqrt|sin|cos|tan|log|inf)\b)[^\W\d_]{3,}")
_SMALL_WORD = re.compile(r"\b(?:is|it|in|of|to|as|be|by|we|so|no|if|at|on|up|my|do|an)\b", re.I)
_DOUBT = re.compile(
    r"\?|n't\b|\b(?:maybe|perhaps|might|may|could|possibly|probably|guess|either|not|cannot|unable"
    r"|if|suppose|assume|try|let|wait|between|than|least|most|next|first|now|step)\b",
    re.IGNORECASE,
)
_LINK = re.compile(r"\b(?:is|are|be|equals|equal to|get|gives|obtain|was|were)\b:?|:(?= \\\()")
_BOLD = re.compile(r"(?<!\w)\*\*([^*\d]*+\d[^*]*+)\*\*")
_ASIDE = re.compile(r",? (?:because|since|as|which|so)\b|(?<=[\w$)*]) \((?=[a-z]{2}[a-z ])")
_RETRACTION = re.compile(
    r"n't\b|\b(?:wait|but|however|actually|no|not|wrong|incorrect|mistake|error|instead|again|or"
    r"|maybe|perhaps|hmm|recheck|oops|too|off|odd|strange|weird|unlikely|impossible|doubt\w*)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:hope|let me know|feel free|glad|happy to|(?:any|more) questions|anything else"
    r"|(?:(?:n't|not) (?:see|find) any|no) (?:mistakes?|errors?|issues?|other))\b",
    re.IGNORECASE,
)
_APPROVAL = re.compile(
    r"\b(?:answer|solution|result|correct|right|confident|done|checks? out|makes? sense|seems?"
    r"|sure|certain|concludes|completes|looks?"
    r"|consistent|thanks?|q\.?e\.?d|that(?:'s| is| should be) (?:it|all))\b",
    re.IGNORECASE,
)
_TO_COME = re.compile(r"\?|:$|\b(?:let|need|now|next|must|will|check(?!s? out)|verify)\b", re.I)
_REMARK_END = re.compile(r"(?<=[.!?])\s++|\n\s*+")
_MOST_REMARKS = 4
_EMOJI = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_LETTER = r"[ :*]*+(?:[Oo]ption |[Cc]hoice )?[*$]*+(?:\(([A-J])\)|([A-J])(?=[*$]*+(?:[.,:)]|$)))"
_PICKS = (
    re.compile(r"(?:^|[ *(])([A-J])[*)]*+ is the (?:correct|best|right) (?:answer|option|choice)"),
    re.compile(rf"\b(?:correct|best|right|final) (?:option|choice)(?: is|:){_LETTER}"),
    re.compile(
        r"\b(?:[Oo]ption|[Cc]hoice) [*(]*+([A-J])[*)]*+ is (?:the )?(?:correct|best|right)\b"
    ),
    re.compile(
        rf"\b(?:is|choose|select|pick|to|matches)(?=[ :*]*+(?:\(|[Oo]ption|[Cc]hoice)){_LETTER}"
    ),
)
_OPTION_LINE = re.compile(r"(?:\bis|\bbe|:)[:*]*+\s*\n[\s*]*+(\(?[A-J][.)] [^\n]++)\Z")
_LETTERS = re.compile(r"\([A-J]\)|\b(?:or|and|[Oo]ption|[Cc]hoice) \**+[A-J]\b")


def opening_sentence(text: str) -> str:
    """The start of `text`, up to the end of a sentence, a line or a displayed formula."""
    text = text.lstrip(" \t\r\n*:")
    if display := _DISPLAY.match(text):
        return display[0]
    return _SENTENCE_END.split(text, maxsplit=1)[0].strip(" \t\r*`")


def bare_value(sentence: str) -> str | None:
    """The sentence, if it is a value and nothing else but a unit or a reason."""
    sentence = _ASIDE.split(sentence, maxsplit=1)[0].strip(" *,")
    if not any(map(str.isalnum, sentence)) or "?" in sentence:
        return None
    if _has_words(sentence) and _has_words(quantity(normalise(sentence)).value):
        return None
    return sentence


def value_within(sentence: str) -> str | None:
    """The one value that a sentence asserts, as in "So the sum is 78" or "She has 18 left"."""
    if _DOUBT.search(sentence):
        return None
    *before, claim = _LINK.split(sentence)
    if before and (value := bare_value(claim.strip())) and any(map(_is_mathematical, value)):
        return value
    if len(bold := _BOLD.findall(sentence)) == 1 and (value := bare_value(bold[0])):
        return value
    values = [match[match.lastindex or 0] for match in _VALUE.finditer(sentence)]
    return values[0] if len(values) == 1 else None


def conclusion(reply: str) -> str | None:
    """The value in the last sentence of a reply that marks no answer."""
    reply = _without_remarks(reply)
    ending = reply[-LONGEST_SENTENCE:].strip()
    if letter := _picked_option(ending):
        return letter
    if len(reply) <= LONGEST_SENTENCE and not _SENTENCE_END.search(ending.removesuffix(".")):
        whole = ending.removesuffix(".")
        if whole.isalpha() and whole.isascii() and not _DOUBT.search(whole):
            return whole
        if not _has_words(whole) and (value := bare_value(whole)):
            return value
    # Without its full stop or closing delimiter, the reply was cut off in mid-thought.
    if not ending.rstrip("*").endswith((".", "$", r"\]", r"\)")):
        return None
    ending = _DISPLAY.sub(_inline, ending)
    sentences = _SENTENCE_END.split(re.sub(r"(?<![.\s])\s++(?=\\\()", " ", ending))
    last = next((sentence for sentence in reversed(sentences) if sentence.strip()), "")
    return value_within(last.strip())


def is_retraction(text: str) -> bool:
    return bool(_RETRACTION.search(text))


def _without_remarks(reply: str) -> str:
    """Drops closing sentences such as "I think that's the answer", which assert nothing."""
    reply = reply[:-LONGEST_SENTENCE] + _EMOJI.sub("", reply[-LONGEST_SENTENCE:])
    for _ in range(_MOST_REMARKS):
        reply = reply.rstrip()
        last = _REMARK_END.split(reply[-LONGEST_SENTENCE:])[-1]
        is_final = last.endswith((".", "!")) and not (is_retraction(last) or _TO_COME.search(last))
        approves = is_final and _APPROVAL.search(last)
        is_remark = (approves or _COURTESY.search(last)) and not any(map(_is_mathematical, last))
        if (
            not is_remark
            or last == reply.strip()
            or re.search(r"\b[B-HJ]\b|\bA\b(?! (?!is)[a-z])|ption", last)
        ):
            break
        reply = reply.removesuffix(last)
    return reply


def _picked_option(ending: str) -> str | None:
    """The letter in "So the best choice is (C)", or the option that a last line spells out."""
    if line := _OPTION_LINE.search(ending):
        return line[1].strip(" *")
    last = _REMARK_END.split(ending)[-1]
    found = next(filter(None, (pattern.search(last) for pattern in _PICKS)), None)
    if found is None or re.search(r"\?|n't|\b(?:not|if|maybe|perhaps|either|wrong)\b", last, re.I):
        return None
    letter = found[found.lastindex or 0]
    return letter if all(letter in other[-2:] for other in _LETTERS.findall(last)) else None


def count_words(text: str) -> int:
    """The words of three letters or more outside LaTeX commands."""
    return len(_WORD.findall(_LATEX_WORD.sub(" ", text)))


def _inline(formula: re.Match[str]) -> str:
    return r"\(" + " ".join(formula[0][2:-2].split()).removesuffix(".") + r"\)"


def _has_words(text: str) -> bool:
    text = _LATEX_WORD.sub(" ", text)
    return bool(_WORD.search(text) or _SMALL_WORD.search(text))


def _is_mathematical(character: str) -> bool:
    return character.isdigit() or character in "$\\"
