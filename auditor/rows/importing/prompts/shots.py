"""Labels such as `Question:` and `Answer:`, and the worked examples of a few-shot prompt."""

import re

_ASKS = r"(?:Question|Problem|Q|User|Human|Instruction)"
_REPLIES = r"(?:Answer|Solution|My solution|A(?!:.*\n+B:)|Assistant|Response)"


def _label(words: str) -> str:
    return rf"(?:(?:#{{1,4}} ?|\*\*)?{words} ?:(?:\*\*)?|#{{1,4}} ?{words}(?=\s*\n|$))"


_FIRST = re.compile(_label(_ASKS))
_REPLY_LINE = re.compile(rf"\n{_label(_REPLIES)}")
_CUE = re.compile(rf"(?:\n *{_label(_REPLIES)}|\sAssistant:)\s*(?:<think>)?$")
_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|so|now|then|next|also|hence|what if|what about|how about|why|are you"
    r"|that|your|try|check|continue|(?:part )?\(?[b-h2-9]\))(?!\w)"
    r"|\b(?:previous|preceding|earlier|last|same|above|that)"
    r" (?:problem|question|answer|result|part)"
    r"|\b(?:problem|question|passage|text|result|the) above\b|\bthe (?:result|passage)\b[ ,.?]*$"
    r"|\b(?:to|from|by|of|use|using|multiply|divide|double) (?:it|that|this|the result|your answer)"
    r"(?= by\b| to\b|[.,?]|$)|\binstead\W*$",
    re.IGNORECASE,
)
_FORMULA = re.compile(r"\d ?[-+*/^=] ?\d|\$")
_END = 40  # the characters in which to look for a cue, such as a last "Answer:"
FEWEST_WORDS = 5


def stands_alone(question: str) -> bool:
    """Says whether a last question can be read without what came before it."""
    is_substantial = len(question.split()) >= FEWEST_WORDS or _FORMULA.search(question)
    return bool(is_substantial) and not _REFERS_BACK.search(question)


def without_labels_and_shots(text: str) -> str:
    """Returns the last question alone, or the whole text if it may need the rest."""
    cue = _CUE.search(text, max(0, len(text) - _END))
    body = text[: cue.start()] if cue else text
    label = _FIRST.match(text)
    shots: list[str] = []
    question = body
    if label:
        *shots, question = body[label.end() :].split(f"\n{label[0]}")
    if _REPLY_LINE.search(question):
        return text
    if not shots:
        return question
    are_answered = all(_REPLY_LINE.search(shot) for shot in shots)
    if cue and are_answered and stands_alone(question):
        return question
    return text
