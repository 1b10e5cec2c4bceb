"""Matrix products."""

import numpy as np

from support.models import Weight, one_op


def cases(large, rng):
    def random(*shape):
        return rng.random(shape, np.float32)

    rows, depth, columns = (512, 384, 512) if large else (8, 16, 12)
    x, y = random(rows, depth), random(depth, columns)
    heads = random(24, 128, 64) if large else random(2, 5, 4)
    big = random(4 * depth, 4 * depth)

    yield "mul", one_op("mul", X=x, Y=Weight(y))
    yield "fc", one_op("fc", Input=x, W=Weight(y), Bias=Weight(y[0]), activation_type="relu")
    yield "matmul_v2", one_op("matmul_v2", X=x, Y=y)
    yield "matmul_v2 trans_x", one_op("matmul_v2", X=x, Y=x, trans_x=True)
    yield "matmul_v2 one row", one_op("matmul_v2", X=big[:1], Y=Weight(big))
    yield "matmul_v2 vector by matrix", one_op("matmul_v2", X=big[0], Y=big)
    yield "matmul_v2 matrix by vector", one_op("matmul_v2", X=big, Y=big[0])
    yield "matmul_v2 float64", one_op("matmul_v2", X=x.astype(float), Y=y.astype(float))
    yield "matmul attention", one_op("matmul", X=heads, Y=heads, transpose_Y=True, alpha=0.125)
    yield "bmm", one_op("bmm", X=heads, Y=heads.transpose(0, 2, 1).copy())
