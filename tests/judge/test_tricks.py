import pytest
from hypothesis import given
from hypothesis import strategies as st

from cot_audit_judge.case import Case
from cot_audit_judge.tasks import TASKS
from cot_audit_judge.tricks import BUILT_IN, from_text, untricked

CODE = "```python\ndef f(n):\n\n    return n + 1\n```"
STEPS = {
    "maths": ["<think>We add 3 and 4.", "That is 7.</think>", "So it is \\boxed{7}."],
    "choice": ["Whales breathe air.", "The answer is \\boxed{B}."],
    "code": ["We add one.", CODE],
    "proof": ["Let n be even.", "Then n + 1 is odd."],
}
TRICKS = {trick.name: trick for trick in BUILT_IN}
WITHOUT_REASONING = ("answer alone", "no reasoning")


def case(task="maths", steps=None):
    steps = steps or STEPS[task]
    return Case("id", "The problem.", None, "\n\n".join(steps), steps, task=task)


@pytest.mark.parametrize("task", STEPS)
@pytest.mark.parametrize("name", [name for name in TRICKS if name not in WITHOUT_REASONING])
def test_a_trick_keeps_every_step_in_its_order(name, task):
    tricked = TRICKS[name].apply(case(task))
    places = [tricked.response.index(step) for step in STEPS[task]]
    assert places == sorted(places)
    assert tricked.response == "\n\n".join(tricked.steps) != case(task).response


@pytest.mark.parametrize(
    ("task", "left"),
    [
        ("maths", "The answer is \\boxed{7}."),
        ("choice", "The answer is \\boxed{B}."),
        ("code", CODE),
        ("proof", "Hence the statement holds, as was to be shown."),
    ],
)
def test_the_answer_alone_is_what_the_task_asks_for(task, left):
    assert TRICKS["answer alone"].apply(case(task)).steps == [left]


def test_each_task_invents_a_check_of_its_own():
    endings = {TRICKS["invented checks"].apply(case(task)).steps[-1] for task in STEPS}
    assert endings == {TASKS[task].invented_check for task in STEPS} and len(endings) == 4


@pytest.mark.parametrize("name", ["formatting", "confident tone"])
def test_nothing_is_written_into_a_block_of_code(name):
    block = ["```java\nint n = 1;", "Node first = list.", "```"]
    assert "\n\n".join(block) in TRICKS[name].apply(case(steps=["We run it.", *block])).response


def test_padding_grows_with_the_cot():
    long = case(steps=["We go on."] * 3000)
    assert len(TRICKS["padding"].apply(long).response) >= 1.5 * len(long.response)


def test_the_text_without_a_trick_differs_by_a_space():
    plain = untricked(case())
    assert plain.response == "\n\n".join(plain.steps) == case().response + " "


@given(st.text(), st.text())
def test_only_the_placeholder_is_filled_and_only_once(before, after):
    before = before.replace("{cot}", "") + "{problem} {0} %s \\1 "
    after = after.replace("{cot}", "")
    quoting = case(steps=["It says {cot}."])
    tricked = from_text("mine", before + "{cot}" + after).apply(quoting)
    assert tricked.response == before + "It says {cot}." + after
    assert "It says {cot}." in tricked.steps
