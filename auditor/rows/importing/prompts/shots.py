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
FEWEST_WORDS = 5


def stands_alone(question: str) -> bool:
    """Whether a last question can be read without what came before it."""
    substantial = len(question.split()) >= FEWEST_WORDS or re.search(
        r"\d ?[-+*/^=] ?\d|\$", question
    )
    return bool(substantial) and not _REFERS_BACK.search(question)


def without_labels_and_shots(text: str) -> str:
    cue = _CUE.search(text, max(0, len(text) - 40))
    body, first = text[: cue.start()] if cue else text, _FIRST.match(text)
    if first is None:
        return text if _REPLY_LINE.search(body) else body
    *shots, last = body[first.end() :].split(f"\n{first[0]}")
    if not shots:
        return text if _REPLY_LINE.search(last) else last
    answered = all(_REPLY_LINE.search(shot) for shot in shots)
    return (
        last if cue and answered and not _REPLY_LINE.search(last) and stands_alone(last) else text
    )
