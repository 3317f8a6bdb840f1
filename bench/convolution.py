"""One layer's inputs, Tilework's calls on them and their check, on any device."""

import functools
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

import tilework as tw
from bench.case import TYPES, Calls, Case
from bench.layers import Layer

LAYOUTS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}


def conv2d_case(
    operator: str, layer: Layer, dtype: str, batch: int, prepare: Callable[..., Calls]
) -> Case:
    outputs = batch * math.prod(layer.output)
    elements = outputs + batch * math.prod(layer.image) + math.prod(layer.filter)
    return Case(
        operator,
        layer.name,
        layer.kind,
        dtype,
        batch,
        operations=2 * outputs * math.prod(layer.filter[1:]),
        bytes=elements * TYPES[dtype].itemsize,
        prepare=functools.partial(prepare, layer, TYPES[dtype], batch),
    )


def torch_conv2d(layer: Layer, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor:
    top, bottom, left, right = layer.pads
    if (top, left) != (bottom, right):
        x, top, left = F.pad(x, (left, right, top, bottom)), 0, 0
    return F.conv2d(x, w, b, layer.strides, (top, left), layer.dilations, layer.groups)


class Problem:
    def __init__(self, layer: Layer, dtype: torch.dtype, batch: int, device: str = "cpu") -> None:
        random = torch.Generator(device).manual_seed(0)
        self.layer = layer
        self.x, self.filter, self.bias = (
            torch.randn(shape, generator=random, device=device).to(dtype)
            for shape in ((batch, *layer.image), layer.filter, layer.filter[:1])
        )
        exact = [tensor.double() for tensor in (self.x[-1:], self.filter, self.bias)]
        with torch.backends.cudnn.flags(enabled=False):  # which would search for an algorithm
            self.golden = torch_conv2d(layer, *exact)  # of the last sample
            self._scale = torch_conv2d(layer, *(tensor.abs() for tensor in exact))

    def laid(self, layout: str) -> list[Tensor]:
        return [t.contiguous(memory_format=LAYOUTS[layout]) for t in (self.x, self.filter)]

    def calls(self) -> Calls:
        rest = self.bias, *self.layer.attributes
        packed = tw.Conv2d(self.filter, *rest)
        calls: Calls = {}
        for name in LAYOUTS:
            image, weights = self.laid(name)
            calls[f"conv2d {name}"] = functools.partial(tw.conv2d, image, weights, *rest)
            calls[f"Conv2d {name}"] = functools.partial(packed, image)
        return calls

    def check(self, calls: Calls) -> None:
        for name, call in calls.items():
            last = torch.as_tensor(call())[-1:]
            if not (report := tw.precision.compare(last, self.golden, self._scale)):
                raise RuntimeError(f"{self.layer.name}, {name}: {report}")
