"""mpi_job.py FOLDER ACTION: one rank of a job that test_checkpoint_shards.py starts."""

import os
import resource
import signal
import sys
import warnings

import numpy as np
from mpi4py import MPI

import oar

comm = MPI.COMM_WORLD
checkpoints = oar.Checkpoints(sys.argv[1], comm=comm)


def whole_at(step):
    rows = np.arange(900_000, dtype=np.float32).reshape(9, -1) + step
    return {"rows": rows, "cube": np.arange(60).reshape(3, 4, 5) * step, "few": np.arange(2.0)}


def shard_of(array, axis):
    """Uneven, and empty on some ranks."""
    size = array.shape[axis]
    begin, end = (size * rank**2 // comm.size**2 for rank in (comm.rank, comm.rank + 1))
    offset = [begin * (each == axis) for each in range(array.ndim)]
    return oar.Shard(array.take(range(begin, end), axis), array.shape, offset)


def state_at(step):
    whole = whole_at(step)
    model = {
        name: shard_of(whole[name], axis) for name, axis in [("rows", 0), ("cube", 2), ("few", 0)]
    }
    return {"model": model, "epoch": step, "seeds": {comm.rank: comm.rank + step}}


def assert_refused(text, *args):
    try:
        checkpoints.save(*args)
    except oar.Error as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"saved despite: {text}")


def save():
    checkpoints.save(1, state_at(1))
    checkpoints.save(2, state_at(2), wait=False, incremental=True)
    comm.barrier()
    checkpoints.wait()
    cells = np.zeros(1)
    assert_refused("[4:5] is missing", 3, oar.Shard(cells, [5], [comm.rank]))
    assert_refused("[0:1] is stored twice", 3, oar.Shard(cells, [2], [comm.rank // 2]))
    assert_refused("'loss': it differs on rank 1", 3, {"loss": comm.rank})
    assert_refused("rank 1 step 4", 3 + comm.rank, {})
    assert_refused("", 3, {"f": print} if comm.rank == 2 else {})
    assert checkpoints.steps() == [1, 2]


def restore(step=2):
    seeds = {rank: rank + step for rank in range(4)}
    expected = {"model": whole_at(step), "epoch": step, "seeds": seeds}
    np.testing.assert_equal(checkpoints.restore(), (step, expected))
    wanted = {name: shard_of(array, -1 % array.ndim) for name, array in whole_at(step).items()}
    wanted["cube"] = shard_of(whole_at(step)["cube"], 1)
    target = {n: oar.Shard(np.zeros_like(s.data), s.shape, s.offset) for n, s in wanted.items()}
    assert checkpoints.restore(into={"model": target}, keys="model")[0] == step
    for name, shard in wanted.items():
        np.testing.assert_equal(target[name].data, shard.data)


def fall_back():
    """Only the last rank reads the damaged rows, yet all pass the step over."""
    target = {"model": {"rows": shard_of(np.zeros_like(whole_at(0)["rows"]), 0)}}
    with warnings.catch_warnings(action="ignore"):
        assert checkpoints.restore(into=target, keys="model/rows")[0] == 1
    assert list(checkpoints.passed_over) == [2]
    np.testing.assert_equal(target["model"]["rows"].data, state_at(1)["model"]["rows"].data)


def die():
    """The last rank is killed by the system in the middle of its write."""
    if comm.rank == comm.size - 1:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    checkpoints.save(3, state_at(3))
    os._exit(0)


globals()[sys.argv[2]]()
