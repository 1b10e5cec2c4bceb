"""Oar and its peers behind one interface, each in a process of its own.

A loader takes the imported module and a `Job`. It gives a function from a feed to a list of arrays.
Peers compute in float32, and are otherwise set up for the lowest latency.
"""

import functools
import importlib
import importlib.util
import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Job(NamedTuple):
    program: Path
    params: Path | None  # None where each parameter has its own file
    onnx: Path | None
    threads: int
    feed: dict


class Failure(Exception):
    """A runtime could not do what it was asked."""


def load_oar(oar, job, precision):
    model = oar.Model(job.program, job.threads, precision=precision, params=job.params)
    return lambda feed: [np.asarray(array) for array in model.run(feed).values()]


def load_paddle(inference, job, optimised):
    files = (job.program, job.params) if job.params else (job.program.parent,)
    config = inference.Config(*map(str, files))
    config.disable_gpu()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(job.threads)
    config.switch_ir_optim(optimised)
    if optimised:
        config.enable_mkldnn()
    else:
        config.disable_mkldnn()
    predictor = inference.create_predictor(config)

    def run(feed):
        for name, array in feed.items():
            predictor.get_input_handle(name).copy_from_cpu(array)
        predictor.run()
        return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]

    return run


def load_onnxruntime(onnxruntime, job):
    if not job.onnx:
        raise Failure("it needs --onnx, or a paddle2onnx that can convert this model")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(str(job.onnx), options, ["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def load_openvino(openvino, job, fixed):
    core = openvino.Core()
    try:
        model = core.read_model(str(job.onnx or job.program))
    except RuntimeError:
        model = core.read_model(str(job.program))  # A conversion may be at fault.
    if fixed:
        model.reshape({name: list(array.shape) for name, array in job.feed.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
        "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than it is given
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True).values())


class Runtime(NamedTuple):
    module: str
    load: Callable
    tolerance: float = 5e-4  # as a share of an output's largest magnitude

    @property
    def installed(self):
        return importlib.util.find_spec(self.module.partition(".")[0]) is not None


RUNTIMES = {
    "oar": Runtime("oar", functools.partial(load_oar, precision="auto"), 3e-3),
    "oar-exact": Runtime("oar", functools.partial(load_oar, precision="exact")),
    "oar-fast": Runtime("oar", functools.partial(load_oar, precision="fast"), 4e-2),
    "paddle": Runtime("paddle.inference", functools.partial(load_paddle, optimised=True)),
    "paddle-plain": Runtime("paddle.inference", functools.partial(load_paddle, optimised=False)),
    "onnxruntime": Runtime("onnxruntime", load_onnxruntime),
    "openvino": Runtime("openvino", functools.partial(load_openvino, fixed=False)),
    "openvino-fixed": Runtime("openvino", functools.partial(load_openvino, fixed=True)),
}


def timed(function, *args):
    start = time.perf_counter()
    result = function(*args)
    return result, time.perf_counter() - start


class Session:
    """What a worker can be asked to do. NumPy is imported already, for every runtime alike."""

    def start(self, name, job):
        """Gives the outputs, and the seconds to import, to load and to run for the first time."""
        module, importing = timed(importlib.import_module, RUNTIMES[name].module)
        self.run, loading = timed(RUNTIMES[name].load, module, job)
        self.feed = job.feed
        outputs, first = timed(self.run, self.feed)
        return [np.array(output) for output in outputs], (importing, loading, first)

    def repeat(self, seconds):
        """The time of each call in a turn that long, after one that warms the caches."""
        self.run(self.feed)
        end = time.perf_counter() + seconds
        times = [timed(self.run, self.feed)[1]]
        while time.perf_counter() < end:
            times.append(timed(self.run, self.feed)[1])
        return times

    def new_shape(self, shapes):
        """The time of the first call with these shapes, over the median of the next three."""
        feed = {name: np.resize(array, shapes[name]) for name, array in self.feed.items()}
        self.run(self.feed)
        first, *repeats = (timed(self.run, feed)[1] for _ in range(4))
        return first / sorted(repeats)[1]

    def peak_bytes(self):
        """Not getrusage's figure, which a process inherits from its parent."""
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def convert_to_onnx(self, job, path):
        import paddle2onnx

        files = [str(file.absolute()) for file in (job.program, job.params, path)]
        os.chdir(path.parent)  # It leaves temporary files behind.
        paddle2onnx.export(*files, opset_version=16)


def serve(connection, verbose):
    if not verbose:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    session = Session()
    while True:
        method, args = connection.recv()
        try:
            connection.send((getattr(session, method)(*args), None))
        except Exception as problem:
            connection.send((None, " ".join(str(problem).split()) or repr(problem)))


class Worker:
    """A fresh interpreter, so that runtimes share no libraries or threads, and may crash."""

    def __init__(self, verbose=False):
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, verbose), daemon=True)
        self._process.start()
        theirs.close()

    def ask(self, method, *args):
        try:
            self._connection.send((method, args))
            result, problem = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise Failure(f"its process ended with code {self._process.exitcode}") from None
        if problem:
            raise Failure(problem)
        return result

    def close(self):
        self._process.kill()
        self._process.join()
        self._connection.close()
