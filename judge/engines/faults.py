"""What went wrong, by what an OpenAI-style server says. Few give a code, so words are matched."""

import json
import re
from typing import Any

_CONTEXT = re.compile(
    r"context.(length|size|window)|maximum (model |allowed )?length|max_model_len"
    r"|too (long|large|many tokens)",
    re.I,
)
CROWDED = re.compile(r"context.(length|size|window)|kv.cache", re.I)  # with a 500
REPLY_LIMIT = re.compile(r"max_(new_|completion_)?tokens")
# OpenAI's 400 for a reasoning model that was cut off while it thought.
LIMIT_REACHED = re.compile(
    r"could not finish the message"
    r"|(max_\w*tokens|(output|completion)( token)? limit)[^.]{0,40}\b(reached|exhausted)",
    re.I,
)
_COUNTS_THE_PROMPT = re.compile(r"context|max_model_len|input|prompt", re.I)
_TOO_HIGH = re.compile(r"too (large|high)|at most|exceed|maximum|less than|<=|range", re.I)
_WHOLE_NUMBER = re.compile(r"(?<![\w.-])\d{3,9}(?![\w-])")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}\b)")
UNSUPPORTED = re.compile(r"unsupported|not support|cannot both|deprecated|instead", re.I)
NO_CREDIT = re.compile(
    r"insufficient_quota|(spend|usage)_limit_exceeded|credit_balance|billing_not_active"
)
# These come with a status that otherwise speaks of the account, and concern one request alone.
NEVER_ALLOWED = re.compile(r"request too large.*per min|moderation|flagged|guardrail", re.I)

_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
_PIECE = re.compile(r"[a-zA-Z]+|\S")  # a word, or any other character
TOKENS_A_PIECE = 1.3  # on the high side
FEWEST_TOKENS_A_WORD = 0.75  # lower than any tokenizer gives
SMALLEST_CONTEXT = 1000
OLLAMA_SLACK = 4  # tokens by which a prompt that it has cut may miss the length it was cut to
BAD_REQUEST = (400, 422)


def error_message(body: Any) -> str:
    """Returns the innermost message, with its codes and any words that a router has hidden."""
    details = []
    while isinstance(body, dict):
        inner = body.get("error") or body.get("message")
        if not inner:
            break
        details.append(body.get("code"))
        metadata = body.get("metadata")
        if isinstance(metadata, dict):
            details.append(metadata.get("raw"))
        body = inner
    message = body if isinstance(body, str) else json.dumps(body)
    for detail in details:
        if isinstance(detail, str):
            message += f" ({detail})"
    return " ".join(message.split())


def is_too_long(message: str) -> bool:
    """Whether the prompt does not fit. A limit on the reply that is too high is not its fault."""
    return bool(_CONTEXT.search(message)) and not REPLY_LIMIT.search(message)


def overflows_context(message: str) -> bool:
    """Whether the prompt and a reply of the full limit would not fit the context together."""
    if REPLY_LIMIT.search(message):
        return bool(_COUNTS_THE_PROMPT.search(message) and _names_a_bound(message))
    return is_too_long(message)


def _names_a_bound(message: str) -> bool:
    return bool(_TOO_HIGH.search(message) or _CONTEXT.search(message))


def lower_limit(message: str, limit: int) -> int | None:
    """Returns the model's own limit on a reply, if the server says that ours is above it."""
    if not (REPLY_LIMIT.search(message) and _TOO_HIGH.search(message)):
        return None
    written = _WHOLE_NUMBER.findall(_THOUSANDS_COMMA.sub("", message))
    numbers = set(map(int, written)) - {*BAD_REQUEST}  # a router may quote the status
    return max((number for number in numbers if number < limit), default=None)


def is_garbled(text: str) -> bool:
    """Whether a tokenizer has left its own marks for spaces and line breaks undecoded."""
    marks = sum(text.count(mark) for mark in "ĠĊ▁")
    return marks > 1 + text.count(" ")


def tokens_used(completion: Any, part: str) -> int:
    """Returns the server's count for the "prompt" or the "completion", or 0 if it gives none."""
    count = (completion.get("usage") or {}).get(f"{part}_tokens")
    return count if isinstance(count, int) else 0


def was_cut(prompt: str, completion: Any) -> bool:
    """Whether the server read far fewer tokens than the prompt has words."""
    read = tokens_used(completion, "prompt")
    return SMALLEST_CONTEXT <= read < FEWEST_TOKENS_A_WORD * len(_WORD_OR_NUMBER.findall(prompt))


def lost_by_ollama(sent: list[str], completion: Any, context: int) -> bool:
    """Whether Ollama dropped some of these messages, which it does without a word."""
    read = tokens_used(completion, "prompt")
    written = tokens_used(completion, "completion")
    if read + written > context or read >= context - OLLAMA_SLACK:
        return True  # it makes room for the reply by forgetting the start
    most_tokens = TOKENS_A_PIECE * len(_PIECE.findall(" ".join(sent)))
    if most_tokens <= context:
        return False
    # A long message is cut to half the context, and earlier ones are left out whole.
    is_cut_to_half = abs(read - context / 2) <= OLLAMA_SLACK
    return is_cut_to_half or len(sent) > 1
