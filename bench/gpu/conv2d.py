"""Conv2D against PyTorch with cuDNN."""

import functools
from collections.abc import Iterator

import torch

from bench.case import TYPES, Calls, Case, Measure
from bench.convolution import LAYOUTS, Problem, conv2d_case, torch_conv2d
from bench.layers import Layer, read_layers

MEASURES = [
    Measure("tw.conv2d over PyTorch, NCHW", ("torch nchw",), ("conv2d nchw",)),
    Measure("tw.conv2d over PyTorch, channels-last", ("torch nhwc",), ("conv2d nhwc",)),
    Measure(
        "tw.conv2d, NCHW, over cuDNN's channels-last without bias", ("bare nhwc",), ("conv2d nchw",)
    ),
    Measure("tw.Conv2d, floor over time", ("floor",), ("Conv2d nchw", "Conv2d nhwc")),
]


def cases() -> Iterator[Case]:
    for dtype in TYPES:
        for batch in (1, 64):
            for layer in read_layers():
                yield conv2d_case("conv2d", layer, dtype, batch, prepare)


def prepare(layer: Layer, dtype: torch.dtype, batch: int, device: str = "cuda") -> Calls:
    problem = Problem(layer, dtype, batch, device)
    calls = problem.calls()
    problem.check(calls)
    for name in LAYOUTS:
        calls[f"torch {name}"] = functools.partial(
            torch_conv2d, layer, *problem.laid(name), problem.bias
        )
        _check_every_sample(calls, name)
    calls["bare nhwc"] = functools.partial(torch_conv2d, layer, *problem.laid("nhwc"), None)
    return calls


def _check_every_sample(calls: Calls, layout: str) -> None:
    """The precision rule has judged the last. This finds a gross fault in any other."""
    theirs = torch.as_tensor(calls[f"torch {layout}"]())
    limit = max(4 * torch.finfo(theirs.dtype).eps, 1e-3) * theirs.abs().max().item()
    for name in (f"conv2d {layout}", f"Conv2d {layout}"):
        if not (distance := (calls[name]() - theirs).abs().max().item()) <= limit:
            raise RuntimeError(f"{name} differs from PyTorch by {distance:.3g}, past {limit:.3g}")
