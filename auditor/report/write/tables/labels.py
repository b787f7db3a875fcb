"""Tables of the annotators and their labels."""

from collections.abc import Iterator

from auditor.report.types import (
    Report,
)
from auditor.report.wording import NO_FIGURE, decimal, shown, signed
from auditor.report.write.tables.table import UNITS, Table
from auditor.text.wording import plural


def agreement(report: Report) -> Iterator[Table]:
    if found := report["agreement"]:
        yield Table(
            "Agreement between annotators",
            ["annotators", "rollouts", "agreed", "Cohen's kappa"],
            [
                [" and ".join(p["annotators"]), p["rollouts"], p["agreed"], decimal(p["kappa"])]
                for p in found["pairs"]
            ],
            f"Krippendorff's alpha is {decimal(found['alpha'])}, on"
            f" {plural(found['rollouts'], 'rollout')}.",
        )


def annotators(report: Report) -> Iterator[Table]:
    rows = [
        [
            row["annotator"],
            row["labels"],
            f"{row['median_seconds']:.0f}" if row["median_seconds"] else NO_FIGURE,
            f"{row['agreed']} of {row['compared']}",
            shown(row["miss"]),
            shown(row["false_alarm"]),
        ]
        for row in report["people"]
        if row["median_seconds"] or row["compared"] or row["miss"]
    ]
    yield Table(
        "The annotators",
        ["annotator", "labels", "seconds\na case", "agreed", "flaws\nmissed", "sound,\nrejected"],
        rows,
        "Seconds are medians. Agreement is with second readings. Where those are few, the errors"
        f" are mostly what the model assumed beforehand. {UNITS}",
    )


def rubrics(report: Report) -> Iterator[Table]:
    if any(row["beside"] for row in report["rubrics"]):
        yield Table(
            "Labels by rubric",
            ["rubric", "labels", "sound", "flawed", "more called flawed"],
            [
                [row["rubric"] or "(not recorded)"]
                + [f"{count:,}" for count in (row["labels"], row["sound"], row["flawed"])]
                + [signed(row["more_flawed"])]
                for row in report["rubrics"]
            ],
            "The last column is in points, against the task's first rubric, among cases of one"
            " benchmark that the judge decided alike; [a, b] is a 95% interval.",
        )
