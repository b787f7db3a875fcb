"""The table of Theorem 1."""

from collections.abc import Iterator
from typing import Any

from auditor.report.reading import Report, curve_of, short_name
from auditor.report.tables.table import Table
from auditor.report.wording import decimal

HOLDS = {True: "yes", False: "no", None: "unclear"}
COLUMNS = {
    "p_c": "p_c",
    "alpha": "α",
    "beta": "β",
    "sigma": "σ,\neq. 17",
    "advantage_sound": "A,\nsound",
    "predicted_sound": "eq. 15",
    "advantage_flawed": "A,\nflawed",
    "predicted_flawed": "eq. 16",
}
CAPTION = (
    "p_c is the share of CoTs that are sound, by the unaudited majority; α and β are the shares of"
    " sound and of flawed CoTs with a correct answer. A is the mean GRPO advantage, measured within"
    " the problems that have right and wrong answers; the equations pool those problems."
)


def theorem(report: Report, *, intervals: bool = True) -> Iterator[Table]:
    def cell(figure: Any) -> str:
        lines = decimal(figure).split(" ", 1)
        return "\n".join(lines if intervals else lines[:1])

    rows = [
        [short_name(report, curve_of(row)), HOLDS[row["holds"]], *(cell(row[k]) for k in COLUMNS)]
        for row in report["theorem"]
    ]
    judged = sum(row["wrong_judged"] for row in report["theorem"])
    where = "[a, b] is a 95% interval" if intervals else "the JSON has the intervals"
    caption = f"{CAPTION} From {judged:,} wrong answers with a verdict; {where}."
    yield Table("Theorem 1", ["curve", "α > β", *COLUMNS.values()], rows, caption, names=2)


def brief_theorem(report: Report) -> Iterator[Table]:
    return theorem(report, intervals=False)
