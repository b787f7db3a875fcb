"""The dashboard's numbers, and the cases behind them."""

import json

from auditor.boards import board
from auditor.boards.board import Viewpoint
from auditor.boards.building import Builder
from auditor.report.panes import Cases, Grid, Plot, Prose, Span
from cot_audit_store import heartbeats
from tests.rows import row

IN_MATRIX = {
    "True positives": "sound_accepted",
    "False negatives": "sound_rejected",
    "False positives": "flawed_accepted",
    "True negatives": "flawed_rejected",
}


def board_of(audit, annotator=None, judge="j"):
    return Builder(audit._db).board(Viewpoint(judge, False, annotator))


def numbers(panes):
    lines = [line for pane in panes if isinstance(pane, Prose) for line in pane.lines]
    lines += [line for pane in panes if isinstance(pane, Grid) for line in pane.rows]
    spans = [cell for line in lines for cell in line if isinstance(cell, Span)]
    return [span for span in spans if isinstance(span.opens, Cases)]


def test_every_count_equals_its_list(audit):
    other = [{"judge": "k", "verdict": "flawed"}]
    rows = [row(f"p{n % 3}", "yyn", id=f"r{n}", run=f"run{n % 2}") for n in range(12)]
    rows += [row("p0", "yyy", id=f"copy{n}", run="run0", response="The same.") for n in range(3)]
    rows += [
        row("p1", "yn-", id="undecided", run="run0"),
        row("p1", "yyy", id="wrong", run="run0", correct=False),
        row("p2", "", id="unjudged", run="run0"),
    ]
    audit.add(case | {"votes": case["votes"] + other} for case in rows)
    for name in ("r0", "r1", "copy1", "undecided", "wrong", "unjudged"):
        audit.label(name, "flawed", "ana", error_kind="guess")
    audit.label("r1", "sound", "ben")  # a tie
    audit.label("r2", "unsure", "ben")
    audit.label("r3", "sound", "ben")
    audit.label("r0", "flawed", "cy")

    spans = numbers(board_of(audit).panes)
    counts = [span for span in spans if "behind" not in span.opens.title]
    assert len(counts) > 15
    assert all(int(span.text) == len(set(span.opens.ids)) for span in counts)
    assert all(len(span.opens.ids) == len(set(span.opens.ids)) for span in spans)
    assert not any("wrong" in span.opens.ids for span in spans)

    by_name = {span.opens.title.partition(":")[0]: span.opens.ids for span in reversed(counts)}
    assert by_name["False positives"] == ["r0", "copy0", "copy1", "copy2"]
    report = audit.report()
    majority = next(line for line in report["rates"] if line["rule"] == "majority")
    assert {key: len(by_name[name]) for name, key in IN_MATRIX.items()} == majority["labelled"]
    assert int(next(span.text for span in counts if span.opens.title == "Labelled by ana")) == 5
    assert "copy2" not in json.dumps(report["rates"])


def test_an_error_rate_lists_its_errors_first(audit):
    cases = {"caught": "n", "missed": "y"}
    audit.add(row(votes=vote, label="n", id=name) for name, vote in cases.items())
    fpr = next(span for span in numbers(board_of(audit).panes) if "FPR" in span.opens.title)
    assert (fpr.text, fpr.opens.ids) == ("50.0%", ["missed", "caught"])


def test_a_training_run_has_the_judge_beside_the_audited_line(audit):
    audit.add(
        row(f"p{n % 2}", "y", "n" if step == 20 else None, checkpoint=step)
        for step in (10, 20, 30)
        for n in range(4)
    )
    plot = next(pane for pane in board_of(audit).panes if isinstance(pane, Plot))
    judged, audited = plot.traces
    assert (plot.axis, judged.name, audited.xs) == ("checkpoint", "judge", [10, 20, 30])
    assert (audited.unread_xs, audited.remark) == ([10, 30], "2 unread")
    assert (judged.figures[1]["estimate"], audited.figures[1]["estimate"]) == (1, 0)


def test_no_single_label_moves_an_annotators_figures(audit):
    audit.add(row(f"p{n % 5}", "yn"[n % 2], id=f"r{n}") for n in range(40))
    viewpoint = Viewpoint("j", False, "ana")
    stamp = board.stamp_of(audit._db, viewpoint)
    first = board_of(audit, "ana")
    for number in range(9):
        audit.label(f"r{number}", "sound", "ana")
    # Neither edits, unsure labels nor a colleague's labels fill the batch.
    for number in range(9):
        audit.label("r0", ["sound", "flawed"][number % 2], "ana")
        audit.label(f"r{20 + number}", "unsure", "ana")
        audit.label(f"r{number}", "flawed", "ben")
    assert board.stamp_of(audit._db, viewpoint) == stamp
    assert board_of(audit, "ana") == first

    audit.label("r9", "sound", "ana")
    second = board_of(audit, "ana")
    assert (first.labels, second.labels) == (0, 19)
    assert all("behind" in span.opens.title for span in numbers(second.panes))
    audit.undo("ana")
    audit.label("r10", "flawed", "ana")
    assert board_of(audit, "ana") == second


def test_a_judge_says_how_far_it_came(audit):
    audit.add(row() for _ in range(3))
    audit.judge(function=lambda case: True, name="yes")
    (beat,) = heartbeats.listed(audit._db)
    assert (beat.judge, beat.done, beat.total, beat.failures) == ("yes", 3, 3, 0)
    assert not beat.is_alive
