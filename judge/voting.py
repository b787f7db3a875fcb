"""How one vote is got: a draw, more draws if it is cut off, a follow-up if it gives no verdict.

A stored vote says which of these comes next, so an engine and batch files share the steps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cot_audit_judge.engines.base import Engine, Reply, Request, RequestFailed, Sampling, TooLong
from cot_audit_judge.engines.openai_format import FINISH_REASONS
from cot_audit_judge.markup import closed
from cot_audit_judge.verdicts import (
    ISSUE_KINDS,
    is_cut_off,
    listed_issues,
    needs_follow_up,
    parse_follow_up,
    parse_verdict,
)
from cot_audit_store.records import Judge, Outcome, Vote

REDRAWS = 2
LEAD_IN = "\n\nIs the reasoning sound? Final verdict: \\boxed{"
CHOICES = ("yes}", "no}")
FEWEST_FOLLOW_UP_TOKENS = 8


@dataclass(frozen=True)
class VoteRequest:
    """One slot of one judge on one CoT."""

    judge: Judge
    prompt: str
    slot: int
    redraws: int = REDRAWS
    error_kinds: tuple[str, ...] = ISSUE_KINDS

    @property
    def sampling(self) -> Sampling:
        return Sampling.of(self.judge.settings)

    def _wants_draw(self, vote: Vote | None) -> bool:
        if vote is None or vote.outcome == "too long":  # this engine's context may be longer
            return True
        if _is_failed_request(vote):
            return True
        varies = self.sampling.temperature > 0
        return vote.outcome == "cut off" and varies and vote.extra.get("draws", 1) <= self.redraws

    def _wants_follow_up(self, vote: Vote) -> bool:
        # `followed_up` alone marks a follow-up of version 0.2.0, which had no room to think.
        if vote.verdict or "follow_up_ended" in vote.extra:
            return False
        if vote.outcome == "cut off":
            return bool(self.judge.settings.get("force_verdict") and vote.text)
        return needs_follow_up(vote.text, vote.extra.get("finish_reason"))

    def next_request(self, vote: Vote | None) -> Request | None:
        if vote is None or self._wants_draw(vote):
            return Request(self.prompt, self.sampling)
        if not self._wants_follow_up(vote):
            return None
        # It gets the room of any other reply, because some models think before every answer.
        room = max(self.sampling.max_tokens, FEWEST_FOLLOW_UP_TOKENS)
        sampling = replace(self.sampling, max_tokens=room)
        return Request(self.prompt, sampling, begun=_begun(vote), choices=CHOICES)

    def after(self, vote: Vote | None, reply: Reply) -> Vote:
        """The vote once the reply to `next_request(vote)` has come."""
        spent = [
            tokens for tokens in (vote.tokens if vote else None, reply.tokens) if tokens is not None
        ]
        tokens = sum(spent) if spent else None
        if vote is not None and not self._wants_draw(vote):
            return replace(_recovered(vote, reply), tokens=tokens)
        verdict = parse_verdict(reply.text, reply.finish_reason)
        missing: Outcome = (
            "cut off" if is_cut_off(reply.text, reply.finish_reason) else "no verdict"
        )
        extra = {
            "finish_reason": reply.finish_reason,
            "draws": 1 + (vote.extra.get("draws", 0) if vote else 0),
            "followed_up": False,
            "issues": [issue._asdict() for issue in listed_issues(reply.text, self.error_kinds)],
        }
        outcome = None if verdict else missing
        return Vote(self.judge.name, self.slot, verdict, reply.text, outcome, tokens, extra)

    def too_long(self, vote: Vote | None) -> Vote:
        if vote is None or vote.outcome == "too long":
            return Vote(self.judge.name, self.slot, None, outcome="too long", tokens=0)
        given_up = {"followed_up": True, "follow_up_ended": "too long", "draws": self.redraws + 1}
        return replace(vote, extra=vote.extra | given_up)

    async def cast(self, engine: Engine, vote: Vote | None, failed: Callable[[str], None]) -> Vote:
        """`failed` is told of a failure that leaves a vote half done. Any other is raised."""
        while (request := self.next_request(vote)) is not None:
            try:
                vote = self.after(vote, await engine.generate(request))
            except TooLong:
                return self.too_long(vote)
            except RequestFailed as failure:
                if vote is None or vote.outcome == "too long":
                    raise
                failed(str(failure))
                break  # what was paid for is kept, and the next run takes it from here
        assert vote is not None
        return vote


def _is_failed_request(vote: Vote) -> bool:
    """Files of format 2 hold empty and broken-off replies as votes without a verdict."""
    finished = FINISH_REASONS.get(str(vote.extra.get("finish_reason") or "stop").lower())
    return vote.outcome == "no verdict" and not (finished and (vote.text or "").strip())


def _begun(vote: Vote) -> str:
    return closed((vote.text or "").rstrip()) + LEAD_IN


def _recovered(vote: Vote, reply: Reply) -> Vote:
    """Some servers ignore the constraint, so the reply is read with care all the same."""
    verdict = parse_follow_up(reply.text, reply.finish_reason)
    vote = replace(vote, extra=vote.extra | {"followed_up": True})
    if verdict is None:
        return replace(vote, extra=vote.extra | {"follow_up_ended": reply.finish_reason})
    text = _begun(vote) + CHOICES[verdict == "flawed"]
    return replace(vote, verdict=verdict, text=text, outcome="recovered")
