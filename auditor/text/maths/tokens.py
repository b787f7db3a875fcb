"""A formula as a stream of tokens."""

import re

from auditor.text.maths.atoms import NotUnderstood

END = ""

# The first four read differently in TeX and in code, so they are tokens that nothing accepts.
_TOKEN = re.compile(
    r"([ \t\r\n]*+)(!=|\*\*|</|[0-9.]++e[-+][0-9]"
    r"|[0-9]++(?:\.[0-9]++)?|\\[A-Za-z]++|\\.|\.\.\.|[<>:=]=|[-=>]>|<<|[^ \t\r\n])",
    re.DOTALL,
)
_ESCAPE_IN_TEXT = re.compile(r"\\([%$&#_])|\\[ ,;]|~")
_PLAIN_TEXT = re.compile(r"(?:[^\\{}$^_~%&]|\\[%$&#_ ,;]|~)*")


class Tokens:
    def __init__(self, source: str) -> None:
        # Each token comes with the space before it, and the next one to be taken is the last.
        self._ahead: list[tuple[str, str]] = [("", END), *reversed(_TOKEN.findall(source.rstrip()))]
        self._last = END
        self.after_space = False  # of the last token taken; a command's own space does not count

    def peek(self) -> str:
        return self._ahead[-1][1]

    def take(self) -> str:
        space, token = self._ahead.pop()
        if token == END:
            raise NotUnderstood("ends too early")
        ends_command = self._last[1:].isalpha() and self._last[0] == "\\" and token != "/"
        self.after_space = bool(space) and not ends_command
        self._last = token
        return token

    def skip(self, token: str) -> bool:
        """Takes this token if it comes next, and says whether it did."""
        if self.peek() != token:
            return False
        self.take()
        return True

    def skip_all(self, *tokens: str) -> bool:
        """Takes these tokens if they all come next, and says whether it did."""
        coming = tuple(token for _, token in reversed(self._ahead[-len(tokens) :]))
        if coming != tokens:
            return False
        for _ in tokens:
            self.take()
        return True

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise NotUnderstood(f"no {token}")

    def split_digit_pair(self) -> None:
        """Let `\\frac12` have its two arguments."""
        space, token = self._ahead[-1]
        if len(token) == 2 and token.isdigit():
            self._ahead[-1:] = [("", token[1]), (space, token[0])]

    def take_text(self, is_open: bool = False) -> str:
        """Returns the words between the next braces, or in those that are open."""
        if not is_open:
            self.expect("{")
        source = ""
        while self.peek() != "}":
            source += self._ahead[-1][0] + self.take()
        source += self._ahead[-1][0]
        self.take()
        if not _PLAIN_TEXT.fullmatch(source):
            raise NotUnderstood("markup in text")
        return _ESCAPE_IN_TEXT.sub(lambda escape: escape[1] or " ", source)
