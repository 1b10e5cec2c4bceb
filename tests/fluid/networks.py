"""Networks that use every layer. Real Paddle 1.8 runs this file too, so it keeps to Python 3.7.

python networks.py write FOLDER   builds, saves and runs each, and records all that it saw
python networks.py read FOLDER    runs what the other side saved, and compares the results
"""

import json
import os
import sys

import numpy as np
import paddle

static = paddle.static if paddle.__version__.startswith("2") else None  # it has no fluid
if static:
    paddle.enable_static()
else:
    from paddle import fluid
    from paddle.fluid import layers as L

LENGTHS = [[3, 1, 4]]
INPUTS = {
    "image": np.sin(np.arange(2 * 4 * 8 * 8, dtype="float32")).reshape(2, 4, 8, 8),
    "a": np.cos(np.arange(24, dtype="float32")).reshape(4, 6),
    "b": np.linspace(0.5, 2, 24, dtype="float32").reshape(4, 6),
    "words": np.array([[3], [1], [4], [1], [5], [9], [2], [6]], "int64"),
}


def data(name):
    array = INPUTS[name]
    return fluid.data(name, [-1, *array.shape[1:]], array.dtype.name, int(name == "words"))


def vision():
    x = L.conv2d(data("image"), 8, 3, padding=1, act="relu")
    x = L.batch_norm(x, act="tanh")
    x = L.conv2d(x, 8, [3, 1], padding="SAME", groups=8, use_cudnn=False, bias_attr=False)
    x = L.prelu(L.group_norm(x, 2, param_attr="gain"), "channel")
    small = L.pool2d(x, 3, "avg", 2, 1)
    large = L.conv2d_transpose(small, 4, filter_size=2, stride=2)
    flat = L.dropout(L.layer_norm(L.pool2d(large, 2, pool_stride=2)), 0.25)
    return [
        L.fc(flat, 5, act="softmax"),
        L.conv2d_transpose(small, 2, output_size=9, stride=2),
        L.conv2d(x, 3, 2, padding=[[0, 0], [0, 0], [1, 0], [0, 2]], dilation=2, name="odd"),
        L.conv3d(L.unsqueeze(x, 1), 2, 3),
        L.pool2d(x, global_pooling=True),
        L.adaptive_pool2d(x, 3, "avg"),
        L.adaptive_pool2d(x, [2, 3]),
        L.resize_bilinear(small, [5, 7]),
        L.resize_nearest(small, scale=2),
    ]


def activations():
    a, b = data("a"), data("b")
    anywhere = "abs ceil cos elu erf exp floor gelu hard_sigmoid hard_swish leaky_relu logsigmoid"
    anywhere += " relu relu6 round sigmoid sign sin softmax softplus softsign square swish tanh"
    return [
        *[getattr(L, name)(a) for name in anywhere.split()],
        *[getattr(L, name)(b) for name in ["log", "reciprocal", "rsqrt", "sqrt"]],
        L.pow(b, 1.5),
        L.leaky_relu(a, alpha=0.3),
        L.clip(a, -0.5, 0.25),
    ]


def arithmetic():
    a, b = data("a"), data("b")
    kinds = ["add", "sub", "mul", "div", "max", "min"]
    positive, small = L.greater_than(a, L.zeros([1], "float32")), L.less_than(a, b)
    flags = [L.logical_and(positive, small), L.logical_not(small), L.reduce_any(positive, 1)]
    return [
        *[getattr(L, "elementwise_" + kind)(a, b) for kind in kinds],
        *[getattr(L, "reduce_" + kind)(a, 1) for kind in ["sum", "mean", "max", "min", "prod"]],
        *[L.cast(flag, "float32") for flag in flags],
        L.elementwise_pow(b, a, act="sigmoid"),
        L.reduce_sum(a),
        L.mean(a),
        L.reduce_mean(a, [0], keep_dim=True),
        L.sums([a, b, a]),
        L.fc([a, b], 3, bias_attr="shift"),
        L.scale(a, 3, 1, bias_after_scale=False),
        L.matmul(a, b, transpose_y=True, alpha=0.5),
        L.cumsum(a, 1),
        L.argmax(a, 1),
        *L.topk(a, 2),
        *L.argsort(a),
        (2 - a) * b / 4 + 1 - a / b,
        -a,
    ]


def shapes():
    a, b = data("a"), data("b")
    cube = L.reshape(a, [0, 2, -1])
    index = L.assign(np.array([3, 0], "int32"))
    return [
        L.reshape(a, [3, 8]),
        L.reshape(b, L.shape(a)),
        L.transpose(cube, [2, 0, 1]),
        L.flatten(cube, 2),
        L.squeeze(L.unsqueeze(a, [1]), [1]),
        L.concat([a, b], 1),
        L.stack([a, b], 1),
        *L.split(a, 2),
        *L.split(b, [1, 5], 1),
        *L.unstack(cube, 1),
        L.expand(a, [1, 2]),
        L.pad(a, [0, 1, 2, 0], 7),
        L.gather(a, index),
        L.slice(a, [1], [1], [-1]),
        L.strided_slice(a, [1], [0], [6], [2]),
        a[1:3, 2],
        L.ones_like(a),
        L.fill_constant_batch_size_like(a, [-1, 2], "int64", 3),
        L.range(0, 5, 2, "int32"),
        L.elementwise_add(a, L.create_global_var([6], 0.5, "float32", persistable=True)),
    ]


def sequences():
    words = data("words")
    x = L.embedding(words, [10, 6], padding_idx=-1)
    state = L.dynamic_gru(L.fc(x, 12), 4, is_reverse=True)
    hidden, cell = L.dynamic_lstm(L.fc(x, 16), 16)
    emission = L.fc(L.concat([state, hidden], 1), 3)
    L.create_parameter([5, 3], "float32", name="crfw")
    return [
        cell,
        L.crf_decoding(emission, fluid.ParamAttr(name="crfw")),
        fluid.embedding(words, [10, 2]),
        L.sequence_pool(L.sequence_conv(x, 5, act="tanh"), "max"),
        L.sequence_expand(L.sequence_last_step(x), x),
        L.sequence_softmax(L.fc(x, 1)),
        L.sequence_reverse(x),
        L.sequence_concat([x, x]),
        L.lod_reset(x, target_lod=[0, 4, 8]),
    ]


def control():
    a = data("a")
    total = L.assign(a)
    step, limit = L.zeros([1], "int64"), L.fill_constant([1], "int64", 3)
    history = L.array_write(total, step)
    going = L.less_than(step, limit)
    with L.While(going).block():
        L.assign(L.tanh(total) + a, total)
        L.array_write(total, L.increment(step), history)
        L.less_than(step, limit, cond=going)
    large = L.greater_than(L.mean(total), L.zeros([1], "float32"))
    return [
        L.cond(large, lambda: L.exp(total), lambda: L.abs(total)),
        L.array_read(history, L.fill_constant([1], "int64", 2)),
        L.array_length(history),
    ]


NETWORKS = [vision, activations, arithmetic, shapes, sequences, control]


def run(exe, program, feeds, targets):
    make = (paddle.base if static else fluid).create_lod_tensor
    words = make(INPUTS["words"], LENGTHS, paddle.CPUPlace() if static else fluid.CPUPlace())
    feed = {name: words if name == "words" else INPUTS[name] for name in feeds}
    results = exe.run(program, feed=feed, fetch_list=targets, return_numpy=False)
    return [np.array(result) for result in results], [result.lod() for result in results]


def build(network):
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        return main, startup, network()


def write(network, folder, exe):
    main, startup, targets = build(network)
    exe.run(startup)
    random = np.random.RandomState(0)
    parameters = sorted(main.all_parameters(), key=lambda parameter: parameter.name)
    for parameter in parameters:
        low = 0.5 if parameter.name == "batch_norm_0.w_2" else -0.5  # that is a variance
        values = random.uniform(low, low + 1, parameter.shape).astype("float32")
        fluid.global_scope().find_var(parameter.name).get_tensor().set(values, fluid.CPUPlace())
    feeds = [name for name in INPUTS if main.global_block().has_var(name)]
    arrays, lods = run(exe, main.clone(for_test=True), feeds, targets)
    record = {
        "parameters": [[p.name, list(p.shape)] for p in parameters],
        "targets": [target.name for target in targets],
        "declared": [list(target.shape) for target in targets],
        "lods": lods,
    }
    fluid.io.save_persistables(exe, folder + "/separate", main)
    fluid.io.save_persistables(exe, folder, main, "combined")
    fluid.io.save_inference_model(
        folder + "/model", feeds, targets, exe, main, "m.pdmodel", "m.pdiparams"
    )
    np.savez(folder + "/results.npz", *arrays)
    with open(folder + "/record.json", "w") as file:
        json.dump(record, file)


def compare(folder, arrays, lods):
    with open(folder + "/record.json") as file:
        record = json.load(file)
    with np.load(folder + "/results.npz") as expected:
        assert len(arrays) == len(expected.files)
        for i, array in enumerate(arrays):
            wanted, where = expected[f"arr_{i}"], f"{folder}: {record['targets'][i]}"
            if static and array.ndim == 0:  # from 2.5 a full reduction has no axis
                array = array.reshape(1)
            assert (array.shape, array.dtype) == (wanted.shape, wanted.dtype), where
            assert lods[i] == record["lods"][i], where
            np.testing.assert_allclose(array, wanted, 1e-4, 1e-5, err_msg=where)


def read(network, folder, exe):
    api = static or fluid
    with api.scope_guard(api.Scope()):
        if static:
            model = static.load_inference_model(folder + "/model/m", exe)
        else:
            has_params = os.path.exists(folder + "/model/m.pdiparams")
            names = "m.pdmodel", "m.pdiparams" if has_params else None
            model = fluid.io.load_inference_model(folder + "/model", exe, *names)
        compare(folder, *run(exe, *model))
    # Paddle 2 cannot build these networks, so there the persistables go into the saved program.
    main, _, targets = (model[0], None, model[2]) if static else build(network)
    if not any(var.persistable and var.name not in ("feed", "fetch") for var in main.list_vars()):
        return
    for place, filename in (folder + "/separate", None), (folder, "combined"):
        with api.scope_guard(api.Scope()):
            io = paddle.distributed.io if static else fluid.io
            io.load_persistables(exe, place, main, filename)
            compare(folder, *run(exe, main.clone(for_test=True), model[1], targets))


if __name__ == "__main__":
    action = {"write": write, "read": read}[sys.argv[1]]
    executor = static.Executor(paddle.CPUPlace()) if static else fluid.Executor(fluid.CPUPlace())
    for each in NETWORKS:
        if each.__name__ in sys.argv[3:] or not sys.argv[3:]:
            action(each, os.path.join(sys.argv[2], each.__name__), executor)
