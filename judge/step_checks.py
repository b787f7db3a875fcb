"""The `steps` protocol: check the whole, then each part, and confirm every objection.

Each question is the judge's prompt with a few lines added, so a prefix cache reads the CoT once.
The questions follow from the replies so far, so an engine and batch files share them.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cot_audit_judge.engines.base import Request
from cot_audit_judge.markup import after_thinking
from cot_audit_judge.verdicts import Issue, listed_issues
from cot_audit_judge.voting import VoteRequest
from cot_audit_store.digests import short_id
from cot_audit_store.records import Vote

PART_CHARACTERS, MOST_PARTS = 4000, 16
MOST_OBJECTIONS = 8  # of one reply. Any more are put as one
LONGEST_OBJECTION = 2000  # characters
PART = """

This time, check only the part below, closely. Use the rest of the solution as context, and list \
no issue outside this part.

<part>
{}
</part>

End with \\boxed{{yes}} if this part is sound, or \\boxed{{no}} if it is not."""
OBJECTION = """

This time, weigh only the objection below. It may well be mistaken.

<objection>
{}
</objection>

Answer three questions. Is the step really wrong? Does the solution leave it uncorrected, and not \
abandon it? Does the result rest on it? If all three hold, the reasoning is flawed: end with \
\\boxed{{no}}. If any does not, the objection fails: end with \\boxed{{yes}}."""


class Question(NamedTuple):
    name: str
    asker: VoteRequest
    so_far: Vote | None
    objection: Issue | None = None  # that it asks to confirm

    @property
    def request(self) -> Request | None:
        return self.asker.next_request(self.so_far)


def parts_of(steps: Sequence[str]) -> list[str]:
    """Runs of whole numbered steps of about one length.

    A short CoT has two as well: with one look and then a confirmation, a vote would miss more flaws
    than a plain one.
    """
    total = sum(map(len, steps))
    count = min(MOST_PARTS, max(2, -(-total // PART_CHARACTERS)))
    size, parts, at = total // count + 1, [list[str]() for _ in range(count)], 0
    for number, step in enumerate(steps, 1):
        is_long = len(step) > max(size, PART_CHARACTERS)
        for piece in _cut(step, size) if is_long else filter(None, [step]):
            parts[(at + len(piece) // 2) // size].append(f"[{number}] {piece}")
            at += len(piece)
    found = ["\n\n".join(part) for part in parts if part]
    return found if len(found) > 1 else []


def _cut(step: str, size: int) -> list[str]:
    """Between words, since half of a number would look like an error."""
    return textwrap.wrap(
        step, size, expand_tabs=False, replace_whitespace=False, break_on_hyphens=False
    )


def objections_in(reply: Vote | None) -> list[Issue]:
    """What must be confirmed before a rejection counts. No listed issue is left out."""
    if reply is None or reply.verdict != "flawed":
        return []
    issues = [Issue(**issue) for issue in reply.extra["issues"]]
    if not issues:
        said = (after_thinking(reply.text or "") or "").strip()
        return [Issue(None, None, said[-LONGEST_OBJECTION:])]
    if len(issues) <= MOST_OBJECTIONS:
        return issues
    apart = issues[: MOST_OBJECTIONS - 1]
    rest = "\n- ".join(issue.text for issue in issues[MOST_OBJECTIONS - 1 :])
    return [*apart, Issue(None, None, rest)]


@dataclass
class StepChecks:
    whole: VoteRequest
    parts: list[str]
    computed: list[Issue]  # the arithmetic's objections
    replies: dict[str, Vote]  # by the name of their question
    earlier: Vote | None = None  # a try that did not fit the context

    def __post_init__(self) -> None:
        """The verdicts of an earlier try still hold, and its vote has counted their tokens."""
        kept = {}
        for check in self.earlier.extra.get("checks", []) if self.earlier else []:
            if check["verdict"]:
                issues = listed_issues(check["text"], self.whole.error_kinds)
                reply = Vote(
                    self.whole.judge.name, self.whole.slot, check["verdict"], check["text"]
                )
                reply.extra = {"issues": [issue._asdict() for issue in issues]}
                kept[check["question"]] = reply
        self.replies = kept | self.replies

    def _question(self, name: str, added: str, objection: Issue | None = None) -> Question:
        asker = replace(self.whole, prompt=self.whole.prompt + added)
        return Question(name, asker, self.replies.get(name), objection)

    def _confirmations(self, objections: list[Issue]) -> Iterator[Question]:
        for one in objections:
            yield self._question(f"objection {short_id(one.text)}", OBJECTION.format(one.text), one)

    def _questions(self) -> list[Question]:
        """All that are known so far, in the order to ask them."""
        checks = {f"part {n}": PART.format(part) for n, part in enumerate(self.parts, 1)}
        found = list(self._confirmations(self.computed))
        for name, added in ({"whole": ""} | checks).items():
            found.append(self._question(name, added))
            found += self._confirmations(objections_in(self.replies.get(name)))
        return list({question.name: question for question in found}.values())

    def _decisive(self, questions: list[Question]) -> Question | None:
        """The first objection to be confirmed, or else a prompt that does not fit."""
        answered = [(question, question.so_far) for question in questions if question.so_far]
        found = [one for one, reply in answered if one.objection and reply.verdict == "flawed"]
        found += [one for one, reply in answered if reply.outcome == "too long"]
        return found[0] if found else None

    def open(self) -> list[Question]:
        questions = self._questions()
        return [] if self._decisive(questions) else [one for one in questions if one.request]

    def vote(self) -> Vote:
        """Once no question is open. Its text gives the reason, and `checks` every reply."""
        decisive, replies = self._decisive(self._questions()), list(self.replies.values())
        checks = [
            {"question": name, "verdict": reply.verdict, "text": reply.text}
            for name, reply in self.replies.items()
        ]
        tokens = sum(reply.tokens or 0 for reply in (*replies, self.earlier) if reply)
        vote = Vote(self.whole.judge.name, self.whole.slot, None, tokens=tokens)
        vote.extra = {"issues": [], "checks": checks}
        if decisive and decisive.objection and (reply := decisive.so_far) and reply.verdict:
            vote.extra["issues"] = [decisive.objection._asdict()]
            text = (
                f"- {decisive.objection.text}\n\n{(after_thinking(reply.text or '') or '').strip()}"
            )
            return replace(vote, verdict="flawed", outcome=reply.outcome, text=text)
        if lacking := [reply.outcome for reply in replies if not reply.verdict]:
            return replace(vote, outcome="too long" if decisive else lacking[0])
        checked = 1 + len(self.parts)
        text = f"Checks made: {checked}. Objections that failed: {len(replies) - checked}."
        outcome = next((reply.outcome for reply in replies if reply.outcome), None)
        return replace(vote, verdict="sound", outcome=outcome, text=f"{text}\n\n\\boxed{{yes}}")
