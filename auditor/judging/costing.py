"""What a judge's run would cost, without running it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from auditor.judging.agenda import Agenda
from auditor.judging.casting import prepared
from auditor.judging.definition import JudgeOptions
from auditor.snapshot import Snapshots
from judge.engines.base import Request
from judge.engines.overrides import DEFAULT_MODEL
from judge.engines.tokens import Tokenizer
from store import judges
from store.database import Database
from store.errors import AuditError

CHARACTERS_A_TOKEN = 3  # LaTeX is denser than prose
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


def _exact_count(agenda: Agenda) -> Callable[[Request], int] | None:
    if agenda.options.get("servers") or not find_spec("transformers"):
        return None
    try:
        tokenizer = Tokenizer(str(agenda.judge.model), agenda.options.get("engine_arguments", {}))
    except AuditError as error:
        agenda.options.get("say", str)(str(error))
        return None
    return lambda request: len(tokenizer.encode(request))


def _rough_count(request: Request) -> int:
    return (len(request.prompt) + len(request.begun)) // CHARACTERS_A_TOKEN


async def cost_of(db: Database, snapshots: Snapshots, options: JudgeOptions) -> Cost:
    async with prepared(db, snapshots, options) as (_, agenda):
        count = _exact_count(agenda)
        cost = Cost(agenda.judge.name, counted=count is not None)
        for _task, request in agenda.distinct_work(one_round=False):
            if not isinstance(request, Request):
                continue
            tokens = (count or _rough_count)(request)
            cost.requests += 1
            cost.prompt_tokens += tokens
            cost.longest_prompt = max(cost.longest_prompt, tokens)
            cost.most_reply_tokens += request.sampling.max_tokens
        mean = judges.mean_tokens(db, agenda.judge)
        if mean := mean or (DEFAULT_MODEL_REPLY if agenda.judge.model == DEFAULT_MODEL else None):
            cost.reply_tokens = round(mean * cost.requests)
        return cost
