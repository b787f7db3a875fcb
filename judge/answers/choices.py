"""Multiple choice: which option a response picks, by its letter, its text or its index."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase

from cot_audit_judge.answers.checker import AnswerChecker, Check
from cot_audit_judge.answers.notation import normalise, spelling, without_text_commands
from cot_audit_judge.answers.plain import same_gold
from cot_audit_judge.markup import after_thinking
from cot_audit_store.records import ENDS_IN_THINKING, FIRST_INDEX, Rollout

LETTERS = tuple("ABCDEFGHIJ")  # stand for options that the problem does not list in a known way
LONGEST_REPLY = 2000  # characters at the end of a reply in which an option's text is sought
# Around the options at the start of a response, if they were shuffled for each rollout.
ORDER_OPENS, ORDER_CLOSES = "[The options, in the order that the model saw:\n", "\n]\n\n"

_LABELS = (
    re.compile(r"^[ \t*-]*\(?([A-Z])[).:]\**[ \t]*", re.MULTILINE),
    re.compile(r"(?:\\text(?:bf)?\s*\{\s*)?\(([A-Z])\)(?:[ \\]*\})?"),
    re.compile(r"(?:^|[,;]?\s)([A-Z])\)\s"),
)
_LETTER = re.compile(r"(?:(?:option|choice) ?)?\(?([a-z])[).]?", re.IGNORECASE)
_LETTER_AND_MORE = re.compile(r"\(?([A-Z])\**(?:[).:,]| [-–—])\**\s+(.+)")
_INDEX = re.compile(r"(?:(?:option|choice|index) ?#?)?\(?(\d\d?)[).]?", re.IGNORECASE)
_ANNOUNCED = re.compile(
    r"(?:answer|option|choice)\**(?: is\b\**:?|:)[\s*]*([^\n]+)(?=\s|$)", re.IGNORECASE
)


def options_in(problem: str) -> tuple[str, ...]:
    return split_at_options(problem)[1]


@lru_cache(maxsize=20_000)  # each problem comes G times
def split_at_options(problem: str) -> tuple[str, tuple[str, ...]]:
    """The last list in the text that is lettered A, B and so on, and what comes before it."""
    for pattern in _LABELS:
        marks: list[re.Match[str]] = []
        for mark in pattern.finditer(problem):
            if mark[1] == "A":
                marks = [mark]
            elif marks and ord(mark[1]) == ord(marks[-1][1]) + 1:
                marks.append(mark)
        if len(marks) > 1:
            ends = [mark.start() for mark in marks[1:]]
            texts = [problem[mark.end() : end] for mark, end in zip(marks, ends, strict=False)]
            texts.append(problem[marks[-1].end() :].partition("\n")[0])
            stem = problem[: marks[0].start()].rstrip()
            return stem, without_labels([text.strip() for text in texts])
    return problem, ()


def without_labels(options: Sequence[str]) -> tuple[str, ...]:
    """Some sets write the letter into each option, as in `A)21`."""
    marks = [_LABELS[0].match(option) for option in options]
    if [mark and mark[1] for mark in marks] != list(ascii_uppercase[: len(options)]):
        return tuple(options)
    return tuple(_LABELS[0].sub("", option, count=1) for option in options)


def by_letter(text: str, options: Sequence[str]) -> int | None:
    letter = _LETTER.fullmatch(text.strip())
    index = ascii_uppercase.find(letter[1].upper()) if letter else -1
    return index if 0 <= index < len(options) else None


@lru_cache(maxsize=20_000)
def by_text(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    """The options that read as the text does. Case counts only where it tells them apart."""
    found = [n for n, option in enumerate(options) if same_gold(option, text)]
    return tuple(found or (n for n, option in enumerate(options) if _words(option) == _words(text)))


def _as_asked(rollout: Rollout) -> Rollout:
    """With the options in the order that its model saw, and the gold's letter among those."""
    if not rollout.response.startswith(ORDER_OPENS):
        return rollout
    listed, _, response = rollout.response.removeprefix(ORDER_OPENS).partition(ORDER_CLOSES)
    found = by_text(str(rollout.gold), options_in(listed))
    gold = ascii_uppercase[found[0]] if found else rollout.gold
    return replace(rollout, problem=listed, response=response, gold=gold)


def gold_in_any_order(gold: str, rollout: Rollout) -> str | None:
    """A gold that was given for this rollout, as the problem's other rollouts can share it.

    Where the options were shuffled, a letter means another option in each rollout, so the gold
    must be the option's text. None means that it names none of them.
    """
    if not rollout.response.startswith(ORDER_OPENS):
        return gold
    options = options_in(_as_asked(rollout).problem)
    named = _named(gold, options) or _worded(gold, options)
    return options[named[0]] if named else None


def is_option(rollout: Rollout) -> bool:
    """Whether its gold names one."""
    asked = _as_asked(rollout)
    return bool(_named(str(asked.gold), options_in(asked.problem) or LETTERS))


def check_rollouts(checker: AnswerChecker, rollouts: Sequence[Rollout]) -> list[Check]:
    """The answer check of rollouts that have a gold, with their options if they list any."""
    asked = list(map(_as_asked, rollouts))
    checks = checker.check_many([(str(rollout.gold), rollout.response) for rollout in asked])
    return [
        _with_options(rollout, check, checker) for rollout, check in zip(asked, checks, strict=True)
    ]


def _with_options(rollout: Rollout, plain: Check, checker: AnswerChecker) -> Check:
    if rollout.extra.get(ENDS_IN_THINKING):
        return Check(None, "no answer")
    options = options_in(rollout.problem)
    if not options and rollout.task == "choice":
        options = LETTERS
    return _among(options, rollout, plain, checker) if options else plain


def _among(
    options: tuple[str, ...], rollout: Rollout, plain: Check, checker: AnswerChecker
) -> Check:
    right = _named(str(rollout.gold), options)
    if not right:
        return plain
    right = by_text(options[right[0]], options)  # a set may list one option twice
    answer, picked = plain.answer, _named(plain.answer or "", options)
    if not picked and (stated := _stated(rollout.response)) and (found := _worded(stated, options)):
        answer, picked = stated, found
    if answer is None or (not picked and plain.outcome == "correct"):
        return plain
    if picked := picked or _by_index(answer, options, rollout):
        return Check(answer, "correct" if picked[0] in right else "wrong")
    # Perhaps the option's value in another form, or its letter followed by words of the model's.
    golds = (ascii_uppercase[right[0]], options[right[0]])
    by_label, by_value = checker.check_many([(gold, rollout.response) for gold in golds])
    names_letter = re.match(r"\(?[A-Z][).:]", _bare(answer))
    return by_label if names_letter else by_value


def _named(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    index = by_letter(_bare(text), options)
    if index is not None and (_bare(text).isupper() or _bare(text) not in options):
        return (index,)
    return by_text(text, options) if text else ()


def _worded(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    """By an option's text, alone or after its letter, as in "B. Nitrogen, since ..."."""
    found = _LETTER_AND_MORE.match(text)
    index = by_letter(found[1], options) if found else None
    if found and index is not None and _words(found[2]).startswith(_words(options[index])):
        return (index,)
    return by_text(text, options)


def _by_index(answer: str, options: tuple[str, ...], rollout: Rollout) -> tuple[int, ...]:
    """Among numbers, a bare number that is not an option is a wrong result and not an index."""
    found = _INDEX.fullmatch(_bare(answer))
    if not found or (found[0][0].isdigit() and any(map(_is_numeric, options))):
        return ()
    shown = re.search(rf"^\W*([01])[).:] *{re.escape(options[0])}", rollout.problem, re.MULTILINE)
    first = int(shown[1]) if shown else int(str(rollout.extra.get(FIRST_INDEX)) == "1")
    return (int(found[1]) - first,)


def _stated(response: str) -> str | None:
    """An answer in words, which may be too long to pass for a value."""
    reply = (after_thinking(response) or "").strip()[-LONGEST_REPLY:]
    if "\\boxed" in reply:
        return None
    announced = _ANNOUNCED.findall(reply)
    return str(announced[-1] if announced else reply.rpartition("\n")[2]).strip(" *\"'") or None


def _is_numeric(option: str) -> bool:
    return bool(re.match(r"[^A-Za-z]*\d|\W*\\(?!text)", option))


@lru_cache(maxsize=20_000)
def _bare(text: str) -> str:
    return without_text_commands(normalise(text))


def _words(text: str) -> str:
    lowered = re.sub(r"^(?:the|an?) (?=\w\w)", "", _bare(text).casefold().strip(" .*\"'"))
    return spelling(lowered)
