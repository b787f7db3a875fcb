import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from auditor import AuditError
from cot_audit_judge.engines.base import Reply
from cot_audit_store.imports import importing
from tests.scripted import YES, completion, error, in_turn, prompt_of


def test_sample_draws_what_is_missing(cli, audit, serve, tmp_path, exported):
    problems = tmp_path / "sums.jsonl"
    problems.write_text('{"problem": "1+1?", "answer": 2}\n{"problem": "1+2?", "answer": 3}\n')
    server = serve(lambda _: "It is \\boxed{2}.")
    assert cli("sample", problems, "--server", server.url, "-n", 2, "--run", "chat").exit_code == 0
    assert audit.sample(problems, servers=[server.url], count=4, run="chat").rollouts == 4
    audit.sample(problems, servers=[server.url], count=1, run="base", base=True)
    assert Counter((one["run"], one["benchmark"], one["correct"]) for one in exported()) == {
        ("chat", "sums", True): 4,
        ("chat", "sums", False): 4,
        ("base", "sums", True): 1,
        ("base", "sums", False): 1,
    }
    assert len({body["seed"] for body in server.requests}) == 10
    assert server.requests[-1]["prompt"].endswith("Solution:")
    with pytest.raises(AuditError, match="another `run`"):
        audit.sample(problems, servers=[server.url], run="chat", temperature=1)


def test_a_base_model_is_never_asked_without_a_limit(audit, serve, tmp_path):
    """Servers would take it for 16 tokens."""
    problems = tmp_path / "sums.jsonl"
    problems.write_text('{"problem": "1+1?", "answer": 2}\n')
    server = serve()
    server.pages["/v1/models"] = {"data": [{"id": "tiny", "max_model_len": 4096}]}
    audit.sample(problems, servers=[server.url], count=1, base=True)
    assert [body["max_tokens"] for body in server.requests] == [4096]
    server = serve(in_turn(error(400, "The total exceeds the maximum context length."), YES))
    summary = audit.sample(problems, servers=[server.url], count=2, base=True)
    assert summary.rollouts == 0
    assert "--max-tokens" in summary.failures[0]


def test_drawn_rollouts_wait_for_another_import(audit, serve, tmp_path):
    (problems := tmp_path / "sums.jsonl").write_text('{"problem": "1+1?", "answer": 2}\n')
    server = serve()
    with ThreadPoolExecutor(1) as pool:
        with importing(audit._db):
            drawing = pool.submit(audit.sample, problems, servers=[server.url], count=1)
            while not (server.requests or drawing.done()):
                wait([drawing], 0.05)
            assert not wait([drawing], 0.2).done
        assert drawing.result().rollouts == 1


def test_a_reply_that_is_empty_or_broken_off_is_no_rollout(audit, serve, tmp_path):
    (problems := tmp_path / "sums.jsonl").write_text('{"problem": "1+1?", "answer": 2}\n')
    thinking = completion(None, "length", reasoning="Hmm")
    server = serve(
        in_turn(completion(None), completion("So", "overloaded"), thinking, "\\boxed{2}")
    )
    summary = audit.sample(problems, servers=[server.url], count=3, concurrency=1)
    assert (summary.rollouts, summary.outcomes) == (3, {"correct": 2, "cut off": 1})


def test_empty_replies_that_were_stored_as_rollouts_are_drawn_again(
    audit, serve, tmp_path, monkeypatch, exported
):
    (problems := tmp_path / "sums.jsonl").write_text('{"problem": "1+1?", "answer": 2}\n')
    server = serve(lambda _: "\\boxed{2}")
    replies = iter([Reply(text, "stop", 0) for text in ("", "\\boxed{3}", "\n", "\\boxed{2}")])
    with monkeypatch.context() as patched:
        patched.setattr("cot_audit_judge.engines.server.read_reply", lambda _: next(replies))
        audit.sample(problems, servers=[server.url], count=4)
    assert audit.sample(problems, servers=[server.url], count=4).rollouts == 2
    assert sorted(one["correct"] for one in exported()) == [False, True, True, True]


def test_the_model_sees_context_options_and_the_fields_that_the_prompt_names(
    audit, serve, tmp_path
):
    asked = {"context": "Count well.", "question": "Which is prime?", "answer": 1, "tip": "Divide."}
    rows = [asked | {"choices": options} for options in (["44", "7919"], ["66", "7907"])]
    (problems := tmp_path / "quiz.json").write_text(json.dumps(rows))
    options = {"servers": [(server := serve(lambda _: "\\boxed{B}")).url], "count": 1}
    with pytest.raises(AuditError, match=r"has \{hint\}"):
        audit.sample(problems, prompt="{problem} {hint}", **options)
    assert server.requests == []
    assert audit.sample(problems, prompt="{problem} {tip}", **options).outcomes["correct"] == 2
    sent = sorted(map(prompt_of, server.requests))
    assert all(part in sent[0] for part in ("Count well.", "Which is prime?", "7919", "Divide."))
    assert "7907" in sent[1]
