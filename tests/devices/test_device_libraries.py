"""Oar's declarations against the libraries' headers, and as much of CUDA as needs no GPU."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CUDA_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
needs_cuda = pytest.mark.skipif(
    not (CUDA_HEADERS / "nvrtc.h").exists() or not ctypes.util.find_library("nvrtc"),
    reason="needs the CUDA toolkit's headers and NVRTC",
)

MATCHES = """
#define FUNCTION(result, name, ...) \\
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
#define CONSTANT(name, value) _Static_assert(name == value, #name);
"""


def check_declarations(headers, lists):
    source = "".join(f"#include <{header}>\n" for header in headers) + MATCHES + lists
    flags = [f"-I{ROOT / 'src'}", f"-I{CUDA_HEADERS}", "-DCL_TARGET_OPENCL_VERSION=120"]
    subprocess.run(["cc", "-fsyntax-only", *flags, "-xc", "-"], input=source, text=True, check=True)


def test_opencl_declarations():
    check_declarations(
        ["CL/cl.h", "devices/opencl_api.h"],
        "OAR_OPENCL_FUNCTIONS(FUNCTION) OAR_OPENCL_CONSTANTS(CONSTANT)",
    )


@needs_cuda
def test_cuda_declarations():
    check_declarations(
        ["cuda.h", "nvrtc.h", "devices/cuda_api.h"],
        "OAR_CUDA_FUNCTIONS(FUNCTION) OAR_NVRTC_FUNCTIONS(FUNCTION) OAR_CUDA_CONSTANTS(CONSTANT)",
    )


ON_CUDA = """
import sys, numpy as np, oar, pytest
from oar.paddle import fluid

assert fluid.core.is_compiled_with_cuda()
tensor, array = fluid.LoDTensor(), np.arange(7.0)
tensor.set(array, fluid.CUDAPlace(0))
assert tensor._place() == fluid.CUDAPlace(0) and np.array_equal(tensor, array)

model, sample = oar.Model(sys.argv[1], place="cuda"), np.load(sys.argv[1] + "/sample.npy")
name = model.inputs[0].name
with pytest.raises(MemoryError, match="CUDA error 2 in cuMemAlloc"):
    model.run({name: np.zeros((100000, *sample.shape[1:]), sample.dtype)})
assert {step.place for step in model.profile({name: sample}) if step.flops} == {"cuda:0"}
"""


@needs_cuda
@pytest.mark.parametrize(("architecture", "start"), [(86, b"\x7fELF"), (990, b"//")])
def test_nvrtc_compiles_the_kernels_for_the_driver(tmp_path, architecture, start):
    """A device that NVRTC knows gets a cubin, and a newer one PTX."""
    build = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{CUDA_HEADERS}", "-olibcuda.so.1"]
    subprocess.run([*build, HERE / "fake_libcuda.c"], cwd=tmp_path, check=True)
    libraries = os.pathsep.join(filter(None, [str(tmp_path), os.getenv("LD_LIBRARY_PATH")]))
    env = {
        "LD_LIBRARY_PATH": libraries,
        "XDG_CACHE_HOME": str(tmp_path),
        "FAKE_SM": str(architecture),
        "CUDA_CACHE_DISABLE": "1",
    }
    command = [sys.executable, "-c", ON_CUDA, ROOT / "examples/digits"]
    subprocess.run(command, env=os.environ | env, check=True)
    (entry,) = (tmp_path / "oar").iterdir()
    assert entry.read_bytes().startswith(start)
