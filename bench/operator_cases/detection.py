"""The operators of detection heads."""

import numpy as np

from support.models import one_op, with_lod


def random_boxes(rng, *shape):
    corners = rng.random((*shape, 2), np.float32) * 500
    return np.concatenate([corners, corners + 4 + rng.random((*shape, 2), np.float32) * 200], -1)


def distinct_scores(rng, *shape):
    """Mostly low, and with no ties, whose order Paddle leaves open."""
    count = np.prod(shape)
    return ((1 + rng.permutation(count)) / count).astype(np.float32).reshape(shape) ** 4


def suppression(large, rng):
    count, classes = (8400, 80) if large else (20, 3)
    given = {
        "BBoxes": random_boxes(rng, 1, count),
        "Scores": distinct_scores(rng, 1, classes, count),
        "nms_top_k": 400,
        "keep_top_k": 100,
        "normalized": False,
    }
    outputs = ["Out", "Index", "NmsRoisNum"]
    for name, threshold in ("many", 0.01), ("few", 0.99 if large else 0.5):
        model = one_op("multiclass_nms3", outputs, score_threshold=threshold, **given)
        yield f"multiclass_nms3 {name}", model
    outputs = ["Out", "Index", "RoisNum"]
    yield "matrix_nms", one_op("matrix_nms", outputs, score_threshold=0.01, **given)


def regions(x, count, rng):
    side = x.shape[-1]
    rois = {"RoisNum": np.array([count], np.int32)}
    boxes = random_boxes(rng, count)
    bins = {"pooled_height": 7, "pooled_width": 7, "spatial_scale": side / 700}
    yield "roi_align", one_op("roi_align", X=x, ROIs=boxes, **rois, **bins)
    yield "roi_pool", one_op("roi_pool", ["Out", "Argmax"], X=x, ROIs=boxes, **rois, **bins)
    yield "nms", one_op("nms", "KeepBoxesIdxs", Boxes=boxes, iou_threshold=0.5)
    outputs = {"MultiFpnRois": 4, "RestoreIndex": 1, "MultiLevelRoIsNum": 4}
    levels = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 100}
    model = one_op("distribute_fpn_proposals", outputs, FpnRois=boxes, **rois, **levels)
    yield "distribute_fpn_proposals", model
    yield (
        "generate_proposals_v2",
        one_op(
            "generate_proposals_v2",
            ["RpnRois", "RpnRoiProbs", "RpnRoisNum"],
            Scores=distinct_scores(rng, 1, 3, side, side),
            BboxDeltas=rng.random((1, 12, side, side), np.float32) - 0.5,
            ImShape=np.array([[700, 700]], np.float32),
            Anchors=random_boxes(rng, side, side, 3),
            Variances=np.ones((side, side, 3, 4), np.float32),
            pre_nms_topN=2000,
            post_nms_topN=1000,
            nms_thresh=0.7,
            min_size=0.0,
            eta=1.0,
        ),
    )


def cases(large, rng):
    side, classes, count = (76, 80, 300) if large else (4, 2, 5)
    x = rng.standard_normal((1, 3 * (5 + classes), side, side), np.float32)
    yield from suppression(large, rng)
    yield from regions(x, count, rng)

    head = {"ImgSize": np.array([[480, 640]], np.int32), "anchors": [10, 13, 16, 30, 33, 23]}
    for name, threshold in ("many", 0.01), ("few", 0.9):
        attrs = {"class_num": classes, "conf_thresh": threshold}
        yield f"yolo_box {name}", one_op("yolo_box", ["Boxes", "Scores"], X=x, **head, **attrs)

    cells = {"Input": x[:, :1], "aspect_ratios": [0.5, 2.0], "variances": [0.1, 0.1, 0.2, 0.2]}
    sizes = {"Image": x[:, :3], "min_sizes": [4.0, 8.0], "max_sizes": [9.0, 12.0]}
    yield "prior_box", one_op("prior_box", ["Boxes", "Variances"], **cells, **sizes)
    sizes = {"anchor_sizes": [32.0, 64.0, 128.0], "stride": [16.0, 16.0]}
    yield "anchor_generator", one_op("anchor_generator", ["Anchors", "Variances"], **cells, **sizes)

    priors = random_boxes(rng, count)
    for name, targets in ("encode", priors), ("decode", random_boxes(rng, count, count) / 700):
        given = {"PriorBox": priors, "TargetBox": targets, "code_type": f"{name}_center_size"}
        yield f"box_coder {name}", one_op("box_coder", "OutputBox", **given)
    boxes = with_lod(random_boxes(rng, count, count), [[0, count]])
    info = np.array([[600, 800, 1.5]], np.float32)
    yield "box_clip", one_op("box_clip", "Output", Input=boxes, ImInfo=info)
