import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from tests.rows import row


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_samplers_use_one_thread_and_leave_the_callers_setting(audit, monkeypatch):
    audit.add(row(n // 4, "yn-", run=f"run {n % 2}") for n in range(40))
    for case in audit.next_cases(10, "ana"):
        audit.label(case.id, "sound", "ana")
    seen = set()
    eigh = np.linalg.eigh

    def noting_threads(matrix):
        seen.update(threads())
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", noting_threads)
    with threadpool_limits(2, user_api="blas"):
        audit.report()
        assert (seen, threads()) == ({1}, {2})
