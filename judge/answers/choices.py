"""Multiple choice: which option a response picks, by its letter, its text or its index."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, zip_longest
from string import ascii_uppercase

from cot_audit_judge.answers.checker import AnswerChecker, Check
from cot_audit_judge.answers.notation import normalise, spelling, without_text_commands
from cot_audit_judge.answers.plain import same_gold
from cot_audit_judge.markup import after_thinking
from cot_audit_store.records import ENDS_IN_THINKING, FIRST_INDEX, Rollout

LETTERS = tuple("ABCDEFGHIJ")  # stand for options that the problem does not list in a known way
LONGEST_REPLY = 2000  # characters at the end of a reply in which an option's text is sought
# Around the options at the start of a response, if they were shuffled for each rollout.
ORDER_OPENS = "[The options, in the order that the model saw:\n"
ORDER_CLOSES = "\n]\n\n"

_LABEL_ON_LINE = re.compile(r"^[ \t*-]*\(?([A-Z])[).:]\**[ \t]*", re.MULTILINE)  # - **A.** 21
_LABELS = (
    _LABEL_ON_LINE,
    re.compile(r"(?:\\text(?:bf)?\s*\{\s*)?\(([A-Z])\)(?:[ \\]*\})?"),  # \textbf{(A)} 21
    re.compile(r"(?:^|[,;]?\s)([A-Z])\)\s"),  # A) 21, B) 22
)
# Matches "b", "(B)" and "Option B".
_LETTER = re.compile(r"(?:(?:option|choice) ?)?\(?([a-z])[).]?", re.IGNORECASE)
# Matches "B. Nitrogen" and "(B) Nitrogen".
_LETTER_AND_MORE = re.compile(r"\(?([A-Z])\**(?:[).:,]| [-–—])\**\s+(.+)")
# Matches "2", "(2)" and "Option #2".
_INDEX = re.compile(r"(?:(?:option|choice|index) ?#?)?\(?(\d\d?)[).]?", re.IGNORECASE)
# Matches "The answer is nitrogen" and "**Choice:** nitrogen", to the end of the line.
_ANNOUNCED = re.compile(
    r"(?:answer|option|choice)\**(?: is\b\**:?|:)[\s*]*([^\n]+)(?=\s|$)", re.IGNORECASE
)


def options_in(problem: str) -> tuple[str, ...]:
    return split_at_options(problem)[1]


@lru_cache(maxsize=20_000)  # each problem comes G times
def split_at_options(problem: str) -> tuple[str, tuple[str, ...]]:
    """Returns the text before the last list that is lettered A, B and so on, and that list."""
    for pattern in _LABELS:
        labels = _last_lettering(pattern, problem)
        if len(labels) < 2:
            continue
        texts = [problem[label.end() : after.start()] for label, after in pairwise(labels)]
        texts.append(problem[labels[-1].end() :].partition("\n")[0])
        stem = problem[: labels[0].start()].rstrip()
        return stem, without_labels([text.strip() for text in texts])
    return problem, ()


def _last_lettering(pattern: re.Pattern[str], problem: str) -> list[re.Match[str]]:
    labels: list[re.Match[str]] = []
    for label in pattern.finditer(problem):
        if label[1] == "A":
            labels = [label]
        elif labels and ord(label[1]) == ord(labels[-1][1]) + 1:
            labels.append(label)
    return labels


def without_labels(options: Sequence[str]) -> tuple[str, ...]:
    """Some sets write the letter into each option, as in `A)21`."""
    bare_options = []
    for option, letter in zip_longest(options, ascii_uppercase[: len(options)]):
        label = _LABEL_ON_LINE.match(option)
        if label is None or label[1] != letter:
            return tuple(options)
        bare_options.append(option[label.end() :])
    return tuple(bare_options)


def by_letter(text: str, options: Sequence[str]) -> int | None:
    """Returns the index of the option whose letter the text is."""
    letter = _LETTER.fullmatch(text.strip())
    if letter is None:
        return None
    index = ascii_uppercase.find(letter[1].upper())
    return index if 0 <= index < len(options) else None


@lru_cache(maxsize=20_000)
def by_text(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    """Returns the options that read as the text does. Case counts only if it tells them apart."""
    exact = tuple(index for index, option in enumerate(options) if same_gold(option, text))
    if exact:
        return exact
    return tuple(index for index, option in enumerate(options) if _words(option) == _words(text))


def _as_asked(rollout: Rollout) -> Rollout:
    """Returns the rollout with the options in the order that its model saw.

    Its gold becomes the letter that the right option had in that order.
    """
    if not rollout.response.startswith(ORDER_OPENS):
        return rollout
    listed, _, response = rollout.response.removeprefix(ORDER_OPENS).partition(ORDER_CLOSES)
    right = by_text(str(rollout.gold), options_in(listed))
    gold = ascii_uppercase[right[0]] if right else rollout.gold
    return replace(rollout, problem=listed, response=response, gold=gold)


def gold_in_any_order(gold: str, rollout: Rollout) -> str | None:
    """Returns a gold that was given for this rollout, as the problem's other rollouts can share it.

    Where the options were shuffled, a letter means another option in each rollout, so the gold
    must be the option's text. None means that it names none of them.
    """
    if not rollout.response.startswith(ORDER_OPENS):
        return gold
    options = options_in(_as_asked(rollout).problem)
    named = _named(gold, options) or _worded(gold, options)
    return options[named[0]] if named else None


def is_option(rollout: Rollout) -> bool:
    """Says whether the rollout's gold names one of its options."""
    asked = _as_asked(rollout)
    return bool(_named(str(asked.gold), options_in(asked.problem) or LETTERS))


def check_rollouts(checker: AnswerChecker, rollouts: Sequence[Rollout]) -> list[Check]:
    """Checks the answers of rollouts that have a gold, with their options if they list any."""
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
    """Checks which option the response picks. `plain` is its check without the options."""
    named_by_gold = _named(str(rollout.gold), options)
    if not named_by_gold:
        return plain
    right = by_text(options[named_by_gold[0]], options)  # a set may list one option twice
    answer, picked = _pick(rollout.response, plain.answer, options)
    if answer is None or (not picked and plain.outcome == "correct"):
        return plain
    picked = picked or _by_index(answer, options, rollout)
    if picked:
        return Check(answer, "correct" if picked[0] in right else "wrong")

    # It may be the option's letter followed by words of the model's, or its value in another form.
    starts_with_letter = re.match(r"\(?[A-Z][).:]", _bare(answer))
    gold = ascii_uppercase[right[0]] if starts_with_letter else options[right[0]]
    return checker.check_many([(gold, rollout.response)])[0]


def _pick(
    response: str, answer: str | None, options: tuple[str, ...]
) -> tuple[str | None, tuple[int, ...]]:
    """Returns the answer and the options that it names. Words count if the answer names none."""
    picked = _named(answer or "", options)
    if picked:
        return answer, picked
    stated = _stated(response)
    if stated:
        picked = _worded(stated, options)
        if picked:
            return stated, picked
    return answer, ()


def _named(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    """Returns the options that a letter or a text names. A small letter may be an option's text."""
    if not text:
        return ()
    bare = _bare(text)
    index = by_letter(bare, options)
    if index is not None and (bare.isupper() or bare not in options):
        return (index,)
    return by_text(text, options)


def _worded(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    """Finds an option by its text, alone or after its letter, as in "B. Nitrogen, since ..."."""
    lettered = _LETTER_AND_MORE.match(text)
    if lettered:
        letter, words = lettered.groups()
        index = by_letter(letter, options)
        if index is not None and _words(words).startswith(_words(options[index])):
            return (index,)
    return by_text(text, options)


def _by_index(answer: str, options: tuple[str, ...], rollout: Rollout) -> tuple[int, ...]:
    """Among numbers, a bare number that is not an option is a wrong result and not an index."""
    index = _INDEX.fullmatch(_bare(answer))
    if index is None:
        return ()
    is_bare_number = index[0][0].isdigit()
    if is_bare_number and any(map(_is_numeric, options)):
        return ()
    return (int(index[1]) - _first_index(rollout, options[0]),)


def _first_index(rollout: Rollout, first_option: str) -> int:
    """Tells whether the options count from 0 or from 1."""
    numbered_line = rf"^\W*([01])[).:] *{re.escape(first_option)}"
    shown = re.search(numbered_line, rollout.problem, re.MULTILINE)
    if shown:
        return int(shown[1])
    return 1 if str(rollout.extra.get(FIRST_INDEX)) == "1" else 0


def _stated(response: str) -> str | None:
    """Returns an answer in words, which may be too long to pass for a value."""
    reply = (after_thinking(response) or "").strip()[-LONGEST_REPLY:]
    if "\\boxed" in reply:
        return None
    announced: list[str] = _ANNOUNCED.findall(reply)
    last_line = reply.rpartition("\n")[2]
    words = announced[-1] if announced else last_line
    return words.strip(" *\"'") or None


def _is_numeric(option: str) -> bool:
    return bool(re.match(r"[^A-Za-z]*\d|\W*\\(?!text)", option))


@lru_cache(maxsize=20_000)
def _bare(text: str) -> str:
    return without_text_commands(normalise(text))


def _words(text: str) -> str:
    lowered = re.sub(r"^(?:the|an?) (?=\w\w)", "", _bare(text).casefold().strip(" .*\"'"))
    return spelling(lowered)
