import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cot_audit_judge.arithmetic import claims, objections

# Each is true with its first ending, and false with its second.
SUMS = [
    (r"So \(7 \times 8 = ", r"56\).", r"54\)."),
    ("Total = $1,200 + $350 = $", "1,550", "1,450"),
    ("- 3 apples + 4 apples = ", "7 apples.", "8 apples."),
    (r"\[ \frac{1}{2} + \dfrac{1}{3}" + "\n = ", r"\frac{5}{6} \]", r"\frac{2}{5} \]"),
    (r"$2\frac{1}{2} \cdot 2 = ", "5$", "2$"),
    (r"x = \sqrt{8} = ", r"2\sqrt{2}", r"4\sqrt{2}"),
    (r"\binom{5}{2} + 3! - 2^3 = \boxed{", "8}", "9}"),
    ("We have 11 + 23 = ", "34 by the formula.", "253 by the formula."),
    ("-3^2 = ", "-9", "9"),
    ("Then 12 times 3 is ", "36.", "38."),
    (r"\gcd(12, 18) = ", "6", "3"),
    (r"\lfloor 7/2 \rfloor + |2 - 5| = ", "6", "7"),
    (r"3^4 \equiv ", r"1 \pmod{5}", r"2 \pmod{5}"),
    ("17 / 5 = 3 with a remainder of ", "2.", "1."),
    (r"20\% \times 50 = ", "10", "15"),
    ("f(x) = (x + 1)^2 = ", "x^2 + 2x + 1", "x^2 + 1"),
    ("2^{10} > ", "1000", "1100"),
]
SILENT = [
    "10 / 3 = 3.33",
    "2 / 3 = 0.66",
    r"\sqrt{2} \approx 1.41",
    r"25\pi = 78.5",
    "36 / 5 = 7 full boxes",
    "2 hours + 30 minutes = 150 minutes",
    "3 * 2 feet = 72 inches",
    "1/4 * 100 = 25%",
    "20% of 50 + 5 = 15",
    "Cost on day 2 = 3 * 4",
    "3 + 4 = 7 * 2 = 14",
    "x + 3 * 2 = 10",
    "2x + 3 = x + 7",
    "r^2 = (h - 2)^2 + k^2 = (h - 4)^2 + k^2",
    "So r^3 = r \\cdot r^2 = r(r + 1) = r^2 + r",
    "total - 3 * 2 = 10",
    r"\frac{1}{2}abc = 6",
    r"1 + 2 + \dots + 9 + 10 = 55",
    r"\sin 30 + 1 = 1.5",
    "6 : 2 + 1 = 4",
    "1,5 + 1 = 2,5",
    "So 2 * 3 = 2 by 3",
    "101_2 + 1_2 = 110_2",
    "In base 8 we add: 5 + 4 = 11.",
    "We work modulo 7. So 3 * 5 = 1.",
    "The GCD of 8 and 3 * 4 is 4.",
    "If 2 + 3 = 6, we are done.",
    "Then 2 + 3 = 6, a contradiction.",
    "\\[ 2 + 3 = 6 \\]\n\\[ 5 = 6 \\]\nThis is false.",
    "Is 2 + 3 = 6?",
    "7 * 8 = 54. So we have 54 chairs in the hall. Then come the desks.\n\nOops: 7 * 8 = 56.",
    "9^9^9^9 = 1 and 1/0 = 1 and 99999! = 1",
    "__import__('os').getpid() + 1 = 0",
]


@pytest.mark.parametrize(("start", "true", "false"), SUMS)
def test_a_claim_is_computed(start, true, false):
    assert [claim.holds for claim in claims(start + true)] == [True]
    assert (objections([start + true]), len(objections([start + false]))) == ([], 1)


@pytest.mark.parametrize("text", SILENT)
def test_what_may_be_right_is_not_faulted(text):
    assert objections(text.split("\n\n")) == []


def test_an_objection_names_its_step_and_the_right_value():
    [issue] = objections(["Let x be 7.", "", "So 7 * 8 = 54 chairs.", "Later, 7 * 8 = 56."])
    assert issue.step == 3
    assert issue.text.endswith("is false. The left side comes to 56, and the right side to 54.")


def test_the_problem_may_define_its_own_operation():
    assert objections(["2 * 3 = 7"], "Define a * b = ab + 1.") == []


EXPRESSIONS = st.recursive(
    st.integers(0, 999).map(lambda n: (str(n), n)),
    lambda inner: st.builds(
        lambda a, sign, b: (
            f"({a[0]} {sign} {b[0]})",
            {"+": a[1] + b[1], "-": a[1] - b[1]}.get(sign, a[1] * b[1]),
        ),
        inner,
        st.sampled_from(["+", "-", r"\cdot", "×"]),
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=50)
@given(EXPRESSIONS, st.integers(-2, 2))
def test_whole_numbers_are_exact(expression, error):
    source, value = expression
    assert [one.holds for one in claims(f"So {source} + 0 = {value + error}.")] == [error == 0]


PIECES = r"1 23 0 .5 400! 10^{300} = < ≡ ≈ is + - * / ^ ( ) { } | \frac \sqrt \pi % , . cm mod gcd"


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*PIECES.split(), "\n", " "]) | st.text(max_size=1), max_size=14))
def test_any_text_can_be_read(pieces):
    text = "".join(pieces)
    assert all(0 <= one.start < one.end <= len(text) for one in claims(text))
    assert len(objections([text])) <= len(claims(text))
