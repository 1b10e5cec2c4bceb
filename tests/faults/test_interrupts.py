"""Ctrl-C stops long work soon, and loses nothing."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import oar
from support.pir import CONDITION, Pir

OLD = {"w": np.arange(3.0)}
SAVE = """
import sys, numpy as np, oar
tensor = np.broadcast_to(np.float32(1), (1 << 28,))
oar.save({f"w{i}": tensor for i in range(3)}, sys.argv[1])
"""
ENDLESS_FLUID = """
from oar.paddle import fluid
always = fluid.layers.fill_constant([1], "bool", True)
with fluid.layers.While(always).block():
    fluid.layers.assign(fluid.layers.logical_or(always, always), always)
print(flush=True)
fluid.Executor(fluid.CPUPlace()).run(fetch_list=[always])
"""


def start(*command):
    def hear_interrupts():  # a background job starts out ignoring them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, command)), preexec_fn=hear_interrupts, **pipes)


def interrupt(process, once):
    """Presses Ctrl-C as soon as `once()` holds, and requires the process to die of it."""
    with process:
        try:
            while not once():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.002)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=20) == -signal.SIGINT
        finally:
            process.kill()


def has_worked(process, seconds):
    with open(f"/proc/{process.pid}/stat") as stat:
        return int(stat.read().split()[13]) > seconds * os.sysconf("SC_CLK_TCK")


def assert_only_the_old_file(path):
    assert list(path.parent.iterdir()) == [path]
    np.testing.assert_array_equal(oar.load(path)["w"], OLD["w"])


@pytest.fixture(params=["safetensors", "pdparams", "npz"])
def target(request, tmp_path):
    path = tmp_path / "out" / f"state.{request.param}"
    path.parent.mkdir()
    oar.save(OLD, path)
    return path


def test_a_save_from_python(target):
    interrupt(start(sys.executable, "-c", SAVE, target), lambda: len(os.listdir(target.parent)) > 1)
    assert_only_the_old_file(target)


def test_a_conversion(target, tmp_path, build):
    source = tmp_path / "zeros.npy"
    np.lib.format.open_memmap(source, "w+", np.float32, (1 << 29,))  # a hole
    command = start(build / "oar", "convert", source, target)
    interrupt(command, lambda: len(os.listdir(target.parent)) > 1)
    assert_only_the_old_file(target)


def test_an_endless_loop_on_the_command_line(tmp_path, build):
    program = Pir()
    always = program.data("c", [], "bool")
    with program.region(CONDITION) as (body, flag):
        program.give(flag, flag)
    program.fetch(program.op("while", always, always, gives=CONDITION, regions=[body]))
    (tmp_path / "model.json").write_text(program.text())
    np.save(tmp_path / "c.npy", np.array(True))
    out = tmp_path / "out.npz"
    process = start(build / "oar", "run", tmp_path, "-i", f"c={tmp_path}/c.npy", "-o", out)
    interrupt(process, lambda: has_worked(process, 0.1))
    assert not out.exists()


def test_an_endless_fluid_loop():
    process = start(sys.executable, "-c", ENDLESS_FLUID)
    process.stdout.readline()
    time.sleep(0.2)
    interrupt(process, lambda: True)
