"""Writing a report into a folder that may also hold a person's own work.

The manifest lists each file's digest. Only a file that still has it is replaced or removed.
"""

import json
import platform
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.files import replacing
from auditor.report.anonymous import aliases_of, anonymous, names_in_doubt
from auditor.report.blocks import Table
from auditor.report.build import Report, blocks_of, views
from auditor.report.section import Place, Source
from auditor.report.selection import ReportOptions
from auditor.report.write import latex
from auditor.report.write.charts import draw_charts
from auditor.report.write.page import page
from auditor.rows.format.csv_writer import write_csv
from auditor.text.controls import visible
from auditor.text.wording import listing
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import timestamp

MANIFEST = "manifest.json"
STAGE = ".report.part"
PACKAGES = ("cot-audit", "numpy", "scipy", "matplotlib")


def _csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    columns = dict.fromkeys(name for row in rows for name in row)
    file = BytesIO()
    write_csv(rows, list(columns), file)
    return file.getvalue()


def paper_tables(report: Report) -> dict[str, list[Table]]:
    """The tables of each LaTeX file. Views that have the same name share a file."""
    files: dict[str, list[Table]] = {}
    for view in views(Place.PAPER):
        for block in blocks_of(view, report):
            if isinstance(block, Table):
                files.setdefault(view.name, []).append(block)
    return files


def contents(report: Report, columns: int = 2) -> dict[str, bytes]:
    charts = draw_charts(report, columns)
    texts = {"methods.tex": latex.escaped(report["methods"]) + "\n"}
    for name, tables in paper_tables(report).items():
        texts[f"tables/{name}.tex"] = latex.tables_source(tables)
    figures = [(f"figures/{chart.name}.pdf", chart.caption, chart.inches) for chart in charts]
    texts["report.tex"] = latex.document(report["warnings"], list(texts), figures)
    captions = (f"{chart.name}: {visible(chart.caption)}\n" for chart in charts)
    texts["captions.txt"] = "\n".join(captions)
    texts["methods.txt"] = visible(report["methods"]) + "\n"
    texts["report.json"] = json.dumps(report, indent=1, allow_nan=False) + "\n"
    texts["report.html"] = page(report, charts).lstrip()

    files = {name: text.encode() for name, text in texts.items()}
    for chart in charts:
        forms = chart.images | {"csv": _csv(chart.data)}
        files |= {f"figures/{chart.name}.{suffix}": data for suffix, data in forms.items()}
    return files


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()


def _untouched(folder: Path) -> dict[str, str]:
    """The files of an earlier report that nobody has edited, with their digests."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        listed = [*manifest["files"].items(), *manifest.get("replacing", {}).items()]
        ours = "cot-audit" in manifest["versions"]
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError):
        ours = False
    if not ours:
        raise AuditError(f"{folder / MANIFEST} is not a report's. Choose another folder.")
    return {
        name: digest
        for name, digest in listed
        if not (Path(name).is_absolute() or ".." in Path(name).parts)
        and (folder / name).is_file()
        and _digest((folder / name).read_bytes()) == digest
    }


def _put(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(data)


def _write(folder: Path, files: dict[str, bytes], manifest: dict[str, object]) -> None:
    earlier = _untouched(folder)
    in_the_way = [name for name in files if name not in earlier and (folder / name).exists()]
    theirs = [name for name in in_the_way if (folder / name).read_bytes() != files[name]]
    if theirs:
        raise AuditError(
            f"{folder} has files that no report wrote, or that were edited since:"
            f" {listing(theirs)}. Move them, or choose another folder. Nothing was written."
        )
    # All are written before any is moved, so that a full disk leaves no mix of two reports.
    stage = folder / STAGE
    listed = json.dumps(manifest, indent=1).encode() + b"\n"
    shutil.rmtree(stage, ignore_errors=True)
    try:
        for name, data in (files | {MANIFEST: listed}).items():
            _put(stage / name, data)
        # Listing both sets first lets the next run finish what an interrupted one began.
        _put(folder / MANIFEST, json.dumps(manifest | {"replacing": earlier}).encode())
        for name in earlier.keys() - files.keys():
            (folder / name).unlink()
        for name in [*files, MANIFEST]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stage / name, (folder / name).resolve())
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def write_report(db: Database, analysis: Analysis, report: Report, options: ReportOptions) -> None:
    """The folder is for a paper, so it names people only if asked to."""
    folder = Path(options.out or "")
    audit: str | None = db.path.name
    given = {name: value for name, value in asdict(options).items() if name != "out"}
    chosen = json.loads(json.dumps(given, default=lambda value: np.asarray(value).tolist()))
    if not options.names:
        aliases = aliases_of(db)
        warnings = report["warnings"]  # those that the caller sees, and the folder does not hold
        report = anonymous(Source(db, analysis, options), report, aliases)
        doubtful = names_in_doubt(report, aliases)
        if doubtful:
            warnings.append(
                f"The folder keeps {listing(list(map(repr, doubtful)))} unchanged, though an"
                " annotator's name occurs there. Check that before you publish."
            )
        if aliases.may_name_someone(db.path.name):
            audit = None
    files = contents(report, options.columns)
    manifest: dict[str, object] = {
        "written": timestamp(),
        "audit": audit,
        "options": {"judge": report["judge"], "trust_labels": report["trust_labels"], **chosen},
        **report["provenance"],
        "simulated": report["simulated"],
        "versions": {"python": platform.python_version()} | {n: version(n) for n in PACKAGES},
        "files": {name: _digest(data) for name, data in sorted(files.items())},
    }
    try:
        _write(folder, files, manifest)
    except OSError as error:
        raise AuditError(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
