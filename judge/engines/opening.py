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

# These three describe the default model.
WEIGHT_BYTES = 17e9  # with their buffers
BYTES_A_TOKEN = 147_456  # in its cache
CONTEXT = 131_072
VLLM_SHARE = 0.92  # its default gpu_memory_utilization
GIB = 2**30  # the unit in which cards are sold
LIST_GPUS = """from torch import cuda
for card in range(cuda.device_count()): print(cuda.get_device_properties(card).total_memory)"""
KEY_VARIABLE = "COT_AUDIT_API_KEY"
# Each with the packages that it needs, and the better one first.
LOCAL_ENGINES = {"vllm": ["vllm"], "transformers": ["transformers", "torch", "accelerate"]}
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
    """Returns the engine to load. `stored` is the model, if it comes from a judge in the file."""
    if chosen not in (None, *LOCAL_ENGINES):
        raise AuditError(f"{chosen!r} runs no model. Choose {' or '.join(LOCAL_ENGINES)}.")
    for name, packages in LOCAL_ENGINES.items():
        if chosen in (None, name) and all(map(find_spec, packages)):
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
    """Returns the bytes of each card, by asking in another process.

    Once CUDA has started in this one, vLLM can no longer fork, and would run the user's script
    a second time.
    """
    asked = subprocess.run([sys.executable, "-P", "-c", LIST_GPUS], capture_output=True, text=True)
    return [int(line) for line in asked.stdout.splitlines() if line.isdigit()]


def _bytes_needed(arguments: Mapping[str, Any], longest: list[Request]) -> float:
    """Returns what the default model takes, with one request of the full context in its cache."""
    context = arguments.get("max_model_len")
    if not isinstance(context, int) or context <= 0:
        lengths = [request.rough_tokens + request.sampling.max_tokens for request in longest]
        context = with_margin(max(lengths, default=0))
    return WEIGHT_BYTES + BYTES_A_TOKEN * min(context, CONTEXT)


def _check_default_model_fits(
    engine: str, arguments: Mapping[str, Any], longest: list[Request]
) -> None:
    """Stops before the download if the default model could not start on this machine."""
    cards = _gpu_memories()
    memory = sum(cards)
    needed = _bytes_needed(arguments, longest)
    if engine == "vllm":
        tensor_parts = arguments.get("tensor_parallel_size", 1)
        pipeline_parts = arguments.get("pipeline_parallel_size", 1)
        memory = sum(cards[: tensor_parts * pipeline_parts])
        needed /= arguments.get("gpu_memory_utilization", VLLM_SHARE)
    if memory >= needed:
        return
    available = f"it would have {memory / GIB:.1f} here" if cards else "this machine has no GPU"
    raise AuditError(
        f"The default judge is a 16 GB download, and needs about {needed / GIB:.1f} GiB of GPU"
        f" memory for these CoTs; {available}."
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
    arguments = options.engine_arguments
    if options.model:
        name = _local_engine(options.engine)
    elif model == DEFAULT_MODEL:
        name = _local_engine(options.engine)
        longest = list(longest)
        _check_default_model_fits(name, arguments, longest)
    else:
        name = _local_engine(options.engine, stored=model)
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
        """Returns the engine. Only one that fits its context to the work reads `longest`."""
        if not self.options.servers:
            request_fields.check_in_process(settings)
        arguments = {**self.options.engine_arguments, **model_arguments(settings)}
        options = replace(self.options, engine_arguments=arguments)
        self.engine = self.engine or _load(self.model, options, longest)
        return self.engine


@asynccontextmanager
async def launching(options: EngineOptions, fallback: str | None = None) -> AsyncIterator[Launcher]:
    """Gives a launcher, and closes its engine. `fallback` is for options that name no model."""
    model = options.model or fallback
    launcher = Launcher(options, model or DEFAULT_MODEL)
    try:
        if options.servers:
            servers = _connect(options)
            launcher.engine = servers
            launcher.model = await servers.choose_model(model, insists=bool(options.model))
        yield launcher
    finally:
        if launcher.engine:
            await launcher.engine.close()
