"""Building programs, and running them on scopes."""

import pickle

import numpy as np
import pytest

import oar
from oar.paddle import fluid
from oar.paddle.fluid import layers
from oar.paddle.fluid.op import Operator

X = np.arange(12, dtype="float32").reshape(3, 4) - 5


def tensor(name):
    return fluid.global_scope().find_var(name).get_tensor()


def started(exe):
    exe.run(fluid.default_startup_program())
    return exe


def op_types(program):
    return [op.type for op in program.global_block().ops]


def test_fc_has_paddles_names_operators_and_values(exe):
    y = layers.fc(fluid.data("x", [None, 4]), 2, act="relu")
    main = fluid.default_main_program()
    assert (y.name, y.shape, y.dtype) == ("fc_0.tmp_2", (-1, 2), fluid.core.VarDesc.VarType.FP32)
    assert [p.name for p in main.all_parameters()] == ["fc_0.w_0", "fc_0.b_0"]
    assert op_types(main) == ["mul", "elementwise_add", "relu"]
    assert op_types(fluid.default_startup_program()) == ["uniform_random", "fill_constant"]
    (result,) = started(exe).run(feed={"x": X}, fetch_list=[y])
    weights = np.array(tensor("fc_0.w_0"))
    assert 0 < abs(weights).max() <= 1  # Xavier's bound, sqrt(6 / (4 + 2))
    np.testing.assert_allclose(result, np.maximum(X @ weights, 0), atol=1e-5)
    assert fluid.global_scope().local_var_names() == ["fc_0.b_0", "fc_0.w_0"]


def test_a_run_follows_changes_to_weights_and_to_the_program(exe):
    y = layers.scale(layers.fc(fluid.data("x", [-1, 4]), 1, 1, "w", False), 1)
    for weight in 1, 2:
        fluid.global_scope().var("w").get_tensor().set(np.full((4, 1), weight, "float32"))
        for _ in range(2):
            assert exe.run(feed={"x": X[:1]}, fetch_list=y)[0] == -14 * weight
    np.array(tensor("w"), copy=False)[:] = 3
    assert exe.run(feed={"x": X[:1]}, fetch_list=y)[0] == -42
    fluid.default_main_program().global_block().ops[-1]._set_attr("scale", -1.0)
    assert exe.run(feed={"x": X[:1]}, fetch_list=y)[0] == 42


def test_persistables_keep_their_state_and_share_no_memory(exe):
    count = layers.create_global_var([1], 0, "int64", persistable=True, name="count")
    layers.assign(layers.increment(count), layers.create_tensor("int64", "copy", True))
    started(exe)
    for step in 1, 2, 3:
        (fetched,) = exe.run(fetch_list=["count"])
        assert fetched == step
        fetched[:] = np.array(tensor("copy"), copy=False)[:] = 100


def test_a_failed_run_changes_no_variable(exe):
    layers.increment(layers.create_global_var([1], 0, "int64", persistable=True, name="count"))
    layers.load(layers.create_tensor("float32"), "/no/such/file")
    with pytest.raises(RuntimeError, match="/no/such/file"):
        started(exe).run()
    assert np.array(tensor("count")) == 0


def test_batch_norm_and_dropout_train_unless_cloned_for_test(exe):
    x = fluid.data("x", [-1, 4])
    targets = [layers.batch_norm(x, momentum=0.5), layers.dropout(layers.expand(x, [50, 1]), 0.25)]
    for_test = fluid.default_main_program().clone(for_test=True)
    normal, dropped = started(exe).run(for_test, {"x": X}, targets)
    np.testing.assert_allclose(normal, X, rtol=1e-4)
    np.testing.assert_allclose(dropped, np.tile(X, (50, 1)) * 0.75)
    normal, dropped = exe.run(feed={"x": X + 0.5}, fetch_list=targets)
    np.testing.assert_allclose(normal, (X - X.mean(0)) / X.std(0), atol=1e-5)
    np.testing.assert_allclose(np.array(tensor("batch_norm_0.w_1")), (X.mean(0) + 0.5) / 2)
    assert 0.1 < (dropped == 0).mean() < 0.4
    assert (dropped == np.tile(X + 0.5, (50, 1)))[dropped != 0].all()


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda x: layers.conv2d(x, 5, 3, stride=2), (-1, 5, -1, 3)),
        (lambda x: layers.pool2d(x, global_pooling=True), (-1, 3, 1, 1)),
        (lambda x: layers.reshape(x, [-1, 11]), (-1, 11)),
        (lambda x: layers.reshape(x, [0, 0, -1]), (-1, 3, -1)),
        (lambda x: layers.reshape(x[:, :, 0], [1000, 24]), (1000, 24)),
        (lambda x: x[:, :, 0] + layers.ones([7, 3, 8], "float32"), (7, 3, 8)),
        (layers.shape, (4,)),
        (layers.mean, (1,)),
    ],
)
def test_free_sizes_stay_free(layer, shape):
    assert layer(fluid.data("x", [-1, 3, -1, 8])).shape == shape


def test_a_bad_operator_is_refused_and_not_added():
    a, b = fluid.data("a", [2, 3]), fluid.data("b", [2, 4])
    with pytest.raises(ValueError, match="elementwise_add"):
        a + b
    with pytest.raises(NotImplementedError, match="no_such"):
        a.block.append_op("no_such")
    with pytest.raises(TypeError, match="Variable"):
        layers.relu(X)
    with pytest.raises(AttributeError, match=r"Oar.*paddle\.fluid\.layers\.nce"):
        layers.nce  # noqa: B018
    assert a.block.ops == []


def test_feeds_and_fetches_are_checked(exe):
    y = layers.fc(fluid.data("x", [-1, 4]), 2)
    with pytest.raises(oar.Error, match=r"fc_0\.w_0"):
        exe.run(feed={"x": X}, fetch_list=[y])
    started(exe)
    for feed, fetch, error, text in [
        ({"x": X.astype("float64")}, y, ValueError, "float32, but was fed float64"),
        ({"x": X.T}, y, ValueError, r"\[-1,4\], but was fed \[4,3\]"),
        ({}, y, oar.Error, "'x'"),
        ({"x": X}, "z", RuntimeError, "cannot fetch 'z'"),
        ({"x": fluid.create_lod_tensor(X, [[1, 2]], None)}, y, RuntimeError, "return_numpy"),
    ]:
        with pytest.raises(error, match=text):
            exe.run(feed=feed, fetch_list=[fetch])
    plain = exe.run(feed={"x": X}, fetch_list=[y])[0]
    for same in X.tolist(), np.asfortranarray(X), X.astype(">f4"):
        assert np.array_equal(exe.run(feed={"x": same}, fetch_list=[y])[0], plain)


def test_pruning_keeps_only_what_leads_to_the_targets(exe):
    x = fluid.data("x", [-1, 4])
    hidden = layers.relu(x)
    y = layers.scale(hidden, 2)
    layers.fc(fluid.data("other", [-1, 2]), 1)
    main = fluid.default_main_program()
    assert op_types(main._prune([y])) == ["relu", "scale"]
    pruned = pickle.loads(pickle.dumps(main._prune_with_input([hidden.name], y)))
    assert sorted(pruned.global_block().vars) == [hidden.name, y.name]
    assert np.array_equal(exe.run(pruned, {hidden.name: X}, [y])[0], 2 * X)
    assert len(op_types(main)) == 4


def test_lod_tensors():
    words = fluid.create_lod_tensor([[1, 2], [], [3]], [[2, 0, 1]], fluid.CPUPlace())
    assert (words.lod(), words.shape()) == ([[0, 2, 2, 3]], [3, 1])
    assert words.recursive_sequence_lengths() == [[2, 0, 1]]
    with pytest.raises(ValueError):
        fluid.create_lod_tensor(X, [[1, 1]], fluid.CPUPlace())
    with pytest.raises(ValueError):
        words.set_lod([[0, 2, 1]])
    for each in fluid.LoDTensor(), fluid.global_scope().var("v").get_tensor():
        each.set_lod([[0, 1, 3]])
        assert not each.has_valid_recursive_sequence_lengths()
        each.set(X, fluid.CPUPlace())
        assert each.has_valid_recursive_sequence_lengths()
    assert tensor("v").lod() == [[0, 1, 3]]


def test_one_operator_runs_on_a_child_scope():
    parent = fluid.Scope()
    child = parent.new_scope()
    parent.var("x").get_tensor().set(X)
    child.var("note").set_string("ok")
    child.var("list").set_lod_tensor_array([X, X + 1])
    Operator("scale", {"X": "x"}, {"Out": "y"}, {"scale": 2}).run(child, fluid.CPUPlace())
    Operator("lod_array_length", {"X": "list"}, {"Out": "n"}).run(child)
    assert np.array_equal(child.find_var("y").get_tensor(), 2 * X)
    assert np.array(child.find_var("n").get_tensor()) == 2
    assert np.array_equal(child.find_var("list").get_lod_tensor_array()[1], X + 1)
    assert child.find_var("note").get_string() == "ok"
    assert parent.find_var("y") is None


def test_initialisers(exe):
    init, shape = fluid.initializer, [40, 50, 2, 2]
    spreads = {
        init.Uniform(-3, 3): 3**0.5,
        init.Normal(0, 2): 2,
        init.TruncatedNormal(0, 1): 0.8796,
        init.Xavier(): (2 / 360) ** 0.5,
        init.MSRA(uniform=False): 0.1,
    }
    fluid.default_startup_program().random_seed = 1
    made = [layers.create_parameter(shape, "float32", None, None, False, i) for i in spreads]
    exact = layers.create_parameter([1], "int64", attr=init.Constant(2**62 + 1))
    given = layers.create_parameter([2], "float64", attr=init.NumpyArrayInitializer([0.1, 0.2]))
    exe.run(pickle.loads(pickle.dumps(fluid.default_startup_program())))
    values = [np.array(tensor(p.name)) for p in made]
    np.testing.assert_allclose([v.std() for v in values], list(spreads.values()), rtol=0.05)
    assert np.array(tensor(exact.name)).tolist() == [2**62 + 1]
    assert np.array(tensor(given.name)).tolist() == [0.1, 0.2]
    assert np.array_equal(started(exe).run(fetch_list=made[:1])[0], values[0])
