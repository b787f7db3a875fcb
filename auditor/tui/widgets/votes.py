"""A case's votes: a line for each judge, and beside those the chosen judge's reasons."""

from statistics import fmean
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, HorizontalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList

from auditor.review.cases import Case, Reveal
from auditor.text.faults import faulted_steps, objection_at
from auditor.text.steps import step_spans
from auditor.text.wording import plural
from auditor.tui.phrases import STYLES, line, tally_text, verdict_text
from auditor.tui.reader.widget import Reader
from auditor.tui.reader.wrap import wrap
from cot_audit_judge.markup import after_thinking
from cot_audit_store.records import Judge, Vote

NO_TEXT = {"too long": "The CoT did not fit the judge's context."}
LIST_WIDTH = 46
PANE_WIDTH = 30
NARROWEST_PANE = 26
PANE_EDGES = 5  # cells: the border, the padding and the scrollbar
LONG_REASON = 5000  # characters, which fill any pane


class _Pane(NamedTuple):
    """What one pane of reasons shows."""

    judge: Judge
    vote: Vote
    faulted: list[int]  # the steps that the vote faults


def _score_text(score: float) -> str:
    return f"{score:.0f}" if score == round(score) else f"{score:.2f}"


def reasons_of(vote: Vote, with_thinking: bool) -> str:
    text = vote.text or NO_TEXT.get(vote.outcome or "", "No text was kept.")
    if not with_thinking:
        reply = (after_thinking(text) or "").strip()
        text = reply or text
    if vote.step_scores:
        text += f"\n\nStep scores: {', '.join(map(_score_text, vote.step_scores))}"
    return text


def vote_title(vote: Vote, faulted: list[int]) -> Content:
    details = ""
    if vote.outcome == "recovered":
        details += " (recovered)"
    if vote.score is not None:
        details += f" · score {vote.score:.3g}"
    if faulted:
        details += f" ◆ {', '.join(map(str, faulted))}"
    return verdict_text(vote.verdict, vote.outcome or "no verdict") + line(details)


def has_thinking(vote: Vote) -> bool:
    return (
        reasons_of(vote, with_thinking=True).strip()
        != reasons_of(vote, with_thinking=False).strip()
    )


def _says_more_than_verdict(vote: Vote) -> bool:
    return bool(vote.text or vote.step_scores or vote.outcome in NO_TEXT)


def _mean_step_scores(votes: list[Vote], step_count: int) -> dict[int, str]:
    """Average the votes' scores by step. Scores for another number of steps are left out."""
    aligned = []
    for vote in votes:
        if vote.step_scores and len(vote.step_scores) == step_count:
            aligned.append(vote.step_scores)
    by_step = zip(*aligned, strict=True)
    return {step: _score_text(fmean(scores)) for step, scores in enumerate(by_step, start=1)}


def _tally(votes: list[Vote]) -> str:
    verdicts = [vote.verdict for vote in votes]
    return tally_text([verdicts.count(verdict) for verdict in ("sound", "flawed", None)])


def _summary(judge: Judge, votes: list[Vote]) -> Content:
    verdicts = [vote.verdict for vote in votes]
    scores = [vote.score for vote in votes if vote.score is not None]
    score = f"{_score_text(fmean(scores)):>5} " if scores else ""
    style = STYLES[verdicts[0] if len(set(verdicts)) == 1 else None]
    return line(_tally(votes), style) + line(f" {score}{judge.title}")


class Votes(Horizontal):
    DEFAULT_CSS = f"""
    Votes > OptionList {{
        width: {LIST_WIDTH}; max-width: 50%; height: 1fr; max-height: 100%; background: transparent;
        scrollbar-size-vertical: 1; text-wrap: nowrap; text-overflow: ellipsis;
    }}
    Votes > HorizontalScroll {{ scrollbar-size-horizontal: 1; }}
    Votes Reader {{ width: 1fr; min-width: {NARROWEST_PANE}; height: 1fr; }}
    Votes.-only-verdicts > OptionList {{ width: 1fr; max-width: 100%; }}
    Votes.-objections Reader {{ min-width: 60; max-width: 100%; }}
    """

    class Chosen(Message):
        """`suspects` and `step_scores` have changed."""

    def __init__(self) -> None:
        super().__init__()
        self.judges = OptionList(classes="pane")
        self.panes = HorizontalScroll(can_focus=False)
        self.thinking = False
        self.suspects: list[int] = []  # the steps that the chosen judge faults
        self.step_scores: dict[int, str] = {}
        self.rows_needed = 0  # for the longest reason that this case has shown, or for its judges

    def compose(self) -> ComposeResult:
        yield self.judges
        yield self.panes

    def show(self, case: Case, reveal: Reveal, first: str | None) -> None:
        """Show the judge named `first` first, and objections first, as not every vote may fit."""
        self._case = case
        self._voters = sorted(reveal.judges, key=lambda judge: judge.name != first)
        votes = sorted(reveal.votes, key=lambda vote: vote.verdict != "flawed")
        self._votes: list[list[Vote]] = []  # in the order of `_voters`
        for judge in self._voters:
            self._votes.append([vote for vote in votes if vote.judge == judge.name])

        self.display = bool(votes)
        has_reasons = any(map(_says_more_than_verdict, votes))
        self.set_class(not has_reasons, "-only-verdicts")
        self.panes.display = has_reasons
        self.judges.display = len(self._voters) > 1 or not has_reasons
        self.rows_needed = len(self._voters) + 2  # with the border
        verdicts = [vote.verdict for vote in votes]
        tally = f"{verdicts.count('sound')}✓ {verdicts.count('flawed')}✗"
        self.judges.border_title = f"{plural(len(self._voters), 'judge')} · {tally}"
        has_choice = has_reasons and len(self._voters) > 1
        self.judges.border_subtitle = "← → another judge" if has_choice else None
        self.judges.set_options(map(_summary, self._voters, self._votes))
        self.judges.highlighted = 0
        self.show_reasons()

    def on_option_list_option_highlighted(self) -> None:
        self.show_reasons()

    def show_reasons(self) -> None:
        """Show the chosen judge's votes. Those of the next judges fill any room that is left."""
        case = self._case
        chosen = self.judges.highlighted or 0
        chosen_votes = self._votes[chosen] if self._votes else []
        room = (self.app.size.width - LIST_WIDTH) // PANE_WIDTH
        panes = self._panes_from(chosen, most=max(len(chosen_votes), room))

        for place, reader in enumerate(self._readers(len(panes))):
            pane = panes[place]
            subtitle = pane.judge.name
            if pane.judge.simulated:
                subtitle = f"simulated: {subtitle}"
            if place == 0 and len(chosen_votes) > 1:
                subtitle = f"{_tally(chosen_votes)} {subtitle}"
            reader.border_title = vote_title(pane.vote, pane.faulted)
            reader.border_subtitle = line(subtitle)
            reader.show(reasons_of(pane.vote, self.thinking))
            if self.has_class("-objections") and pane.vote.verdict == "flawed":
                reader.call_after_refresh(reader.show_from, objection_at(reader.text))

        if self.panes.display:
            self.rows_needed = max(self.rows_needed, self._rows_for(panes))

        suspects: set[int] = set()
        for pane in panes[: len(chosen_votes)]:
            suspects.update(pane.faulted)
        self.suspects = sorted(suspects)
        step_count = len(step_spans(case.response, case.steps, case.task))
        self.step_scores = _mean_step_scores(chosen_votes, step_count)
        self.post_message(self.Chosen())

    def _rows_for(self, panes: list[_Pane]) -> int:
        """Count the rows that the panes need, before they are laid out."""
        room = self.app.size.width
        if self.judges.display:
            room -= min(LIST_WIDTH, room // 2)
        width = room // max(1, len(panes))
        edges = 2 if width >= NARROWEST_PANE else 3  # the border, and a scrollbar below it
        width = max(width, NARROWEST_PANE) - PANE_EDGES
        texts = [reasons_of(pane.vote, self.thinking)[:LONG_REASON] for pane in panes]
        return max((len(wrap(text.rstrip(), width)) for text in texts), default=0) + edges

    def _panes_from(self, chosen: int, most: int) -> list[_Pane]:
        """Return a pane for each vote, starting with those of the judge in place `chosen`."""
        case = self._case
        panes: list[_Pane] = []
        for judge, votes in zip(self._voters[chosen:], self._votes[chosen:], strict=True):
            for vote in votes[: most - len(panes)]:
                faulted = faulted_steps(case.response, case.steps, judge, vote, case.task)
                panes.append(_Pane(judge, vote, faulted))
        return panes

    def _readers(self, count: int) -> list[Reader]:
        """Return that many readers. Missing ones are mounted, and spare ones are hidden."""
        readers = list(self.query(Reader))
        added = [Reader(numbered=False, classes="pane") for _ in range(count - len(readers))]
        self.panes.mount_all(added)
        readers += added
        for place, reader in enumerate(readers):
            reader.display = place < count
        return readers[:count]
