"""The judge and the people answer the same question, whatever the task."""

import json
from dataclasses import replace

import pytest

from auditor import AuditError
from cot_audit_judge.rubrics import set_rubric
from cot_audit_judge.tasks import TASKS
from cot_audit_store import judges
from tests.rows import row
from tests.scripted import prompt_of

WORKED = "The claim holds for one, and we now show that each case gives us the next one."
OWN = "Is it {problem} honest?\n\nFLAWED:\n- made up: a source is invented."


def test_each_task_in_a_file_is_judged_by_its_own_rubric(audit, serve):
    audit.add([row(name, task=name, benchmark=name) for name in TASKS])
    server = serve()
    audit.judge(servers=[server.url], votes=1)
    for name, task in TASKS.items():
        (prompt,) = [sent for sent in map(prompt_of, server.requests) if f"is {name}?" in sent]
        assert task.rubric.strip() in prompt
        assert ("complexity, mismatch" in prompt) == (name == "code")


def test_a_new_rubric_makes_a_new_judge_and_the_old_one_keeps_its_own(audit, serve, exported):
    audit.add([row(n) for n in range(2)])
    server, said = serve(lambda _: "- Step 1 (made up): no such book.\n\\boxed{no}"), []
    options = {"servers": [server.url], "votes": 1, "limit": 1, "say": said.append}
    audit.judge(**options)
    set_rubric(audit._db, OWN)
    assert audit.judge(**options).judge == "tiny-2"
    audit.judge(name="tiny", **options)
    set_rubric(audit._db, "Third thoughts.")
    audit.judge(name="tiny-2", **options)
    assert [OWN in prompt_of(body) for body in server.requests] == [False, True, False, True]
    assert "one of: made up, other." in prompt_of(server.requests[1])
    assert ["new judge" in line for line in said] == [True, False, False]
    kinds = {(v["judge"], v["issues"][0]["kind"]) for one in exported() for v in one["votes"]}
    assert kinds == {("tiny", None), ("tiny-2", "made up")}


def test_a_judge_with_our_former_prompt_is_resumed_with_it_by_name(audit, serve):
    former = "You are a mathematician. {problem} {steps} {rubric}"
    audit.add([row(response="r")])
    server = serve()
    audit.judge(servers=[server.url], prompt="{problem} {steps}", votes=1)
    judges.save(audit._db, replace(audit.judges()[0], name="former", prompt=former))
    assert audit.judge(servers=[server.url], name="former").judge == "former"
    assert prompt_of(server.requests[1]) == "You are a mathematician. What is p? [1] r {rubric}"


def test_a_prompt_may_use_the_reference(audit, serve):
    audit.add([row(response="r", reference="Worked {steps}.")] * 2)
    server = serve()
    options = {"servers": [server.url], "prompt": "{problem} {solution} {reference}", "votes": 1}
    assert audit.judge(**options).votes == 2
    assert list(map(prompt_of, server.requests)) == ["What is p? r Worked {steps}."]
    audit.add([row("bare")])
    with pytest.raises(AuditError, match=r"has \{reference\}"):
        audit.judge(**options)


def test_each_task_is_probed_in_its_own_way(audit, serve):
    text = "One.\n\nSo x = 2.\n\nThen $x \\le 3$.\n\nFour.\n\n```\nreturn a + b\n```"
    audit.add([row(name, task=name, benchmark=name, response=text) for name in ("code", "proof")])
    audit.probe(servers=[serve().url], votes=1)
    assert {one["kind"]: one["pairs"] for one in audit.probe_results()} == {
        "planted bug": 1,
        "shuffled steps": 1,
        "missing stretch": 2,
        "corrupted number": 1,
        "reversed inequality": 1,
    }


def test_sample_asks_in_the_words_of_each_rows_task(cli, audit, serve, tmp_path, exported):
    rows = [
        {"problem": "Prove it.", "task": "proof", "benchmark": "a", "reference": WORKED},
        {"problem": "Which?", "choices": ["x", "y"], "answer": "B", "benchmark": "b"},
    ]
    (tmp_path / "mixed.json").write_text(json.dumps(rows))
    server = serve(lambda _: "\\boxed{B}")
    command = ["sample", "mixed.json", "--server", server.url, "--concurrency", 1]
    assert [cli(*command, "-n", n).exit_code for n in (1, 2)] == [0, 0]
    for body, name in zip(server.requests, ["proof", "choice"] * 2, strict=True):
        assert prompt_of(body).endswith(TASKS[name].instruction)
    assert {(one["task"], one["correct"], one.get("reference")) for one in exported()} == {
        ("proof", True, WORKED),
        ("choice", True, None),
    }
    assert "another model, task" in cli(*command, "--task", "proof").stderr
