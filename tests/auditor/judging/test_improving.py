import random
import re
import shlex
import shutil
from functools import partial

import numpy as np
import pytest

from auditor import Audit
from auditor.judging.guidelines import Lesson, general_ones
from auditor.report.sections.rates import pooled
from auditor.stats.gain import Cases, gain, risk_of
from cot_audit_judge.engines.base import Reply
from cot_audit_judge.engines.overrides import DEFAULT_MODEL
from cot_audit_store.records import Curve, Rollout
from tests.rows import row
from tests.scripted import NO, YES, completion, error, prompt_of

MENDS = "Check that each divisor cannot be zero."
NOTE = "It divides by something that may be zero."


def blind_to_division(body):
    """It finds a slip, and a division by zero only when told to. It can learn that from a note."""
    prompt = prompt_of(body)
    if "<case>" in prompt:
        return f"- {MENDS if NOTE in prompt else 'Be careful.'}"
    return NO if "SLIP" in prompt or ("DIVIDE" in prompt and MENDS in prompt) else YES


def judged(audit, serve, script=blind_to_division, note=NOTE, count=80):
    kinds = ["Add", "Add", "DIVIDE", "Add", "SLIP"]
    audit.add(
        {
            "run": "m",
            "problem": f"What is x{p}?",
            "response": f"Start.\n\n{kind} {n}.",
            "correct": 1,
        }
        for p in range(40)
        for n, kind in enumerate(kinds)
    )
    server = serve(script)
    audit.judge(servers=[server.url], votes=1)
    for case in audit.next_cases(count, "ana", "random"):
        details = {"note": note, "error_step": 2} if "DIVIDE" in case.response else {}
        audit.label(case.id, "sound" if "Add" in case.response else "flawed", "ana", **details)
    server.requests.clear()
    return server


def test_a_blind_spot_is_mended_and_adopted_with_its_votes(audit, cli, serve, exported):
    server = judged(audit, serve)
    said = cli("improve", "--server", server.url).stdout
    assert f"- {MENDS}" in said
    assert "tiny-improved accepts 0% of flawed CoTs and rejects 0% of sound ones" in said
    taught, *scored = map(prompt_of, server.requests)
    rows = exported()
    assert {row["half"] for row in rows if row["problem"] in taught} == {"tune"}
    assert {row["half"] for row in rows if row["problem"] in "".join(scored)} == {"test"}
    assert "The step that people marked: DIVIDE 2." in taught
    assert len(audit.judges()[1].settings["taught_by"]) == taught.count("<case>")
    assert cli("improve", "--server", server.url).exit_code == 0
    assert len(server.requests) == 1 + len(scored)

    assert f"for at most {200 - len(scored)} more votes" in said
    assert cli(*shlex.split(said.splitlines()[-1])[1:]).exit_code == 0
    assert len(server.requests) == 1 + 200
    assert all(
        (row["judge_verdict"] == "sound") == ("Add" in row["response"]) for row in exported()
    )
    audit.add([row("later")])
    names = [audit.judge(servers=[server.url], name=name).judge for name in (None, "tiny")]
    assert names == ["tiny-improved", "tiny"]


def test_guidelines_that_change_nothing_are_not_shown(audit, cli, serve):
    result = cli("improve", "--server", judged(audit, serve, note=None).url)
    assert (result.exit_code, "--adopt" in result.stdout) == (0, False)
    assert "not shown. " in result.stdout
    assert "more labels" in result.stdout
    assert audit.status()["judge"] == "tiny"


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_a_prompt_learned_by_heart_enters_no_rate_and_no_curve(
    audit, serve, exported, tmp_path, by_hand
):
    server = judged(audit, serve, note=None)
    tune = {one["problem"] for one in exported() if one["half"] == "tune"}
    if by_hand:
        draft = "{problem} {solution} Be careful."
        name = audit.judge(servers=[server.url], prompt=draft, votes=1, labelled=True).judge
    else:
        name = audit.improve(servers=[server.url]).new
    before = audit.report()
    audit.adopt(name)
    assert audit.report()["curves"] == before["curves"]  # as if the adoption were stopped here

    def by_heart(body):
        is_known = re.search(r"What is x\d+\?", prompt_of(body))[0] in tune
        return NO if is_known and "DIVIDE" in prompt_of(body) else blind_to_division(body)

    shutil.copy(audit.path, tmp_path / "other.db")
    found = []
    with Audit(tmp_path / "other.db") as other:
        for one, script in [(audit, blind_to_division), (other, by_heart)]:
            one.judge(name=name, servers=[serve(script).url])
            report = one.report(name)
            curve = [point["cot_pass_at_k"] for point in report["curves"]]
            found.append(
                {
                    "own curve": [point["majority"] for point in curve],
                    "audited": [point["audited"] for point in curve],
                    "compared": [judge["fpr"] for judge in one.compare()["judges"]],
                    "next": [case.id for case in one.next_cases(5, "ana", judge=name)],
                    **{
                        key: report[key]
                        for key in ("rates", "curve_errors", "slices", "calibration")
                    },
                }
            )
    assert [key for key in found[0] if found[0][key] != found[1][key]] == ["own curve"]
    assert any("test half" in note for note in report["notes"])


def test_compare_and_the_report_agree_on_an_adopted_judge(audit, serve):
    server = judged(audit, serve, note=None)
    name = audit.improve(servers=[server.url]).new
    audit.adopt(name)
    audit.judge(name=name, servers=[server.url])
    reported = pooled(audit.report(name)["rates"])
    compared = audit.compare(name, "tiny")["judges"][0]
    assert 0 < reported["fpr"]["low"] < reported["fpr"]["high"]
    assert (compared["fpr"], compared["fnr"]) == (reported["fpr"], reported["fnr"])


def test_too_few_labels_cost_nothing(audit, serve):
    server = judged(audit, serve, count=1)
    found = audit.improve(servers=[server.url])
    assert (found.recommended, found.more_labels, server.requests) == (False, 50, [])


def test_labels_that_the_audit_cannot_give_are_not_advised(audit, cli, serve):
    said = cli("improve", "--server", judged(audit, serve, count=0).url).stdout
    assert "About 50 more labels could show one." in said
    audit.remove_run("m")
    audit.add([row(n, "y", "y") for n in range(3)])
    assert "only 0 of its correct rollouts have none" in cli("improve", "--name", "j").stdout


def test_each_further_prompt_must_be_clearer(audit, serve):
    server = judged(audit, serve)
    found = [audit.improve(servers=[server.url], top_p=top_p) for top_p in (None, 0.5)]
    assert [(one.new, round(one.level, 3)) for one in found] == [
        ("tiny-improved", 0.95),
        ("tiny-improved2", 0.983),
    ]
    assert found[1].gain.low < found[0].gain.low


def test_a_gain_on_one_problem_is_not_recommended(audit, serve, exported):
    judged(audit, serve, count=200)
    lucky = next(one["problem"] for one in exported() if one["half"] == "test")

    def mended_once(body):
        prompt = prompt_of(body)
        if "<case>" in prompt or lucky in prompt:
            return blind_to_division(body)
        return NO if "SLIP" in prompt else YES

    found = audit.improve(servers=[serve(mended_once).url])
    assert found.gain.value > 0
    assert not found.recommended
    assert found.more_labels


def test_each_look_at_more_labels_must_be_clearer_and_a_removal_does_not_help(
    audit, serve, exported
):
    server = judged(audit, serve, note=None)

    def level():
        return round(audit.improve(servers=[server.url]).level, 3)

    assert [level(), level()] == [0.95, 0.95]
    unread = [one for one in exported() if one["half"] == "test" and not one["labels"]]
    sound = [{"id": one["id"], "verdict": "sound"} for one in unread if "Add" in one["response"]]
    audit.add(sound[:5], annotator="bo")
    assert level() == 0.983
    audit.remove_judge("tiny-improved")
    audit.add(sound[5:10], "more", annotator="bo")
    assert level() == 0.992


def test_the_new_judge_keeps_the_rule_and_is_adopted_on_a_server_without_a_list(audit, cli, serve):
    server = judged(audit, serve)
    audit.judge(servers=[server.url], name="three", rule="majority")
    server.pages.clear()
    said = cli("improve", "--server", server.url, "--model", "tiny", "--name", "three").stdout
    server.requests.clear()
    assert cli(*shlex.split(said.splitlines()[-1])[1:]).exit_code == 0
    scored = int(re.search(r"On (\d+) labelled", said)[1])
    assert len(server.requests) == 2 * (200 - scored)


def test_another_model_is_tried_in_the_old_judges_protocol(audit, serve):
    server = judged(audit, serve)
    audit.judge(servers=[server.url], protocol="steps", thinking=False, labelled=True)
    larger = serve(blind_to_division, models=["large"])
    audit.improve(servers=[larger.url], model="large", name="tiny-steps")
    new = audit.judges()[-1]
    assert (new.model, new.settings["protocol"], new.settings["thinking"]) == (
        "large",
        "steps",
        False,
    )


def test_a_served_judge_can_be_improved_and_adopted_in_this_process(audit, cli, serve, monkeypatch):
    class Loaded:
        capacity = 4

        def __init__(self, _model, options, _longest):
            assert "rope_parameters" in options.engine_arguments["hf_overrides"]

        async def generate(self, request):
            return Reply(blind_to_division({"prompt": request.prompt}), "stop", 10)

        async def close(self):
            pass

    judged(audit, partial(serve, models=[DEFAULT_MODEL]))
    monkeypatch.setattr("cot_audit_judge.engines.opening._load", Loaded)
    said = cli("improve").stdout
    assert "is now the primary" in cli(*shlex.split(said.splitlines()[-1])[1:]).stdout


def test_lessons_that_do_not_fit_are_dropped(audit, serve):
    def small(body):
        too_long = error(400, "This model's maximum context length is 900 tokens.")
        return too_long if prompt_of(body).count("<case>") > 2 else blind_to_division(body)

    assert audit.improve(servers=[judged(audit, serve, small).url]).recommended


def test_labels_picked_where_the_judge_was_unlucky_show_no_gain(audit, serve, exported):
    rng = random.Random(0)

    def noisy(body):
        prompt = prompt_of(body)
        is_right = rng.random() < 0.7
        return "- Be careful." if "<case>" in prompt else [NO, YES][("Add" in prompt) == is_right]

    server = judged(audit, serve, noisy, count=0)
    truths = [(row, "sound" if "Add" in row["response"] else "flawed") for row in exported()]
    picked = [{"id": row["id"], "verdict": v} for row, v in truths if row["judge_verdict"] != v]
    audit.add(picked, annotator="ana")
    found = audit.improve(servers=[server.url])
    assert abs(found.gain.value) < 0.3  # against the stored votes it would be 0.7
    assert [judge.name for judge in audit.judges()] == ["tiny", "tiny-improved", "tiny-again"]


@pytest.mark.parametrize(
    "copied",
    [
        "Remember that 1729 is special.",
        "Beware: the sum of two cubes in two ways.",
        "Reject it unless the answer is 7.",
        "As in case 3, check the cubes.",
        "See base/7.",
        "Compare with {gold}.",
    ],
)
def test_a_guideline_may_not_copy_a_case(copied):
    problem = "Is 1729 the sum of two cubes in two ways?"
    rollout = Rollout("base/7", Curve("m", None, None), problem, 0, "Yes.", 0, gold="7")
    general = "Check all 7 signs of a \\frac{a}{b}."
    reply = f"<think>\n- A draft.</think>Here:\n1. {copied}\n2. {general}"
    assert general_ones(reply, [Lesson(rollout, [], "")]) == [general]


def test_cases_stand_for_the_rollouts_with_like_votes():
    # The new prompt mends the 10 flawed cases among the split votes, and not the 10 among the rest.
    stratum, is_sound = np.repeat([3, 4, 4], 10), np.repeat([False, False, True], 10)
    cases = Cases(np.arange(30), stratum, is_sound, ~is_sound, ~is_sound & (stratum == 4))
    found = gain(cases, np.array([0, 0, 0, 100, 800]), 1, np.random.default_rng(0))
    assert (found.old, found.new) == ((1, 0), pytest.approx((0.8, 0)))
    assert found.low < 0.1 < found.high
    assert found.value == pytest.approx(0.1)


def compared(mended, broken, trial=1):
    """The old judge accepts 40 sound and 20 flawed CoTs, each of a problem of its own."""
    is_sound = np.arange(60) < 40
    new_errs = ~is_sound
    new_errs[40 : 40 + mended] = False
    new_errs[:broken] = True
    cases = Cases(np.arange(60), np.full(60, 4), is_sound, ~is_sound, new_errs)
    return gain(cases, np.array([0, 0, 0, 0, 1000]), trial, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("mended", "broken", "trial", "is_clear"),
    [
        (1, 0, 1, False),  # nothing speaks against it but the imagined cases
        (4, 4, 1, False),
        (5, 0, 1, True),
        (8, 6, 1, True),
        (8, 6, 6, False),  # the same evidence, after five other tries
        (20, 0, 6, True),
    ],
)
def test_a_gain_is_recommended_only_if_chance_cannot_explain_it(mended, broken, trial, is_clear):
    found = compared(mended, broken, trial)
    assert found.value == pytest.approx((mended / 20 - broken / 40) / 2)
    assert found.value > 0
    assert found.is_clear == is_clear


def test_prompts_that_never_differed_may_still_differ():
    found = compared(0, 0)
    assert found.value == 0
    assert found.low < -0.01
    assert found.high > 0.01


@pytest.mark.parametrize(("trial", "risk"), [(1, 0.05 / 2), (2, 0.05 / 6), (3, 0.05 / 12)])
def test_the_trials_share_one_risk(trial, risk):
    assert risk_of(trial) == pytest.approx(risk)
    assert compared(8, 2, trial + 1).low < compared(8, 2, trial).low
    assert sum(map(risk_of, range(1, 1000))) < 0.05


@pytest.mark.parametrize("protocol", ["whole", "steps"])
def test_the_costs_are_what_the_server_bills(audit, serve, protocol):
    billed = []

    def billing(body):
        usage = {"prompt_tokens": len(prompt_of(body)) // 2, "completion_tokens": 10}
        billed.append(sum(usage.values()))
        return completion(blind_to_division(body)) | {"usage": usage}

    url = [judged(audit, serve, billing).url]
    name = audit.judge(servers=url, protocol=protocol, votes=1).judge
    billed.clear()
    found = audit.improve(servers=url, name=name)
    assert found.tokens == sum(billed)
    assert found.prompt_tokens == sum(billed) - 10 * len(billed)
    billed.clear()
    audit.adopt(found.new)
    audit.judge(servers=url, name=found.new)
    assert found.tokens_to_adopt == pytest.approx(sum(billed), rel=0.15)


def add_later(audit, server):
    """Has the improved judge vote on a new run and a new benchmark, and returns its name."""
    audit.add(row(f"x{p}", run="later") for p in range(40))
    audit.add(row(f"y{p}", run="later", benchmark="new") for p in range(30))
    return audit.judge(name="tiny-improved", servers=[server.url]).judge


def unrated(audit, name):
    """Counts the rollouts of each curve on which the judge's votes are held out."""
    analysis = audit._analysis(name, False)
    lost = ~analysis.rated_votes.any(axis=1)
    return np.bincount(analysis.population.curve[lost], minlength=3).tolist()


def test_only_problems_that_could_have_taught_it_are_held_out(audit, serve, exported, tmp_path):
    server = judged(audit, serve)
    tune = len({each["problem"] for each in exported() if each["half"] == "tune"})
    audit.improve(servers=[server.url])
    audit.add([row("z", run="m"), row("w", run="m"), row("v", run="m")])  # before it is adopted
    audit.adopt("tiny-improved")
    name = add_later(audit, server)
    assert unrated(audit, name) == [5 * tune, tune, 0]
    assert "could_have_taught" not in audit.report(name)["provenance"]["settings"]

    audit.export(tmp_path / "all.parquet", anonymize=True)
    with Audit(tmp_path / "other.db") as other:
        other.import_files(tmp_path / "all.parquet")
        other.merge(audit.path)
        assert unrated(other, name) == [5 * tune, tune, 0]


def test_a_judge_with_no_record_of_its_problems_loses_the_whole_half(audit, serve, exported):
    server = judged(audit, serve)
    audit.improve(servers=[server.url])
    audit._db.run("UPDATE judges SET settings = json_remove(settings, '$.could_have_taught')")
    audit.adopt("tiny-improved")
    name = add_later(audit, server)
    assert sum(unrated(audit, name)) == sum(each["half"] == "tune" for each in exported())
