"""ray_job.py MODEL: runs the `arithmetic` network on a local cluster, and kills a worker midway."""

import os
import signal
import sys
import time

import numpy as np
import ray

import oar.ray

ROWS = 400


def rows(batch):
    a = np.repeat(batch["id"][:, None], 1024, axis=1).astype(np.float32)
    return {"id": batch["id"], "a": a, "v3": np.ones_like(a)}


def live_workers():
    actors = ray._private.state.actors().values()
    ours = [a for a in actors if "_Worker" in a["ActorClassName"] and a["State"] == "ALIVE"]
    return [actor["Pid"] for actor in ours]


def a_killed_worker_loses_no_row(model):
    # Rows are held back until the kill, so that work is surely left when it comes.
    gate = os.path.join(os.path.dirname(model), "killed")

    def gated_rows(batch):
        while batch["id"][0] >= ROWS // 2 and not os.path.exists(gate):
            time.sleep(0.05)
        return rows(batch)

    data = ray.data.range(ROWS, override_num_blocks=20).map_batches(gated_rows, batch_size=20)
    results = oar.ray.predict(
        data, model, columns={"v2": "a"}, batch_size=20, workers=1, num_cpus=0.5
    )
    seen, killed = [], None
    for block in results.iter_batches(batch_size=None, prefetch_batches=0):
        if killed is None:
            (killed,) = live_workers()
            os.kill(killed, signal.SIGKILL)
            open(gate, "w").close()
        assert sorted(block) == ["id", "v5", "v6"]
        assert (block["v5"] == 2 * (block["id"][:, None] - 1)).all()
        seen += block["id"].tolist()
    assert sorted(seen) == list(range(ROWS))


def rows_may_differ_in_shape(model):
    items = [{"n": n, "v2": np.full(n, 3, "f"), "v3": np.ones(n, "f")} for n in (1, 2, 5)]
    results = oar.ray.predict(ray.data.from_items(items), oar.Model(model), workers=1).take_all()
    assert {row["n"]: row["v6"].tolist() for row in results} == {n: [-2] * n for n in (1, 2, 5)}


if __name__ == "__main__":
    ray.init(
        "local", num_cpus=3, num_gpus=0, object_store_memory=200 << 20, include_dashboard=False
    )
    try:
        a_killed_worker_loses_no_row(sys.argv[1])
        rows_may_differ_in_shape(sys.argv[1])
    finally:
        ray.shutdown()
