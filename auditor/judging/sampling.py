"""Drawing rollouts from a model, with the engines that judge."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from auditor.judging.definition import short_name
from auditor.judging.options import Progress, SampleOptions
from auditor.rows.importing.files.input_file import stem_of
from auditor.rows.importing.importer import import_drawn
from auditor.rows.importing.problem_lists import ListedProblem, read_problems
from auditor.rows.importing.prompts import identify
from cot_audit_judge import prompts
from cot_audit_judge.answers import AnswerChecker
from cot_audit_judge.engines import overrides
from cot_audit_judge.engines.base import Engine, Request, RequestFailed, Sampling, TooLong
from cot_audit_judge.engines.opening import launching
from cot_audit_judge.runner import Runner
from cot_audit_judge.tasks import DEFAULT_TASK, Task, task_named
from cot_audit_store import locks, removal, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Curve

SETTINGS = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 16384}
# A base model that has answered goes on to invent the next problem.
BASE_STOPS = ("\nProblem:", "\nQuestion:")
Row = dict[str, Any]


@dataclass
class SamplingSummary:
    run: str
    rollouts: int  # stored by this run
    tokens: int
    outcomes: dict[str, int]
    failures: list[str]


class Sampler:
    """Draws the rollouts that a run still lacks, and stores them."""

    def __init__(self, db: Database, path: Path, model: str, options: SampleOptions) -> None:
        self.db = db
        self.options = options
        self.progress = Progress()
        self.run = options.run or short_name(model)
        self.benchmark = stem_of(path)
        self.problems = read_problems(path)
        self.settings = self._settings_for(model)
        overrides.note_scaling(self.run, model, self.settings, options.say)
        self._check_problems(path)

    def _settings_for(self, model: str) -> dict[str, Any]:
        options = self.options
        settings = options.in_place_of(SETTINGS) | {"model": model, "chat": not options.base}
        in_process = not options.servers
        settings = overrides.recorded(settings, model, options.engine_arguments, in_process)
        curves = {(self.curve(problem), self.task(problem).name) for problem in self.problems}
        for curve, task_name in curves:
            settings = self._as_begun(settings, curve, task_named(task_name))
        return settings

    def _check_problems(self, path: Path) -> None:
        """Meets a problem that cannot be used before anything is paid for."""
        for problem in self.problems:
            self.request(problem)  # raises if a placeholder cannot be filled
            if problem.gold is None and self.task(problem).has_gold:
                raise AuditError(
                    f"{path}: {_named(problem)} has no gold answer. Is it ",
                    Option("task", "proof", quoted=True),
                    "?",
                )

    def _as_begun(self, settings: dict[str, Any], curve: Curve, task: Task) -> dict[str, Any]:
        """Returns the settings with which to go on with a curve. Two policies never share one."""
        first = rollouts.first_of(self.db, curve)
        if first is None:
            return settings
        begun_with = json.loads(first.extra.get("sampled_with", "{}"))
        settings = overrides.as_begun(settings, begun_with, self.options.engine_arguments)
        sampled_with = settings | {"prompt": self.template(task)}
        if sampled_with != begun_with or task.name != first.task:
            raise AuditError(
                f"{curve} has another model, task, prompt or settings. Choose another ",
                Option("run"),
                ".",
            )
        return settings

    def task(self, problem: ListedProblem) -> Task:
        return task_named(self.options.task or problem.task or DEFAULT_TASK)

    def template(self, task: Task) -> str:
        ours = f"{{problem}}\n\n{task.instruction}"
        if self.options.base:
            ours = f"Problem: {ours}\n\nSolution:"
        template = (self.options.prompt or ours).strip()
        prompts.require(template, "problem")
        return template

    def curve(self, problem: ListedProblem) -> Curve:
        benchmark = self.options.benchmark or problem.benchmark or self.benchmark
        return Curve(self.run, benchmark, self.options.checkpoint)

    def _id(self, problem: ListedProblem, draw: int) -> str:
        _, problem_key = identify(problem.text)
        return f"{self.run}/{short_id(*self.curve(problem), problem_key)}/{draw}"

    def request(self, problem: ListedProblem) -> Request:
        template = self.template(self.task(problem))
        standard = {"problem": problem.text, "gold": problem.gold, "reference": problem.reference}
        row = problem.fields | standard
        values = prompts.from_row(prompts.placeholders(template), row, _named(problem))
        prompt = prompts.fill(template, values)
        if self.options.base:
            return Request(prompt, Sampling.of(self.settings, BASE_STOPS), chat=False)
        return Request(prompt, Sampling.of(self.settings))

    def drop_empty_replies(self) -> None:
        """Removes the failed requests that version 0.1.0 stored as rollouts, to draw them again."""
        if not rollouts.empty_replies(self.db):
            return
        draws = range(self.options.count)
        ids = {self._id(problem, draw) for problem in self.problems for draw in draws}
        dropped = removal.drop_empty_replies(self.db, ids)
        if dropped:
            self.options.say(f"Replacing {dropped:,} stored rollout(s) with an empty reply.")

    def missing(self) -> Iterator[tuple[ListedProblem, int]]:
        """Yields draw by draw, so that a run stopped early has about one G on every problem."""
        for draw in range(self.options.count):
            ids = [self._id(problem, draw) for problem in self.problems]
            stored = rollouts.existing(self.db, ids)
            for problem, rollout_id in zip(self.problems, ids, strict=True):
                if rollout_id not in stored:
                    yield problem, draw

    async def draw(self, engine: Engine, problem: ListedProblem, draw: int) -> Row:
        """Has the model answer once, and returns the row to import."""
        try:
            reply = await engine.generate(self.request(problem))
        except TooLong:
            raise RequestFailed(
                f"{_named(problem)} and a reply do not fit the model's context. A lower ",
                Option("max_tokens"),
                " may.",
            ) from None
        task = self.task(problem)
        sampled_with = self.settings | {"prompt": self.template(task)}
        return {
            **problem.extra,
            **self.curve(problem)._asdict(),
            "id": self._id(problem, draw),
            "problem_id": problem.id,
            "problem": problem.text,
            "gold": problem.gold,
            "task": task.name,
            "reference": problem.reference,
            "response": reply.text,
            "finish_reason": reply.finish_reason,
            "tokens": reply.tokens,
            "sampled_with": json.dumps(sampled_with, sort_keys=True),
        }

    def save(self, checker: AnswerChecker, rows: list[Row]) -> None:
        self.progress.outcomes["correct"] += import_drawn(self.db, rows, checker)

    def count(self, rows: list[Row]) -> None:
        self.progress.outcomes["cut off"] += sum(row["finish_reason"] == "length" for row in rows)
        self.progress.tokens += sum(row["tokens"] or 0 for row in rows)
        self.progress.done += len(rows)
        self.options.on_progress(self.progress)


def _named(problem: ListedProblem) -> str:
    return f"the problem {problem.id or problem.text[:40]!r}"


async def draw_rollouts(db: Database, path: Path, options: SampleOptions) -> SamplingSummary:
    if not (options.model or options.servers):
        raise AuditError(
            "Name the model to draw from: ",
            Option("model"),
            ", or a ",
            Option("servers"),
            " that has one.",
        )
    async with launching(options) as launcher:
        sampler = Sampler(db, path, launcher.model, options)
        sampler.drop_empty_replies()
        busy = f"Another `sample` is writing to {db.path}. Wait for it."
        with locks.exclusive(db, "sample", busy), AnswerChecker() as checker:
            runner = Runner(partial(sampler.save, checker), sampler.count, failures=[])
            sampler.progress.total = sum(1 for _ in sampler.missing())
            if sampler.progress.total:
                engine = launcher.start(sampler.settings, map(sampler.request, sampler.problems))
                jobs = (partial(sampler.draw, engine, *draw) for draw in sampler.missing())
                await runner.run(jobs, engine.capacity)
    if any(sampler.task(problem).answers == "flagged" for problem in sampler.problems):
        options.say(
            "No code is run here, so these rollouts are unchecked. Export them, run your tests,"
            " give each row `passed`, and import the file."
        )
    return SamplingSummary(
        run=sampler.run,
        rollouts=sampler.progress.done,
        tokens=sampler.progress.tokens,
        outcomes=dict(sampler.progress.outcomes),
        failures=runner.failures,
    )
