"""A detector in the style of YOLOv8-n: a backbone of split blocks, a feature pyramid, and a head
that decodes boxes from distributions over distances. It has no suppression of boxes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_BINS, _CLASSES = 16, 80


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(),
    )


class _SplitBlock(nn.Module):
    """Half of the channels go through a chain of bottlenecks, and every stage is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, *, adds: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.adds, self.half_width = adds, half
        self.enter, self.leave = _conv(inputs, outputs), _conv((2 + depth) * half, outputs)
        self.chain = nn.ModuleList(
            nn.Sequential(_conv(half, half, 3), _conv(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        stages = list(self.enter(x).split(self.half_width, 1))
        for link in self.chain:
            stages.append(stages[-1] + link(stages[-1]) if self.adds else link(stages[-1]))
        y: Tensor = self.leave(torch.cat(stages, 1))
        return y


def _stage(inputs: int, outputs: int, depth: int) -> nn.Module:
    return nn.Sequential(
        _conv(inputs, outputs, 3, 2), _SplitBlock(outputs, outputs, depth, adds=True)
    )


def _branch(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        _conv(inputs, outputs, 3), _conv(outputs, outputs, 3), nn.Conv2d(outputs, outputs, 1)
    )


class Detector(nn.Module):
    """From [N, 3, H, W] to [N, 4 + classes, anchors]: boxes as shares of the image, and scores."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_conv(3, 16, 3, 2), _stage(16, 32, 1))
        self.stages = nn.ModuleList([_stage(32, 64, 2), _stage(64, 128, 2), _stage(128, 256, 1)])
        self.before_pools, self.after_pools = _conv(256, 128), _conv(512, 256)
        self.up = nn.ModuleList([_SplitBlock(384, 128), _SplitBlock(192, 64)])
        self.shrink = nn.ModuleList([_conv(64, 64, 3, 2), _conv(128, 128, 3, 2)])
        self.down = nn.ModuleList([_SplitBlock(192, 128), _SplitBlock(384, 256)])
        self.boxes = nn.ModuleList(_branch(width, 4 * _BINS) for width in (64, 128, 256))
        self.classes = nn.ModuleList(_branch(width, _CLASSES) for width in (64, 128, 256))

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pools = [self.before_pools(levels.pop())]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], 5, 1, 2))
        pyramid = [self.after_pools(torch.cat(pools, 1))]
        for block in self.up:
            larger = F.interpolate(pyramid[-1], scale_factor=2)
            pyramid.append(block(torch.cat([larger, levels.pop()], 1)))
        maps = [pyramid.pop()]
        for shrink, block in zip(self.shrink, self.down, strict=True):
            maps.append(block(torch.cat([shrink(maps[-1]), pyramid.pop()], 1)))
        heads = zip(maps, self.boxes, self.classes, strict=True)
        return torch.cat([_decode(box(y), scores(y)) for y, box, scores in heads], 2)


def _decode(distances: Tensor, logits: Tensor) -> Tensor:
    height, width = (int(size) for size in distances.shape[2:])
    bins = distances.reshape(-1, 4, _BINS, height * width).transpose(1, 2).softmax(1)
    steps = torch.tensor(range(_BINS), dtype=bins.dtype).reshape(1, _BINS, 1, 1)
    before, after = F.conv2d(bins, steps).reshape(-1, 4, height * width).split(2, 1)
    centres = torch.tensor([[i % width + 0.5, i // width + 0.5] for i in range(height * width)]).T
    boxes = torch.cat([centres + (after - before) / 2, after + before], 1) / max(height, width)
    return torch.cat([boxes, logits.flatten(2).sigmoid()], 1)
