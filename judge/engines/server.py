"""One OpenAI-compatible server: calling it in the terms that it accepts."""

import asyncio
import json
import posixpath
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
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
# A crowded server gets more slots again after so many replies for each slot.
FEWEST_CALM_ROUNDS = 2
MOST_CALM_ROUNDS = 64
OLLAMA_CONTEXT = 4096  # its smallest default
NO_RESPONSE = 0  # in place of a status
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
    status: int  # or NO_RESPONSE
    body: Any
    retry_after: float = 0

    @property
    def message(self) -> str:
        return faults.error_message(self.body)

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed later."""
        if self.status == HTTPStatus.TOO_MANY_REQUESTS:
            message = self.message
            return not (faults.NO_CREDIT.search(message) or faults.NEVER_ALLOWED.search(message))
        if self.status in (NO_RESPONSE, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT):
            return True
        return self.status >= 500

    @property
    def is_overflow(self) -> bool:
        """Whether the server's context ran out, for this request alone or for several together."""
        return self.status >= 500 and bool(faults.CROWDED.search(self.message))


def _retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that the server asks us to wait."""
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
            status = code
            body = error
    wait = min(LONGEST_WAIT, max(0, _retry_after(headers)))
    return Response(status, body, wait)


def _within(limit: int, response: Response) -> Response:
    """Counts a reply over the limit as cut off. A router may have found it a longer context."""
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
    """Reads the proxy from the environment. aiohttp's `trust_env` would also read ~/.netrc."""
    address = getproxies().get(url.scheme)
    if not address or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    if "://" not in address:
        address = f"http://{address}"
    with suppress(ValueError):
        proxy = URL(address)
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise AuditError(f"{url.scheme.upper()}_PROXY must be a URL such as http://proxy:3128.")


class Server:
    """A connection to one server, and what has been learned of it."""

    def __init__(self, url: URL, key: str, slots: int, context: int | None) -> None:
        self._url = url
        self._key = key
        self._proxy = _proxy_for(url)
        connector = aiohttp.TCPConnector(limit=0, socket_factory=probing_socket)
        self.session = aiohttp.ClientSession(connector=connector)
        self.context = context
        self.also_listed = ""  # a sentence on its models, where they do not include ours
        self._field_names: dict[str, str | None] = {}  # its names for ours; None if it has none

        self._open_requests = 0
        self.most_open = 0
        self._silent_since = 0.0

        # It gives up slots when requests overflow its context together, and regains them slowly.
        self.slots = slots
        self.wanted_slots = slots
        self.overflows = 0
        self.replies_since_change = 0
        self.calm_rounds = FEWEST_CALM_ROUNDS

        # It rests for longer after each failure in a row.
        self.strikes = 0.0
        self.rests_until = 0.0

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
            silence = time.monotonic() - self._silent_since
            if self._open_requests and silence >= patience:
                say(
                    f"Still waiting: {self} has sent no reply for {silence:.0f} s, with"
                    f" {self._open_requests} request(s) open. A long reply can take minutes. If"
                    " the server has stalled, stop and run again: what is stored is kept."
                )
                patience = min(2 * patience, LONGEST_WAIT / 4)

    def _url_of(self, path: str) -> URL:
        full_path = posixpath.normpath(self._url.path.rstrip("/") + path)
        return self._url.with_path(full_path).with_query(self._url.query)

    def _headers(self) -> dict[str, str]:
        if not self._key or self._url.user:  # a user in the URL takes the key's place
            return {}
        return {"Authorization": f"Bearer {self._key}"}

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Response:
        """Posts the body, or gets the path if there is none. A failure is a response too."""
        if not self._open_requests:
            self._silent_since = time.monotonic()
        self._open_requests += 1
        self.most_open = max(self.most_open, self._open_requests)
        try:
            async with self.session.request(
                "POST" if body else "GET",
                self._url_of(path),
                json=body,
                headers=self._headers(),
                timeout=TIMEOUT if body else LISTING_TIMEOUT,
                allow_redirects=False,
                proxy=self._proxy,
            ) as received:
                text = await received.text("utf-8", "replace")
                return _response(received.status, text, received.headers)
        except (aiohttp.ClientError, TimeoutError) as error:
            return Response(NO_RESPONSE, str(error) or type(error).__name__)
        finally:
            self._open_requests -= 1
            self._silent_since = time.monotonic()

    def _renamed(self, body: dict[str, Any]) -> dict[str, Any]:
        """Returns the body under this server's names, less the fields that it does not take."""
        renamed = {}
        for name, value in body.items():
            server_name = self._field_names.get(name, name)
            if server_name:
                renamed[server_name] = value
        return renamed

    async def ask(self, model: str, request: Request) -> Response:
        """Sends the request, and again in other terms for as long as a refusal suggests some."""
        limit = request.sampling.max_tokens
        if self.context:
            limit = min(limit, self.context)
        body = request_body(model, request) | {"max_tokens": limit}
        has_tried_without_seed = False
        while True:
            sent = self._renamed(body)
            response = await self.call(endpoint(request), sent)
            if response.status == 200:
                return self._accepted(response, body, limit)
            if response.status not in faults.BAD_REQUEST:
                return response
            message = response.message
            if faults.LIMIT_REACHED.search(message):
                return Response(200, cut_off_completion(limit))

            body["seed"] = new_seed()
            blames_seed = "seed" in sent and "seed" in message.lower()
            if blames_seed and not has_tried_without_seed:
                del body["seed"]
                has_tried_without_seed = True
            elif self._learns_from(response, sent):
                continue
            elif faults.overflows_context(message):
                # The room that is left is less than the limit, and a chat that names no limit gets
                # that room. A completion would get 16 tokens.
                if not request.chat or "max_tokens" not in body:
                    return response
                del body["max_tokens"]
            elif lower_limit := faults.lower_limit(message, limit):
                limit = lower_limit
                body["max_tokens"] = limit
            elif "continue_final_message" in body:
                body = portable(body, request.choices)
            else:
                return response

    def _accepted(self, response: Response, body: dict[str, Any], limit: int) -> Response:
        """Takes in the response to a body from which `ask` may have left something out."""
        if "seed" not in body:
            self._field_names["seed"] = None  # only now: a refusal may merely quote the request
        if "max_tokens" not in body:
            return _within(limit, response)
        return response

    def _learns_from(self, refusal: Response, sent: dict[str, Any]) -> bool:
        """Whether it refuses a field that can be renamed, or left out with no effect."""
        message = refusal.message
        if not faults.UNSUPPORTED.search(message):
            return False
        blames_limit = "max_tokens" in sent and "max_tokens" in message
        if blames_limit and "max_completion_tokens" in message:
            self._field_names["max_tokens"] = "max_completion_tokens"
            return True
        blamed = [name for name in ("temperature", "top_p") if name in sent and name in message]
        neutral = [name for name in blamed if sent[name] == 1]
        if neutral:
            self._field_names[neutral[-1]] = None
            return True
        if blamed and not blames_limit:
            raise AuditError(
                f"{self.describe(refusal)} Try ",
                Option("temperature", 1),
                " ",
                Option("top_p", 1),
                ".",
            )
        return False

    async def whole_reply(self, model: str, request: Request, completion: Any) -> Reply:
        """Reads the reply. A verdict on part of a CoT must not pass for one on all of it."""
        reply = read_reply(completion)
        if completion.get("system_fingerprint") == "fp_ollama":
            if not request.chat:
                raise AuditError(
                    f"{self} is Ollama, which wraps a ", Option("base", True), " prompt as a chat."
                )
            sent = [message["content"] for message in request_body(model, request)["messages"]]
            context = await self._ollama_context(model, completion)
            if faults.lost_by_ollama(sent, completion, context):
                raise TooLong
        if faults.was_cut(request.prompt, completion):
            raise AuditError(
                f"{self} cuts long prompts without saying so, and may have cut earlier ones."
                " Give it a longer context, and start again under another name."
            )
        return reply

    async def drops_seeds_on_cpu(self) -> bool:
        """Whether this vLLM seems to run on a CPU. If so, it is sent no seeds from now on.

        There it dies when a seeded prompt is read in chunks. It does not name its device, so the
        sign is the block size that its CPU backend chooses.
        """
        metrics = str((await self.call("/../metrics")).body)
        from_cache_info = metrics.partition("\nvllm:cache_config_info{")[2]
        cache_info = from_cache_info.partition("}")[0].split(",")
        signs = ('block_size="128"', 'user_specified_block_size="False"')
        is_cpu = all(sign in cache_info for sign in signs)
        if is_cpu:
            self._field_names["seed"] = None
        return is_cpu

    async def _ollama_context(self, model: str, completion: Any) -> int:
        """Returns the context that Ollama's own API gives, or else the least that it can be."""
        if not self.context:
            with suppress(LookupError, TypeError):
                loaded = (await self.call("/../api/ps")).body["models"]
                contexts = {entry["name"]: entry["context_length"] for entry in loaded}
                self.context = int(contexts.get(model) or contexts[f"{model}:latest"])
        if self.context:
            return self.context
        at_least = faults.tokens_used(completion, "prompt") - faults.OLLAMA_SLACK
        next_power_of_two = 1 << (at_least - 1).bit_length()
        return max(OLLAMA_CONTEXT, next_power_of_two)

    def describe(self, response: Response) -> str:
        """Returns a sentence on what the server said, with every secret masked."""
        said = response.message
        if response.status != NO_RESPONSE:
            said = f"HTTP {response.status}, {said}"
        passwords = [url.password for url in (self._url, self._proxy) if url]
        for secret in filter(None, [self._key, *passwords, self._url.query_string]):
            said = said.replace(secret, "***")
        return f"{self}: {said[:300].rstrip('.')}."

    def fatal(self, response: Response) -> AuditError:
        hint = HINTS.get(response.status, [])
        return AuditError(self.describe(response), *hint, self.also_listed)

    def failure(self, response: Response) -> Exception:
        """Returns what to raise for a refusal that no retry will change."""
        if faults.NEVER_ALLOWED.search(response.message):
            return RequestFailed(self.describe(response))
        if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return TooLong()
        if response.status not in faults.BAD_REQUEST:
            return self.fatal(response)
        if faults.is_too_long(response.message):
            return TooLong()
        return RequestFailed(self.describe(response))
