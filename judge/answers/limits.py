"""Limits that the worker puts on itself.

Signals keep their default, fatal action: a Python handler cannot interrupt a huge multiplication.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

MEMORY_BYTES = 1 << 30

_EXHAUSTION = (MemoryError, RecursionError, OverflowError)
_CATCH_EVERYTHING = ("math_verify", "latex2sympy2_extended", "judge")


def cap_memory() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Refused on macOS, and where the user's own limit is already lower.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


def die_with_parent(lifeline: int) -> None:
    """Have the kernel end this process when the other end of the `lifeline` pipe closes.

    PR_SET_PDEATHSIG would not do: it fires when the thread that started us ends.
    """
    if sys.platform == "linux":
        import fcntl

        _make_fatal(signal.SIGIO)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


@contextmanager
def die_after(seconds: float) -> Iterator[None]:
    """A deadline that holds even if the parent is suspended or gone."""
    if sys.platform == "win32":
        yield
    else:
        _make_fatal(signal.SIGALRM)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def die_on_exhaustion() -> Iterator[None]:
    """Exit when memory or stack runs out, which math-verify would catch and call "not equal"."""
    sys.settrace(_watch_call)
    yield
    if sys.gettrace() is None:  # Python drops a tracer that itself ran out
        os._exit(1)
    sys.settrace(None)


def _watch_call(frame: FrameType, event: str, argument: Any) -> Any:
    if not frame.f_globals.get("__name__", "").startswith(_CATCH_EVERYTHING):
        return None
    frame.f_trace_lines = False
    return _watch_exception


def _watch_exception(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "exception" and issubclass(argument[0], _EXHAUSTION):
        os._exit(1)
    return _watch_exception


def _make_fatal(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
