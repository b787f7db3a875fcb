"""One OpenAI-compatible server: calling it in the terms that it accepts."""

import asyncio
import json
import posixpath
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from cot_audit_judge.engines import faults
from cot_audit_judge.engines.base import Reply, Request, RequestFailed, TooLong, new_seed
from cot_audit_judge.engines.keep_alive import probing_socket
from cot_audit_judge.engines.openai_format import (
    cut_off_completion,
    endpoint,
    portable,
    read_reply,
    request_body,
)
from cot_audit_store.errors import AuditError, Option, Part

# A reply comes in one piece, after as long as it takes to write.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=2 * 3600)
LISTING_TIMEOUT = aiohttp.ClientTimeout(total=30)
LONGEST_WAIT = 3600
FIRST_SILENCE = 30.0  # seconds without a reply before the user is told
FEWEST_CALM_ROUNDS, MOST_CALM_ROUNDS = 2, 64  # replies for each slot, before it gets more slots
OLLAMA_CONTEXT = 4096  # its smallest default
WRONG_KEY: list[Part] = [
    " Put the key in COT_AUDIT_API_KEY, or name its variable with ",
    Option("key_env"),
    ".",
]
HINTS: dict[int, list[Part]] = {
    401: WRONG_KEY,
    403: WRONG_KEY,
    404: [" Check the model, and that the URL ends in /v1."],
}


class Response(NamedTuple):
    status: int  # 0: none came
    body: Any
    retry_after: float = 0

    @property
    def message(self) -> str:
        return faults.error_message(self.body)

    @property
    def is_transient(self) -> bool:
        if self.status == 429:
            return not any(f.search(self.message) for f in (faults.NO_CREDIT, faults.NEVER_ALLOWED))
        return self.status in (0, 408, 409) or self.status >= 500


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["Retry-After-Ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["Retry-After"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["Retry-After"]).timestamp() - time.time()
    return 0


def _response(status: int, text: str, headers: Mapping[str, str]) -> Response:
    try:
        body = json.loads(text)
    except ValueError:
        body = text
    # A router that has begun its reply can only put the provider's error inside a 200.
    match body:
        case {"error": {"code": int(code)} as error} | {
            "choices": [{"error": {"code": int(code)} as error}]
        } if status == 200 and 400 <= code < 600:
            status, body = code, error
    return Response(status, body, min(LONGEST_WAIT, max(0, _retry_after(headers))))


def _within(limit: int, response: Response) -> Response:
    """A router may pass a second try to a longer context. A reply over the limit is cut off."""
    if not isinstance(response.body, dict):
        return response
    tokens = faults.tokens_used(response.body, "completion")
    if tokens > limit:
        return Response(200, cut_off_completion(tokens))
    return response


def base_url(address: str) -> URL:
    with suppress(ValueError):
        url = URL(address.strip())
        if url.scheme in ("http", "https") and url.host:
            path = url.path.rstrip("/").removesuffix("/chat/completions")
            return url.with_path(path).with_query(url.query)
    raise AuditError(Option("servers"), " takes a base URL, such as http://127.0.0.1:8000/v1.")


def _proxy_for(url: URL) -> URL | None:
    """aiohttp's `trust_env` would also send the passwords in ~/.netrc."""
    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    with suppress(ValueError):
        found = URL(proxy if "://" in proxy else f"http://{proxy}")
        if found.scheme in ("http", "https") and found.host:
            return found
    raise AuditError(f"{url.scheme.upper()}_PROXY must be a URL such as http://proxy:3128.")


class Server:
    def __init__(self, url: URL, key: str, slots: int, context: int | None) -> None:
        self._url, self._key, self._proxy = url, key, _proxy_for(url)
        connector = aiohttp.TCPConnector(limit=0, socket_factory=probing_socket)
        self.session = aiohttp.ClientSession(connector=connector)
        self._waiting, self.most_open, self._silent_since = 0, 0, 0.0
        self._own_names: dict[str, str | None] = {}  # of settings; None: it takes no such setting
        self.context = context
        self.slots = self.wanted_slots = slots  # it gives some up when requests crowd one another
        self.overflows, self.replies_since_change, self.calm_rounds = 0, 0, FEWEST_CALM_ROUNDS
        self.also_listed = ""  # where its list lacks our model
        self.strikes, self.rests_until = 0.0, 0.0

    def __str__(self) -> str:
        name = str(self._url.with_user(None).with_query(None))
        if self._proxy:
            name += f" (through the proxy {self._proxy.with_user(None)}; NO_PROXY can exempt it)"
        return name

    async def report_silences(self, say: Callable[[str], None]) -> None:
        """Runs until cancelled. Each silence that it reports is twice as long as the last."""
        patience = FIRST_SILENCE
        while True:
            await asyncio.sleep(FIRST_SILENCE / 10)
            if self._waiting and (silence := time.monotonic() - self._silent_since) >= patience:
                say(
                    f"Still waiting: {self} has sent no reply for {silence:.0f} s, with"
                    f" {self._waiting} request(s) open. A long reply can take minutes. If the"
                    " server has stalled, stop and run again: what is stored is kept."
                )
                patience = min(2 * patience, LONGEST_WAIT / 4)

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Response:
        url, sends_key = self._url, self._key and not self._url.user
        if not self._waiting:
            self._silent_since = time.monotonic()
        self._waiting += 1
        self.most_open = max(self.most_open, self._waiting)
        try:
            async with self.session.request(
                "POST" if body else "GET",
                url.with_path(posixpath.normpath(url.path.rstrip("/") + path)).with_query(
                    url.query
                ),
                json=body,
                headers={"Authorization": f"Bearer {self._key}"} if sends_key else {},
                timeout=TIMEOUT if body else LISTING_TIMEOUT,
                allow_redirects=False,
                proxy=self._proxy,
            ) as got:
                return _response(got.status, await got.text("utf-8", "replace"), got.headers)
        except (aiohttp.ClientError, TimeoutError) as error:
            return Response(0, str(error) or type(error).__name__)
        finally:
            self._waiting, self._silent_since = self._waiting - 1, time.monotonic()

    async def ask(self, model: str, request: Request) -> Response:
        """Asks again in other terms for as long as a refusal suggests some."""
        body = request_body(model, request)
        limit = min(body["max_tokens"], self.context or body["max_tokens"])
        body["max_tokens"] = limit
        may_be_seed, leaves_seed_out = True, False
        while True:
            sent = {own: body[name] for name in body if (own := self._own_names.get(name, name))}
            response = await self.call(endpoint(request), sent)
            if response.status == 200 and leaves_seed_out:
                self._own_names["seed"] = None  # only now: an error may merely quote the request
            if response.status == 200 and "max_tokens" not in body:
                return _within(limit, response)
            if response.status not in faults.BAD_REQUEST:
                return response
            message = response.message
            if faults.LIMIT_REACHED.search(message):
                return Response(200, cut_off_completion(limit))
            body["seed"] = new_seed()
            if leaves_seed_out := may_be_seed and "seed" in sent and "seed" in message.lower():
                del body["seed"]
                may_be_seed = False
            elif self._learns_from(response, sent):
                continue
            elif faults.overflows_context(message):
                # The room that is left is less than the limit, and a chat that names no limit gets
                # that room. A completion would get 16 tokens.
                if not (request.chat and body.pop("max_tokens", None)):
                    return response
            elif lower := faults.lower_limit(message, limit):
                limit = lower
                body["max_tokens"] = limit
            elif "continue_final_message" in body:
                body = portable(body, request.choices)
            else:
                return response

    def _learns_from(self, refusal: Response, sent: dict[str, Any]) -> bool:
        """Whether it refuses a setting that can be renamed, or left out with no effect."""
        if not faults.UNSUPPORTED.search(message := refusal.message):
            return False
        named = [n for n in ("max_tokens", "temperature", "top_p") if n in sent and n in message]
        if named[:1] == ["max_tokens"] and "max_completion_tokens" in message:
            self._own_names["max_tokens"] = "max_completion_tokens"
        elif neutral := [name for name in named if name != "max_tokens" and sent[name] == 1]:
            self._own_names[neutral[-1]] = None
        elif named and "max_tokens" not in named:
            raise AuditError(
                f"{self.describe(refusal)} Try ",
                Option("temperature", 1),
                " ",
                Option("top_p", 1),
                ".",
            )
        else:
            return False
        return True

    async def whole_reply(self, model: str, request: Request, completion: Any) -> Reply:
        """A verdict on part of a CoT must not pass for one on all of it."""
        reply = read_reply(completion)
        if completion.get("system_fingerprint") == "fp_ollama":
            if not request.chat:
                raise AuditError(
                    f"{self} is Ollama, which wraps a ", Option("base", True), " prompt as a chat."
                )
            sent = [message["content"] for message in request_body(model, request)["messages"]]
            if faults.lost_by_ollama(
                sent, completion, await self._ollama_context(model, completion)
            ):
                raise TooLong
        if faults.was_cut(request.prompt, completion):
            raise AuditError(
                f"{self} cuts long prompts without saying so, and may have cut earlier ones."
                " Give it a longer context, and start again under another name."
            )
        return reply

    async def drops_seeds_on_cpu(self) -> bool:
        """vLLM on a CPU dies when a seeded prompt is read in chunks, so it is sent no seeds.

        It does not name its device. The sign is the block size that its CPU backend chooses.
        """
        metrics = str((await self.call("/../metrics")).body)
        cache = metrics.partition("\nvllm:cache_config_info{")[2].partition("}")[0].split(",")
        if is_cpu := {'block_size="128"', 'user_specified_block_size="False"'} <= {*cache}:
            self._own_names["seed"] = None
        return is_cpu

    async def _ollama_context(self, model: str, completion: Any) -> int:
        """Its own API tells, once the model is loaded. Failing that, the least that it can be."""
        if not self.context:
            with suppress(LookupError, TypeError):
                loaded = (await self.call("/../api/ps")).body["models"]
                contexts = {one["name"]: one["context_length"] for one in loaded}
                self.context = int(contexts.get(model) or contexts[f"{model}:latest"])
        read = faults.tokens_used(completion, "prompt")
        return self.context or max(OLLAMA_CONTEXT, 1 << (read - 5).bit_length())

    def describe(self, response: Response) -> str:
        said = (f"HTTP {response.status}, " if response.status else "") + response.message
        passwords = [url.password for url in (self._url, self._proxy) if url]
        for secret in filter(None, [self._key, *passwords, self._url.query_string]):
            said = said.replace(secret, "***")
        return f"{self}: {said[:300].rstrip('.')}."

    def fatal(self, response: Response) -> AuditError:
        hint = HINTS.get(response.status, [])
        return AuditError(self.describe(response), *hint, self.also_listed)

    def failure(self, response: Response) -> Exception:
        """For a refusal that no retry will change."""
        if faults.NEVER_ALLOWED.search(response.message):
            return RequestFailed(self.describe(response))
        if response.status not in (*faults.BAD_REQUEST, 413):
            return self.fatal(response)
        if response.status == 413 or faults.is_too_long(response.message):
            return TooLong()
        return RequestFailed(self.describe(response))
