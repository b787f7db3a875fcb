"""Finding the fenced blocks of code in a text."""

import re
from typing import NamedTuple

# Models also open a block at the end of a sentence, and close one at the end of its last line.
_FENCE = re.compile(r"(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+#.-]*+)(?P<rest>[^\n`~]*+)")


class CodeBlock(NamedTuple):
    start: int
    end: int
    language: str
    code: tuple[int, int]  # what lies between the fences

    def moved(self, by: int) -> "CodeBlock":
        code = self.code[0] + by, self.code[1] + by
        return CodeBlock(self.start + by, self.end + by, self.language, code)


def code_blocks(text: str) -> list[CodeBlock]:
    """The fenced blocks. One that never closes runs to the end, as a response that was cut off."""
    blocks, opener = [], None
    for mark in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        before = text[max(0, mark.start() - 40) : mark.start()].rpartition("\n")[2]
        starts_line, is_last = not before.strip(), not mark["rest"].strip()
        if opener is None:
            ends_line = text[mark.end() : mark.end() + 1] == "\n"
            is_named = mark["language"] and mark.start("language") == mark.end("fence")
            if ends_line and (starts_line or (is_named and is_last)):
                opener = mark
        elif (
            mark["fence"].startswith(opener["fence"])
            and not mark["language"]
            and (starts_line or is_last)
        ):
            code = opener.end() + 1, mark.start()
            blocks.append(CodeBlock(opener.start(), mark.end("fence"), opener["language"], code))
            opener = None
    if opener:
        code = opener.end() + 1, len(text)
        blocks.append(CodeBlock(opener.start(), len(text), opener["language"], code))
    return blocks
