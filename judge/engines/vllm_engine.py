"""vLLM in this process. Each request ends, or fails, on its own."""

import asyncio
import gc
import os
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from cot_audit_judge.engines.base import Reply, Request, RequestFailed, new_seed
from cot_audit_judge.engines.tokens import Tokenizer, room_for_reply
from cot_audit_judge.engines.watchdog import Watchdog
from cot_audit_store.errors import AuditError, Option

QUIET = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}


class VllmEngine:
    def __init__(
        self,
        model: str,
        arguments: Mapping[str, Any],
        longest: Iterable[Request],
        capacity: int | None,
    ) -> None:
        for name, value in QUIET.items():
            os.environ.setdefault(name, value)
        from vllm import AsyncEngineArgs
        from vllm.platforms import current_platform
        from vllm.v1.engine.async_llm import AsyncLLM

        self._tokenizer = Tokenizer(model, arguments)
        defaults = {
            "max_model_len": self._tokenizer.fitted_context(longest),
            "seed": new_seed(),
            "generation_config": "vllm",  # the model's own file could cap or change the sampling
            "disable_log_stats": True,
        }
        self._watchdog = Watchdog()
        try:
            self._llm = AsyncLLM.from_engine_args(
                AsyncEngineArgs(model=model, **defaults | dict(arguments))
            )
        except Exception as error:  # from vLLM, pydantic, torch or the hub
            self._watchdog.close()
            raise AuditError(
                f"vLLM could not start: {error}\nPass its settings with ",
                Option("engine_arguments"),
                ", such as tensor_parallel_size=2 or max_model_len=32768.",
            ) from error
        self._watchdog.stop_looking()
        self._context: int = self._llm.model_config.max_model_len
        # Some wait inside vLLM, so that a finished request's place is taken in the same step.
        self.capacity = capacity or self._llm.vllm_config.scheduler_config.max_num_seqs * 5 // 4 + 2
        self._ids = count()
        # On a CPU it dies when a seeded prompt is read in chunks. There, its own seed must do.
        self._takes_seeds = not current_platform.is_cpu()

    async def generate(self, request: Request) -> Reply:
        from vllm import SamplingParams
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
        from vllm.v1.engine.exceptions import EngineDeadError

        ids = self._tokenizer.encode(request)
        sampling = request.sampling
        choices = list(request.choices)
        parameters = SamplingParams(
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            max_tokens=room_for_reply(request, len(ids), self._context),
            seed=new_seed() if self._takes_seeds else None,
            stop=list(sampling.stop),
            structured_outputs=StructuredOutputsParams(choice=choices) if choices else None,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        try:
            outputs = self._llm.generate(tokens_input(ids), parameters, str(next(self._ids)))
            done = [output async for output in outputs][-1].outputs[0]
        except EngineDeadError as error:
            raise AuditError("vLLM died; its log is above. The same command carries on.") from error
        except Exception as error:  # the engine lives on, so the fault is this request's
            raise RequestFailed(f"vLLM refused a request: {error.__cause__ or error}") from error
        if done.finish_reason not in ("stop", "length"):
            raise RequestFailed(f"vLLM ended a request with {done.finish_reason!r}")
        text = self._tokenizer.reply_text(request, done.token_ids)
        return Reply(text, done.finish_reason, len(done.token_ids), len(ids))

    async def close(self) -> None:
        self._llm.shutdown(timeout=10)  # without time to exit, its processes are killed
        self._watchdog.close()
        del self._llm
        await asyncio.sleep(0)
        gc.collect()  # its finaliser fails if left until the interpreter exits
