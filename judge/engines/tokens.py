"""From requests to token ids and back to text, for the engines that run in this process."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from cot_audit_judge.engines.base import Request, TooLong
from cot_audit_judge.engines.request_fields import TEMPLATE_FIELD
from cot_audit_judge.markup import THINKING, is_part_of_marker
from cot_audit_store.errors import AuditError, Option

ROUND_TRIP = "Let x = 2, so \\frac{x^2}{4} = 1.\nDone"
SMALLEST_REPLY = 64
UNKNOWN_CONTEXT = 2**20  # for a model whose config gives none


def _opened_thinking(prompt: str) -> str:
    """Returns the marker with which a chat template has begun the reply, or "" if it has not."""
    for markers in THINKING:
        if not markers.is_prose and prompt.rstrip().endswith(markers.opens):
            return f"{markers.opens}\n"
    return ""


def _template_variables(request: Request) -> dict[str, Any]:
    return dict(request.sampling.fields.get(TEMPLATE_FIELD, {}))


def check_variables(variables: Iterable[str], template: str, model: str) -> None:
    """A template ignores a variable that it does not know, which would falsify the record."""
    for name in variables:
        if not re.search(rf"\b{re.escape(name)}\b", template):
            raise AuditError(
                f"The chat template of {model!r} does not read {name!r}."
                f" Take it out of {TEMPLATE_FIELD}."
            )


class Tokenizer:
    def __init__(self, model: str, arguments: Mapping[str, Any]) -> None:
        from transformers import AutoConfig, AutoTokenizer

        trusted = {"trust_remote_code": arguments.get("trust_remote_code", False)}
        revision = arguments.get("revision")
        try:
            config = AutoConfig.from_pretrained(model, revision=revision, **trusted)
            self.inner: Any = AutoTokenizer.from_pretrained(
                arguments.get("tokenizer") or model,
                revision=arguments.get("tokenizer_revision", revision),
                **trusted,
            )
        except (OSError, ValueError) as error:
            raise AuditError(
                f"Cannot load the model {model!r}: {str(error).splitlines()[0]}"
            ) from error
        self.model = model
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.context: int = positions or UNKNOWN_CONTEXT
        # Some models' markers are special tokens, and would be skipped with the rest.
        self._hidden_tags = {
            number: token
            for token, number in self.inner.get_vocab().items()
            if is_part_of_marker(token) and not self.decode([number])
        }
        self._encode = lru_cache(64)(self._encode_now)  # a CoT's votes follow one another
        if self.decode(self.inner.encode(ROUND_TRIP)).strip() != ROUND_TRIP:
            raise AuditError(
                f"The tokenizer of {model!r} loses spaces or symbols with this version of"
                " transformers. Run `pip install --upgrade transformers`."
            )

    def decode(self, ids: list[int]) -> str:
        return str(
            self.inner.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        )

    def _chat(self, prompt: str, variables: Mapping[str, Any]) -> str:
        if not self.inner.chat_template:
            raise AuditError(
                f"transformers finds no chat template for {self.model!r}. Sample from a base model"
                " with ",
                Option("base", True),
                ", and serve one in Mistral's format with `vllm serve`.",
            )
        check_variables(variables, str(self.inner.chat_template), self.model)
        messages = [{"role": "user", "content": prompt}]
        return str(
            self.inner.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **variables
            )
        )

    def reply_text(self, request: Request, ids: Sequence[int]) -> str:
        """Returns the text up to any stop string, with the tag that a template may have opened."""
        runs = groupby(ids, self._hidden_tags.get)
        text = "".join(tag or self.decode(list(run)) for tag, run in runs)
        for stop in request.sampling.stop:
            text = text.partition(stop)[0]
        if request.begun or not request.chat:
            return text
        return _opened_thinking(self._chat("", _template_variables(request))) + text

    def _encode_now(self, prompt: str, chat: bool, begun: str, variables: str) -> list[int]:
        text = self._chat(prompt, json.loads(variables)) if chat else prompt
        begun = begun.removeprefix(_opened_thinking(text))
        return list(self.inner.encode(text + begun, add_special_tokens=not chat, verbose=False))

    def encode(self, request: Request) -> list[int]:
        variables = json.dumps(_template_variables(request))  # as text, for the cache
        return self._encode(request.prompt, request.chat, request.begun, variables)

    def fitted_context(self, longest: Iterable[Request]) -> int:
        """Returns room for the longest request and its reply. Less leaves more for batching."""
        needed = max(len(self.encode(request)) + request.sampling.max_tokens for request in longest)
        return min(self.context, with_margin(needed))


def with_margin(tokens: int) -> int:
    """Adds room for follow-ups, and for shorter texts that make more tokens."""
    return tokens + tokens // 10 + 256


def room_for_reply(request: Request, prompt_tokens: int, context: int) -> int:
    """Returns the most tokens that the reply may have, or raises TooLong if they are too few."""
    room = min(request.sampling.max_tokens, context - prompt_tokens)
    if room < min(request.sampling.max_tokens, SMALLEST_REPLY):
        raise TooLong
    return room
