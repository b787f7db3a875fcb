"""Judging with no network: requests out in the OpenAI batch format, and results back in."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor.formats.files import replacing
from auditor.judging.agenda import Agenda, Task, copy_of
from auditor.judging.casting import Cast, JudgingSummary, kind_of, prepared, save_votes, sole_writer
from auditor.judging.definition import JudgeOptions
from auditor.snapshot import Snapshots
from judge.engines.base import Request, RequestFailed
from judge.engines.openai_format import (
    endpoint,
    error_message,
    is_about_length,
    read_reply,
    request_body,
)
from store import judges, rollouts
from store.database import Database
from store.digests import short_id
from store.errors import AuditError
from store.records import Judge

SAVED_TOGETHER = 200


def distinct_requests(agenda: Agenda, one_round: bool = False) -> Iterator[tuple[Task, Request]]:
    """One for each piece of work that no identical CoT has done or will do."""
    seen = set()
    for task in agenda.all_tasks(one_round):
        if agenda.twins_of(task.digest):
            if task.key in seen or agenda.finished_twin(task):
                continue
            seen.add(task.key)
        if request := task.ballot.next_request(task.vote):
            yield task, request


def _fingerprint(judge: Judge) -> str:
    return short_id(
        judge.name, judge.model, judge.prompt, json.dumps(judge.settings, sort_keys=True)
    )


def _custom_id(task: Task) -> str:
    """Names the text and the step too, so that a stale or foreign result fits no slot."""
    extra = task.vote.extra if task.vote else {}
    step = short_id(task.digest, extra.get("draws", 0))[-8:]
    return f"{_fingerprint(task.ballot.judge)}:{step}:{task.ballot.slot}:{task.rollout_id}"


async def write_requests(
    db: Database, snapshots: Snapshots, folder: Path, shards: int, options: JudgeOptions
) -> tuple[int, list[Path]]:
    """Returns the number of requests and the files. A CoT's votes share a file."""
    if any(folder.glob("requests-*.jsonl")):
        raise AuditError(f"{folder} already has requests. Choose another folder for each round.")
    async with prepared(db, snapshots, options) as (_, agenda):
        copies = [
            (task, vote)
            for task in agenda.all_tasks(one_round=True)
            if (vote := agenda.finished_twin(task))
        ]
        save_votes(agenda, copies)
        written, shard, last, files = 0, -1, None, {}
        with ExitStack() as stack:
            for task, request in distinct_requests(agenda, one_round=True):
                shard, last = (shard + (task.rollout != last)) % shards, task.rollout
                path = folder / f"requests-{shard:04d}.jsonl"
                if path not in files:
                    with suppress(OSError):  # opening the file names the cause
                        folder.mkdir(parents=True, exist_ok=True)
                    files[path] = stack.enter_context(replacing(path))
                line = {
                    "custom_id": _custom_id(task),
                    "method": "POST",
                    "url": f"/v1{endpoint(request)}",
                }
                body = request_body(str(agenda.judge.model), request)
                files[path].write(json.dumps(line | {"body": body}).encode() + b"\n")
                written += 1
        if written:
            judges.save(db, agenda.judge)
            db.set(f"redraws of {agenda.judge.name}", options.get("redraws"))
        return written, list(files)


def _results(paths: list[Path]) -> Iterator[tuple[str, dict[str, Any]]]:
    for path in paths:
        try:
            with path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if line.strip():
                        yield f"{path}, line {number}", _result(line, f"{path}, line {number}")
        except OSError as error:
            raise AuditError(f"Cannot read {path}: {error.strerror}.") from error


def _result(line: bytes, place: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except ValueError:
        raise AuditError(f"{place}: not valid JSON.") from None
    if not isinstance(row, dict) or not {"response", "error"} & row.keys():
        raise AuditError(
            f"{place}: field 'response' is missing. Give the results, not the requests."
        )
    if str(row.get("custom_id")).count(":") < 3:
        raise AuditError(f"{place}: field 'custom_id' is not one that --write-batch wrote.")
    return row


def _vote_from(task: Task, row: dict[str, Any]) -> Cast:
    response = row["response"] if isinstance(row.get("response"), dict) else {}
    if not row.get("error") and response.get("status_code", 200) == 200:
        return task, task.ballot.after(task.vote, read_reply(response.get("body")))
    message = error_message(row.get("error") or response.get("body"))
    if is_about_length(message):
        return task, task.ballot.too_long(task.vote)
    raise RequestFailed(message[:300])


def _judge_of(db: Database, paths: list[Path]) -> Judge:
    """Reads every line, so that a bad one is met before anything is stored."""
    known, found = {_fingerprint(judge): judge for judge in judges.listed(db)}, None
    for place, row in _results(paths):
        judge = known.get(row["custom_id"].partition(":")[0])
        if judge is None or (found and judge != found):
            whose = "another judge's than the lines above" if judge else "not from this audit"
            raise AuditError(f"{place}: field 'custom_id' is {whose}.")
        rollouts.number_of(db, row["custom_id"].split(":", 3)[3])
        found = judge
    if found is None:
        raise AuditError("The files hold no results.")
    return found


def read_results(db: Database, snapshots: Snapshots, paths: list[Path]) -> JudgingSummary:
    """Results that are already stored are passed over. Failed rows are asked for again."""
    judge = _judge_of(db, paths)
    summary, outcomes = JudgingSummary(judge.name, 0, 0, {}, []), Counter[str]()
    with sole_writer(db, judge):
        agenda = Agenda(db, snapshots, judge, {"redraws": db.setting(f"redraws of {judge.name}")})
        cast: dict[tuple[int, int], Cast] = {}
        for place, row in _results(paths):
            number = rollouts.number_of(db, row["custom_id"].split(":", 3)[3])
            for task in agenda.tasks_for([number]):
                if _custom_id(task) != row["custom_id"] or (number, task.ballot.slot) in cast:
                    continue
                try:
                    _, vote = cast[number, task.ballot.slot] = _vote_from(task, row)
                except RequestFailed as failure:
                    summary.failures.append(f"{place}: {failure}")
                    continue
                summary.votes += 1
                summary.tokens += (vote.tokens or 0) - ((task.vote and task.vote.tokens) or 0)
                outcomes[kind_of(vote)] += 1
                for twin in agenda.tasks_for(agenda.correct_twins(task)):
                    if twin.ballot.slot == task.ballot.slot:
                        cast[twin.rollout, vote.slot] = (twin, copy_of(vote, judge))
            if len(cast) >= SAVED_TOGETHER:
                save_votes(agenda, list(cast.values()))
                cast = {}
        save_votes(agenda, list(cast.values()))
    return replace(summary, outcomes=dict(outcomes))
