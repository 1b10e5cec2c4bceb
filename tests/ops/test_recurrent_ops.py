"""gru, gru_unit, lstm and rnn against their equations in NumPy."""

import itertools

import numpy as np
import pytest

import oar
from support.models import Weight, one_op, run_op

SIZE = 19
LENGTHS = [3, 0, 1, 7, *[2, 5, 4] * 9]  # more than one group
LOD = [[0, *itertools.accumulate(LENGTHS)]]
ROWS = LOD[0][-1]
REALS = pytest.mark.parametrize("dtype", [np.float32, np.float64])
FUNCTIONS = {
    "identity": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}
sigmoid = FUNCTIONS["sigmoid"]


def maker(dtype=np.float32, spread=0.3):
    rng = np.random.default_rng(0)
    return lambda *shape: rng.uniform(-spread, spread, shape).astype(dtype)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, 0, 2e-6 if actual.dtype == np.float32 else 1e-12)


def scan(step, x, first, reverse):
    """The states after each row of each sequence, as [state, row, size]."""
    states = np.zeros((len(first), ROWS, SIZE))
    for index, (begin, end) in enumerate(itertools.pairwise(LOD[0])):
        state = [part[index] for part in first]
        for row in range(begin, end)[:: -1 if reverse else 1]:
            states[:, row] = state = step(x[row].astype(float), *state)
    return states


def fluid_gru(x, hidden, weight, origin, gate=sigmoid, activation=np.tanh):
    gate_weight, candidate_weight = np.split(weight.ravel(), [2 * SIZE * SIZE])
    update, reset = np.split(
        gate(x[..., : 2 * SIZE] + hidden @ gate_weight.reshape(SIZE, -1)), 2, -1
    )
    candidate = activation(x[..., 2 * SIZE :] + reset * hidden @ candidate_weight.reshape(SIZE, -1))
    keep = update if origin else 1 - update
    return (
        keep * hidden + (1 - keep) * candidate,
        reset * hidden,
        np.hstack([update, reset, candidate]),
    )


@REALS
@pytest.mark.parametrize("hold", [np.asarray, Weight])
@pytest.mark.parametrize(
    ("reverse", "origin", "activation"), [(False, True, "tanh"), (True, False, "relu")]
)
def test_gru(reverse, origin, activation, hold, dtype):
    make = maker(dtype)
    x, weight, bias, first = (
        make(ROWS, 3 * SIZE),
        make(SIZE, 3 * SIZE),
        make(1, 3 * SIZE),
        make(len(LENGTHS), SIZE),
    )
    out = run_op(
        "gru", "Hidden", Input=oar.Tensor(x, LOD), Weight=hold(weight), Bias=hold(bias), H0=first,
        is_reverse=reverse, origin_mode=origin, activation=activation,
    )  # fmt: skip

    def step(row, hidden):
        return fluid_gru(row + bias[0], hidden, weight, origin, sigmoid, FUNCTIONS[activation])[:1]

    assert_close(out, scan(step, x, [first], reverse)[0])
    assert out.lod == LOD


def test_gru_unit_gives_its_gates():
    make = maker()
    x, hidden, weight = make(30, 3 * SIZE), make(30, SIZE), make(SIZE, 3 * SIZE)
    outputs = run_op(
        "gru_unit", ["Hidden", "ResetHiddenPrev", "Gate"], Input=x, HiddenPrev=hidden,
        Weight=Weight(weight), gate_activation=2, activation=0,
    )  # fmt: skip
    expected = fluid_gru(x, hidden, weight, False, np.tanh, FUNCTIONS["identity"])
    for actual, wanted in zip(outputs, expected, strict=True):
        assert_close(actual, wanted)


@REALS
@pytest.mark.parametrize("peepholes", [False, True])
@pytest.mark.parametrize(
    ("reverse", "candidate", "output"), [(False, "tanh", "tanh"), (True, "relu", "sigmoid")]
)
def test_lstm(reverse, candidate, output, peepholes, dtype):
    make = maker(dtype)
    x, weight, bias = make(ROWS, 4 * SIZE), make(SIZE, 4 * SIZE), make(7, SIZE)
    first = make(2, len(LENGTHS), SIZE)
    outputs = run_op(
        "lstm", ["Hidden", "Cell"], Input=oar.Tensor(x, LOD), Weight=Weight(weight),
        Bias=Weight(bias[: 7 if peepholes else 4].reshape(1, -1)), H0=first[0], C0=first[1],
        is_reverse=reverse, use_peepholes=peepholes, candidate_activation=candidate,
        cell_activation=output,
    )  # fmt: skip

    def step(row, hidden, memory):
        c, i, f, o = (row + hidden @ weight).reshape(4, SIZE) + bias[:4]
        peep = bias[4:] * peepholes
        memory = FUNCTIONS[candidate](c) * sigmoid(i + peep[0] * memory) + memory * sigmoid(
            f + peep[1] * memory
        )
        return sigmoid(o + peep[2] * memory) * FUNCTIONS[output](memory), memory

    assert_close(np.stack(outputs), scan(step, x, first, reverse))


GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def rnn_cell(mode, x, sums, hidden, memory=None):
    if mode == "LSTM":
        i, f, c, o = np.split(x + sums, 4)
        memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(c)
        return sigmoid(o) * np.tanh(memory), memory
    if mode == "GRU":
        reset, update, _ = np.split(sigmoid(x + sums), 3)
        return (update * hidden + (1 - update) * np.tanh(x[-SIZE:] + reset * sums[-SIZE:]),)
    return (FUNCTIONS[mode[4:].lower()](x + sums),)


def rnn_model(mode, directions, x, lengths, size=SIZE):
    make, width, states = maker(x.dtype, size**-0.5), GATES[mode] * size, 1 + (mode == "LSTM")
    depths = [x.shape[2]] * directions + [directions * size] * directions
    matrices = [make(width, depth) for features in depths for depth in (features, size)]
    biases = [make(width) for _ in matrices]
    first = make(states, 2 * directions, x.shape[1], size)
    model = one_op(
        "rnn", {"Out": 1, "State": states}, Input=x, PreState=list(first), SequenceLength=lengths,
        WeightList=[Weight(w) for w in matrices + biases], mode=mode, num_layers=2, is_test=True,
        is_bidirec=directions == 2, hidden_size=size, input_size=x.shape[2],
    )  # fmt: skip
    return model, matrices, biases, first


@REALS
@pytest.mark.parametrize("mode", GATES)
@pytest.mark.parametrize(
    ("directions", "lengths"), [(1, None), (2, np.array([4, 6, 0, 1], np.int32))]
)
def test_rnn(directions, lengths, mode, dtype):
    x = maker(dtype)(6, 4, 5)
    model, matrices, biases, states = rnn_model(mode, directions, x, lengths)
    out, *last = model.run(precision="exact")

    states = states.astype(float)
    for layer in range(2):
        y = np.zeros((6, 4, directions, SIZE))
        for direction, index in np.ndindex(directions, 4):
            unit = layer * directions + direction
            state = states[:, unit, index]
            for step in range(6 if lengths is None else lengths[index])[:: 1 - 2 * direction]:
                gates = matrices[2 * unit] @ x[step, index] + biases[2 * unit]
                sums = matrices[2 * unit + 1] @ state[0] + biases[2 * unit + 1]
                state[:] = rnn_cell(mode, gates, sums, *state)
                y[step, index, direction] = state[0]
        x = y.reshape(6, 4, -1)
    assert_close(out, x)
    assert_close(np.stack(last), states)


@pytest.mark.parametrize(("directions", "batch", "size"), [(1, 1, 200), (1, 9, 40), (2, 60, 40)])
def test_bits_do_not_depend_on_threads(directions, batch, size):
    lengths = np.arange(batch, dtype=np.int32) % 5 + 3
    model, *_ = rnn_model("LSTM", directions, maker()(7, batch, 8), lengths, size)
    for one, two in zip(model.run(threads=1), model.run(threads=2), strict=True):
        np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Weight": Weight(maker()(2, 5))}, "Weight is"),
        ({"Bias": maker()(1, 5)}, "Bias is"),
        ({"H0": maker()(3, 2)}, "H0 is"),
        ({"Input": maker()(3, 6)}, "no LoD"),
        ({"Input": oar.Tensor(maker()(3, 9), [[0, 3]])}, "does not fit"),
    ],
)
def test_gru_refuses_what_does_not_fit(changes, message):
    fitting = {"Input": oar.Tensor(maker()(3, 6), [[0, 3]]), "Weight": maker()(2, 6)}
    with pytest.raises(oar.Error, match=message):
        run_op("gru", "Hidden", **(fitting | changes))


def test_rnn_refuses_a_negative_length():
    model, *_ = rnn_model("GRU", 1, maker()(3, 2, 4), np.array([2, -1], np.int32))
    with pytest.raises(oar.Error, match="length -1"):
        model.run()
