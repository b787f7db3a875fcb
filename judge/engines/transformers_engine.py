"""transformers in this process, for machines without vLLM. Requests run in padded batches."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cot_audit_judge.engines.base import Reply, Request, new_seed
from cot_audit_judge.engines.tokens import Tokenizer, room_for_reply
from cot_audit_store.errors import AuditError, Option

BATCH = 8
MOST_WIDENED = 400_000_000  # parameters, so that widening takes under 1 GB more


@dataclass(eq=False)
class Waiting:
    request: Request
    ids: list[int]
    room: int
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
        if not {"dtype", "torch_dtype"} & {*arguments} and _is_better_widened(self._model):
            self._model.float()
        ends = self._model.generation_config.eos_token_id
        self._ends = {
            *(ends if isinstance(ends, list) else [ends]),
            self._tokenizer.inner.eos_token_id,
        } - {None}
        # The model's own file could add a top-k or a penalty that the judge does not record.
        self._model.generation_config = GenerationConfig()
        self._batch = capacity or BATCH
        self.capacity = 2 * self._batch  # the next batch gathers while this one runs
        self._waiting: list[Waiting] = []
        self._runner: asyncio.Task[None] | None = None
        self._closed = False

    async def generate(self, request: Request) -> Reply:
        ids = self._tokenizer.encode(request)
        room = room_for_reply(request, len(ids), self._tokenizer.context)
        mine = Waiting(request, ids, room, asyncio.get_running_loop().create_future())
        self._waiting.append(mine)
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run_batches())
        return await mine.reply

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
                for one in batch:
                    _settle(one.reply, failure)

    def _take_batch(self) -> list[Waiting]:
        """Requests that sample alike, and that fit the context when padded to one length."""
        batch: list[Waiting] = []
        first, context = self._waiting[0].request, self._tokenizer.context
        for one in self._waiting:
            alike = (one.request.sampling, one.request.choices) == (first.sampling, first.choices)
            longest = max(len(other.ids) for other in [*batch, one])
            fits = longest + max(other.room for other in [*batch, one]) <= context
            if alike and fits and len(batch) < self._batch:
                batch.append(one)
        self._waiting = [one for one in self._waiting if one not in batch]
        return batch

    def _generate(self, batch: list[Waiting]) -> None:
        import torch

        request, pad = batch[0].request, min(self._ends)
        start, device = max(len(one.ids) for one in batch), self._model.device
        gaps = [start - len(one.ids) for one in batch]
        ids = torch.tensor([[pad] * gap + one.ids for gap, one in zip(gaps, batch, strict=True)])
        mask = (torch.arange(start) >= torch.tensor(gaps)[:, None]).long()

        def ended(sequences: Any, *_: Any, **__: Any) -> Any:
            for one, sequence in zip(batch, sequences, strict=True):
                if not one.ended:
                    self._end_if_due(one, sequence[start:])
            return torch.tensor([one.ended or self._closed for one in batch], device=device)

        options: dict[str, Any] = {"do_sample": False}
        if request.sampling.temperature:
            options = {"do_sample": True, "top_k": 0, "top_p": request.sampling.top_p}
            options["temperature"] = request.sampling.temperature
        if request.choices:
            options["prefix_allowed_tokens_fn"] = lambda _, so_far: self._allowed(
                request, so_far[start:]
            )
        torch.manual_seed(new_seed())  # the rows of a batch draw apart
        self._model.generate(
            ids.to(device),
            attention_mask=mask.to(device),
            max_new_tokens=max(one.room for one in batch),
            pad_token_id=pad,
            eos_token_id=list(self._ends),
            stopping_criteria=[ended],
            **options,
        )

    def _allowed(self, request: Request, so_far: Any) -> list[int]:
        written = so_far.tolist()
        choices = [
            self._tokenizer.inner.encode(c, add_special_tokens=False) for c in request.choices
        ]
        following = [ids[len(written) :] for ids in choices if ids[: len(written)] == written]
        return [ids[0] for ids in following if ids] or [min(self._ends)]

    def _end_if_due(self, one: Waiting, generated: Any) -> None:
        """Hands a reply over as soon as it ends, while the rest of its batch runs on."""
        stops = one.request.sampling.stop
        tail = self._tokenizer.decode(generated[-32:].tolist()) if stops else ""
        stopped = int(generated[-1]) in self._ends or any(stop in tail for stop in stops)
        if stopped or len(generated) >= one.room:
            one.ended, text = True, self._tokenizer.reply_text(one.request, generated.tolist())
            reply = Reply(text, "stop" if stopped else "length", len(generated), len(one.ids))
            one.reply.get_loop().call_soon_threadsafe(_settle, one.reply, reply)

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
