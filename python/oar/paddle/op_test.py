"""Paddle's harness for testing one operator, which `install()` makes importable as `op_test`."""

from __future__ import annotations

import unittest
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oar.paddle._missing import missing_names
from oar.paddle.fluid import Executor, LoDTensor, Program, Scope
from oar.paddle.fluid._places import Place, available_places
from oar.paddle.fluid._types import VarType

__all__ = [
    "OpTest",
    "convert_float_to_uint16",
    "convert_uint16_to_float",
    "randomize_probability",
    "skip_check_grad_ci",
]


def randomize_probability(batch_size: int, class_num: int, dtype: Any = "float32") -> NDArray[Any]:
    """Random rows that each sum to 1."""
    weights = np.random.uniform(0.1, 1.0, (batch_size, class_num)).astype(dtype)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def convert_float_to_uint16(values: Any) -> NDArray[np.uint16]:
    """The bits of bfloat16. As in Paddle's harness, it truncates."""
    return (np.array(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def convert_uint16_to_float(bits: Any) -> NDArray[np.float32]:
    return np.asarray(np.asarray(bits, np.uint32) << 16, np.uint32).view(np.float32)


def skip_check_grad_ci(reason: str) -> Any:
    """Oar has no gradients to check, so the class stays as it is."""
    return lambda cls: cls


def _entries(slots: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, list[list[int]]]]:
    """Each (slot, variable, array, sequence lengths). A slot holds a value, or a list of (name,
    value); a value is an array, or (array, lengths)."""
    for slot, content in slots.items():
        for name, value in content if isinstance(content, list) else [(slot, content)]:
            array, lengths = value if isinstance(value, tuple) else (value, [])
            yield slot, name, np.asarray(array), [list(map(int, level)) for level in lengths]


class OpTest(unittest.TestCase):
    """A subclass's `setUp` sets `op_type`, `inputs`, `outputs` and, if there are any, `attrs`."""

    op_type: str
    inputs: Mapping[str, Any] = {}
    outputs: Mapping[str, Any]
    attrs: Mapping[str, Any] = {}

    @classmethod
    def setUpClass(cls) -> None:
        cls.addClassCleanup(np.random.set_state, np.random.get_state())
        np.random.seed(123)

    def _run(self, place: Place, fetches: Sequence[str]) -> list[LoDTensor]:
        program, feed = Program(), {}
        block = program.global_block()
        inputs: dict[str, list[str]] = {}
        outputs: dict[str, list[str]] = {}
        for slot, name, array, lengths in _entries(self.inputs):
            feed[name] = LoDTensor(lengths)
            feed[name].set(array, place)
            block.create_var(name, array.shape, array.dtype, len(lengths))
            inputs.setdefault(slot, []).append(name)
        for slot, name, array, _ in _entries(self.outputs):
            # Paddle gave a full reduction the shape [1] until 2.5, and then []. Both are right.
            block.create_var(name, [1] if array.shape == (1,) and name not in feed else None)
            outputs.setdefault(slot, []).append(name)
        block.append_op(self.op_type, inputs, outputs, self.attrs)
        return Executor(place).run(program, feed, fetches, scope=Scope(), return_numpy=False)

    def calc_output(self, place: Place) -> list[LoDTensor]:
        """The operator's outputs, in the order of `outputs`."""
        return self._run(place, [name for _, name, _, _ in _entries(self.outputs)])

    def _compare(
        self, where: str, result: LoDTensor, expected: NDArray[Any], **tolerances: Any
    ) -> None:
        actual = np.array(result)
        self.assertEqual(actual.shape, expected.shape, f"{where} has the wrong shape")
        # NumPy makes float64 of whatever meets a Python float, so it says nothing of the type.
        if expected.dtype != np.float64:
            self.assertEqual(actual.dtype, expected.dtype, f"{where} has the wrong type")
        if result._dtype() == VarType.BF16:
            actual = convert_uint16_to_float(actual)
            if expected.dtype == np.uint16:
                expected = convert_uint16_to_float(expected)
            # The expectation may be truncated where the operator rounds.
            tolerances["rtol"] = max(tolerances["rtol"], 2**-7)
        message = f"{where} has the wrong values"
        if expected.dtype.kind in "iub":
            np.testing.assert_array_equal(actual, expected, message)
        else:
            np.testing.assert_allclose(actual, expected, err_msg=message, **tolerances)

    def check_output_with_place(
        self,
        place: Place,
        atol: float = 1e-5,
        no_check_set: Sequence[str] | None = None,
        equal_nan: bool = False,
        check_dygraph: bool = True,
        inplace_atol: float | None = None,
        check_eager: bool = False,
        rtol: float = 1e-5,
    ) -> None:
        """Runs the operator, and compares each output's shape, type, values and LoD.

        The LoD is compared where the expectation has one. Integers must be equal.
        """
        checked = [
            entry for entry in _entries(self.outputs) if entry[0] not in (no_check_set or ())
        ]
        self.assertTrue(checked, "there is no output to check")
        results = self._run(place, [name for _, name, _, _ in checked])
        for (_, name, expected, lengths), result in zip(checked, results, strict=True):
            where = f"output {name} of {self.op_type} on {place}"
            self._compare(where, result, expected, atol=atol, rtol=rtol, equal_nan=equal_nan)
            if lengths:
                actual = result.recursive_sequence_lengths()
                self.assertEqual(actual, lengths, f"{where} has the wrong LoD")

    def check_output(self, *args: Any, **kwargs: Any) -> None:
        """`check_output_with_place`, on every place that is available."""
        for place in available_places():
            self.check_output_with_place(place, *args, **kwargs)

    def check_grad(self, *args: Any, **kwargs: Any) -> None:
        self.skipTest("Oar computes no gradients")

    check_grad_with_place = check_grad


__getattr__ = missing_names(__name__)
