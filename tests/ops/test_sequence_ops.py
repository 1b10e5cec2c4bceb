"""Operators on LoD sequences, and the decoders, against NumPy."""

import itertools

import numpy as np
import pytest

import oar
from support.models import Weight, run_op

LENGTHS = [3, 0, 1, 60, 5]
REALS = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def offsets(lengths):
    return [0, *itertools.accumulate(lengths)]


def join(parts):
    return oar.Tensor(np.concatenate(parts), [offsets(map(len, parts))])


def sequences(lengths, *row, dtype=np.float32):
    return [random(length, *row, dtype=dtype) for length in lengths]


def assert_same(actual, expected, tolerance=0):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert getattr(actual, "lod", []) == getattr(expected, "lod", [])
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def test_concat_joins_matching_sequences():
    a, b = sequences(LENGTHS, 2, 3), sequences([0, 0, 2, 1, 4], 2, 3)
    out = run_op("sequence_concat", X=[join(a), join(b)])
    assert_same(out, join([np.concatenate(pair) for pair in zip(a, b, strict=True)]))


def test_reverse():
    parts = sequences(LENGTHS, 3)
    assert_same(run_op("sequence_reverse", "Y", X=join(parts)), join([p[::-1] for p in parts]))


def test_expand_repeats_rows_or_sequences():
    y, rows = join(sequences(LENGTHS, 1)), random(5, 70)
    repeated = np.repeat(rows, LENGTHS, 0)
    assert_same(run_op("sequence_expand", X=rows, Y=y), repeated)
    assert_same(run_op("sequence_expand_as", X=rows, Y=y), oar.Tensor(repeated, y.lod))
    parts, nested = sequences([2, 1], 3), oar.Tensor(y, [[0, 2, 5], *y.lod])
    out = run_op("sequence_expand", X=join(parts), Y=nested, ref_level=0)
    assert_same(out, join([parts[0]] * 2 + [parts[1]] * 3))


@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32])
@pytest.mark.parametrize(("maxlen", "width"), [(-1, 7), (4, 4)])
def test_mask(maxlen, width, dtype):
    lengths = np.array([[2, 0], [7, -1]])
    out = run_op("sequence_mask", "Y", X=lengths, maxlen=maxlen, out_dtype=dtype)
    assert_same(out, (np.arange(width) < lengths[..., None]).astype(dtype))


@pytest.mark.parametrize("value", [random(1), random(2, 3)])
def test_pad_and_unpad(value):
    parts = sequences(LENGTHS, 2, 3)
    padded, lengths = run_op(
        "sequence_pad", ["Out", "Length"], X=join(parts), PadValue=value, padded_length=62
    )
    expected = [np.concatenate([p, np.broadcast_to(value, (62 - len(p), 2, 3))]) for p in parts]
    assert_same(padded, np.stack(expected))
    assert lengths.tolist() == LENGTHS
    assert_same(run_op("sequence_unpad", X=padded, Length=lengths), join(parts))


POOLS = {
    "AVERAGE": lambda p: p.mean(0),
    "SUM": lambda p: p.sum(0),
    "SQRT": lambda p: p.sum(0) / len(p) ** 0.5,
    "MAX": lambda p: p.max(0),
    "FIRST": lambda p: p[0],
    "LAST": lambda p: p[-1],
}


@REALS
@pytest.mark.parametrize("kind", POOLS)
def test_pool_drops_the_innermost_level(kind, dtype):
    parts = sequences(LENGTHS, 83, dtype=dtype)
    x = oar.Tensor(join(parts), [[0, 2, 5], offsets(LENGTHS)])
    expected = np.array([POOLS[kind](p) if len(p) else [0.5] * 83 for p in parts], dtype)
    out = run_op("sequence_pool", X=x, pooltype=kind, pad_value=0.5)
    assert_same(out, oar.Tensor(expected, [[0, 2, 5]]), 1e-5)


def test_max_pool_gives_the_first_row_of_each_maximum():
    x = oar.Tensor(np.array([[0, 0], [1, 5], [3, 5], [2, 4]], np.float32), [[0, 1, 1, 4]])
    _, rows = run_op("sequence_pool", ["Out", "MaxIndex"], X=x, pooltype="MAX")
    assert rows.tolist() == [[0, 0], [-1, -1], [2, 1]]


@REALS
def test_softmax(dtype):
    parts = sequences(LENGTHS, 1, dtype=dtype)
    expected = join([np.exp(p) / np.exp(p).sum() for p in parts])
    assert_same(run_op("sequence_softmax", X=join(parts)), expected, 1e-6)


@REALS
@pytest.mark.parametrize("trainable", [False, True])
@pytest.mark.parametrize(("start", "length"), [(-1, 3), (-4, 2), (2, 3)])
def test_conv(start, length, trainable, dtype):
    parts, weights = sequences(LENGTHS, 5, dtype=dtype), random(5 * length, 9, dtype=dtype)
    before = max(0, -start)
    padding = random(before + max(0, start + length - 1), 5, dtype=dtype) * trainable

    def convolve(part):
        rows = np.concatenate([padding[:before], part, padding[before:]])[before + start :]
        return np.hstack([rows[i : i + len(part)] for i in range(length)]) @ weights

    out = run_op(
        "sequence_conv", X=join(parts), Filter=Weight(weights), contextStart=start,
        contextLength=length, paddingTrainable=trainable,
        PaddingData=padding if trainable else None,
    )  # fmt: skip
    assert_same(out, join([convolve(p) for p in parts]), 1e-5)


def test_lod_reset():
    x = join(sequences([1, 2], 2))
    assert run_op("lod_reset", X=x, target_lod=[0, 3]).lod == [[0, 3]]
    assert run_op("lod_reset", X=x, Y=np.array([0, 2, 3], np.int32)).lod == [[0, 2, 3]]
    assert run_op("lod_reset", X=x, Y=join(sequences([3, 0], 1))).lod == [[0, 3, 3]]
    out = run_op("lod_reset", X=x, target_lod=[0, 1, 2, 3], append=True)
    assert_same(out, oar.Tensor(x, [[0, 1, 3], [0, 1, 2, 3]]))


@pytest.mark.parametrize(("merge", "first"), [(True, [1, 1, 2]), (False, [1, 1, 1, 2])])
def test_ctc_align(merge, first):
    tokens = np.array([[1, 1, 0, 1, 2], [0, 0, 0, 0, 0], [2, 0, 3, 3, 3]])
    lengths = [5, 2, 3]
    x = join([row[:n, None] for row, n in zip(tokens, lengths, strict=True)])
    out = run_op("ctc_align", "Output", Input=x, merge_repeated=merge)
    assert (out.ravel().tolist(), out.lod) == ([*first, 2, 3], [offsets([len(first), 0, 2])])
    out, kept = run_op(
        "ctc_align", ["Output", "OutputLength"], Input=tokens, InputLength=np.c_[lengths],
        merge_repeated=merge, padding_value=9,
    )  # fmt: skip
    assert out.tolist() == [[*first, 9, 9][:5], [9] * 5, [2, 3, 9, 9, 9]]
    assert kept.tolist() == [[len(first)], [0], [2]]


def test_ctc_align_of_only_blanks():
    assert run_op("ctc_align", "Output", Input=join([np.zeros((3, 1), int)])).tolist() == [[-1]]


def best_path(emissions, moves, start, stop):
    scores, paths = emissions[0] + start, [[tag] for tag in range(len(moves))]
    for row in emissions[1:]:
        totals = scores[:, None] + moves
        paths = [[*paths[source], tag] for tag, source in enumerate(totals.argmax(0))]
        scores = totals.max(0) + row
    return (scores + stop).max(), paths[(scores + stop).argmax()]


@REALS
@pytest.mark.parametrize("tags", [1, 4, 70])
def test_crf_decoding(tags, dtype):
    parts, weights = sequences(LENGTHS, tags, dtype=dtype), random(tags + 2, tags, dtype=dtype)
    paths = [best_path(p, weights[2:], *weights[:2])[1] if len(p) else [] for p in parts]
    expected = join([np.array(path, np.int64).reshape(-1, 1) for path in paths])
    decode = {"outputs": "ViterbiPath", "Transition": Weight(weights)}
    assert_same(run_op("crf_decoding", Emission=join(parts), **decode), expected)

    padded = np.stack([np.pad(p, [(0, 61 - len(p)), (0, 0)]) for p in parts])
    labels = np.zeros((5, 61), np.int64)
    out = run_op("crf_decoding", Emission=padded, Length=np.c_[LENGTHS], Label=labels, **decode)
    assert out.tolist() == [[tag == 0 for tag in path] + [0] * (61 - len(path)) for path in paths]


@pytest.mark.parametrize("marked", [False, True])
def test_viterbi_decode(marked):
    emissions, moves, lengths = random(3, 9, 19), random(19, 19), [7, 1, 4]
    scores, paths = run_op(
        "viterbi_decode", ["Scores", "Path"], Input=emissions, Transition=moves,
        Length=np.array(lengths), include_bos_eos_tag=marked,
    )  # fmt: skip
    for i, length in enumerate(lengths):
        score, path = best_path(
            emissions[i, :length], moves, moves[-1] * marked, moves[-2] * marked
        )
        assert scores[i] == pytest.approx(score)
        assert paths[i].tolist() == path + [0] * (7 - length)


PAIR = join(sequences([1, 2], 2))


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("sequence_pool", {"X": random(3, 2)}, "X has no LoD"),
        ("sequence_concat", {"X": [PAIR, join([random(3, 2)])]}, "2 and 1 sequences"),
        ("sequence_concat", {"X": [PAIR, join(sequences([1, 2], 3))]}, "differ"),
        ("sequence_expand", {"X": random(3, 2), "Y": PAIR}, "3 items"),
        ("sequence_expand", {"X": PAIR, "Y": PAIR, "ref_level": 1}, "ref_level"),
        ("sequence_pad", {"X": PAIR, "PadValue": random(1), "padded_length": 1}, "has 2 rows"),
        ("sequence_pad", {"X": PAIR, "PadValue": random(3)}, "PadValue"),
        ("sequence_unpad", {"X": random(2, 3), "Length": np.array([1, 4])}, "length 4"),
        ("sequence_softmax", {"X": PAIR}, "3 elements"),
        ("sequence_conv", {"X": PAIR, "Filter": random(5, 2), "contextLength": 3}, "not fit"),
        ("lod_reset", {"X": PAIR, "target_lod": [0, 4]}, "LoD"),
        (
            "crf_decoding",
            {"outputs": "ViterbiPath", "Emission": PAIR, "Transition": random(2, 2)},
            "Transition",
        ),
    ],
)
def test_inputs_that_do_not_fit_are_refused(kind, arguments, message):
    with pytest.raises(oar.Error, match=message):
        run_op(kind, **arguments)
