"""From what the user typed to a judge: the one that the file has, or a new one."""

import json
import math
import shlex
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from auditor.inference.progress import Progress
from cot_audit_judge import prompts
from cot_audit_judge.engines.opening import EngineOptions
from cot_audit_judge.engines.overrides import OVERRIDES, UNKNOWN, attention_fix, model_settings
from cot_audit_store import judges
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge

PAPER_SETTINGS = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 32768, "thinking": True}
VOTES, MOST_VOTES = 3, 1000


class RunOptions(EngineOptions, total=False):
    prompt: str | None
    temperature: float | None
    top_p: float | None
    max_tokens: int | None
    on_progress: Callable[[Progress], None]


class ProbeOptions(RunOptions, total=False):
    name: str | None
    votes: int | None
    thinking: bool | None  # whether the judge sees a CoT's thinking
    force_verdict: bool | None
    redraws: int | None
    limit: int | None


class JudgeOptions(ProbeOptions, total=False):
    precision: float | None
    wrong: int | None
    labelled: bool


def with_options(
    settings: dict[str, Any], model: str, options: RunOptions, in_process: bool
) -> dict[str, Any]:
    """The settings, with those that the options give in their place."""
    given: dict[str, Any] = dict(options)
    settings = settings | {name: given[name] for name in settings if given.get(name) is not None}
    if (
        not 0 <= settings["temperature"] < math.inf
        or not 0 < settings["top_p"] <= 1
        or settings["max_tokens"] < 1
    ):
        raise AuditError(
            "Sampling needs a temperature from 0, a top-p in (0, 1] and 1 token or more."
        )
    arguments = options.get("engine_arguments", {})
    chosen = model_settings(model, arguments, in_process)
    if in_process and OVERRIDES not in arguments and isinstance(settings.get(OVERRIDES), dict):
        chosen.pop(OVERRIDES, None)  # a stored judge's own
    return settings | chosen


def as_stored(
    settings: dict[str, Any], stored: dict[str, Any], options: RunOptions
) -> dict[str, Any]:
    """What was begun without the attention fix goes on without it, so that no two scalings mix."""
    if OVERRIDES in stored or OVERRIDES in options.get("engine_arguments", {}):
        return settings
    return {name: value for name, value in settings.items() if name != OVERRIDES}


def note_scaling(name: str, model: str, settings: dict[str, Any], options: RunOptions) -> None:
    fix, say = attention_fix(model), options.get("say", str)
    if fix and OVERRIDES not in settings:
        say(
            f"{name} was begun without the fix to this model's attention scaling, and goes on"
            " without it: run any server as you did then. A new name gets the fix."
        )
    elif settings.get(OVERRIDES) == UNKNOWN:
        flag = f"--hf-overrides {shlex.quote(json.dumps(fix))}"
        say(f"vLLM scales this model's attention wrongly unless it is started with {flag}")


def stored_definition(db: Database, name: str | None) -> Judge | None:
    """The judge that `--name` stands for, if the file knows how it was made."""
    return next((judge for judge in judges.listed(db) if judge.name == name and judge.model), None)


def short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def _free_name(model: str, taken: set[str]) -> str:
    stem = short_name(model)
    return next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)


def define(db: Database, model: str, options: JudgeOptions, in_process: bool) -> Judge:
    """With the votes that this run asks for. Not saved: one that never votes leaves no trace."""
    name, known = options.get("name"), judges.listed(db)
    stored = stored_definition(db, name)
    prompt = (options.get("prompt") or (stored and stored.prompt) or prompts.JUDGE_PROMPT).strip()
    prompts.require(prompt, "problem")
    prompts.require(prompt, "solution", "steps")
    usual = PAPER_SETTINGS | (stored.settings if stored else {})
    settings = with_options(usual, model, options, in_process)
    if options.get("force_verdict"):
        settings["force_verdict"] = True
    if options.get("labelled"):
        settings["labelled_only"] = True
    if not stored and (fields := prompts.row_fields(prompt)):
        settings["fields"] = fields  # a stored judge fills only those that it always did
    wanted = Judge(
        name or _free_name(model, {judge.name for judge in known}), model, prompt, settings
    )

    named = [judge for judge in known if name in (None, judge.name)]
    same = [judge for judge in named if judge.is_same_as(wanted)] or [
        judge
        for judge in named
        if judge.is_same_as(replace(wanted, settings=as_stored(settings, judge.settings, options)))
    ]
    if name and named and not same:
        raise AuditError(
            f"The judge {name!r} was made with another model, prompt, settings or attention"
            " scaling, or imported. A changed judge is another judge: give it another --name."
        )
    judge, votes = same[0] if same else wanted, options.get("votes")
    if votes is not None and not 1 <= votes <= MOST_VOTES:
        raise AuditError(f"-n takes from 1 to {MOST_VOTES} votes.")
    if votes is not None and votes < judge.votes:
        raise AuditError(f"{judge.name} casts {judge.votes} votes. For fewer, give another --name.")
    votes = votes or judge.votes or VOTES
    if votes > 1 and not settings["temperature"]:
        raise AuditError("At temperature 0 every vote is the same. Use -n 1.")
    note_scaling(judge.name, model, judge.settings, options)
    return replace(judge, votes=votes)
