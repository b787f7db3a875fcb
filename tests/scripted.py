"""An OpenAI-style server on loopback whose replies a test scripts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

YES, NO = "Each step holds.\n\\boxed{yes}", "- Step 2 (logical): it does not follow.\n\\boxed{no}"
DROP = object()  # closes the connection with no reply


def completion(text, finish_reason="stop", tokens=10, **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"completion_tokens": tokens}}


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def prompt_of(body):
    return body["messages"][0]["content"] if "messages" in body else body["prompt"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in [*dict(headers).items(), ("Content-Length", len(data))]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        page = self.server.pages.get(urlsplit(self.path).path)  # a proxy is sent the whole URL
        self.send(*((404, "Not found") if page is None else (200, page)))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(body)
            self.server.keys.add(self.headers.get("Authorization"))
        reply = self.server.script(body)
        if reply is DROP:
            self.close_connection = True
        elif isinstance(reply, tuple):
            self.send(*reply)
        else:
            self.send(200, completion(reply) if isinstance(reply, str) else reply)


class Scripted(ThreadingHTTPServer):
    """`script` gives a text, a completion, a (status, body, headers) tuple, or DROP."""

    request_queue_size = 256

    def __init__(self, script, models=("tiny",)):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.pages = {"/v1/models": {"data": [{"id": model} for model in models]}}
        self.requests, self.keys, self.lock = [], set(), threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        pass  # clients hang up in the tests of stopping


def in_turn(*replies):
    """The last one repeats."""
    left = list(replies)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]
