"""What a judge's run would cost, without running it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from auditor.estimates.snapshot import Snapshots
from auditor.inference.judge_run import prepared
from auditor.inference.options import JudgeOptions
from auditor.inference.pending_votes import PendingVotes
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
        pending.options.say(str(error))
        return None
    return lambda request: len(tokenizer.encode(request))


async def cost_of(db: Database, snapshots: Snapshots, options: JudgeOptions) -> Cost:
    async with prepared(db, snapshots, options) as (_, pending):
        count = _exact_count(pending)
        cost = Cost(pending.judge.name, counted=count is not None)
        for _owed, request in pending.distinct_work(one_round=False):
            if not isinstance(request, Request):
                continue
            tokens = count(request) if count else request.rough_tokens
            cost.requests += 1
            cost.prompt_tokens += tokens
            cost.longest_prompt = max(cost.longest_prompt, tokens)
            cost.most_reply_tokens += request.sampling.max_tokens
        mean = judges.mean_tokens(db, pending.judge)
        if mean := mean or (DEFAULT_MODEL_REPLY if pending.judge.model == DEFAULT_MODEL else None):
            cost.reply_tokens = round(mean * cost.requests)
        return cost
