"""Element-wise operators, reductions, normalisation and sorting."""

import numpy as np

from support.models import Builder, Weight, one_op


def cases(large, rng):
    n, c, _, w = shape = (2, 64, 64, 64) if large else (1, 4, 6, 6)
    x, y = rng.normal(size=(2, *shape)).astype(np.float32)
    positive, integers, truths = abs(x) + 0.1, rng.integers(1, 1000, shape), x > 0
    rows = x.reshape(n * c, -1)
    per_channel = Weight(rng.random(c, np.float32))
    affine = {"Scale": per_channel, "Bias": per_channel}

    for kind in ("add", "div", "max", "mod", "pow"):
        yield f"elementwise_{kind}", one_op(f"elementwise_{kind}", X=positive, Y=y)
    yield "elementwise_add channels", one_op("elementwise_add", X=x, Y=per_channel, axis=1)
    yield "elementwise_mul gate", one_op("elementwise_mul", X=x, Y=y[..., :1, :1].copy())
    yield "elementwise_mul pairs", one_op("elementwise_mul", X=x.reshape(-1, 2), Y=y[0, 0, 0, :2])
    for kind in ("add", "floordiv"):
        yield f"elementwise_{kind} int64", one_op(f"elementwise_{kind}", X=integers, Y=integers + 7)
    yield "less_than", one_op("less_than", X=x, Y=y)
    yield "logical_and", one_op("logical_and", X=truths, Y=y > 0)
    yield "logical_not", one_op("logical_not", X=truths)
    yield "where", one_op("where", Condition=truths, X=x, Y=y)
    yield "sum", one_op("sum", X=[x, y, positive])

    activations = "relu hard_swish sigmoid swish tanh gelu elu softplus mish"
    for kind in f"{activations} exp erf sin atan sinh floor round abs isnan_v2".split():
        yield kind, one_op(kind, X=x)
    for kind in ("log", "log2", "sqrt", "rsqrt"):
        yield kind, one_op(kind, X=positive)
    yield "exp float64", one_op("exp", X=x.astype(np.float64))
    yield "pow", one_op("pow", X=positive, factor=1.7)
    yield "scale", one_op("scale", X=x, scale=2.0, bias=1.0)
    yield "scale int32", one_op("scale", X=integers.astype(np.int32), scale=2.0, bias=1.0)
    yield "clip", one_op("clip", X=x, min=-1.0, max=1.0)
    yield "dropout", one_op("dropout", X=x, is_test=True)
    yield "prelu", one_op("prelu", X=x, Alpha=per_channel, mode="channel")
    yield "affine_channel", one_op("affine_channel", X=x, data_layout="NCHW", **affine)

    for axes in ([3], [1], [2, 3], [0, 2], [0, 1, 2, 3]):
        yield f"reduce_mean {axes}", one_op("reduce_mean", X=x, dim=axes)
    yield "reduce_sum pairs", one_op("reduce_sum", X=x.reshape(-1, 2), dim=[1])
    yield "reduce_max", one_op("reduce_max", X=x, dim=[3])
    yield "reduce_any", one_op("reduce_any", X=truths, dim=[1])
    yield "p_norm", one_op("p_norm", X=x, axis=1)
    yield "logsumexp", one_op("logsumexp", X=x, axis=[3])
    for axis in (1, 3):
        for kind in ("softmax", "arg_max", "cumsum"):
            yield f"{kind} axis {axis}", one_op(kind, X=x, axis=axis)
    yield "softmax pairs", one_op("softmax", X=x.reshape(-1, 2))
    yield "softmax float64", one_op("softmax", X=rows.astype(np.float64))
    yield "log_softmax", one_op("log_softmax", X=rows)
    for name, data in {"short": x, "long": rows}.items():
        yield f"argsort {name}", one_op("argsort", ["Out", "Indices"], X=data)
        yield f"top_k_v2 {name}", one_op("top_k_v2", ["Out", "Indices"], X=data, k=5)

    def first_output(kind, outputs, **arguments):
        model = one_op(kind, outputs.split(), X=x, **arguments)
        del model.fetches[1:]
        return model

    model = Builder()
    mean, variance = (model.weight(per_channel.array) for _ in range(2))
    slots = {"Y": 1, "MeanOut": mean, "VarianceOut": variance, "SavedMean": 1, "SavedVariance": 1}
    made = model.op("batch_norm", slots, X=x, Mean=mean, Variance=variance, is_test=True, **affine)
    yield "batch_norm", model.fetch(made[0])
    per_column = Weight(y[0, 0, 0, :w])
    yield "instance_norm", first_output("instance_norm", "Y SavedMean SavedVariance", **affine)
    yield "group_norm", first_output("group_norm", "Y Mean Variance", groups=2, **affine)
    yield (
        "layer_norm",
        first_output(
            "layer_norm", "Y Mean Variance", begin_norm_axis=3, Scale=per_column, Bias=per_column
        ),
    )
    yield "lrn", first_output("lrn", "Out MidOut")
    yield "norm", first_output("norm", "Out Norm", axis=1)
