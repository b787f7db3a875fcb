"""Zip files: an Inspect log, a workbook, or one packed table."""

import json
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

from auditor.importing.files.input_file import InputFile, Record, unreadable
from auditor.importing.files.json_text import with_log
from auditor.rowformat import limits
from cot_audit_store.errors import AuditError

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile  # new Inspect logs use zstd

INSPECT_HEADERS = ("header.json", "_journal/start.json")  # an unfinished log has only the second
WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")


def read_archive(
    file: InputFile, read_member: Callable[[InputFile, IO[bytes], str], Iterator[Record]]
) -> Iterator[Record]:
    try:
        with zipfile.ZipFile(file.path) as archive:
            sizes = {
                member.filename: member.file_size
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX")
            }
            file.check_unpacked(sum(sizes.values()))
            if any(name in sizes for name in INSPECT_HEADERS):
                yield from _inspect_samples(file, archive, sizes)
            elif any(name in sizes for name in WORKBOOK_PARTS):
                from auditor.importing.files.workbook import read_workbook

                file.check_document(sum(sizes.values()))
                yield from read_workbook(file)
            elif len(sizes) == 1:
                with archive.open(name := next(iter(sizes))) as member:
                    yield from read_member(file, member, name)
            else:
                raise AuditError(f"{file.title} is an archive. Unpack it, and import the folder.")
    except AuditError:
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise unreadable(file.title, error) from None


def _inspect_samples(file: InputFile, archive: Any, sizes: dict[str, int]) -> Iterator[Record]:
    def load(name: str) -> Any:
        if sizes[name] > limits.LARGEST_ROW:
            raise file.error(name, f"the entry {limits.TOO_LARGE}")
        file.on_bytes(archive.getinfo(name).compress_size)
        return json.loads(archive.read(name))

    log = load(next(name for name in INSPECT_HEADERS if name in sizes))
    samples = [name for name in sizes if name.startswith("samples/")]
    for name in samples:
        yield name, with_log(load(name), log)
    if not samples:
        yield "header.json", with_log({}, log)
