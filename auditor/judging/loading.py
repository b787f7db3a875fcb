"""Taking a saved judge into an audit."""

from dataclasses import replace
from pathlib import Path

from auditor.judging.judge_file import read_judge
from auditor.judging.options import JudgeOptions
from cot_audit_judge.engines.overrides import model_arguments
from cot_audit_judge.methods import chosen_by
from cot_audit_store import labels
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge

DECIDED_BY_THE_FILE = (
    "function",
    "prompt",
    "protocol",
    "temperature",
    "top_p",
    "max_tokens",
    "thinking",
    "force_verdict",
)


def _conflicts(options: JudgeOptions) -> list[Option]:
    """Returns the options that would make the loaded judge send other requests."""
    conflicts = [Option(name) for name in DECIDED_BY_THE_FILE if getattr(options, name) is not None]
    if options.request_arguments:
        conflicts.append(Option("request_arguments"))
    if options.engine in chosen_by("engine"):
        conflicts.append(Option("engine", options.engine))
    for name, value in model_arguments(options.engine_arguments).items():
        conflicts.append(Option("engine_arguments", {name: value}))
    return conflicts


def load(db: Database, options: JudgeOptions) -> tuple[Judge, JudgeOptions]:
    """Returns the saved judge, and the options with its name unless they give another."""
    assert options.load
    conflicts = _conflicts(options)
    if conflicts:
        raise AuditError(
            "A loaded judge keeps its own prompt and settings. Leave out ",
            conflicts[0],
            f", or edit {options.load}.",
        )
    judge, rubric = read_judge(Path(options.load), options.key)
    if rubric and rubric.version not in labels.rubrics(db):
        with db.write():  # for the judge alone: the rubric that people label by stays
            labels.save_rubric(db, rubric.version, rubric.text)
    return judge, replace(options, name=options.name or judge.name)
