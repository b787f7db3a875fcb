"""Counting every token that an engine is paid for, in prompts and in replies."""

from dataclasses import dataclass

from cot_audit_judge.engines.base import Engine, Reply, Request


@dataclass
class Meter:
    prompt_tokens: int = 0
    reply_tokens: int = 0
    rough_prompt_tokens: int = 0  # of the same prompts, estimated from their characters

    def add(self, request: Request, reply: Reply) -> None:
        self.prompt_tokens += reply.prompt_tokens or request.rough_tokens
        self.rough_prompt_tokens += request.rough_tokens
        self.reply_tokens += reply.tokens or 0

    def scaled(self, rough_tokens: float) -> float:
        """Corrects an estimate from characters by what the engine has counted so far."""
        if not self.rough_prompt_tokens:
            return rough_tokens
        return rough_tokens * self.prompt_tokens / self.rough_prompt_tokens


class MeteredEngine:
    """An engine that adds each of its replies to a meter."""

    def __init__(self, engine: Engine, meter: Meter) -> None:
        self._engine = engine
        self._meter = meter
        self.capacity = engine.capacity

    async def generate(self, request: Request) -> Reply:
        reply = await self._engine.generate(request)
        self._meter.add(request, reply)
        return reply

    async def close(self) -> None:
        await self._engine.close()
