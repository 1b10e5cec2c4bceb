#!/usr/bin/env python3
"""Times one-operator models on Oar and on Paddle, with a small and a large input.

Each file in operator_cases/ has `cases(large, rng)`, which yields pairs of a name and a model of
tests/support/models.py. Paddle runs in its own interpreter, and its results are compared with
Oar's. A call feeds NumPy arrays and gets NumPy arrays back, and the ratio is of those times.
"kernel" is Paddle's run alone, with its inputs in place and its outputs not fetched.
"""

import argparse
import pickle
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))


def models(args):
    for folder in args.folders or sorted(path.stem for path in HERE.glob("operator_cases/*.py")):
        cases = runpy.run_path(str(HERE / "operator_cases" / f"{folder}.py"))["cases"]
        for size in [args.size] if args.size else ["small", "large"]:
            for name, model in cases(size == "large", np.random.default_rng(0)):
                if re.search(args.only, name):
                    yield f"{folder}/{name}, {size}", model


def median_microseconds(call, seconds):
    call()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def sample(outputs):
    """Enough of the outputs to tell whether two engines did the same work."""
    return [(out.shape, np.array(out.ravel()[:: out.size // 4093 + 1])) for out in outputs]


def agree(ours, theirs):
    return all(
        shape == other_shape and np.allclose(a, b, 1e-3, 1e-3, equal_nan=True)
        for (shape, a), (other_shape, b) in zip(ours, theirs, strict=True)
    )


def time_oar(model, args):
    loaded = model.load(threads=args.threads, precision="exact")
    outputs = sample(loaded.run(model.feeds).values())
    return median_microseconds(lambda: loaded.run(model.feeds), args.seconds), outputs


def time_paddle(model, args):
    from paddle import inference

    with tempfile.TemporaryDirectory() as folder:
        path = model.save(folder)
        if model.weights:
            config = inference.Config(str(path), str(path.with_suffix(".pdiparams")))
        else:  # Paddle refuses an empty parameter file
            path.rename(path.with_name("__model__"))
            config = inference.Config(folder)
        config.disable_glog_info()
        config.switch_ir_optim(args.onednn)
        config.set_cpu_math_library_num_threads(args.threads)
        if args.onednn:
            config.enable_mkldnn()
        else:
            config.disable_mkldnn()
        predictor = inference.create_predictor(config)
    inputs = [(predictor.get_input_handle(name), array) for name, array in model.feeds.items()]
    outputs = [predictor.get_output_handle(name) for name in model.fetches]

    def call():
        for handle, array in inputs:
            handle.copy_from_cpu(np.asarray(array))
            if getattr(array, "lod", None):
                handle.set_lod(array.lod)
        predictor.run()
        return [handle.copy_to_cpu() for handle in outputs]

    results = sample(call())
    return *(median_microseconds(f, args.seconds) for f in (call, predictor.run)), results


def record_paddle(args):
    """Runs under Paddle's interpreter. An operator that this release lacks gets no time."""
    results = {}
    for name, model in models(args):
        try:
            results[name] = time_paddle(model, args)
        except Exception as error:
            print(f"Paddle cannot run {name}: {' '.join(str(error).split())[:300]}", flush=True)
    args.record.write_bytes(pickle.dumps(results))


def ask_paddle(args):
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "record"
        subprocess.run([args.paddle, __file__, *sys.argv[1:], "--record", record], check=True)
        return pickle.loads(record.read_bytes())


def report(args):
    paddle = ask_paddle(args) if args.paddle else {}
    print(f"{'microseconds':48}{'Oar':>10}{'Paddle':>10}{'kernel':>10}{'ratio':>7}")
    ratios = []
    for name, model in models(args):
        ours, outputs = time_oar(model, args)
        line = f"{name:48}{ours:10.1f}"
        if name in paddle:
            theirs, kernel, expected = paddle[name]
            ratios.append((ours / theirs, name))
            line += f"{theirs:10.1f}{kernel:10.1f}{ours / theirs:7.2f}"
            line += "" if agree(outputs, expected) else "  results differ"
        print(line, flush=True)
    for ratio, name in sorted(ratios, reverse=True)[:5]:
        print(f"worst: {ratio:.2f} {name}")
    return int(any(ratio > 1 for ratio, _ in ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Exits 1 if Oar is ever slower.")
    parser.add_argument("folders", nargs="*", help="files of operator_cases/; all by default")
    parser.add_argument("--paddle", metavar="PYTHON", help="an interpreter that has Paddle 2.6")
    parser.add_argument("--onednn", action="store_true", help="turn on Paddle's oneDNN and passes")
    parser.add_argument("--only", metavar="REGEX", default="")
    parser.add_argument("--size", choices=["small", "large"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.02, help="for each timing")
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    return record_paddle(args) if args.record else report(args)


if __name__ == "__main__":
    sys.exit(main())
