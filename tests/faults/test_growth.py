"""Ten times the work may take ten times the CPU time, give or take the caches. A quadratic loop
takes a hundred. `pytest -s` prints the figures."""

import time

import numpy as np
import pytest

import oar
from support import networks
from support.models import Builder, Weight
from support.pir import CONDITION, Pir

MOST_GROWTH = 35
X = np.ones((1, 4, 2, 2), np.float32)


def seconds(work):
    def once():
        start = time.thread_time()
        work()
        return time.thread_time() - start

    return min(once() for _ in range(3))


def assert_linear(name, small, large):
    before, after = seconds(small), seconds(large)
    print(f"\n{name}: {before * 1e3:.2f} ms, then {after * 1e3:.2f} ms: x{after / before:.1f}")
    assert after < MOST_GROWTH * before


def deep(count):
    model = Builder()
    x = model.feed(X)
    for _ in range(count // 4):
        y = model.op("conv2d", "Output", Input=x, Filter=Weight(np.zeros((4, 4, 1, 1), "f")))
        y = model.op("relu", X=model.op("scale", X=y, scale=2.0))
        x = model.op("elementwise_add", X=x, Y=y)
    return model.fetch(x)


def wide(joiner):
    def build(count):
        model = Builder()
        x = model.feed(X)
        branches = [model.op("scale", X=x, scale=float(i)) for i in range(count)]
        return model.fetch(model.op(joiner, X=branches))

    return build


def many_ports(count):
    model = Builder()
    return model.fetch(*(model.op("relu", X=X) for _ in range(count)))


def split(count):
    model = Builder()
    parts = model.op("split", {"Out": count}, X=np.ones(count, np.float32), num=count)
    return model.fetch(model.op("relu", X=model.op("concat", X=parts[::-1])))


def sizes_from_data(count):
    model = Builder()
    x = model.feed(np.ones(2, np.float32))
    for _ in range(count):
        x = model.op("masked_select", "Y", X=x, Mask=Weight(np.ones(2, bool)))
    return model.fetch(x)


def constants(count):
    model = Builder()
    x = model.weight(X)
    for _ in range(count):
        x = model.op("scale", X=x, scale=1.0)
    return model.fetch(model.op("elementwise_add", X=X, Y=x))


def branches(count):
    program = Pir()
    x, condition = program.data("x"), program.data("c", [], "bool")
    for _ in range(count // 4):
        with program.region() as (then,):
            program.give(program.op("relu", x))
        with program.region() as (otherwise,):
            program.give(program.op("abs", x))
        x = program.op("if", condition, regions=[then, otherwise])
    return program.fetch(x)


def loops(count):
    program = Pir()
    x, never = program.data("x"), program.data("c", [], "bool")
    for _ in range(count // 4):
        with program.region(CONDITION) as (body, flag):
            program.give(program.op("logical_not", flag, gives=CONDITION), flag)
        never = program.op("while", never, never, gives=CONDITION, regions=[body])
    return program.fetch(x, never)


def loader_and_feed(model, folder):
    if isinstance(model, Pir):
        text = model.text().encode()
        feed = {"x": np.ones(2, np.float32), "c": np.array(True)}
        return lambda: oar.Model.from_bytes(text, threads=1), feed
    folder.mkdir()
    path = model.save(folder)
    return lambda: oar.Model(path, threads=1), model.feeds


GRAPHS = {
    "deep": deep, "concat": wide("concat"), "sum": wide("sum"), "ports": many_ports,
    "split": split, "segments": sizes_from_data, "constants": constants, "branches": branches,
    "loops": loops,
}  # fmt: skip


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs(name, tmp_path):
    (load, feed), (load_large, large_feed) = (
        loader_and_feed(GRAPHS[name](count), tmp_path / str(count)) for count in (500, 5000)
    )
    assert_linear(f"{name}, load", load, load_large)
    small, large = load(), load_large()
    assert_linear(f"{name}, run", lambda: small.run(feed), lambda: large.run(large_feed))


@pytest.mark.parametrize("suffix", ["safetensors", "pdparams", "npz"])
def test_tensor_counts(suffix, tmp_path):
    def steps(count):
        state = {f"layer_{i}.weight": np.ones(4, np.float32) for i in range(count)}
        path = tmp_path / f"{count}.{suffix}"

        def read_each():
            with oar.open(path) as file:
                assert all(file[name].size for name in state)

        return lambda: oar.save(state, path), lambda: oar.load(path), read_each

    for verb, small, large in zip(
        ["save", "load", "open"], steps(1000), steps(10_000), strict=True
    ):
        assert_linear(f"{suffix}, {verb}", small, large)


def test_pictures():
    def least_memory(feed):
        with pytest.raises(MemoryError, match=r"needs \d+ bytes") as refusal:
            networks.detector().load(threads=1, memory_limit=1).run(feed)
        return int(str(refusal.value).split("needs ")[1].split()[0])

    model = networks.detector().load(threads=1)
    small, large = ({model.inputs[0].name: networks.picture(h, 256)} for h in (256, 2560))
    assert_linear("picture", lambda: model.run(small), lambda: model.run(large))
    assert least_memory(large) <= 10.5 * least_memory(small)
