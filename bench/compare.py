#!/usr/bin/env python3
"""Races Oar against the installed peers (Paddle, ONNX Runtime, OpenVINO) on a model of yours.

    bench/compare.py det/ --shape x=1,3,960,960

Each runtime has its own process, and they take turns, so that a drifting machine slows all alike.
Errors are the largest difference from plain Paddle (or else from a peer), as a share of that
output's largest magnitude. Speed is against the fastest peer that agrees. "New shape" is what a
first call with other sizes costs over a repeat of it. Exits 1 if Oar fails or disagrees.

ONNX Runtime needs the model converted: by paddle2onnx 1.3 for a .pdmodel, and 2.1 for a .json.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import math
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import model_inputs
import numpy as np
from runtimes import RUNTIMES, Failure, Job, Worker

REFERENCE = "paddle-plain"
PROGRAM_PATTERNS = ("*.pdmodel", "*.json", "__model__", "model")
# Some peers' threads spin for up to 0.2 s after a call, which would slow whoever runs next.
SETTLING_SECONDS = 0.25
NEW_SHAPES = 3
# Convolutional networks tend to need sizes that are multiples of this.
IMAGE_STEP = 32


@dataclasses.dataclass
class Entrant:
    name: str
    worker: Worker | None = None
    problem: str | None = None
    outputs: list = dataclasses.field(default_factory=list)
    starts: list = dataclasses.field(default_factory=list)
    times: list = dataclasses.field(default_factory=list)
    new_shapes: list = dataclasses.field(default_factory=list)
    peak_bytes: int = 0
    error: float | None = None

    @property
    def is_oar(self):
        return RUNTIMES[self.name].module == "oar"

    @property
    def agrees(self):
        return not self.problem and (self.error or 0) <= RUNTIMES[self.name].tolerance

    @contextlib.contextmanager
    def turn(self):
        try:
            yield
        except Failure as failure:
            self.problem = str(failure)
        if not self.is_oar:
            time.sleep(SETTLING_SECONDS)

    def close(self):
        if self.worker:
            self.worker.close()


def find_files(model):
    """The program and its combined parameters, which the peers must be told one by one."""
    if model.is_dir():
        programs = [path for pattern in PROGRAM_PATTERNS for path in sorted(model.glob(pattern))]
    else:
        programs = [model, Path(f"{model}.pdmodel"), Path(f"{model}.json")]
    programs = [path for path in programs if path.is_file()]
    for program in programs:
        beside = (program.with_name(name) for name in ("__params__", "params"))
        for params in (program.with_suffix(".pdiparams"), *beside):
            if params.is_file():
                return program, params
    for program in programs:
        if program.suffix != ".json" or len(programs) == 1:
            return program, None
    raise ValueError(f"found no program at {model}")


def convert_to_onnx(job, folder, verbose):
    path = Path(folder, "model.onnx")
    if job.params and importlib.util.find_spec("paddle2onnx"):
        with contextlib.closing(Worker(verbose)) as worker, contextlib.suppress(Failure):
            worker.ask("convert_to_onnx", job, path)
    return path if path.is_file() else None


def other_shapes(ports, feed):
    """Shapes that have grown along the last free axis of each input."""
    for growth in range(1, NEW_SHAPES + 1):
        shapes = {name: list(array.shape) for name, array in feed.items()}
        for port in ports:
            free = [axis for axis, size in enumerate(port.shape or ()) if size < 0]
            if free and len(port.shape) == feed[port.name].ndim:
                shapes[port.name][free[-1]] += growth * (IMAGE_STEP if free[-1] >= 2 else 1)
        if any(tuple(shapes[name]) != array.shape for name, array in feed.items()):
            yield shapes


def distance(outputs, truth):
    """Integers, infinities and NaN must be equal."""
    if [array.shape for array in outputs] != [array.shape for array in truth]:
        return math.inf
    worst = 0.0
    for ours, theirs in zip(outputs, truth, strict=True):
        near = np.isfinite(ours) & np.isfinite(theirs) & (theirs.dtype.kind == "f")
        if not np.array_equal(ours[~near], theirs[~near], equal_nan=True):
            return math.inf
        expected = theirs[near].astype(np.float64)
        difference = np.abs(ours[near] - expected).max(initial=0)
        if difference:
            largest = np.abs(expected).max()
            worst = max(worst, float(difference / largest) if largest else math.inf)
    return worst


def race(entrants, job, shapes, args):
    def running():
        return [entrant for entrant in entrants if not entrant.problem]

    for _ in range(args.starts):
        for entrant in running():
            entrant.close()
            entrant.worker = Worker(args.verbose)
            with entrant.turn():
                entrant.outputs, seconds = entrant.worker.ask("start", entrant.name, job)
                entrant.starts.append(seconds)
    for _ in range(args.rounds):
        for entrant in running():
            with entrant.turn():
                entrant.times += entrant.worker.ask("repeat", args.seconds / args.rounds)
                entrant.peak_bytes = entrant.worker.ask("peak_bytes")
    for entrant in running():
        # A runtime, or the model itself, may refuse other shapes.
        with entrant.turn(), contextlib.suppress(Failure):
            entrant.new_shapes = [entrant.worker.ask("new_shape", shape) for shape in shapes]


def find_truth(entrants, job, verbose):
    """The name and outputs of plain Paddle, or else of the first peer that ran."""
    if RUNTIMES[REFERENCE].installed:
        with contextlib.closing(Worker(verbose)) as worker, contextlib.suppress(Failure):
            return REFERENCE, worker.ask("start", REFERENCE, job)[0]
    peers = ((e.name, e.outputs) for e in entrants if not e.is_oar and not e.problem)
    return next(peers, (None, None))


def print_report(entrants, judge):
    peers = [entrant for entrant in entrants if not entrant.is_oar and entrant.agrees]
    fastest = min(peers, key=lambda entrant: median(entrant.times), default=None)
    row = "{:16}{:>10}{:>8}{:>10}{:>11}{:>9}{:>10}{:>11}{:>10}".format
    print(
        row(
            "",
            "Call, ms",
            "Speed",
            "Error",
            "Import, ms",
            "Load, ms",
            "First, ms",
            "New shape",
            "Peak MiB",
        )
    )
    for entrant in entrants:
        if entrant.problem:
            print(f"{entrant.name:16}fails: {entrant.problem:.200}")
            continue
        seconds = median(entrant.times)
        cells = row(
            entrant.name,
            f"{1e3 * seconds:.3f}",
            f"{median(fastest.times) / seconds:.2f}x" if fastest else "-",
            f"{entrant.error:.1e}" if judge else "-",
            *(f"{1e3 * median(part):.1f}" for part in zip(*entrant.starts, strict=True)),
            f"{median(entrant.new_shapes) - 1:+.0%}" if entrant.new_shapes else "-",
            f"{entrant.peak_bytes / 2**20:.0f}",
        )
        print(cells if entrant.agrees else f"{cells}  DISAGREES")
    print(f"\nErrors are against {judge}." if judge else "\nNo peer ran, so nothing was checked.")
    if fastest:
        print(f"The fastest peer that agrees is {fastest.name}.")
    if left_out := [e.name for e in entrants if not e.is_oar and not e.agrees]:
        print(f"Left out, and perhaps faster: {', '.join(left_out)}.")


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    model_inputs.add_arguments(parser)
    installed = [name for name in RUNTIMES if RUNTIMES[name].installed and name != REFERENCE]
    parser.add_argument(
        "--runtimes",
        nargs="+",
        choices=RUNTIMES,
        default=installed,
        metavar="NAME",
        help=f"of {', '.join(RUNTIMES)} (default: those installed)",
    )
    parser.add_argument("--onnx", type=Path, help="the model in ONNX (default: from paddle2onnx)")
    parser.add_argument("--seconds", type=float, default=3, help="of calls, for each runtime")
    parser.add_argument("--rounds", type=model_inputs.positive, default=5, help="of turns")
    parser.add_argument("--starts", type=model_inputs.positive, default=3, help="of each process")
    parser.add_argument("--verbose", action="store_true", help="show what the runtimes print")
    return parser.parse_args()


def main():
    # Workers import this file too, and must find Oar not yet imported.
    import oar

    args = parse_arguments()
    try:
        program, params = find_files(args.model)
        ports = oar.Model(program, params=params).inputs
        feed = model_inputs.make_feed(ports, args)
    except (oar.Error, ValueError, OSError) as problem:
        sys.exit(f"compare.py: {problem}")
    job = Job(program, params, args.onnx, min(args.threads or math.inf, oar.cpu_count()), feed)
    print(model_inputs.describe_run(args, feed, oar.cpu_isa(), job.threads), flush=True)

    entrants = [Entrant(name) for name in args.runtimes]
    with contextlib.ExitStack() as stack:
        for entrant in entrants:
            stack.callback(entrant.close)
        if not job.onnx and {RUNTIMES[e.name].module for e in entrants} & {
            "onnxruntime",
            "openvino",
        }:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            job = job._replace(onnx=convert_to_onnx(job, folder, args.verbose))
        race(entrants, job, list(other_shapes(ports, feed)), args)
    judge, truth = find_truth(entrants, job, args.verbose)
    for entrant in entrants:
        if judge and not entrant.problem:
            entrant.error = distance(entrant.outputs, truth)
    print_report(entrants, judge)
    sys.exit(any(entrant.is_oar and not entrant.agrees for entrant in entrants))


if __name__ == "__main__":
    main()
