"""Any number of OpenAI-compatible servers, each taking work at its own pace."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from judge.engines.base import Reply, Request, RequestFailed, TooLong
from judge.engines.openai_format import (
    endpoint,
    error_message,
    is_about_length,
    portable,
    read_reply,
    request_body,
)
from store.errors import AuditError

SLOTS = 64
FIRST_REST, LONGEST_REST = 0.25, 30.0
MOST_STRIKES = 8  # about a minute of failures in a row
MOST_RATE_LIMITS = 60
MOST_TRIES = 7  # of one request that servers answer with an error
# A reply comes in one piece, after as long as it takes to write.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=2 * 3600)
LISTING_TIMEOUT = aiohttp.ClientTimeout(total=30)


@dataclass
class Server:
    url: URL
    context: int | None = None
    strikes: float = 0
    rests_until: float = 0

    def __str__(self) -> str:
        return str(self.url.with_user(None).with_query(None))


class Answer(NamedTuple):
    status: int  # 0: none came
    body: Any
    retry_after: float | None = None

    @property
    def is_transient(self) -> bool:
        out_of_credit = self.status == 429 and "insufficient_quota" in str(self.body)
        return (self.status in (0, 408, 409, 429) or self.status >= 500) and not out_of_credit


def _seconds(retry_after: str | None) -> float | None:
    with suppress(TypeError, ValueError):
        return min(3600, max(0, float(retry_after or "")))
    with suppress(TypeError, ValueError):
        return min(3600, max(0, parsedate_to_datetime(retry_after or "").timestamp() - time.time()))
    return None


def _server(address: str) -> Server:
    with suppress(ValueError):
        url = URL(address.strip())
        if url.scheme in ("http", "https") and url.host:
            path = url.path.rstrip("/").removesuffix("/chat/completions")
            return Server(url.with_path(path).with_query(url.query))
    raise AuditError("--server takes a base URL, such as http://127.0.0.1:8000/v1.")


class ServerEngine:
    def __init__(
        self,
        addresses: Sequence[str],
        key: str | None,
        slots: int | None,
        say: Callable[[str], None],
    ) -> None:
        self._servers = [_server(address) for address in dict.fromkeys(addresses)]
        self._key, self._say, self.model = (key or "").strip(), say, ""
        if not self._key.isprintable():
            raise AuditError("The server's key has a line break or a control character in it.")
        self.capacity = (slots or SLOTS) * len(self._servers)
        self._free: asyncio.Queue[Server] = asyncio.Queue()
        for server in self._servers * (slots or SLOTS):
            self._free.put_nowait(server)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=TIMEOUT
        )

    async def close(self) -> None:
        await self._session.close()

    async def _call(self, server: Server, path: str, body: dict[str, Any] | None = None) -> Answer:
        url = server.url.with_path(server.url.path.rstrip("/") + path).with_query(server.url.query)
        try:
            async with self._session.request(
                "POST" if body else "GET",
                url,
                json=body,
                headers={"Authorization": f"Bearer {self._key}"}
                if self._key and not url.user
                else {},
                timeout=TIMEOUT if body else LISTING_TIMEOUT,
                allow_redirects=False,
            ) as response:
                text = await response.text("utf-8", "replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            return Answer(0, str(error) or type(error).__name__)
        try:
            parsed = json.loads(text)
        except ValueError:
            parsed = text
        return Answer(response.status, parsed, _seconds(response.headers.get("Retry-After")))

    def _describe(self, server: Server, answer: Answer) -> str:
        said = (f"HTTP {answer.status}, " if answer.status else "") + error_message(answer.body)
        for secret in filter(None, [self._key, server.url.password, server.url.query_string]):
            said = said.replace(secret, "***")
        return f"{server}: {said[:300].rstrip('.')}."

    def _refusal(self, server: Server, answer: Answer) -> AuditError:
        hint = " Put the key in COT_AUDIT_API_KEY, or name its variable with --key-env."
        if answer.status not in (401, 403):
            hint = " Check the model, and that the URL ends in /v1." if answer.status == 404 else ""
        return AuditError(self._describe(server, answer) + hint)

    async def _listing(self, server: Server) -> Answer:
        for rest in (FIRST_REST, 4 * FIRST_REST):
            if not (answer := await self._call(server, "/models")).is_transient:
                return answer
            await asyncio.sleep(answer.retry_after or rest)
        return await self._call(server, "/models")

    async def choose_model(self, model: str | None) -> str:
        """Checks that the servers have it. With none named, takes the only one they have."""
        answers, down = await asyncio.gather(*map(self._listing, self._servers)), []
        for server, answer in zip(self._servers, answers, strict=True):
            if answer.is_transient:
                down.append(self._describe(server, answer))
                continue
            try:
                served = {str(one["id"]): one.get("max_model_len") for one in answer.body["data"]}
            except (LookupError, TypeError):
                raise self._refusal(server, answer) from None
            model = model or (next(iter(served)) if len(served) == 1 else None)
            if model not in served:
                wanted = f"has no model {model!r}" if model else "needs a --model"
                raise AuditError(f"{server} {wanted}. It serves: {', '.join(list(served)[:20])}.")
            server.context = served[model]
        if model is None or len(down) == len(self._servers):
            raise AuditError(f"No server answers. {' '.join(down)}")
        for line in down:
            self._say(f"{line} It will be tried again.")
        self.model = model
        return model

    async def _take(self) -> Server:
        loop = asyncio.get_running_loop()
        while (server := await self._free.get()).rests_until > loop.time():
            loop.call_at(server.rests_until + 0.001, self._free.put_nowait, server)
        return server

    def _rest(self, server: Server, answer: Answer) -> None:
        """Requests that fail together count as one strike."""
        now = asyncio.get_running_loop().time()
        rest = answer.retry_after or min(LONGEST_REST, FIRST_REST * 2**server.strikes)
        if now >= server.rests_until:
            server.strikes += MOST_STRIKES / MOST_RATE_LIMITS if answer.status == 429 else 1
            server.strikes = min(server.strikes, MOST_STRIKES + 1)
            server.rests_until = now + rest
            if server.strikes == 3:
                self._say(f"{self._describe(server, answer)} Trying again.")
        elif answer.retry_after:
            server.rests_until = max(server.rests_until, now + rest)
        if all(one.strikes > MOST_STRIKES for one in self._servers):
            raise AuditError(
                f"{self._describe(server, answer)} Giving up; the same command carries on."
            )

    async def _ask(self, server: Server, request: Request) -> Answer:
        body, path = request_body(self.model, request), endpoint(request)
        if server.context and body["max_tokens"] >= server.context:
            del body["max_tokens"]
        answer = await self._call(server, path, body)
        if answer.status in (400, 422):
            message = error_message(answer.body)
            if "max_tokens" in body and "max_completion_tokens" in message and not server.context:
                body["max_completion_tokens"] = body.pop("max_tokens")
                answer = await self._call(server, path, body)
        if answer.status in (400, 422):
            if is_about_length(error_message(answer.body)):
                # Without a limit, the server gives the reply whatever room the prompt leaves.
                if body.pop("max_tokens", None) or body.pop("max_completion_tokens", None):
                    answer = await self._call(server, path, body)
            elif request.begun:
                answer = await self._call(server, path, portable(body, request.choices))
        return answer

    async def generate(self, request: Request) -> Reply:
        tries = 0
        while True:
            server = await self._take()
            try:
                answer = await self._ask(server, request)
                if answer.status == 200:
                    try:
                        reply = read_reply(answer.body)
                    except RequestFailed as garbled:
                        answer = Answer(502, str(garbled))
                    else:
                        server.strikes = 0
                        return reply
                if not answer.is_transient:
                    raise self._final(server, answer)
                self._rest(server, answer)
            finally:
                self._free.put_nowait(server)
            tries += answer.status not in (0, 429)
            if tries >= MOST_TRIES:
                server.strikes = 0  # the fault may be this request's: let the next one tell
                raise RequestFailed(self._describe(server, answer))

    def _final(self, server: Server, answer: Answer) -> Exception:
        if answer.status not in (400, 413, 422):
            return self._refusal(server, answer)
        if answer.status == 413 or is_about_length(error_message(answer.body)):
            return TooLong()
        return RequestFailed(self._describe(server, answer))
