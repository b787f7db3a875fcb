"""Multiple choice: which option a response picks, by its letter, its text or its index."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, zip_longest
from string import ascii_uppercase

from cot_audit_judge.answers.checker import AnswerChecker, Check
from cot_audit_judge.answers.extraction import answer_in, own_reply
from cot_audit_judge.answers.notation import normalise, spelling, without_text_commands
from cot_audit_judge.answers.plain import bare_words, choice_in, same_gold
from cot_audit_store.records import ENDS_IN_THINKING, FIRST_INDEX, UNDECIDED_CHECKS, Rollout

LETTERS = tuple("ABCDEFGHIJ")  # stand for options that the problem does not list in a known way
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
# Matches "2", "(2)" and "Option #2".
_INDEX = re.compile(r"(?:(?:option|choice|index) ?#?)?\(?(\d\d?)[).]?", re.IGNORECASE)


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
    named = _named(gold, options)
    return options[named[0]] if named else None


def is_option(rollout: Rollout) -> bool:
    """Says whether the rollout's gold names one of its options."""
    asked = _as_asked(rollout)
    return bool(_named(str(asked.gold), options_in(asked.problem) or LETTERS))


def check_rollouts(checker: AnswerChecker, rollouts: Sequence[Rollout]) -> list[Check]:
    """Checks the answers of rollouts that have a gold, with their options if they list any."""
    return [_check_rollout(checker, rollout) for rollout in rollouts]


def _check_rollout(checker: AnswerChecker, rollout: Rollout) -> Check:
    if rollout.extra.get(ENDS_IN_THINKING):
        return Check(None, "no answer")
    asked = _as_asked(rollout)
    [check] = checker.check_many([(str(asked.gold), asked.response)])
    options = options_in(asked.problem)
    if not options and rollout.task == "choice":
        options = LETTERS
    if options and check.outcome in ("undecided", "wrong"):
        check = _among(options, asked, check, checker)
    if check.outcome == "wrong" and _repeats_scale(str(check.answer), rollout.problem):
        check = replace(check, outcome="undecided")
    if asked is not rollout and check.outcome in UNDECIDED_CHECKS:
        # The same words may pick another option in a rollout that saw another order.
        return replace(check, answer=f"{ORDER_OPENS}{asked.problem}{ORDER_CLOSES}{check.answer}")
    return check


def _repeats_scale(answer: str, problem: str) -> bool:
    """Asked for a number in millions, a model writes "12 million" where the gold has 12."""
    return any(word in answer and word in problem for word in ("thousand", "million", "billion"))


def _among(
    options: tuple[str, ...], rollout: Rollout, plain: Check, checker: AnswerChecker
) -> Check:
    """Checks which option the response picks. `plain` is its check without the options."""
    named_by_gold = _named(str(rollout.gold), options)
    answer = answer_in(own_reply(rollout.response))
    if not named_by_gold or answer is None or answer.may_be_withdrawn:
        return plain
    right = by_text(options[named_by_gold[0]], options)  # a set may list one option twice
    picked = _named(answer.text, options) or _by_index(answer.text, options, rollout)
    if picked:
        return Check(answer.text, "correct" if picked[0] in right else "wrong")

    # It may be the option's letter followed by words of the model's, or its value in another form.
    golds = [ascii_uppercase[right[0]], options[right[0]]]
    checks = checker.check_many([(gold, rollout.response) for gold in golds])
    return next((check for check in checks if check.outcome in ("correct", "wrong")), plain)


def _named(text: str, options: tuple[str, ...]) -> tuple[int, ...]:
    """Returns the options that a letter or a text names. A small letter may be an option's text."""
    if not text:
        return ()
    bare = _bare(text)
    index = by_letter(bare, options)
    if index is not None and (bare.isupper() or bare not in options):
        return (index,)
    choice = choice_in(bare)
    if choice and choice.value:  # as in "B. Nitrogen"
        index = by_letter(choice.letter, options)
        if index is not None and _words(choice.value) == _words(options[index]):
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
    first = _first_index(rollout, options[0])
    return () if first is None else (int(index[1]) - first,)


def _first_index(rollout: Rollout, first_option: str) -> int | None:
    """Tells whether the options count from 0 or from 1, if the problem or its gold shows it."""
    numbered_line = rf"^\W*([01])[).:] *{re.escape(first_option)}"
    shown = re.search(numbered_line, rollout.problem, re.MULTILINE)
    if shown:
        return int(shown[1])
    if str(rollout.extra.get(FIRST_INDEX)) == "1":
        return 1
    return 0 if str(rollout.extra.get("source_gold"))[:1].isdigit() else None


def _is_numeric(option: str) -> bool:
    return bool(re.match(r"[^A-Za-z]*\d|\W*\\(?!text)", option))


@lru_cache(maxsize=20_000)
def _bare(text: str) -> str:
    return without_text_commands(normalise(text))


def _words(text: str) -> str:
    return spelling(bare_words(_bare(text)))
