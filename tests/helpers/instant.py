"""An OpenAI-style server with no model behind it. It prints its URL and answers at once."""

import socket
import zlib
from typing import Any

from aiohttp import web


def _completion(request: bytes) -> dict[str, Any]:
    """The same request gets the same verdict, and three in four get a yes."""
    text = "Each step was checked. " * 70
    text += "\\boxed{yes}" if zlib.crc32(request) % 4 else "\\boxed{no}"
    choice = {"message": {"content": text}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"completion_tokens": 400}}


async def _models(_: web.Request) -> web.Response:
    return web.json_response({"data": [{"id": "instant"}]})


async def _chat(request: web.Request) -> web.Response:
    return web.json_response(_completion(await request.read()))


if __name__ == "__main__":
    app, listener = web.Application(), socket.create_server(("127.0.0.1", 0), backlog=512)
    app.add_routes([web.get("/v1/models", _models), web.post("/v1/chat/completions", _chat)])
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, print=None)
