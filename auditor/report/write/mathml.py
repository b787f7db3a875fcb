"""Text with its formulas as MathML, which browsers draw with no script and no font of ours.

The converter's own serialiser passes markup through, so its tree is written out here, from a list
of what is allowed. A formula that needs anything else stays as its source.
"""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from auditor.text.controls import visible
from auditor.text.maths import LONGEST_FORMULA
from auditor.text.maths.delimiters import formula_body, formula_spans

LEAVES = {"mi", "mn", "mo", "mtext", "mspace"}
ARITY = {"mfrac": 2, "mroot": 2, "msub": 2, "msup": 2, "munder": 2, "mover": 2}
ARITY |= {"msubsup": 3, "munderover": 3}
TAGS = {*LEAVES, *ARITY, "mrow", "msqrt", "mstyle", "mtable", "mtr", "mtd", "menclose"}
ATTRIBUTES = {"accent", "columnalign", "displaystyle", "fence", "form", "linethickness"}
ATTRIBUTES |= {"mathvariant", "maxsize", "minsize", "movablelimits", "stretchy", "width"}
SMALL_VALUE = re.compile(r"[a-z-]+|\d(\.\d+)?[a-z]*")
# A comment hides the rest of its line, \sqrt23 is misread, and a macro can expand without end.
UNSUPPORTED = re.compile(
    r"(?<!\\)%|\\sqrt *\d\d|&#|\\(?:def|let|(?:re)?new[a-z]+|Declare[A-Za-z]+|unicode)\b"
)
ALIGNED = re.compile(r"(\\(?:begin|end))\{(?:aligned|align|gather(?:ed|\*)?)\}")
DISPLAYED = (r"\[", "$$", r"\begin")


def _written(element: Element) -> str:
    """Writes only the tags and attributes that we know. Anything else raises ValueError."""
    tag = element.tag
    text = html.unescape(element.text or "")
    unknown_command = re.search(r"\\[A-Za-z]", text) or (tag == "mi" and "&" in text)
    if (
        tag not in TAGS
        or unknown_command
        or len(element) != ARITY.get(tag, len(element))
        or element.get("notation", "box") != "box"
    ):
        raise ValueError(tag)
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.items()
        if name in ATTRIBUTES and SMALL_VALUE.fullmatch(value)
    )
    inside = html.escape(visible(text)) + "".join(map(_written, element))
    return f"<{tag}{attributes}>{inside}</{tag}>"


def _formula(source: str) -> str:
    as_text = html.escape(source)
    if len(source) > LONGEST_FORMULA or UNSUPPORTED.search(source):
        return as_text
    display = "block" if source.startswith(DISPLAYED) else "inline"
    body = ALIGNED.sub(r"\1{align*}", formula_body(source))
    try:
        inside = "".join(map(_written, convert_to_element(body, display=display)))
    except Exception:  # the converter's errors share no base class
        return as_text
    return f'<span title="{as_text}"><math display="{display}">{inside}</math></span>'


def with_maths(text: str) -> Markup:
    text = visible(text)
    parts = []
    done = 0
    for start, end in formula_spans(text):
        parts += [html.escape(text[done:start]), _formula(text[start:end])]
        done = end
    return Markup("".join(parts) + html.escape(text[done:]))
