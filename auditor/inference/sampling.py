"""Drawing rollouts from a model, with the engines that judge."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from auditor.importing.importer import import_drawn
from auditor.importing.problem_lists import ListedProblem, read_problems
from auditor.importing.problems import identify
from auditor.inference.definition import (
    RunOptions,
    as_stored,
    note_scaling,
    short_name,
    with_options,
)
from auditor.inference.progress import Progress
from auditor.options import check_keywords
from cot_audit_judge import prompts
from cot_audit_judge.answers import AnswerChecker
from cot_audit_judge.engines.base import Engine, Request, RequestFailed, Sampling, TooLong
from cot_audit_judge.engines.opening import launching
from cot_audit_judge.runner import Runner
from cot_audit_store import locks, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Curve

SETTINGS = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 16384}
# A base model that has answered goes on to invent the next problem.
BASE_STOPS = ("\nProblem:", "\nQuestion:")
Row = dict[str, Any]


class SampleOptions(RunOptions, total=False):
    count: int
    run: str | None
    benchmark: str | None
    checkpoint: int | None
    base: bool  # no chat template: the model continues the prompt


@dataclass
class SamplingSummary:
    run: str
    rollouts: int  # stored by this run
    tokens: int
    outcomes: dict[str, int]
    failures: list[str]


class Sampler:
    def __init__(self, db: Database, path: Path, model: str, options: SampleOptions) -> None:
        self.db, self.options, self.progress = db, options, Progress()
        self.run = options.get("run") or short_name(model)
        self.benchmark, self.chat = path.name.partition(".")[0], not options.get("base")
        template = options.get("prompt") or (
            prompts.CHAT_PROMPT if self.chat else prompts.BASE_PROMPT
        )
        settings = with_options(SETTINGS, model, options, not options.get("servers"))
        self.template = template.strip()
        prompts.require(self.template, "problem")
        stops = () if self.chat else BASE_STOPS
        self.sampling = Sampling(
            settings["temperature"], settings["top_p"], settings["max_tokens"], stops
        )
        self.problems = read_problems(path)
        self.settings = self._as_begun(
            {"model": model, "prompt": self.template, "chat": self.chat} | settings
        )
        note_scaling(self.run, model, self.settings, options)
        for problem in self.problems:
            self.request(problem)  # a placeholder that cannot be filled stops it here
            if problem.gold is None:
                raise AuditError(
                    f"{path}: problem {problem.id or problem.text[:40]!r} has no gold answer."
                )

    def _as_begun(self, settings: dict[str, Any]) -> dict[str, Any]:
        curves = {self.curve(problem) for problem in self.problems}
        for first in filter(None, (rollouts.first_of(self.db, curve) for curve in curves)):
            begun = json.loads(first.extra.get("sampled_with", "{}"))
            if (settings := as_stored(settings, begun, self.options)) != begun:
                raise AuditError(
                    f"{first.curve} has another model, prompt or settings. Choose another --run."
                )
        return settings

    def curve(self, problem: ListedProblem) -> Curve:
        benchmark = self.options.get("benchmark") or problem.benchmark or self.benchmark
        return Curve(self.run, benchmark, self.options.get("checkpoint"))

    def _id(self, problem: ListedProblem, draw: int) -> str:
        return f"{self.run}/{short_id(*self.curve(problem), identify(problem.text)[1])}/{draw}"

    def request(self, problem: ListedProblem) -> Request:
        row = {**problem.fields, "problem": problem.text, "gold": problem.gold}
        which = f"the problem {problem.id or problem.text[:40]!r}"
        values = prompts.from_row(prompts.placeholders(self.template), row, which)
        return Request(prompts.fill(self.template, values), self.sampling, self.chat)

    def missing(self) -> Iterator[tuple[ListedProblem, int]]:
        """Draw by draw, so that a run stopped early has about the same G on every problem."""
        for draw in range(self.options.get("count", 64)):
            ids = [self._id(problem, draw) for problem in self.problems]
            stored = rollouts.existing(self.db, ids)
            yield from (
                (p, draw) for p, name in zip(self.problems, ids, strict=True) if name not in stored
            )

    async def draw(self, engine: Engine, problem: ListedProblem, draw: int) -> Row:
        try:
            reply = await engine.generate(self.request(problem))
        except TooLong:
            raise RequestFailed(
                f"problem {problem.id} and a reply do not fit the model's context."
                " A lower --max-tokens may."
            ) from None
        return {
            **problem.extra,
            **self.curve(problem)._asdict(),
            "id": self._id(problem, draw),
            "problem_id": problem.id,
            "problem": problem.text,
            "gold": problem.gold,
            "response": reply.text,
            "finish_reason": reply.finish_reason,
            "tokens": reply.tokens,
            "sampled_with": json.dumps(self.settings, sort_keys=True),
        }

    def save(self, checker: AnswerChecker, rows: list[Row]) -> None:
        self.progress.outcomes["correct"] += import_drawn(self.db, rows, checker)

    def saved(self, rows: list[Row]) -> None:
        self.progress.outcomes["cut off"] += sum(row["finish_reason"] == "length" for row in rows)
        self.progress.tokens += sum(row["tokens"] or 0 for row in rows)
        self.progress.done += len(rows)
        self.options.get("on_progress", id)(self.progress)


async def draw_rollouts(db: Database, path: Path, options: SampleOptions) -> SamplingSummary:
    check_keywords(options, SampleOptions)
    if not (options.get("model") or options.get("servers")):
        raise AuditError("Name the model to draw from: --model, or a --server that has one.")
    async with launching(options) as launcher:
        sampler = Sampler(db, path, launcher.model, options)
        busy = f"Another `sample` is writing to {db.path}. Wait for it."
        with locks.exclusive(db, "sample", busy), AnswerChecker() as checker:
            runner = Runner(partial(sampler.save, checker), sampler.saved, [])
            sampler.progress.total = sum(1 for _ in sampler.missing())
            if sampler.progress.total:
                engine = launcher.start(sampler.settings, map(sampler.request, sampler.problems))
                jobs = (partial(sampler.draw, engine, *draw) for draw in sampler.missing())
                await runner.run(jobs, engine.capacity)
    so_far, outcomes = sampler.progress, dict(sampler.progress.outcomes)
    return SamplingSummary(sampler.run, so_far.done, so_far.tokens, outcomes, runner.failures)
