import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import cgap_jobs
from simulated import write_collection

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The outside checks call `cgap` by name, also where this environment is not activated.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    """(pool, known): 6 photos from each of 3 simulated cameras, of which 2 are known. Read-only."""
    return write_collection(tmp_path_factory.mktemp("collection"))


@pytest.fixture(scope="session")
def finished_case(collection, tmp_path_factory):
    """The collection, triaged. Read-only; `own_case` is a copy to change."""
    case = tmp_path_factory.mktemp("finished") / "case"
    cgap_jobs.triage(collection[0], case, known=collection[1])
    return case


@pytest.fixture
def own_case(finished_case, tmp_path):
    return shutil.copytree(finished_case, tmp_path / "case")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "photos").is_dir():
        pytest.skip("the real photos are not beside the checkout")
    return folder


@pytest.fixture
def page():
    """A page in headless Chromium."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # It may resolve no name, so nothing that it does in the background leaves the machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        browser = playwright.chromium.launch(executable_path=chromium, args=[rules])
        yield browser.new_page(viewport={"width": 1150, "height": 800})
        browser.close()
