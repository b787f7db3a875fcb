"""Starting real servers on loopback, with a model small enough for a CPU."""

import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from tempfile import TemporaryFile
from typing import NamedTuple

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARGUMENTS = {"max_model_len": 2048, "enforce_eager": True, "kv_cache_memory_bytes": 2**30}
START_SECONDS = 600


def flags(**arguments: object) -> list[str]:
    options = {
        f"--{name.replace('_', '-')}": value for name, value in (ARGUMENTS | arguments).items()
    }
    return [option if value is True else f"{option}={value}" for option, value in options.items()]


class Served(NamedTuple):
    url: str
    process: "subprocess.Popen[bytes]"

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _is_up(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"{url}/models", timeout=5):
        return True
    return False


def vllm_server(
    environment: dict[str, str] | None = None, **arguments: object
) -> AbstractContextManager[Served]:
    variables = {"VLLM_NO_USAGE_STATS": "1"} | (environment or {})
    return started(["vllm", "serve", MODEL, *flags(**arguments)], variables)


@contextmanager
def started(command: list[str], environment: dict[str, str] | None = None) -> Iterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    variables = os.environ | (environment or {})
    with TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=variables, start_new_session=True
        )
        served, deadline = (
            Served(f"http://127.0.0.1:{port}/v1", process),
            time.time() + START_SECONDS,
        )
        try:
            while not _is_up(served.url):
                if process.poll() is not None or time.time() > deadline:
                    log.seek(0)
                    raise RuntimeError(
                        f"{command[0]} did not start:\n{log.read().decode()[-4000:]}"
                    )
                time.sleep(1)
            yield served
        finally:
            served.kill()
