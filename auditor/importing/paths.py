"""What the name of a file or a model says: which run it belongs to, and at which checkpoint."""

import re
from pathlib import Path

_CHECKPOINT = re.compile(
    r"(?:^|[-_./@])(?:global[-_]?step|checkpoint|ckpt|step)[-_=]?(\d{1,12})(?![^-_./])",
    re.IGNORECASE,
)
# Not `rank`: lora_rank8 and lora_rank16 are two models.
_SHARD = re.compile(
    r"(?:^|[-_.])(?:(?:rs|seed|shard|part|chunk|worker)[-_=]?\d+(?:[-_]of[-_]\d+)?"
    r"|\d+[-_]of[-_]\d+)(?![^-_.])",
    re.IGNORECASE,
)


def split_checkpoint(name: str) -> tuple[str, int | None]:
    """`grpo/global_step_20` is `grpo` at 20. Of several steps the last counts."""
    found = [*_CHECKPOINT.finditer(name)]
    if not found:
        return name, None
    return (name[: found[-1].start()] + name[found[-1].end() :]).lstrip("-_.@"), int(found[-1][1])


def without_shard(file: Path) -> Path:
    """The path that one run's seeds and shards share."""
    folder = file.parent.parent if _SHARD.fullmatch(file.parent.name) else file.parent
    return folder / _SHARD.sub("", file.stem).strip("-_.")


def without_checkpoint(origin: Path, stem: str) -> tuple[Path, int | None]:
    """The step may be a whole folder's name, or a part of the file's."""
    if (checkpoint := split_checkpoint(stem)[1]) is not None:
        name, own = split_checkpoint(origin.name)
        return (origin.parent / name if own == checkpoint else origin), checkpoint
    for index, part in reversed(list(enumerate(origin.parts))):
        if found := _CHECKPOINT.fullmatch(part):
            return Path(*origin.parts[:index], *origin.parts[index + 1 :]), int(found[1])
    return origin, None
