"""The bodies of OpenAI-style requests and replies, for servers and for batch files."""

import re
from typing import Any

from cot_audit_judge.engines.base import Reply, Request, RequestFailed, new_seed
from cot_audit_judge.engines.faults import error_message, is_garbled, tokens_used
from cot_audit_judge.markup import THINKING_TAG, after_thinking

SHORTEST_ANALYSIS = 100  # characters
OPENAI_MODEL = re.compile(r"(ft:)?(gpt-\d|o\d|chatgpt-)[^/]*$")
# These take any temperature, and refuse a limit above their own, which is this or less.
OLDER_OPENAI_MODEL = re.compile(r"(ft:)?(chat)?gpt-[34]")
OLDER_MODELS_LIMIT = 32768
VLLM_FIELDS = ("continue_final_message", "add_generation_prompt", "structured_outputs")
# Any other reason may stand for a reply that the server broke off.
FINISH_REASONS = {
    **dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"], "stop"),
    **dict.fromkeys(["length", "model_length", "max_tokens", "max_output_tokens"], "length"),
}


class Garbled(RequestFailed):
    """What came is not a finished completion, and a second try may be."""


def endpoint(request: Request) -> str:
    return "/chat/completions" if request.chat else "/completions"


def _turn_to_continue(begun: str) -> str:
    """Leaves out the thinking. Chat templates drop it, and then cannot find what to continue."""
    said = after_thinking(begun) or ""
    if len(said) < SHORTEST_ANALYSIS:  # it is all in the thinking, which goes in as plain text
        said = THINKING_TAG.sub("", begun)
    return said.strip()


def request_body(model: str, request: Request) -> dict[str, Any]:
    """Returns the body that vLLM takes, with a new seed."""
    sampling = request.sampling
    body: dict[str, Any] = {
        **sampling.fields,
        "model": model,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_tokens": sampling.max_tokens,
        "seed": new_seed(),
    }
    if sampling.stop:
        body["stop"] = list(sampling.stop)
    if not request.chat:
        return body | {"prompt": request.prompt}
    body["messages"] = [{"role": "user", "content": request.prompt}]
    if request.begun:
        body["messages"].append({"role": "assistant", "content": _turn_to_continue(request.begun)})
        body["continue_final_message"] = True
        body["add_generation_prompt"] = False
        body["structured_outputs"] = {"choice": list(request.choices)}
    return body


def portable(body: dict[str, Any], choices: tuple[str, ...]) -> dict[str, Any]:
    """Asks for a continuation as a further turn, for servers that refuse vLLM's own fields."""
    plain = {name: value for name, value in body.items() if name not in VLLM_FIELDS}
    ask = {"role": "user", "content": f"Finish that line with {' or '.join(choices)} and no more."}
    return plain | {"messages": [*body["messages"], ask]}


def for_openai(model: str, request: Request) -> dict[str, Any]:
    """Returns a body for OpenAI's Batch API. Its reasoning models refuse even a top-p of 1."""
    body = request_body(model, request)
    if request.begun:
        body = portable(body, request.choices)
    limit = body.pop("max_tokens")
    body["max_completion_tokens"] = limit
    neutral = [name for name in ("temperature", "top_p") if body[name] == 1]
    if OLDER_OPENAI_MODEL.match(model) and limit >= OLDER_MODELS_LIMIT:
        neutral.append("max_completion_tokens")
    return {name: value for name, value in body.items() if name not in neutral}


def _text(content: Any, field: str = "text") -> str:
    """Returns the text of a string, or of a list of parts."""
    if isinstance(content, list):
        content = "".join(_text(part.get(field)) for part in content)
    return str(content or "").encode(errors="replace").decode()


def _with_thinking(message: dict[str, Any]) -> str:
    """Puts reasoning that came in a field or a part of its own back between its tags."""
    content = message.get("content")
    thinking = _text(message.get("reasoning") or message.get("reasoning_content"))
    if isinstance(content, list):
        thinking = thinking or _text(content, "thinking")
    text = _text(content)
    if not thinking:
        return text
    if not text:  # it never stopped thinking
        return f"<think>\n{thinking}"
    return f"<think>\n{thinking}\n</think>\n{text}"


def _token_count(reported: object) -> int | None:
    if isinstance(reported, int | float) and 0 <= reported < 2**31:
        return int(reported)
    return None


def read_reply(body: Any) -> Reply:
    """Reads a finished completion. It raises Garbled if a second try may help."""
    try:
        choice = body["choices"][0]
        tokens = (body.get("usage") or {}).get("completion_tokens")
        message = choice.get("message") or {"content": choice["text"]}
        text = _with_thinking(message)
        reason = choice.get("finish_reason", "stop")
    except (LookupError, TypeError, AttributeError):
        raise Garbled(f"the reply is not a completion: {error_message(body)}") from None
    if reason == "content_filter" or message.get("refusal"):
        raise RequestFailed(f"the server withheld a reply: {message.get('refusal') or reason}")
    if is_garbled(text):
        raise RequestFailed(
            "the server's tokenizer is broken: it wrote Ġ for a space, and so misread the prompt"
            " too. Upgrade transformers where the server runs."
        )
    finish = FINISH_REASONS.get(str(reason).lower())
    if finish is None:
        raise Garbled(f"the server ended a reply with the finish reason {reason!r}")
    # Hidden thinking can use up the limit, and a base model can choose to say nothing.
    is_silent_base_model = "message" not in choice and choice["text"] is not None
    may_be_empty = finish == "length" or is_silent_base_model
    if not text.strip() and not may_be_empty:
        raise Garbled("the server's reply has no content")
    prompt_tokens = tokens_used(body, "prompt") or None
    return Reply(text, finish, _token_count(tokens), prompt_tokens)


def cut_off_completion(tokens: int) -> dict[str, Any]:
    """Returns what stands for a reply that used up its limit, where its text cannot be had."""
    choice = {"message": {"content": ""}, "finish_reason": "length"}
    return {"choices": [choice], "usage": {"completion_tokens": tokens}}


def read_models(body: Any) -> dict[str, int | None] | None:
    """Returns each model's context where the server tells it, or None for no list of models."""
    try:
        models = body if isinstance(body, list) else body["data"] or []
        contexts = {str(model["id"]): model.get("max_model_len") for model in models}
    except (LookupError, TypeError):
        return None
    return {name: size if isinstance(size, int) else None for name, size in contexts.items()}
