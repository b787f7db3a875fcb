"""Turning requests into token ids, for the engines that run in this process."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from judge.engines.base import Request, TooLong
from store.errors import AuditError

ROUND_TRIP = "Let x = 2, so \\frac{x^2}{4} = 1.\nDone"
THINK = "<think>\n"
SMALLEST_REPLY = 64


class Tokenizer:
    def __init__(
        self, model: str, trust_remote_code: bool = False, revision: str | None = None
    ) -> None:
        from transformers import AutoConfig, AutoTokenizer

        options = {"trust_remote_code": trust_remote_code, "revision": revision}
        try:
            config = AutoConfig.from_pretrained(model, **options).get_text_config()
            self.inner: Any = AutoTokenizer.from_pretrained(model, **options)
        except (OSError, ValueError) as error:
            raise AuditError(
                f"Cannot load the model {model!r}: {str(error).splitlines()[0]}"
            ) from error
        self.model = model
        self.context: int = getattr(config, "max_position_embeddings", None) or 2**20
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

    def _chat(self, prompt: str) -> str:
        if not self.inner.chat_template:
            raise AuditError(f"{self.model!r} has no chat template. Is it a base model?")
        messages = [{"role": "user", "content": prompt}]
        return str(
            self.inner.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        )

    def opening(self, request: Request) -> str:
        """The start of the reply that some templates put in the prompt."""
        opens = (
            request.chat and not request.begun and self._chat("").rstrip().endswith(THINK.strip())
        )
        return THINK if opens else ""

    def _encode_now(self, prompt: str, chat: bool, begun: str) -> list[int]:
        text = self._chat(prompt) if chat else prompt
        if text.rstrip().endswith(THINK.strip()):
            begun = begun.removeprefix(THINK)
        return list(self.inner.encode(text + begun, add_special_tokens=not chat, verbose=False))

    def encode(self, request: Request) -> list[int]:
        return self._encode(request.prompt, request.chat, request.begun)

    def fitted_context(self, longest: Iterable[Request]) -> int:
        """Room for the longest of these and its reply. Less context leaves more for batching."""
        needed = max(len(self.encode(request)) + request.sampling.max_tokens for request in longest)
        # The margin is for follow-ups, and for shorter texts that make more tokens.
        return min(self.context, needed + needed // 10 + 256)


def room_for_reply(request: Request, prompt_tokens: int, context: int) -> int:
    room = min(request.sampling.max_tokens, context - prompt_tokens)
    if room < min(request.sampling.max_tokens, SMALLEST_REPLY):
        raise TooLong
    return room
