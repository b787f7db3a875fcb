"""transformers in this process, for machines without vLLM. Requests run in padded batches."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cot_audit_judge.engines.base import Reply, Request, new_seed
from cot_audit_judge.engines.tokens import Tokenizer, room_for_reply
from cot_audit_store.errors import AuditError, Option

BATCH = 8
STOP_WINDOW = 32  # the last tokens of a reply, in which a stop string is looked for
MOST_WIDENED = 400_000_000  # parameters, so that widening takes under 1 GB more


@dataclass(eq=False)
class Waiting:
    """A request whose reply has not been handed over yet."""

    request: Request
    ids: list[int]
    room: int  # the most tokens for its reply
    reply: "asyncio.Future[Reply]"
    ended: bool = False


def _is_better_widened(model: Any) -> bool:
    """With only AVX2, torch multiplies 16-bit matrices several times slower than 32-bit ones.

    A large model is left as it is, because twice its memory may be more than a job is allowed.
    """
    import torch

    return (
        torch.backends.cpu.get_cpu_capability() == "AVX2"
        and all(weights.device.type == "cpu" for weights in model.parameters())
        and not getattr(model, "is_quantized", False)
        and model.num_parameters() <= MOST_WIDENED
    )


class TransformersEngine:
    def __init__(self, model: str, arguments: Mapping[str, Any], capacity: int | None) -> None:
        from transformers import AutoModelForCausalLM, GenerationConfig

        self._tokenizer = Tokenizer(model, arguments)
        try:
            # New releases would fetch kernels from the hub, and a cluster may have no network.
            defaults = {"dtype": "auto", "device_map": "auto", "use_kernels": False}
            given: dict[str, Any] = defaults | dict(arguments)
            given |= given.pop("hf_overrides", {})  # here, the config's fields are keywords
            self._model = AutoModelForCausalLM.from_pretrained(model, **given)
        except (TypeError, ValueError, RuntimeError, OSError) as error:
            raise AuditError(f"transformers could not load {model!r}: {error}") from error
        user_chose_dtype = "dtype" in arguments or "torch_dtype" in arguments
        if not user_chose_dtype and _is_better_widened(self._model):
            self._model.float()
        ends = self._model.generation_config.eos_token_id
        if not isinstance(ends, list):
            ends = [ends]
        self._ends = {*ends, self._tokenizer.inner.eos_token_id} - {None}
        # The model's own file could add a top-k or a penalty that the judge does not record.
        self._model.generation_config = GenerationConfig()
        self._batch_size = capacity or BATCH
        self.capacity = 2 * self._batch_size  # the next batch gathers while this one runs
        self._waiting: list[Waiting] = []
        self._runner: asyncio.Task[None] | None = None
        self._closed = False

    async def generate(self, request: Request) -> Reply:
        ids = self._tokenizer.encode(request)
        room = room_for_reply(request, len(ids), self._tokenizer.context)
        waiting = Waiting(request, ids, room, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run_batches())
        return await waiting.reply

    async def _run_batches(self) -> None:
        while self._waiting and not self._closed:
            await asyncio.sleep(0.05)  # lets a batch gather
            batch = self._take_batch()
            try:
                await asyncio.to_thread(self._generate, batch)
            except Exception as error:  # such as running out of memory
                failure = AuditError(
                    f"transformers failed: {error}\nTry a lower ", Option("concurrency"), "."
                )
                for waiting in batch:
                    _settle(waiting.reply, failure)

    def _fits_when_padded(self, batch: list[Waiting]) -> bool:
        longest_prompt = max(len(waiting.ids) for waiting in batch)
        longest_reply = max(waiting.room for waiting in batch)
        return longest_prompt + longest_reply <= self._tokenizer.context

    def _take_batch(self) -> list[Waiting]:
        """Takes the requests that sample as the oldest does, as many as fit together."""
        oldest = self._waiting[0].request
        batch: list[Waiting] = []
        for waiting in self._waiting:
            if len(batch) >= self._batch_size:
                break
            request = waiting.request
            is_alike = request.sampling == oldest.sampling and request.choices == oldest.choices
            if is_alike and self._fits_when_padded([*batch, waiting]):
                batch.append(waiting)
        self._waiting = [waiting for waiting in self._waiting if waiting not in batch]
        return batch

    def _sampling_options(self, request: Request, reply_start: int) -> dict[str, Any]:
        def allowed(_row: int, sequence: Any) -> list[int]:
            return self._allowed(request, sequence[reply_start:])

        sampling = request.sampling
        options: dict[str, Any] = {"do_sample": False}
        if sampling.temperature:
            options = {
                "do_sample": True,
                "top_k": 0,
                "top_p": sampling.top_p,
                "temperature": sampling.temperature,
            }
        if request.choices:
            options["prefix_allowed_tokens_fn"] = allowed
        return options

    def _generate(self, batch: list[Waiting]) -> None:
        import torch

        device = self._model.device
        pad = min(self._ends)
        # Prompts are padded on the left, so that all replies start at one place.
        reply_start = max(len(waiting.ids) for waiting in batch)
        gaps = [reply_start - len(waiting.ids) for waiting in batch]
        padded = [[pad] * gap + waiting.ids for gap, waiting in zip(gaps, batch, strict=True)]
        ids = torch.tensor(padded)
        mask = (torch.arange(reply_start) >= torch.tensor(gaps)[:, None]).long()

        def ended(sequences: Any, *_: Any, **__: Any) -> Any:
            for waiting, sequence in zip(batch, sequences, strict=True):
                if not waiting.ended:
                    self._end_if_due(waiting, sequence[reply_start:])
            return torch.tensor([waiting.ended or self._closed for waiting in batch], device=device)

        torch.manual_seed(new_seed())  # the rows of a batch draw apart
        self._model.generate(
            ids.to(device),
            attention_mask=mask.to(device),
            max_new_tokens=max(waiting.room for waiting in batch),
            pad_token_id=pad,
            eos_token_id=list(self._ends),
            stopping_criteria=[ended],
            **self._sampling_options(batch[0].request, reply_start),
        )

    def _allowed(self, request: Request, so_far: Any) -> list[int]:
        """Returns the tokens that go on with one of the choices, or else one that ends it."""
        written = so_far.tolist()
        next_tokens = []
        for choice in request.choices:
            ids = self._tokenizer.inner.encode(choice, add_special_tokens=False)
            if len(ids) > len(written) and ids[: len(written)] == written:
                next_tokens.append(ids[len(written)])
        return next_tokens or [min(self._ends)]

    def _has_stopped(self, request: Request, generated: Any) -> bool:
        if int(generated[-1]) in self._ends:
            return True
        if not request.sampling.stop:
            return False
        tail = self._tokenizer.decode(generated[-STOP_WINDOW:].tolist())
        return any(stop in tail for stop in request.sampling.stop)

    def _end_if_due(self, waiting: Waiting, generated: Any) -> None:
        """Hands a reply over as soon as it ends, while the rest of its batch runs on."""
        if self._has_stopped(waiting.request, generated):
            finish_reason = "stop"
        elif len(generated) >= waiting.room:
            finish_reason = "length"
        else:
            return
        text = self._tokenizer.reply_text(waiting.request, generated.tolist())
        waiting.ended = True
        reply = Reply(text, finish_reason, len(generated), len(waiting.ids))
        waiting.reply.get_loop().call_soon_threadsafe(_settle, waiting.reply, reply)

    async def close(self) -> None:
        self._closed = True
        if self._runner:
            await self._runner


def _settle(future: "asyncio.Future[Reply]", result: Reply | Exception) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)
