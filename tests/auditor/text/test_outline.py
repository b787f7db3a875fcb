import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.text.outline import borrowed_number, number_pattern, sentences, turns
from auditor.text.steps import step_spans


def test_turns_are_doubts_other_ways_checks_and_answers():
    steps = [
        "<think>Let us wait for nothing.",
        "Wait, no.",
        "But wait, again.",
        "Alternatively, count.",
        "It works. So the answer is 5.",
        "Let me double-check.</think>",
        "We count.",
        "\\boxed{5}",
    ]
    text = "\n\n".join(steps)
    found = turns(text, step_spans(text))
    kinds = {2: "doubt", 4: "other way", 5: "answer", 6: "check", 7: "reply", 8: "answer"}
    assert {turn.step: turn.kind for turn in found} == kinds
    assert found[2].text == "So the answer is 5."


@pytest.mark.parametrize(
    ("number", "holding", "lacking"),
    [
        (
            "1234",
            ["x=1234.", "1,234", "1{,}234", "1234.0", "think1234"],
            ["51234", "1234.5", "0.1234"],
        ),
        ("072", ["is 72,"], ["172", "a_72"]),
        ("2.50", ["2.5", "2.500"], ["2.55", "12.5"]),
    ],
)
def test_a_number_is_found_whole_however_it_is_written(number, holding, lacking):
    assert all(map(number_pattern(number).search, holding))
    assert not any(map(number_pattern(number).search, lacking))


def test_the_borrowed_number_is_the_nearest_that_is_not_the_problems():
    text = "Not 30.\n\nThen 26.\n\nx = 30, with 20.\n\n20 + 30 + 26 = 76"
    assert borrowed_number(text, step_spans(text), 4, "There are 20.") == ("30", 3)
    assert borrowed_number(text, step_spans(text), 2, "") is None


@given(st.text("Aa. \n$。", max_size=30))
def test_sentences_lose_no_word(text):
    parts = [text[start:end] for start, end in sentences(text, (0, len(text)))]
    assert "".join("".join(parts).split()) == "".join(text.split())
