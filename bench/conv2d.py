"""The Conv2D suite."""

import functools
from collections.abc import Iterator

import torch

import tilework as tw
from bench import peers
from bench.case import TYPES, Calls, Case, Measure
from bench.convolution import LAYOUTS, Problem, conv2d_case, torch_conv2d
from bench.layers import Layer, read_layers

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
    return conv2d_case(operator, layer, dtype, batch, _prepare)


def _prepare(layer: Layer, dtype: torch.dtype, batch: int) -> Calls:
    problem = Problem(layer, dtype, batch)
    tensors, golden = (problem.x, problem.filter, problem.bias), problem.golden
    # Without the hardware for it, PyTorch takes seconds for a layer in 16 bits.
    native = peers.has_native(dtype)
    few = batch == 1 and (dtype == torch.bfloat16 or layer.name.startswith("resnet50.2"))
    others = list(peers.peers(layer, *tensors))
    for name in LAYOUTS:
        if native or (few and name == "nchw"):
            eager = functools.partial(torch_conv2d, layer, *problem.laid(name), problem.bias)
            others.append(peers.Peer(f"torch {name}", eager, eager))
    calls = problem.calls()
    if dtype == torch.float16:
        widened = (tensor.float() for tensor in tensors)
        calls["conv2d nchw in f32"] = functools.partial(tw.conv2d, *widened, *layer.attributes)
    problem.check(calls)
    for peer in others:
        # Peers need only show that they compute the same thing.
        error = (peer.result()[-1:] - golden).abs().max() / golden.abs().max()
        if error < 0.05:
            calls[peer.name] = peer.call
        else:
            print(f"Left out: {peer.name} on {layer.name} in {dtype}, which is off by {error:.2g}")
    return calls
