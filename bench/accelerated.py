"""Whole PyTorch models, before and after `accelerate`."""

import copy
import functools
from collections.abc import Iterator

import torch

from bench import models
from bench.case import TYPES, Calls, Case, Measure
from tilework.torch import accelerate

MEASURES = [
    Measure("accelerate(fuse=True) over eager PyTorch", ("eager",), ("accelerate fused",)),
    Measure("accelerate over eager PyTorch", ("eager",), ("accelerate",)),
    Measure("torch.compile over eager PyTorch", ("eager",), ("torch.compile",)),
]


def cases() -> Iterator[Case]:
    for dtype in ("f32", "f16"):
        for name in ("resnet50", "mobilenet_v2", "resnext50_32x4d", "convnext_tiny"):
            prepare = functools.partial(_prepare, name, TYPES[dtype])
            yield Case("torch", name, name, dtype, 1, 0, 0, prepare)


def _prepare(name: str, dtype: torch.dtype) -> Calls:
    model, x = models.make_model(name), models.images(1)
    expected = model(x)
    model, x = model.to(dtype), x.to(dtype)
    variants = {
        "accelerate fused": accelerate(model, fuse=True),
        "accelerate": accelerate(model),
        "eager": model,
    }
    if dtype == torch.float32:
        # Freezing lets it fold BatchNorm and pack filters too.
        variants["torch.compile"] = torch.compile(copy.deepcopy(model), options={"freezing": True})
    for variant, module in variants.items():
        error = (module(x) - expected).abs().max() / expected.abs().max()
        if not error < (3e-4 if dtype == torch.float32 else 0.1):
            raise RuntimeError(f"{name}, {variant}: off by {error:.2g} of the largest output")
    return {variant: functools.partial(module, x) for variant, module in variants.items()}
