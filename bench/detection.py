"""A detector's tail beside torchvision."""

import functools
from collections.abc import Callable, Iterator

import torch
from torchvision import ops

import tilework as tw
from bench.case import Calls, Case, Measure

MEASURES = [Measure("Over torchvision", ("torchvision",), ("Tilework",))]


def _boxes(count: int, per_object: int = 1) -> torch.Tensor:
    """Proposals in an image of 800 pixels, in clusters around its objects."""
    torch.manual_seed(count)
    objects = count // per_object
    centres, sides = 800 * torch.rand(objects, 2), 16 * 16 ** torch.rand(objects, 2)
    boxes = torch.cat([centres - sides / 2, centres + sides / 2], 1).repeat(per_object, 1)
    return boxes + 0.08 * sides.repeat(per_object, 2) * torch.randn(count, 4)


def _compare(ours: Callable[[], object], theirs: Callable[[], object]) -> Calls:
    torch.testing.assert_close(ours(), theirs(), rtol=0, atol=1e-4)
    return {"Tilework": ours, "torchvision": theirs}


def _nms(count: int, per_object: int, kinds: int = 0) -> Calls:
    boxes, scores = _boxes(count, per_object), torch.randperm(count) / count
    if not kinds:
        return _compare(lambda: tw.nms(boxes, scores, 0.5), lambda: ops.nms(boxes, scores, 0.5))
    classes = torch.randint(kinds, (count // per_object,)).repeat(per_object)
    return _compare(
        lambda: tw.nms(boxes, scores, 0.5, classes=classes),
        lambda: ops.batched_nms(boxes, scores, classes, 0.5),
    )


def _box_iou(rows: int, columns: int) -> Calls:
    a, b = _boxes(rows), _boxes(columns)
    return _compare(lambda: tw.box_iou(a, b), lambda: ops.box_iou(a, b))


def _roi_align(count: int, side: int, bins: int, sampling_ratio: int) -> Calls:
    boxes = torch.cat([torch.zeros(count, 1), _boxes(count)], 1)
    arguments = torch.randn(1, 256, side, side), boxes, bins, side / 800, sampling_ratio, True
    return _compare(lambda: tw.roi_align(*arguments), lambda: ops.roi_align(*arguments))


_CASES = {
    _nms: [(1000, 1), (1000, 50), (5000, 10), (5000, 10, 80), (20000, 1), (20000, 200)],
    _box_iou: [(100, 100), (1000, 1000), (20, 50000), (50000, 20)],
    _roi_align: [(1000, 50, 7, 2), (100, 200, 7, 2), (100, 50, 14, -1), (10, 200, 7, 2)],
}


def cases() -> Iterator[Case]:
    for prepare, rows in _CASES.items():
        for sizes in rows:
            kind, calls = prepare.__name__[1:], functools.partial(prepare, *sizes)
            yield Case(kind, f"{kind}.{'x'.join(map(str, sizes))}", kind, "f32", 1, 0, 0, calls)
