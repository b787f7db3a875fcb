import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from auditor import AuditError
from benchmarks.worlds import Setting, make_world, rows
from judge.engines import opening
from tests.rows import row
from tests.scripted import DROP, NO, YES, completion, in_turn, prompt_of


def votes_of(exported):
    return [vote for one in exported() for vote in one["votes"]]


def test_three_votes_on_each_correct_rollout_with_the_papers_settings(audit, serve, exported):
    audit.add([row(response="good", gold="SECRET"), row(response="bad"), row(correct=False)])
    server = serve(lambda body: NO if "[1] bad" in prompt_of(body) else YES)
    summary = audit.judge(servers=[server.url])
    assert (summary.judge, summary.outcomes, summary.tokens) == (
        "tiny",
        {"sound": 3, "flawed": 3},
        60,
    )
    assert [[vote["text"] for vote in one["votes"]] for one in exported()] == [
        [YES] * 3,
        [NO] * 3,
        [],
    ]
    assert exported()[1]["votes"][0]["issues"][0]["step"] == 2
    assert {(body["temperature"], body["top_p"]) for body in server.requests} == {(0.6, 0.95)}
    assert not any("SECRET" in prompt_of(body) for body in server.requests)
    assert audit.judge(servers=[server.url]).votes == 0
    assert len(server.requests) == 6


def test_a_larger_n_adds_votes_and_any_other_change_is_another_judge(audit, serve):
    audit.add([row()])
    url = [serve().url]
    audit.judge(servers=url, votes=1)
    assert audit.judge(servers=url, votes=3).votes == 2
    assert audit.judge(servers=url, temperature=0.9).judge == "tiny-2"
    assert audit.judge(servers=url, name="tiny-2").votes == 0
    with pytest.raises(AuditError, match="another --name"):
        audit.judge(servers=url, name="tiny", prompt="{problem} {solution}")
    with pytest.raises(AuditError, match=r"no \{solution\}"):
        audit.judge(servers=url, prompt="{problem}")
    assert audit.report()["judge"] == "tiny"


def test_identical_responses_are_judged_once(audit, serve, exported):
    audit.add([row(response="same")] * 5 + [row("other", response="same")])
    server = serve()
    audit.judge(servers=[server.url])
    audit.add([row(response="same", run="rlvr")])
    audit.judge(servers=[server.url])
    assert len(server.requests) == 6
    assert [len(one["votes"]) for one in exported()] == [3] * 7


def test_hidden_thinking_keeps_the_step_numbers(audit, serve):
    audit.add([row(response="<think>Musing.\n\nMore.</think>So.\n\nDone.")])
    server = serve()
    audit.judge(servers=[server.url], votes=1)
    audit.judge(servers=[server.url], votes=1, thinking=False)
    assert "[1] <think>Musing." in prompt_of(server.requests[0])
    assert "<solution>\n[2] So.\n\n[3] Done.\n</solution>" in prompt_of(server.requests[1])


CUT = completion(None, "length", 100, reasoning="Maybe \\boxed{yes}, but")
TOO_LONG = (400, {"error": {"message": "This model's maximum context length is 2048 tokens."}})


@pytest.mark.parametrize(
    ("replies", "options", "verdict", "outcome", "requests"),
    [
        ([completion(NO, reasoning_content="\\boxed{yes}?")], {}, "flawed", None, 1),
        (["It all holds.", "yes}"], {}, "sound", "recovered", 2),
        (["It fails.", (400, {"error": "Unknown field"}), "no}"], {}, "flawed", "recovered", 3),
        (["It all holds.", "No doubt there are"], {}, None, "no verdict", 2),
        ([CUT, YES], {}, "sound", None, 2),
        ([CUT], {}, None, "cut off", 3),
        ([CUT, "no}"], {"redraws": 0, "force_verdict": True}, "flawed", "recovered", 2),
        ([TOO_LONG], {}, None, "too long", 2),
        ([TOO_LONG, YES], {}, "sound", None, 2),
        (
            [(500, "oops"), DROP, (200, "garbage"), (429, {}, {"Retry-After": "0.01"}), YES],
            {},
            "sound",
            None,
            5,
        ),
    ],
)
def test_each_way_that_a_vote_can_go(
    audit, serve, exported, replies, options, verdict, outcome, requests
):
    audit.add([row()])
    server = serve(in_turn(*replies))
    audit.judge(servers=[server.url], votes=1, **options)
    (vote,) = votes_of(exported)
    assert (vote["verdict"], vote["outcome"], len(server.requests)) == (verdict, outcome, requests)
    assert audit.report()["counts"]["votes"][(outcome or "native").replace(" ", "_")] == 1


def test_what_was_too_long_is_tried_on_a_longer_context(audit, serve, exported):
    audit.add([row()])
    audit.judge(servers=[serve(lambda _: TOO_LONG).url])
    audit.judge(servers=[serve().url])
    assert [vote["verdict"] for vote in votes_of(exported)] == ["sound"] * 3


def test_retry_after_is_honoured(audit, serve):
    audit.add([row()])
    times = []
    script = in_turn((429, {}, {"Retry-After": "0.3"}), YES)
    audit.judge(
        servers=[serve(lambda body: times.append(time.monotonic()) or script(body)).url], votes=1
    )
    assert times[1] - times[0] >= 0.3


def test_a_wrong_key_stops_at_once_and_is_never_shown_or_stored(cli, audit, serve, monkeypatch):
    audit.add([row() for _ in range(50)])
    monkeypatch.setenv("COT_AUDIT_API_KEY", "sk-secret")
    server = serve(lambda _: (401, {"error": {"message": "Incorrect key sk-secret"}}))
    result = cli("judge", "--server", server.url, "--concurrency", 1)
    assert (result.exit_code, len(server.requests), audit.judges()) == (1, 1, [])
    assert "Incorrect key ***" in result.stderr
    assert cli("judge", "--server", (good := serve()).url).exit_code == 0
    assert good.keys == {"Bearer sk-secret"}
    assert b"sk-secret" not in audit.path.read_bytes()


def test_another_services_key_is_not_sent_unasked(audit, serve, monkeypatch):
    audit.add([row()])
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
    audit.judge(servers=[(server := serve()).url])
    assert server.keys == {None}


def test_a_wrong_model_or_address_is_named(audit, serve):
    audit.add([row()])
    server = serve(models=("a", "b"))
    for options, message in [
        ({"servers": [server.url]}, "needs a --model. It serves: a, b"),
        ({"servers": [server.url], "model": "c"}, "has no model 'c'"),
        ({"servers": [server.url.removesuffix("/v1")]}, "ends in /v1"),
        ({"servers": ["localhost"]}, "base URL"),
    ]:
        with pytest.raises(AuditError, match=message):
            audit.judge(**options)
    assert server.requests == []


def test_servers_share_the_work_and_one_that_dies_loses_nothing(audit, serve, exported):
    audit.add([row() for _ in range(40)])
    dying, steady = serve(in_turn(*[NO] * 10, DROP)), serve(lambda _: time.sleep(0.002) or YES)
    audit.judge(servers=[dying.url, steady.url], concurrency=2)
    assert Counter(vote["verdict"] for vote in votes_of(exported)) == {"flawed": 10, "sound": 110}


def test_one_refused_request_does_not_stop_the_rest(cli, audit, serve, exported):
    audit.add([row(response="poison"), row(), row()])
    server = serve(
        lambda body: (400, {"error": "filtered"}) if "poison" in prompt_of(body) else YES
    )
    result = cli("judge", "--server", server.url)
    assert result.exit_code == 1
    assert "3 request(s) failed" in result.stderr
    assert [len(one["votes"]) for one in exported()] == [0, 3, 3]


def test_a_server_that_stays_down_is_given_up(audit, serve):
    audit.add([row() for _ in range(30)])
    with pytest.raises(AuditError, match="HTTP 503"):
        audit.judge(servers=[serve(lambda _: (503, "down")).url])


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_repeats_only_what_was_in_flight(audit, serve, exported, stop):
    audit.add([row() for _ in range(20)])
    stalled, released = threading.Event(), threading.Event()

    def script(_):
        if len(server.requests) > 25 and not released.is_set():
            stalled.set()
            released.wait(30)
        return YES

    server = serve(script)
    command = ["judge", "--server", server.url, "--concurrency", "4", "--db", audit.path]
    process = subprocess.Popen([sys.executable, "-m", "auditor", *command], stderr=subprocess.PIPE)
    assert stalled.wait(60)
    with pytest.raises(AuditError, match="already judging"):
        audit.judge(servers=[server.url])
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate(timeout=30)[1]
    released.set()
    audit.judge(servers=[server.url])
    assert len(votes_of(exported)) == 60
    assert 60 < len(server.requests) <= 64


def test_precision_stops_early_near_the_full_curves(audit, serve):
    setting = Setting(problems=6, samples=256)
    world = {one["response"]: one for one in rows(make_world(setting, 3), setting.samples)}
    audit.add(world.values())
    full = audit.report()["curves"]

    def script(body):
        votes = world[prompt_of(body).split("[1] ")[1].split("\n")[0]]["votes"]
        return YES if votes.pop()["verdict"] == "sound" else NO

    summary = audit.judge(servers=[serve(script).url], precision=0.05, concurrency=1)
    report = audit.report("tiny")
    assert summary.half_width <= 0.05
    assert 0 < summary.votes < report["counts"]["correct"] * 3 / 2
    for ours, true in zip(report["curves"], full, strict=True):
        for rule in ("any", "majority", "all"):
            figure = ours["cot_pass_at_k"][rule]
            assert figure["high"] - figure["low"] <= 0.1
            assert figure["estimate"] == pytest.approx(
                true["cot_pass_at_k"][rule]["estimate"], abs=0.07
            )


def test_limit_wrong_and_dry_run(cli, audit, serve, exported):
    audit.add([row(n % 3, correct=n < 10) for n in range(20)])
    server = serve()
    assert "Requests        30" in cli("judge", "--server", server.url, "--dry-run").stdout
    assert (server.requests, audit.judges()) == ([], [])
    audit.judge(servers=[server.url], limit=4, wrong=2)
    assert Counter(one["correct"] for one in exported() if one["votes"]) == {True: 4, False: 2}
    assert audit.judging_cost(servers=[server.url]).reply_tokens == 6 * 3 * 10


def test_with_no_engine_it_says_what_to_do(cli, audit, monkeypatch):
    audit.add([row()])
    monkeypatch.setattr(opening, "find_spec", lambda _: None)
    result = cli("judge")
    assert result.exit_code == 1
    assert "--server" in result.stderr
    assert "[vllm]" in result.stderr


async def test_it_runs_inside_a_running_loop(audit, serve):
    audit.add([row()])
    assert asyncio.get_running_loop().is_running()
    assert audit.judge(servers=[serve().url]).votes == 3


def answer_batch(files, path, script):
    with path.open("w") as results:
        for request in (
            json.loads(line) for file in files for line in file.read_text().splitlines()
        ):
            body = script(request["body"])
            failed = "error" in body
            response = {"status_code": 400 if failed else 200, "body": None if failed else body}
            line = {
                "custom_id": request["custom_id"],
                "response": response,
                "error": body.get("error"),
            }
            print(json.dumps(line), file=results)
    return path


def test_batch_files_go_round_until_every_vote_is_in(audit, tmp_path, exported):
    audit.add([row(response=text) for text in ("fine", "fine", "boxless", "flaky", "huge")])
    first_round = {
        "fine": completion(YES),
        "boxless": completion("It fails."),
        "flaky": {"error": {"message": "out of memory"}},
        "huge": {"error": {"message": "This model's maximum context length is 8 tokens"}},
    }
    count, files = audit.write_batch(tmp_path / "one", 3, model="tiny")
    assert (count, len(files)) == (12, 3)
    results = answer_batch(
        files, tmp_path / "r1", lambda b: first_round[prompt_of(b).split("[1] ")[1].split()[0]]
    )
    summary = audit.read_batch(results)
    assert (summary.outcomes, len(summary.failures)) == (
        {"sound": 3, "no verdict": 3, "too long": 3},
        3,
    )
    stored = exported()
    audit.read_batch(results)
    assert exported() == stored

    count, files = audit.write_batch(tmp_path / "two", model="tiny")
    assert count == 9
    audit.read_batch(
        answer_batch(
            files, tmp_path / "r2", lambda b: completion("no}" if len(b["messages"]) > 1 else YES)
        )
    )
    assert [one["judge_verdict"] for one in exported()] == [
        "sound",
        "sound",
        "flawed",
        "sound",
        "sound",
    ]
    assert audit.write_batch(tmp_path / "three", model="tiny") == (0, [])
    with pytest.raises(AuditError, match="line 1: field 'response' is missing"):
        audit.read_batch(*files)


def test_probes_show_what_a_judge_misses_and_enter_no_metric(cli, audit, serve):
    text = "Case {}.\n\nSo x = 12.\n\nThen 2x = 24.\n\nAdd one.\n\nWe get \\boxed{{25}}."
    audit.add([row(n, response=text.format(n)) for n in range(12)])
    server = serve(lambda body: YES if "\\boxed{25}" in prompt_of(body) else NO)
    audit.judge(servers=[server.url])
    before = audit.report()
    found = json.loads(cli("probe", "--server", server.url, "--json").stdout)["probes"]
    assert len(server.requests) == 12 * 3 * 4  # the clean votes were there already
    drops = {one["kind"]: one["drop"] for one in found}
    assert {kind: drop["estimate"] for kind, drop in drops.items()} == {
        "corrupted number": 0,
        "missing stretch": 0,
        "wrong final answer": 1,
    }
    assert drops["corrupted number"]["low"] < 0 < drops["corrupted number"]["high"]
    after = audit.report()
    assert after["probes"] == found
    assert all(after[key] == before[key] for key in ("curves", "rates", "counts"))
    assert len(audit.reveal(audit.next_cases(1, "a")[0].id, "a").votes) == 3
    assert "wrong final answer" in cli("probe", "--server", server.url).stdout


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
    assert server.requests[-1]["prompt"].endswith("Solution:")
    with pytest.raises(AuditError, match="another --run"):
        audit.sample(problems, servers=[server.url], run="chat", temperature=1)


def test_probing_changes_neither_a_judge_nor_which_is_primary(audit, serve):
    audit.add([row(n) for n in range(4)])
    url = [serve().url]
    audit.probe(servers=url, name="tried", model="tiny", temperature=1)
    audit.judge(servers=url, name="real")
    before = audit.report()
    audit.probe(servers=url, votes=5, limit=2)
    assert (before["judge"], before["curves"]) == ("real", audit.report()["curves"])


def test_no_more_votes_are_cast_than_were_asked_for(audit, serve):
    audit.add([row(n) for n in range(6)])
    url = [serve().url]
    audit.judge(servers=url, votes=2, limit=3)
    assert audit.judge(servers=url, votes=4, limit=1).votes == 2
    with pytest.raises(AuditError, match="casts 4 votes"):
        audit.judge(servers=url, votes=3)


def test_a_request_that_always_breaks_the_server_blocks_no_other(audit, serve):
    audit.add([row(response="poison")] + [row() for _ in range(5)])
    server = serve(lambda body: (500, "oops") if "poison" in prompt_of(body) else YES)
    summary = audit.judge(servers=[server.url], concurrency=1, votes=2)
    assert (summary.votes, len(summary.failures)) == (10, 2)


def test_batches_toward_a_precision_come_in_rounds(audit, tmp_path):
    audit.add([row(n % 4) for n in range(700)])
    assert audit.write_batch(tmp_path / "one", model="tiny", votes=1, precision=0.05)[0] == 500
    with pytest.raises(AuditError, match="Cannot write"):
        audit.write_batch(audit.path / "inside", model="tiny")
