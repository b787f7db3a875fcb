"""Writing a file whole or not at all, and reading a small one."""

import glob
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import fsync
from pathlib import Path
from typing import BinaryIO

from cot_audit_store.errors import AuditError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Writes a hidden draft beside the file, and renames it once it is whole and on disk."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        if target.exists() and not target.stat().st_mode & 0o222:  # which a rename would ignore
            raise AuditError(f"Cannot write {path}: it is read-only. Choose another name.")
        for left in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
            with suppress(OSError):  # a colleague's, in a shared folder
                left.unlink()  # from a writer that was killed
        with draft.open("xb", buffering=2**20) as file:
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
