"""Answers given in JSON, in tags or in another language, rewritten as the rest expects them."""

import re
from collections.abc import Callable

from cot_audit_judge.answers.prose import LONGEST_SENTENCE, count_words

_TEXT = r'"(?:[^"\\]|\\.)*+"' + r"|'(?:[^'\\]|\\.)*+'"
_SCALAR = rf"{_TEXT}|-?\d[\d./eE+-]*+|[Tt]rue|[Ff]alse"
_LIST = rf"\[(?:\s*+(?:{_SCALAR}),?)++\s*+\]"
# Matches "answer", "final_answer" and 'Correct Option', with their quotes.
_KEY = r"""["'](?i:(?:(?:final|correct|my|selected)[_ ]?)?(?:answer|choice|option|result))["']"""
_COLON = r"\s*+:\s*+"
_VALUE = rf"(?:{_SCALAR}|{_LIST}|null)"
# The fields after the answer go with it, since their reasoning may hold a draft.
_JSON_ANSWER = re.compile(
    rf"(?P<key>{_KEY}){_COLON}(?:\{{\s*+.value.{_COLON})?(?P<value>{_SCALAR}|{_LIST})"
    rf"(?:\s*+,\s*+(?!{_KEY})(?:{_TEXT}){_COLON}{_VALUE})*+(?=\s*+[,}}]|(?<=\")\s*+\Z)",
    re.DOTALL,
)
_PROGRAM = re.compile(r"```(?!json)[a-z]++\n(?:[^`]|`(?!``))*+(?:```)?")
# Models rarely double LaTeX's backslashes, so a JSON parser would read \frac as a form feed.
_ESCAPE = re.compile(r"""\\(?:([\\"'/])|u([0-9a-fA-F]{4})|n(?![a-z]))""")
_ANSWER_TAG = re.compile(r"<(/?)(?:final[_ -]?answer|solution|result|output)>", re.IGNORECASE)
_SPECIAL_TOKEN = re.compile(
    r"<\|(?:open|close)\|>\w++<\|sep\|>|<\|(?!\w+_of_box)\w++\|>"
    r"|</?response>|\[END FINAL RESPONSE\]"
)
# Matches "Antwort:", "respuesta final es", "答えは" and "故选".
_ANSWER_IN_OTHER_LANGUAGES = re.compile(
    r"(?:antwort|antwoord|respuesta|resposta|risposta|réponse|ответ|відповідь|odpowiedź|cevap"
    r"|jawaban(?:nya)?|jibu|đáp án|答え|解答|정답|답|उत्तर|উত্তর|คำตอบ|الإجابة|الجواب)"
    r"(?: (?:final[e]?|correct[ae]|correta|corretta))?[ *]{0,3}"
    r"(?:[:：]|[は은는]|คือ|(?:ist|lautet|is|es|é|è|est|adalah|ni|là|to|هي|هو)\b:?(?: la\b)?)"
    r"|(?:故|应|所以|因此)选择?|选项[是为][:：]?",
    re.IGNORECASE,
)
_ASCII_STEMS = ("antwo", "sposta", "spuesta", "cevap", "jawab", "jibu")
_COPULA = re.compile(r"です|である|입니다|이다")  # which follows the value


def unwrapped(reply: str, answer_in: Callable[[str], str | None]) -> str:
    """`answer_in` finds the answer in a JSON value that is more than the answer."""
    if '"' in reply or "':" in reply:
        reply = _with_json_boxed(reply, answer_in)
    if "<" in reply or reply.rstrip().endswith("]"):
        reply = _ANSWER_TAG.sub(r"<\1answer>", _SPECIAL_TOKEN.sub("\n", reply))
    return reply


def in_english(reply: str) -> str:
    """Puts `Answer:` in place of another language's words for it, near the end."""
    start = reply[:-LONGEST_SENTENCE]
    ending = reply[-LONGEST_SENTENCE:]
    if ending.isascii() and not any(stem in ending.lower() for stem in _ASCII_STEMS):
        return reply  # most are English, and the pattern is slow
    english, replacements = _ANSWER_IN_OTHER_LANGUAGES.subn("\nAnswer: ", ending)
    if not replacements:
        return reply
    return start + _COPULA.sub("", english)


def _with_json_boxed(reply: str, answer_in: Callable[[str], str | None]) -> str:
    fields = _answer_fields(reply)
    if len(fields) > 2:
        fields = [fields[0], fields[-1]]  # the first counts too, in case the reply runs on
    for field in reversed(fields):
        reply = reply[: field.start()] + _boxed(field["value"], answer_in) + reply[field.end() :]
    return reply


def _answer_fields(reply: str) -> list[re.Match[str]]:
    """Returns the JSON fields that give the reply's own answer."""
    outside_programs = _PROGRAM.sub(lambda block: " " * len(block[0]), reply)
    fields = list(_JSON_ANSWER.finditer(outside_programs))
    # Steps may have answers of their own, so a final one comes first.
    final = [field for field in fields if "final" in field["key"].lower()]
    if final:
        return final
    answers = [field for field in fields if "result" not in field["key"].lower()]
    if answers:
        return answers
    # A result may be a tool's output, so it counts only if it ends a reply that has no box.
    if not fields or "boxed" in reply:
        return []
    rest = reply[fields[-1].end() :].strip("}` \n")
    return [] if rest else [fields[-1]]


def _boxed(value: str, answer_in: Callable[[str], str | None]) -> str:
    if value.startswith("["):
        value = ", ".join(map(_unquoted, re.findall(_SCALAR, value)))
    else:
        value = _unquoted(value)
    if "boxed" in value or count_words(value) > 1:
        value = answer_in(f"Answer: {value}") or answer_in(value) or value
    return f"\n\\boxed{{{value}}}\n"


def _unquoted(value: str) -> str:
    if value[0] not in "\"'":
        return value
    text = _ESCAPE.sub(_unescaped, value[1:-1])
    return text.encode(errors="replace").decode()


def _unescaped(escape: re.Match[str]) -> str:
    character, code = escape.groups()
    if character:
        return character
    if code:
        return chr(int(code, 16))
    return "\n"
