"""A judge as a TOML file that people can read, and that takes it to another audit."""

import json
import re
from pathlib import Path
from typing import Any

from auditor.files import replacing
from auditor.judging.options import MOST_VOTES
from auditor.judging.toml_files import read_toml
from cot_audit_judge import prompts
from cot_audit_judge.engines import request_fields
from cot_audit_judge.engines.overrides import MODEL_ARGUMENTS
from cot_audit_judge.methods import chosen_by, method_of
from cot_audit_judge.rubrics import TASKS_OWN, Rubric
from cot_audit_judge.tasks import TASKS
from cot_audit_store import labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge

FORMAT_KEY = "cot_audit_judge"
FORMAT = 1
HEADING = "# A judge of cot-audit. To use it in an audit, run `cot-audit judge --load FILE`."
# These tie a judge to other judges or to the labels of its own audit, and change no request.
LOCAL_SETTINGS = ("labelled_only", "improves", "lessons", "repeats")

_NUMBER = (int, float)
_ENTRIES: dict[str, type | tuple[type, ...]] = {
    FORMAT_KEY: int,
    "name": str,
    "model": str,
    "votes": int,
    "prompt": str,
    "rubric": str,
    "settings": dict,
    "json_settings": dict,
    "built_in_rubrics": dict,
}
_SETTINGS: dict[str, type | tuple[type, ...]] = {
    "temperature": _NUMBER,
    "top_p": _NUMBER,
    "max_tokens": int,
    "thinking": bool,
    "force_verdict": bool,
    "protocol": str,
    request_fields.SETTING: dict,
    **dict.fromkeys(MODEL_ARGUMENTS, object),
    "guidelines": list,
    "taught_by": list,
    "could_have_taught": list,
}
_NEEDED_ENTRIES = (FORMAT_KEY, "name", "model", "votes", "prompt", "settings")
_NEEDED_SETTINGS = ("temperature", "top_p", "max_tokens", "thinking")
_NEEDS_ESCAPES = re.compile(r"'''|[\x00-\x08\x0b-\x1f\x7f]")


# Writing


def _value(value: object) -> str:
    """JSON's texts, numbers, flags and lists are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _long_text(text: str) -> str:
    """Writes the text as it is, between three quotes, wherever TOML allows that."""
    if _NEEDS_ESCAPES.search(text):
        return _value(text)
    return f"'''\n{text}\n'''"


def _table(name: str, entries: dict[str, str]) -> list[str]:
    if not entries:
        return []
    return ["", f"[{name}]", *(f"{key} = {value}" for key, value in entries.items())]


def _as_text(db: Database, judge: Judge) -> str:
    lines = [
        HEADING,
        f"{FORMAT_KEY} = {FORMAT}",
        f"name = {_value(judge.name)}",
        f"model = {_value(judge.model)}",
        f"votes = {judge.votes or method_of(judge).votes}",
        "",
        f"prompt = {_long_text(str(judge.prompt))}",
    ]
    version = judge.settings.get("rubric")
    if version == TASKS_OWN:
        tasks = sorted(set(rollouts.tasks(db).values()))
        built_in = {task: _long_text(TASKS[task].rubric.strip()) for task in tasks}
        lines += _table("built_in_rubrics", built_in)
    elif version:
        lines += ["", f"rubric = {_long_text(labels.rubrics(db)[version])}"]

    plain = {}
    as_json = {}  # TOML has no null, which a request field may hold
    for name in _SETTINGS:
        if name not in judge.settings:
            continue
        value = judge.settings[name]
        if isinstance(value, dict | None):
            as_json[name] = _long_text(json.dumps(value, indent=2, ensure_ascii=False))
        else:
            plain[name] = _value(value)
    lines += _table("settings", plain)
    lines += _table("json_settings", as_json)
    return "\n".join(lines) + "\n"


def _is_another_kind_of_file(path: Path) -> bool:
    try:
        return path.exists() and path.stat().st_size > 0 and FORMAT_KEY not in read_toml(path)
    except AuditError:
        return True


def write_judge(db: Database, judge: Judge, path: Path) -> None:
    if not judge.prompt:
        raise AuditError(
            f"{judge.name} has no prompt to save. {method_of(judge).description} Only a judge that"
            " asks a model can be saved."
        )
    if _is_another_kind_of_file(path):
        raise AuditError(
            f"{path} exists, and is no saved judge. Give ", Option("save"), " another."
        )
    with replacing(path) as file:
        file.write(_as_text(db, judge).encode())


# Reading


def _check(given: dict[str, Any], types: dict[str, Any], needed: tuple[str, ...]) -> None:
    for name in needed:
        if name not in given:
            raise AuditError(f"It has no `{name}`.")
    for name, value in given.items():
        if name not in types:
            raise AuditError(f"It has {name!r:.80} where it may have only {', '.join(types)}.")
        is_misplaced_flag = isinstance(value, bool) and types[name] is not bool
        if is_misplaced_flag or not isinstance(value, types[name]):
            raise AuditError(f"Its `{name}` cannot be {value!r:.80}.")


def _settings(entries: dict[str, Any]) -> dict[str, Any]:
    try:
        # The way through JSON refuses TOML's dates, and numbers that are not finite.
        settings: dict[str, Any] = json.loads(json.dumps(entries["settings"], allow_nan=False))
        for name, text in entries.get("json_settings", {}).items():
            settings[name] = json.loads(text)
    except (TypeError, ValueError) as error:
        raise AuditError(f"One of its settings is not valid JSON: {error}.") from None
    _check(settings, _SETTINGS, _NEEDED_SETTINGS)
    if settings.get("protocol") not in (None, *chosen_by("protocol")):
        raise AuditError(f"There is no protocol {settings['protocol']!r:.80}.")
    for name in ("taught_by", "could_have_taught"):
        if not all(isinstance(key, int) for key in settings.get(name, [])):
            raise AuditError(f"Its `{name}` may list only whole numbers.")
    return settings


def _check_built_in_rubrics(texts: dict[str, Any]) -> None:
    for task, text in texts.items():
        if task not in TASKS or str(text).strip() != TASKS[task].rubric.strip():
            raise AuditError(
                f"Its rubric for {task!r:.80} is not the one built into this version. To use that"
                " text, delete the line [built_in_rubrics], and call the entry `rubric`."
            )


def _judge_of(entries: dict[str, Any], key: str | None) -> tuple[Judge, Rubric | None]:
    if entries.get(FORMAT_KEY) != FORMAT:
        raise AuditError(
            f"It lacks the line `{FORMAT_KEY} = {FORMAT}`, or a later version wrote it."
        )
    _check(entries, _ENTRIES, _NEEDED_ENTRIES)
    for name in ("name", "model", "prompt", "rubric"):
        if name in entries and not entries[name].strip():
            raise AuditError(f"Its `{name}` is empty.")
    if not 1 <= entries["votes"] <= MOST_VOTES:
        raise AuditError(f"Its `votes` must be from 1 to {MOST_VOTES}.")
    _check_built_in_rubrics(entries.get("built_in_rubrics", {}))
    settings = _settings(entries)
    request_fields.checked(settings.get(request_fields.SETTING, {}), key)

    prompt = entries["prompt"].strip()
    rubric = Rubric.of(entries["rubric"]) if "rubric" in entries else None
    settings |= prompts.settings_for(prompt, rubric.version if rubric else TASKS_OWN)
    return Judge(entries["name"], entries["model"], prompt, settings, entries["votes"]), rubric


def read_judge(path: Path, key: str | None) -> tuple[Judge, Rubric | None]:
    """Returns the judge, and its rubric unless that is built in. No field may hold the `key`."""
    entries = read_toml(path)
    try:
        return _judge_of(entries, key)
    except AuditError as error:
        raise AuditError(f"Cannot load a judge from {path}. ", *error.parts) from None
