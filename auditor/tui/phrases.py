"""How the screens put votes and labels into words. Data only ever enters as plain text."""

from collections.abc import Sequence

from textual.content import Content

from auditor.text.controls import visible
from auditor.text.maths import readable
from cot_audit_store.errors import AuditError, Busy
from cot_audit_store.records import Label

LONGEST_DRAWN_TALLY = 6  # more votes are counted, and not drawn one by one
HELD = "Another program holds the file for now."
GLYPHS = {"sound": "✓", "flawed": "✗", "unsure": "?", None: "–"}
STYLES = {"sound": "$text-success", "flawed": "$text-error", "unsure": "$text-warning", None: ""}


def one_line(text: object) -> str:
    if isinstance(text, Busy):
        return HELD
    if isinstance(text, AuditError):
        text = text.with_flags()
    return visible(str(text)).replace("\n", " ")


def line(text: object, style: str = "") -> Content:
    return Content.styled(one_line(text), style)


def verdict_text(verdict: str | None, otherwise: str = "no verdict") -> Content:
    return line(f"{GLYPHS[verdict]} {verdict or otherwise}", f"bold {STYLES[verdict]}".strip())


def gold_text(gold: str | None) -> str:
    """Draw a gold. It is often LaTeX with no dollars, but plain words must keep their spaces."""
    if not gold:
        return "none given"
    if "\\" not in gold:
        return gold
    formula = f"\\({gold}\\)"
    drawn = readable(formula)
    return readable(gold) if drawn == formula else drawn


def tally_text(tally: Sequence[int]) -> str:
    sound, flawed, without_verdict = tally
    if sum(tally) > LONGEST_DRAWN_TALLY:
        return f"{sound}✓ {flawed}✗ {without_verdict}–"
    return "✓" * sound + "✗" * flawed + "–" * without_verdict


def label_text(label: Label) -> Content:
    author = label.annotator
    if label.reading:
        author += f", {label.reading}"
    text = line(f"{author}: ") + verdict_text(label.verdict)
    details = label.details
    if details:
        text += line(f" ({', '.join(details)})")
    return text
