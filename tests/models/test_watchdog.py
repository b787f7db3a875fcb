import subprocess
import sys

import pytest

pytestmark = pytest.mark.model
# As vLLM does while it loads: a forked engine, which has a worker of its own.
STARTING = """
import os, subprocess, time
from cot_audit_judge.engines.watchdog import Watchdog

bystander = subprocess.Popen(["sleep", "60"])
watchdog = Watchdog()
if not os.fork():
    worker = subprocess.Popen(["sleep", "60"])
    time.sleep(1)
    print(bystander.pid, os.getpid(), worker.pid, flush=True)
time.sleep(60)
"""


def test_a_kill_during_start_up_leaves_no_engine_behind():
    import psutil

    with subprocess.Popen([sys.executable, "-c", STARTING], stdout=subprocess.PIPE) as owner:
        bystander, *engine = (psutil.Process(int(pid)) for pid in owner.stdout.readline().split())
        owner.kill()
    _, left = psutil.wait_procs(engine, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    assert bystander.status() == psutil.STATUS_SLEEPING
    bystander.kill()
