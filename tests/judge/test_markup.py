import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cot_audit_judge.markup import Box, after_thinking, boxes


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
    started = time.process_time()
    boxes(opening * 30_000 + "}" * 30_000)
    assert time.process_time() - started < 1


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
    ],
)
def test_after_thinking(text, reply):
    assert after_thinking(text) == reply
