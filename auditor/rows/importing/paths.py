"""What the name of a file or a model says: which run it belongs to, and at which checkpoint."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from auditor.rows.importing.files.input_file import PACKED_SUFFIXES, stem_of

_CHECKPOINT = re.compile(
    r"(?:^|[-_./@])(?:global[-_]?step|checkpoint|ckpt|step)[-_=]?(\d{1,12})(?![^-_./]|\.\d)",
    re.IGNORECASE,
)
# Not `rank`: lora_rank8 and lora_rank16 are two models.
_SHARD = re.compile(
    r"(?:^|[-_.])(?:(?:rs|seed|shard|part|chunk|worker)[-_=]?\d+(?:[-_]of[-_]\d+)?"
    r"|\d+[-_]of[-_]\d+)(?![^-_.]|\.\d)",
    re.IGNORECASE,
)
EVAL_FOLDER = re.compile(r"(.+)[-_]eval(?:uation)?s?", re.IGNORECASE)
_BENCHMARK = re.compile(
    r"(?:task|aime|amc|math|gsm|gpqa|mmlu|minerva|olympiad\w*|omni|hmmt|bbh|arc|human_?eval|mbpp|lcb"
    r"|livecodebench|code)(?![a-z]{2})",
    re.IGNORECASE,
)
_SAYS_NO_MODEL = re.compile(
    r"(?:[-_\d]|eval|model|all|test|gen|out|(?:result|prediction|output|generation|sample|response"
    r"|completion|rollout)s?)*",
    re.IGNORECASE,
)
_PROBLEM_NUMBER = re.compile(
    r"(?:problem|question|task|item|doc|idx|[pq])?[-_]?\d+(?:[-_](?:sample|try)?[-_]?\d+)?",
    re.IGNORECASE,
)
FEWEST_FILES = 3  # with a problem each and names that say nothing, to be taken for one run


def split_checkpoint(name: str) -> tuple[str, int | None]:
    """Splits `grpo/global_step_20` into `grpo` and 20. Of several steps the last counts."""
    steps = list(_CHECKPOINT.finditer(name))
    if not steps:
        return name, None
    last = steps[-1]
    rest = name[: last.start()] + name[last.end() :]
    return rest.lstrip("-_.@"), int(last[1])


def without_shard(file: Path) -> Path:
    """Returns the path that one run's seeds and shards share."""
    folder = file.parent.parent if _SHARD.fullmatch(file.parent.name) else file.parent
    return folder / _SHARD.sub("", stem_of(file)).strip("-_.")


def without_packing(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if f"{dot}{suffix}".lower() in PACKED_SUFFIXES else name


@lru_cache(maxsize=20_000)
def _numbers_in(name: str) -> tuple[list[str], list[str], str]:
    """Returns the seeds and shards in a file's name, all its numbers, and the rest of it."""
    path = Path(name)
    bare = str(path.with_name(stem_of(path)))
    seeds = _SHARD.findall(path.parent.name) + _SHARD.findall(stem_of(path))
    return (
        [seed.lstrip("-_.") for seed in seeds],
        re.findall(r"\d+", bare),
        re.sub(r"\d+", "", bare),
    )


def are_other_draws(name: str, other: str, *, together: bool) -> bool:
    """Says whether two files' names show different draws, even if those came out equal.

    Seeds and shards always do. Other numbers do if the files are imported `together`, as
    `try_1.json` and `try_2.json`. Alone, a new number may be a new date or version of one file.
    """
    seeds, numbers, rest = _numbers_in(name)
    other_seeds, other_numbers, other_rest = _numbers_in(other)
    if seeds and other_seeds and seeds != other_seeds:
        return True
    return together and rest == other_rest and numbers != other_numbers


def above_eval_folder(origin: Path, *, is_folder: bool) -> tuple[Path, str] | None:
    """Returns the model's folder and the benchmark, in `model/aime_eval/results.jsonl`.

    In `runs/qwen_eval/` the first word is the model, so it has to be a benchmark's name.
    """
    folder = origin if is_folder else origin.parent
    named = EVAL_FOLDER.fullmatch(folder.name)
    if not (named and _BENCHMARK.match(named[1])):
        return None
    may_be_model = not (is_folder or _SAYS_NO_MODEL.fullmatch(origin.name.replace(named[1], "")))
    return None if may_be_model else (folder.parent, named[1])


def shared_by_problems(problems: Mapping[Path, str]) -> dict[Path, Path]:
    """Finds the files that hold one problem each and are parts of one run.

    `problems` has each such file's origin and problem. The result gives the origin of their run.
    """
    shared: dict[Path, Path] = {}
    by_stem = defaultdict[Path, list[Path]](list)
    by_folder = defaultdict[Path, list[Path]](list)
    for path in problems:
        if _PROBLEM_NUMBER.fullmatch(path.name):
            shared[path] = path.parent
        elif _PROBLEM_NUMBER.fullmatch(path.parent.name):
            name = "" if _SAYS_NO_MODEL.fullmatch(path.name) else path.name
            shared[path] = path.parent.parent / name
        elif split_checkpoint(path.name)[1] is None:
            by_stem[path.parent / re.sub(r"[-_]\d+$", "", path.name)].append(path)
            by_folder[path.parent].append(path)
    for groups, fewest in ((by_stem, 2), (by_folder, FEWEST_FILES)):
        for origin, group in groups.items():
            paths = [path for path in group if path not in shared]
            all_differ = len({problems[path] for path in paths}) == len(paths)
            if all_differ and len(paths) >= fewest:
                shared |= dict.fromkeys(paths, origin)
    return shared


def without_checkpoint(origin: Path, stem: str) -> tuple[Path, int | None]:
    """Takes a checkpoint out of a path. It may be a part of the file's name, or a whole folder."""
    _, checkpoint = split_checkpoint(stem)
    if checkpoint is not None:
        name, in_origin = split_checkpoint(origin.name)
        if in_origin == checkpoint:
            origin = origin.parent / name
        return origin, checkpoint
    for index, part in reversed(list(enumerate(origin.parts))):
        step = _CHECKPOINT.fullmatch(part)
        if step:
            return Path(*origin.parts[:index], *origin.parts[index + 1 :]), int(step[1])
    return origin, None
