"""Builds a small network with Fluid, runs it, saves it, and runs what was saved as a model."""

import tempfile

import numpy as np

import oar
from oar.paddle import fluid

x = fluid.data("x", shape=[-1, 4], dtype="float32")
half = fluid.ParamAttr(initializer=fluid.initializer.Constant(0.5))
hidden = fluid.layers.fc(x, size=8, param_attr=half, act="relu")
y = fluid.layers.fc(hidden, size=1, param_attr=half)

exe = fluid.Executor(fluid.CPUPlace())
exe.run(fluid.default_startup_program())
rows = np.array([[1, 2, 3, 4], [-1, -2, -3, -4]], "float32")
(result,) = exe.run(feed={"x": rows}, fetch_list=[y])
print(y.name, result.ravel())

with tempfile.TemporaryDirectory() as folder:
    fluid.io.save_inference_model(folder, ["x"], [y], exe)
    print("as a model", oar.Model(folder).run({"x": rows})[y.name].ravel())
