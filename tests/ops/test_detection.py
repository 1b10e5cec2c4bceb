import numpy as np
import pytest

import oar
from support.models import one_op, run_op

NMS3 = ["Out", "Index", "NmsRoisNum"]
LIMITS = {"score_threshold": 0.2, "nms_top_k": -1, "keep_top_k": -1}


def floats(values):
    return np.array(values, np.float32)


def random_boxes(rng, *shape):
    corners = rng.random((*shape, 2), np.float32) * 60
    return np.concatenate([corners, corners + 1 + rng.random((*shape, 2), np.float32) * 40], -1)


def overlaps(boxes, margin):
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(
        boxes[:, None, :2], boxes[:, :2]
    )
    common = (sides + margin).prod(-1) * (sides >= 0).all(-1)
    return common / (common.diagonal()[:, None] + common.diagonal() - common)


def best(scores, top, threshold=-1):
    order = [i for i in np.argsort(-np.array(scores), kind="stable") if scores[i] > threshold]
    return order if top < 0 else order[:top]


def greedy(boxes, order, limit, margin, eta=1.0):
    table, kept = overlaps(boxes, margin), []
    for i in order:
        if (table[i, kept] <= limit).all():
            kept.append(i)
            limit *= eta if limit > 0.5 else 1
    return kept


def decode(priors, deltas, margin):
    size = priors[..., 2:] - priors[..., :2] + margin
    centre, half = (
        priors[..., :2] + size * (0.5 + deltas[..., :2]),
        size * np.exp(deltas[..., 2:]) / 2,
    )
    return np.concatenate([centre - half, centre + half - margin], -1)


@pytest.mark.parametrize("own_boxes", [False, True])
@pytest.mark.parametrize(
    ("top", "keep", "eta", "normalized", "dtype"),
    [(-1, -1, 1.0, True, "f"), (30, 25, 0.9, False, "f"), (50, 3, 1.0, False, "d")],
)
def test_multiclass_nms(own_boxes, top, keep, eta, normalized, dtype):
    rng = np.random.default_rng(0)
    boxes = random_boxes(rng, 2, 90, 4 if own_boxes else 1).astype(dtype)
    scores = (rng.integers(0, 64, (2, 90, 4)) / 64).astype(dtype)  # with many ties
    rows, indices, counts = [], [], []
    for n in range(2):
        found = []
        for label in 0, 2, 3:
            mine = boxes[n, :, label * own_boxes]
            kept = greedy(mine, best(scores[n, :, label], top, 0.2), 0.6, not normalized, eta)
            found += [
                (label, scores[n, i, label], i) for i in (sorted(kept) if own_boxes else kept)
            ]
        found = [found[i] for i in sorted(best([score for _, score, _ in found], keep))]
        rows += [[label, score, *boxes[n, i, label * own_boxes]] for label, score, i in found]
        indices += [
            [(n * 90 + i) * 4 + label if own_boxes else n * 90 + i] for label, _, i in found
        ]
        counts.append(len(found))

    given = {"BBoxes": boxes[:, :, 0], "Scores": scores.transpose(0, 2, 1)}
    if own_boxes:
        given = {
            "BBoxes": boxes.reshape(180, 4, 4),
            "Scores": scores.reshape(180, 4),
            "RoisNum": np.array([90, 90], np.int32),
        }
    given |= {**LIMITS, "nms_top_k": top, "keep_top_k": keep, "background_label": 1}
    outputs = run_op(
        "multiclass_nms3", NMS3, nms_threshold=0.6, nms_eta=eta, normalized=normalized, **given
    )
    assert [out.tolist() for out in outputs] == [rows, indices, counts]


def test_each_version_has_its_way_to_find_nothing():
    given = {
        "BBoxes": np.ones((2, 5, 4), np.float32),
        "Scores": np.zeros((2, 3, 5), np.float32),
        **LIMITS,
    }
    out = run_op("multiclass_nms", **given)
    assert (out.tolist(), out.lod) == ([[-1]], [[0, 1]])
    out, index = run_op("multiclass_nms2", ["Out", "Index"], **given)
    assert (out.shape, index.shape, out.lod) == ((0, 6), (0, 1), [[0, 0, 0]])
    given |= {"BBoxes": given["BBoxes"][:, :0], "Scores": given["Scores"][..., :0]}
    assert run_op("multiclass_nms3", NMS3, **given)[2].tolist() == [0, 0]


@pytest.mark.parametrize(("limit", "count"), [(0.24, 1), (0.26, 2)])
def test_polygons(limit, count):
    square, dart = [0, 0, 4, 0, 4, 4, 0, 4], [0, 4, 1, 1, 4, 0, 0, 0]  # of areas 16 and 4
    given = {"BBoxes": floats([[square, dart]]), "Scores": floats([[[0.9, 0.8]]]), **LIMITS}
    out = run_op("multiclass_nms", nms_threshold=limit, background_label=-1, **given)
    assert out.shape == (count, 10)


@pytest.mark.parametrize("gaussian", [False, True])
def test_matrix_nms(gaussian):
    rng = np.random.default_rng(0)
    boxes, scores = random_boxes(rng, 1, 70), rng.random((1, 3, 70), np.float32)
    rows = []
    for label in 1, 2:
        order = best(scores[0, label], 40, 0.2)
        table = np.triu(overlaps(boxes[0, order], 1), 1)
        worst = table.max(0)[:, None]
        decay = np.exp((worst**2 - table**2) * 2) if gaussian else (1 - table) / (1 - worst)
        rows += [
            [label, scores[0, label, i] * d, *boxes[0, i]]
            for i, d in zip(order, decay.min(0), strict=True)
        ]
    given = {"BBoxes": boxes, "Scores": scores, **LIMITS, "nms_top_k": 40, "keep_top_k": 60}
    out, index, counts = run_op(
        "matrix_nms",
        ["Out", "Index", "RoisNum"],
        post_threshold=0.3,
        use_gaussian=gaussian,
        normalized=False,
        **given,
    )
    np.testing.assert_allclose(out, np.array(rows)[best([row[1] for row in rows], 60, 0.3)], 1e-5)
    np.testing.assert_array_equal(boxes[0, index[:, 0]], out[:, 2:])
    assert counts.tolist() == [len(out)]


def test_nms_of_ordered_boxes():
    boxes = random_boxes(np.random.default_rng(0), 100)
    kept = run_op("nms", "KeepBoxesIdxs", Boxes=boxes, iou_threshold=0.3)
    assert kept.tolist() == greedy(boxes, range(100), 0.3, 0)


def test_suppression_does_not_depend_on_threads():
    rng = np.random.default_rng(0)
    given = {"BBoxes": random_boxes(rng, 1, 2000), "Scores": rng.random((1, 9, 2000), np.float32)}
    model = one_op("multiclass_nms3", **given, **LIMITS)
    np.testing.assert_array_equal(model.run(threads=1), model.run(threads=2))


@pytest.mark.parametrize(("margin", "scale"), [(0, None), (1, None), (1, 2.0)])
def test_proposals(margin, scale):
    rng = np.random.default_rng(0)
    scores, deltas = (
        rng.random((2, 3, 5, 6), np.float32),
        rng.standard_normal((2, 12, 5, 6), np.float32),
    )
    anchors, variances = random_boxes(rng, 5, 6, 3), rng.random((5, 6, 3, 4), np.float32)
    sizes = floats(
        [[70, 80, scale or 1], [2, 2, scale or 1]]
    )  # no box of the second is large enough
    moved = decode(anchors, deltas[0].transpose(1, 2, 0).reshape(5, 6, 3, 4) * variances, margin)
    boxes = moved.reshape(-1, 4).clip(0, np.array([80, 70, 80, 70]) - margin)
    listed = scores[0].transpose(1, 2, 0).ravel()
    large = ((boxes[:, 2:] - boxes[:, :2]) / (scale or 1) + margin >= 5).all(1)
    with np.errstate(invalid="ignore"):
        kept = greedy(boxes, [i for i in best(listed, 60) if large[i]], 0.4, margin)[:20]

    given = {"ImInfo": sizes} if scale else {"ImShape": sizes[:, :2], "pixel_offset": bool(margin)}
    rois, probs, counts = run_op(
        "generate_proposals" if scale else "generate_proposals_v2",
        ["RpnRois", "RpnRoiProbs", "RpnRoisNum"],
        Scores=scores, BboxDeltas=deltas, Anchors=anchors, Variances=variances,
        pre_nms_topN=60, post_nms_topN=20, nms_thresh=0.4, min_size=5.0, eta=1.0, **given,
    )  # fmt: skip
    np.testing.assert_allclose(rois, [*boxes[kept], [0] * 4], atol=1e-4)
    assert (probs.ravel().tolist(), counts.tolist()) == ([*listed[kept], 0], [len(kept), 1])


def squares(*sides):
    return floats([[0, 0, side, side] for side in sides]).reshape(-1, 4)


def test_distribute_fpn_proposals():
    rois = squares(500, 0, 224, 223, 10)
    outputs = {"MultiFpnRois": 4, "RestoreIndex": 1, "MultiLevelRoIsNum": 4}
    levels = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224}
    out = run_op(
        "distribute_fpn_proposals",
        outputs,
        FpnRois=rois,
        RoisNum=np.array([3, 2], np.int32),
        pixel_offset=False,
        **levels,
    )
    assert [level[:, 2].tolist() for level in out[:4]] == [[0, 10], [223], [224], [500]]
    np.testing.assert_array_equal(np.vstack(out[:4])[out[4][:, 0]], rois)
    assert [counts.tolist() for counts in out[5:]] == [[1, 1], [0, 1], [1, 0], [1, 0]]


def test_collect_fpn_proposals():
    lods = [[[0, 2, 3]], [[0, 1, 3]]]
    sides = [(1, 5, 6), (3, 2, 4)]
    rois = [oar.Tensor(squares(*s), lod) for s, lod in zip(sides, lods, strict=True)]
    scores = [oar.Tensor(floats(s)[:, None], lod) for s, lod in zip(sides, lods, strict=True)]
    out = run_op(
        "collect_fpn_proposals",
        "FpnRois",
        MultiLevelRois=rois,
        MultiLevelScores=scores,
        post_nms_topN=4,
    )
    assert (out[:, 2].tolist(), out.lod) == ([5, 3, 6, 4], [[0, 2, 4]])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("normalized", [False, True])
def test_box_coder(axis, normalized):
    rng = np.random.default_rng(0)
    priors, targets, variances = (
        random_boxes(rng, 5),
        random_boxes(rng, 3),
        floats([0.1, 0.1, 0.2, 0.2]),
    )
    given = {"PriorBox": priors, "box_normalized": normalized}
    deltas = run_op("box_coder", "OutputBox", TargetBox=targets, variance=list(variances), **given)
    expected = decode(priors, deltas * variances, not normalized)
    # Where corners are pixels, Paddle's round trip moves a box by half of one.
    np.testing.assert_allclose(
        expected, targets[:, None].repeat(5, 1) - (not normalized) / 2, atol=1e-4
    )
    given |= {"PriorBoxVar": np.tile(variances, (5, 1)), "code_type": "decode_center_size"}
    out = run_op("box_coder", "OutputBox", TargetBox=deltas.swapaxes(0, axis), axis=axis, **given)
    np.testing.assert_allclose(out.swapaxes(0, axis), expected, atol=1e-4)


def test_box_clip():
    boxes = oar.Tensor(floats([[-1, 2, 90, 90]] * 3), [[0, 1, 3]])
    out = run_op("box_clip", "Output", Input=boxes, ImInfo=floats([[20, 30, 1], [21, 30, 2]]))
    assert (out.tolist(), out.lod) == ([[0, 2, 29, 19], [0, 2, 14, 10], [0, 2, 14, 10]], boxes.lod)


CELLS = {"Input": np.ones((1, 1, 2, 4), np.float32), "variances": [0.125, 0.125, 0.25, 0.25]}
IMAGE = {"Image": np.ones((1, 1, 32, 64), np.float32), "clip": False}


@pytest.mark.parametrize(("square_first", "order"), [(False, [0, 1, 2, 3]), (True, [0, 3, 1, 2])])
def test_prior_box(square_first, order):
    sizes = {"min_sizes": [4.0], "max_sizes": [9.0], "aspect_ratios": [4.0, 0.25, 1.0]}
    boxes, variances = run_op(
        "prior_box",
        ["Boxes", "Variances"],
        min_max_aspect_ratios_order=square_first,
        **CELLS,
        **IMAGE,
        **sizes,
    )
    halves = np.array([[2, 2], [4, 1], [1, 4], [3, 3]])[order]
    np.testing.assert_allclose(
        boxes[1, 2] * [64, 32, 64, 32], np.hstack([-halves, halves]) + [40, 24] * 2
    )
    np.testing.assert_array_equal(variances, np.broadcast_to(CELLS["variances"], (2, 4, 4, 4)))


def test_density_prior_box():
    sizes = {"fixed_sizes": [12.0], "fixed_ratios": [1.0], "densities": [2], "flatten_to_2d": True}
    boxes, _ = run_op("density_prior_box", ["Boxes", "Variances"], **CELLS, **IMAGE, **sizes)
    assert boxes.shape == (32, 4)
    expected = [[0, 0, 10, 10], [6, 0, 18, 10], [0, 6, 10, 18], [6, 6, 18, 18]]
    np.testing.assert_allclose(boxes[:4] * [64, 32, 64, 32], expected)


def test_anchor_generator():
    sizes = {"anchor_sizes": [32.0, 64.0], "aspect_ratios": [0.5], "stride": [16.0, 16.0]}
    anchors, _ = run_op("anchor_generator", ["Anchors", "Variances"], **CELLS, **sizes)
    assert anchors[0, 1].tolist() == [[1, -4, 46, 19], [-22, -16, 69, 31]]


@pytest.mark.parametrize(
    ("aware", "clip", "dtype"), [(False, True, "f"), (True, False, "f"), (True, True, "d")]
)
def test_yolo_box(aware, clip, dtype):
    x = np.random.default_rng(0).standard_normal((2, 2 * (24 + aware), 3, 4), dtype)
    sizes, anchors = np.array([[90, 120], [50, 40]], np.int32), [10, 13, 33, 23]
    raw = x[:, 2 * aware :].reshape(2, 2, 24, 3, 4).transpose(0, 1, 3, 4, 2)
    unit = 1 / (1 + np.exp(-raw))
    confidence = (
        unit[..., 4:5] ** 0.75 / (1 + np.exp(-x[:, :2, ..., None])) ** 0.25
        if aware
        else unit[..., 4:5]
    )
    centre = np.stack(np.meshgrid(range(4), range(3)), -1) + unit[..., :2] * 1.5 - 0.25
    half = np.exp(raw[..., 2:4]) * np.reshape(anchors, (2, 1, 1, 2)) / 16
    image = sizes[:, None, None, None, ::-1]
    low, high = (centre - half) / [4, 3] * image, (centre + half) / [4, 3] * image
    corners = np.concatenate(
        [low.clip(0), np.minimum(high, image - 1)] if clip else [low, high], -1
    )
    boxes, scores = run_op(
        "yolo_box", ["Boxes", "Scores"], X=x, ImgSize=sizes, anchors=anchors, class_num=19,
        conf_thresh=0.4, downsample_ratio=8, scale_x_y=1.5, clip_bbox=clip, iou_aware=aware,
        iou_aware_factor=0.25,
    )  # fmt: skip
    kept = confidence >= 0.4
    np.testing.assert_allclose(boxes, (corners * kept).reshape(2, -1, 4), 1e-5, 1e-4)
    np.testing.assert_allclose(scores, (unit[..., 5:] * confidence * kept).reshape(2, -1, 19), 1e-5)


BOXES = np.ones((1, 5, 4), np.float32)
LEVELS = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224}


@pytest.mark.parametrize(
    ("kind", "output", "given", "message"),
    [
        ("multiclass_nms", "Out", {"BBoxes": BOXES, "Scores": BOXES, **LIMITS}, "BBoxes is"),
        ("matrix_nms", "Out", {"BBoxes": BOXES, "Scores": BOXES[0], **LIMITS}, "Scores is"),
        ("box_coder", "OutputBox", {"PriorBox": BOXES[0], "TargetBox": BOXES}, "TargetBox is"),
        ("box_clip", "Output", {"Input": BOXES, "ImInfo": BOXES[0, :, :3]}, "5 images"),
        (
            "prior_box",
            "Boxes",
            {**CELLS, **IMAGE, "min_sizes": [1.0], "max_sizes": [2.0, 3.0]},
            "max_sizes",
        ),
        (
            "density_prior_box",
            "Boxes",
            {**CELLS, **IMAGE, "fixed_sizes": [1.0], "densities": [0]},
            "density",
        ),
        ("distribute_fpn_proposals", "MultiFpnRois", {"FpnRois": BOXES[0], **LEVELS}, "1 outputs"),
    ],
)
def test_bad_input(kind, output, given, message):
    with pytest.raises(oar.Error, match=message):
        run_op(kind, output, **given)
