"""Sentences before or after a problem that only say how to reply.

Such a sentence holds a telling phrase and no word outside a short list. So one that asks anything
of the answer, as "Put your answer as a common fraction in \\boxed{}" does, is part of the problem.
"""

import re

_WORDS = """a about above after ai alibaba an and answer answering are as asks assistant at be
before begin below between box boxed by can careful carefully clear clearly cloud completes
conversation correct created describes detail detailed efficiently enclose enclosed end entire
ensure expert explain expression final finally first follow following for form format give given
harmless helpful here hope how i i.e in inside instruction into is it its just last let let's line
make math mathematical mathematician mathematics maths me mind must need now number of on only or
out output own place please present problem process provide provides put qwen question quotes reason
reasoning remember reply request respectively respond response return should show solution solve
solves solving step steps sure tags task that the then therefore think thinking thinks this through
to us use user using where with within without work wrap write you your appropriately content
command do latex mark not"""
_VOCABULARY = frozenset(_WORDS.split())
_PLACEHOLDER = re.compile(
    r"\$?\\{0,2}boxed ?\{+[ .]*(?:<?(?:your |final )*answer(?: here)?>?)?\}+\$?"
    r"|\\{1,2}boxed\b(?! ?\{)|\$(?:answer|letter)\b|</?(?:think|answer)>|\"?#{4}\"?",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[A-Za-z\s.,:;!?'\"`()*\[\]-]*")
_WORD = re.compile(r"i\.e|[a-z]+(?:'s)?")
_TELLING = re.compile(
    r"step[- ]by[- ]step|(?:answer|final response|your solution).*(?:boxed|####)|boxed.*answer"
    r"|</?think>|</?answer>|\$answer"
    r"|without quotes|(?:last|final|own) line|your (?:reasoning|work|response)\b|final answer is:"
    r"|(?:solve|answer) (?:the following|this|the given) (?:math\w* )?(?:problem|question)"
    r"|(?:problem|question) below|^(?:please )?think (?:carefully|first)|^you are (?:an? |qwen)"
    r"|user and assistant|the assistant|describes a task|completes the request",
    re.DOTALL,
)
_SENTENCE_END = re.compile(r"(?<!i\.e)[.!?:][\"']?(?=\s)|(?<=</answer>)\s*(?=\n)|\n")
_SENTENCE_START = re.compile(r"(?<!i\.e)[.!?]\s+|\n\s*")
_OPENER = re.compile(r"(?<![A-Za-z\\])(?:Please|Let's|Let’s|Think|Put|Remember|Reason|Output)\b")
_CHINESE = re.compile(r"请(?:逐步|一步一步地?|通过逐步)推理[^\d\n$=]{0,30}\\boxed\{\}[中内]?。?")
_SWITCH = re.compile(r"\s/(?:no_)?think$")
LONGEST = 400  # characters in one such sentence


def is_instruction(sentence: str) -> bool:
    lowered = sentence.strip().lower().replace("’", "'")
    if not _TELLING.search(lowered):
        return False
    words = _PLACEHOLDER.sub(" ", lowered)
    return bool(_PLAIN.fullmatch(words)) and _VOCABULARY.issuperset(_WORD.findall(words))


def without_instructions(text: str) -> str:
    """Takes such sentences off both ends. The result is empty if the text is nothing else."""
    while text:
        shorter = _without_last(_without_first(text)).strip()
        if shorter == text:
            break
        text = shorter
    return text


def _without_first(text: str) -> str:
    chinese = _CHINESE.match(text)
    if chinese:
        return text[chinese.end() :]
    for end in _SENTENCE_END.finditer(text, 0, LONGEST):
        if is_instruction(text[: end.end()]):
            return text[end.end() :]
        if end[0][:1] != ":":
            break
    return text


def _without_last(text: str) -> str:
    window = max(0, len(text) - LONGEST)
    for pattern in (_CHINESE, _SWITCH):
        match = pattern.search(text, window)
        if match and match.end() == len(text):
            return text[: match.start()]
    starts = [gap.end() for gap in _SENTENCE_START.finditer(text, window)]
    start = starts[-1] if starts else window
    is_whole_sentence = bool(starts) or window == 0
    if is_whole_sentence and is_instruction(text[start:]):
        return text[:start]
    # Harnesses also append to a problem that ends in a formula, with no full stop.
    for opener in _OPENER.finditer(text, start):
        if is_instruction(text[opener.start() :]):
            return text[: opener.start()]
    return text
