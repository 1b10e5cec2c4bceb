"""resume_training.py FOLDER: trains a small network, and resumes wherever it was killed.

It prints a digest of its weights, which is the same however often it was interrupted.
"""

import hashlib
import sys
from typing import Any

import numpy as np

import oar

STEPS, SAVE_EVERY, RATE, MOMENTUM = 1500, 50, 0.02, 0.9

rng = np.random.default_rng(0)
weights = {"hidden": rng.normal(0, 0.5, (4, 32)), "output": rng.normal(0, 0.1, (32, 1))}
velocity = {name: np.zeros_like(array) for name, array in weights.items()}
state: dict[str, Any] = {"weights": weights, "velocity": velocity, "rng": rng.bit_generator.state}

with oar.Checkpoints(sys.argv[1], keep=2) as checkpoints:
    resumed, _ = checkpoints.restore(into=state)
    rng.bit_generator.state = state["rng"]
    print(f"resuming after step {resumed}" if resumed else "starting", flush=True)

    for step in range((resumed or 0) + 1, STEPS + 1):
        x = rng.normal(size=(64, 4))
        hidden = np.tanh(x @ weights["hidden"])
        error = (hidden @ weights["output"] - np.sin(x.sum(1, keepdims=True) / 2)) / len(x)
        gradients = {
            "hidden": x.T @ (error @ weights["output"].T * (1 - hidden**2)),
            "output": hidden.T @ error,
        }
        for name, gradient in gradients.items():
            velocity[name] = MOMENTUM * velocity[name] + gradient
            weights[name] -= RATE * velocity[name]
        if step % SAVE_EVERY == 0:
            state["rng"] = rng.bit_generator.state
            checkpoints.save(step, state, wait=False)
            print(f"step {step}: loss {len(x) * (error**2).sum():.5f}", flush=True)

print(hashlib.sha256(b"".join(array.tobytes() for array in weights.values())).hexdigest())
