"""Grids, patches, deformable convolution and regions of interest."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import oar
from support.models import Builder, Weight, run_op


def sample(image, positions):
    """Linear interpolation of [C, ...] with zeros around it. Each position has one row."""
    values = np.broadcast_to(image, (len(positions), *image.shape))
    for size, at in zip(image.shape[1:], positions.T, strict=True):
        weights = np.maximum(1 - abs(at[:, None] - np.arange(size)), 0)
        values = np.einsum("pci...,pi->pc...", values, weights)
    return values


def pixel_positions(coordinates, size, corners, padding):
    span, margin = (size - 1, 0) if corners else (size, 0.5)
    at = (coordinates + 1) / 2 * span
    if padding == "reflection":
        at = span - abs(at % (2 * span) - span)
    return at - margin if padding == "zeros" else (at - margin).clip(0, size - 1)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 5, 6), "f"), ((85, 4, 3), "f"), ((2, 3, 4, 5), "d")]
)
def test_grid_sampler(mode, padding, corners, shape, dtype):
    rng = np.random.default_rng(0)
    rank = len(shape) - 1
    x, grid = (
        rng.random((2, *shape), dtype),
        rng.uniform(-3, 3, (2, *[6] * rank, rank)).astype(dtype),
    )
    out = run_op(
        "grid_sampler",
        "Output",
        X=x,
        Grid=grid,
        mode=mode,
        padding_mode=padding,
        align_corners=corners,
    )
    for image, points, got in zip(x, grid, out, strict=True):
        at = pixel_positions(
            points.reshape(-1, rank)[:, ::-1], np.array(shape[1:]), corners, padding
        )
        expected = sample(image, at.round() if mode == "nearest" else at)
        np.testing.assert_allclose(got.reshape(len(got), -1).T, expected, atol=1e-5)


@pytest.mark.parametrize(("even", "expected"), [(False, [0, 2, 3, 0]), (True, [1, 1, 3, 5])])
def test_ties_for_the_nearest_pixel(even, expected):
    x = np.array([[[[1, 2, 3, 4, 5]]]], np.float32)
    grid = np.array([[[[-1.25, 0], [-0.75, 0], [-0.25, 0], [1.25, 0]]]], np.float32)
    out = run_op("grid_sampler", "Output", X=x, Grid=grid, mode="nearest", half_to_even=even)
    assert out.ravel().tolist() == expected


def test_positions_that_are_no_numbers():
    x = np.ones((1, 1, 2, 2), np.float32)
    grid = np.array([[[[np.nan, 0], [1e30, 0], [0, -np.inf]]]], np.float32)
    out = run_op("grid_sampler", "Output", X=x, Grid=grid)
    np.testing.assert_array_equal(out.ravel(), [np.nan, 0, np.nan])
    assert not run_op("grid_sampler", "Output", X=x, Grid=grid, mode="nearest").any()


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("sizes", [[4, 5], [2, 3, 4]])
def test_affine_grid(corners, sizes):
    theta = np.random.default_rng(0).random((2, len(sizes), len(sizes) + 1), np.float32)
    lines = [np.linspace(-1, 1, n) * (1 if corners else 1 - 1 / n) for n in sizes]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], -1)
    out = run_op(
        "affine_grid", "Output", Theta=theta, output_shape=[2, 1, *sizes], align_corners=corners
    )
    np.testing.assert_allclose(out, np.einsum("nij,...j->n...i", theta, points), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "attrs"),
    [
        ("pool2d", {"pooling_type": "max", "ksize": [3, 2]}),
        ("bilinear_interp_v2", {"out_h": 7, "out_w": 9}),
    ],
)
def test_an_input_that_arrives_channels_last(kind, attrs):
    rng = np.random.default_rng(0)
    given = {
        "X": rng.random((2, 19, 5, 6), np.float32),
        "Grid": rng.random((2, 4, 5, 2), np.float32),
    }
    model = Builder()
    sampled = model.op("grid_sampler", "Output", **given)
    dense, out = model.fetch(sampled, model.op(kind, X=sampled, **attrs)).run()
    np.testing.assert_allclose(out, run_op(kind, X=dense, **attrs), atol=1e-6)


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 0, 2, 3]])
def test_patches(pads):
    x = np.random.default_rng(0).random((2, 3, 7, 8), np.float32)
    padded = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    window = {"X": x, "strides": [2, 1], "paddings": pads}

    patches = sliding_window_view(padded, (2, 5), (2, 3))[:, :, ::2, :, :, ::2]
    out = run_op("unfold", "Y", kernel_sizes=[2, 3], dilations=[1, 2], **window)
    np.testing.assert_array_equal(out, patches.transpose(0, 1, 4, 5, 2, 3).reshape(2, 18, -1))

    patches = sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2]
    out = run_op("im2sequence", kernels=[2, 3], **window)
    np.testing.assert_array_equal(out, patches.transpose(0, 2, 3, 1, 4, 5).reshape(-1, 18))
    assert out.lod == [[0, len(out) // 2, len(out)]]


def test_im2sequence_with_real_sizes():
    x = np.arange(8, dtype=np.float32).reshape(2, 1, 2, 2) + 1
    sizes = np.array([[1, 3], [2, 6]], np.float32)  # the second is wider than its image
    out = run_op("im2sequence", X=x, Y=sizes, kernels=[1, 1], out_stride=[2, 2])
    assert (out.ravel().tolist(), out.lod) == ([1, 2, 5, 6, 0], [[0, 2, 5]])


@pytest.mark.parametrize(("groups", "deformable", "dtype"), [(1, 1, "f"), (2, 3, "f"), (3, 2, "d")])
@pytest.mark.parametrize("masked", [False, True])
def test_deformable_conv(groups, deformable, dtype, masked):
    rng = np.random.default_rng(0)
    x, filters = rng.random((2, 36, 11, 7), dtype), rng.random((6, 36 // groups, 3, 2), dtype)
    offset = rng.standard_normal((2, deformable, 3, 2, 2, 6, 5), dtype) * 2
    mask = rng.random((2, deformable, 3, 2, 6, 5), dtype)
    patches = np.zeros((2, deformable, 36 // deformable, 3, 2, 30))
    for n, g, i, j in np.ndindex(2, deformable, 3, 2):
        at = (
            np.stack(np.mgrid[-1:11:2, 0:5])
            + np.reshape([i, 2 * j], (2, 1, 1))
            + offset[n, g, i, j]
        )
        values = sample(np.split(x[n], deformable)[g], at.reshape(2, -1).T).T
        patches[n, g, :, i, j] = values * (mask[n, g, i, j].ravel() if masked else 1)
    expected = filters.reshape(groups, 6 // groups, -1) @ patches.reshape(2, groups, -1, 30)
    out = run_op(
        "deformable_conv" if masked else "deformable_conv_v1",
        "Output",
        Input=x,
        Filter=Weight(filters) if masked else filters,
        Offset=offset.reshape(2, -1, 6, 5),
        Mask=mask.reshape(2, -1, 6, 5) if masked else None,
        strides=[2, 1], paddings=[1, 0], dilations=[1, 2],
        groups=groups, deformable_groups=deformable, im2col_step=1,
    )  # fmt: skip
    np.testing.assert_allclose(out, expected.reshape(2, 6, 6, 5), 1e-5, 1e-5)


def regions(dtype):
    rng = np.random.default_rng(0)
    corners = rng.uniform(-8, 20, (7, 2))
    rois = np.hstack([corners, corners + rng.uniform(0.1, 25, (7, 2))]).astype(dtype)
    return rng.random((3, 21, 9, 12), dtype), rois, [0, 0, 0, 2, 2, 2, 2]


BINS = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}


@pytest.mark.parametrize(
    ("ratio", "aligned", "dtype"), list(itertools.product([-1, 2], [False, True], "fd"))
)
def test_roi_align(ratio, aligned, dtype):
    x, rois, images = regions(dtype)
    attrs = {"X": x, "sampling_ratio": ratio, "aligned": aligned, **BINS}
    out = run_op("roi_align", ROIs=rois, RoisNum=np.array([3, 0, 4], np.int32), **attrs)
    for image, roi, got in zip(images, rois[:, ::-1] / 2 - aligned / 2, out, strict=True):
        start, length = roi[2:], np.maximum(roi[:2] - roi[2:], not aligned)
        samples = [ratio] * 2 if ratio > 0 else np.ceil(length / [2, 3]).astype(int)
        counts = np.multiply(samples, [2, 3])
        at = start + (np.indices(counts).reshape(2, -1).T + 0.5) * length / counts
        near = ((at >= -1) & (at <= [9, 12])).all(1, keepdims=True)
        values = sample(x[image], at.clip(0, [8, 11])) * near
        expected = values.T.reshape(-1, 2, samples[0], 3, samples[1]).mean((2, 4))
        np.testing.assert_allclose(got, expected, atol=1e-5)
    np.testing.assert_array_equal(
        out, run_op("roi_align", ROIs=oar.Tensor(rois, [[0, 3, 3, 7]]), **attrs)
    )
    np.testing.assert_array_equal(
        out, run_op("roi_align", ROIs=rois, RoisLod=np.array([0, 3, 3, 7]), **attrs)
    )


def test_roi_pool():
    x, rois, images = regions("f")
    given = {"X": x, "ROIs": rois, "RoisNum": np.array([3, 0, 4], np.int32), **BINS}
    out, positions = run_op("roi_pool", ["Out", "Argmax"], **given)
    np.testing.assert_array_equal(out, run_op("roi_pool", **given))
    for r, i, j in np.ndindex(7, 2, 3):
        corners = (rois[r, ::-1] / 2).round().astype(int)
        start, length = corners[2:], corners[:2] - corners[2:] + 1
        low, high = (
            (start + length * [i, j] // [2, 3]).clip(0),
            (start - -length * [i + 1, j + 1] // [2, 3]).clip(0),
        )
        window = x[images[r], :, low[0] : high[0], low[1] : high[1]]
        np.testing.assert_array_equal(out[r, :, i, j], window.max((1, 2), initial=0))
        named = x[images[r]].reshape(21, -1)[np.arange(21), positions[r, :, i, j]]
        assert (named == out[r, :, i, j] if window.size else positions[r, :, i, j] == -1).all()


@pytest.mark.parametrize("kind", ["roi_align", "roi_pool"])
@pytest.mark.parametrize("ratio", [-1, 2])
def test_wild_regions_end_quickly(kind, ratio):
    values = [-np.inf, -1e30, -1e9, 1, 1e9, 1e30, np.inf, np.nan]
    rois = np.array([[a, 0, b, 3] for a in values for b in values], np.float32)
    x = np.ones((1, 1, 4, 4), np.float32)
    out = run_op(kind, X=x, ROIs=rois, sampling_ratio=ratio, aligned=True, **BINS)
    assert ((out >= 0) & (out <= 1.001)).all()


ONES = np.ones((2, 2, 4, 4), np.float32)
ROIS = np.ones((3, 4), np.float32)


@pytest.mark.parametrize(
    ("kind", "output", "given", "message"),
    [
        ("grid_sampler", "Output", {"X": ONES, "Grid": ONES}, "Grid is"),
        ("affine_grid", "Output", {"Theta": ROIS, "output_shape": [1] * 4}, "Theta is"),
        ("unfold", "Y", {"X": ONES, "kernel_sizes": [9, 1]}, "does not fit"),
        ("im2sequence", "Out", {"X": ONES, "Y": -ROIS[:2, :2], "kernels": [1, 1]}, "size of -1"),
        (
            "deformable_conv_v1",
            "Output",
            {"Input": ONES, "Filter": ONES, "Offset": ONES},
            "Offset is",
        ),
        ("roi_align", "Out", {"X": ONES, "ROIs": ROIS}, "2 images"),
        ("roi_align", "Out", {"X": ONES, "ROIs": ROIS, "RoisNum": np.array([4, -1])}, "-1 rows"),
        ("roi_align", "Out", {"X": ONES, "ROIs": ROIS, "RoisNum": np.array([2, 2])}, "has 3 rows"),
    ],
)
def test_bad_input(kind, output, given, message):
    with pytest.raises(oar.Error, match=message):
        run_op(kind, output, **given)
