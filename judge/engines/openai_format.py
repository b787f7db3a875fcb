"""The bodies of OpenAI-style requests and replies, for servers and for batch files."""

import json
import re
from typing import Any

from judge.engines.base import Reply, Request, RequestFailed
from judge.markup import after_thinking

SHORTEST_ANALYSIS = 100  # characters
_ABOUT_LENGTH = re.compile(
    r"context.(length|size|window)|maximum (model )?length|max_model_len"
    r"|too (long|large|many tokens)|max_(new_)?tokens",
    re.I,
)


def endpoint(request: Request) -> str:
    return "/chat/completions" if request.chat else "/completions"


def request_body(model: str, request: Request) -> dict[str, Any]:
    sampling = request.sampling
    body: dict[str, Any] = {"model": model, "temperature": sampling.temperature}
    body |= {"top_p": sampling.top_p, "max_tokens": sampling.max_tokens}
    if sampling.stop:
        body["stop"] = list(sampling.stop)
    if not request.chat:
        return body | {"prompt": request.prompt}
    body["messages"] = [{"role": "user", "content": request.prompt}]
    if request.begun:
        # Chat templates drop thinking from past turns, and then cannot find what to continue.
        said = after_thinking(request.begun) or ""
        if len(said) < SHORTEST_ANALYSIS:  # it is all in the thinking, which goes in as plain text
            said = re.sub("</?think>", "", request.begun)
        body["messages"].append({"role": "assistant", "content": said.strip()})
        body |= {"continue_final_message": True, "add_generation_prompt": False}
        body["structured_outputs"] = {"choice": list(request.choices)}
    return body


def portable(body: dict[str, Any], choices: tuple[str, ...]) -> dict[str, Any]:
    """A continuation as a further turn, for servers that refuse vLLM's own fields."""
    plain = {
        name: body[name] for name in ("model", "temperature", "top_p", "max_tokens") if name in body
    }
    ask = {"role": "user", "content": f"Finish that line with {' or '.join(choices)} and no more."}
    return plain | {"messages": [*body["messages"], ask]}


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    return str(content or "").encode(errors="replace").decode()


def read_reply(body: Any) -> Reply:
    """Reasoning that came in a field of its own goes back between its tags."""
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message = choice.get("message") or {"content": choice["text"]}
        text = _text(message.get("content"))
        if thinking := _text(message.get("reasoning") or message.get("reasoning_content")):
            text = f"<think>\n{thinking}" + (f"\n</think>\n{text}" if text else "")
        finish_reason, tokens = choice.get("finish_reason"), usage.get("completion_tokens")
    except (LookupError, TypeError, AttributeError):
        raise RequestFailed(f"the reply is not a completion: {error_message(body)}") from None
    if finish_reason in ("abort", "error"):
        raise RequestFailed(f"the server ended a request with {finish_reason!r}")
    return Reply(
        text, finish_reason, tokens if isinstance(tokens, int) and 0 <= tokens < 2**31 else None
    )


def error_message(body: Any) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join((body if isinstance(body, str) else json.dumps(body)).split())


def is_about_length(message: str) -> bool:
    return bool(_ABOUT_LENGTH.search(message))
