"""Writing a file whole or not at all, and reading a small one."""

import glob
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import fsync
from pathlib import Path
from typing import BinaryIO

from cot_audit_store.errors import AuditError

WRITE_BITS = 0o222  # of a file's mode: its owner's, its group's and everyone else's
TAG_DIGITS = 8  # in a draft's name
BUFFER_BYTES = 2**20


def _is_read_only(path: Path) -> bool:
    return path.exists() and not path.stat().st_mode & WRITE_BITS


def make_read_only(path: Path) -> None:
    with suppress(OSError):  # a file system without permissions
        path.chmod(path.stat().st_mode & ~WRITE_BITS)


def _remove_drafts(target: Path) -> None:
    """Removes what writers of this file left behind when they were killed."""
    any_tag = "[0-9a-f]" * TAG_DIGITS
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{any_tag}.part"):
        with suppress(OSError):  # a colleague's, in a shared folder
            draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writes a hidden draft beside the file, and renames it once it is whole and on disk."""
    target = path.resolve()
    tag = uuid.uuid4().hex[:TAG_DIGITS]
    draft = target.with_name(f".{target.name}.{tag}.part")
    try:
        if _is_read_only(target):  # which a rename would ignore
            raise AuditError(f"Cannot write {path}: it is read-only. Choose another name.")
        _remove_drafts(target)
        with draft.open("xb", buffering=BUFFER_BYTES) as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            fsync(file.fileno())
        if not draft.exists():
            raise AuditError(f"Cannot write {path}: another command has begun to write it.")
        draft.replace(target)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise AuditError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise AuditError(f"{path} is not UTF-8. Save it as UTF-8.") from None
