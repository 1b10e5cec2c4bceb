"""Fixtures that all the Python tests share. PYTHONPATH must lead to a build's python/ folder."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

import oar

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The corpus of published models and files, which lies beside the checkout if anywhere."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("needs the corpus in ../shared")
    return folder


@pytest.fixture(scope="session")
def build():
    """The build that the package under test came from."""
    return Path(oar.__file__).absolute().parents[2]


@pytest.fixture(scope="session")
def cli(build):
    """Runs the `oar` command, and checks its exit code."""

    def run(*args, code=0, **options):
        command = [build / "oar", *map(str, args)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture(scope="session", autouse=True)
def _children_import_this_build(build):
    os.environ["PYTHONPATH"] = str(build / "python")
