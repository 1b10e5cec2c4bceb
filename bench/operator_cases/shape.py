"""Operators that move elements."""

import numpy as np

from support.models import Weight, one_op

XSHAPE = ["Out", "XShape"]


def cases(large, rng):
    n, c, h, w = shape = (2, 64, 96, 96) if large else (1, 4, 6, 6)
    x = rng.random(shape, np.float32)
    matrix = x.reshape(-1, w)
    rows = len(matrix)
    some_rows = rng.integers(0, rows, rows)
    columns = rng.integers(0, w, matrix.shape)

    def with_xshape(kind, **arguments):
        model = one_op(kind, XSHAPE, **arguments)
        model.fetches.pop()
        return model

    yield "reshape2", with_xshape("reshape2", X=x, shape=[0, -1])
    yield "unsqueeze2", with_xshape("unsqueeze2", X=x, axes=[1])
    yield "transpose2 to NHWC", with_xshape("transpose2", X=x, axis=[0, 2, 3, 1])
    yield "transpose2 rows", with_xshape("transpose2", X=x, axis=[0, 2, 1, 3])
    yield "transpose2 3 channels", with_xshape("transpose2", X=x.reshape(n, -1, 3), axis=[0, 2, 1])
    yield "flip", one_op("flip", X=x, axis=[3])
    yield "concat channels", one_op("concat", X=[x, x], axis=1)
    yield "concat last", one_op("concat", X=[x, x], axis=3)
    yield "stack last", one_op("stack", "Y", X=[x, x], axis=4)
    yield "split", one_op("split", {"Out": 2}, X=x, axis=3, num=2)
    yield "unstack", one_op("unstack", {"Y": c}, X=x, axis=1, num=c)
    cut = {"axes": [2, 3], "starts": [1, 1], "ends": [h, w]}
    yield "slice", one_op("slice", Input=x, infer_flags=[1, 1], **cut)
    yield (
        "strided_slice",
        one_op("strided_slice", Input=x, strides=[2, 2], infer_flags=[1, 1], **cut),
    )
    yield "set_value", one_op("set_value", Input=x, ValueTensor=x[0, 0, 0, 1:], steps=[1, 1], **cut)
    yield "shape", one_op("shape", Input=x)
    yield "cast to int32", one_op("cast", X=x * 100, in_dtype=np.float32, out_dtype=np.int32)
    yield "cast to float16", one_op("cast", X=x, in_dtype=np.float32, out_dtype=np.float16)
    yield (
        "cast from uint8",
        one_op("cast", X=(x * 255).astype(np.uint8), in_dtype=np.uint8, out_dtype=np.float32),
    )
    yield "cast from int64", one_op("cast", X=columns, in_dtype=np.int64, out_dtype=np.float32)
    sizes = np.array(shape, np.int32)
    yield "fill_constant", one_op("fill_constant", ShapeTensor=sizes, value=2.0)
    yield "fill_any_like", one_op("fill_any_like", X=x, value=2.0)
    yield "expand_v2", one_op("expand_v2", X=x[..., :1].copy(), shape=list(shape))
    yield "tile", one_op("tile", X=x[:, :2].copy(), repeat_times=[1, c // 2, 1, 2])
    yield "roll", one_op("roll", X=x, shifts=[1, -2], axis=[2, 3])
    yield "tril_triu", one_op("tril_triu", X=x, lower=True)
    yield "meshgrid", one_op("meshgrid", {"Out": 2}, X=[matrix[:, 0].copy(), matrix[0]])
    yield "pad", one_op("pad", X=x, paddings=[0, 0, 0, 0, 1, 2, 2, 1])
    for mode in ("constant", "reflect"):
        yield (
            f"pad3d {mode}",
            one_op("pad3d", X=x[:, :, None], paddings=[1, 2, 2, 1, 0, 0], mode=mode),
        )
    yield "pixel_shuffle", one_op("pixel_shuffle", X=x, upscale_factor=2)
    yield "shuffle_channel", one_op("shuffle_channel", X=x, group=2)
    yield "gather", one_op("gather", X=matrix, Index=some_rows)
    yield "index_select last", one_op("index_select", X=matrix, Index=columns[0], dim=1)
    yield "gather_nd", one_op("gather_nd", X=matrix, Index=np.stack([some_rows, columns[:, 0]], 1))
    yield "index_sample", one_op("index_sample", X=matrix, Index=columns)
    yield (
        "take_along_axis",
        one_op("take_along_axis", "Result", Input=matrix, Index=columns, Axis=1),
    )
    yield "lookup_table_v2", one_op("lookup_table_v2", Ids=some_rows, W=Weight(matrix))
    yield "scatter", one_op("scatter", X=matrix, Ids=some_rows, Updates=matrix)
    yield (
        "scatter_nd_add",
        one_op("scatter_nd_add", X=matrix, Index=some_rows[:, None], Updates=matrix),
    )
    yield "one_hot_v2", one_op("one_hot_v2", X=columns[:, 0].copy(), depth=w)
    yield "where_index", one_op("where_index", Condition=x > 0.9)
    yield "masked_select", one_op("masked_select", "Y", X=x, Mask=x > 0.5)
    start, step, end = (np.array([value], np.int64) for value in (0, 1, x.size))
    yield "range", one_op("range", Start=start, End=end, Step=step)
    yield "uniform_random", one_op("uniform_random", ShapeTensor=sizes, seed=1)
    yield "gaussian_random", one_op("gaussian_random", ShapeTensor=sizes, seed=1)
