"""Whole PyTorch models: eager, on Tilework in each way, and on Inductor.

`python -m bench.accelerated BACKEND` prints the seconds of ResNet-50's first call, with no cache.
"""

import copy
import functools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bench import engines, timing, zoo
from bench.case import TYPES, Calls, Case, Measure
from tilework.torch import accelerate

MEASURES = [
    Measure("The back end over eager PyTorch", ("eager",), ("tilework",)),
    Measure("The frozen back end over eager PyTorch", ("eager",), ("tilework frozen",)),
    Measure("The frozen back end over frozen Inductor", ("inductor",), ("tilework frozen",)),
    Measure("The frozen back end's time over that from ONNX", ("tilework frozen",), ("ONNX",)),
    Measure("accelerate(fuse=True) over eager PyTorch", ("eager",), ("accelerate fused",)),
    Measure("accelerate over eager PyTorch", ("eager",), ("accelerate",)),
    Measure("accelerate(freeze=True) over eager PyTorch", ("eager",), ("accelerate frozen",)),
]
alternate = timing.alternate_models

NETWORKS = {
    "convolutions": ("resnet50", "mobilenet_v2", "efficientnet_b0", "densenet121", "yolo", "unet"),
    "products": ("convnext", "swin", "vit", "distilbert"),
}


def cases() -> Iterator[Case]:
    for kind, names in NETWORKS.items():
        for name in names:
            for dtype in ("f32", "f16") if name in ("resnet50", "mobilenet_v2") else ("f32",):
                prepare = functools.partial(_prepare, name, TYPES[dtype])
                yield Case("torch", name, kind, dtype, 1, 0, 0, prepare)


def _compile(model: nn.Module, backend: str, *, freeze: bool = True) -> Callable[..., Any]:
    options: Any = {"freezing" if backend == "inductor" else "freeze": freeze}
    return torch.compile(copy.deepcopy(model), backend=backend, options=options)


def _prepare(name: str, dtype: torch.dtype) -> Calls:
    torch.compiler.reset()
    entry = zoo.make(name)
    given = entry.inputs(1, False)
    expected = zoo.outputs(entry.model(*given.values()))
    model = copy.deepcopy(entry.model).to(dtype)
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in given.values()]
    variants = {
        "tilework": _compile(model, "tilework", freeze=False),
        "tilework frozen": _compile(model, "tilework"),
        "accelerate fused": accelerate(model, fuse=True),
        "accelerate": accelerate(model),
        "accelerate frozen": accelerate(model, freeze=True),
        "eager": model,
    }
    if dtype == torch.float32:
        variants["inductor"] = _compile(model, "inductor")
    calls: Calls = {}
    for variant, module in variants.items():
        error = zoo.difference(name, zoo.outputs(module(*inputs)), expected)
        if not error < (3e-4 if dtype == torch.float32 else 0.1):
            raise RuntimeError(f"{name}, {variant}: off by {error:.2g} of the largest output")
        calls[variant] = functools.partial(module, *inputs)
    if dtype == torch.float32:
        calls["ONNX"] = _from_onnx(entry, given)
    return calls


def _from_onnx(entry: zoo.Entry, given: dict[str, Tensor]) -> Callable[[], object]:
    arrays = {key: x.numpy() for key, x in given.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        entry.export(path, dynamo=True)
        return functools.partial(engines.load("Tilework", path, arrays, 0), arrays)


@torch.no_grad()
def main() -> None:
    entry = zoo.make("resnet50")
    (x,) = entry.inputs(1, False).values()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        start = time.perf_counter()
        _compile(entry.model, sys.argv[1])(x)
        print(f"{time.perf_counter() - start:.1f} s to the first result")


if __name__ == "__main__":
    main()
