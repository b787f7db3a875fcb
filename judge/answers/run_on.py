"""Find where a response stops answering its own problem. Base models go on to invent others."""

import re

_END_TOKEN = re.compile(
    r"<(?:\|(?:endoftext|end_of_text|eot_id|return|im_end(?!\|>\s*+<\|im_start\|>(?:tool|user\s++<tool)))\|"
    r"|/s|eos|end_of_turn|｜end▁of▁sentence｜|｜User｜)>"
)
_HEADING = re.compile(
    r"(?:\n|(?<=[.$}]) ?)[ \t#*\[]{0,8}+"
    r"(?:(?:New|Next|Another|Practice|Follow-up) )?"
    r"(?:(?P<speaker>Human|User|USER)|[Qq]uestion|[Pp]roblem|QUESTION|PROBLEM|Exercise|Example|Task|Q)"
    r" ?#?(?:\d{1,4}[.)]|\d{0,4}\*{0,2}(?:[:\]]|[ \t]{0,4}\n))"
)
_ASKS = re.compile(
    r"\?|\b(?:find|compute|calculate|evaluate|solve|determine|simplify|what|how many)\b"
    r"|\n[ #*]{0,8}(?:solution|assistant)\b",
    re.IGNORECASE,
)
_QUESTION_LENGTH = 600


def before_end_token(response: str) -> str:
    end = _END_TOKEN.search(response)
    return response[: end.start()] if end else response


def next_question(text: str, start: int) -> int:
    """Where the first new question after `start` begins; the end of the text if there is none."""
    searched = start
    for heading in _HEADING.finditer(text, start):
        # "Problem: I counted 12 twice" asks nothing, and goes on with the same solution.
        window = max(heading.end(), searched), heading.end() + _QUESTION_LENGTH
        if heading["speaker"] or _ASKS.search(text, *window):
            return heading.start()
        searched = window[1] - 20
    return len(text)
