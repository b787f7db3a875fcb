import os
import subprocess
import sys

import pytest

from tests.helpers.real_vllm import MODEL
from tests.models.vllm_setup import ENGINE_ARGUMENTS, NO_WORKER
from tests.rows import row

pytestmark = pytest.mark.model


def test_a_real_model_writes_guidelines_that_are_then_scored(audit, tmp_path):
    audit.add([row(f"{n} + 1", "y", "yn"[n % 3 == 0]) for n in range(12)])
    (tmp_path / "prompt.txt").write_text("{problem} {solution}\nIs that right?")
    command = [sys.executable, "-m", "auditor", "improve", "--db", audit.path, "--model", MODEL]
    command += ["--prompt", tmp_path / "prompt.txt", "--max-tokens", "96"]
    command += ENGINE_ARGUMENTS
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | NO_WORKER)
    assert done.returncode == 0, done.stderr[-2000:]
    # So small a model may write no list at all.
    assert ("Guidelines from" in done.stdout) == (len(audit.judges()) == 2)
    assert "not shown" in done.stdout
    print(done.stdout)
