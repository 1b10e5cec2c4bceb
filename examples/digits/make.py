"""make.py FOLDER: writes the demo model, which reads a line of digits, and a noisy sample for it.

Its input, `picture`, is [batch, 1, 7, 6 x digits]. One convolution matches each cell against the
ten glyphs. The outputs are `digits`, [batch, digits], and `scores`, [batch, digits, 10].
"""

import sys
from pathlib import Path

import numpy as np

from oar.paddle import fluid, static

FONT = """
.###....#....###..#####....#..#####...##..#####..###...###..
#...#..##...#...#....#....##..#......#........#.#...#.#...#.
#..##...#.......#...#....#.#..####..#........#..#...#.#...#.
#.#.#...#......#.....#..#..#......#.####....#....###...####.
##..#...#.....#.......#.#####.....#.#...#..#....#...#.....#.
#...#...#....#....#...#....#..#...#.#...#..#....#...#....#..
.###...###..#####..###.....#...###...###...#.....###...##...
"""
INK = np.array([[mark == "#" for mark in row] for row in FONT.split()], np.float32)
GLYPHS = INK.reshape(7, 10, 6).transpose(1, 0, 2)[:, None]


def fixed(values):
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(values))


def named(name, value):
    block = fluid.default_main_program().global_block()
    return fluid.layers.assign(value, block.create_var(name=name, dtype=value.dtype))


def main(folder):
    picture = fluid.data("picture", [-1, 1, 7, -1], "float32")
    # Up to a term that all glyphs share, this is minus the squared distance to each.
    weights, bias = fixed(2 * GLYPHS), fixed(-GLYPHS.sum(axis=(1, 2, 3)))
    match = fluid.layers.conv2d(picture, 10, (7, 6), (1, 6), param_attr=weights, bias_attr=bias)
    cells = fluid.layers.transpose(fluid.layers.squeeze(match, [2]), [0, 2, 1])
    scores = named("scores", fluid.layers.softmax(cells))
    digits = named("digits", fluid.layers.argmax(scores, axis=2))

    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    static.save_inference_model(folder / "model", [picture], [digits, scores], executor)

    line = np.concatenate([GLYPHS[int(digit)] for digit in "3141592653"], axis=-1)[None]
    noise = np.random.default_rng(0).normal(0, 0.15, line.shape)
    np.save(folder / "sample.npy", (line + noise).astype(np.float32))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
