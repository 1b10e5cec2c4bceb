"""oar.paddle.install() and `python -m oar.paddle`."""

import subprocess
import sys
import textwrap

import pytest


def python(*args, code=0, **options):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, **options)
    assert done.returncode == code, done.stderr
    return done


def test_each_module_exists_once_under_both_names():
    script = """
        import importlib.util, sys, oar.paddle
        assert "paddle" not in sys.modules
        oar.paddle.install()
        oar.paddle.install()
        assert importlib.util.find_spec("paddle")
        import paddle.nn.functional
        from paddle.inference import Config
        assert paddle is oar.paddle and importlib.util.find_spec("paddle")
        assert Config is oar.paddle.inference.Config
        assert paddle.nn.functional.__name__ == "oar.paddle.nn.functional"
        assert paddle.distributed.get_rank() == 0 and not hasattr(paddle, "optimizer")
    """
    python("-c", textwrap.dedent(script))


@pytest.mark.parametrize(
    ("use", "name"),
    [
        ("paddle.optimizer", "paddle.optimizer"),
        ("import paddle.optimizer.lr", "paddle.optimizer"),
        ("paddle.nn.Layer", "paddle.nn.Layer"),
        ("paddle.nn.functional.relu", "paddle.nn.functional.relu"),
        ("paddle.io.DataLoader([])", "paddle.io.DataLoader"),
    ],
)
def test_a_missing_name_is_an_error_that_says_so(use, name):
    done = python("-c", f"import oar.paddle; oar.paddle.install(); import paddle; {use}", code=1)
    assert done.stderr.strip().endswith(f"does not have {name}")


def test_another_paddle_is_neither_shadowed_nor_mixed_with(tmp_path):
    (tmp_path / "paddle.py").write_text("other = True")
    done = python(
        "-c", "import oar.paddle, paddle; paddle.other; oar.paddle.install()", code=1, cwd=tmp_path
    )
    assert "already imported" in done.stderr


PROGRAM = """
import multiprocessing, subprocess, sys
import paddle, sibling

def which():
    return paddle.inference.Config.__module__.partition(".")[0]

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(which(), pool.apply(which), sys.argv[1:], flush=True)
    subprocess.run([sys.executable, "-c", "import paddle.inference as i; print(i.__name__)"])
    sys.exit(7)
"""


@pytest.mark.parametrize("as_module", [False, True])
def test_the_launcher_reaches_workers_and_passes_arguments_and_the_exit_code(tmp_path, as_module):
    folder = tmp_path / "我的 程序"
    folder.mkdir()
    (folder / "program.py").write_text(PROGRAM)
    (folder / "sibling.py").touch()
    target, cwd = (["-m", "program"], folder) if as_module else ([folder / "program.py"], tmp_path)
    done = python("-m", "oar.paddle", *target, "-v", "--help", code=7, cwd=cwd)
    assert done.stdout == "oar oar ['-v', '--help']\noar.paddle.inference\n"


def test_the_launcher_explains_wrong_usage():
    assert "Usage" in python("-m", "oar.paddle", code=2).stderr
    assert "no script 'absent.py'" in python("-m", "oar.paddle", "absent.py", code=2).stderr
