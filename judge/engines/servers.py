"""Any number of servers, each taking work at its own pace and resting when it fails."""

import asyncio
import json
from collections.abc import Callable, Sequence

from cot_audit_judge.engines import faults
from cot_audit_judge.engines.base import Reply, Request, RequestFailed, TooLong
from cot_audit_judge.engines.openai_format import Garbled, read_models
from cot_audit_judge.engines.server import (
    FEWEST_CALM_ROUNDS,
    MOST_CALM_ROUNDS,
    Response,
    Server,
    base_url,
)
from cot_audit_store.errors import AuditError, Option

SLOTS = 64
FIRST_REST, LONGEST_REST = 0.25, 30.0
MOST_STRIKES = 8  # about a minute of failures in a row
MOST_RATE_LIMITS = 60
MOST_TRIES = 7  # of one request that servers answer with an error
DIED_ON_CPU = (
    " vLLM's engine died. On a CPU, requests with a seed kill it unless it is started with"
    " `vllm serve --no-enable-chunked-prefill`."
)


async def _listing(server: Server) -> Response:
    for rest in (FIRST_REST, 4 * FIRST_REST):
        if not (response := await server.call("/models")).is_transient:
            return response
        await asyncio.sleep(min(LONGEST_REST, response.retry_after or rest))
    return await server.call("/models")


class ServerEngine:
    def __init__(
        self,
        addresses: Sequence[str],
        key: str | None,
        slots: int | None,
        say: Callable[[str], None],
        context: int | None = None,
    ) -> None:
        urls, key = dict.fromkeys(map(base_url, addresses)), (key or "").strip()
        if not key.isprintable():
            raise AuditError("The server's key has a line break or a control character in it.")
        self._slots = slots or SLOTS
        self._servers = [Server(url, key, self._slots, context) for url in urls]
        self._watching = [asyncio.create_task(one.report_silences(say)) for one in self._servers]
        self._say, self._model, self._vllm_died = say, "", False
        self._free: asyncio.Queue[Server] = asyncio.Queue()
        for server in self._servers * self._slots:
            self._free.put_nowait(server)
        self.capacity = self._free.qsize()

    async def close(self) -> None:
        for server, watching in zip(self._servers, self._watching, strict=True):
            watching.cancel()
            await server.session.close()

    async def choose_model(self, model: str | None, *, insists: bool = True) -> str:
        """With none named, takes the only one that the servers have.

        A model that the user `insists` on need not be listed: Azure's list has no deployments,
        and Anthropic's refuses the key that its chats accept.
        """
        insists = insists and model is not None
        responses, down = await asyncio.gather(*map(_listing, self._servers)), []
        for server, response in zip(self._servers, responses, strict=True):
            if response.is_transient and not (insists and response.status):
                down.append(server.describe(response))
                continue
            served = read_models(response.body) if response.status == 200 else None
            if served is None:
                if insists:
                    continue
                raise server.fatal(response)
            if (
                '"owned_by": "vllm"' in json.dumps(response.body)
                and await server.drops_seeds_on_cpu()
            ):
                self._say(
                    f"{server} looks like vLLM on a CPU, which cannot take seeds. If you restart"
                    " it, use `vllm serve --seed N` with a new N, or it may repeat its replies."
                )
            model = model or (next(iter(served)) if len(served) == 1 else None)
            names = ", ".join(list(served)[:20]) or "nothing"
            if model in served:
                server.context = served[model] or server.context
            elif f"{model}:latest" in served:  # Ollama's full name for it
                continue
            elif insists:
                server.also_listed = f" It lists: {names}."
                self._say(
                    f"{server} does not list {model!r}; asking all the same.{server.also_listed}"
                )
            elif model:
                raise AuditError(f"{server} has no model {model!r}. It serves: {names}.")
            else:
                raise AuditError(f"{server} needs a ", Option("model"), f". It serves: {names}.")
        if model is None or len(down) == len(self._servers):
            raise AuditError(f"No server answers. {' '.join(down)}")
        for line in down:
            self._say(f"{line} It will be tried again.")
        self._model = model
        return model

    async def generate(self, request: Request) -> Reply:
        tries = 0
        while True:
            server = await self._take()
            try:
                is_alone, overflows = server.slots == 1, server.overflows
                response = await server.ask(self._model, request)
                if response.status == 200:
                    try:
                        reply = await server.whole_reply(self._model, request, response.body)
                    except Garbled as garbled:
                        response = Response(502, str(garbled))
                    else:
                        server.strikes = 0
                        self._regrow(server)
                        return reply
                if response.status >= 500 and faults.CROWDED.search(response.message):
                    if is_alone:  # so the others were not at fault
                        server.calm_rounds = FEWEST_CALM_ROUNDS
                        raise TooLong
                    if overflows == server.overflows:  # those that fail together count once
                        self._make_room(server)
                    continue
                if not response.is_transient:
                    raise server.failure(response)
                self._rest(server, response)
            finally:
                self._free.put_nowait(server)
            tries += response.status not in (0, 429)
            if tries >= MOST_TRIES:
                server.strikes = 0  # the fault may be this request's: let the next one tell
                raise RequestFailed(server.describe(response))

    async def _take(self) -> Server:
        loop = asyncio.get_running_loop()
        while True:
            server = await self._free.get()
            if server.slots > server.wanted_slots:
                server.slots -= 1
            elif server.rests_until > loop.time():
                loop.call_at(server.rests_until + 0.001, self._free.put_nowait, server)
            else:
                return server

    def _make_room(self, server: Server) -> None:
        """llama.cpp's slots share one context, and requests that overflow it together all fail.

        Their work is lost, so each overflow also lengthens the wait before more are tried.
        """
        server.wanted_slots = max(1, min(server.wanted_slots, server.most_open) // 2)
        server.calm_rounds = min(4 * server.calm_rounds, MOST_CALM_ROUNDS)
        server.overflows, server.replies_since_change = server.overflows + 1, 0
        if server.overflows == 1:
            self._say(
                f"Requests overflow {server} together, so fewer are sent at once. A longer context"
                " on the server, or a lower --concurrency, would waste less."
            )

    def _regrow(self, server: Server) -> None:
        server.replies_since_change += 1
        if server.replies_since_change >= server.calm_rounds * server.wanted_slots:
            server.wanted_slots = min(2 * server.wanted_slots, self._slots)
            server.calm_rounds = max(server.calm_rounds // 2, FEWEST_CALM_ROUNDS)
            server.replies_since_change = 0
            for _ in range(server.wanted_slots - server.slots):
                server.slots += 1
                self._free.put_nowait(server)

    def _rest(self, server: Server, response: Response) -> None:
        """Requests that fail together count as one strike."""
        self._vllm_died |= "EngineCore" in response.message
        now, before = asyncio.get_running_loop().time(), server.strikes
        rest = response.retry_after or min(LONGEST_REST, FIRST_REST * 2**before)
        if now >= server.rests_until:
            strike = MOST_STRIKES / MOST_RATE_LIMITS if response.status == 429 else 1
            server.strikes = min(before + strike, MOST_STRIKES + 1)
            server.rests_until = now + rest
            if before < 3 <= server.strikes or response.retry_after > LONGEST_REST:
                self._say(f"{server.describe(response)} Trying again in {rest:.0f} s.")
        elif response.retry_after:
            server.rests_until = max(server.rests_until, now + rest)
        if all(one.strikes > MOST_STRIKES for one in self._servers):
            advice = f"Giving up; the same command carries on.{DIED_ON_CPU * self._vllm_died}"
            raise AuditError(f"{server.describe(response)} {advice}")
