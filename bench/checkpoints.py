"""Times checkpoints beside Orbax and torch.distributed.checkpoint, and prints a table.

Each library runs in a process of its own, from the Python that is given for it. A save is over once
its files and folders are synced: what a library leaves unsynced is synced here, within its time.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

CASES = {"1 GiB": (100, 2_684_355), "10,000 small": (10_000, 256)}  # tensors, and floats in each
COLUMNS = ["blocked", "whole save", "restore", "restore into"]


def sync_tree(folder):
    for path in [*folder.rglob("*"), folder, folder.parent]:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


class Disk:
    """One file of the same bytes and nothing else: the time that a whole save aims at."""

    restore = restore_into = None

    def __init__(self, folder, state):
        self.folder, self.data = folder, np.concatenate(list(state.values()))

    def start(self, step):
        (self.folder / str(step)).mkdir()
        self.data.tofile(self.folder / str(step) / "bytes")

    def finish(self, step):
        sync_tree(self.folder / str(step))


class Oar:
    def __init__(self, folder, state):
        import oar

        self.checkpoints, self.state = oar.Checkpoints(folder), state

    def start(self, step):
        self.checkpoints.save(step, self.state, wait=False)

    def finish(self, step):
        self.checkpoints.wait()

    def restore(self, step):
        return self.checkpoints.restore()[1]

    def restore_into(self, step):
        return self.checkpoints.restore(into=self.state)[1]


class Orbax:
    restore_into = None

    def __init__(self, folder, state):
        import orbax.checkpoint as ocp

        self.manager, self.args = ocp.CheckpointManager(folder), ocp.args
        self.folder, self.state = folder, state

    def start(self, step):
        self.manager.save(step, args=self.args.StandardSave(self.state))

    def finish(self, step):
        self.manager.wait_until_finished()
        sync_tree(self.folder / str(step))

    def restore(self, step):
        return self.manager.restore(step, args=self.args.StandardRestore(self.state))


class Torch:
    def __init__(self, folder, state):
        import torch
        import torch.distributed.checkpoint as dcp

        self.torch, self.dcp, self.folder = torch, dcp, folder
        self.state = {name: torch.from_numpy(array) for name, array in state.items()}

    def start(self, step):
        path = self.folder / str(step)
        self.saving = self.dcp.async_save(self.state, checkpoint_id=path, no_dist=True)

    def finish(self, step):
        self.saving.result()
        sync_tree(self.folder / str(step))

    def restore(self, step):
        return self.load({name: self.torch.empty_like(t) for name, t in self.state.items()}, step)

    def restore_into(self, step):
        return self.load(self.state, step)

    def load(self, state, step):
        self.dcp.load(state, checkpoint_id=self.folder / str(step), no_dist=True)
        return state


LIBRARIES = {"write and fsync": Disk, "Oar": Oar, "Orbax": Orbax, "torch": Torch}


def make_state(case):
    count, size = CASES[case]
    noise = np.random.default_rng(0).standard_normal(size, np.float32)
    return {f"layer{i}.weight": np.roll(noise, i) + np.float32(i) for i in range(count)}


def measure(name, case, folder, repeats, seconds):
    """The medians of up to `repeats` rounds. No round starts after `seconds`."""
    state = make_state(case)
    last = next(reversed(state))
    expected = state[last].copy()
    library, times = LIBRARIES[name](folder, state), {column: [] for column in COLUMNS}
    deadline = time.perf_counter() + seconds
    for step in range(repeats):
        start = time.perf_counter()
        library.start(step)
        if library.restore:
            times["blocked"].append(time.perf_counter() - start)
        library.finish(step)
        times["whole save"].append(time.perf_counter() - start)
        for column, restore in ("restore", library.restore), ("restore into", library.restore_into):
            if restore:
                state[last][:] = 0
                start = time.perf_counter()
                restored = restore(step)
                times[column].append(time.perf_counter() - start)
                np.testing.assert_array_equal(restored[last], expected)
                state[last][:] = expected
                del restored
        shutil.rmtree(folder / str(step))
        os.sync()
        if time.perf_counter() > deadline:
            break
    medians = {column: statistics.median(found) for column, found in times.items() if found}
    return medians | {"rounds": step + 1}


def bytes_written():
    lines = Path("/proc/self/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["wchar"])


def print_incremental(folder):
    import oar

    state, checkpoints = make_state("1 GiB"), oar.Checkpoints(folder, incremental=True)
    print("\n| Incremental save | MiB written | Seconds |\n|---|--:|--:|")
    for step in range(1, 5):
        for array in list(state.values())[:10]:
            array += 1
        before, start = bytes_written(), time.perf_counter()
        checkpoints.save(step, state)
        seconds = time.perf_counter() - start
        print(f"| {step} | {(bytes_written() - before) / 2**20:.0f} | {seconds:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orbax", metavar="PYTHON", help="a Python that has Orbax")
    parser.add_argument("--torch", metavar="PYTHON", help="a Python that has PyTorch")
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--folder", help="on the disk to be measured")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60, help="for a library on one case")
    parser.add_argument("--worker", choices=LIBRARIES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
        folder = Path(scratch).absolute()
        if args.worker:
            warnings.simplefilter("ignore")
            print(json.dumps(measure(args.worker, *args.case, folder, args.repeats, args.seconds)))
            return
        pythons = [sys.executable, sys.executable, args.orbax, args.torch]
        print("| State | Library |", " | ".join(f"{c}, ms" for c in COLUMNS), "| rounds |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for case in args.case or CASES:
            for name, python in zip(LIBRARIES, pythons, strict=True):
                if not python:
                    continue
                command = [python, __file__, "--worker", name, "--case", case, "--folder", folder]
                command += ["--repeats", str(args.repeats), "--seconds", str(args.seconds)]
                found = json.loads(subprocess.check_output(command))
                cells = [f"{found[c] * 1000:,.0f}" if c in found else "" for c in COLUMNS]
                print("|", " | ".join([case, name, *cells, str(found["rounds"])]), "|", flush=True)
        if "1 GiB" in (args.case or CASES):
            print_incremental(folder)


if __name__ == "__main__":
    main()
