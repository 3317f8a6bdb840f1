"""BoundingBoxDecode, BoxIoU, NMS and RoIAlign, in Python, in graphs and in C."""

import ctypes as c
import math

import numpy as np
import pytest
import torch
from helpers import channels_last, normal
from infiniop import (
    BAD_PARAM,
    BAD_SHAPE,
    LAYOUTS,
    assert_rounded,
    both_devices,
    exact,
    operate,
    refuses,
)
from torchvision import ops

import tilework as tw

MEANS, STDS = (0.1, -0.2, 0.0, 0.3), (0.1, 0.2, -0.5, 2.0)


def boxes(*count, seed=0, spread=100):
    corners = normal(*count, 2, seed=seed) * spread
    return np.concatenate([corners, corners + 1 + abs(normal(*count, 2, seed=seed + 9)) * 60], -1)


def decoded(anchor, deltas, clip=0.016, image=None):
    raw, size = (
        deltas * torch.tensor(STDS) + torch.tensor(MEANS),
        anchor[..., 2:] - anchor[..., :2] + 1,
    )
    most = abs(math.log(clip)) if clip else math.inf
    centre = (anchor[..., :2] + anchor[..., 2:]) / 2 + raw[..., :2] * size
    half = (size * raw[..., 2:].clamp(-most, most).exp() - 1) / 2
    corners = torch.cat([centre - half, centre + half], -1)
    return corners.clamp(min=0).minimum(torch.tensor(image[::-1] * 2) - 1) if image else corners


@both_devices
@pytest.mark.parametrize("lay", LAYOUTS)
@pytest.mark.parametrize(("clip", "image"), [(0.016, None), (0.0, None), (0.5, (90, 140))])
def test_decode(dtype, lay, on, clip, image):
    anchor, deltas = lay(boxes(3, 37).astype(dtype)), lay(normal(3, 37, 4, dtype=dtype) / 2)
    expected = decoded(exact(anchor), exact(deltas), clip, image)
    in_python = tw.bounding_box_decode(
        anchor, deltas, MEANS, STDS, max_shape=image, wh_ratio_clip=clip
    )
    lists = ((c.c_float * 4)(*each) for each in (MEANS, STDS))
    operate("BoundingBoxDecode", deltas, anchor, deltas, *lists, image, clip, on=on)
    for actual in (deltas, in_python):
        assert_rounded(actual, expected, 100)


def test_decoding_what_was_encoded():
    anchor, truth = boxes(1001), boxes(1001, seed=1)
    deltas = tw.bounding_box_encode(anchor, truth, MEANS, STDS)
    back = tw.bounding_box_decode(anchor, deltas, MEANS, STDS, wh_ratio_clip=0)
    np.testing.assert_allclose(back, truth, rtol=0, atol=3e-4)
    assert (tw.bounding_box_decode(anchor, 0 * anchor) == anchor).all()


@both_devices
@pytest.mark.parametrize("lay", LAYOUTS)
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (70, 3), (5, 131), (0, 4)])
def test_iou(dtype, lay, on, rows, columns):
    a, b = (lay(boxes(n, seed=n, spread=30).astype(dtype)) for n in (rows, columns))
    a[:1], b[:1], b[2:3, 1] = 5, 5, np.nan
    expected, iou = ops.box_iou(exact(a), exact(b)), lay(np.zeros((rows, columns), dtype))
    operate("BoxIoU", iou, a, b, on=on)
    for actual in (iou, tw.box_iou(a, b)):
        assert_rounded(actual, expected, 1)


def test_iou_of_batches():
    a, b = boxes(2, 1, 9), boxes(3, 20, seed=1)
    assert (tw.box_iou(a, b)[1, 2] == tw.box_iou(a[1, 0], b[2])).all()


@pytest.mark.parametrize("count", [0, 1, 40, 700, 6000])
@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.7, 1.0])
def test_nms(count, threshold):
    given, scores = boxes(count, spread=300), normal(count).round(1)
    given[::7] = given[::7, [2, 1, 0, 3]]  # inside out
    tensors = torch.from_numpy(given), torch.from_numpy(scores)
    assert tw.nms(given, scores, threshold).tolist() == ops.nms(*tensors, threshold).tolist()

    classes = np.int32(normal(count, seed=1) * 1.5) * 70001
    kept = []
    for members in (np.flatnonzero(classes == each) for each in set(classes)):
        kept += members[ops.nms(*(t[members] for t in tensors), threshold).numpy()].tolist()
    kept.sort(key=lambda index: (-scores[index], index))
    assert tw.nms(given, scores, threshold, classes=classes).tolist() == kept
    indices, found = np.zeros(2 * count, np.int64)[::-2], np.zeros(1, np.int64)
    operate("NMS", indices, found, given, scores, classes, c.c_double(threshold))
    assert (found, indices.tolist()) == (len(kept), kept + [-1] * (count - len(kept)))


def test_an_iou_at_the_threshold_does_not_suppress():
    pair = np.float32([[0, 0, 4, 1], [0, 0, 2, 1]])
    assert tw.nms(pair, [-0.0, 0.0], 0.5).tolist() == [0, 1]
    assert tw.nms(pair, [-np.inf, np.inf], 0.5 - 1e-12).tolist() == [1]


@pytest.mark.parametrize("lay", [*LAYOUTS, channels_last])
@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize(
    "options", [((7, 7), 0.25, 2, False), ((3, 5), 0.125, -1, True), ((1, 2), 0.5, 0, False)]
)
def test_roi_align(dtype, lay, count, options):
    x = lay(normal(2, 19, 23, 30, dtype=dtype))
    regions = np.c_[np.arange(count) % 2, boxes(count, spread=40) + 20].astype(dtype)
    expected = ops.roi_align(exact(x), exact(regions), *options)
    y = lay(np.zeros(expected.shape, dtype))
    operate("RoIAlign", y, x, regions, *options[1:])
    for actual in (y, tw.roi_align(x, regions, *options)):
        assert_rounded(actual, expected, 10)


def test_roi_align_with_a_list_of_boxes():
    x, listed = normal(3, 2, 9, 9), [boxes(count, spread=2) for count in (2, 0, 3)]
    expected = ops.roi_align(exact(x), [exact(each) for each in listed], 2)
    assert_rounded(tw.roi_align(x, listed, 2), expected, 10)
    assert tw.roi_align(x, [], 2).shape == (0, 2, 2, 2)


def test_a_tail_in_one_graph():
    anchor, deltas, scores, x = boxes(300), normal(300, 4) / 4, normal(300), normal(1, 5, 20, 20)
    graph = tw.Graph()
    inputs = graph.input("deltas", "float32", [300, 4]), graph.input("scores", "float32", [300])
    found = graph.add("BoundingBoxDecode", anchor_box=graph.constant(anchor), deltas=inputs[0])
    kept = graph.add("NMS", boxes=found, scores=inputs[1], iou_threshold=0.2)
    best = graph.add("Gather", data=found, indices=kept)
    regions = graph.add("Pad", x=best, pads=graph.constant(np.int64([0, 1, 0, 0])))
    graph.output("iou", graph.add("BoxIoU", boxes1=best, boxes2=best))
    graph.output("y", graph.add("RoIAlign", x=graph.constant(x), boxes=regions, output_size=[2, 3]))
    outputs = tw.Session(graph).run({"deltas": deltas, "scores": scores})
    found = tw.bounding_box_decode(anchor, deltas)
    best = found[tw.nms(found, scores, 0.2)]
    np.testing.assert_array_equal(outputs["iou"], tw.box_iou(best, best))
    np.testing.assert_array_equal(outputs["y"], tw.roi_align(x, [best], (2, 3)))


def test_refusals():
    three, x = boxes(3), normal(2, 1, 4, 4)
    for words, call in {
        "deltas has shape": lambda: tw.bounding_box_decode(three, three[:2]),
        "max_shape": lambda: tw.bounding_box_decode(three, three, max_shape=(0, 5)),
        "wh_ratio_clip": lambda: tw.bounding_box_decode(three, three, wh_ratio_clip=-1),
        "boxes2 has": lambda: tw.box_iou(three, three.T),
        "scores has shape": lambda: tw.nms(three, normal(2), 0.5),
        "iou_threshold": lambda: tw.nms(three, normal(3), math.nan),
        "boxes has shape": lambda: tw.roi_align(x, three, 2),
        "output_size": lambda: tw.roi_align(x, [three], 0),
    }.items():
        with pytest.raises(ValueError, match=words):
            call()
    results, scores = (np.int64([7, 7, 7]), np.int64([7])), np.float32([1, np.nan, 2])
    run = [*results, three, scores, None]
    refuses(BAD_PARAM, r"scores\[1\] is NaN", "NMS", *run, c.c_double(0.5), run=run)
    refuses(BAD_SHAPE, "iou has shape", "BoxIoU", normal(3, 2), three, three)
    for sample in (2, -1, 0.5, np.nan):
        regions = np.float32([[0, 0, 0, 1, 1], [sample, 0, 0, 1, 1]])
        refuses(BAD_PARAM, "boxes", "RoIAlign", normal(2, 1, 2, 2), x, regions, 1.0, 2, 0)
