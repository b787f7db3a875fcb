import gzip
import json

import pytest

from auditor import AuditError
from tests.rows import row
from tests.scripted import YES, completion, prompt_of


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
        {"sound": 6, "no verdict": 3, "too long": 3},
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


@pytest.mark.parametrize(("size", "first"), [(10, 10), (40, 24), (360, 90), (2100, 500)])
def test_batches_toward_a_precision_come_in_rounds(cli, audit, size, first):
    audit.add([row(n % 4) for n in range(size)])
    result = cli("judge", "--write-batch", "one", "--model", "tiny", "-n", 1, "--precision", 0.05)
    assert result.stdout.startswith(f"{first} requests") and "Another round" in result.stderr
    with pytest.raises(AuditError, match="Cannot write"):
        audit.write_batch(audit.path / "inside", model="tiny")


@pytest.fixture
def answered(audit, tmp_path):
    def run(reply, **options):
        folder = tmp_path / f"round{len(list(tmp_path.glob('round*')))}"
        _, files = audit.write_batch(folder, model="tiny", votes=1, **options)
        return answer_batch(files, folder / "results.jsonl", lambda _: reply)

    return run


def test_a_reply_limit_that_is_too_high_does_not_make_cots_too_long(audit, answered):
    audit.add([row()])
    message = "max_tokens=32768 cannot be greater than max_model_len=max_total_tokens=4096."
    summary = audit.read_batch(answered({"error": {"error": {"message": message, "code": 400}}}))
    assert summary.votes == 0
    assert summary.failures[0].endswith(message)


def test_duplicates_outside_the_sample_get_no_votes(audit, answered, exported):
    audit.add([row(response="same")] * 10)
    audit.read_batch(answered(completion(YES), limit=3))
    assert sum(len(one["votes"]) for one in exported()) == 3
    assert audit.write_batch(audit.path.parent / "rest", model="tiny") == (0, [])
    assert sum(len(one["votes"]) for one in exported()) == 10


def test_the_results_of_a_killed_job_are_read_up_to_the_cut(audit, answered, tmp_path):
    audit.add([row() for _ in range(3)])
    packed = tmp_path / "results.jsonl.gz"
    packed.write_bytes(gzip.compress(answered(completion(YES)).read_bytes()[:-20]))
    summary = audit.read_batch(packed)
    assert summary.votes == 2
    assert summary.failures == [f"{packed}, line 3: the file ends inside this row"]


def test_a_foreign_result_stops_the_reading_before_any_is_stored(audit, answered, exported):
    audit.add([row(id="a"), row(id="b")])
    results = answered(completion(YES))
    first, second = results.read_text().splitlines()
    results.write_text(first + "\n" + second.replace('"custom_id": "', '"custom_id": "f'))
    with pytest.raises(AuditError, match=r"line \d: field 'custom_id' is not from this audit"):
        audit.read_batch(results)
    assert not any(one["votes"] for one in exported())


def test_reading_results_can_make_their_judge_primary(cli, audit, answered):
    audit.add([row(votes="y")])
    assert cli("judge", "--primary", "--read-batch", answered(completion(YES))).exit_code == 0
    assert audit.report()["judge"] == "tiny"


def test_results_that_fit_no_vote_are_counted(cli, audit, answered):
    audit.add([row(id="a"), row(id="b")])
    results = answered(completion(YES))
    assert audit.read_batch(results).passed_over == 0
    assert "Passed over 2 results" in cli("judge", "--read-batch", results).stderr


@pytest.mark.parametrize("reply", [completion(None), completion(YES, "overloaded")])
def test_a_result_that_is_empty_or_broken_off_is_asked_for_again(audit, answered, reply):
    audit.add([row()])
    summary = audit.read_batch(answered(reply))
    assert (summary.votes, len(summary.failures)) == (0, 1)
    assert audit.read_batch(answered(completion(YES))).outcomes == {"sound": 1}


def test_a_larger_n_goes_through_batches_with_seeds_of_its_own(audit, tmp_path):
    audit.add([row(), row()])
    seeds = set()

    def script(body):
        seeds.add(body["seed"])
        return completion(YES)

    for number, (votes, limit, recorded) in enumerate([(1, None, 1), (3, 1, 1), (3, None, 3)]):
        _, files = audit.write_batch(tmp_path / str(number), model="m", votes=votes, limit=limit)
        audit.read_batch(answer_batch(files, tmp_path / "results.jsonl", script))
        assert [judge.votes for judge in audit.judges()] == [recorded]
    assert len(seeds) == 6


@pytest.mark.parametrize(("limit", "size"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 700)])
def test_files_for_openai_keep_to_its_fields_and_limits(audit, tmp_path, monkeypatch, limit, size):
    monkeypatch.setattr(f"auditor.judging.batches.{limit}", size)
    audit.add([row()])
    options = {"model": "gpt-5-mini", "temperature": 1, "top_p": 1, "prompt": "{problem} {steps}"}

    def script(body):
        assert body.keys() == {"model", "messages", "max_completion_tokens", "seed"}
        return completion("no}" if len(body["messages"]) > 1 else "It fails.")

    _, files = audit.write_batch(tmp_path / "one", **options)
    assert [len(file.read_text().splitlines()) for file in files] == [2, 1]
    audit.read_batch(answer_batch(files, tmp_path / "results", script))
    _, files = audit.write_batch(tmp_path / "two", **options)
    summary = audit.read_batch(answer_batch(files, tmp_path / "results", script))
    assert summary.outcomes == {"recovered": 3}


def test_no_file_is_written_that_openai_would_refuse_for_our_defaults(audit, tmp_path):
    audit.add([row()])
    with pytest.raises(AuditError, match="`temperature=1` `top_p=1`"):
        audit.write_batch(tmp_path / "one", model="o4-mini")
    assert audit.judges() == []
    audit.write_batch(tmp_path / "one", model="o4-mini", temperature=1, top_p=1)
    assert audit.write_batch(tmp_path / "again", name="o4-mini")[0] == 3
    limits = []
    for folder, tokens in [("two", None), ("three", 900)]:
        _, (file,) = audit.write_batch(
            tmp_path / folder, model="gpt-4o", max_tokens=tokens, votes=1
        )
        limits.append(json.loads(file.read_text())["body"].get("max_completion_tokens"))
    assert limits == [None, 900]


def test_openais_error_file_is_read(audit, answered):
    audit.add([row(), row()])
    results = answered(completion(YES))
    long, late = map(json.loads, results.read_text().splitlines())
    refusal = {"message": "Input tokens exceed the limit.", "code": "context_length_exceeded"}
    long["response"] = {"status_code": 400, "body": {"error": refusal}}
    late |= {"response": None, "error": {"code": "batch_expired", "message": "Not executed."}}
    results.write_text(f"{json.dumps(long)}\n{json.dumps(late)}\n")
    summary = audit.read_batch(results)
    assert (summary.outcomes, len(summary.failures)) == ({"too long": 1}, 1)


def test_results_on_a_removed_run_cost_the_others_nothing(cli, audit, answered, tmp_path):
    audit.add(row(run=run) for run in "abb")
    results = answered(completion(YES))
    audit.remove_run("b", save=tmp_path / "b.jsonl")
    read = cli("judge", "--read-batch", results)
    assert "stored 1 vote" in read.stdout and "Passed over 2 results on rollouts" in read.stderr
    audit.remove_run("a")
    with pytest.raises(AuditError, match="No result is on a rollout of this audit"):
        audit.read_batch(results)
    audit.import_files(tmp_path / "b.jsonl")
    assert audit.read_batch(results).votes == 2
