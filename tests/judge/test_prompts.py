import pytest

from cot_audit_judge import prompts


@pytest.mark.parametrize(
    ("template", "fields"),
    [
        (
            r"{reference_solution} {{hint}} {{ doc.level }}",
            ["doc.level", "hint", "reference_solution"],
        ),
        (r"{problem}{hint} is ${final_answer}$", ["final_answer", "hint"]),
        (r"It costs $5. {hint} Or $6.", ["hint"]),
        (r"\boxed{yes} \boxed{{no}} \boxed{} \boxed{final_answer} \text{or}", []),
        (r"\frac{ab}{cd} \sqrt[3]{xy} x_{ij} e^{ix} \begin{align*} \operatorname*{argmax}", []),
        (r"\{ab\} {x} {1, 2} $x + {ab}$ \( {ab} \) \[ {ab} \]", []),
        ('{"verdict": "yes"} {yes or no}', []),
    ],
)
def test_placeholders_are_told_from_latex(template, fields):
    assert prompts.row_fields(template) == fields


def test_our_own_names_are_filled_inside_latex_too():
    assert prompts.fill(r"$\text{It is {gold}}$", {"gold": "2"}) == r"$\text{It is 2}$"
