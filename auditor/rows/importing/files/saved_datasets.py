"""The folders that Hugging Face's `save_to_disk` writes.

A `Dataset` is a folder with Arrow files and `state.json`. A `DatasetDict` has one for each split.
"""

import json
from pathlib import Path

from auditor.rows.format.columns import dig
from auditor.rows.importing.files.input_file import unreadable


def is_dataset(folder: Path) -> bool:
    return (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()


def is_dataset_dict(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file()


def data_files(folder: Path) -> list[Path] | None:
    """Lists the files with the rows, if `save_to_disk` wrote the folder.

    It may also hold caches and the shards of an earlier save, which repeat those rows.
    """
    if is_dataset(folder):
        return _shards(folder)
    if is_dataset_dict(folder):
        splits = _listed_in(folder / "dataset_dict.json", "splits")
        return [shard for split in splits for shard in _shards(folder / split)]
    return None


def _shards(dataset: Path) -> list[Path]:
    return [dataset / name for name in _listed_in(dataset / "state.json", "_data_files.filename")]


def _listed_in(path: Path, field: str) -> list[str]:
    try:
        names = dig(json.loads(path.read_bytes()), field)
        return [Path(name).name for name in names]
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise unreadable(path, error) from None
