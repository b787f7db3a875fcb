import csv
import json

import pytest

from auditor import Audit
from auditor.rows.importing.problem_lists import read_problems
from cot_audit_store.errors import AuditError
from tests.auditor.rows.importing.test_import_support import boxed, noted, sizes, stored, write

CITIES = ["Rome", "Paris", "Oslo", "The old town of Bern"]
NUMBERS = ["3", "1", "4", "2"]


def rows(options, golds, answers="B", **more):
    return [
        {"question": f"Which is number {n}?", "choices": options, "answer": gold, "output": said}
        | more
        for n, gold in enumerate(golds)
        for said in map(boxed, answers)
    ]


@pytest.mark.parametrize("gold", ["B", "(b)", 1, "1", 1.0, "Paris", "paris", ["Paris"]])
def test_gold_and_answer_are_a_letter_an_index_or_a_text(audit, gold):
    right = ["B", "(B)", "b", "Paris", "\\text{Paris}", "B) Paris"]
    wrong = ["A", "Oslo", "(C) Paris", "B or C"]
    audit.add(rows(CITIES, [gold], [*right, *wrong, "Lyon", "1", "2"]))
    # Only a gold that is an index shows where the count starts.
    by_index = [True, False] if str(gold)[0] == "1" else [None, None]
    expected = [True] * len(right) + [False] * len(wrong) + [None, *by_index]
    assert [r.correct for r in stored(audit)] == expected
    assert {r.gold for r in stored(audit)} == {"B"}


@pytest.mark.parametrize(
    ("options", "golds", "letters"),
    [
        (CITIES, [1, 2, 3], "BCD"),
        (CITIES, [1, 2, 4], "ABD"),
        (NUMBERS, [1, 2, 3], "BCD"),
        (NUMBERS, ["1", "2", "0"], "BCA"),
        (NUMBERS, ["1", "2", "3"], "BDA"),
        (["2", "20", "1", "7"], [2, 1, 20], "ACB"),
        (["B", "A", "AB", "O"], ["A", "B", "O", "AB"], "BADC"),
        (["B", "A", "AB", "O"], ["A", "B", "D"], "ABD"),
        (["A)21", "B)3", "C)1"], ["C", "21"], "CA"),
        ({"text": CITIES, "label": ["1", "2", "3", "4"]}, ["1", "2"], "AB"),
        (dict(zip("ABCD", CITIES, strict=True)), ["Oslo", 0], "CA"),
    ],
)
def test_the_whole_file_shows_how_golds_are_written(audit, tmp_path, options, golds, letters):
    path = write(tmp_path / "m.jsonl", *rows(options, golds))
    audit.import_files(path)
    assert "".join(r.gold for r in stored(audit)) == letters
    listed = [(problem.text, problem.gold) for problem in read_problems(path)]
    assert listed == [(r.problem, r.gold) for r in stored(audit)]


def test_a_number_among_numeric_options_is_a_value(audit):
    audit.add(rows(["10", "\\frac{1}{2}", "1", "40"], [1], ["B", "0.5", "1", "2", "C"]))
    audit.add(rows(["10", "20", "30", "40"], [1], ["1", "20"]), "other")
    assert [r.correct for r in stored(audit)] == [True, True, False, False, False, False, True]


@pytest.mark.parametrize(
    "said",
    [
        "The correct option is **B. Paris**",
        "Therefore the answer is B, Paris, not A.",
        "So it is:\n\n**B.** Paris, on the Seine.",
    ],
)
def test_a_letter_with_its_options_text(audit, said):
    audit.add(
        [{"question": "Where?", "choices": CITIES, "answer": n, "output": said} for n in (1, 2)]
    )
    assert [r.answer_check for r in stored(audit)] == ["correct", "wrong"]


def test_options_shuffled_for_each_repeat_are_one_problem(audit, tmp_path):
    orders = [CITIES[n:] + CITIES[:n] for n in range(3)]
    shuffled = [
        {"question": "Where?", "options": one, "answer": "ABCD"[one.index("Paris")]}
        | {"outputs": ["Answer: A", "I cannot tell"]}
        for one in orders
    ]
    assert sizes(audit.add(shuffled)) == {"rows": (1, 6, 1)}
    assert [r.answer_check for r in stored(audit)[:4:2]] == ["wrong", "correct"]
    assert {r.answer_check for r in stored(audit)[1::2]} == {"undecided"}
    assert "A) Paris\nB) Oslo" in stored(audit)[2].response
    audit.export(tmp_path / "all.jsonl")
    assert audit.add(shuffled).added == audit.import_files(tmp_path / "all.jsonl").added == 0


@pytest.fixture
def seeds(tmp_path):
    """Three files with one question, each in its own order."""
    paths = [tmp_path / f"{name}.jsonl" for name in "abc"]
    for n, path in enumerate(paths):
        order = CITIES[n:] + CITIES[:n]
        asked = {"question": "Where?", "options": order, "answer": "ABCD"[order.index("Paris")]}
        path.write_text(json.dumps(asked | {"model": "m", "outputs": ["Answer: A", "Answer: C"]}))
    return paths


def test_options_shuffled_for_each_file_are_one_problem(audit, seeds):
    assert sizes(audit.import_files(*seeds[:2])) == {"m": (1, 4, 1)}
    assert sizes(audit.import_files(seeds[2])) == {"m": (1, 6, 1)}
    assert [r.correct for r in stored(audit)] == [False, False, True, False, False, False]
    assert [audit.import_files(*again).added for again in (seeds, seeds[:1])] == [0, 0]


def test_a_problem_stored_with_its_letters_is_not_doubled_and_the_import_says_so(audit, seeds):
    audit.import_files(seeds[0])
    summary = audit.import_files(*seeds)
    assert (summary.added, summary.already_there) == (4, 2)
    assert noted(summary, "in another order")
    assert audit.import_files(*seeds).added == 0


def test_an_answer_counts_from_1_where_the_golds_do(audit):
    audit.add(rows(CITIES, [2, 4], ["2", "1"]))
    assert [r.correct for r in stored(audit)] == [True, False, False, False]


def test_a_gold_that_is_no_option_is_pointed_out(audit):
    assert noted(audit.add(rows(CITIES, [0, "Lyon"])), "none of the options: 1 ('Lyon' in")


def test_the_numbers_that_made_a_problem_are_not_its_options(audit):
    row = {"question": "1 + 2 + 3 - 4?", "answer": 2, "output": boxed(2)}
    audit.add([row | dict(zip("abcd", [1, 2, 3, 4], strict=True))])
    assert [(r.problem, r.gold) for r in stored(audit)] == [(row["question"], "2")]


def test_golds_that_count_both_ways_are_refused(audit):
    with pytest.raises(AuditError, match="from 0 in row 1 and from 1 in row 3"):
        audit.add(rows(CITIES, [0, 2, 4]))


def test_an_answer_in_words_picks_its_option(audit):
    said = ["The answer is the old town of Bern.", "Answer: Oslo", "I cannot tell."]
    audit.add([{"question": "Where?", "choices": CITIES, "answer": 3, "outputs": said}])
    assert [r.answer_check for r in stored(audit)] == ["correct", "wrong", "undecided"]


@pytest.mark.parametrize(
    "columns",
    [
        {"choices": "['3' '1'\n '4' '2']"},
        {"options": str(NUMBERS)},
        dict(zip("ABCD", NUMBERS, strict=True)),
        dict(zip("abcd", NUMBERS, strict=True)),
        {f"Option {n}": text for n, text in enumerate(NUMBERS, 1)},
    ],
)
def test_options_in_a_sheet(audit, tmp_path, columns):
    row = {"question": "Which?", **columns, "answer": 2, "output": boxed("C")}
    with (tmp_path / "m.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    audit.import_files(tmp_path / "m.csv")
    assert [(r.problem, r.correct) for r in stored(audit)] == [
        ("Which?\n\nA) 3\nB) 1\nC) 4\nD) 2", True)
    ]


def test_the_row_format_takes_its_options_unless_the_audit_has_the_problem_without(audit):
    row = {"id": "x", "problem": "Where?", "gold": 1, "response": boxed("B")}
    audit.add([row, row | {"id": "y", "problem": "Whence?", "choices": CITIES}])
    assert audit.add([row | {"choices": CITIES}], update=True).added == 0
    assert [(r.problem[:12], r.correct) for r in stored(audit)] == [
        ("Where?", True),
        ("Whence?\n\nA) ", True),
    ]


def test_a_list_of_problems_keeps_context_and_options(audit, tmp_path):
    shared = {"question": "Which is prime?", "context": "Look closely.", "answer": 1}
    listed = [shared | {"id": n, "options": [4, prime]} for n, prime in enumerate([5, 7])]
    path = write(tmp_path / "p.jsonl", *listed)
    texts = [f"Look closely.\n\nWhich is prime?\n\nA) 4\nB) {prime}" for prime in (5, 7)]
    assert [(p.text, p.gold) for p in read_problems(path)] == [(text, "B") for text in texts]
    row = {"question": "Which is prime?", "output": boxed(7)}
    with pytest.raises(AuditError, match="fits 2 problems"):
        audit.add([row], problems=path)
    audit.add([row | {"problem_id": n} for n in (0, 1)], problems=path)
    assert [(r.problem, r.correct) for r in stored(audit)] == [(texts[0], False), (texts[1], True)]


def by_messages(last):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    return {
        "output": [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "Answer: D"},
            {"role": "assistant", "content": last},
        ]
    }


def by_turns(last):
    said = [("call", "search()"), ("tool", "Answer: D"), ("model", last)]
    return {"turns": [{"speaker": speaker, "text": text} for speaker, text in said]}


def by_tags(last):
    call = "<tool_call>search()</tool_call>"
    return {"output": f"{call}\n<tool_response>Answer: D</tool_response>\n{last}"}


def by_steps(last):
    return {"steps": ["I look it up.", "It is on the Seine.", last]}


def by_text_and_steps(last):
    return by_steps(last) | {"output": "\n\n".join(by_steps(last)["steps"])}


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("layout", [by_messages, by_turns, by_tags, by_steps, by_text_and_steps])
def test_shuffled_options_are_one_problem_however_the_response_is_listed(
    audit, tmp_path, layout, suffix
):
    orders = [CITIES[n:] + CITIES[:n] for n in range(3)]
    shuffled = [
        {"question": "Where?", "options": order, "answer": "ABCD"[order.index("Paris")]}
        | layout("Answer: A")
        for order in orders
    ]
    assert sizes(audit.add(shuffled)) == {"rows": (1, 3, 1)}
    assert [rollout.correct for rollout in stored(audit)] == [False, True, False]
    right = stored(audit)[1]
    assert len(right.steps) == 3
    assert "A) Paris\nB) Oslo" in right.steps[0]
    assert right.steps[2].endswith("Answer: A")
    assert audit.add(shuffled).added == 0

    audit.export(tmp_path / f"all.{suffix}")
    with Audit(tmp_path / "copy.db") as copy:
        copy.import_files(tmp_path / f"all.{suffix}")
        again = stored(copy)[1]
    assert (again.response, again.steps, again.turns) == (right.response, right.steps, right.turns)
