import pytest

from auditor.text.controls import visible


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred", "␛[31mred"),
        ("a\r\nb\rc\n", "a\nb␍c\n"),
        ("a\tb", "a    b"),
        ("\x00\x07\x0c\x7f", "␀␇␌␡"),
        ("\x9b2J", "‹U+009B›2J"),
        ("1\u202e23", "1‹U+202E›23"),
        ("\ud83d", "‹U+D83D›"),
        ("[/foo] 数学 é 👩‍🔬", "[/foo] 数学 é 👩‍🔬"),
    ],
)
def test_controls_become_symbols(text, shown):
    assert visible(text) == shown
