"""Ends vLLM's processes when their owner is killed. They would live on and keep the GPU.

This file is also the watchdog's program. It starts first, and finds the processes for itself.
"""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import resource_tracker

LOOK_EVERY = 0.05  # seconds between looks for new processes
CHECK_EVERY = 0.25  # seconds between checks that the owner lives
STDIN = 0
STDOUT = 1


class Watchdog:
    """Guards the processes that this one starts between now and `stop_looking`."""

    def __init__(self) -> None:
        resource_tracker.ensure_running()  # so that it is spared, and frees the shared memory
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._exchange()

    def stop_looking(self) -> None:
        self._exchange()

    def _exchange(self) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        self._process.stdout.readline()

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _watch(pid: int) -> None:
    """Polls, because a forked child would hold a pipe open after its parent's death."""
    import psutil  # type: ignore[import-untyped]

    owner = psutil.Process(pid)
    guarded = set()
    with suppress(psutil.Error, BrokenPipeError):
        spared = set(owner.children())
        os.write(STDOUT, os.read(STDIN, 1))  # tells the owner that it may start its processes
        is_told_to_stop = False
        while not is_told_to_stop and os.getppid() == pid:
            readable, _, _ = select.select([STDIN], [], [], LOOK_EVERY)
            is_told_to_stop = bool(readable)
            guarded |= set(owner.children()) - spared
        os.write(STDOUT, b"\n")
    while os.getppid() == pid:
        time.sleep(CHECK_EVERY)
    for child in guarded:
        with suppress(psutil.Error):
            for process in [child, *child.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
