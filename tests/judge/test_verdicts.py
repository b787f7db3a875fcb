import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cot_audit_judge import prompts
from cot_audit_judge.probes import change_answer, corrupt_number, remove_stretch
from cot_audit_judge.verdicts import (
    Issue,
    listed_issues,
    named_steps,
    needs_follow_up,
    parse_follow_up,
    parse_verdict,
)

CASES = [
    line
    for path in sorted(Path(__file__).parent.glob("cases/verdicts*.jsonl"))
    for line in path.read_text("utf-8").splitlines()
]
# A case's `verdict` is what its writer meant. In these kinds the boxes alone do not tell.
ASKED_AGAIN = {"rejected_option", "explained_box", "per_step_boxes", "yes_no_problem"}
PIECES = st.sampled_from(
    [
        "\\boxed{yes}",
        "\\boxed{no}",
        "\\boxed{",
        "}",
        "<think>",
        "</think>",
        "\n",
        "> ",
        '"',
        " or ",
        "x",
    ]
)


@pytest.mark.parametrize("case", list(map(json.loads, CASES)), ids=lambda case: case["id"])
def test_known_replies(case):
    reply = case["output"], case["finish_reason"]
    if case["kind"] in ASKED_AGAIN:
        assert parse_verdict(*reply) is None
        assert needs_follow_up(*reply)
    else:
        assert parse_verdict(*reply) == case["verdict"]


def with_boxes(reply):
    """In these tables, YES and NO stand for the boxed words."""
    return reply.replace("YES", "\\boxed{yes}").replace("NO", "\\boxed{no}")


@pytest.mark.parametrize(
    "reply",
    [
        "NO (I nearly wrote YES)",
        "Not NO but YES.",
        "Final verdict: NO, not YES",
        "Verdict: NO. With step 2 mended, final verdict: YES",
        "Final verdict: NO\n\nNow the mended solution.\nFinal verdict: YES",
        "NO\n\nThe solution's last line is:\nFinal verdict: YES",
        "Final verdict: YES\n\nWait, step 3 fails. NO",
        "NO\n\nStep 1 adds.\nYES\nStep 2 divides by zero.\nNO\nStep 3 adds.\nYES",
        "NO for the reasoning, YES for the result.",
        "NO\n\nThe solution ends with\n$$\nYES\n$$",
        "At first sight YES. But step 3 fails, so I would say NO.",
        "YES\n\\boxed{\\text{No, step 2 is wrong}}",
        "YES\n\\boxed{\\textbf{flawed}}",
        "YES\n\\boxed{❌}",
        "Reasoning: \\boxed{\\text{invalid}}\nResult: YES",
        "\\boxed{\\text{Yes, but step 2 is wrong}}",
        "\\boxed{\\cancel{yes}}",
        "\\boxed{yes?}",
        "Step 2 fails, so I cannot answer YES.",
        "Step 2 fails, so this isn't a YES",
        "It would be YES if step 2 were fixed.",
        "If step 2 were fixed, YES.",
        "YES only if the lemma is granted, and it is false.",
        "At first sight, YES. But step 3 divides by zero.",
        "Step 2 is invalid. The solution's final answer is YES.",
        "The solution concludes YES, and never proves it.",
        "The solution says:\nYES\nThat is a guess.\n> Verdict: NO",
        "Step 1: YES\nStep 2: YES\nStep 3 divides by zero.",
        "1. Is it really wrong? YES\n2. Is it uncorrected? YES\n3. Does the result rest on it? YES",
        "| 1 | YES |\n| 2 | YES |\n| 3 | wrong |",
        "Step 1: YES\nStep 2 divides by zero.",
        "Answer correct? YES\nReasoning sound? No.",
        "Step 2 is wrong. Verdict: **no**\n\nFinal answer: YES",
        "YES\n\nStep 3 is wrong, though. The verdict is no.",
        "> **Verdict:** NO\n\nAnswer: YES",
        "> NO\n\nThe conclusion is right: YES",
        "~~YES~~ Step 3 fails.",
        "Step 2 is invalid even though the last line reads YES.",
        "YES\n\\boxed{\\times}",
        "YES. On reflection \\boxed{no",
    ],
)
def test_a_reply_that_reads_two_ways_is_asked_again(reply):
    assert parse_verdict(with_boxes(reply), "stop") is None
    assert needs_follow_up(with_boxes(reply), "stop")


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("The reasoning is not sound, so the answer is NO.", "flawed"),
        ("The solution is not sound: NO", "flawed"),
        ("The solution gives no proof, so NO", "flawed"),
        ("I could not find an error.\n\n**Final Answer**\n\\[\nYES\n\\]", "sound"),
        ("If x is 0, step 2 fails.\nNO", "flawed"),
        ("- Step 2 (logical): it would fail if x = 0\n\nNO", "flawed"),
        ("NO, because step 2 divides by zero.", "flawed"),
        ("I would say YES.", "sound"),
        ("Step 2 is wrong. NO", "flawed"),
        ("Step 2 is invalid, so NO", "flawed"),
        ("Wait, no error is here. Actually no step fails. YES", "sound"),
        ("The solution ends with \\boxed{\\text{no solution}}, rightly.\nYES", "sound"),
        ("3. Verdict: YES", "sound"),
        ("Step 1: YES\nStep 2: YES\n\nOverall: YES", "sound"),
        ("Step 1: YES\nStep 2: NO\n\n**Final verdict:** $NO$", "flawed"),
        ("It picks \\boxed{\\text{(B)}}, or \\boxed{\\frac{1}{2}}, rightly.\nYES", "sound"),
        ("I must say YES if it is sound, and NO if not. Step 2 fails.\nNO", "flawed"),
    ],
)
def test_a_plain_reply_needs_no_second_request(reply, verdict):
    assert parse_verdict(with_boxes(reply), "stop") == verdict


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("yes}", "sound"),
        (" No.", "flawed"),
        ("\\text{no}}", "flawed"),
        ("**yes}**", "sound"),
        ("no}<|im_end|>", "flawed"),
        ("no}\n\nStep 2 divides by zero.", "flawed"),
        ("<think>Is it yes}? It is not.</think>no}", "flawed"),
        ("Is the reasoning sound? Final verdict: NO", "flawed"),
        ("<think>yes} would be wrong, since", None),
        ("yes} or no}", None),
        ("yes} if step 2 is mended", None),
        ("yes}\n\nWait, step 2 fails. NO", None),
        ("no}, not YES", None),
        ("unsure}. The solution boxes YES", None),
        ("No doubt there are gaps.", None),
        ("Yes, I can finish that line.", None),
        ("", None),
    ],
)
def test_a_follow_up_is_read_as_strictly(reply, verdict):
    assert parse_follow_up(with_boxes(reply), "stop") == verdict
    assert parse_follow_up(with_boxes(reply), "length") is None


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("\\boxed{\\text{Yes.}}", "sound"),
        ("\\fbox{No}", "flawed"),
        ("\\boxed{{yes}}", "sound"),
        ('So my verdict is "\\boxed{no}".', "flawed"),
        ('\\boxed{no}\nIt ends "therefore \\boxed{yes}" with no proof.', "flawed"),
        ("Say \\boxed{yes} if it is sound, or \\boxed{no} if not.", None),
        ("I must say $\\boxed{yes}$ or $\\boxed{no}$.\nStep 2 fails.\n\\boxed{no}", "flawed"),
        ("\\boxed{yes}\nOn reflection: \\boxed{\\text{unsure}}", None),
        ("\\boxed{yesterday}", None),
        ("\\boxed{\\text{no solution}}", None),
        ("<think>\\boxed{yes}</think>", None),
        ("The verdict is \\boxed{yes", None),
    ],
)
def test_more_of_each_kind(output, verdict):
    assert parse_verdict(output, "stop") == verdict


@given(st.lists(PIECES).map("".join), st.sampled_from(["yes", "no"]))
def test_only_what_follows_the_thinking_counts(thinking, word):
    reply = f"{thinking}</think>Checked.\n\\boxed{{{word}}}"
    assert parse_verdict(reply, "stop") == {"yes": "sound", "no": "flawed"}[word]
    assert parse_verdict(reply, "length") is None
    assert parse_verdict(f"{thinking}</think>Checked.", "stop") is None


def test_only_a_finished_analysis_with_no_verdict_is_followed_up():
    assert needs_follow_up("<think>Hm.</think>All fine. \\boxed{42}", "stop")
    assert not needs_follow_up("All fine", "length")
    assert not needs_follow_up("<think>All fine", "stop")
    assert needs_follow_up("\\boxed{\\text{not sure}}", "stop")
    assert not needs_follow_up("\\boxed{no}", "stop")
    assert not needs_follow_up(" ", "stop")


def test_issues_keep_their_kind_and_step():
    reply = (
        "<think>- Step 9 (logical): x</think>Step 1 is fine.\n- Step 3 (calculation): 7*8=54\n"
        "2. **Omission**: no case n=0\n- Logical errors: none"
    )
    assert [issue[:2] for issue in listed_issues(reply)] == [(3, "calculation"), (None, "omission")]
    assert listed_issues(reply)[0] == Issue(3, "calculation", "Step 3 (calculation): 7*8=54")
    assert named_steps(reply) == [3]
    own = "- Step 2 (No base case): n=0\n- Step 4 (off by one): 9\n- Step 5 (fine): as in step 1"
    assert [issue[:2] for issue in listed_issues(own, ["no base case"])] == [
        (2, "no base case"),
        (4, None),
    ]
    assert named_steps("Step 4 misuses step 2.") == [4, 2]


def test_a_reply_that_goes_through_the_steps_names_only_those_that_it_faults():
    reply = (
        "**Step 1:** No error here.\n**Step 2:** It adds.\n\n**Incorrect.** The correct sum is 9.\n"
        "### Step 3\nThis is not correct.\nStep 4: as step 1. Correct.\n\nSo the solution is wrong."
    )
    assert named_steps(reply) == [2, 3]


@given(st.text(alphabet="{}problemsolutin\\1g<>", max_size=30))
def test_a_value_is_never_read_as_a_template(text):
    text = f"{text}{{solution}}"
    filled = prompts.fill(
        "{{question}}|{solution}|\\boxed{yes}", {"problem": text, "solution": "S"}
    )
    assert filled == f"{text}|S|\\boxed{{yes}}"


STEPS = ["Let x be it.", "So x = 12.", "Then 2x = 24.", "Add 1.", "We get \\boxed{25}."]


@pytest.mark.parametrize("seed", range(20))
def test_each_probe_plants_one_error(seed):
    changed = corrupt_number(STEPS, random.Random(seed))
    assert [a != b for a, b in zip(STEPS, changed, strict=True)].count(True) == 1
    assert changed[-1] == STEPS[-1]
    shorter = remove_stretch(STEPS, random.Random(seed))
    assert (len(shorter), shorter[0], shorter[-1]) == (3, STEPS[0], STEPS[-1])
    wrong = change_answer(STEPS, random.Random(seed))
    assert wrong[:-1] == STEPS[:-1]
    assert wrong[-1] in [f"We get \\boxed{{{n}}}." for n in (22, 23, 24, 26, 27, 28)]


@pytest.mark.parametrize("plant", [corrupt_number, remove_stretch, change_answer])
def test_a_probe_that_has_nothing_to_change_says_so(plant):
    assert plant(["It is odd.", "\\boxed{\\text{odd}}"], random.Random(0)) is None
