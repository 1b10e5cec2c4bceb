"""Odd shapes and extreme attributes give a result or an error, and nothing worse."""

import random

import numpy as np
import pytest

import oar
from support.models import one_op

# An operator's arguments, each with a mark: tensor, list of tensors, indices, number, or list of
# numbers. After the arrow comes its output, where that is not one "Out".
SIGNATURES = """
    reshape2 X:t shape:N; flatten2 X:t axis:n; flatten_contiguous_range X:t start_axis:n stop_axis:n
    squeeze2 X:t axes:N; unsqueeze2 X:t axes:N; transpose2 X:t axis:N; flip X:t axis:N
    slice Input:t axes:N starts:N ends:N decrease_axis:N; crop_tensor X:t shape:N offsets:N
    strided_slice Input:t axes:N starts:N ends:N strides:N
    set_value Input:t ValueTensor:t axes:N starts:N ends:N steps:N decrease_axes:N none_axes:N
    concat X:T axis:n; stack X:T axis:n > Y; split X:t axis:n sections:N > Out Out
    unstack X:t axis:n > Y Y; expand_v2 X:t shape:N; tile X:t repeat_times:N
    expand_as X:t target_tensor:t; meshgrid X:T > Out Out; broadcast_tensors X:T > Out Out
    repeat_interleave X:t RepeatsTensor:i dim:n; repeat_interleave X:t Repeats:n dim:n
    gather X:t Index:i axis:n; gather_nd X:t Index:i; index_sample X:t Index:i
    take_along_axis Input:t Index:i Axis:n > Result; lookup_table_v2 W:t Ids:i padding_idx:n
    put_along_axis Input:t Index:i Value:t Axis:n > Result; one_hot X:i depth:n
    scatter X:t Ids:i Updates:t; scatter_nd_add X:t Index:i Updates:t; where_index Condition:t
    pad X:t paddings:N; roll X:t shifts:N axis:N; pixel_shuffle X:t upscale_factor:n
    pixel_unshuffle X:t downscale_factor:n; shuffle_channel X:t group:n; tril_triu X:t diagonal:n
    diagonal Input:t offset:n axis1:n axis2:n; diag_v2 X:t offset:n; eye num_rows:n num_columns:n
    fill_constant_batch_size_like Input:t shape:N input_dim_idx:n output_dim_idx:n
    range Start:i End:i Step:i; linspace Start:i Stop:i Num:i; randint shape:N low:n high:n
    uniform_random shape:N diag_num:n diag_step:n
"""
ROUNDS = 40


def argument(mark, rng, shape, length):
    def number():
        if rng.random() < 0.12:
            return rng.choice([2**63 - 1, -(2**63), 2**62, 2**31, -(2**31), 17])
        return rng.choice([-2, -1, 0, 0, 0, 1, 1, 1, 2, 3])

    if mark == "n":
        return number()
    if mark == "N":
        return [number() for _ in range(length if rng.random() < 0.8 else rng.randrange(3))]
    if mark == "T":
        return [argument("t", rng, shape, length) for _ in range(2)]
    if rng.random() < 0.4:
        shape = [rng.randrange(4) for _ in range(rng.randrange(3))]
    if mark == "t":
        return np.ones(shape, np.float32)
    return np.int64([number() for _ in np.ndindex(*shape)]).reshape(shape)


@pytest.mark.parametrize(
    "signature", [s.strip() for s in SIGNATURES.strip().replace("\n", ";").split(";")]
)
def test_a_result_or_an_error(signature):
    rng = random.Random(signature)
    inputs, _, results = signature.partition(">")
    kind, *marked = inputs.split()
    slots = results.split() or ["Out"]
    ran = 0
    for round_number in range(50 * ROUNDS):
        if ran and round_number >= ROUNDS:
            return
        shape = [rng.choice([0, 1, 1, 2, 2, 4]) for _ in range(rng.randrange(5))]
        length = rng.choice([0, 1, len(shape), 2 * len(shape)])
        arguments = {
            name: argument(mark, rng, shape, length)
            for name, mark in (m.split(":") for m in marked)
        }
        try:
            one_op(kind, {slots[0]: len(slots)}, **arguments).run(memory_limit=1 << 22)
            ran += 1
        except oar.Error as error:
            assert isinstance(error, ValueError | IndexError | MemoryError)
    pytest.fail("no arguments were accepted")
