import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cot_audit_judge.markup import (
    THINKING,
    Box,
    after_thinking,
    boxes,
    closed,
    is_part_of_marker,
    thinking_spans,
    with_plain_tags,
)
from tests.helpers.timing import cpu_seconds


@pytest.mark.parametrize(
    ("text", "contents"),
    [
        (r"\boxed{1} \fbox{2} \boxed {3} \boxed{}", ["1", "2", "3", ""]),
        (r"\boxed{\frac{1}{2}}}", [r"\frac{1}{2}"]),
        (r"\boxed{\left\{ x \right.}", [r"\left\{ x \right."]),
        (r"\boxed{1 \\}", [r"1 \\"]),
        (r"\boxed{open {and} then \boxed{yes}", ["yes"]),
        (r"\boxed{\boxed{yes}}", ["yes"]),
        (r"\boxed{never closed", []),
    ],
)
def test_box_contents(text, contents):
    assert [box.content for box in boxes(text)] == contents


def test_a_box_spans_its_whole_source():
    assert boxes(r"So \boxed{7}.") == [Box(3, 12, "7")]


@pytest.mark.parametrize("opening", [r"\boxed{", r"\boxed{{", r"\boxed   ", "{"])
def test_deep_nesting_takes_linear_time(opening):
    assert cpu_seconds(lambda: boxes(opening * 30_000 + "}" * 30_000)) < 1


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([r"\boxed{", "{", "}", r"\{", r"\\", "x"])).map("".join))
def test_boxes_are_balanced_and_apart(text):
    end = 0
    for box in boxes(text):
        assert box.start >= end
        assert text[box.start : box.end] == rf"\boxed{{{box.content}}}"
        assert box.content.count("{") - box.content.count(r"\{") <= box.content.count("}")
        end = box.end


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("plain", "plain"),
        ("<think>a</think>b", "b"),
        ("a</think>b</think>c", "c"),
        ("<think>a</think>", ""),
        ("<think>a", None),
        ("[THINK]a[/THINK]b", "b"),
        ("[THINK]a", None),
        ("<think>a</think>b<think>c", None),
        ("<think>a</think>Its <thinking> has no end", "Its <thinking> has no end"),
        ("Its <thinking> errs.</think>b", "b"),
        ("<think>It ends in </thought> and", None),
        ("The <thought>x</thought> part errs", "The <thought>x</thought> part errs"),
        ("analysis shows a slip", "analysis shows a slip"),
        ("analysisWe need", None),
        ("Here is my response: b", "Here is my response: b"),
        (
            "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b",
            "b",
        ),
    ],
)
def test_after_thinking(text, reply):
    assert after_thinking(text) == reply


@pytest.mark.parametrize("markers", THINKING, ids=lambda markers: markers.opens)
def test_every_kind_of_thinking_is_found_in_the_same_place(markers):
    text = f"{markers.opens}Draft.{markers.closes}Reply."
    assert after_thinking(text) == "Reply."
    assert with_plain_tags(text) == "<think>Draft.</think>Reply."
    assert after_thinking(closed(f"{markers.opens}Draft.") + "Reply.").endswith("Reply.")
    assert closed(text) == text
    assert thinking_spans(text) == [(0, len(text) - len("Reply."))]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("a</think>b", ["a</think>"]),
        ("a</think>b</think>c", ["a</think>b</think>"]),
        ("a<think>b</think>c<think>d", ["<think>b</think>", "<think>d"]),
        ("plain", []),
    ],
)
def test_thinking_spans(text, spans):
    assert [text[start:end] for start, end in thinking_spans(text)] == spans


def test_the_special_tokens_that_must_be_kept():
    tokens = [
        "<|channel|>",
        "<|message|>",
        "<|channel>",
        "[THINK]",
        "<|im_end|>",
        "</s>",
        "<|end|>",
    ]
    assert list(filter(is_part_of_marker, tokens)) == tokens[:4]
