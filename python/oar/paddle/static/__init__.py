"""Fluid under the names of Paddle 2."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from oar.paddle._missing import missing_names
from oar.paddle.fluid import (
    CompiledProgram,
    Executor,
    Program,
    Scope,
    Variable,
    cpu_places,
    data,
    default_main_program,
    default_startup_program,
    global_scope,
    io,
    load,
    load_program_state,
    name_scope,
    program_guard,
    save,
    scope_guard,
    set_program_state,
)
from oar.paddle.fluid._types import as_list
from oar.paddle.fluid.io import Path, load_vars, save_vars
from oar.paddle.fluid.layer_helper import as_variable
from oar.paddle.fluid.layers import create_global_var, create_parameter
from oar.paddle.static import nn

__all__ = [
    "CompiledProgram", "Executor", "Program", "Scope", "Variable", "cpu_places",
    "create_global_var", "create_parameter", "data", "default_main_program",
    "default_startup_program", "global_scope", "load", "load_inference_model",
    "load_program_state", "load_vars", "name_scope", "nn", "program_guard", "save",
    "save_inference_model", "save_vars", "scope_guard", "set_program_state",
]  # fmt: skip


def save_inference_model(
    path_prefix: Path,
    feed_vars: Variable | Sequence[Variable],
    fetch_vars: Variable | Sequence[Variable],
    executor: Executor,
    program: Program | None = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
) -> None:
    """Writes `<path_prefix>.pdmodel` and `<path_prefix>.pdiparams`."""
    folder, stem = os.path.split(os.fspath(path_prefix))
    feeds = [as_variable(var).name for var in as_list(feed_vars)]
    files = f"{stem}.pdmodel", f"{stem}.pdiparams"
    io.save_inference_model(folder, feeds, fetch_vars, executor, program, *files)


def load_inference_model(
    path_prefix: Path | None,
    executor: Executor,
    model_filename: Path | bytes | None = None,
    params_filename: Path | bytes | None = None,
) -> list[Any]:
    """Gives [program, names of the feeds, variables to fetch], for a model of any release.

    `path_prefix` is a prefix, a folder or a program file. The two names, where they are given, are
    of files in that folder, or beside that prefix; Paddle lets them go without their suffix.
    """
    if path_prefix is None:
        return io.load_inference_model(None, executor, model_filename, params_filename)

    def find(name: Path | bytes, *suffixes: str) -> str:
        folders = os.fspath(path_prefix), os.path.dirname(path_prefix)
        stems = [os.path.join(folder, os.fsdecode(name)) for folder in folders]
        paths = (stem + suffix for stem in stems for suffix in ("", *suffixes))
        return next(filter(os.path.isfile, paths), stems[0])

    program = find(model_filename, ".pdmodel", ".json") if model_filename else path_prefix
    params = find(params_filename, ".pdiparams") if params_filename else None
    return io.load_inference_model("", executor, program, params)


__getattr__ = missing_names(__name__)
