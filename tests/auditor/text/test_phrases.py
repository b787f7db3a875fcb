from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.text.phrases import Wording, in_full


def test_phrases_ignore_case_and_stop_at_digits_and_marks():
    found = Wording("It’s  CLEAR\nthat x = 2. So, done").phrases()
    words = {"it's", "clear", "that", "so", "done"}
    assert found == words | {"it's clear", "clear that", "that x"}


def test_only_whole_words_match():
    assert Wording("Clearly so").has("clearly")
    assert not Wording("Unclearly so").has("clearly")


def test_a_phrase_grows_while_most_texts_go_on_alike():
    texts = [Wording(f"{start} it is easy to see {end}") for start in "abc" for end in "xyz"]
    assert in_full("easy to", [*texts, Wording("nothing")]) == "it is easy to see"


@settings(max_examples=50)
@given(st.text() | st.text("ab c'.1\n"))
def test_a_text_has_each_of_its_phrases_in_full(text):
    wording = Wording(text)
    assert all(wording.has(in_full(phrase, [wording])) for phrase in wording.phrases())
