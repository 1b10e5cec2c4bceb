"""Running an operator on inputs that arrive with their channels last."""

import numpy as np

from support.models import Builder, Weight


def channels_last(model, array):
    """The same finite float32 maps, as a convolution leaves them."""
    ones = np.ones((array.shape[1], 1, 1, 1), np.float32)
    return model.op(
        "depthwise_conv2d", "Output", Input=array, Filter=Weight(ones), groups=array.shape[1]
    )


def in_both_layouts(kind, /, outputs="Out", moved=("X",), **arguments):
    """Yields the results with dense inputs, and then with the slots in `moved` channels last."""
    for slots in ((), moved):
        model = Builder()
        given = arguments | {slot: channels_last(model, arguments[slot]) for slot in slots}
        made = model.op(kind, outputs, **given)
        model.fetch(*([made] if isinstance(outputs, str) else made))
        results, serial = (model.run(precision="exact", threads=n) for n in (2, 1))
        assert [r.tobytes() for r in results] == [r.tobytes() for r in serial]
        yield results[0] if isinstance(outputs, str) else results
