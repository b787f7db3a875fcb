import json
import os
import subprocess
import sys
import time

import pytest

from benchmarks.real_vllm import ARGUMENTS, MODEL, flags, vllm_server
from cot_audit_judge.engines.overrides import attention_fix
from cot_audit_judge.voting import LEAD_IN
from tests.rows import row

pytestmark = pytest.mark.model
# The model answers this in a few words, and never with a box.
SHORT = {"prompt": "{problem} {solution}\nIs that right? Answer in one word.", "max_tokens": 48}
ONE_CORE = {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": "1"}


def check_votes(rows):
    """Three real votes on each sum, some recovered, and the long CoT marked."""
    *sums, huge = rows
    votes = [vote for one in sums for vote in one["votes"]]
    assert len(votes) == 3 * len(sums)
    assert all(vote["text"] and vote["tokens"] for vote in votes)
    assert len({vote["text"] for vote in votes}) > 1
    recovered = [vote for vote in votes if vote["outcome"] == "recovered"]
    assert recovered
    assert all(vote["verdict"] and LEAD_IN in vote["text"] for vote in recovered)
    assert [vote["outcome"] for vote in huge["votes"]] == ["too long"] * 3


@pytest.fixture
def cots(sums):
    sums.add([row(response="word " * 3000)])
    return sums


@pytest.fixture(scope="module")
def server():
    with vllm_server(ONE_CORE, max_num_batched_tokens=64, max_num_seqs=16) as served:  # in chunks
        yield served


def test_in_process_carries_on_after_a_kill(cots, exported, tmp_path):
    (tmp_path / "prompt.txt").write_text(SHORT["prompt"])
    command = [sys.executable, "-m", "auditor", "judge", "--db", cots.path, "--model", MODEL]
    command += ["--prompt", tmp_path / "prompt.txt", "--max-tokens", "48"]
    command += [f"--engine-arg={name}={value}" for name, value in ARGUMENTS.items()]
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


def test_through_a_server(cots, exported, server):
    assert cots.judge(servers=[server.url], **SHORT).failures == []
    check_votes(exported())


def test_a_vote_in_steps_weighs_the_arithmetics_objection(audit, exported, server):
    audit.add([row(response="We start.\n\nSo 7 * 8 = 54.\n\nThat ends it.")])
    options = {"protocol": "steps", "redraws": 0, "force_verdict": True, **SHORT}
    assert audit.judge(servers=[server.url], **options).failures == []
    (vote,) = exported()[0]["votes"]
    assert vote["verdict"]
    assert vote["checks"][0]["question"].startswith("objection")


def test_sampling_through_a_server(audit, exported, server, tmp_path):
    (tmp_path / "sums.jsonl").write_text('{"problem": "What is 1 + 1?", "answer": 2}\n')
    for base in (False, True):
        audit.sample(
            tmp_path / "sums.jsonl",
            servers=[server.url],
            count=2,
            max_tokens=16,
            base=base,
            prompt="{problem} Counting goes 1, 2, 3, 4,",
            run=str(base),
        )
    assert [(one["run"], bool(one["response"])) for one in exported()] == [("False", True)] * 2 + [
        ("True", True)
    ] * 2


def test_a_base_model_may_fill_a_context_that_is_below_the_limit(audit, server, tmp_path):
    (tmp_path / "count.jsonl").write_text('{"problem": "1, 2, 3, 4,", "answer": 5}\n')
    nearly_full = "1, 2, 3, 4, " * 165 + "{problem}"
    options = {"count": 1, "base": True, "temperature": 0, "prompt": nearly_full}
    assert audit.sample(tmp_path / "count.jsonl", servers=[server.url], **options).tokens > 16


def test_two_servers_share_the_work_and_one_is_killed(audit, exported, server):
    audit.add([row(f"{n} + 1") for n in range(12)])
    said = []
    with vllm_server(ONE_CORE) as doomed:

        def kill_midway(progress):
            if progress.done >= 8:
                doomed.kill()

        summary = audit.judge(
            servers=[server.url, doomed.url],
            concurrency=2,
            on_progress=kill_midway,
            say=said.append,
            **SHORT,
        )
    assert (summary.votes, summary.failures) == (36, [])
    assert all(len(one["votes"]) == 3 for one in exported())
    assert any(doomed.url in line for line in said)


def test_run_batch(cots, exported, tmp_path):
    _, (requests,) = cots.write_batch(tmp_path / "batch", model=MODEL, **SHORT)
    results = tmp_path / "results.jsonl"
    command = ["vllm", "run-batch", "-i", requests, "-o", results, *flags(model=MODEL)]
    command += ["--no-enable-chunked-prefill"]  # on a CPU, the files' seeds would kill it
    subprocess.run(command, check=True, env=os.environ | ONE_CORE)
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
