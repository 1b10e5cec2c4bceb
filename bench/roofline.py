#!/usr/bin/env python3
"""Sets the time of each step of a model beside its bounds in arithmetic and in memory traffic.

    bench/roofline.py det/ --shape x=1,3,960,960

The limits are measured here and now, which needs a C compiler. The arithmetic bound is a step's
operations, as its operator defines them, at the float32 peak; Winograd, int16 and AMX can beat it.
The memory bound is its inputs and outputs, at the bandwidth for that many bytes. "Spare" is the
time above the larger bound, and the steps with most of it come first.
"""

import argparse
import collections
import ctypes
import math
import mmap
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import model_inputs
import numpy as np

import oar

# For all threads together: from inside L2 to well past the last cache.
WORKING_SETS = [2**power for power in range(18, 30, 2)]
TRIAL_SECONDS = 0.03
TRIALS = 5


class Machine(NamedTuple):
    flops: float
    bandwidths: dict  # bytes a second, by the bytes in use

    def bandwidth(self, size):
        sets = np.log(list(self.bandwidths))
        return float(np.interp(math.log(max(size, 1)), sets, list(self.bandwidths.values())))


class Row(NamedTuple):
    name: str
    seconds: float
    arithmetic: float
    memory: float

    @property
    def spare(self):
        return max(self.seconds - max(self.arithmetic, self.memory), 0)


def compile_loops():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "peaks.so")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        source = Path(__file__).with_name("peaks.c")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, *flags, source, "-o", library], check=True)
        loops = ctypes.CDLL(str(library))
    loops.multiply_add.argtypes = [ctypes.c_int64]
    loops.read_and_write.argtypes = [ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64]
    loops.multiply_add.restype = loops.read_and_write.restype = ctypes.c_double
    return loops


def best_rate(loop, arguments):
    """The most work a second, with a thread for each tuple of arguments."""
    rounds, rates = 1, []
    with ThreadPoolExecutor(len(arguments)) as pool:
        while len(rates) < TRIALS:
            start = time.perf_counter()
            calls = [pool.submit(loop, rounds, *own) for own in arguments]
            work = sum(call.result() for call in calls)
            seconds = time.perf_counter() - start
            if seconds < TRIAL_SECONDS:
                rounds *= 2
            else:
                rates.append(work / seconds)
    return max(rates)


def measure_machine(threads):
    loops = compile_loops()
    share = max(WORKING_SETS) // threads // mmap.PAGESIZE * mmap.PAGESIZE
    memory = np.ones(threads * share + mmap.PAGESIZE, np.uint8)
    first = memory.ctypes.data + -memory.ctypes.data % mmap.PAGESIZE
    bandwidths = {}
    for size in WORKING_SETS:
        buffers = [(first + i * share, min(size // threads, share)) for i in range(threads)]
        bandwidths[size] = best_rate(loops.read_and_write, buffers)
    return Machine(best_rate(loops.multiply_add, [()] * threads), bandwidths)


def bound_steps(profiles, machine):
    """A row for each step. One that runs many times, as in a loop, counts them all."""
    totals = collections.defaultdict(lambda: np.zeros((len(profiles), 3)))
    for run, steps in enumerate(profiles):
        for step in steps:
            bounds = step.flops / machine.flops, step.bytes / machine.bandwidth(step.bytes)
            totals[step.output, f"{step.op} {step.shapes}"][run] += step.seconds, *bounds
    return [Row(name, *map(median, runs.T)) for (_, name), runs in totals.items()]


def print_rows(rows, top):
    line = "{:>9}{:>12}{:>9}{:>9}  {}".format

    def show(name, *seconds):
        print(line(*(f"{1e3 * part:.3f}" for part in seconds), name))

    def show_sum(name, group):
        show(name, *np.sum([(*row[1:], row.spare) for row in group], axis=0))

    rows = sorted(rows, key=lambda row: -row.spare)
    print(line("Time, ms", "Arithmetic", "Memory", "Spare", "Step"))
    for row in rows[:top]:
        show(*row, row.spare)
    if rows[top:]:
        show_sum(f"{len(rows) - top} more", rows[top:])
    if rows:
        show_sum("in all", rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    model_inputs.add_arguments(parser)
    parser.add_argument("--precision", choices=["auto", "exact", "fast"], default="auto")
    parser.add_argument("--runs", type=model_inputs.positive, default=9, help="to take medians of")
    parser.add_argument("--top", type=model_inputs.positive, default=30, help="steps to list")
    args = parser.parse_args()
    threads = min(args.threads or math.inf, oar.cpu_count())
    try:
        model = oar.Model(args.model, threads, precision=args.precision)
        feed = model_inputs.make_feed(model.inputs, args)
        model.run(feed)
        profiles = [model.profile(feed) for _ in range(args.runs)]
        machine = measure_machine(threads)
    except (oar.Error, ValueError, OSError, subprocess.CalledProcessError) as problem:
        sys.exit(f"roofline.py: {problem}")
    print(model_inputs.describe_run(args, feed, oar.cpu_isa(), threads))
    print(f"Float32 peak: {machine.flops / 1e9:.0f} GFLOP/s")
    rates = (
        f"{rate / 1e9:.0f} in {size / 2**20:g} MiB" for size, rate in machine.bandwidths.items()
    )
    print(f"Read and write, GB/s: {', '.join(rates)}\n")
    print_rows(bound_steps(profiles, machine), args.top)


if __name__ == "__main__":
    main()
