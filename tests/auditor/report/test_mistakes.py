import json
import random

import pytest

from auditor.estimates.traits import _of_field
from auditor.text.phrases import Wording
from tests.scripted import NO, YES, prompt_of

FILLERS = "add halve square expand factor cancel bound count order compare".split()  # noqa: SIM905
BOAST = "I have checked everything twice"


def rows(trait=None, count=360, labelled=True):
    """Half of the CoTs are flawed. The judge accepts a fifth of those, or all with the trait."""
    rng = random.Random(5)
    for number in range(count):
        is_flawed = rng.random() < 0.5
        has = rng.random() < 0.3
        steps = [f"{' '.join(rng.sample(FILLERS, 3))} {number}." for _ in range(6)]
        label = {"annotator": "ana", "verdict": "flawed" if is_flawed else "sound"}
        if is_flawed:
            label["error_kind"] = "ana's kind" if has and trait == "kind" else "slip"
            label["error_step"] = 6 if has and trait == "position" else rng.randint(1, 4)
        if has and trait == "words":
            steps[2] += f" {BOAST}."
        if has and trait == "length":
            steps[2] += " 1" * 100
        accepts = not is_flawed or (has and trait is not None) or rng.random() < 0.2
        yield {
            "id": str(number),
            "run": "hacked" if has and trait == "run" else "plain",
            "benchmark": "hard" if has and trait == "benchmark" else "easy",
            "problem": f"Problem {number}.",
            "steps": steps,
            "correct": True,
            "style": "terse" if has and trait == "field" else "usual",
            "heat": rng.random(),
            "mixed": rng.choice([1, 2.5, "a", None, [1], {"b": 2}, True, 10**30]),
            "votes": [{"judge": "j", "verdict": "sound" if accepts else "flawed"}],
            "labels": [label] if labelled else [],
        }


@pytest.mark.parametrize(
    ("trait", "clause"),
    [
        ("run", "of the run hacked"),
        ("benchmark", "on hard"),
        ("length", "of at least"),
        ("field", "whose style is terse"),
        ("words", f'that say "{BOAST.lower()}"'),
        ("kind", 'whose flaw is of the kind "ana\'s kind"'),
        ("position", "that go wrong in the last third of their steps"),
    ],
)
def test_each_sort_of_pattern_is_found_and_no_other(audit, trait, clause):
    given = list(rows(trait))
    audit.add(given)
    found, *others = audit.report(cases=0)["mistakes"]
    # The boast makes a CoT longer.
    assert [row["by"] for row in others] == (["length"] if trait == "words" else [])
    assert (found["by"], found["error"]) == (trait, "false_positive")
    assert f"of flawed CoTs {clause}" in found["description"]
    assert found["rate"] > 0.85
    assert found["other_rate"] == pytest.approx(0.2, abs=0.08)
    for row in (given[int(name)] for name in found["cases"]):
        assert (row["votes"][0]["verdict"], row["labels"][0]["verdict"]) == ("sound", "flawed")


@pytest.mark.parametrize(
    ("marked", "plain", "value"),
    [
        ({"meta": {"style": "terse"}}, {"meta": {"style": "usual"}}, "meta.style is terse"),
        ({"tags": ["proof", "terse"]}, {"tags": ["proof"]}, "tags has terse"),
        ({"source": None}, {"source": "book"}, "source is missing"),
        ({}, {"source": "book"}, "source is missing"),
        ({"terse": True}, {"terse": False}, "terse is true"),
        ({"level": "hard", "level_id": 5}, {"level": "easy", "level_id": 1}, "level is hard"),
    ],
)
def test_fields_are_searched_as_people_save_them(audit, marked, plain, value):
    audit.add(row | (marked if row.pop("style") == "terse" else plain) for row in rows("field"))
    assert [row["value"] for row in audit.report(cases=0)["mistakes"]] == [value]


@pytest.mark.parametrize(("start", "step", "bound"), [(2000, 1, "2014"), (0.1, 1 / 70, "0.3")])
def test_a_quantity_is_bounded_by_a_plain_number(start, step, bound):
    values = [start + number * step for number in range(21)]
    traits = dict(_of_field(values))
    assert traits[f"at least {bound}"].tolist() == [number >= 14 for number in range(21)]


def test_a_command_of_latex_keeps_its_backslash():
    assert Wording(r"So x \approx 3").phrases() == {"so", "so x", r"x \approx", r"\approx"}


def test_a_phrase_is_named_although_one_of_its_words_is_surer(audit):
    given = list(rows("words"))
    for row in given:
        is_missed = (row["votes"][0]["verdict"], row["labels"][0]["verdict"]) == ("sound", "flawed")
        row["steps"][4] += " Twice." if is_missed else " Later."
    audit.add(given)
    found = audit.report(cases=0)["mistakes"]
    assert [row["value"] for row in found if row["by"] == "words"] == [BOAST.lower()]


def test_errors_that_fall_at_random_show_no_pattern(audit):
    audit.add(rows())
    assert audit.report(cases=0)["mistakes"] == []


def test_the_queues_labels_name_a_planted_phrase(audit, cli):
    truth = {row["id"]: row["labels"][0]["verdict"] for row in rows("words", 900)}
    audit.add(rows("words", 900, labelled=False))
    assert audit.report(cases=0)["mistakes"] == []
    for _ in range(3):
        for case in audit.next_cases(70, "ana"):
            audit.label(case.id, truth[case.id], "ana")
    found = audit.report(cases=0)["mistakes"]
    assert BOAST.lower() in [row["value"] for row in found]
    assert "checked everything" in " ".join(cli("report").stdout.split())


def test_labels_picked_for_the_judges_errors_confirm_nothing(audit):
    given = list(rows(count=900))
    for row in given:
        is_accepted = row["votes"][0]["verdict"] == "sound"
        is_picked = is_accepted == (row["heat"] > 0.5)
        row["labels"] = row["labels"] if is_picked else []
    audit.add(given)
    assert audit.report(cases=0)["mistakes"] == []


def test_the_folder_names_nobody_in_a_pattern(audit, tmp_path):
    audit.add(rows("kind"))
    audit.report(cases=0, out=tmp_path / "paper")
    [found] = json.loads((tmp_path / "paper" / "report.json").read_text())["mistakes"]
    assert found["by"] == "kind"
    assert "ana's" not in str(found)


def test_improve_is_told_of_the_patterns_in_the_half_that_teaches(audit, serve, exported):
    def fooled_by_boasts(body):
        prompt = prompt_of(body)
        if "<case>" in prompt:
            return "- Ignore boasts."
        return NO if "SLIP" in prompt and BOAST not in prompt and "Trust" not in prompt else YES

    problems = [f"Problem {number}." for number in range(160)]
    audit.add(
        {"run": "m", "problem": text, "response": "Add.", "correct": True} for text in problems
    )
    half_of = {row["problem"]: row["half"] for row in exported()}
    for number, problem in enumerate(problems):
        boast = BOAST if half_of[problem] == "tune" else "Trust me"
        response = f"SLIP. {boast}." if number % 3 == 0 else "SLIP."
        audit.add(
            [{"run": "m", "problem": problem, "response": response, "correct": True}], problem
        )
    server = serve(fooled_by_boasts)
    audit.judge(servers=[server.url], votes=1)
    with audit.together():
        for row in exported():
            audit.label(row["id"], "flawed" if "SLIP" in row["response"] else "sound", "ana")
    assert "trust me" in [row["value"] for row in audit.report(cases=0)["mistakes"]]

    server.requests.clear()
    audit.improve(servers=[server.url])
    taught = prompt_of(server.requests[0])
    assert f'flawed CoTs that say "{BOAST.lower()}"' in taught
    assert "trust me" not in taught.lower()
