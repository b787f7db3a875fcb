"""From what the user typed to a judge: the one that the file has, or a new one."""

import json
from dataclasses import replace
from itertools import count

from auditor.judging.options import JudgeOptions
from cot_audit_judge import functions, holdings, prompts
from cot_audit_judge.engines import overrides
from cot_audit_judge.rubrics import TASKS_OWN
from cot_audit_store import judges
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge

PAPER_SETTINGS = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 32768, "thinking": True}
VOTES = 3
TRIAL_SETTINGS = ("improves", "lessons", "guidelines", "taught_by")  # that `improve` adds
FORMER_PROMPT = "6e0ef5732f9fe9e8"  # the digest of the default in files of format 2


def stored_definition(db: Database, name: str | None) -> Judge | None:
    """The judge that `--name` stands for, if the file knows how it was made."""
    return next((judge for judge in judges.listed(db) if judge.name == name and judge.model), None)


def fingerprint(judge: Judge) -> str:
    settings = json.dumps(judge.settings, sort_keys=True)
    return short_id(judge.name, judge.model, judge.prompt, settings)


def short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def _function_judge(options: JudgeOptions, holds: str | None) -> Judge:
    assert options.function
    for_models = ("model", "servers", "engine", "prompt", "protocol", "temperature", "max_tokens")
    if given := [name for name in for_models if getattr(options, name)]:
        raise AuditError("This judge runs no model, so it takes no ", Option(given[0]), ".")
    if options.request_arguments:
        raise AuditError(
            "This judge runs no model, so it takes no ", Option("request_arguments"), "."
        )
    model, settings = functions.identity(options.function)
    settings |= {"threshold": options.threshold, "labelled_only": options.labelled or None}
    settings[holdings.SETTING] = holds
    settings["thinking"] = False if options.thinking is False else None
    settings = {name: value for name, value in settings.items() if value is not None}
    return Judge("", model, None, settings)


def _model_judge(db: Database, model: str, options: JudgeOptions, in_process: bool) -> Judge:
    stored = stored_definition(db, options.name)
    if stored and "engine" in stored.settings:
        raise AuditError(f"{stored.name} is a Python function. Give it to `Audit.judge` again.")
    prompt = (options.prompt or (stored and stored.prompt) or prompts.JUDGE_PROMPT).strip()
    prompts.require(prompt, "problem")
    prompts.require(prompt, "solution", "steps")
    settings = options.in_place_of(PAPER_SETTINGS | (stored.settings if stored else {}))
    settings = overrides.recorded(settings, model, options.engine_arguments, in_process)
    extras: dict[str, object] = {"force_verdict": options.force_verdict}
    extras |= {"labelled_only": options.labelled, "protocol": options.protocol}
    if not stored:  # a stored judge fills only what it always did, and keeps its rubric
        uses_rubric = prompts.placeholders(prompt) & {*prompts.RUBRIC_NAMES}
        extras["rubric"] = uses_rubric and (db.setting("rubric") or TASKS_OWN)
        extras["fields"] = prompts.row_fields(prompt)
    settings |= {name: value for name, value in extras.items() if value}
    if options.protocol == "whole":
        settings.pop("protocol", None)
    return Judge("", model, prompt, settings)


def _free_name(db: Database, judge: Judge) -> str:
    stem = short_name(str(judge.model)) + ("-steps" if judge.settings.get("protocol") else "")
    taken = {one.name for one in judges.listed(db)}
    return next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)


def _continues(wanted: Judge, judge: Judge, options: JudgeOptions) -> bool:
    """They differ only in defaults of ours that have changed since the judge was begun."""
    settings = overrides.as_begun(wanted.settings, judge.settings, options.engine_arguments)
    if not (options.prompt or options.name) and short_id(judge.prompt) == FORMER_PROMPT:
        settings.pop("rubric", None)
        wanted = replace(wanted, prompt=judge.prompt)
    return judge.is_same_as(replace(wanted, settings=settings))


def _supersedes(primary: Judge, wanted: Judge) -> bool:
    """It is that judge with guidelines, and was adopted in its place."""
    own = {name: value for name, value in primary.settings.items() if name not in TRIAL_SETTINGS}
    is_extended = "guidelines" in primary.settings and str(primary.prompt).startswith(
        str(wanted.prompt)
    )
    return is_extended and (primary.model, own) == (wanted.model, wanted.settings)


def _without_holdings(judge: Judge) -> Judge:
    settings = {name: value for name, value in judge.settings.items() if name != holdings.SETTING}
    return replace(judge, settings=settings)


def _named_by_the_user(wanted: Judge, known: list[Judge], options: JudgeOptions) -> list[Judge]:
    """The stored judge with this code that may hold something else. Only a name can choose it."""
    code = _without_holdings(wanted)
    alike = [judge for judge in known if _without_holdings(judge).is_same_as(code)]
    if alike and not options.name:
        raise AuditError(
            f"The judge {alike[0].name!r} has this function's code, but its object, closure or"
            " arguments may have been others. If it is the same judge, give that as the ",
            Option("name"),
            ". If it is another, give a new ",
            Option("name"),
            ".",
        )
    if alike:
        options.say(
            f"Going on with {alike[0].name}, as named, though its function's object, closure or"
            " arguments cannot be shown to be the same."
        )
    return alike


def _note_rubric(db: Database, judge: Judge, options: JudgeOptions) -> None:
    in_force = db.setting("rubric") or TASKS_OWN
    is_ours = "rubric" in judge.settings or short_id(judge.prompt) == FORMER_PROMPT
    if is_ours and judge.settings.get("rubric") != in_force:
        options.say(
            f"{judge.name} keeps the prompt that it was begun with, which does not hold the rubric"
            " that people now label by. A judge under a new name gets that rubric."
        )


def define(
    db: Database, model: str, options: JudgeOptions, in_process: bool, holds: str | None = None
) -> Judge:
    """With the votes that this run asks for. Not saved: one that never votes leaves no trace.

    `holds` is the digest of what a judge that is a function holds.
    """
    if options.function:
        wanted = _function_judge(options, holds)
    else:
        wanted = _model_judge(db, model, options, in_process)
    wanted, model = replace(wanted, name=options.name or _free_name(db, wanted)), str(wanted.model)
    known = [judge for judge in judges.listed(db) if options.name in (None, judge.name)]
    same = [judge for judge in known if judge.is_same_as(wanted)]
    same += [judge for judge in known if _continues(wanted, judge, options)]
    if not options.name and (primary := judges.named(db, None)) and _supersedes(primary, wanted):
        same.insert(0, primary)
    if options.function and not same:
        same = _named_by_the_user(wanted, known, options)
    if options.name and known and not same:
        raise AuditError(
            f"The judge {options.name!r} was made with another model, function, prompt, settings"
            " or attention scaling, or imported. A changed judge is another judge: give it another"
            " ",
            Option("name"),
            ".",
        )
    judge = same[0] if same else wanted
    needs_one = options.function or judge.settings.get("protocol")
    votes = options.votes or judge.votes or (1 if needs_one else VOTES)
    if votes < judge.votes:
        raise AuditError(
            f"{judge.name} casts {judge.votes} votes. For fewer, give another ", Option("name"), "."
        )
    if options.rule and 0 < judge.votes < votes:
        raise AuditError(
            f"{judge.name} casts {judge.votes} votes. To add more, leave out ", Option("rule"), "."
        )
    if votes > 1 and judge.settings.get("temperature") == 0:
        raise AuditError("At temperature 0 every vote is the same. Use ", Option("votes", 1), ".")
    if not same and (alike := [one.name for one in known if one.model == model]):
        options.say(
            f"{judge.name} is a new judge: it differs from {alike[0]} in its"
            " prompt, rubric or settings."
        )
    _note_rubric(db, judge, options)
    overrides.note_scaling(judge.name, model, judge.settings, options.say)
    return replace(judge, votes=votes, rule=options.rule or judge.rule)
