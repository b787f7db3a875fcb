import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from auditor import Audit
from auditor.cli import main
from tests.rows import restart_serials
from tests.scripted import YES, Scripted

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent

# A shell's background job ignores ctrl-c, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

MEMORY = Path("/dev/shm")


def pytest_configure():
    # Every commit to an audit waits for the disk, unless its folder is in memory.
    has_room = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 * 2**30
    if has_room:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Each worker has one core, and the threads of its BLAS would spin on the others'."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"


@pytest.fixture
def audit(tmp_path):
    with Audit(tmp_path / "audit.db") as opened:
        yield opened


@pytest.fixture(autouse=True)
def same_rows_in_any_order():
    restart_serials()


@pytest.fixture
def demo(audit):
    """The bundled sample, with no labels."""
    audit.import_files(ROOT / "samples" / "demo.jsonl")
    return audit


@pytest.fixture(scope="session")
def demo_key():
    return json.loads((ROOT / "samples" / "demo-key.json").read_text())


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in the test's folder, where the `audit` fixture's file is the default."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COT_AUDIT_DB", raising=False)

    def run(*arguments, **options):
        return CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )

    return run


@pytest.fixture(scope="session")
def public_data():
    """Other people's data, which is not in this repository."""
    folder = Path(os.environ.get("COT_AUDIT_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"the public data is not in {folder}: set COT_AUDIT_DATA")
    return folder


@pytest.fixture
def serve(monkeypatch):
    """Starts scripted servers. Waits between retries are cut short."""
    monkeypatch.setattr("cot_audit_judge.engines.servers.FIRST_REST", 0.001)
    started = []

    def start(script=lambda _: YES, **options):
        started.append(Scripted(script, **options))
        return started[-1]

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.fixture
def exported(audit, tmp_path):
    """The audit's rows as they stand."""

    def read():
        audit.export(tmp_path / "rows.jsonl")
        return [json.loads(line) for line in (tmp_path / "rows.jsonl").read_bytes().splitlines()]

    return read
