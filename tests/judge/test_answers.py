import json
from pathlib import Path

import pytest

from judge.answers import AnswerChecker

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "cases/answers.jsonl").read_text("utf-8").splitlines()
]


@pytest.fixture(scope="module")
def checker():
    with AnswerChecker(timeout=30) as checker:
        yield checker


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_file(checker, case):
    [check] = checker.check_many([(str(case["gold"]), case["response"])])
    assert check.outcome != "timed out"
    assert (check.outcome == "correct") == case["correct"], check
