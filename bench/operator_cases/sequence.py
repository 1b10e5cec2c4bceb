"""Operators on sequences, recurrent layers and decoders."""

import numpy as np

from support.models import Weight, one_op

try:
    from oar import Tensor
except ImportError:

    class Tensor(np.ndarray):
        """An array with LoD, for Paddle's interpreter."""


def first_output(kind, outputs, **arguments):
    model = one_op(kind, outputs, **arguments)
    del model.fetches[1:]
    return model


def cases(large, rng):
    count, steps, size, tags = (128, 48, 128, 57) if large else (2, 6, 16, 5)
    lengths = np.r_[steps, rng.integers(steps // 3, steps, count - 1)]
    offsets = [0, *np.cumsum(lengths).tolist()]

    def random(*shape):
        return (rng.random(shape, np.float32) - 0.5) / 4

    def with_lod(array):
        array = array.view(Tensor)
        array.lod = [offsets]
        return array

    def rows(width):
        return with_lod(random(offsets[-1], width))

    def weight(*shape):
        return Weight(random(*shape))

    x = rows(size)
    yield "sequence_concat", one_op("sequence_concat", X=[x, x])
    yield "sequence_reverse", one_op("sequence_reverse", "Y", X=x)
    yield "sequence_expand", one_op("sequence_expand", X=random(count, size), Y=rows(1))
    yield "sequence_expand_as", one_op("sequence_expand_as", X=random(count, size), Y=rows(1))
    yield (
        "sequence_mask",
        one_op("sequence_mask", "Y", X=lengths, maxlen=size * 8, out_dtype=np.float32),
    )
    yield "sequence_pad", one_op("sequence_pad", ["Out", "Length"], X=x, PadValue=weight(1))
    yield "sequence_unpad", one_op("sequence_unpad", X=random(count, steps, size), Length=lengths)
    for kind in ["SUM", "MAX", "LAST"]:
        pool = first_output("sequence_pool", ["Out", "MaxIndex"], X=x, pooltype=kind, is_test=True)
        yield f"sequence_pool {kind}", pool
    yield "sequence_softmax", one_op("sequence_softmax", X=rows(1))
    window = {"contextLength": 3, "contextStart": -1}
    yield "sequence_conv", one_op("sequence_conv", X=x, Filter=weight(3 * size, size), **window)
    yield "lod_reset", one_op("lod_reset", X=x, target_lod=[0, len(x)])
    yield (
        "ctc_align",
        one_op("ctc_align", "Output", Input=with_lod(rng.integers(0, 4, (len(x), 1)))),
    )

    moves = random(tags + 2, tags)
    yield (
        "crf_decoding",
        one_op("crf_decoding", "ViterbiPath", Emission=rows(tags), Transition=Weight(moves)),
    )
    padded = {"Input": random(count, steps, tags), "Length": lengths}
    yield (
        "viterbi_decode",
        one_op("viterbi_decode", ["Scores", "Path"], Transition=Weight(moves[2:]), **padded),
    )

    gru = {"Weight": weight(size, 3 * size), "Bias": weight(1, 3 * size)}
    slots = ["Hidden", "BatchGate", "BatchResetHiddenPrev", "BatchHidden"]
    yield "gru", first_output("gru", slots, Input=rows(3 * size), is_test=True, **gru)
    step = {"Input": random(count, 3 * size), "HiddenPrev": random(count, size)}
    yield "gru_unit", first_output("gru_unit", ["Hidden", "Gate", "ResetHiddenPrev"], **step, **gru)
    lstm = {"Weight": weight(size, 4 * size), "Bias": weight(1, 7 * size)}
    slots = ["Hidden", "Cell", "BatchGate", "BatchCellPreAct"]
    yield "lstm", first_output("lstm", slots, Input=rows(4 * size), is_test=True, **lstm)

    for mode, gates, states, batch in [("LSTM", 4, 2, 1), ("LSTM", 4, 2, 6), ("GRU", 3, 1, count)]:
        matrices = [weight(gates * size, size) for _ in range(4)]
        rnn = first_output(
            "rnn", {"Out": 1, "State": states, "Reserve": 1, "DropoutState": 1},
            Input=random(steps, batch, size), PreState=[random(2, batch, size)] * states,
            WeightList=matrices + [weight(gates * size) for _ in matrices], mode=mode,
            is_bidirec=True, is_test=True, hidden_size=size, input_size=size,
        )  # fmt: skip
        yield f"rnn {mode} batch {batch}", rnn
