"""The harness must be able to fail."""

import numpy as np
import pytest

from oar.paddle import op_test

X = np.arange(6, dtype="float32").reshape(3, 2)
FILLED = np.full((3, 2), 2, "float32")


def check(expected, **attrs):
    case = op_test.OpTest()
    case.op_type, case.attrs = "fill_any_like", {"value": 2.0, **attrs}
    case.inputs, case.outputs = {"X": (X, [[1, 2]])}, {"Out": expected}
    case.check_output()


def test_right_expectations_pass():
    check((FILLED, [[1, 2]]))
    check(FILLED.astype("float64") + 1e-10, dtype=2)
    check(op_test.convert_float_to_uint16(FILLED), dtype=22)


@pytest.mark.parametrize(
    ("expected", "attrs", "what"),
    [
        (FILLED + np.eye(3, 2, dtype="float32") / 1000, {}, "values"),
        (FILLED * np.nan, {}, "values"),
        (FILLED.astype("float64") + 0.5, {"dtype": 2}, "values"),
        (op_test.convert_float_to_uint16(FILLED + 0.1), {"dtype": 22}, "values"),
        (FILLED[:1], {}, "shape"),
        (FILLED.astype("int32"), {}, "type"),
        (FILLED, {"dtype": 6}, "type"),
        ((FILLED, [[2, 1]]), {}, "LoD"),
    ],
)
def test_wrong_expectations_fail(expected, attrs, what):
    with pytest.raises(
        AssertionError, match=f"Out of fill_any_like on CPUPlace has the wrong {what}"
    ):
        check(expected, **attrs)


def test_slots_take_lists():
    case = op_test.OpTest()
    case.op_type, case.attrs = "split", {"num": 2, "axis": 1}
    case.inputs, case.outputs = {"X": X}, {"Out": [("a", X[:, :1]), ("b", X[:, 1:])]}
    case.check_output()
    case.outputs["Out"][1] = "b", X[:, :1]
    with pytest.raises(AssertionError, match="output b"):
        case.check_output()


def test_helpers():
    assert op_test.convert_float_to_uint16(np.uint32([0x3F80C000]).view("float32")) == 0x3F80
    assert op_test.convert_uint16_to_float([0x3F80]) == 1
    np.testing.assert_allclose(op_test.randomize_probability(3, 5).sum(1), 1, rtol=1e-6)
