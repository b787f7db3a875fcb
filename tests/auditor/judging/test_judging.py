import asyncio
import gc
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from unittest.mock import Mock

import pytest

from auditor import AuditError
from cot_audit_judge.engines import opening
from cot_audit_store import judges
from cot_audit_store.records import Vote
from tests.helpers.worlds import Setting, make_world, rows
from tests.rows import row
from tests.scripted import DROP, NO, YES, completion, error, in_turn, prompt_of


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
    with pytest.raises(AuditError, match="another `name`"):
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


@pytest.mark.parametrize(
    ("opens", "closes"), [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷")]
)
def test_hidden_thinking_keeps_the_step_numbers(audit, serve, opens, closes):
    audit.add([row(response=f"{opens}Musing.\n\nMore.{closes}So.\n\nDone.")])
    server = serve()
    audit.judge(servers=[server.url], votes=1)
    audit.judge(servers=[server.url], votes=1, thinking=False)
    assert f"[1] {opens}Musing." in prompt_of(server.requests[0])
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
        (["So \\boxed{no}, not \\boxed{yes}.", "no}"], {}, "flawed", "recovered", 2),
        (["So \\boxed{no}, not \\boxed{yes}.", "yes} or no}"], {}, None, "no verdict", 2),
        ([completion("It fails.", "eos"), "no}"], {}, "flawed", "recovered", 2),
        ([completion(YES, "model_length")], {}, None, "cut off", 3),
        (["[THINK]Is it \\boxed{yes}?[/THINK]It fails.", "no}"], {}, "flawed", "recovered", 2),
        ([completion([{"thinking": [{"text": YES}]}])], {}, None, "cut off", 3),
        ([{"choices": []}, completion(None, None), error(200, "Busy"), YES], {}, "sound", None, 4),
        ([completion(None), completion(" "), YES], {}, "sound", None, 3),
        ([completion(NO, "insufficient_system_resource"), YES], {}, "sound", None, 2),
        ([completion(NO, None), completion(YES, "END_TURN")], {}, "sound", None, 2),
        ([completion(None, "length")], {}, None, "cut off", 3),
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
    assert len({body["seed"] for body in server.requests}) == requests
    assert audit.report()["counts"]["votes"][(outcome or "native").replace(" ", "_")] == 1


def always_thinking(body):
    """It needs 3,000 tokens for a follow-up, and leaves the verdict out of its first reply."""
    if len(body["messages"]) == 1:
        return "It all holds."
    if body["max_tokens"] < 3000:
        return completion("", "length", reasoning="I am asked to")
    return completion("yes}", reasoning="I am asked to finish the line.")


@pytest.mark.parametrize(("limit", "outcome"), [(4000, "recovered"), (500, "no verdict")])
def test_a_follow_up_has_the_judges_own_limit_and_is_asked_once(audit, serve, limit, outcome):
    audit.add([row()])
    server = serve(always_thinking)
    options = {"servers": [server.url], "votes": 1, "max_tokens": limit}
    assert audit.judge(**options).outcomes == {outcome: 1}
    assert audit.judge(**options).votes == 0
    assert [body["max_tokens"] for body in server.requests] == [limit, limit]


def test_a_stored_follow_up_that_had_no_room_is_asked_again(audit, serve):
    audit.add([row(), row()])
    server = serve(always_thinking)
    audit.judge(servers=[server.url], votes=1, limit=1)
    extra = {"finish_reason": "stop", "draws": 1, "followed_up": True, "issues": []}
    starved = Vote("tiny", 0, None, "It all holds.", "no verdict", 18, extra)
    judges.put_votes(audit._db, [(1, starved), (2, starved)])
    server.requests.clear()
    assert audit.judge(servers=[server.url]).outcomes == {"recovered": 1}
    assert [body["messages"][1]["content"][:13] for body in server.requests] == ["It all holds."]


def test_what_was_too_long_is_tried_on_a_longer_context(audit, serve, exported):
    audit.add([row()])
    audit.judge(servers=[serve(lambda _: TOO_LONG).url])
    audit.judge(servers=[serve().url])
    assert [vote["verdict"] for vote in votes_of(exported)] == ["sound"] * 3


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


def test_a_full_disk_gives_one_error_and_the_run_carries_on(audit, serve, monkeypatch, caplog):
    audit.add([row() for _ in range(20)])
    url = [serve().url]

    def full(*_):
        time.sleep(0.05)  # more votes come in behind this write
        raise AuditError("the disk is full")

    with monkeypatch.context() as patched:
        patched.setattr("cot_audit_store.judges.put_votes", full)
        with pytest.raises(AuditError, match="disk is full"):
            audit.judge(servers=url)
    gc.collect()  # asyncio logs a task's unseen error when it is freed
    assert caplog.text == ""
    assert audit.judge(servers=url).votes == 60


@pytest.mark.parametrize("steered_roughly", [False, True])
def test_precision_stops_early_near_the_full_curves(audit, serve, monkeypatch, steered_roughly):
    if steered_roughly:  # as a large file is
        monkeypatch.setattr("auditor.planning.judging.ROUGH_VALUES", 0)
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
    widths = []
    for ours, true in zip(report["curves"], full, strict=True):
        for rule in ("any", "majority", "all"):
            figure = ours["cot_pass_at_k"][rule]
            widths.append(figure["high"] - figure["low"])
            assert figure["estimate"] == pytest.approx(
                true["cot_pass_at_k"][rule]["estimate"], abs=0.07
            )
    assert max(widths) / 2 == pytest.approx(summary.half_width)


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


def test_no_more_votes_are_cast_than_were_asked_for(audit, serve):
    audit.add([row(n) for n in range(6)])
    url = [serve().url]
    audit.judge(servers=url, votes=2, limit=3)
    assert audit.judge(servers=url, votes=4, limit=1).votes == 2
    assert audit.judge(servers=url, votes=4).votes == 2 * 2 + 3 * 4
    with pytest.raises(AuditError, match="casts 4 votes"):
        audit.judge(servers=url, votes=3)


@pytest.mark.parametrize("how", ["pilot", "stopped", "batch"])
def test_a_larger_n_changes_no_rollout_that_it_has_not_reached(audit, serve, tmp_path, how):
    audit.add([row(n % 2) for n in range(8)] + [row(0, correct=False)])
    options = {"servers": [serve().url], "concurrency": 1}
    audit.judge(wrong=1, **options)
    before = audit.report()["curves"]
    if how == "pilot":
        assert audit.judge(votes=5, limit=1, **options).votes == 2
    elif how == "batch":
        for_batch = {name: value for name, value in options.items() if name != "concurrency"}
        assert audit.write_batch(tmp_path / "more", votes=5, **for_batch)[0] == 18
    else:
        with pytest.raises(AuditError, match="No credit"):
            audit.judge(
                servers=[serve(in_turn(*[YES] * 5, error(402, "No credit"))).url],
                votes=5,
                concurrency=1,
            )
    assert audit.report()["curves"] == before
    assert audit.judge(**options).votes == 0
    audit.judge(votes=5, **options)
    assert [judge.votes for judge in audit.judges()] == [5]
    assert audit.report()["counts"]["votes"]["native"] == 8 * 5


@pytest.mark.parametrize(("text", "reason"), [("", "stop"), ("Step 1 is", "overloaded")])
def test_a_failed_request_that_was_stored_as_a_vote_is_asked_again(audit, serve, text, reason):
    audit.add([row(), row()])
    audit.judge(servers=(url := [serve().url]), votes=1, limit=1)
    failed = Vote("tiny", 0, None, text, "no verdict", 3, {"finish_reason": reason, "draws": 1})
    judges.put_votes(audit._db, [(1, failed), (2, failed)])
    assert audit.judge(servers=url).outcomes == {"sound": 1}


def test_a_placeholder_is_filled_from_the_row_or_refused_before_any_request(audit, serve):
    audit.add([row(n, response="r", hint=f"{{problem}} {n}", doc={"level": n}) for n in range(40)])
    server = serve()
    prompt = r"{problem} {solution} {hint} {{ doc.level }} \boxed{yes} \frac{ab}{cd}"
    audit.judge(servers=[server.url], prompt=prompt, votes=1)
    filled = r"What is 7? r {problem} 7 7 \boxed{yes} \frac{ab}{cd}"
    assert filled in map(prompt_of, server.requests)
    audit.add([row(id="last")])
    with pytest.raises(AuditError, match=r"has \{doc.level\}, and the rollout 'last' has no such"):
        audit.judge(servers=[server.url], prompt=prompt, temperature=1)
    assert len(server.requests) == 40


@pytest.mark.parametrize(
    ("card", "words", "arguments", "needed"),
    [
        (20, 1, {}, 22.7),
        (24, 1, {}, None),
        (24, 10_000, {}, 25.5),
        (24, 10_000, {"tensor_parallel_size": 2}, None),
        (40, 200_000, {}, None),  # a CoT past the model's context asks for no more than that
    ],
)
def test_too_little_gpu_memory_is_met_before_the_download(
    audit, monkeypatch, tmp_path, card, words, arguments, needed
):
    audit.add([row(response="word " * words)])
    (tmp_path / "torch.py").write_text(
        f"class cuda:\n total_memory = {card} * 2**30\n device_count = lambda: 2\n"
        " get_device_properties = lambda _: cuda"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(opening, "find_spec", bool)
    monkeypatch.setattr(opening, "VllmEngine", Mock(side_effect=AuditError("Downloading")))
    with pytest.raises(AuditError, match=f"needs about {needed} GiB" if needed else "Downloading"):
        audit.judge(engine_arguments=arguments)


def test_a_named_judge_goes_on_forcing_verdicts(cli, audit, serve):
    audit.add([row(), row(), row()])
    server = serve(lambda body: "yes}" if body["messages"][1:] else completion("Hmm", "length"))
    audit.judge(servers=[server.url], force_verdict=True, votes=1, limit=1)
    assert audit.judge(servers=[server.url], name="tiny", limit=1).outcomes == {"recovered": 1}
    assert "1 recovered" in cli("judge", "--server", server.url, "--name", "tiny").stdout
