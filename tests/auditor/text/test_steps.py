import pytest

from auditor.text.steps import step_spans


def steps(response, given=None):
    return [response[start:end] for start, end in step_spans(response, given)]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("a\nb\n\nc", ["a\nb", "c"]),
        ("a\n \t\n\n\n  b", ["a", "  b"]),
        ("a\r\nb\r\n\r\nc\r\n", ["a\r\nb", "c"]),
        ("a\nb\nc", ["a", "b", "c"]),
        ("\n\na\nb\n\n", ["a", "b"]),
        ("one line", ["one line"]),
        ("", []),
        (" \n\n ", []),
    ],
)
def test_steps_are_paragraphs_or_else_lines(response, expected):
    assert steps(response) == expected


def test_given_steps_are_kept_exactly():
    given = ["a\n\nb", "", " c\n"]
    assert steps("\n\n".join(given), given) == given


def test_given_steps_of_another_response_are_ignored():
    assert steps("a\n\nb", ["something else"]) == ["a", "b"]
