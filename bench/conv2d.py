"""The Conv2D suite."""

import functools
import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F

import tilework as tw
from bench import peers
from bench.case import TYPES, Calls, Case, Measure
from bench.layers import Layer, read_layers

LAYOUTS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
_PACKED = ("Conv2d nchw", "Conv2d nhwc")

MEASURES = [
    Measure("tw.Conv2d over the fastest peer", peers.NAMES, _PACKED),
    Measure("tw.Conv2d over packed oneDNN", peers.NAMES[:1], _PACKED),
    Measure("tw.conv2d over PyTorch, NCHW", ("torch nchw",), ("conv2d nchw",)),
    Measure("tw.conv2d over PyTorch, channels-last", ("torch nhwc",), ("conv2d nhwc",)),
    Measure("tw.Conv2d, NCHW time over channels-last time", _PACKED[:1], _PACKED[1:]),
    Measure("tw.conv2d, f16 time over f32 time", ("conv2d nchw",), ("conv2d nchw in f32",)),
    Measure("tw.Conv2d, floor over time", ("floor",), _PACKED),
]


def cases() -> Iterator[Case]:
    for dtype in TYPES:
        for batch in (1, 8):
            for layer in read_layers():
                yield case("conv2d", layer, dtype, batch)


def case(operator: str, layer: Layer, dtype: str, batch: int) -> Case:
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
        prepare=functools.partial(_prepare, layer, TYPES[dtype], batch),
    )


def _torch_conv2d(layer: Layer, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    top, bottom, left, right = layer.pads
    if (top, left) != (bottom, right):
        x, top, left = F.pad(x, (left, right, top, bottom)), 0, 0
    return F.conv2d(x, w, b, layer.strides, (top, left), layer.dilations, layer.groups)


def _prepare(layer: Layer, dtype: torch.dtype, batch: int) -> Calls:
    random = torch.Generator().manual_seed(0)
    x, filter, bias = (
        torch.randn(shape, generator=random).to(dtype)
        for shape in ((batch, *layer.image), layer.filter, layer.filter[:1])
    )
    packed = tw.Conv2d(filter, bias, *layer.attributes)
    # Without the hardware for it, PyTorch takes seconds for a layer in 16 bits.
    native = peers.has_native(dtype)
    few = batch == 1 and (dtype == torch.bfloat16 or layer.name.startswith("resnet50.2"))
    calls: Calls = {}
    others = list(peers.peers(layer, x, filter, bias))
    for name, layout in LAYOUTS.items():
        image, weights = x.contiguous(memory_format=layout), filter.contiguous(memory_format=layout)
        calls[f"conv2d {name}"] = functools.partial(
            tw.conv2d, image, weights, bias, *layer.attributes
        )
        calls[f"Conv2d {name}"] = functools.partial(packed, image)
        if native or (few and name == "nchw"):
            eager = functools.partial(_torch_conv2d, layer, image, weights, bias)
            others.append(peers.Peer(f"torch {name}", eager, eager))
    if dtype == torch.float16:
        widened = (tensor.float() for tensor in (x, filter, bias))
        calls["conv2d nchw in f32"] = functools.partial(tw.conv2d, *widened, *layer.attributes)

    exact = [tensor.double() for tensor in (x[-1:], filter, bias)]
    golden = _torch_conv2d(layer, *exact)
    scale = _torch_conv2d(layer, *(tensor.abs() for tensor in exact))
    for name, call in calls.items():
        if not (report := tw.precision.compare(torch.as_tensor(call())[-1:], golden, scale)):
            raise RuntimeError(f"{layer.name}, {name}: {report}")
    for peer in others:
        # Peers need only show that they compute the same thing.
        error = (peer.result()[-1:] - golden).abs().max() / golden.abs().max()
        if error < 0.05:
            calls[peer.name] = peer.call
        else:
            print(f"Left out: {peer.name} on {layer.name} in {dtype}, which is off by {error:.2g}")
    return calls
