"""Any number of servers, each taking work at its own pace and resting when it fails."""

import asyncio
from collections.abc import Callable, Sequence

from cot_audit_judge.engines import faults
from cot_audit_judge.engines.base import Reply, Request, RequestFailed, TooLong
from cot_audit_judge.engines.openai_format import Garbled, read_models, read_reply
from cot_audit_judge.engines.server import Response, Server, base_url
from cot_audit_store.errors import AuditError

SLOTS = 64
FIRST_REST, LONGEST_REST = 0.25, 30.0
MOST_STRIKES = 8  # about a minute of failures in a row
MOST_RATE_LIMITS = 60
MOST_TRIES = 7  # of one request that servers answer with an error


async def _listing(server: Server) -> Response:
    for rest in (FIRST_REST, 4 * FIRST_REST):
        if not (response := await server.call("/models")).is_transient:
            return response
        await asyncio.sleep(min(LONGEST_REST, response.retry_after or rest))
    return await server.call("/models")


def _whole_reply(server: Server, request: Request, response: Response) -> Reply:
    """A verdict on part of a CoT must not pass for one on all of it."""
    reply = read_reply(response.body)
    if faults.was_cut_by_ollama(response.body):
        raise TooLong
    if faults.was_cut(request.prompt, response.body):
        raise AuditError(
            f"{server} cuts long prompts without saying so, and may have cut earlier ones."
            " Give it a longer context, and start again under another name."
        )
    return reply


class ServerEngine:
    def __init__(
        self,
        addresses: Sequence[str],
        key: str | None,
        slots: int | None,
        say: Callable[[str], None],
    ) -> None:
        urls, key = dict.fromkeys(map(base_url, addresses)), (key or "").strip()
        if not key.isprintable():
            raise AuditError("The server's key has a line break or a control character in it.")
        self._servers = [Server(url, key) for url in urls]
        self._watching = [asyncio.create_task(one.report_silences(say)) for one in self._servers]
        self._say, self._model = say, ""
        self._free: asyncio.Queue[Server] = asyncio.Queue()
        for server in self._servers * (slots or SLOTS):
            self._free.put_nowait(server)
        self.capacity = self._free.qsize()

    async def close(self) -> None:
        for server, watching in zip(self._servers, self._watching, strict=True):
            watching.cancel()
            await server.session.close()

    async def choose_model(self, model: str | None) -> str:
        """Checks that the servers have it. With none named, takes the only one they have."""
        responses, down = await asyncio.gather(*map(_listing, self._servers)), []
        for server, response in zip(self._servers, responses, strict=True):
            if response.is_transient:
                down.append(server.describe(response))
                continue
            if response.status != 200 or (served := read_models(response.body)) is None:
                raise server.fatal(response)
            model = model or (next(iter(served)) if len(served) == 1 else None)
            if model not in served:
                wanted = f"has no model {model!r}" if model else "needs a --model"
                names = ", ".join(list(served)[:20]) or "nothing"
                raise AuditError(f"{server} {wanted}. It serves: {names}.")
            server.context = served[model]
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
                response = await server.ask(self._model, request)
                if response.status == 200:
                    try:
                        reply = _whole_reply(server, request, response)
                    except Garbled as garbled:
                        response = Response(502, str(garbled))
                    else:
                        server.strikes = 0
                        return reply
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
        while (server := await self._free.get()).rests_until > loop.time():
            loop.call_at(server.rests_until + 0.001, self._free.put_nowait, server)
        return server

    def _rest(self, server: Server, response: Response) -> None:
        """Requests that fail together count as one strike."""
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
            raise AuditError(f"{server.describe(response)} Giving up; the same command carries on.")
