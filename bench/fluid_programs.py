"""Times Fluid's executor, its files and jieba's network. One script serves both sides:

python -m oar.paddle bench/fluid_programs.py    on Oar
python bench/fluid_programs.py                  on Paddle 1.8, whose Python is 3.7

jieba is left out unless it is installed. Each figure is a median, in milliseconds.
"""

import importlib.util
import statistics
import sys
import tempfile
import time

import numpy as np
from paddle import fluid

PLACE = fluid.CPUPlace()
exe = fluid.Executor(PLACE)


def report(name, call, repeats):
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    print(f"{name:44} {statistics.median(times) * 1e3:9.4f}")


def one_operator():
    with fluid.program_guard(fluid.Program()):
        y = fluid.layers.scale(fluid.data("x", [4, 4]), 2)
        feed = {"x": np.ones((4, 4), "float32")}
        for cached in False, True:
            report(
                f"one operator, use_program_cache={cached}",
                lambda cached=cached: exe.run(feed=feed, fetch_list=[y], use_program_cache=cached),
                1000,
            )


def files():
    with fluid.program_guard(fluid.Program(), fluid.Program()), tempfile.TemporaryDirectory() as to:
        for rows in 1000, 5000:
            fluid.layers.create_parameter([rows, 1000], "float32")
        exe.run(fluid.default_startup_program())
        report("save 24 MB", lambda: fluid.io.save_persistables(exe, to, filename="all"), 11)
        report("load 24 MB", lambda: fluid.io.load_persistables(exe, to, filename="all"), 11)


def jieba():
    if not importlib.util.find_spec("jieba"):
        return
    from jieba.lac_small import predict

    targets = [predict.infer_ret["words"], predict.infer_ret["crf_decode"]]
    for count, length, repeats in (1, 10, 300), (256, 40, 5):
        ids = np.random.RandomState(0).randint(0, 5000, (count * length, 1)).astype("int64")
        feed = {"words": fluid.create_lod_tensor(ids, [[length] * count], PLACE)}
        options = {"return_numpy": False, "use_program_cache": True}
        report(
            f"jieba's engine, {count} x {length} characters",
            lambda feed=feed, o=options: predict.exe.run(predict.infer_program, feed, targets, **o),
            repeats,
        )


if __name__ == "__main__":
    for part in one_operator, files, jieba:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
