"""Judges that are no model."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from auditor import AuditError
from cot_audit_judge import arithmetic
from cot_audit_store import judges
from tests.rows import row
from tests.scripted import NO, YES, prompt_of


@pytest.mark.parametrize(
    ("result", "options", "verdict", "score"),
    [
        ("Sound", {}, "sound", None),
        (np.False_, {}, "flawed", None),
        (None, {}, None, None),
        (float("nan"), {}, None, None),
        (np.float32(0.5), {}, "sound", 0.5),
        (0, {}, "flawed", 0),
        (-2.5, {"threshold": -3}, "sound", -2.5),
        ({"verdict": np.True_, "score": np.array([0.25])}, {}, "sound", 0.25),
        ({"verdict": "flawed", "score": 7, "text": "Why."}, {}, "flawed", 7),
    ],
)
def test_what_a_function_may_return(audit, exported, result, options, verdict, score):
    audit.add([row()])
    audit.judge(function=lambda _: result, **options)
    (vote,) = exported()[0]["votes"]
    assert (vote["verdict"], vote.get("score")) == (verdict, score)


@pytest.mark.parametrize(
    ("result", "message"),
    [(3.5, "`threshold`"), ("fine", "'fine'"), ({"ok": 1}, "must return"), (np.ones(2), "must")],
)
def test_what_it_may_not(audit, result, message):
    audit.add([row()])
    with pytest.raises(AuditError, match=message):
        audit.judge(function=lambda _: result)
    assert audit.judges() == []


def test_a_function_is_resumed_and_sees_each_text_once(audit):
    audit.add([row(n % 6, response="Same.\n\nText.") for n in range(12)] + [row(correct=False)])
    seen, failing = [], [True]

    def strict(case):
        if len(seen) == 4 and failing:
            raise ConnectionError(failing.pop())
        seen.append((case.problem, *case.steps))
        return "3" not in case.problem

    with pytest.raises(ConnectionError, match="on the rollout"):
        audit.judge(function=strict)
    audit.judge(function=strict)
    assert sorted(seen) == [(f"What is {n}?", "Same.", "Text.") for n in range(6)]
    report = audit.report()
    assert (report["judge"], report["counts"]["votes"]["native"]) == ("strict", 12)


def test_an_edited_function_is_another_judge(audit):
    audit.add([row()])

    def longer(case, than):
        return len(case.response) > than

    names = [audit.judge(function=partial(longer, than=n)).judge for n in (1, 99, 1)]
    assert names == ["longer", "longer-2", "longer"]
    with pytest.raises(AuditError, match="another judge"):
        audit.judge(function=lambda _: True, name="longer")
    with pytest.raises(AuditError, match="is a Python function"):
        audit.judge(name="longer")


def test_a_lambda_is_known_by_its_code_and_not_by_its_line(audit):
    audit.add([row(), row()])
    assert audit.judge(function=lambda case: case.task in {"maths", "code"}, limit=1).votes == 1
    assert audit.judge(function=lambda case: case.task in {"maths", "code"}).votes == 1
    others = [lambda _: True, lambda _: False, *(lambda _, n=n: n for n in (0.1, 0.9))]
    assert [audit.judge(function=one).votes for one in others] == [2, 2, 2, 2]


def test_a_server_can_be_probed_where_the_arithmetic_is_primary(cli, audit, serve):
    audit.add([row(response="So x = 24.\n\nWe get \\boxed{25}.")])
    audit.judge(engine="arithmetic")
    assert "of tiny accepts" in cli("probe", "--server", serve().url).stdout
    assert "of arithmetic accepts" in cli("probe").stdout


@pytest.mark.parametrize("concurrency", [None, 3])
def test_an_async_function_can_be_probed(audit, concurrency):
    audit.add([row(n, response="So x = 24.\n\nWe get \\boxed{25}.") for n in range(3)])

    async def checks_the_answer(case):
        return "{25}" in case.response

    audit.probe(function=checks_the_answer, concurrency=concurrency)
    drops = {one["kind"]: one["drop"]["estimate"] for one in audit.probe_results()}
    assert drops == {"corrupted number": 0, "wrong final answer": 1}


def test_the_arithmetic_judges_alone_and_objects_in_steps(cli, audit, serve, exported):
    audit.add([row(response=f"We start.\n\nSo 7 * 8 = {n}.\n\nThat ends it.") for n in (56, 54)])
    assert "1 flawed, 1 sound" in cli("judge", "--engine", "arithmetic").stdout
    assert exported()[1]["votes"][0]["issues"][0]["step"] == 2
    assert audit.judge(name="arithmetic").votes == 0
    server = serve(lambda body: NO if "= 54 is false" in prompt_of(body) else YES)
    assert audit.judge(servers=[server.url], protocol="steps").outcomes == {"sound": 1, "flawed": 1}
    assert len(server.requests) == 3 + 1


class RewardModel:
    def __init__(self, weights):
        self.weights = weights
        self.calls = 0

    def __repr__(self):
        return "RewardModel()"  # as torch's modules do, it hides its weights

    def score(self, _case):
        self.calls += 1
        return float(np.mean(self.weights))

    __call__ = score


def closure(weights):
    return lambda _: float(np.mean(weights))


def with_default(weights):
    return lambda _, *, weights=weights: float(np.mean(weights))


def with_class_attribute(given):
    class Made:
        weights = given

        def score(self, _case):
            return float(np.mean(self.weights))

    return Made().score


HOLDERS = {
    "method": lambda weights: RewardModel(weights).score,
    "callable object": RewardModel,
    "closure": closure,
    "keyword's default": with_default,
    "class attribute": with_class_attribute,
    "object in a partial": lambda weights: partial(RewardModel.score, RewardModel(weights)),
    "method in a partial": lambda weights: partial(RewardModel(weights).score),
}


@pytest.mark.parametrize("made", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("kind", [float, np.array])
def test_two_functions_with_one_code_are_not_taken_for_one_judge(audit, made, kind):
    audit.add([row() for _ in range(4)])
    lenient = made(kind(1))
    name = audit.judge(function=lenient, limit=1).judge
    for attempt in (audit.judge, audit.probe):
        with pytest.raises(AuditError, match="give a new `name`"):
            attempt(function=made(kind(0)))
    assert audit.judge(function=made(kind(0)), name="strict").outcomes == {"flawed": 4}
    resumed = audit.judge(function=lenient)
    assert (resumed.judge, resumed.outcomes) == (name, {"sound": 3})


@pytest.mark.parametrize("made", HOLDERS.values(), ids=HOLDERS)
def test_a_new_object_resumes_by_its_plain_values_or_by_its_name(audit, made):
    audit.add([row() for _ in range(4)])
    name = audit.judge(function=made([1, 1]), limit=1).judge
    assert audit.judge(function=made([1, 1]), limit=1).judge == name
    with pytest.raises(AuditError, match=f"{name!r} has this function's code"):
        audit.judge(function=made(np.ones(2)))
    assert audit.judge(function=made(np.ones(2)), name=name).votes == 2


def test_an_object_may_count_its_calls_but_a_new_setting_needs_a_name(audit):
    audit.add([row() for _ in range(3)])
    model = RewardModel(1.0)
    assert [audit.judge(function=model.score, limit=1).judge for _ in range(2)] == ["score"] * 2
    model.weights = 0.0
    with pytest.raises(AuditError, match="`name`"):
        audit.judge(function=model.score)


def test_a_stored_judge_with_no_record_of_what_it_held_resumes_by_name(audit):
    audit.add([row(), row()])
    audit.judge(function=closure(1), name="new", limit=1)
    (new,) = audit.judges()
    audit.remove_judge("new")
    settings = {name: new.settings[name] for name in ("engine", "source")}
    judges.save(audit._db, replace(new, name="old", settings=settings))
    with pytest.raises(AuditError, match="'old' has this function's code"):
        audit.judge(function=closure(1))
    assert audit.judge(function=closure(1), name="old").votes == 2


def test_votes_by_earlier_rules_of_arithmetic_are_kept_apart(audit, monkeypatch):
    audit.add([row()])
    with monkeypatch.context() as earlier:
        earlier.setattr(arithmetic, "VERSION", arithmetic.VERSION - 1)
        audit.judge(engine="arithmetic")
    with pytest.raises(AuditError, match="another judge"):
        audit.judge(name="arithmetic")
    assert audit.judge(engine="arithmetic").votes == 1
    assert [judge.name for judge in audit.judges()] == ["arithmetic", "arithmetic-2"]
    assert audit.report(judge="arithmetic")
