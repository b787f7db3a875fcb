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
ENDINGS = {"sound": "yes}", "flawed": "no}"}  # of LEAD_IN
CHOICES = tuple(ENDINGS.values())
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
        if vote.outcome != "cut off":
            return False
        draws_differ = self.sampling.temperature > 0
        return draws_differ and vote.extra.get("draws", 1) <= self.redraws

    def _wants_follow_up(self, vote: Vote) -> bool:
        # `followed_up` alone marks a follow-up of version 0.2.0, which had no room to think.
        if vote.verdict or "follow_up_ended" in vote.extra:
            return False
        if vote.outcome == "cut off":
            return bool(self.judge.settings.get("force_verdict") and vote.text)
        return needs_follow_up(vote.text, vote.extra.get("finish_reason"))

    def next_request(self, vote: Vote | None) -> Request | None:
        """Returns what to ask next for the vote as it stands, or None if it is finished."""
        if vote is None or self._wants_draw(vote):
            return Request(self.prompt, self.sampling)
        if not self._wants_follow_up(vote):
            return None
        # It gets the room of any other reply, because some models think before every answer.
        room = max(self.sampling.max_tokens, FEWEST_FOLLOW_UP_TOKENS)
        sampling = replace(self.sampling, max_tokens=room)
        return Request(self.prompt, sampling, begun=_begun(vote), choices=CHOICES)

    def after(self, vote: Vote | None, reply: Reply) -> Vote:
        """Returns the vote once the reply to `next_request(vote)` has come."""
        if vote is None:
            return self._drawn(reply, draws=1, tokens=reply.tokens)
        tokens = _known_sum(vote.tokens, reply.tokens)
        if self._wants_draw(vote):
            return self._drawn(reply, draws=vote.extra.get("draws", 0) + 1, tokens=tokens)
        return replace(_recovered(vote, reply), tokens=tokens)

    def _drawn(self, reply: Reply, *, draws: int, tokens: int | None) -> Vote:
        """Reads a fresh draw. `draws` and `tokens` count the earlier draws too."""
        verdict = parse_verdict(reply.text, reply.finish_reason)
        outcome: Outcome | None = None
        if not verdict:
            outcome = "cut off" if is_cut_off(reply.text, reply.finish_reason) else "no verdict"
        extra = {
            "finish_reason": reply.finish_reason,
            "draws": draws,
            "followed_up": False,
            "issues": [issue._asdict() for issue in listed_issues(reply.text, self.error_kinds)],
        }
        return Vote(self.judge.name, self.slot, verdict, reply.text, outcome, tokens, extra)

    def too_long(self, vote: Vote | None) -> Vote:
        """Returns the vote once its next request has turned out not to fit the context."""
        if vote is None or vote.outcome == "too long":
            return Vote(self.judge.name, self.slot, None, outcome="too long", tokens=0)
        given_up = {"followed_up": True, "follow_up_ended": "too long", "draws": self.redraws + 1}
        return replace(vote, extra=vote.extra | given_up)

    async def cast(self, engine: Engine, vote: Vote | None, failed: Callable[[str], None]) -> Vote:
        """Finishes the vote. `failed` is told of a failure that leaves it half done.

        A failure before anything was paid for is raised.
        """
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


def _known_sum(first: int | None, second: int | None) -> int | None:
    """Adds two counts of tokens. The sum is unknown only if both are."""
    if first is None and second is None:
        return None
    return (first or 0) + (second or 0)


def _is_failed_request(vote: Vote) -> bool:
    """Whether it is an empty or broken-off reply, which files of format 2 hold as votes."""
    if vote.outcome != "no verdict":
        return False
    finish_reason = str(vote.extra.get("finish_reason") or "stop").lower()
    is_empty = not (vote.text or "").strip()
    return is_empty or finish_reason not in FINISH_REASONS


def _begun(vote: Vote) -> str:
    """Returns the vote's reply, led up to the verdict that the model is to fill in."""
    return closed((vote.text or "").rstrip()) + LEAD_IN


def _recovered(vote: Vote, reply: Reply) -> Vote:
    """Reads the reply to a follow-up with care, since some servers ignore the choices."""
    verdict = parse_follow_up(reply.text, reply.finish_reason)
    vote = replace(vote, extra=vote.extra | {"followed_up": True})
    if verdict is None:
        return replace(vote, extra=vote.extra | {"follow_up_ended": reply.finish_reason})
    text = _begun(vote) + ENDINGS[verdict]
    return replace(vote, verdict=verdict, text=text, outcome="recovered")
