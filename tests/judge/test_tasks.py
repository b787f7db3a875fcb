import random

import pytest

from cot_audit_judge.rubrics import Rubric
from cot_audit_judge.tasks import TASKS


def test_built_in_rubrics_keep_their_text():
    """Stored judges and labels name them, so a change needs a migration that saves the old text."""
    versions = {name: Rubric.of(task.rubric).version for name, task in TASKS.items()}
    released = {"choice": "00f58560", "code": "9b5f3eeb", "maths": "192dbe6e", "proof": "763876c1"}
    assert versions.items() >= released.items()


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("SOUND:\n- note: fine\nFLAWED (n): if\n- Made up: x\n- It is wrong.\n", "made up"),
        ("## Flawed\n\n* **units**: x\n  more\n1. `sign` - y\n\nUNSURE\n- tired: z", "units,sign"),
        ("Be strict.\r\n**Kinds of error:** units, wrong sign, other.\r\n", "units,wrong sign"),
        ("Error types:\n- units\n- off-by-one: x", "units,off-by-one"),
        ("Be strict: very.", "logical,conceptual,omission,complexity,mismatch,guess"),
    ],
)
def test_a_rubric_brings_its_kinds_of_error_or_takes_the_tasks(text, kinds):
    assert Rubric.of(text, "code").error_kinds == (*kinds.split(","), "other")


@pytest.mark.parametrize(
    ("task", "kind", "steps", "planted"),
    [
        (
            "choice",
            "wrong final answer",
            ["Not the answer C.", "The answer is (B).", "\\boxed{\\text{B}}"],
            ["Not the answer C.", "The answer is (A).", "\\boxed{\\text{A}}"],
        ),
        ("choice", "wrong final answer", ["The answer is A dog."], None),
        (
            "code",
            "planted bug",
            ["a + b", "```py\n# a < b\ns = 'a < b'\n\nreturn a <= b\n```"],
            ["a + b", "```py\n# a < b\ns = 'a < b'\n\nreturn a > b\n```"],
        ),
        ("code", "planted bug", ["a + b"], None),
        ("code", "missing stretch", [*"abc", "```\nx\n```", "e"], ["a", "```\nx\n```", "e"]),
        ("proof", "reversed inequality", ["<think>\\left(a \\leq b"], ["<think>\\left(a \\geq b"]),
    ],
)
def test_what_each_probe_plants(task, kind, steps, planted):
    for seed in range(5):
        assert TASKS[task].probes[kind](steps, random.Random(seed)) == planted


CHAIN = ["Aside: 3 + 4 = 7.", "So 5 * 8 = 40.", "Then 40 + 400 = 440.", "It is \\boxed{440}."]


@pytest.mark.parametrize("seed", range(8))
def test_probes_change_what_the_answer_rests_on(seed):
    corrupted, carried, shuffled = (
        TASKS["maths"].probes[kind](CHAIN, random.Random(seed))
        for kind in ("corrupted number", "carried value", "shuffled steps")
    )
    assert corrupted[0] == CHAIN[0]
    assert corrupted != CHAIN
    wrong = carried[1].removeprefix("So 5 * 8 = ").rstrip(".")
    assert wrong != "40"
    assert carried == [CHAIN[0], carried[1], f"Then {wrong} + 400 = 440.", CHAIN[3]]
    assert shuffled == [CHAIN[0], CHAIN[2], CHAIN[1], CHAIN[3]]
