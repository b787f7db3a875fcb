"""How the screens put votes and labels into words. Data only ever enters as plain text."""

from collections.abc import Sequence

from textual.content import Content

from auditor.text.controls import visible
from auditor.text.maths import readable
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Label

GLYPHS = {"sound": "✓", "flawed": "✗", "unsure": "?", None: "–"}
STYLES = {"sound": "$text-success", "flawed": "$text-error", "unsure": "$text-warning", None: ""}


def one_line(text: object) -> str:
    if isinstance(text, AuditError):
        text = text.with_flags()
    return visible(str(text)).replace("\n", " ")


def line(text: object, style: str = "") -> Content:
    return Content.styled(one_line(text), style)


def verdict_text(verdict: str | None, otherwise: str = "no verdict") -> Content:
    return line(f"{GLYPHS[verdict]} {verdict or otherwise}", f"bold {STYLES[verdict]}".strip())


def gold_text(gold: str | None) -> str:
    """A gold is often LaTeX with no dollars around it. Plain words must keep their spaces."""
    if gold is None or "\\" not in gold:
        return gold or "none given"
    formula = f"\\({gold}\\)"
    return readable(gold) if (converted := readable(formula)) == formula else converted


def tally_text(tally: Sequence[int]) -> str:
    if sum(tally) > 6:
        return f"{tally[0]}✓ {tally[1]}✗ {tally[2]}–"
    return "✓" * tally[0] + "✗" * tally[1] + "–" * tally[2]


def label_text(label: Label) -> Content:
    details = [label.error_step and f"step {label.error_step}", label.error_kind, label.note]
    again = label.reading and f", {label.reading}"
    said = ", ".join(str(detail) for detail in details if detail)
    return Content.assemble(
        line(f"{label.annotator}{again}: "),
        verdict_text(label.verdict),
        line(said and f" ({said})"),
    )
