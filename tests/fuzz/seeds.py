"""A pytest plugin that keeps the small models and tensor files of a test run, as fuzzing seeds.

    pytest -p fuzz.seeds --seeds build/seeds

tests/fuzz/model_case.h gives the layout of a model's seed.
"""

import contextlib
import functools
import hashlib
import os
import struct
from pathlib import Path

import numpy as np
import pytest

import oar
from support.models import stream

SEPARATOR = b"<PART>"
LARGEST_TO_FUZZ = 12 << 10
LARGEST = 512 << 10  # those between go in large/, for comparing CPUs
SEEDS_PER_TEST = 20


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True, help="the folder for the seeds")


def _small_file(path):
    path = Path(os.fsdecode(path))
    return path.read_bytes() if path.is_file() and path.stat().st_size <= LARGEST else b""


def _stream_with_lod(value):
    levels = getattr(value, "lod", [])
    lod = b"".join(struct.pack(f"<{len(ends) + 1}Q", 8 * len(ends), *ends) for ends in levels)
    return struct.pack("<IQ", 0, len(levels)) + lod + stream(np.asarray(value))[12:]


def _model_files(recipe):
    if recipe.in_memory:
        return recipe.program, recipe.params
    path = Path(os.fsdecode(recipe.program))
    if path.is_dir():
        path = [*path.glob("*.pdmodel"), *path.glob("*.json")][0]
    return _small_file(path), _small_file(path.with_suffix(".pdiparams"))


def _after(patch, owner, name, observe):
    """Has `observe` see the arguments of each call that succeeds. It may fail on odd ones."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def observed(*args, **options):
        result = original(*args, **options)
        with contextlib.suppress(OSError, LookupError, TypeError, ValueError):
            observe(*args, **options)
        return result

    patch.setattr(owner, name, observed)


@pytest.fixture(autouse=True)
def _keep_seeds(request):
    kept, files = set(), {}

    def keep(corpus, content):
        if 0 < len(content) <= LARGEST and len(kept) < SEEDS_PER_TEST:
            size = "large" if len(content) > LARGEST_TO_FUZZ else ""
            folder = request.config.option.seeds / size / corpus
            folder.mkdir(parents=True, exist_ok=True)
            (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)
            kept.add(content)

    def loaded(model, _state):
        files[id(model)] = _model_files(model._recipe)

    def ran(model, feed, *_, **__):
        program, params = files[id(model)]
        values = [feed[port.name] for port in model.inputs]
        corpus = {b"{": "pir", b"\n": "program_desc"}[program[:1]]
        if sum(np.size(value) for value in values) < LARGEST:
            feeds = b"".join(map(_stream_with_lod, values))
            keep(corpus, SEPARATOR.join([program, params, feeds]))

    def read(path, *_, **__):
        keep("tensor_file", _small_file(path))

    with pytest.MonkeyPatch.context() as patch:
        _after(patch, oar.Model, "__setstate__", loaded)
        _after(patch, oar.Model, "run", ran)
        _after(patch, oar, "load", read)
        _after(patch, oar, "open", read)
        yield
