"""What a judge's run would cost, without running it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from auditor.estimates.snapshot import Snapshots
from auditor.judging.judge_run import prepared
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import PendingVotes
from cot_audit_judge.engines.base import Request
from cot_audit_judge.engines.overrides import DEFAULT_MODEL
from cot_audit_judge.engines.tokens import Tokenizer
from cot_audit_store import judges
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError

DEFAULT_MODEL_REPLY = 7900  # the mean in arXiv 2609.32622


@dataclass
class Cost:
    judge: str
    requests: int = 0
    prompt_tokens: int = 0
    longest_prompt: int = 0
    counted: bool = False  # with the model's tokenizer, not guessed from characters
    reply_tokens: int | None = None  # expected, where the judge's mean is known
    most_reply_tokens: int = 0  # before any redraw


def _exact_count(pending: PendingVotes) -> Callable[[Request], int] | None:
    if pending.options.servers or not find_spec("transformers"):
        return None
    try:
        tokenizer = Tokenizer(str(pending.judge.model), pending.options.engine_arguments)
    except AuditError as error:
        pending.options.say(error.with_flags())
        return None
    return lambda request: len(tokenizer.encode(request))


async def cost_of(db: Database, snapshots: Snapshots, options: JudgeOptions) -> Cost:
    async with prepared(db, snapshots, options) as (_, pending):
        if options.function:
            return Cost(pending.judge.name, counted=True, reply_tokens=0)
        count, votes, repeated, last = _exact_count(pending), 0, 0, None
        cost = Cost(pending.judge.name, counted=count is not None)
        for owed, questions in pending.distinct_work(one_round=False):
            if not isinstance(questions, list):
                continue
            votes += 1
            if owed.in_steps and questions:
                shared = Request(owed.prompt, owed.sampling)
                times, last = len(questions) - (owed.rollout != last), owed.rollout
                repeated += times * (count(shared) if count else shared.rough_tokens)
            for request in filter(None, (question.request for question in questions)):
                tokens = count(request) if count else request.rough_tokens
                cost.requests += 1
                cost.prompt_tokens += tokens
                cost.longest_prompt = max(cost.longest_prompt, tokens)
                cost.most_reply_tokens += request.sampling.max_tokens
        if mean := judges.mean_tokens(db, pending.judge):
            cost.reply_tokens = round(mean * votes)
        elif pending.judge.model == DEFAULT_MODEL:
            cost.reply_tokens = DEFAULT_MODEL_REPLY * cost.requests
        if "protocol" in pending.judge.settings:
            options.say(
                "Each objection adds a request, and the first that is confirmed saves the rest."
                " With a prefix cache, which reads each CoT once, the prompts come to about"
                f" {cost.prompt_tokens - repeated:,} tokens."
            )
        return cost
