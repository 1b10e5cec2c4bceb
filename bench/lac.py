#!/usr/bin/env python3
"""Times LAC's word segmenter, tagger and ranker on Oar and on Paddle 1.8, and compares their tags.

Paddle runs in its own interpreter, through the predictor that LAC uses, with LAC's settings.
Only the call to the engine is timed. The word ids are random.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

BATCHES = {"1 sentence": 1, "256 sentences": 256}
SHORT_SENTENCE = 10
# Every model's dictionary has at least this many words, and the tagger this many tags.
WORDS, TAGS = 8000, 49
TARGET_RATIO = 0.5


def make_batch(count):
    """Words, tags and offsets. Only the ranker takes tags."""
    rng = np.random.RandomState(0)
    lengths = [SHORT_SENTENCE, *rng.randint(5, 60, count - 1)]
    offsets = [0, *np.cumsum(lengths).tolist()]
    return [rng.randint(0, limit, (offsets[-1], 1)) for limit in (WORDS, TAGS)], offsets


def oar_engine(folder, threads):
    import oar

    model = oar.Model(folder, threads=threads)

    def bind(arrays, offsets):
        feed = {port.name: oar.Tensor(arrays[i], [offsets]) for i, port in enumerate(model.inputs)}
        return lambda: model.run(feed), lambda out: next(iter(out.values())).ravel().tolist()

    return bind


def paddle_engine(folder, _threads):
    from paddle.fluid import core

    config = core.AnalysisConfig(str(folder))
    config.disable_glog_info()
    predictor = core.create_paddle_predictor(config)

    def bind(arrays, offsets):
        feed = [core.PaddleTensor(array) for array in arrays[: len(predictor.get_input_names())]]
        for tensor in feed:
            tensor.lod = [offsets]
        return lambda: predictor.run(feed), lambda out: out[0].data.int64_data()

    return bind


def measure(engine, args):
    """The median microseconds and the tags, for each model and batch."""
    results = []
    for folder in args.models:
        bind = engine(folder, args.threads)
        for count in BATCHES.values():
            run, read = bind(*make_batch(count))
            tags, times = read(run()), []
            while len(times) < 3 or sum(times) < args.seconds:
                start = time.perf_counter()
                run()
                times.append(time.perf_counter() - start)
            results.append((1e6 * statistics.median(times), tags))
    return results


def report(args):
    command = [args.paddle, __file__, *sys.argv[1:], "--as-paddle"]
    paddle = iter(json.loads(subprocess.check_output(command).splitlines()[-1]))
    ours = iter(measure(oar_engine, args))
    print(f"{'microseconds':32}{'Oar':>10}{'Paddle':>10}{'ratio':>7}  tags that differ")
    worst = 0
    for folder in args.models:
        for batch in BATCHES:
            (mine, tags), (theirs, expected) = next(ours), next(paddle)
            name = (folder.parent if folder.name == "model" else folder).name
            worst = max(worst, mine / theirs)
            print(
                f"{f'{name}, {batch}':32}{mine:10.0f}{theirs:10.0f}{mine / theirs:7.2f}"
                f"  {np.count_nonzero(np.not_equal(tags, expected))} of {len(tags)}"
            )
    return int(worst >= TARGET_RATIO)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Exits 1 unless Oar is twice as fast."
    )
    parser.add_argument("models", nargs="+", type=Path, help="such as LAC/lac_model/model")
    parser.add_argument("--paddle", required=True, metavar="PYTHON", help="one with Paddle 1.8")
    parser.add_argument("--threads", type=int, help="Oar's; Paddle keeps LAC's single thread")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing")
    parser.add_argument("--as-paddle", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    return print(json.dumps(measure(paddle_engine, args))) if args.as_paddle else report(args)


if __name__ == "__main__":
    sys.exit(main())
