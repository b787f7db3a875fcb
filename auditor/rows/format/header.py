"""What an export says of the whole audit, on its first row: written, read, and taken in."""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from auditor.rows.format import fields as kinds
from auditor.rows.format import format_2
from auditor.rows.format.exported import HEADER
from auditor.rows.format.fields import Fields
from auditor.text.aliases import IN_AN_EXPORT, without_home_folder
from cot_audit_store import claims, judges, labels
from cot_audit_store.database import FORMAT_VERSION, Database
from cot_audit_store.errors import AuditError
from cot_audit_store.imports import Import
from cot_audit_store.records import Claim, Curve, Judge

MOST_VOTES = 1000
_JUDGE = dict.fromkeys(("name", "model", "prompt", "settings"), "text")
_JUDGE |= {"votes": "integer", "simulated": "flag", "threshold": "real", "rule": "text"}
_CURVE = {"run": "text", "benchmark": "text", "checkpoint": "integer"}
_CLAIM: dict[str, Any] = dict.fromkeys(("run", "beaten_run", "benchmark", "at"), "text")
_CLAIM |= dict.fromkeys(("checkpoint", "beaten_checkpoint", "k"), "integer")
_CLAIM |= {"first_curves": [_CURVE]}
COLUMNS = {
    "judges": [_JUDGE],
    "primary_judge": "text",
    "rubrics": [{"version": "text", "text": "text"}],
    "rubric": "text",
    "removed_judges": [_JUDGE | {"former_name": "text"}],
    "format": "integer",
    "curves": [_CURVE],
    "claims": [_CLAIM],
}


@dataclass(frozen=True, slots=True)
class Header:
    judges: list[Judge] = field(default_factory=list)  # the removed ones too
    primary_judge: str | None = None
    rubrics: dict[str, str] = field(default_factory=dict)
    rubric: str | None = None  # the version in force, unless that is the default
    format: int = FORMAT_VERSION
    curves: list[Curve] = field(default_factory=list)  # their order decides the baseline
    claims: list[Claim] = field(default_factory=list)
    overstated_votes: frozenset[str] = frozenset()  # the judges whose `votes` may be too high

    @classmethod
    def of(cls, db: Database, curves: list[Curve], made: list[Claim]) -> Self:
        primary = judges.named(db, None)
        return cls(
            judges=judges.listed(db) + judges.removed(db),
            primary_judge=primary.name if primary else None,
            rubrics=labels.rubrics(db),
            rubric=db.setting("rubric"),
            curves=curves,
            claims=made,
        )


def _write_judge(judge: Judge) -> dict[str, Any]:
    written = {name: getattr(judge, name) for name in _JUDGE}
    written["settings"] = json.dumps(judge.settings)
    if judge.former_name:
        written["former_name"] = judge.former_name
    return written


def _write_claim(claim: Claim) -> dict[str, Any]:
    return claim._asdict() | {"first_curves": [curve._asdict() for curve in claim.first_curves]}


def write_header(header: Header) -> dict[str, Any]:
    present = [judge for judge in header.judges if judge.role != "removed"]
    removed = [judge for judge in header.judges if judge.role == "removed"]
    return {
        "judges": [_write_judge(judge) for judge in present],
        "primary_judge": header.primary_judge,
        "rubrics": [{"version": version, "text": text} for version, text in header.rubrics.items()],
        "rubric": header.rubric,
        "removed_judges": [_write_judge(judge) for judge in removed],
        "format": header.format,
        "curves": [curve._asdict() for curve in header.curves],
        "claims": [_write_claim(claim) for claim in header.claims],
    }


def _read_judge(values: Fields) -> Judge:
    return Judge(
        values.required("name", kinds.name),
        values.optional("model", kinds.text),
        values.optional("prompt", kinds.text),
        values.optional("settings", lambda text: kinds.mapping(json.loads(kinds.text(text)))) or {},
        min(values.optional("votes", kinds.whole) or 0, MOST_VOTES),
        bool(values.optional("simulated", kinds.flag)),
        values.optional("threshold", lambda value: float(kinds.scalar(value))),
        rule=values.optional("rule", kinds.word_among(["majority"])),
    )


def _read_curve(values: Fields) -> Curve:
    return Curve(
        values.required("run", kinds.name),
        values.optional("benchmark", kinds.name),
        values.optional("checkpoint", kinds.whole),
    )


def _read_claim(values: Fields) -> Claim:
    k = values.required("k", kinds.whole)
    if k < 1:
        raise values.error("k", "must be 1 or more")
    return Claim(
        run=values.required("run", kinds.name),
        checkpoint=values.optional("checkpoint", kinds.whole),
        beaten_run=values.required("beaten_run", kinds.name),
        beaten_checkpoint=values.optional("beaten_checkpoint", kinds.whole),
        benchmark=values.optional("benchmark", kinds.name),
        k=k,
        at=values.required("at", kinds.moment),
        first_curves=tuple(_read_curve(curve) for curve in values.objects("first_curves")),
    )


def read_header(value: Any) -> Header:
    values = Fields(value, HEADER)
    listed = [_read_judge(judge) for judge in values.objects("judges")]
    for judge in values.objects("removed_judges"):
        former_name = judge.required("former_name", kinds.name)
        listed.append(replace(_read_judge(judge), role="removed", former_name=former_name))
    rubrics = {
        rubric.required("version", kinds.name): rubric.required("text", kinds.text)
        for rubric in values.objects("rubrics")
    }
    rubric = values.optional("rubric", kinds.name)
    if rubric is not None and rubric not in rubrics:
        raise values.error("rubric", "is not among the rubrics")
    primary_judge = values.optional("primary_judge", kinds.name)
    curves = [_read_curve(curve) for curve in values.objects("curves")]
    version = values.optional("format", kinds.whole) or format_2.VERSION
    made = [_read_claim(claim) for claim in values.objects("claims")]
    header = Header(listed, primary_judge, rubrics, rubric, version, curves, made)
    if version <= format_2.VERSION:
        return format_2.upgraded(header)
    return header


def _is_same_judge(known: Judge, given: Judge) -> bool:
    """Compares two judges, of which an anonymized one has an alias for the home folder."""
    has_alias = any(IN_AN_EXPORT.format("") in str(judge.model) for judge in (known, given))
    if has_alias and without_home_folder(known.model) == without_home_folder(given.model):
        given = replace(given, model=known.model)
    return known.is_same_as(given)


def take_in(job: Import, header: Header, place: str) -> None:
    """Adds an export's judges, rubrics and claims. The audit keeps its own defaults."""
    db = job.db
    has_judge = any(judge.role == "voter" for judge in job.judges.values())
    if header.primary_judge and not has_judge:
        job.settings["primary_judge"] = header.primary_judge
    if header.rubric and db.setting("rubric") is None and not labels.annotators(db):
        job.settings.setdefault("rubric", header.rubric)
    for version, text in header.rubrics.items():
        job.on_publish.append(partial(labels.save_rubric, version=version, text=text))
    for claim in header.claims:
        job.on_publish.append(partial(claims.add, claim=claim))
    _take_in_judges(job, header, place)


def _take_in_judges(job: Import, header: Header, place: str) -> None:
    for judge in header.judges:
        known = job.judges.get(judge.name)
        if known and known.model and judge.model and not _is_same_judge(known, judge):
            raise AuditError(
                f"{place}: field '{HEADER}' defines the judge {judge.name!r} otherwise"
                " than this audit does. Rename one of them."
            )
        if known is None and judge.name in header.overstated_votes:
            job.on_publish.append(partial(judges.lower_to_usual_votes, name=judge.name))
        job.define_judge(judge)
