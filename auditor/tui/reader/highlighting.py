"""Which characters of some code are keywords, strings, numbers and comments."""

from collections.abc import Iterator

Colour = tuple[int, int, str]  # a span, and one of PARTS

PARTS = ("keyword", "string", "literal", "comment", "name")  # and "bold", in prose


def colours(code: str, language: str) -> Iterator[Colour]:
    """A block that names no language is most likely Python."""
    from pygments.lexers import get_lexer_by_name  # slow to import, and most CoTs have no code
    from pygments.token import Comment, Keyword, Name, Number, String
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language or "python")
    except ClassNotFound:
        return
    kinds = dict(zip((Keyword, String, Number, Comment, Name.Function), PARTS, strict=True))
    for start, token, text in lexer.get_tokens_unprocessed(code):
        for kind, part in kinds.items():
            if token in kind:
                yield start, start + len(text), part
                break
