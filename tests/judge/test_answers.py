import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.rows.format import fields
from cot_audit_judge.answers import AnswerChecker, Check, same_gold
from cot_audit_judge.answers.choices import ORDER_CLOSES, ORDER_OPENS, check_rollouts
from cot_audit_judge.answers.golds import gold_answer
from cot_audit_judge.answers.notation import normalise
from cot_audit_judge.answers.plain import plainly_equal
from cot_audit_judge.answers.quantities import same_simple_number
from cot_audit_store.records import Rollout


def read_cases(name):
    path = Path(__file__).parent / "cases" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


COMMON_KINDS = (
    *("boolean_words", "bare_yes_no", "multi_select", "letter_then_explanation"),
    *("letter_value_in_brackets", "compound_units", "unit_mismatch", "variable_case"),
)
DECIDED = read_cases("answers") + read_cases("answers-2")
DECIDED += [case for case in read_cases("answers-3") if case["kind"] in COMMON_KINDS]
MAY_BE_UNDECIDED = read_cases("answers-3") + read_cases("answers-formats")
MAY_BE_UNDECIDED += read_cases("answers-subjects")

# gold: (answers that are correct, those that are wrong, those that are undecided)
ANSWERS = {
    "78": (
        ["78.0", "078", "+78", "78.", r"\mathbf{78}", r"\text{78}", r"\frac{156}{2}",
         r"6\times13", "n=78", "m+n=78", r"6\cdot13=78", r"\$78", r"78\text{ apples}",
         "78 apples", r"78\%", r"78^{\text{th}}", "78°", r"\textbf{(C) }78", r"\boxed{78}",
         r"\color{red}{78}", r"\text{78 cm}", r"78 \, \mathrm{m/s}", r"78\text{ cm}^2",
         r"\displaystyle 78", r"\text{The sum is }78", r"\text{Area}=78"],
        ["780", "7.8", "78, 79", r"78\pi", r"78\text{ thousand}", r"78\mathrm{i}",
         r"\pm78", "78^2", r"\frac{78}{0}", r"78\text{ or }66"],
        ["78.0000001", "77.9999999", "78x", "78m", "7 8", r"78\text{ or more}", "x>78",
         r"78\text{ squared}", r"\text{not }78", "78 ab", "78!"],
    ),
    "6*13 = 78\n#### 78": (["78"], ["13"], []),
    "3": ([r"3\text{ times}", "3 m", r"3\frac{\text{km}}{\text{h}}"], [], ["1 2", "a=3, b=3"]),
    "-2": ([r"\sqrt[3]{-8}"], [r"\sqrt{-4}"], []),
    r"\frac{1}{\sqrt{2}}": ([r"\frac1{\sqrt{2}}", r"\frac{\sqrt{2}}2"], [r"\frac{\frac12}2"], []),
    "0.001": ([r"\frac{1}{1,000}"], ["0.01"], []),
    "(1,3)": (["x>1, x<3", "1<x<3"], ["x<1, x>3"], []),
    "x^2+y^2=-1": (["x^2+y^2+1=0"], ["x^2+y^2=-4"], []),
    "043": (["43", "43.00"], ["34", "-43"], []),
    "0": (["-0", "0.0", "000", r"\sin(\pi)"], ["10^{-40}", "0.0000000001", "e^{-100}"], []),
    "14400": (
        ["14,400", r"14,\!400", "14 400", r"\$14,400.00", r"1.44\times10^4", "120^2", "120²"],
        ["14, 400", "1,440"],
        ["14.400"],
    ),
    "1,000,000": (["1000000", "10^6", r"1\text{ million}", "1e6"], ["1000", "1,000"], []),
    "12000000": ([r"12\text{ million}", "12 million dollars"], [r"12\text{ billion}", "12"], []),
    r"\frac{3}{8}": (
        ["3/8", ".375", r"\tfrac{6}{16}", r"37.5\%", r"{3\over8}", "⅜", r"\frac 3 8", "3:8"],
        [r"-\frac38"],
        ["0.38", "0.3750001"],
    ),
    r"-\frac{11}{4}": ([r"-2\frac34", "-2 3/4", r"\frac{-11}{4}", "−2.75"], [r"-2+\frac34"], []),
    r"\frac13": (
        ["0.333333", r"0.\overline{3}", "0.3333333333333333"],
        [],
        ["0.33", "0.333", "0.333334"],
    ),
    "0.30000000000000004": (["0.3", r"\frac{3}{10}"], [], ["0.31"]),
    r"5\sqrt{2}": (
        [r"\sqrt{50}", "5*sqrt(2)", r"5\sqrt 2", "√50", "7.071068", r"5\sqrt2\approx7.07",
         r"5\sqrt{2}\text{ cm}", r"5\cdot2^{1/2}"],
        [r"2\sqrt5", "5", r"5\sqrt[3]{2}", r"5\sqrt{2}+10^{-30}"],
        ["7.07"],
    ),
    r"\frac{\sqrt3}{2}": ([r"\sqrt3/2", r"\cos30^\circ", r"\frac12\sqrt3"], [r"\sqrt{3/2}"], []),
    r"\frac{\pi}{2}": (["π/2", "pi/2", r"\frac\pi2", r"0.5\pi"], [r"2\pi"], ["1.57"]),
    "x^2+6x": (["6x+x^{2}", "(x+3)^2-9", "f(x)=x^2+6x", "x**2+6*x"], ["x^2+6"], ["y^2+6y"]),
    "5+5i": (["5i+5", r"5+5\mathrm{i}", "(2+i)(3+i)"], ["5", "10"], []),
    "xy": ([], [], ["yx", r"x\cdot y", "x"]),
    r"\frac{1}{2^{70}}": (["2^{-70}", r"\left(\frac12\right)^{70}", "0.5^{70}"], ["2^{-69}"], []),
    r"\frac{x}{2^{70}}": (["2^{-70}x"], [r"\frac{x}{2^{71}}"], []),
    "3e-08": (["0.00000003", r"\frac{3}{10^8}"], ["0.00000004", "0", r"3\times10^{-9}"], []),
    "18446744073709551616": (["4^{32}"], ["18446744073709551617", "2^{64}-1"], ["1.8446744e19"]),
    "10000!": ([r"10000\cdot9999!"], ["10000"], []),
    r"\binom{5}{2}": (["10", r"\dbinom53"], ["20"], []),
    r"\log_2 8": (["3"], ["8"], []),
    r"70^\circ": (["70", r"70\text{ degrees}", r"70^{\circ}"], [r"70\text{ radians}"], []),
    r"5\text{ cm}": (["5", "5 centimeters", r"5\,\mathrm{cm}"], [r"5\text{ m}", "5 cm^2"], []),
    r"35\%": (["35", "0.35", "35 percent", r"\frac{7}{20}"], [r"0.35\%", r"53\%"], ["3500"]),
    "2, 5": (
        [r"\{5,2\}", "x=5, x=2", "2 and 5", "x_1=2, x_2=5", r"x\in\{2,5\}", "x=2,5", "2; 5"],
        ["2", "5", "2, 2", "25"],
        ["[2,5]"],
    ),
    r"\pm 9": (["9,-9", r"x=\pm9", r"-9\text{ and }9", "±9"], ["-9", r"\pm3"], []),
    r"1\pm\sqrt2": ([r"1-\sqrt2, 1+\sqrt2", r"\frac{2\pm\sqrt8}{2}"], [r"1+\sqrt2"], []),
    r"\emptyset": ([r"\varnothing", r"\{\}", r"\text{no solution}"], [], ["0"]),
    "(7,2)": (
        ["x=7, y=2", "y=2, x=7", "7, 2", r"(\frac{14}{2},2.0)", "(x=7,y=2)"],
        ["(2,7)", "x=2, y=7", "y=7, x=2", "(7,2,0)", "7"],
        [r"\{7,2\}"],
    ),
    "(2,100)": (["(2, 100)"], ["2100", "(100,2)"], []),
    "(1,2),(3,4)": (["(3,4),(1,2)", r"(x,y)=(1,2)\text{ or }(3,4)"], ["(2,1),(3,4)", "(1,2)"], []),
    "x=1, y=2": (["y=2, x=1", "(1,2)", "(x,y)=(1,2)"], ["(2,1)", "2, 1"], ["x=2, y=1"]),
    "(-1,4]": (
        [r"-1<x\le4", r"4\geq x>-1", r"x>-1\text{ and }x\le4", r"\{x\mid -1<x\le4\}"],
        ["(-1,4)", "-1<x<4"],
        ["-1, 4"],
    ),
    r"(-\infty,-3)\cup(3,\infty)": (
        [r"(3,+\infty)\cup(-\infty,-3)", r"x<-3\text{ or }x>3", "|x|>3", "(-∞,-3)∪(3,∞)"],
        [r"(-\infty,-3]\cup[3,\infty)", "x>3", "(-3,3)"],
        [],
    ),
    r"x\ge2": ([r"[2,\infty)", r"2\le x", "x>=2"], ["x>2", r"x\le2"], ["2"]),
    r"(-\infty,\infty)": ([r"\mathbb{R}", r"\text{all real numbers}"], [r"(0,\infty)"], []),
    "y=3x+1": (["y-1=3x", "2y=6x+2", "3x+1", "f(x)=1+3x"], ["y=3x-1", "x=3y+1", "1", "0"], []),
    "x^2+y^2=25": (["y^2=25-x^2"], ["x^2+y^2=5"], ["25"]),
    "x=6": (["6", "6=x"], ["x=-6"], ["y=6"]),
    r"\begin{pmatrix}2\\-6\end{pmatrix}": (
        [r"\begin{bmatrix} 2 \\ -6 \end{bmatrix}", "(2,-6)",
         r"2\begin{pmatrix}1\\-3\end{pmatrix}", r"\left(\begin{array}{c}2\\-6\end{array}\right)"],
        [r"\begin{pmatrix}2\\6\end{pmatrix}"],
        [r"\begin{pmatrix}2&-6\end{pmatrix}"],
    ),
    r"\begin{pmatrix}1/2&x\\y&1\end{pmatrix}": (
        [r"\begin{pmatrix}0.5 & x \\ y & 1 \\ \end{pmatrix}"],
        [],
        [r"\begin{pmatrix}1/2&y\\x&1\end{pmatrix}"],
    ),
    r"\text{odd}": (
        ["odd", r"\textbf{ODD}", r"\text{odd.}"],
        [],
        [r"\text{even}", r"\text{not odd}"],
    ),
    r"\text{Amy}": (["Amy"], [], ["May", r"\text{Amy or Ben}"]),
    "C": (["(C)", r"\text{C}", r"\text{(C) }29", "C. 29", "c"], ["(B)", "C, D", "(C) or (D)"], []),
    "102_3": (["102_{3}", "102", "102₃", r"102\text{ (base 3)}"], ["201_3", "102_{10}"], ["11"]),
    r"2:30\text{ p.m.}": (
        ["2:30 PM", "14:30", "2:30", r"2\!:\!30\text{ pm}"],
        [r"2:30\text{ a.m.}", r"1:15\text{ p.m.}"],
        [],
    ),
    r"5\text{ N}": (
        ["5", "5 N", r"5\,\mathrm{kg\,m/s^2}", r"0.005\text{ kN}", "5 newtons"],
        ["5 J", "6 N", r"5\text{ kN}"],
        [r"5.1\text{ N}", "5 zorks"],
    ),
    "300 K": ([r"26.85^\circ\text{C}"], [r"300^\circ\text{C}"], [r"27^\circ\text{C}"]),
    "90": ([r"90\text{ minutes}"], [r"2\text{ hours}"], [r"1.5\text{ hours}"]),
    "9.8": (["9.80"], ["4.9"], ["9.81", "980"]),
    r"\frac{m}{M}": (["m/M"], [r"\frac{M}{m}"], [r"\frac{m_1}{m_2}"]),
    "True": (["Yes", r"\text{true}"], ["No"], ["1", r"\text{Yes, if it rains}"]),
    "AC": (["A, C", r"\text{(A) and (C)}"], ["A", "ABC"], ["CA"]),
    "1, 4, 9": (["1,4,9.0"], ["1, 4, 8"], ["9, 4, 1"]),
    "(x-1)(x+1)": (["(1+x)(x-1)"], ["(x-1)(x+2)"], ["x^2-1"]),
}  # fmt: skip


@pytest.fixture(scope="module")
def checker():
    with AnswerChecker(timeout=30) as checker:
        yield checker


def check_case(checker, case):
    rollout = Rollout("id", None, case.get("problem", ""), 0, case["response"], 0)
    rollout.gold = str(case["gold"])
    [check] = check_rollouts(checker, [rollout])
    return check


def boxed(checker, gold, answers):
    checks = checker.check_many([(gold, rf"So $\boxed{{{answer}}}$.") for answer in answers])
    return {answer: check.outcome for answer, check in zip(answers, checks, strict=True)}


@pytest.mark.parametrize("case", DECIDED, ids=lambda case: case["id"])
def test_a_common_case_gets_its_grade(checker, case):
    expected = ["correct"] if case["correct"] else ["wrong", "no answer"]
    assert check_case(checker, case).outcome in expected


@pytest.mark.parametrize("case", MAY_BE_UNDECIDED, ids=lambda case: case["id"])
def test_no_case_gets_the_opposite_grade(checker, case):
    check = check_case(checker, case)
    if check.outcome == "undecided":
        assert check.answer
    else:
        assert check.outcome != "timed out"
        assert (check.outcome == "correct") == case["correct"]


@pytest.mark.parametrize("gold", ANSWERS)
def test_spellings_and_near_misses(checker, gold):
    right, wrong, undecided = ANSWERS[gold]
    expected = dict.fromkeys([gold_answer(gold), *right], "correct")
    expected |= dict.fromkeys(wrong, "wrong") | dict.fromkeys(undecided, "undecided")
    assert boxed(checker, gold, list(expected)) == expected


@pytest.mark.parametrize(
    ("gold", "response", "answer"),
    [
        ("ethanol", r"<think>Hm.</think>It boils at 78 °C: \boxed{C_2H_5OH}.", "C_2H_5OH"),
        ("ethanol", "It boils at 78 °C.\nAnswer: ethyl alcohol", "ethyl alcohol"),
        ("ethanol", "<think>Hm.</think>It is what wine holds.</s>More", "It is what wine holds."),
        ("7", "Answer: 7\nWait, I forgot one.", "Answer: 7\nWait, I forgot one."),
        ("120", r"It takes $\boxed{2}$ hours.", r"It takes $\boxed{2}$ hours."),
        ("3", r"Ann has \boxed{3}, Bo has \boxed{4}.", r"Ann has \boxed{3}, Bo has \boxed{4}."),
    ],
)
def test_an_undecided_answer_holds_all_that_its_grade_depends_on(checker, gold, response, answer):
    assert checker.check_many([(gold, response)]) == [Check(answer, "undecided")]


def test_a_long_reply_with_no_marked_answer_is_kept_by_its_start_and_its_end(checker):
    middle = " ".join(f"Clue {number} fits him." for number in range(300))
    [check] = checker.check_many([("the butler", f"It was James. {middle} He is guilty.")])
    assert check.outcome == "undecided"
    assert check.answer.startswith("It was James.")
    assert check.answer.endswith("He is guilty.")
    assert len(check.answer) < 1_600


def test_the_same_words_about_shuffled_options_are_different_cases(checker):
    answers = set()
    for order in ("A) Oslo\nB) Rome", "A) Rome\nB) Oslo"):
        response = f"{ORDER_OPENS}{order}{ORDER_CLOSES}Answer: the second one"
        check = check_case(checker, {"gold": "Rome", "response": response})
        assert check.outcome == "undecided"
        answers.add(check.answer)
    assert len(answers) == 2


@pytest.mark.parametrize(
    "response",
    [
        " \n",
        r"<think>It is \boxed{7}, or",
        "We add them up, and so the",
        r"We get \[ x = \frac{3",
        "It is prime. " * 40,
        " ".join(f"Case {n} fails." for n in range(10, 50)) + " That leaves us only very few",
    ],
)
def test_a_response_that_plainly_has_no_answer_is_not_undecided(checker, response):
    assert checker.check_many([("7", response)]) == [Check(None, "no answer")]


@pytest.mark.parametrize(
    ("gold", "response", "outcome"),
    [
        ("B", "The correct option is **B. Paris**", "correct"),
        ("B", "Therefore the answer is B, Paris, not A.", "correct"),
        ("B", "**Answer: B**\n\nOption A is incorrect, as 3 is too low.", "correct"),
        ("B", "Answer: B, maybe C", "undecided"),
        ("B", "Answer: B\n\nThat is wrong, though.", "undecided"),
        ("False", "Yes, hamsters are prey.", "wrong"),
        ("True", "So the answer is Yes.\n\nQ: Is a pear heavy?\nA: The answer is no.", "correct"),
        ("True", "Yes\n\nQuestion: Is a pear heavy?\nAnswer: No", "correct"),
    ],
)
def test_a_letter_or_a_yes_with_more_after_it(checker, gold, response, outcome):
    assert checker.check_many([(gold, response)])[0].outcome == outcome


@pytest.mark.parametrize(
    ("gold", "answer", "outcome"),
    [
        ("now here", "nowhere", "undecided"),
        ("notable", r"\text{not able}", "undecided"),
        ("New York", r"\text{New}\ \text{York}", "correct"),
        ("New York", "New  York", "correct"),
        ("ab + cd", "a b+c d", "correct"),
    ],
)
def test_words_that_are_parted_otherwise_may_mean_something_else(checker, gold, answer, outcome):
    assert boxed(checker, gold, [answer]) == {answer: outcome}


def test_any_gold_of_a_list_is_accepted(checker):
    gold = fields.gold({"target": ["New York", "NYC"]})
    assert fields.gold(gold) == gold  # as when an export is imported
    assert boxed(checker, gold, ["NYC", "new york", "Boston", "New York City", "NY"]) == {
        "NYC": "correct",
        "new york": "correct",
        "Boston": "wrong",
        "New York City": "undecided",
        "NY": "undecided",
    }


@pytest.mark.parametrize("listed", [[2, 5], ["2", "5"], "['2', '5']"])
def test_one_value_of_a_gold_that_is_a_list_of_values_is_not_accepted(checker, listed):
    gold = fields.gold(listed)
    assert fields.gold(gold) == gold
    assert boxed(checker, gold, ["2"]) != {"2": "correct"}
    assert boxed(checker, gold, [gold]) == {gold: "correct"}


@pytest.mark.parametrize(
    ("a", "b"),
    [("043", "43"), ("43.0", "043"), (r"\dfrac{1}{2}", r"$\frac12$"), ("1,000", "1000"),
     ("0.5", "1/2"), (r"$x^2 + 1$", "x^{2}+1"), (r"\text{odd}", "odd"), (r"70^\circ", "70")],
)  # fmt: skip
def test_same_gold(a, b):
    assert same_gold(a, b)
    assert same_gold(b, a)


@pytest.mark.parametrize(
    ("a", "b"), [("43", "430"), ("1 2", "12"), ("(1,2)", "(2,1)"), ("102_3", "102_5"), ("", "0")]
)
def test_different_golds(a, b):
    assert not same_gold(a, b)


_SIMPLE = st.builds(
    lambda form, top, bottom: form.format(top, bottom),
    st.sampled_from(["{0}", "{0:03}", "\\frac{{{0}}}{{{1}}}"]),
    st.integers(-4, 4),
    st.integers(1, 4),
)


@given(_SIMPLE, _SIMPLE)
def test_the_short_cut_for_simple_numbers_agrees_with_the_long_way(gold, answer):
    assert same_simple_number(gold, answer) is plainly_equal(normalise(gold), normalise(answer))
