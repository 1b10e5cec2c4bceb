"""Times saving and loading beside safetensors and Paddle, and prints the table of docs/files.md.

Every save is synced, and every page of a load is touched. Run it with a Python that has both peers.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import oar

State = dict[str, Any]
Engine = tuple[str, Callable[[State, str], object], Callable[[str], State]]


def engines(names: list[str]) -> dict[str, Engine]:
    found: dict[str, Engine] = {}
    for name in names:
        if name == "safetensors":
            peer = import_module("safetensors.numpy")
            found[name] = (".safetensors", peer.save_file, peer.load_file)
        elif name == "paddle":
            peer = import_module("paddle")
            found[name] = (".pdparams", peer.save, partial(peer.load, return_numpy=True))
        else:
            found[name] = (name.removeprefix("oar"), oar.save, oar.load)
    return found


def sync(path: Path, evict: bool = False) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        if evict:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_once(engine: Engine, state: State, folder: str) -> dict[str, float]:
    suffix, save, load = engine
    path = Path(folder, "state" + suffix)
    os.sync()
    start = time.perf_counter()
    save(state, str(path))
    sync(path)
    seconds = {"save": time.perf_counter() - start}
    for job in ("warm load", "cold load"):
        sync(path, evict=job == "cold load")
        start = time.perf_counter()
        loaded = load(str(path))
        for array in loaded.values():
            array[::1024].sum()
        seconds[job] = time.perf_counter() - start
        assert all(np.array_equal(loaded[name], array) for name, array in state.items())
        del loaded
    path.unlink()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--states", nargs="+", default=["64x1048576", "10000x1000"], metavar="TENSORSxFLOATS"
    )
    parser.add_argument(
        "--engines", nargs="+", default=["safetensors", "oar.safetensors", "paddle", "oar.pdparams"]
    )
    args = parser.parse_args()
    chosen = engines(args.engines)
    print("| Seconds |", " | ".join(chosen), "|\n|" + "---|" * (len(chosen) + 1))
    for label in args.states:
        count, size = map(int, label.split("x"))
        random = np.random.default_rng(0)
        state = {f"layer.{i}.weight": random.random(size, np.float32) for i in range(count)}
        times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        with tempfile.TemporaryDirectory() as folder:
            for name in list(chosen) * args.rounds:
                for job, seconds in time_once(chosen[name], state, folder).items():
                    times[job][name].append(seconds)
        for job, row in times.items():
            medians = (f"{statistics.median(each):.3f}" for each in row.values())
            print(f"| {label}, {job} |", " | ".join(medians), "|", flush=True)


if __name__ == "__main__":
    main()
