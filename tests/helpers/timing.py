"""Timing one call, for the tests that guard against quadratic parsing."""

import time
import timeit


def cpu_seconds(call):
    """Other threads do not count, and neither does collecting the garbage of earlier tests."""
    return timeit.timeit(call, timer=time.thread_time, number=1)
