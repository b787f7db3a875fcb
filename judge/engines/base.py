"""What every engine takes and gives."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from cot_audit_judge.engines import request_fields
from cot_audit_store.errors import WordedError

_SEEDS = count(secrets.randbits(31))


def new_seed() -> int:
    """Returns the seed for one try of one request. With a fixed seed, an engine repeats itself."""
    return next(_SEEDS) % 2**31


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float
    max_tokens: int
    stop: tuple[str, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)  # the user's own, for each request

    @classmethod
    def of(cls, settings: Mapping[str, Any], stop: tuple[str, ...] = ()) -> "Sampling":
        fields = settings.get(request_fields.SETTING, {})
        return cls(settings["temperature"], settings["top_p"], settings["max_tokens"], stop, fields)


@dataclass(frozen=True)
class Request:
    prompt: str
    sampling: Sampling
    chat: bool = True  # False for a base model, which continues the prompt itself
    begun: str = ""  # the reply so far, for the model to continue
    choices: tuple[str, ...] = ()  # the only continuations allowed, where the engine can tell

    @property
    def rough_tokens(self) -> int:
        return (len(self.prompt) + len(self.begun)) // 3  # LaTeX is denser than prose


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str | None
    tokens: int | None
    prompt_tokens: int | None = None


class TooLong(Exception):
    """The prompt leaves no room for a reply in the model's context."""


class RequestFailed(WordedError):
    """This request got no reply, though others may."""


class Engine(Protocol):
    capacity: int  # how many requests keep it busy

    async def generate(self, request: Request) -> Reply:
        """Raises TooLong or RequestFailed for this request, and AuditError if none can work."""
        ...

    async def close(self) -> None: ...
