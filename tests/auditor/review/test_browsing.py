"""The browser's lists agree with the figures that they stand behind."""

import pytest

from auditor.report.sections.rates import pooled
from tests.auditor.review.test_labelling import listed
from tests.rows import row


def ids(audit, **wanted):
    return [entry.rollout.id for entry in listed(audit, **wanted)]


@pytest.mark.parametrize(
    ("mistake", "cell", "votes", "said", "otherwise"),
    [
        ("false positive", "flawed_accepted", "yyn", "n", "y"),
        ("false negative", "sound_rejected", "nny", "y", "n"),
    ],
)
def test_a_list_of_mistakes_has_the_rollouts_of_its_cell(
    audit, mistake, cell, votes, said, otherwise
):
    audit.add(
        [
            row(id="erred", votes=votes, label=said, response="once"),
            row(id="its duplicate", votes=votes, response="once"),
            row(id="wrong answer", votes=votes, label=said, correct=False),
            row(id="undecided votes", votes="yn-", label=said),
            row(id="unsure", votes=votes, label="s"),
            row(id="agreed", votes=votes, label=otherwise),
            row(id="own truth", votes=votes, label=said, response="twice"),
            row(id="other truth", votes=votes, label=otherwise, response="twice"),
        ]
    )
    assert ids(audit, label=mistake) == ["erred", "its duplicate", "own truth"]
    assert pooled(audit.report()["rates"])["labelled"][cell] == 3


def test_the_problems_that_taught_a_judge_hold_none_of_its_mistakes(audit):
    audit.add(row(number, "y", "n") for number in range(12))
    audit._db.run("UPDATE judges SET settings = ?", '{"taught_by": []}')
    audit._db.touch()
    counted = pooled(audit.report()["rates"])["labelled"]["flawed_accepted"]
    assert 0 < counted < 12
    assert len(ids(audit, label="false positive")) == counted


def test_every_rollout_is_either_labelled_or_unlabelled(audit):
    audit.add([row(id="a", response="same"), row(id="b", response="same"), row(id="c")])
    audit.label("a", "sound", "ben")
    assert ids(audit, label="labelled") == ["a", "b"]
    assert ids(audit, label="unlabelled") == ["c"]


def test_a_conflict_on_a_wrong_answer_is_neither_counted_nor_listed(audit):
    audit.add([row(id="right"), row(id="wrong", correct=False)])
    for name in ("right", "wrong"):
        audit.label(name, "sound", "ben")
        audit.label(name, "flawed", "cy")
    assert ids(audit, label="in conflict") == ["right"]
    assert audit.status()["counts"]["labels"]["conflicts"] == 1
