"""Any number of servers, each taking work at its own pace and resting when it fails."""

import asyncio
import json
from collections.abc import Callable, Sequence
from http import HTTPStatus

from cot_audit_judge.engines.base import Reply, Request, RequestFailed, TooLong
from cot_audit_judge.engines.openai_format import Garbled, read_models
from cot_audit_judge.engines.server import (
    FEWEST_CALM_ROUNDS,
    MOST_CALM_ROUNDS,
    NO_RESPONSE,
    Response,
    Server,
    base_url,
)
from cot_audit_store.errors import AuditError, Option

SLOTS = 64
FIRST_REST = 0.25  # seconds
LONGEST_REST = 30.0
STRIKES_TO_MENTION = 3
MOST_STRIKES = 8  # about a minute of failures in a row
MOST_RATE_LIMITS = 60  # in a row, which count as MOST_STRIKES
MOST_MODELS_NAMED = 20
MOST_TRIES = 7  # of one request that servers answer with an error
DIED_ON_CPU = (
    " vLLM's engine died. On a CPU, requests with a seed kill it unless it is started with"
    " `vllm serve --no-enable-chunked-prefill`."
)


async def _listing(server: Server) -> Response:
    """Asks for the server's list of models, up to three times."""
    for rest in (FIRST_REST, 4 * FIRST_REST):
        response = await server.call("/models")
        if not response.is_transient:
            return response
        await asyncio.sleep(min(LONGEST_REST, response.retry_after or rest))
    return await server.call("/models")


class ServerEngine:
    """An engine over servers. Each free slot of a server is one entry in a queue."""

    def __init__(
        self,
        addresses: Sequence[str],
        key: str | None,
        slots: int | None,
        say: Callable[[str], None],
        context: int | None = None,
    ) -> None:
        urls = dict.fromkeys(map(base_url, addresses))
        key = (key or "").strip()
        if not key.isprintable():
            raise AuditError("The server's key has a line break or a control character in it.")
        self._say = say
        self._model = ""
        self._vllm_died = False
        self._slots = slots or SLOTS
        self._servers = [Server(url, key, self._slots, context) for url in urls]
        self._watching = [
            asyncio.create_task(server.report_silences(say)) for server in self._servers
        ]
        self._free: asyncio.Queue[Server] = asyncio.Queue()
        for _ in range(self._slots):
            for server in self._servers:
                self._free.put_nowait(server)
        self.capacity = self._free.qsize()

    async def close(self) -> None:
        for server, watching in zip(self._servers, self._watching, strict=True):
            watching.cancel()
            await server.session.close()

    async def choose_model(self, model: str | None, *, insists: bool = True) -> str:
        """Returns the model to ask for. With none named, it is the only one that the servers have.

        A model that the user `insists` on need not be listed: Azure's list has no deployments,
        and Anthropic's refuses the key that its chats accept.
        """
        insists = insists and model is not None
        listings = await asyncio.gather(*map(_listing, self._servers))
        outages = []
        for server, listing in zip(self._servers, listings, strict=True):
            if listing.status == NO_RESPONSE or (listing.is_transient and not insists):
                outages.append(server.describe(listing))
            else:
                model = await self._read_listing(server, listing, model, insists)
        if model is None or len(outages) == len(self._servers):
            raise AuditError(f"No server answers. {' '.join(outages)}")
        for outage in outages:
            self._say(f"{outage} It will be tried again.")
        self._model = model
        return model

    async def _read_listing(
        self, server: Server, listing: Response, model: str | None, insists: bool
    ) -> str | None:
        """Learns what the list says of the server, and returns the model to ask it for."""
        contexts = read_models(listing.body) if listing.status == 200 else None
        if contexts is None:
            if insists:
                return model
            raise server.fatal(listing)

        is_vllm = '"owned_by": "vllm"' in json.dumps(listing.body)
        if is_vllm and await server.drops_seeds_on_cpu():
            self._say(
                f"{server} looks like vLLM on a CPU, which cannot take seeds. If you restart"
                " it, use `vllm serve --seed N` with a new N, or it may repeat its replies."
            )

        if not model and len(contexts) == 1:
            model = next(iter(contexts))
        if model in contexts:
            server.context = contexts[model] or server.context
        elif f"{model}:latest" not in contexts:  # Ollama's full name for it
            self._handle_unlisted(server, model, list(contexts), insists)
        return model

    def _handle_unlisted(
        self, server: Server, model: str | None, listed: list[str], insists: bool
    ) -> None:
        names = ", ".join(listed[:MOST_MODELS_NAMED]) or "nothing"
        if insists:
            server.also_listed = f" It lists: {names}."
            self._say(f"{server} does not list {model!r}; asking all the same.{server.also_listed}")
        elif model:
            raise AuditError(f"{server} has no model {model!r}. It serves: {names}.")
        else:
            raise AuditError(f"{server} needs a ", Option("model"), f". It serves: {names}.")

    async def generate(self, request: Request) -> Reply:
        tries = 0
        while True:
            server = await self._take()
            try:
                outcome = await self._try(server, request)
            finally:
                self._free.put_nowait(server)
            if isinstance(outcome, Reply):
                return outcome
            if outcome.is_overflow or outcome.status in (NO_RESPONSE, HTTPStatus.TOO_MANY_REQUESTS):
                continue  # these say nothing against the request
            tries += 1
            if tries >= MOST_TRIES:
                server.strikes = 0  # the fault may be this request's: let the next one tell
                raise RequestFailed(server.describe(outcome))

    async def _try(self, server: Server, request: Request) -> Reply | Response:
        """Returns the reply, or a failure that is worth another try. Any other is raised."""
        is_alone = server.slots == 1
        overflows_before = server.overflows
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

        if response.is_overflow:
            if is_alone:  # so the others were not at fault
                server.calm_rounds = FEWEST_CALM_ROUNDS
                raise TooLong
            if server.overflows == overflows_before:  # those that fail together count once
                self._make_room(server)
        elif response.is_transient:
            self._rest(server, response)
        else:
            raise server.failure(response)
        return response

    async def _take(self) -> Server:
        """Waits for a free slot of a server that is not resting. Slots given up are dropped."""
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
        """Halves the server's slots.

        llama.cpp's slots share one context, and requests that overflow it together all fail.
        Their work is lost, so each overflow also lengthens the wait before more are tried.
        """
        server.wanted_slots = max(1, min(server.wanted_slots, server.most_open) // 2)
        server.calm_rounds = min(4 * server.calm_rounds, MOST_CALM_ROUNDS)
        server.overflows += 1
        server.replies_since_change = 0
        if server.overflows == 1:
            self._say(
                f"Requests overflow {server} together, so fewer are sent at once. A longer context"
                " on the server, or a lower --concurrency, would waste less."
            )

    def _regrow(self, server: Server) -> None:
        """Counts a reply, and doubles the server's slots after enough of them without overflow."""
        server.replies_since_change += 1
        if server.replies_since_change < server.calm_rounds * server.wanted_slots:
            return
        server.wanted_slots = min(2 * server.wanted_slots, self._slots)
        server.calm_rounds = max(server.calm_rounds // 2, FEWEST_CALM_ROUNDS)
        server.replies_since_change = 0
        while server.slots < server.wanted_slots:
            server.slots += 1
            self._free.put_nowait(server)

    def _rest(self, server: Server, response: Response) -> None:
        """Rests a server that failed, twice as long for each strike. Gives up if all are out."""
        if "EngineCore" in response.message:
            self._vllm_died = True
        now = asyncio.get_running_loop().time()
        rest = response.retry_after or min(LONGEST_REST, FIRST_REST * 2**server.strikes)
        if now >= server.rests_until:  # requests that fail together count as one strike
            server.rests_until = now + rest
            self._strike(server, response, rest)
        elif response.retry_after:
            server.rests_until = max(server.rests_until, now + rest)

        if all(other.strikes > MOST_STRIKES for other in self._servers):
            message = f"{server.describe(response)} Giving up; the same command carries on."
            if self._vllm_died:
                message += DIED_ON_CPU
            raise AuditError(message)

    def _strike(self, server: Server, response: Response, rest: float) -> None:
        """Counts a failure, and tells the user once there are several or the rest is long."""
        weight = 1.0
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            weight = MOST_STRIKES / MOST_RATE_LIMITS
        before = server.strikes
        server.strikes = min(before + weight, MOST_STRIKES + 1)
        if before < STRIKES_TO_MENTION <= server.strikes or response.retry_after > LONGEST_REST:
            self._say(f"{server.describe(response)} Trying again in {rest:.0f} s.")
