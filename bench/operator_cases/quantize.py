"""Quantising and dequantising."""

import numpy as np

from support.models import Weight, one_op


def cases(large, rng):
    x = rng.random((2, 64, 96, 96) if large else (1, 4, 6, 6), np.float32)
    one, scales = Weight(np.ones(1, np.float32)), Weight(np.ones(x.shape[1], np.float32))
    scaled = ["Out", "OutScale"]

    for kind in ["quantize_linear", "dequantize_linear"]:
        yield kind, one_op(kind, "Y", X=x, Scale=one, ZeroPoint=one, quant_axis=-1)
        yield (
            f"{kind} channels",
            one_op(kind, "Y", X=x, Scale=scales, ZeroPoint=scales, quant_axis=1),
        )
    yield "abs_max", one_op("fake_quantize_dequantize_abs_max", scaled, X=x)
    yield (
        "channel_wise",
        one_op("fake_channel_wise_quantize_dequantize_abs_max", scaled, X=x, quant_axis=1),
    )
    kind = "fake_quantize_dequantize_moving_average_abs_max"
    model = one_op(kind, scaled, X=x, InScale=one, is_test=True)
    model.fetches.pop()
    yield "moving_average", model
    yield "fake_dequantize", one_op("fake_dequantize_max_abs", X=x, Scale=one, max_range=127.0)
