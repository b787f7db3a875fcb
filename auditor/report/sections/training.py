"""A training run step by step: its reward, the judge's word, its soundness and its labels."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from auditor.estimates.rewards import mean_rewards, reward_judge
from auditor.estimates.training import over_checkpoints
from auditor.planning.lookout import labels_for_unread
from auditor.report import drawing
from auditor.report.behind import figure_span
from auditor.report.blocks import Table
from auditor.report.curve_rows import CurveRow, curve_of, row_like
from auditor.report.drawing import GREY, ORANGE, Chart, Look
from auditor.report.next_step import REVIEW
from auditor.report.panes import Grid, Line, Pane, Plot, Trace
from auditor.report.section import (
    Chapter,
    Charts,
    Conclusion,
    Place,
    Section,
    Sentence,
    Source,
    Topic,
    View,
)
from auditor.report.sections import alarms, curve_errors, summaries
from auditor.report.sections.curve_panes import audited_trace, judged_shares, judges_trace
from auditor.report.sections.provenance import decider
from auditor.report.sections.summaries import plain_name
from auditor.report.wording import NO_FIGURE, briefly, shown
from auditor.stats.figures import known
from auditor.stats.rules import ACCEPT, decide
from auditor.stats.terms import MAJORITY, Figure
from auditor.text.wording import listing, plural
from cot_audit_store.records import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEWEST_IN_BRIEF = 6  # steps of each run
NEWEST_ON_THE_DASHBOARD = 20
RUNS_ON_A_PAGE = 4
PANEL_HEIGHT = 1.6  # in inches
SOUND_COLOUR = drawing.COLOURS[0]
CAPTION = (
    "In percent: the share of a problem's correct rollouts that the {who} accepts, and that is"
    " sound, each averaged over the problems. Then comes the flawed share of all that it accepts."
)
ON_REWARDS = " The reward is the mean over all rollouts."
ON_ESTIMATES = " A ~ marks an estimate, on a step that lacks some verdicts."


class Step(CurveRow):
    labels: int
    reward: float | None
    reward_of: str | None  # the judge whose scores those are
    judged: Figure | None  # P(CC|CA) by the judge's majority
    sound: Figure | None  # the same, audited
    flawed_of_accepted: Figure | None


Figures = list[Step]


class Part(alarms.Part, summaries.Part):
    training: Figures


# Figures


def figures(source: Source) -> Figures:
    series = over_checkpoints(shown_curve.curve for shown_curve in source.curves)
    if not series:
        return []
    stepped = {curve for curves in series for curve in curves}
    judge = reward_judge(source.analysis)
    rewards = mean_rewards(source.analysis.snapshot, judge) if judge else None
    errors = {curve_of(row): row for row in source.once(curve_errors.figures)}
    rows: Figures = []
    for shown_curve, summary in zip(source.curves, source.once(summaries.figures), strict=True):
        if shown_curve.curve not in stepped:
            continue
        reward = np.nan if rewards is None else rewards[shown_curve.number]
        own_errors = errors.get(shown_curve.curve)
        rows.append(
            {
                **row_like(summary),
                "labels": int(source.analysis.labels_by_curve[shown_curve.number]),
                "reward": None if np.isnan(reward) else round(float(reward), 9),
                "reward_of": judge.name if judge else None,
                "judged": summary["p_cc_given_ca"][MAJORITY],
                "sound": summary["p_cc_given_ca"]["audited"],
                "flawed_of_accepted": own_errors["flawed_of_accepted"] if own_errors else None,
            }
        )
    return rows


def _by_run(report: Part) -> dict[Curve, Figures]:
    """The steps of each run on each benchmark, under a curve that has no checkpoint.

    A run with neither rewards nor votes has nothing that the curves do not show.
    """
    by_run: dict[Curve, Figures] = {}
    for row in report["training"]:
        by_run.setdefault(curve_of(row)._replace(checkpoint=None), []).append(row)
    return {run: rows for run, rows in by_run.items() if _has_rewards(rows) or any(_judged(rows))}


def _steps(rows: Figures) -> list[int]:
    return [curve_of(row).step for row in rows]


def _judged(rows: Figures) -> list[Figure | None]:
    return [row["judged"] for row in rows]


def _known_reward(row: Step) -> Figure | None:
    return None if row["reward"] is None else known(row["reward"])


def _reward(row: Step) -> str:
    return NO_FIGURE if row["reward"] is None else f"{row['reward']:z.3g}"


def _has_rewards(rows: Figures) -> bool:
    return any(row["reward"] is not None for row in rows)


def _step(row: Step) -> str:
    return f"{curve_of(row).step:,}"


# Views


def _columns(report: Part) -> list[str]:
    return ["step", "labels", "reward", decider(report), "audited", "flawed, of accepted"]


def _caption(report: Part, rows: Figures) -> str:
    caption = CAPTION.format(who=decider(report))
    if _has_rewards(rows):
        caption += ON_REWARDS
    if any(figure and figure["low"] < figure["high"] for figure in _judged(rows)):
        caption += ON_ESTIMATES
    return caption


def _newest(report: Part, run: Curve, rows: Figures, most: int) -> tuple[str, Figures]:
    """The last few steps, and a title that says so."""
    title = f"{plain_name(report, run)} by step"
    if len(rows) > most:
        title += f": the newest {most} of {len(rows):,}"
    return title, rows[-most:]


def tables(report: Part, *, brief: bool) -> Iterator[Table]:
    for run, every in _by_run(report).items():
        title, rows = _newest(report, run, every, NEWEST_IN_BRIEF if brief else len(every))
        lines = [
            [
                _step(row),
                "unread" if row["unread"] else f"{row['labels']:,}",
                _reward(row),
                shown(row["judged"], interval=False),
                shown(row["sound"]),
                shown(row["flawed_of_accepted"]),
            ]
            for row in rows
        ]
        table = Table(title, _columns(report), lines, _caption(report, rows))
        yield table if _has_rewards(rows) else table.without("reward")


def _draw_shares(axes: "Axes", rows: Figures) -> None:
    steps = _steps(rows)
    drawing.line(axes, steps, [row["sound"] for row in rows], Look("", SOUND_COLOUR, ""))
    judged = drawing.percents(_judged(rows)).estimate
    axes.plot(steps, judged, color=ORANGE, linestyle="--")
    drawing.fit_percent([axes])
    axes.set_title("Sound, of the correct (%)")


def _draw_rewards(axes: "Axes", rows: Figures) -> None:
    axes.plot(_steps(rows), np.array([row["reward"] for row in rows], float), color=GREY)
    axes.set_title("Mean reward")


def _draw_labels(axes: "Axes", rows: Figures) -> None:
    from matplotlib.ticker import MaxNLocator

    labels = [row["labels"] for row in rows]
    axes.vlines(_steps(rows), 0, labels, color=GREY)
    axes.set(title="Labels", ylim=(0, max(*labels, 1) * 1.05))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))


def _chart(report: Part, runs: dict[Curve, Figures], columns: int) -> Chart:
    drawers = [_draw_shares, _draw_labels]
    if any(map(_has_rewards, runs.values())):
        drawers.insert(0, _draw_rewards)
    across = len(drawers) if columns > 1 else 1
    canvas, cells = drawing.panels(len(runs) * len(drawers), across, columns, PANEL_HEIGHT)
    onsets = {Curve(row["run"], row["benchmark"], None): row["since"] for row in report["alarms"]}
    data = []
    for (run, rows), panels in zip(
        runs.items(), drawing.in_pages(cells, len(drawers)), strict=True
    ):
        for draw, axes in zip(drawers, panels, strict=True):
            draw(axes, rows)
            drawing.checkpoint_axis(axes, _steps(rows))
            if run in onsets:
                axes.axvline(onsets[run], color=drawing.BLACK, linestyle=":", linewidth=0.9)
        panels[0].set_ylabel(drawing.label(plain_name(report, run), 24))
        for row in rows:
            values = {
                "reward": _known_reward(row),
                MAJORITY: row["judged"],
                "audited": row["sound"],
                "labels": known(row["labels"]),
            }
            data += drawing.flattened(values, **row_like(row))
    key = [
        (drawing.handle(ORANGE, linestyle="--"), decider(report)),
        (drawing.handle(SOUND_COLOUR), "audited"),
    ]
    if onsets.keys() & runs:
        key.append((drawing.handle(drawing.BLACK, linestyle=":"), "gamed since"))
    drawing.legend(canvas, key)
    caption = "The band is a 95% interval. Where the dashed line leaves it, flaws pass for sound."
    return Chart("steps", "Training, step by step", caption, canvas, data)


def charts(report: Part, columns: int) -> Iterator[Chart]:
    for page in drawing.in_pages(_by_run(report).items(), RUNS_ON_A_PAGE):
        yield _chart(report, dict(page), columns)


# Sentences


def _newest_unread(rows: Figures) -> list[int]:
    """The unread steps after the last that has a label. None count while the run has no label."""
    if not any(row["labels"] for row in rows):
        return []
    since_last_label = takewhile(lambda row: not row["labels"], reversed(rows))
    return sorted(_steps([row for row in since_last_label if row["unread"]]))


def _command(runs: list[str]) -> str:
    """With `--run`, the queue serves the alarm even if there are claims."""
    options = [f"--run {shlex.quote(run)}" for run in dict.fromkeys(runs)]
    return f"`{REVIEW} {' '.join(options)}`"


def _on_unread(report: Part) -> str | None:
    parts = []
    labels = 0
    runs = []
    for run, rows in _by_run(report).items():
        steps = _newest_unread(rows)
        if steps:
            span = f"{steps[0]:,}" if len(steps) == 1 else f"{steps[0]:,} to {steps[-1]:,}"
            parts.append(f"{span} of {plain_name(report, run)}")
            labels += labels_for_unread(len(steps))
            runs.append(run.run)
    if not parts:
        return None
    return (
        f"The newest steps are unread ({listing(parts)}), so a hack there would raise no alarm."
        f" They need about {plural(labels, 'label')}: {_command(runs)}."
    )


def _starved_runs(report: Part, source: Source) -> list[str]:
    """The runs with a reward whose alarm lacks labels, while claims take the queue."""
    snapshot = source.analysis.snapshot
    if not snapshot.claimed_curves.any():
        return []
    rewarded = {row["run"] for row in report["training"] if row["reward"] is not None}
    lacking = [run for run in source.training_runs if run.watched.lacks_labels]
    names = {snapshot.curves[run.curves[0]].run for run in lacking}
    return sorted(names & rewarded)


def _on_starved(runs: list[str]) -> str:
    return (
        f"The queue is serving your claims, so the alarm on {listing(runs)} has too few labels"
        f" and may miss a hack. Give it some with {_command(runs)}."
    )


def sentences(report: Part, source: Source) -> Iterator[Sentence]:
    starved = _starved_runs(report, source)
    if starved:
        yield Conclusion(Topic.ALARMS, warning=_on_starved(starved))
    on_unread = _on_unread(report)
    if on_unread:
        yield Conclusion(Topic.ALARMS, warning=on_unread)


# Panes


def _plots(
    report: Part, run: Curve, rows: Figures, subject: str, unfinished: int
) -> Iterator[Plot]:
    steps = _steps(rows)
    unread = [curve_of(row).step for row in rows if row["unread"]]
    judged = judges_trace(decider(report), steps, _judged(rows), unfinished, has_band=False)
    audited = audited_trace(0, steps, [row["sound"] for row in rows], unfinished, unread)
    flawed = replace(audited, figures=[row["flawed_of_accepted"] for row in rows])
    by_title = {"Sound, of the correct": [judged, audited], "Flawed, of the accepted": [flawed]}
    rewards = list(map(_known_reward, rows))
    # The axis is in percent, so a reward on any other scale stays in the table.
    if all(0 <= reward["low"] <= 1 for reward in rewards if reward):
        by_title["Mean reward"] = [Trace("reward", "strong", steps, rewards, has_band=False)]
    for title, traces in by_title.items():
        yield Plot(
            tab="Curves",
            title=f"{title}: {plain_name(report, run)}",
            axis="checkpoint",
            traces=[trace for trace in traces if any(trace.figures)],
            subjects=[subject],
        )


def _grid(report: Part, source: Source, run: Curve, rows: Figures, subject: str) -> Grid:
    analysis = source.analysis
    number_of = {shown_curve.curve: shown_curve.number for shown_curve in source.curves}
    labelled = analysis.labelled_cots
    title, newest = _newest(report, run, rows, NEWEST_ON_THE_DASHBOARD)
    lines: list[Line] = []
    for row in reversed(newest):
        where = f"step {_step(row)} of {plain_name(report, run)}"
        number = number_of[curve_of(row)]
        on_step = labelled[analysis.population.curve[labelled] == number]
        labels = source.behind.count(f"Labelled at {where}", on_step.tolist())
        behind_sound = source.behind.on_curves(where, [number])
        accepted = on_step[decide(MAJORITY, analysis.votes[on_step]) == ACCEPT].tolist()
        behind_flawed = source.behind.exactly(f"Labelled, and accepted at {where}", accepted)
        lines.append(
            [
                _step(row),
                replace(labels, text="unread", tone="warning") if row["unread"] else labels,
                _reward(row),
                shown(row["judged"], ".0f", interval=False),
                figure_span(row["sound"], behind_sound, briefly(row["sound"])),
                figure_span(
                    row["flawed_of_accepted"], behind_flawed, briefly(row["flawed_of_accepted"])
                ),
            ]
        )
    return Grid(
        tab="Curves",
        title=title,
        rank=-1,
        columns=_columns(report),
        rows=lines,
        caption=_caption(report, rows),
        subjects=[subject] * len(lines),
    )


def panes(report: Part, source: Source) -> Iterator[Pane]:
    runs = _by_run(report)
    partly_judged = judged_shares(source) if runs else {}
    for place, (run, rows) in enumerate(runs.items()):
        unfinished = sum(curve_of(row) in partly_judged for row in rows)
        subject = f"training {place}"
        yield from _plots(report, run, rows, subject, unfinished)
        yield _grid(report, source, run, rows, subject)


SECTION = Section(
    figures,
    Chapter.TRAINING,
    views=[
        Charts(charts),
        View("steps-brief", partial(tables, brief=True), Place.BRIEF),
        View("steps", partial(tables, brief=False), Place.FULL | Place.FOLDED),
    ],
    sentences=sentences,
    panes=panes,
)
