"""The examples in the manual run as written. A block marked `py` is one that cannot run alone."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_root(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/files.md", "docs/from-paddle.md"]
)
def test_python(page):
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], check=True)


def test_commands(build):
    env = os.environ | {"PATH": f"{build}:{os.environ['PATH']}"}
    for block in blocks("docs/command-line.md", "sh"):
        subprocess.run(["sh", "-ec", block], env=env, check=True)


def test_c(build):
    headers = [f"-I{ROOT / folder}" for folder in ("include", "capi/include")]
    libraries = [f"-L{build}", f"-Wl,-rpath,{build}", "-loar", "-lpaddle_inference_c"]
    for block in blocks("docs/c-api.md", "c"):
        Path("example.c").write_text(block)
        subprocess.run(["cc", "-Wall", "-Werror", "example.c", *headers, *libraries], check=True)
        subprocess.run(["./a.out"], check=True)
