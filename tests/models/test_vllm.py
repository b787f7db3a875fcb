"""vLLM in this process and as `run-batch`."""

import json
import os
import subprocess
import sys
import time

import pytest

from cot_audit_judge.engines.overrides import attention_fix
from tests.helpers.real_vllm import MODEL, flags
from tests.models.vllm_setup import (
    ARGUMENTS,
    ENGINE_ARGUMENTS,
    NO_WORKER,
    ONE_CORE,
    SHORT,
    check_votes,
)

pytestmark = pytest.mark.model


def test_in_process_carries_on_after_a_kill(cots, exported, tmp_path):
    """With the worker that vLLM starts by default, which must end cleanly too."""
    (tmp_path / "prompt.txt").write_text(SHORT["prompt"])
    command = [sys.executable, "-m", "auditor", "judge", "--db", cots.path, "--model", MODEL]
    command += ["--prompt", tmp_path / "prompt.txt", "--max-tokens", "48"]
    command += ENGINE_ARGUMENTS
    command += [
        "--engine-arg=max_num_batched_tokens=32",
        "--engine-arg=max_num_seqs=8",
    ]  # in chunks
    first = subprocess.Popen([*command, "--concurrency", "1"], env=os.environ | ONE_CORE)
    while not any(vote["text"] for one in exported() for vote in one["votes"]):
        assert first.poll() is None
        time.sleep(0.2)
    children = subprocess.run(
        ["pgrep", "-P", str(first.pid)], capture_output=True, check=True
    ).stdout.split()
    first.kill()
    first.wait()
    kept = [vote for one in exported() for vote in one["votes"] if vote["text"]]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_CORE)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("SmolLM2-135M-Instruct: stored")
    assert "tokens/s" in done.stderr
    assert "Traceback" not in done.stderr
    check_votes(exported())
    assert all(vote in [v for one in exported() for v in one["votes"]] for vote in kept)
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", b",".join(children)], capture_output=True
    ).stdout.split()
    assert all(state.startswith(b"Z") for state in states)  # an orphan would keep the GPU's memory


def test_the_default_model_is_not_downloaded_where_it_cannot_run(cli, sums):
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine may be able to run it")
    result = cli("judge")
    assert result.exit_code == 1
    assert "no GPU. Nothing was downloaded" in result.stderr


def test_run_batch(cots, exported, tmp_path):
    _, (requests,) = cots.write_batch(tmp_path / "batch", model=MODEL, **SHORT)
    results = tmp_path / "results.jsonl"
    command = ["vllm", "run-batch", "-i", requests, "-o", results, *flags(model=MODEL, **ARGUMENTS)]
    command += ["--no-enable-chunked-prefill"]  # on a CPU, the files' seeds would kill it
    subprocess.run(command, check=True, env=os.environ | NO_WORKER)
    assert sum(bool(json.loads(line)["error"]) for line in results.read_text().splitlines()) == 3
    summary = cots.read_batch(results)
    assert (summary.votes, summary.outcomes["too long"], summary.failures) == (12, 3, [])
    assert all(vote["text"] for one in exported()[:3] for vote in one["votes"])


def test_the_attention_fix_reaches_the_rope(yarn_model):
    from vllm.config import ModelConfig, VllmConfig, set_current_vllm_config
    from vllm.model_executor.layers.rotary_embedding import get_rope

    def rope(overrides):
        config = ModelConfig(yarn_model, hf_overrides=overrides).hf_config
        with set_current_vllm_config(VllmConfig()):
            return get_rope(64, 8192, rope_parameters=config.rope_parameters)

    plain, fixed = rope({}), rope(attention_fix(yarn_model))
    assert (round(plain.mscale, 3), fixed.mscale) == (1.139, 1)
    assert plain.base == fixed.base
