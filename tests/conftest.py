"""Heavy imports wait inside functions, since the process that only hands out the tests reads this file too."""

import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import deltasweep.tracking.store  # noqa: F401  (turns MLflow's telemetry off before any test imports MLflow)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
gc.set_threshold(200_000, 50, 50)  # as in a command; with PyTorch loaded, the usual collections take seconds

PROGRAM_FIXTURES = {"browser", "postgresql_programs"}
STUDY_FOLDERS = {"api", "checks", "compare", "drift", "inspection", "report", "study", "tasks"}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if PROGRAM_FIXTURES & set(item.fixturenames):
            item.add_marker("programs")
        if item.path.parent.name in STUDY_FOLDERS:
            item.add_marker("studies")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """On small tables, further threads only spin."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1, "blas")


@pytest.fixture(scope="module")
def browser():
    """The only place that starts a browser. Playwright's event loop must not outlive the module."""
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as play:
        yield play.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture(scope="session")
def postgresql_programs():
    """Their folder. Debian keeps it off PATH."""
    debian = Path(os.environ.get("POSTGRESQL_ROOT", "/usr/lib/postgresql"))
    initdb = shutil.which("initdb") or max(debian.glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    return Path(initdb).resolve().parent


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    """Makes folders with an empty store in them. Copying one is much quicker than creating one."""
    from support import Project

    from deltasweep.tracking.location import Location
    from deltasweep.tracking.store.connection import connect

    template = tmp_path_factory.mktemp("template") / "mlflow.db"
    connect(Location(f"sqlite:///{template}", 5000), create=True)

    def make():
        project = Project(tmp_path_factory.mktemp("project"))
        project.database.parent.mkdir()
        shutil.copy(template, project.database)
        return project

    return make


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def no_report(monkeypatch):
    """Drawing it takes most of a run's time."""
    monkeypatch.setattr("deltasweep.report.page.make_report", lambda *_, **__: {})
