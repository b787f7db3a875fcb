"""Reading a judge's reply: its verdict, and the issues that it lists.

A reply has a verdict when its own boxes all say the same yes or no, or when it closes with one
"Final verdict". Any other reply could be read in two ways, so it has none.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from cot_audit_judge.markup import Box, after_thinking, boxes
from cot_audit_store.records import Verdict

VERDICTS: dict[str, Verdict] = {"yes": "sound", "no": "flawed"}
ISSUE_KINDS = ("calculation", "logical", "conceptual", "omission", "guess", "other")

NEARBY = 300  # characters on each side of a box that can bear on it
LONGEST_HEAD = 60  # characters at the start of a list item in which its kind is sought

# Matches the fonts, braces and punctuation around a boxed word, as in \textbf{Yes.}
_DRESSING = re.compile(
    r"\\(?:text|math|bold)[a-z]*|\\(?:bf|it|rm|sf|emph|mbox|displaystyle|[lL]arge|quad)\b"
    r"|\\\W|[{}$*_`'\".!~\s]"
)
# Words, a tick or a cross, and not a number, a formula or an option's letter.
_WORDS = re.compile(r"[a-z]{2}|[^\x00-\x7f]|(?:[yn]|\\times|\\xmark|\\checkmark)$")
_END_TOKEN = re.compile(r"<[^<>\s]{1,30}>")
_QUOTED_LINE = re.compile(r"[ \t]*>")
# What stands between the boxes of "yes or no", and of "yes if it is sound, and no if not".
_BETWEEN_OPTIONS = re.compile(r"\W*(?:or|/|if\b[^\n.]{0,200}\b(?:or|and))\W*", re.I)
_FINAL_VERDICT = re.compile(r"final verdict", re.I)
# Matches "**Final verdict:**" at the start of a sentence, just before a box.
_FINAL_HEADING = re.compile(r"(?:\A|[.?!}]\s)\W*final verdict(?: is)?\W*\Z", re.I)
_SENTENCE_END = re.compile(r"(?<!\d)[.?!]\s|\d\.\s*\n|[^:\s][ \t]*\n")
# Matches a clause that gives the box to the solution, such as "the student's answer is".
_CREDITED = re.compile(
    r"\b(?:solution|attempt|student|author|last line|its?)(?:['’]s)? (?:\w+ ){0,2}?"
    r"(?:answer|conclu|end|say|state|reach|find|give|write|claim|read|box|last line)[^,;]*\Z",
    re.I,
)
# The rest can only take a verdict away, and the model is then asked for one.
# This one matches a verdict outside a box, as in "Verdict: no" and "Wait, no".
_SAID_OTHERWISE = re.compile(
    r"(?:\b(?:verdict(?: is)?|wait|actually)\b|\bsound\?|^>|\\boxed(?=\s|\{\w+$))[^\w\n]*"
    r"(?:boxed\W*)?(yes|no)\b(?![ -]\w)",
    re.I | re.M,
)
# Matches a line about one item, such as "Step 2:", "3." or a row of a table.
_ITEM_LINE = re.compile(r"\W*(?:(?:step|part|line|question) ?\d+|\d+[.)]|\|)(?!.*verdict)", re.I)
# Matches words that deny or suppose the box, such as "I cannot say" and "at first I thought".
_QUALIFIER_BEFORE = re.compile(
    r"(?:\b(?:not|cannot|never|than|instead)\b|n['’]t\b)(?:(?!\bso\b)[^,;:])*\Z|\bstep ?\d+\W*\Z"
    r"|\b(?:if|unless|would(?! (?:say|answer))|could|might|at first|initially|tentatively)\b",
    re.I,
)
# Matches the same after the box, such as "?" and "only if".
_QUALIFIER_AFTER = re.compile(r"[^\w\n.]*(?:\?|~~|(?:if|unless|only|or|but|would|is|was)\b)", re.I)
_STEP = re.compile(r"\bsteps?[\s*#]{0,3}(\d{1,5})\b", re.I)
# Matches "Step 3 (sign error)".
_STEP_AND_KIND = re.compile(r"[\s*]*+steps? ?\d{1,5}[\s*]*+\([^()]{1,40}\)", re.I)
_NONE = re.compile(r":\W*none\b|\((?:ok|fine|correct|valid|sound)\)", re.I)
FAULT = re.compile(
    r"(?<!no )(?<!not )\b(?:incorrect|not correct|wrong|erro[rn]|mistake|misconcep|invalid|flaw)",
    re.I,
)
_PASSED = re.compile(r"(?<!not )\b(?:correct|valid|fine|sound)[.,)*]", re.I)
_STEP_HEADING = re.compile(r"^[^\w\n]{0,12}step[ *#]{0,3}(\d{1,5})\b", re.I | re.M)
_ITEM = re.compile(r"^[ \t]*(?:[-*•]|\d{1,3}[.)])[ \t]+(.+)", re.M)


class Issue(NamedTuple):
    step: int | None
    kind: str | None
    text: str


def _reply(output: str | None) -> str:
    """Returns the text outside the thinking, which is empty if the thinking never ends."""
    return after_thinking(output or "") or ""


def _word(box: Box) -> str:
    return _DRESSING.sub("", box.content).lower()


def _before(reply: str, box: Box) -> str:
    return reply[max(0, box.start - NEARBY) : box.start]


def _after(reply: str, box: Box) -> str:
    return reply[box.end : box.end + NEARBY]


def _line_before(reply: str, box: Box) -> str:
    return _before(reply, box).rpartition("\n")[2]


def _sentence_before(reply: str, box: Box) -> str:
    return _SENTENCE_END.split(_before(reply, box))[-1]


def _is_quotation(reply: str, box: Box) -> bool:
    """Says whether it is on a `>` line, or between quotation marks that also hold other words."""
    line = _line_before(reply, box)
    if _QUOTED_LINE.match(line):
        return True
    is_opened = line.count('"') % 2 == 1 or line.count("“") > line.count("”")
    has_words = re.search(r"\w", re.split('["“]', line)[-1])
    is_closed = re.search('["”]', _after(reply, box).partition("\n")[0])
    return bool(is_opened and has_words and is_closed)


def _may_be_verdict(reply: str, box: Box) -> bool:
    """A box of other words may be one too, such as "incorrect", unless it is the solution's."""
    if _word(box) in VERDICTS:
        return True
    return bool(_WORDS.match(_word(box))) and not _CREDITED.search(_sentence_before(reply, box))


def _own_boxes(reply: str) -> list[Box]:
    """Returns the boxes of words, less quotations and the instruction's own "yes or no"."""
    worded = [box for box in boxes(reply) if _may_be_verdict(reply, box)]
    offered: set[Box] = set()
    for first, second in pairwise(worded):
        are_both_options = {_word(first), _word(second)} == VERDICTS.keys()
        gap = reply[first.end : second.start]
        if are_both_options and len(gap) < NEARBY and _BETWEEN_OPTIONS.fullmatch(gap):
            offered |= {first, second}
    return [box for box in worded if box not in offered and not _is_quotation(reply, box)]


def _is_final(reply: str, box: Box) -> bool:
    """Says whether the reply ends with this box, under its only "Final verdict"."""
    rest = _END_TOKEN.sub("", reply[box.end :])
    if re.search(r"[\w?]", rest) or len(_FINAL_VERDICT.findall(reply)) != 1:
        return False
    return bool(_FINAL_HEADING.search(_before(reply, box)))


def _is_stated(reply: str, box: Box, *, is_one_of_several: bool) -> bool:
    """Says whether a box is meant, and is not denied, supposed or about something else."""
    if is_one_of_several and _ITEM_LINE.match(_line_before(reply, box)):
        return False
    sentence = _sentence_before(reply, box)
    if _CREDITED.search(sentence) or _QUALIFIER_BEFORE.search(sentence):
        return False
    return not _QUALIFIER_AFTER.match(_after(reply, box))


def _says_one_thing(reply: str, own_boxes: list[Box]) -> bool:
    said = {_word(box) for box in own_boxes}
    said |= {word.lower() for word in _SAID_OTHERWISE.findall(reply)}
    if len(said) > 1:
        return False
    return any(_is_stated(reply, box, is_one_of_several=len(own_boxes) > 1) for box in own_boxes)


def is_cut_off(output: str | None, finish_reason: str | None) -> bool:
    return finish_reason == "length" or after_thinking(output or "") is None


def parse_verdict(output: str | None, finish_reason: str | None = None) -> Verdict | None:
    """Returns the verdict outside the thinking.

    A reply that was cut off, or reads two ways, has none.
    """
    if is_cut_off(output, finish_reason):
        return None
    reply = _reply(output)
    own_boxes = _own_boxes(reply)
    if own_boxes and (_is_final(reply, own_boxes[-1]) or _says_one_thing(reply, own_boxes)):
        return VERDICTS.get(_word(own_boxes[-1]))
    return None


def parse_follow_up(output: str, finish_reason: str | None) -> Verdict | None:
    """Returns the verdict of a reply that was asked to finish an open box.

    It may also write a new one.
    """
    if is_cut_off(output, finish_reason):
        return None
    reply = _END_TOKEN.sub("", _reply(output)).strip()
    said = {word.lower() for word in re.findall(r"\b(yes|no)\}", reply, re.I)}
    if len(said) > 1:
        return None
    written = boxes(reply)
    if written and "}" not in reply[: written[0].start]:
        return parse_verdict(reply)
    if "}" not in reply:
        reply += "}"
    return parse_verdict("\\boxed{" + reply) or VERDICTS.get(_DRESSING.sub("", reply).lower())


def needs_follow_up(output: str | None, finish_reason: str | None) -> bool:
    """Says whether the analysis is finished, and yet gives no verdict."""
    reply = _reply(output)
    return finish_reason == "stop" and bool(reply.strip()) and parse_verdict(output) is None


def listed_issues(output: str | None, kinds: Sequence[str] = ISSUE_KINDS) -> list[Issue]:
    """Returns the list items outside the thinking that name a kind of issue near their start."""
    by_word = {kind.lower(): kind for kind in sorted(kinds, key=len, reverse=True)}
    words = "|".join(map(re.escape, by_word)) or "(?!)"  # which matches nothing
    any_kind = re.compile(rf"(?<!\w)({words})(?!\w)")
    issues = []
    for item in _ITEM.findall(_reply(output)):
        head = item.partition(":")[0][:LONGEST_HEAD].lower()
        named_kind = any_kind.search(head)
        if not (named_kind or _STEP_AND_KIND.match(item)):
            continue
        is_denied = re.search(r"\bno(ne)?\b", any_kind.sub("", head)) or _NONE.search(item)
        if is_denied:
            continue
        named_step = _STEP.search(item)
        step = int(named_step[1]) if named_step else None
        kind = by_word[named_kind[1]] if named_kind else None
        issues.append(Issue(step, kind, item.strip()))
    return issues


def _faulted_in_turn(reply: str) -> list[int]:
    """Returns the steps that a reply faults, where it goes through them one by one."""
    pieces = _STEP_HEADING.split(reply)
    steps = []
    for number, passage in zip(pieces[1::2], pieces[2::2], strict=True):
        # The last passage may run on into a summary, so words after an approval do not count.
        before_approval = _PASSED.split(passage, maxsplit=1)[0]
        if FAULT.search(before_approval):
            steps.append(int(number))
    return steps


def named_steps(output: str | None) -> list[int]:
    """Returns the steps of the listed issues, or else those faulted, or else all that are named."""
    reply = _reply(output)
    steps = [issue.step for issue in listed_issues(output) if issue.step]
    if not steps:
        steps = _faulted_in_turn(reply)
    if not steps:
        steps = [int(number) for number in _STEP.findall(reply)]
    return list(dict.fromkeys(steps))
