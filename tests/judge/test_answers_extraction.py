import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cot_audit_judge.answers.extraction import final_answer, reply_end
from cot_audit_judge.answers.golds import gold_answer
from cot_audit_judge.answers.notation import normalise
from cot_audit_judge.answers.plain import plainly_equal, same_gold
from tests.helpers.timing import cpu_seconds

seeded = settings(derandomize=True, max_examples=50, deadline=None, database=None)

RESPONSES = {
    # boxes
    r"$\boxed 24$": "24",
    r"\boxed{\frac{1}{\sqrt{2}}}": r"\frac{1}{\sqrt{2}}",
    r"\boxed{24}, put in \boxed{\text{your answer}} or \boxed{...}": "24",
    r"\boxed{6} is wrong. It is \boxed{24": "6",
    r"The answer is \boxed{24": None,
    r"$x=\boxed{2}$ or $x=\boxed{5}$": "2, 5",
    r"\boxed{12}, or maybe \boxed{24}": "12, 24",
    r"It is either \boxed{12} or possibly \boxed{24}.": "12, 24",
    "\\[\\boxed{24}\\]\n\n\\[\\boxed{24}\\]": "24",
    r"Not \boxed{12} but \boxed{24}.": "24",
    # announced answers
    "Answer: 78": "78",
    "ANSWER: $78$": "$78$",
    "**Final Answer**\n\n78": "78",
    "### Answer\n\\[\n78\n\\]\nDone.": "\\[\n78\n\\]",
    "**Answer: 78**": "78",
    "Answer:\n78\n\nI hope that helps with all 12 terms.": "78",
    "Answer: 66\nWait, I missed a term.\nAnswer: 78": "78",
    "Answer: 78 (six pairs of 13)": "78",
    "Answer: 78 or 66": "78 or 66",
    "Answer: The sum is 78.": "78",
    "Answer: 66\nNo.\nAnswer: The sum is 78.": "78",
    "Answer: odd": "odd",
    "Answer: (C) 29": "(C) 29",
    "Answer: 2:30 p.m.": "2:30 p.m.",
    "Answer:": None,
    "#### 78": "78",
    r"\text{Answer: } 78": "78",
    "6*13=78\n#### 78": "78",
    "<think>66?</think><answer> 78 </answer>": "78",
    "The answer is 78 because 6 times 13 is 78.": "78",
    "The answer is 3.5. Any questions?": "3.5",
    "The answer is not 78.": "not 78",
    "Final Answer: The final answer is $78$. I hope it is correct.": "$78$",
    "所以答案是78。": "78",
    # a box and a statement
    r"\boxed{24}. No, I slipped. The final answer is 12.": "12",
    r"\boxed{24}. The answer is correct.": "24",
    r"\boxed{24}. If the answer is 12, a divisor is missing.": "24",
    r"\boxed{24}. The answer is 2 more than 22.": "24",
    r"\boxed{24}. The answer is 2 digits long.": "24",
    "\\boxed{24}\n**Answer:** There are 24 divisors of 360.": "24",
    "\\boxed{24}\nEnd with Answer: $Answer": "24",
    "\\boxed{24}\n#### 2. Check": "24",
    "\\boxed{24}\nAnswer:\n1. Factor 360.\n2. Multiply.": "24",
    r"\boxed{\frac13}, so the answer is approximately 0.33.": r"\frac13",
    "\\boxed{24}\n```python\nanswer = 0\nprint(f'Answer: {answer}')\n```": "24",
    "\\boxed{24}\nThe answer is $n$.": "24",
    # invented questions
    "\\boxed{78}\n\n### Problem 2\nFind 1+1.\n\\boxed{2}": "78",
    "\\boxed{78}\n\n**Question:** What is 1+1?\n\\boxed{2}": "78",
    "The answer is 78.\n\nQ: Ann has 2 cats. How many legs?\nA: The answer is 8.": "78",
    "\\boxed{78}.Human: hello\nAssistant: \\boxed{2}": "78",
    "\\boxed{78}<|im_end|>\n<|im_start|>user\nAnd 1+1?\\boxed{2}": "78",
    "I cannot do this one<|endoftext|>\\boxed{78}": None,
    "I cannot do this one.\n\nHuman: What is 6*13?\n\nAssistant: \\boxed{78}": None,
    "So the sum is 72.\n\nQuestion: What is 6*13?\nSolution: \\boxed{78}": "72",
    "\\boxed{78}\n\nYour turn:\nCompute 1+1.\n\\boxed{2}": "78",
    "\\boxed{78}.\nNow solve the following problem:\nFind 1+1.\n\\boxed{2}": "78",
    "\\boxed{66}\nLet me solve this problem again. What did I miss?\n\\boxed{78}": "78",
    "Restating.\nProblem: Find the sum.\nSolution: \\boxed{78}": "78",
    "\\boxed{66}\nProblem: I left out 12.\nSo \\boxed{78}": "78",
    "</think>\\boxed{78}\nQuestion: What is 1+1?\n<think>Easy.</think>\\boxed{2}": "78",
    # thinking
    r"Perhaps \boxed{18}.</think>\boxed{24}": "24",
    r"<think>\boxed{24}</think>": None,
    r"[THINK]\boxed{24}[/THINK]": None,
    r"[THINK]It is \boxed{24}, but let me": None,
    r"<think>It is \boxed{24}, but let me": None,
    "<think>\nQuestion: what?\nAnswer: 18\nQuestion: sure?</think>\\boxed{24}": "24",
    # nothing marked
    "78": "78",
    "Six pairs of 13.\nSo the sum is 78.": "78",
    "Six pairs, so the sum is $6 \\cdot 13 = 78$.": "$6 \\cdot 13 = 78$",
    "Six pairs, so the total is 6 * 13 = 78.": "6 * 13 = 78",
    "Therefore 360 has 24 divisors, or 12 pairs.": None,
    "Add them and halve: $$(70 + 86)/2 = 78.$$": r"\((70 + 86)/2 = 78\)",
    "So 360 has **24** divisors.": "24",
    "She has 18 eggs left.": "18",
    "Then 360 over 15 is 24": None,
    "It could be 24.": None,
    "I do not know.": None,
    "  \n": None,
}
PIECES = [
    *['"answer": ', '{"answer": "1", ', "```py\n", "<|begin_of_box|>", "Antwort", "I hope so. "],
    *["<thought>", "</thought>", " for all ", "(A) "],
    *["\\boxed{", "{", "}", "\\", "$", "(", ")", "[", "\\(", "\\[", "\\text{", "\\frac", "\\sqrt("],
    *["Answer: ", "answer is ", "<answer>", "<think>", "</think>", "\nProblem: ", "\n#### ", "."],
    *[
        "1",
        "0",
        ",",
        ",000",
        " ",
        "\n",
        "*",
        "-",
        "/",
        "^",
        "=",
        "%",
        "e",
        "a ",
        "\\boxed{1} ",
        "²",
    ],
]
soup = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=20).map("".join)


@pytest.mark.parametrize("response", RESPONSES)
def test_final_answer(response):
    assert final_answer(response) == RESPONSES[response]


@pytest.mark.parametrize("piece", PIECES)
def test_a_looping_response_is_read_quickly(piece):
    loop = piece * (20_000 // len(piece))

    def read():
        for response in (loop, rf"\boxed{{1}}{loop}x\boxed{{2}}", rf"\boxed{{{loop}x}}"):
            final_answer(response)
        plainly_equal("1", normalise(loop[:5_000]))

    assert cpu_seconds(read) < 0.5


def test_a_reply_of_a_few_words_is_its_answer():
    replies = ["Yes", "<think>Hm.</think> No.", "New York", "Let me think about it"]
    assert [final_answer(reply) for reply in replies] == ["Yes", "No", "New York", None]


def test_the_end_of_a_reply_leaves_out_thinking_and_invented_questions():
    response = "<think>Hm.</think>So it is \\boxed{7}.\n\nQuestion: What is 1+1?<|im_end|>More"
    assert reply_end(response, 100) == "So it is \\boxed{7}."
    assert reply_end(response, 4) == "{7}."
    assert reply_end("<think>Hm", 100) == ""


def test_a_gsm8k_solution_gives_its_gold():
    assert gold_answer("She has 9 * 2 = 18.\nA: 1,800") == "1,800"
    assert gold_answer("A: 4\nB: 5") == "A: 4\nB: 5"


@seeded
@given(soup, soup)
def test_any_text_can_be_read(gold, response):
    answer = final_answer(response)
    assert answer is None or answer.strip()
    plainly_equal(normalise(gold), normalise(response))
    assert same_gold(gold, gold)
    assert same_gold(gold, response) == same_gold(response, gold)


@seeded
@given(soup, st.integers(), soup)
def test_thinking_and_text_after_the_end_never_count(thinking, number, run_on):
    thinking = thinking.replace("think>", "")
    response = rf"<think>{thinking}</think>So \boxed{{{number}}}.<|endoftext|>{run_on}"
    assert final_answer(response) == str(number)


@seeded
@given(st.fractions(), st.fractions(), st.integers(1, 99))
def test_fractions_compare_exactly(gold, other, factor):
    for value in (gold, other):
        answer = rf"\dfrac{{{value.numerator * factor:,}}}{{{value.denominator * factor}}}"
        assert plainly_equal(normalise(str(gold)), normalise(answer)) is (value == gold)
