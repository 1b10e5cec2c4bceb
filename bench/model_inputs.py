"""The options that name a model and its inputs, which compare.py and roofline.py share."""

import argparse
import platform
from pathlib import Path

import numpy as np


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def named_shape(text):
    name, _, sizes = text.rpartition("=")
    return name, tuple(map(positive, sizes.split(",")))


def add_arguments(parser):
    parser.add_argument("model", type=Path, help="its folder, program file or prefix")
    parser.add_argument(
        "--shape",
        type=named_shape,
        action="append",
        default=[],
        metavar="NAME=N,N,...",
        help="the shape of an input to make up; a lone input needs no name",
    )
    parser.add_argument("--inputs", type=Path, metavar="NPZ", help="real inputs, by name")
    parser.add_argument("--threads", type=positive, help="default: every CPU that may be used")


def make_feed(ports, args):
    """Made-up floats are seeded and lie in [0, 1). Other types are zeros, valid as any index."""
    names = [port.name for port in ports]
    feed = dict(np.load(args.inputs)) if args.inputs else {}
    shapes = {name or (names[0] if len(names) == 1 else ""): shape for name, shape in args.shape}
    for name in {*feed, *shapes} - {*names}:
        raise ValueError(f"there is no input {name!r}: the model has {names}")
    for name in {*feed} & {*shapes}:
        raise ValueError(f"input {name!r} is given twice")
    rng = np.random.default_rng(0)
    for port in ports:
        if port.name in feed:
            continue
        shape = shapes.get(port.name) or declared_shape(port)
        dtype = np.dtype(port.dtype or "float32")
        feed[port.name] = (rng.random(shape) if dtype.kind == "f" else np.zeros(shape)).astype(
            dtype
        )
    return {name: feed[name] for name in names}


def declared_shape(port):
    """With a batch of 1, where that is free."""
    if port.shape is None or any(size < 0 for size in port.shape[1:]):
        raise ValueError(f"input {port.name!r} has free sizes: give --shape {port.name}=N,N,...")
    return tuple(1 if size < 0 else size for size in port.shape)


def describe_run(args, feed, isa, threads):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    inputs = ", ".join(f"{name} {list(array.shape)}" for name, array in feed.items())
    return (
        f"{args.model}: {inputs}\n{next(names, platform.machine())} ({isa}), threads: {threads}\n"
    )
