import re

import pytest

from auditor import AuditError
from cot_audit_judge.step_checks import objections_in, parts_of
from cot_audit_store.records import Vote
from tests.auditor.judging.test_batches import answer_batch
from tests.rows import row
from tests.scripted import YES, completion, error, in_turn, prompt_of


def long_cot(**marked):
    """Twelve steps, which make three parts. `s7="BAD"` puts that word in step 7."""
    return "\n\n".join(f"{marked.get(f's{n}', 'Fine')} {'word ' * 180}" for n in range(1, 13))


def skimming(body):
    """Sees nothing in the whole, objects to BAD and ODD in a part, and upholds only BAD."""
    prompt = prompt_of(body)
    if "<objection>" in prompt:
        return "It stands. \\boxed{no}" if "BAD" in prompt.partition("<objection>")[2] else YES
    found = re.findall(r"\[(\d+)\] (BAD|ODD)", prompt.partition("<part>")[2])
    issues = "".join(f"- Step {step} (logical): {word}\n" for step, word in found)
    return f"{issues}\\boxed{{no}}" if found else YES


def test_it_rejects_on_the_first_objection_that_is_confirmed(audit, serve, exported):
    audit.add([row(response=long_cot(s2="ODD", s7="BAD", s12="BAD"))])
    server = serve(skimming)
    assert audit.judge(servers=[server.url], votes=1).outcomes == {"sound": 1}
    summary = audit.judge(servers=[server.url], protocol="steps")
    assert (summary.judge, summary.outcomes, summary.tokens) == ("tiny-steps", {"flawed": 1}, 50)
    plain, *asked = map(prompt_of, server.requests)
    assert all(prompt.startswith(plain) for prompt in asked)
    vote = exported()[0]["votes"][1]
    assert [check["question"].split()[0] for check in vote["checks"]] == [
        *("whole", "part", "objection", "part", "objection")
    ]
    assert [issue["step"] for issue in vote["issues"]] == [7]
    assert audit.judge(servers=[server.url], name="tiny-steps").votes == 0


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (YES, "sound"),
        ("I dislike it. \\boxed{no}", "sound"),  # an objection, which then fails
        (completion("Hmm", "length"), "cut off"),
        (error(400, "The prompt is too long."), "too long"),
    ],
)
def test_a_cot_is_sound_only_if_every_part_was_checked(audit, serve, reply, outcome):
    audit.add([row(response=long_cot())])
    server = serve(lambda body: reply if "<part>\n[5]" in prompt_of(body) else YES)
    assert audit.judge(servers=[server.url], protocol="steps").outcomes == {outcome: 1}


def test_a_stopped_vote_counts_for_nothing_and_goes_on_where_it_was(audit, serve, exported):
    audit.add([row(response=long_cot(s12="BAD"))] * 2)
    broke = serve(lambda b: error(402, "No credit") if len(broke.requests) > 3 else skimming(b))
    with pytest.raises(AuditError, match="No credit"):
        audit.judge(servers=[broke.url], protocol="steps")
    assert not any(one["votes"] for one in exported())
    server = serve(skimming)
    assert audit.judging_cost(servers=[server.url], protocol="steps").requests == 1
    assert audit.judge(servers=[server.url], protocol="steps").outcomes == {"flawed": 2}
    assert len(server.requests) == 2


def test_batch_files_store_the_sound_votes_no_sooner_than_the_flawed(audit, tmp_path, exported):
    audit.add([row(response=long_cot(s1=word)) for word in ("Fine", "ODD", "BAD", "BAD")])
    rounds = []
    for folder in (tmp_path / "one", tmp_path / "two"):
        count, files = audit.write_batch(folder, model="tiny", protocol="steps")
        results = answer_batch(files, folder / "results", lambda body: completion(skimming(body)))
        summary = audit.read_batch(results)
        rounds.append((count, summary.outcomes, summary.unfinished))
    assert rounds == [(12, {}, 3), (2, {"sound": 2, "flawed": 2}, 0)]
    assert [one["judge_verdict"] for one in exported()] == ["sound", "sound", "flawed", "flawed"]
    assert audit.read_batch(results).passed_over == 2
    assert audit.write_batch(tmp_path / "three", name="tiny-steps") == (0, [])


def test_votes_wait_for_every_shard_but_not_for_a_request_that_failed(audit, tmp_path):
    audit.add([row(response=long_cot(s1=word)) for word in ("Fine", "ODD", "BAD")])
    _, files = audit.write_batch(tmp_path / "one", model="tiny", protocol="steps")
    audit.read_batch(answer_batch(files, tmp_path / "r", lambda body: completion(skimming(body))))
    _, files = audit.write_batch(tmp_path / "two", 2, name="tiny-steps")
    replies = completion(YES), {"error": {"message": "Withheld."}}
    read = [
        audit.read_batch(answer_batch([file], tmp_path / "r", in_turn(reply)))
        for file, reply in zip(files, replies, strict=True)
    ]
    assert [(one.votes, one.unfinished) for one in read] == [(0, 3), (2, 1)]


def test_a_dry_run_prices_the_prompts_with_a_prefix_cache_too(audit, serve):
    audit.add([row(response=long_cot())])
    server, said = serve(), []
    cost = audit.judging_cost(servers=[server.url], protocol="steps", say=said.append)
    audit.judge(servers=[server.url], protocol="steps")
    whole, *parts = (len(prompt_of(body)) // 3 for body in server.requests)
    assert (cost.requests, cost.prompt_tokens) == (4, whole + sum(parts))
    assert said[0].endswith(f"about {whole + sum(part - whole for part in parts):,} tokens.")


def test_a_short_cot_gets_a_second_look_in_halves(audit, serve):
    audit.add([row(response="Fine at first.\n\nBAD after that."), row(response="One step.")])
    server = serve(skimming)
    assert audit.judge(servers=[server.url], protocol="steps").outcomes == {"flawed": 1, "sound": 1}
    assert len(server.requests) == 4 + 1


def test_a_vote_that_was_too_long_keeps_the_replies_that_fitted(audit, serve, exported):
    audit.add([row(response=long_cot(s2="ODD", s12="BAD"))])
    too_long = error(400, "The prompt is too long.")
    small = serve(lambda body: too_long if "<part>\n[9]" in prompt_of(body) else skimming(body))
    runs = [audit.judge(servers=[small.url], protocol="steps") for _ in range(2)]
    large = serve(skimming)
    runs.append(audit.judge(servers=[large.url], protocol="steps"))
    assert [(one.outcomes, one.tokens) for one in runs] == [
        *(({"too long": 1}, 40), ({"too long": 1}, 0), ({"flawed": 1}, 20))
    ]
    assert (len(small.requests), len(large.requests)) == (4 + 2 * 2, 2)  # a refusal is 2
    assert exported()[0]["votes"][0]["tokens"] == 60


def test_batch_files_stop_at_a_precision(audit, tmp_path, monkeypatch):
    monkeypatch.setattr("auditor.judging.pending_votes.BATCH_ROUND", 40)
    audit.add(row(n % 4, response=f"{['Fine', 'ODD'][n % 3 == 0]}\n\n{n}") for n in range(200))
    stored = []
    for folder in (tmp_path / str(number) for number in range(20)):
        count, files = audit.write_batch(folder, model="tiny", protocol="steps", precision=0.2)
        if not count:
            break
        results = answer_batch(files, folder / "results", lambda body: completion(skimming(body)))
        stored.append(audit.read_batch(results).votes)
    assert stored == [0, 40]


def test_a_stopped_probe_leaves_no_vote_unfinished(audit, serve, tmp_path):
    audit.add([row(response="So x = 24.\n\nWe get \\boxed{25}.")])
    broke = serve(lambda _: error(402, "No credit") if len(broke.requests) > 4 else YES)
    with pytest.raises(AuditError, match="No credit"):
        audit.probe(servers=[broke.url], protocol="steps", concurrency=1)
    _, files = audit.write_batch(tmp_path / "one", name="tiny-steps")
    summary = audit.read_batch(answer_batch(files, tmp_path / "results", lambda _: completion(YES)))
    assert (summary.outcomes, summary.unfinished) == ({"sound": 1}, 0)


def test_a_long_step_is_cut_between_its_words():
    words = [str(10**9 + n) for n in range(1000)]
    assert re.findall(r"\d\d+", " ".join(parts_of([" ".join(words)]))) == words


@pytest.mark.parametrize(
    "steps", [["a" * 9000], ["a" * 99] * 2000, ["", "a" * 4000, "a", "a" * 70]]
)
def test_the_parts_hold_every_character_once(steps):
    parts = parts_of(steps)
    assert 2 <= len(parts) <= 16
    assert "".join(parts).count("a") == sum(map(len, steps))


@pytest.mark.parametrize(
    ("listed", "steps_in_each"),
    [
        (1, [[1]]),
        (7, [[1], [2], [3], [4], [5], [6], [7]]),
        (8, [[1], [2], [3], [4], [5], [6], [7], [8]]),
        (9, [[1], [2], [3], [4], [5], [6], [7], [8, 9]]),
        (12, [[1], [2], [3], [4], [5], [6], [7], [8, 9, 10, 11, 12]]),
    ],
)
def test_every_listed_issue_is_in_one_objection(listed, steps_in_each):
    issues = [{"step": n, "kind": "logical", "text": f"Step {n}"} for n in range(1, listed + 1)]
    objections = objections_in(Vote("tiny", 0, "flawed", extra={"issues": issues}))
    named = [re.findall(r"\d+", objection.text) for objection in objections]
    assert [list(map(int, steps)) for steps in named] == steps_in_each


def test_a_yes_to_each_of_the_three_questions_does_not_acquit(audit, serve):
    def script(body):
        if len(body["messages"]) > 1:
            return "no}"
        if "<objection>" in prompt_of(body):
            return "1. Wrong? \\boxed{yes}\n2. Left so? \\boxed{yes}\n3. Needed? \\boxed{yes}"
        return skimming(body)

    audit.add([row(response=long_cot(s7="BAD"))])
    audit.judge(servers=[serve(script).url], protocol="steps")
    (vote,) = audit.reveal(audit.next_cases(1, "ana")[0].id, "ana").votes
    assert (vote.verdict, vote.outcome) == ("flawed", "recovered")
