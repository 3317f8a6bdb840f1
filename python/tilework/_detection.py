"""A detector's tail, after `bounding_box_encode`. A box is `x1, y1, x2, y2`."""

from collections.abc import Sequence

import numpy as np

from tilework import _native
from tilework._autograd import through_autograd
from tilework._operators import call_into
from tilework._typing import Array


def bounding_box_decode(
    anchor_box: Array,
    deltas: Array,
    means: Sequence[float] = (0, 0, 0, 0),
    stds: Sequence[float] = (1, 1, 1, 1),
    *,
    max_shape: Sequence[int] | None = None,
    wh_ratio_clip: float = 0.016,
    out: Array | None = None,
) -> Array:
    """The boxes `[..., 4]` that `bounding_box_encode` would turn into `deltas`.

    Args:
        max_shape: The height and the width of an image to clip the boxes to.
        wh_ratio_clip: A side is held between this ratio to the anchor's and its reciprocal,
            unless it is 0.
    """
    arrays = {"anchor_box": anchor_box, "deltas": deltas}
    options = {"means": means, "stds": stds, "max_shape": max_shape, "wh_ratio_clip": wh_ratio_clip}
    try:
        return call_into("BoundingBoxDecode", arrays, out, **options)
    except _native.NeedsAutograd:
        return through_autograd("bounding_box_decode", out, anchor_box, deltas, *options.values())


def box_iou(boxes1: Array, boxes2: Array, *, out: Array | None = None) -> Array:
    """The intersection over the union of each pair: `[..., N, M]` for N and M boxes."""
    try:
        return call_into("BoxIoU", {"boxes1": boxes1, "boxes2": boxes2}, out)
    except _native.NeedsAutograd:
        return through_autograd("box_iou", out, boxes1, boxes2)


def nms(
    boxes: Array, scores: Array, iou_threshold: float, *, classes: Array | None = None
) -> Array:
    """The indices, by falling score, of the boxes `[N, 4]` that no better kept box suppresses.

    A box suppresses those of its class whose IoU with it is above the threshold.
    """
    if isinstance(classes, list | tuple):
        classes = np.asarray(classes, None if classes else np.int64)
    arrays = {"boxes": boxes, "scores": scores, "classes": classes}
    try:
        return call_into("NMS", arrays, None, iou_threshold=iou_threshold)
    except _native.NeedsAutograd:
        return through_autograd("nms", None, boxes, scores, iou_threshold, classes)


def roi_align(
    x: Array,
    boxes: Array | Sequence[Array],
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Pools `x`, `[N, C, H, W]`, over each box, to `[K, C, *output_size]`.

    Args:
        boxes: `[K, 5]`, each beginning with its sample's index, or a list of one array `[L, 4]`
            for each sample.
        spatial_scale: From the boxes' coordinates to x's pixels.
        sampling_ratio: The samples along each side of a bin. At 0 or less, about one for a pixel.
        aligned: Pixels' centres lie at halves, and a box may be smaller than one pixel.
    """
    if isinstance(boxes, list | tuple):
        boxes = _listed_boxes(boxes)
    options = {
        "output_size": output_size,
        "spatial_scale": spatial_scale,
        "sampling_ratio": sampling_ratio,
        "aligned": bool(aligned),
    }
    try:
        return call_into("RoIAlign", {"x": x, "boxes": boxes}, out, **options)
    except _native.NeedsAutograd:
        return through_autograd("roi_align", out, x, boxes, *options.values())


def _listed_boxes(items: Sequence[Array]) -> Array:
    """In f32, whatever x's type: 16 bits would round the coordinates."""
    if all(getattr(item, "ndim", None) == 2 for item in items):
        items = [[sample, *box] for sample, item in enumerate(items) for box in item.tolist()]
    return np.array(items or np.empty((0, 5)), np.float32)
