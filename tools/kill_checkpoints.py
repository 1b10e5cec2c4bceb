"""Kills a process that is saving checkpoints, at random, and checks each restore that follows."""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import oar

KEEP = 2
FROZEN = np.arange(50_000, dtype=np.float32)


def state_at(step: int) -> dict[str, Any]:
    return {
        "model": {"frozen": FROZEN, "head": np.full(40_000, step, np.float32)},
        "optimizer": {"moment": np.full(1000, -step, np.float64), "step": step},
    }


def save_forever(folder: Path, step: int, acknowledgements: int, rng: random.Random) -> NoReturn:
    try:
        checkpoints = oar.Checkpoints(folder, keep=KEEP, incremental=rng.random() < 0.5)
        while True:
            step += 1
            checkpoints.save(step, state_at(step), wait=rng.random() < 0.5)
            checkpoints.wait()
            os.write(acknowledgements, b".")
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def kill_and_restore(folder: Path, step: int, rng: random.Random) -> int:
    """Gives the step that the folder is left at."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        save_forever(folder, step, writing, rng)
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe:
        # Half of the kills wait for a save first, so that a slow disk still sees every phase.
        saves = len(pipe.read(1)) if rng.random() < 0.5 else 0
        time.sleep(rng.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
            sys.exit("a save failed")
        acknowledged = step + saves + len(pipe.readall())
    restored, state = oar.Checkpoints(folder).restore()
    if restored is None or restored not in (acknowledged, acknowledged + 1):
        sys.exit(f"step {acknowledged} was acknowledged, and step {restored} was restored")
    np.testing.assert_equal(state, state_at(restored))
    return restored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("error", oar.CheckpointWarning)  # a kill never damages a step
    rng = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder, step, interrupted = Path(scratch), 0, 0
        oar.Checkpoints(folder).save(step, state_at(step))
        for _ in range(args.kills):
            step = kill_and_restore(folder, step, rng)
            interrupted += any(name.startswith(".") for name in os.listdir(folder))
        oar.Checkpoints(folder, keep=KEEP).save(step + 1, state_at(step + 1))
        if len(os.listdir(folder)) != KEEP:
            sys.exit(f"the killed saves left {os.listdir(folder)}")
    print(f"{args.kills} kills, {interrupted} in mid-save, {step} steps: every restore was whole")


if __name__ == "__main__":
    main()
