"""Show control characters instead of letting a terminal obey them."""

import re

_TAB = "    "
_CONTROL_PICTURES = 0x2400

# C0 without the newline, DEL, C1, direction marks and overrides, line and paragraph separators,
# and lone surrogates, which JSON can carry but no terminal encoding can.
_CONTROL = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def visible(text: str) -> str:
    """Return `text` with CRLF as a newline, tabs as spaces and other controls as symbols."""
    return _CONTROL.sub(_symbol, text.replace("\r\n", "\n"))


def _symbol(control: re.Match[str]) -> str:
    code = ord(control.group())
    if code == 0x09:
        return _TAB
    if code < 0x20:
        return chr(_CONTROL_PICTURES + code)
    if code == 0x7F:
        return "␡"
    return f"‹U+{code:04X}›"
