"""Finding the fenced blocks of code in a text."""

import re
from typing import NamedTuple

# Models also open a block at the end of a sentence, and close one at the end of its last line.
_FENCE = re.compile(r"(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+#.-]*+)(?P<rest>[^\n`~]*+)")
_LOOK_BACK = 40  # characters. The step rule rests on this file, so it must never change


class CodeBlock(NamedTuple):
    start: int
    end: int
    language: str
    code: tuple[int, int]  # what lies between the fences

    def moved(self, by: int) -> "CodeBlock":
        code = self.code[0] + by, self.code[1] + by
        return CodeBlock(self.start + by, self.end + by, self.language, code)


def code_blocks(text: str) -> list[CodeBlock]:
    """Returns the fenced blocks. One that never closes runs to the end of the text."""
    if "```" not in text and "~~~" not in text:
        return []
    blocks = []
    opener = None
    for fence in _FENCE.finditer(text):
        if opener is None:
            if _opens(text, fence):
                opener = fence
        elif _closes(text, fence, opener):
            code = (opener.end() + 1, fence.start())
            blocks.append(CodeBlock(opener.start(), fence.end("fence"), opener["language"], code))
            opener = None
    if opener:
        code = (opener.end() + 1, len(text))
        blocks.append(CodeBlock(opener.start(), len(text), opener["language"], code))
    return blocks


def _opens(text: str, fence: re.Match[str]) -> bool:
    if not text.startswith("\n", fence.end()):
        return False
    if _starts_line(text, fence):
        return True
    # At the end of a sentence, only a fence that names its language opens a block.
    is_named = bool(fence["language"]) and fence.start("language") == fence.end("fence")
    return is_named and not fence["rest"].strip()


def _closes(text: str, fence: re.Match[str], opener: re.Match[str]) -> bool:
    if fence["language"] or not fence["fence"].startswith(opener["fence"]):
        return False
    return _starts_line(text, fence) or not fence["rest"].strip()


def _starts_line(text: str, fence: re.Match[str]) -> bool:
    before = text[max(0, fence.start() - _LOOK_BACK) : fence.start()]
    return not before.rpartition("\n")[2].strip()
