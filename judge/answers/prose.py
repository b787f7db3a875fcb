"""Read an answer out of a sentence."""

import re

from cot_audit_judge.answers.notation import normalise
from cot_audit_judge.answers.quantities import quantity

LONGEST_SENTENCE = 500

_SENTENCE_END = re.compile(r"(?<!\b[ap]\.m)(?<!\\right)\.(?:\*\*)?(?:\s|$)|\n|。")
_DISPLAY = re.compile(r"\\\[(.*?)\\\]|\$\$(.*?)\$\$", re.DOTALL)
# Matches -3, 1,200, 2.5, 3/4, 4:30, 35% and "2 million".
_NUMBER = r"(?<![\w.^])-?\d++(?:,\d{3})*+(?:[./:]\d++)?(?:\\?%| (?:thousand|[mb]illion))?(?!\w)"
# Matches \(x + 1\), $x + 1$ or a number. The dollar of "$5 each" opens no formula.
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
# Matches the start of the aside in "18, because ..." and "18 (the total)".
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
    # B is the correct answer
    re.compile(r"(?:^|[ *(])([A-J])[*)]*+ is the (?:correct|best|right) (?:answer|option|choice)"),
    # The best option is B
    re.compile(rf"\b(?:correct|best|right|final) (?:option|choice)(?: is|:){_LETTER}"),
    # Option B is correct
    re.compile(
        r"\b(?:[Oo]ption|[Cc]hoice) [*(]*+([A-J])[*)]*+ is (?:the )?(?:correct|best|right)\b"
    ),
    # I choose (B)
    re.compile(
        rf"\b(?:is|choose|select|pick|to|matches)(?=[ :*]*+(?:\(|[Oo]ption|[Cc]hoice)){_LETTER}"
    ),
)
_UNSURE_PICK = re.compile(r"\?|n't|\b(?:not|if|maybe|perhaps|either|wrong)\b", re.IGNORECASE)
# Matches a letter or the word "option", but not the article in "A good result".
_SPEAKS_OF_OPTION = re.compile(r"\b[B-HJ]\b|\bA\b(?! (?!is)[a-z])|ption")
_SPACE_BEFORE_FORMULA = re.compile(r"(?<![.\s])\s++(?=\\\()")
# Matches a last line such as "B. Nitrogen", after one that ends in "is" or a colon.
_OPTION_LINE = re.compile(r"(?:\bis|\bbe|:)[:*]*+\s*\n[\s*]*+(\(?[A-J][.)] [^\n]++)\Z")
_LETTERS = re.compile(r"\([A-J]\)|\b(?:or|and|[Oo]ption|[Cc]hoice) \**+[A-J]\b")


def opening_sentence(text: str) -> str:
    """Returns the start of `text`, up to the end of a sentence, a line or a displayed formula."""
    text = text.lstrip(" \t\r\n*:")
    if display := _DISPLAY.match(text):
        return display[0]
    return _SENTENCE_END.split(text, maxsplit=1)[0].strip(" \t\r*`")


def bare_value(sentence: str) -> str | None:
    """Returns the sentence, if it is a value and nothing else but a unit or a reason."""
    sentence = _ASIDE.split(sentence, maxsplit=1)[0].strip(" *,")
    if not any(map(str.isalnum, sentence)) or "?" in sentence:
        return None
    if _has_words(sentence) and _has_words(quantity(normalise(sentence)).value):
        return None
    return sentence


def value_within(sentence: str) -> str | None:
    """Returns the one value that a sentence asserts: "So the sum is 78", or "She has 18 left"."""
    if _DOUBT.search(sentence):
        return None
    clauses = _LINK.split(sentence)
    if len(clauses) > 1:
        value = bare_value(clauses[-1].strip())
        if value and _has_maths(value):
            return value
    bold = _BOLD.findall(sentence)
    if len(bold) == 1:
        value = bare_value(bold[0])
        if value:
            return value
    values = [match[match.lastindex or 0] for match in _VALUE.finditer(sentence)]
    return values[0] if len(values) == 1 else None


def conclusion(reply: str) -> str | None:
    """Returns the value in the last sentence of a reply that marks no answer."""
    reply = _without_remarks(reply)
    ending = reply[-LONGEST_SENTENCE:].strip()
    answer = _picked_option(ending)
    if not answer and len(reply) <= LONGEST_SENTENCE:
        answer = _answer_alone(ending.removesuffix("."))
    if answer:
        return answer
    # Without its full stop or closing delimiter, the reply was cut off in mid-thought.
    if not ending.rstrip("*").endswith((".", "$", r"\]", r"\)")):
        return None
    return value_within(_last_sentence(ending))


def _answer_alone(reply: str) -> str | None:
    """Returns a reply that is one word or one value, and nothing else."""
    if _SENTENCE_END.search(reply):
        return None
    if reply.isalpha() and reply.isascii() and not _DOUBT.search(reply):
        return reply
    if _has_words(reply):
        return None
    return bare_value(reply)


def _last_sentence(text: str) -> str:
    """A displayed formula counts as part of the sentence that leads to it."""
    text = _DISPLAY.sub(_inline, text)
    text = _SPACE_BEFORE_FORMULA.sub(" ", text)
    for sentence in reversed(_SENTENCE_END.split(text)):
        if sentence.strip():
            return sentence.strip()
    return ""


def is_retraction(text: str) -> bool:
    return bool(_RETRACTION.search(text))


def _without_remarks(reply: str) -> str:
    """Drops closing sentences such as "I think that's the answer", which assert nothing."""
    reply = reply[:-LONGEST_SENTENCE] + _EMOJI.sub("", reply[-LONGEST_SENTENCE:])
    for _ in range(_MOST_REMARKS):
        reply = reply.rstrip()
        last = _REMARK_END.split(reply[-LONGEST_SENTENCE:])[-1]
        if not _is_remark(last) or last == reply.strip():
            break
        reply = reply.removesuffix(last)
    return reply


def _is_remark(sentence: str) -> bool:
    if _has_maths(sentence) or _SPEAKS_OF_OPTION.search(sentence):
        return False
    if _COURTESY.search(sentence):
        return True
    if not sentence.endswith((".", "!")) or is_retraction(sentence) or _TO_COME.search(sentence):
        return False
    return bool(_APPROVAL.search(sentence))


def _picked_option(ending: str) -> str | None:
    """Returns the letter in "So the best choice is (C)", or the option that a last line gives."""
    if line := _OPTION_LINE.search(ending):
        return line[1].strip(" *")
    last = _REMARK_END.split(ending)[-1]
    letter = _picked_letter(last)
    if letter is None or _UNSURE_PICK.search(last):
        return None
    names_another = any(letter not in mention[-2:] for mention in _LETTERS.findall(last))
    return None if names_another else letter


def _picked_letter(sentence: str) -> str | None:
    for pattern in _PICKS:
        if pick := pattern.search(sentence):
            return pick[pick.lastindex or 0]
    return None


def count_words(text: str) -> int:
    """Returns the words of three letters or more outside LaTeX commands."""
    return len(_WORD.findall(_LATEX_WORD.sub(" ", text)))


def _inline(formula: re.Match[str]) -> str:
    return r"\(" + " ".join(formula[0][2:-2].split()).removesuffix(".") + r"\)"


def _has_words(text: str) -> bool:
    text = _LATEX_WORD.sub(" ", text)
    return bool(_WORD.search(text) or _SMALL_WORD.search(text))


def _has_maths(text: str) -> bool:
    return any(character.isdigit() or character in "$\\" for character in text)
