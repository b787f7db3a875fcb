"""Settings with which vLLM starts and answers soonest on a CPU, and what its tests share."""

from cot_audit_judge.voting import LEAD_IN
from tests.helpers import real_vllm

ARGUMENTS = real_vllm.ARGUMENTS | {
    "dtype": "float32",  # without AVX-512, bfloat16 reads a prompt several times slower
    "kv_cache_memory_bytes": 2**28,
}
ENGINE_ARGUMENTS = [f"--engine-arg={name}={value}" for name, value in ARGUMENTS.items()]
ONE_CORE = {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": "1"}
# The engine then runs the model itself. A worker would import vLLM again, and spin as it waits.
NO_WORKER = ONE_CORE | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
# The model answers this in a few words, and never with a box.
SHORT = {"prompt": "{problem} {solution}\nIs that right? Answer in one word.", "max_tokens": 48}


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
