"""Choosing an engine, and saying what to do where the choice cannot work."""

import logging
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from cot_audit_judge.engines import request_fields
from cot_audit_judge.engines.base import Engine, Request
from cot_audit_judge.engines.overrides import DEFAULT_MODEL, MODEL_ARGUMENTS, model_arguments
from cot_audit_judge.engines.tokens import with_margin
from cot_audit_judge.engines.transformers_engine import TransformersEngine
from cot_audit_judge.engines.vllm_engine import VllmEngine
from cot_audit_store.errors import AuditError, Option, Part

if TYPE_CHECKING:
    from cot_audit_judge.engines.servers import ServerEngine

# Of the default model: its weights with their buffers, its cache, and its longest context.
WEIGHT_BYTES, BYTES_A_TOKEN, CONTEXT = 17e9, 147_456, 131_072
VLLM_SHARE = 0.92  # its default gpu_memory_utilization
GIB = 2**30  # the unit in which cards are sold
LIST_GPUS = """from torch import cuda
for card in range(cuda.device_count()): print(cuda.get_device_properties(card).total_memory)"""
KEY_VARIABLE = "COT_AUDIT_API_KEY"
LOCAL_ENGINES = ("vllm", "transformers")
SERVER_FACTS = (*MODEL_ARGUMENTS, "max_model_len")
USE_A_SERVER: list[Part] = [
    "use a model served elsewhere: ",
    Option("servers", ["http://HOST:8000/v1"]),
]


@dataclass(frozen=True)
class EngineOptions:
    model: str | None = None
    servers: Sequence[str] = ()
    engine: str | None = None  # in this process: "vllm" where installed, else "transformers"
    engine_arguments: Mapping[str, Any] = field(default_factory=dict)
    concurrency: int | None = None
    key_env: str | None = None
    say: Callable[[str], None] = logging.getLogger("cot-audit").warning

    @property
    def key(self) -> str | None:
        return os.environ.get(self.key_env or KEY_VARIABLE)


def _local_engine(chosen: str | None, stored: str | None = None) -> str:
    """`stored` is the model, where it comes from a judge in the file."""
    if chosen not in (None, *LOCAL_ENGINES):
        raise AuditError(f"{chosen!r} runs no model. Choose {' or '.join(LOCAL_ENGINES)}.")
    needs = {"vllm": ["vllm"], "transformers": ["transformers", "torch", "accelerate"]}
    for name in [chosen] if chosen else LOCAL_ENGINES:
        if all(map(find_spec, needs[name])):
            return name
    if stored and not chosen:
        raise AuditError(
            f"The audit does not keep the address of a server. If {stored} runs on one, add ",
            Option("servers", ["http://HOST:8000/v1"]),
            "\nTo run it here, `pip install '.[vllm]'` or '.[transformers]' in your clone of"
            " cot-audit.",
        )
    raise AuditError(
        f"{chosen or 'vllm'} is not installed. In your clone of cot-audit, either\n"
        "  - run `pip install '.[vllm]'`, on Linux with a GPU\n"
        "  - run `pip install '.[transformers]'` and choose a small ",
        Option("model"),
        "\nor ",
        *USE_A_SERVER,
    )


def _gpu_memories() -> list[int]:
    """Asked in another process. Once CUDA has started in this one, vLLM can no longer fork, and
    would run the user's script a second time.
    """
    asked = subprocess.run([sys.executable, "-P", "-c", LIST_GPUS], capture_output=True, text=True)
    return [int(line) for line in asked.stdout.splitlines() if line.isdigit()]


def _check_default_model_fits(
    engine: str, arguments: Mapping[str, Any], longest: list[Request]
) -> None:
    """vLLM starts only if one request of the full context fits beside the weights."""
    cards = _gpu_memories()
    used = arguments.get("tensor_parallel_size", 1) * arguments.get("pipeline_parallel_size", 1)
    memory = sum(cards[:used] if engine == "vllm" else cards)
    most = max((one.rough_tokens + one.sampling.max_tokens for one in longest), default=0)
    limit = arguments.get("max_model_len")
    tokens = limit if isinstance(limit, int) and limit > 0 else with_margin(most)
    usable = arguments.get("gpu_memory_utilization", VLLM_SHARE) if engine == "vllm" else 1
    if memory < (needed := (WEIGHT_BYTES + BYTES_A_TOKEN * min(tokens, CONTEXT)) / usable):
        found = f"it would have {memory / GIB:.1f} here" if cards else "this machine has no GPU"
        raise AuditError(
            f"The default judge is a 16 GB download, and needs about {needed / GIB:.1f} GiB of GPU"
            f" memory for these CoTs; {found}."
            " Nothing was downloaded. You can\n"
            "  - ",
            *USE_A_SERVER,
            "\n  - choose a smaller model with ",
            Option("model"),
            "\n  - shorten its replies with ",
            Option("max_tokens"),
            "\n  - spread it over several GPUs: ",
            Option("engine_arguments", {"tensor_parallel_size": 2}),
            "\n  - try it all the same: ",
            Option("model", DEFAULT_MODEL),
        )


def _load(model: str, options: EngineOptions, longest: Iterable[Request]) -> Engine:
    stored = None if options.model or model == DEFAULT_MODEL else model
    name, arguments = _local_engine(options.engine, stored), options.engine_arguments
    if model == DEFAULT_MODEL and not options.model:
        _check_default_model_fits(name, arguments, longest := list(longest))
    options.say(f"Loading {model} with {name}.")
    if name == "vllm":
        return VllmEngine(model, arguments, longest, options.concurrency)
    return TransformersEngine(model, arguments, options.concurrency)


def _connect(options: EngineOptions) -> "ServerEngine":
    from cot_audit_judge.engines.servers import ServerEngine  # aiohttp is slow to import

    if options.engine or {*options.engine_arguments} - {*SERVER_FACTS}:
        raise AuditError(
            Option("engine"),
            " and ",
            Option("engine_arguments"),
            " do not reach a ",
            Option("servers"),
            f". You can only record how it was started, with {', '.join(SERVER_FACTS)}. To send a"
            " field, use ",
            Option("request_arguments"),
            ".",
        )
    if options.key_env and options.key_env not in os.environ:
        raise AuditError(
            Option("key_env"), " takes the name of a variable that is set, not the key."
        )
    addresses = [options.servers] if isinstance(options.servers, str) else options.servers
    context = options.engine_arguments.get("max_model_len")
    if not isinstance(context, int | None):
        raise AuditError(f"A server's max_model_len is a whole number, not {context!r:.80}.")
    return ServerEngine(addresses, options.key, options.concurrency, options.say, context)


@dataclass
class Launcher:
    """Knows the model at once, and loads it only if there turns out to be work."""

    options: EngineOptions
    model: str
    engine: Engine | None = None

    def start(self, settings: Mapping[str, Any], longest: Iterable[Request]) -> Engine:
        """`longest` is read only by an engine that fits its context to the work."""
        if not self.options.servers:
            request_fields.check_in_process(settings)
        arguments = {**self.options.engine_arguments, **model_arguments(settings)}
        options = replace(self.options, engine_arguments=arguments)
        self.engine = self.engine or _load(self.model, options, longest)
        return self.engine


@asynccontextmanager
async def launching(options: EngineOptions, fallback: str | None = None) -> AsyncIterator[Launcher]:
    """`fallback` is the model to use where the options name none."""
    model = options.model or fallback
    launcher = Launcher(options, model or DEFAULT_MODEL)
    try:
        if options.servers:
            launcher.engine = servers = _connect(options)
            launcher.model = await servers.choose_model(model, insists=bool(options.model))
        yield launcher
    finally:
        if launcher.engine:
            await launcher.engine.close()
